#ifndef TRIBUTARY_TENSOR_DISPATCH_H_
#define TRIBUTARY_TENSOR_DISPATCH_H_

#include <initializer_list>
#include <span>
#include <string_view>

#include "tensor/bound_op.h"

// Sends ops down the layers that BoundOp describes. These throw an Error on arguments that the op
// does not accept.
namespace tributary {

// Runs any op on arguments of the types that it declares, one for each parameter.
Tensor Call(const Op& op, std::span<const Argument> arguments);
// Like Call, for an op that may return a tuple.
Tensors CallForAll(const Op& op, std::span<const Argument> arguments);
// Like CallForAll, with kinds disabled, so that the op acts on the tensors that they wrap.
Tensors CallWithoutKinds(const Op& op, std::span<const Argument> arguments);

// Runs a primitive, on operands that it promotes.
Tensor Apply(const Op& op, Tensors operands, const Attributes& attributes = {});
Tensor Apply(std::string_view name, Tensors operands, const Attributes& attributes = {});

// The generated function of each op calls one of these.
Tensor CallFrom(Caller caller, std::string_view name, std::initializer_list<Argument> arguments);
Tensors CallForAllFrom(Caller caller, std::string_view name,
                       std::initializer_list<Argument> arguments);
Tensor ApplyFrom(Caller caller, std::string_view name, Tensors operands);

// Whether a kind or a mode would now be offered an op on these values.
enum class Modes { kCount, kIgnore };
inline bool HasOverride(const Tensor& x, Modes modes = Modes::kCount) {
  return (x.overrides() && CurrentOverrides() == Overrides::kEnabled) ||
         (modes == Modes::kCount && internal::thread_state.modes != nullptr && HasMode());
}
bool HasOverride(const Tensors& list, Modes modes = Modes::kCount);
bool HasOverride(std::span<const Argument> arguments, Modes modes = Modes::kCount);

// The site of a primitive, taking the values of dense operands as known.
OpSite Resolve(const Op& op, const Tensors& operands, const Attributes& attributes);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_DISPATCH_H_
