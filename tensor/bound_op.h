#ifndef TRIBUTARY_TENSOR_BOUND_OP_H_
#define TRIBUTARY_TENSOR_BOUND_OP_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "tensor/ops/op.h"
#include "tensor/thread_state.h"

namespace tributary {

// An op with an argument for each parameter, on its way down the layers: the modes from the top of
// the stack, autograd, the arguments' kinds, and last its definition or kernel. The operands of a
// primitive have been promoted. It is valid until the handler that got it returns.
class BoundOp {
 public:
  // A new call starts above the top layer.
  BoundOp(const Op& op, std::vector<Argument> arguments);
  BoundOp(const Op& primitive, const Tensors& operands, const Attributes& attributes);

  const Op& op() const { return *op_; }
  const std::string& name() const { return op_->name(); }
  const std::vector<Argument>& arguments() const { return arguments_; }
  // Null if that argument is None. Throws if the op has no such parameter of this type.
  template <typename T>
  const T* Get(std::string_view parameter) const {
    return std::get_if<T>(&Find(parameter, Argument(std::in_place_type<T>).index()));
  }
  // Every tensor among the arguments, in order and out of their lists: a primitive's operands.
  Tensors tensors() const;
  // The arguments of a primitive that are not tensors.
  Attributes attributes() const;

  // The same call, at the same layer, with other tensors in place of tensors().
  BoundOp With(const Tensors& tensors) const;
  BoundOp Map(absl::FunctionRef<Tensor(const Tensor&)> replace) const;

  // Runs it from the layer below the one that is handling it. Where a kind passes a primitive on,
  // and no kind below takes it, it acts on the tensors that this kind wraps.
  Tensors PassOn() const&;
  Tensors PassOn() &&;
  // Runs it from the top layer, as a new call.
  Tensors Restart() const;
  // Runs the definition of an op that has one, in other ops that start from the top layer.
  Tensors Define() const;

 private:
  using KindList = absl::InlinedVector<const TensorKind*, 2>;

  const Argument& Find(std::string_view parameter, size_t alternative) const;
  KindList OverridingKinds() const;
  Tensors Checked(Tensors results, std::string_view handler) const;

  Handled OfferToModes();
  Tensors Record(const KindList& kinds);
  Handled OfferToKinds(const KindList& kinds);
  Tensors Finish(const KindList& kinds) const;

  const Op* op_;
  std::vector<Argument> arguments_;

  // These record which layers the call has already passed.
  ModeGuard* next_mode_ = internal::thread_state.modes;
  bool is_below_autograd_ = false;
  KindList declined_;
  KindList passed_on_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_BOUND_OP_H_
