#ifndef TRIBUTARY_TENSOR_OPS_OP_H_
#define TRIBUTARY_TENSOR_OPS_OP_H_

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/cpu/kernel.h"
#include "tensor/ops/argument.h"
#include "tensor/ops/signature.h"
#include "tensor/ops/traits.h"

namespace tributary {

// How operands are cast before a primitive sees them.
enum class Promotion {
  kNone,
  kCommon,      // All operands are cast to their common dtype.
  kComparison,  // Like kCommon, but a Python integer is never narrowed.
  kArithmetic,  // Like kCommon, but booleans become integers.
  kRing,        // Like kCommon, but Python's booleans become integers.
  kFloating,    // Like kCommon, but booleans and integers become floats.
  kBranches,    // Like kCommon, but the first operand is left as it is.
};

// What a derivative rule sees of the op that it differentiates.
struct Primal {
  const Tensors& operands;
  const Attributes& attributes;
  const Tensor& result;

  const Tensor& operator[](int operand) const { return operands[operand]; }
};

// Maps the result's cotangent `g` to that of one floating operand, in ordinary ops. The rule of an
// element-wise op may ignore broadcasting.
using Pullback = Tensor (*)(const Primal& p, int operand, const Tensor& g);
// Maps the operands' tangents to the result's. An undefined tangent is zero, and at least one is
// defined. tensor/autograd/derivative.h has the rules that most ops need.
struct Op;
using Pushforward = Tensor (*)(const Op& op, const Primal& p, const Tensors& tangents);

// Applies an op to a whole batch of operands at once, for tb.vmap. It returns an undefined tensor
// if it cannot. tensor/ops/batching.h has the rules that most ops need.
struct Batch;
using Batching = Tensor (*)(const Batch& b);

// What the definition of a primitive in other ops sees.
struct Application {
  const Tensors& operands;
  const Attributes& attributes;
  DType result;

  const Tensor& operator[](int operand) const { return operands[operand]; }
};
using Fallback = Tensor (*)(const Application& a);

// An op that has a kernel. Building blocks hold only these.
struct Primitive {
  Promotion promotion = Promotion::kNone;
  // Must throw on any site that the kernel could not run safely.
  std::function<TensorSpec(const OpSite&)> type;
  // An element-wise op has `span`, any other has `kernel`.
  std::function<SpanKernel(const OpSite&)> span;
  Kernel (*kernel)(const OpSite&) = nullptr;
  // The few ops that build a ragged tensor or take one apart have this instead of a kernel. Only
  // they have ragged operands or results in building blocks, and no kind overrides them.
  Tensor (*evaluate)(const Tensors& operands, const Attributes& attributes) = nullptr;
  // A definition in other ops, for kinds that decline this op. An op without one is a required op.
  Fallback fallback = nullptr;
  // Whether the result is the first operand's memory whenever both have as many bytes.
  bool (*is_view)(const OpSite&) = nullptr;
  // Whether the kernel does less work if its result is the memory of its first operand.
  bool updates_in_place = false;
  // Whether some elements make the kernel throw, in which case the op is never dropped or fused.
  bool (*can_fail)(const OpSite&) = nullptr;
  // The kernel reads the operands' shapes, but not their elements.
  bool reads_shape_only = false;
  // An op has both rules or neither.
  Pullback pullback = nullptr;
  Pushforward pushforward = nullptr;
  // The derivative is zero wherever it exists.
  bool piecewise_constant = false;
  // Set if the result is a part of the first operand, along the axis that the first attribute
  // names. It gives the indices of that part, so reverse mode can add to that part alone.
  Tensor (*indices_read)(const Tensors& operands, const Attributes& attributes) = nullptr;
  OpTraits traits;
  // Where there is no rule, tb.vmap runs the op in a loop. An element-wise op gets one by itself.
  Batching batching = nullptr;

  bool takes_16_bits() const {
    return traits.moves_elements || traits.sees_16_bits || reads_shape_only || evaluate != nullptr;
  }
};

// A row of the op table: a primitive, or a definition in other ops.
struct Op {
  Signature signature;
  std::vector<ArgumentType> types;  // One for each parameter.
  std::optional<Primitive> primitive;
  std::function<Tensors(std::span<const Argument>)> definition;
  // Whether a definition gives a tuple rather than one tensor, and its fields if it has names.
  bool returns_tuple = false;
  std::vector<std::string> fields;
  std::string_view family;  // Its heading in the manual.
  // Whether a definition on 16-bit floats runs in float32 as a whole, and so rounds only once.
  bool rounds_once = false;

  const std::string& name() const { return signature.name; }
};

// An operand of a primitive: its spec, and its value if that is known.
struct Operand {
  TensorSpec spec;
  const Tensor* value = nullptr;
};

// Checks `operands` and `attributes` against a primitive's signature and type rule. Throws.
OpSite Resolve(const Op& op, std::span<const Operand> operands, Attributes attributes);

// Throws unless a primitive takes that many operands, and such attributes.
void CheckArity(const Op& op, size_t operands, const Attributes& attributes);

// How many of a primitive's `count` operands are arrays. The rest give sizes.
size_t ArrayOperandCount(const Op& op, size_t count);

bool CanFail(const Op& op, const OpSite& site);
bool IsView(const Op& op, const OpSite& site);

// Requires a site whose dimensions are all known.
Kernel MakeKernel(const Op& op, const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_OP_H_
