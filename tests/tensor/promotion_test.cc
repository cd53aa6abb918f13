#include <tuple>

#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

constexpr DType kBool = DType::kBool;

TEST(PromotionTest, ArraysMeetInTheirPromotedDType) {
  const DType cases[][3] = {{kBool, kU8, kU8},  {kU8, kI32, kI32}, {kI32, kI64, kI64},
                            {kI64, kF32, kF32}, {kU8, kF64, kF64}, {kF32, kF64, kF64},
                            {kBool, kF32, kF32}};
  for (const auto& [a, b, sum] : cases) {
    EXPECT_TRUE(Same(Vector(a, {1}) + Vector(b, {1}), Vector(sum, {2})));
    EXPECT_TRUE(Same(Array(b, {}, {1}) + Vector(a, {1}), Vector(sum, {2})));
  }
}

TEST(PromotionTest, MasksStayMasksWherePythonsBooleansCount) {
  const Tensor a = Vector(kBool, {0, 0, 1, 1});
  const Tensor b = Vector(kBool, {0, 1, 0, 1});
  EXPECT_TRUE(Same(a + b, Vector(kBool, {0, 1, 1, 1})));
  EXPECT_TRUE(Same(a * b, Vector(kBool, {0, 0, 0, 1})));
  EXPECT_TRUE(Same(Tensor::Bool(true) + Tensor::Bool(true), Tensor(2)));
}

TEST(PromotionTest, PythonScalarsTakeTheArraysDType) {
  const DType cases[][3] = {{kBool, kI64, kF32}, {kU8, kU8, kF32},   {kI32, kI32, kF32},
                            {kI64, kI64, kF64},  {kF32, kF32, kF32}, {kF64, kF64, kF64}};
  for (const auto& [array, with_int, with_float] : cases) {
    const Tensor x = Vector(array, {1});
    EXPECT_TRUE(Same(2 + x, Vector(with_int, {3})));
    EXPECT_TRUE(Same(x + 0.5, Vector(with_float, {1.5})));
    EXPECT_TRUE(Same(x / 1024, Vector(with_float, {1.0 / 1024})));
    EXPECT_TRUE(Same(Sqrt(x), Vector(with_float, {1})));
  }
  EXPECT_TRUE(Same(Where(Vector(kBool, {1, 0}), 1, 0.5), Vector(kF32, {1, 0.5})));
}

TEST(PromotionTest, APythonIntegerMustFitExceptInAComparison) {
  const Tensor bytes = Vector(kU8, {0, 44, 255});
  EXPECT_ERROR("arithmetic", bytes + 300);
  EXPECT_ERROR("arithmetic", bytes * -1);
  EXPECT_TRUE(Same(Equal(bytes, 300), Vector(kBool, {0, 0, 0})));
  EXPECT_TRUE(Same(bytes > -1, Vector(kBool, {1, 1, 1})));
}

TEST(PromotionTest, FloatingFunctionsConvertIntegersBeforeTheyCanWrap) {
  const auto results = [](DType dtype) {
    const Tensor x = Vector(dtype, {0, 1, 8, 200});
    return Tensors{Eval("logsumexp", {x}),     Eval("logaddexp", {x, Vector(dtype, {3})}),
                   Eval("nn.logsigmoid", {x}), Eval("nn.gelu", {x, std::string("tanh")}),
                   Eval("nn.softmax", {x}),    Eval("var", {x})};
  };
  const Tensors from_bytes = results(kU8);
  const Tensors from_floats = results(kF32);
  for (size_t i = 0; i < from_bytes.size(); ++i)
    EXPECT_TRUE(Same(from_bytes[i], from_floats[i])) << i;
}

TEST(PromotionTest, StringsAreNotNumbers) {
  EXPECT_ERROR("type", Text("a") + 1);
  EXPECT_ERROR("type", Text("a") * Text("b"));
  EXPECT_ERROR("type", Exp(Text("a")));
  EXPECT_ERROR("type", AsType(Text("1"), kI64));
  EXPECT_ERROR("type", AsType(1, DType::kString));
  EXPECT_ERROR("type", Vector(kF32, {1}) & Vector(kF32, {1}));
}

TEST(CastTest, KeepsValuesThatBothDTypesHold) {
  for (const DType from : {kBool, kU8, kI32, kI64, kF32, kF64}) {
    for (const DType to : {kBool, kU8, kI32, kI64, kF32, kF64}) {
      for (const int64_t size : {0, 1, 3, 17, 1023, 1025}) {
        const Tensor x = Vector(from, Values(Counting(kU8, {size})));
        EXPECT_TRUE(Same(AsType(x, to), Vector(to, Values(x))));
      }
    }
  }
}

TEST(CastTest, FloatsTruncateAndSaturate) {
  for (const DType dtype : {kF32, kF64}) {
    const Tensor x = Vector(dtype, {kNan, kInf, -kInf, -0.9, 255.9, 0x1p31, 0x1p63, -0x1p63});
    EXPECT_TRUE(Same(AsType(x, kBool), Vector(kBool, {1, 1, 1, 1, 1, 1, 1, 1})));
    EXPECT_TRUE(Same(AsType(x, kU8), Vector(kU8, {0, 255, 0, 0, 255, 255, 255, 0})));
    constexpr double kMax = 0x1p31 - 1;
    EXPECT_TRUE(
        Same(AsType(x, kI32), Vector(kI32, {0, kMax, -0x1p31, 0, 255, kMax, kMax, -0x1p31})));
    EXPECT_TRUE(
        Same(AsType(x, kI64), Tensor::Of<int64_t>({8}, {0, kInt64Max, kInt64Min, 0, 255,
                                                        int64_t{1} << 31, kInt64Max, kInt64Min})));
  }
  EXPECT_TRUE(Same(AsType(Vector(kF64, {1e300, -1e-300}), kF32), Vector(kF32, {kInf, -0.0})));
}

TEST(CastTest, PythonScalarsMustFit) {
  EXPECT_TRUE(Same(Cast(-2.9, kI64, true), -2));
  EXPECT_TRUE(Same(Cast(-0x1p63, kI64, true), kInt64Min));
  for (const double x : {kNan, kInf, 0x1p63}) EXPECT_ERROR("arithmetic", Cast(x, kI64, true));
  EXPECT_ERROR("arithmetic", AsType(256, kU8));
  EXPECT_ERROR("type", Cast(1, kI32, true));
  EXPECT_ERROR("type", AsIndex(1.0));
}

}  // namespace
}  // namespace tributary
