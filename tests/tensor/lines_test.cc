#include <string_view>

#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/arrays.h"

namespace tributary {
namespace {

// Compares a primitive in float32 with its definition in other ops, in float64.
void ExpectItsDefinition(std::string_view name, const Tensors& operands,
                         const Attributes& attributes) {
  const Op& op = *OpTable::Get().Find(name);
  Tensors wide;
  for (const Tensor& x : operands) wide.push_back(AsType(x, kF64));
  const Tensor expected = op.primitive->fallback({wide, attributes, kF64});
  for (const Tensors& given : {operands, wide}) {
    const Tensor actual = AsType(Apply(op, given, attributes), kF64);
    EXPECT_TRUE(All(IsClose(actual, expected, 1e-4, 1e-5, true)).As<bool>())
        << name << " on " << given[0].spec().ToString();
  }
}

// The first rows are partly masked, wholly masked, and have an infinity and a NaN.
Tensor AwkwardRows(int64_t length) {
  const Tensor usual = Noise(kF32, {8, length}, 1, -6, 6);
  return Tabulate(kF32, {8, length}, [&](const Dims& at) {
    if ((at[0] == 0 && at[1] % 2 == 1) || at[0] == 1) return -kInf;
    if (at[1] == length - 1 && (at[0] == 2 || at[0] == 3)) return at[0] == 2 ? kInf : kNan;
    return At(usual, at);
  });
}

TEST(LinesTest, FusedLayersAgreeWithTheirDefinitionsOnAwkwardRows) {
  const Attributes last = {int64_t{1}};
  const Tensor epsilon = Array(kF32, {}, {0.01});
  for (const int64_t length : {1, 3, 16, 17, 100, 1031, 5000}) {
    const Tensor x = AwkwardRows(length), g = Noise(kF32, x.dims(), 2);
    ExpectItsDefinition("ops.softmax", {x}, last);
    ExpectItsDefinition("ops.log_softmax", {x}, last);
    ExpectItsDefinition("ops.softmax_backward", {g, nn::Softmax(x)}, last);
    ExpectItsDefinition("ops.log_softmax_backward", {g, nn::LogSoftmax(x, -1)}, last);
    for (const bool centres : {false, true}) {
      ExpectItsDefinition("ops.standardize", {x, epsilon}, {int64_t{1}, centres});
      ExpectItsDefinition("ops.standardize_backward", {g, x, epsilon}, {int64_t{1}, centres});
    }
  }
}

TEST(LinesTest, ALineOfEqualElementsIsStandardizedToZeros) {
  const Tensor x = BroadcastTo(Noise(kF32, {20, 1}, 1), {20, 903});
  EXPECT_TRUE(Same(Apply("ops.standardize", {x, 1e-5}, {int64_t{1}, true}), ZerosLike(x)));
}

TEST(LinesTest, GeluAndItsSlopeAgreeWithTheirDefinitions) {
  for (const char* const name :
       {"ops.gelu", "ops.gelu_slope", "ops.gelu_tanh", "ops.gelu_tanh_slope"}) {
    ExpectItsDefinition(name, {Noise(kF32, {5000}, 1, -15, 15)}, {});
    ExpectItsDefinition(name, {Vector(kF32, {0, 1e-30, 1e6, -1e6, kInf, -kInf, kNan})}, {});
  }
}

}  // namespace
}  // namespace tributary
