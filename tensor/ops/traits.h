#ifndef TRIBUTARY_TENSOR_OPS_TRAITS_H_
#define TRIBUTARY_TENSOR_OPS_TRAITS_H_

#include <cstdint>

// The facts about a primitive that analyses and optimisations read from its row of the op table.
// Every default is the safe one, so an op that declares nothing is treated conservatively.
namespace tributary {

// The arithmetic that an op performs. Fusion finds `w - rate * (a @ b)` by it, and the row rules
// follow multiples of a row count through it.
enum class Algebra : uint8_t { kOther, kAdd, kSubtract, kMultiply, kFloorDivide, kMatmul, kEqual };

// How an element-wise op depends on its operands. Reverse mode can transpose a custom_jvp rule only
// if the rule is linear in its tangents.
enum class Linearity : uint8_t {
  kNonlinear,
  kLinear,         // It is linear in all its floating operands together.
  kBilinear,       // It is linear in each operand while the other is constant.
  kLinearInFirst,  // It is linear in the first operand while the second is constant.
  kGuard,          // It is a test that linear rules use to avoid zeros and NaNs.
};

// How an op treats the first axis of its operands, along which a dataset has its rows.
// In compiler/disclosure/, row_rules.cc has the conditions under which each keeps rows apart, and
// exposure.cc has where each puts the rows. An op with a span kernel is element-wise, and needs no
// rule.
enum class RowRule : uint8_t {
  kMixes,        // Any element of the result may depend on any row.
  kIdentity,     // The result is the operand.
  kDim,          // The result is the size of the axis that the first attribute names.
  kReshape,      // The elements stay in order, and the later operands are the new sizes.
  kExpectShape,  // Like kReshape, but the new sizes must equal the old ones.
  kBroadcast,    // The first operand is broadcast to the sizes that the later operands give.
  kPermute,      // The first attribute is the new order of the axes.
  kConcat,       // The operands are joined along the axis that the first attribute names.
  kAlongAxis,    // It works on each line along the axis that the first attribute names.
  kTake,         // The second operand indexes the axis that the first attribute names.
  kScatter,      // It undoes kTake. The second attribute says whether it adds or overwrites.
  kSearch,       // Each element of the second operand is looked up in the first.
  kCheck,        // It maps each element of the first operand, and fails on some values.
  kReduce,       // It reduces the axes that the first attribute lists.
  kSumToShape,   // It sums over the axes that a broadcast from the result's shape would add.
  kMatmul,       // It multiplies matrices. The first attribute transposes the first operand.
  kPool,         // The first axis is a batch of images, and no other axis grows.
  kConvolve,     // The first axis is a batch of images, and other axes may grow.
  kSumsBatch,    // The first axis is a batch of images, and the result is a sum over that batch.
};

struct OpTraits {
  Algebra algebra = Algebra::kOther;
  Linearity linearity = Linearity::kNonlinear;
  RowRule rows = RowRule::kMixes;
  // The op only moves, selects or converts elements, so the numerics check lets it pass on a NaN,
  // and its kernel takes 16-bit floats.
  bool moves_elements = false;
  // Any other op computes on 16-bit floats in float32, unless it has this trait. Its type rule then
  // sees them as they are.
  bool sees_16_bits = false;
  // The op is a reduction that gives one of the elements, or its position, by their values.
  bool picks_element = false;
  // The first operand chooses between the other two.
  bool selects = false;
  // Autograd records nothing, so the result is a constant.
  bool stops_gradient = false;
  // The op cannot fail on an array if its second operand is a positive integer.
  bool is_total_for_positive_second = false;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_TRAITS_H_
