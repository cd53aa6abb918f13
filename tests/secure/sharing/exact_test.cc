#include "base/random.h"
#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tensor/subscript.h"
#include "tests/secure/sharing/jointly.h"
#include "tests/tensor/arrays.h"

// What secrets compute with no error at all: integers, booleans, and moving elements.
namespace tributary {
namespace {

using testing::HasSubstr;

// Of every length up to `bits`, and of both signs.
Tensor Integers(DType dtype, int bits, uint64_t seed) {
  RandomStream random(seed);
  std::vector<int64_t> values = {0, 1, -1, (int64_t{1} << bits) - 1, 1 - (int64_t{1} << bits)};
  random.Shuffle(std::span(values));
  while (values.size() < 600) {
    const auto magnitude = static_cast<int64_t>(random.Bits() >> (63 - random.Below(bits)));
    values.push_back(random.Below(2) == 0 ? magnitude : -magnitude);
  }
  return AsType(Tensor::Of({600}, values), dtype);
}

class ExactTest : public testing::TestWithParam<int> {
 protected:
  static void ExpectSame(const Tensors& inputs, const OnTensors& function) {
    const Tensors wanted = function(inputs);
    const Tensors found = Jointly(GetParam(), inputs, function);
    for (size_t i = 0; i < wanted.size(); ++i) {
      ASSERT_EQ(found[i].spec(), wanted[i].spec()) << "result " << i;
      EXPECT_TRUE(All(Equal(found[i], wanted[i])).As<bool>())
          << "result " << i << " on " << inputs[0].spec().ToString();
    }
  }
};

TEST_P(ExactTest, IntegersWrapAsTheirDTypeDoes) {
  for (const auto& [dtype, bits] : {std::pair(kI64, 61), {kI32, 31}, {kU8, 8}}) {
    ExpectSame({Integers(dtype, bits, 1), Integers(dtype, bits, 2)}, [](const Tensors& x) {
      return Tensors{x[0] + x[1], x[0] - x[1], x[0] * x[1],        x[0] * 3,
                     x[0] < x[1], Sum(x[0]),   Matmul(x[0], x[1]), Pow(x[0], 3),
                     ~x[0],       Max(x[0]),   AsType(x[0], kU8),  AsType(x[0], DType::kBool),
                     -x[0],       Abs(x[0]),   AsType(x[0], kI32), BitwiseLeftShift(x[0], 5)};
    });
  }
}

TEST_P(ExactTest, IntegersDivideAndHaveBits) {
  for (const auto& [dtype, bits] : {std::pair(kI64, 60), {kI32, 31}, {kU8, 8}}) {
    const Tensor any = Integers(dtype, bits, 4);
    const Tensor b = Where(Equal(any, 0), 7, any);
    ExpectSame({Integers(dtype, bits, 3), b}, [&b](const Tensors& x) {
      return Tensors{FloorDivide(x[0], x[1]),
                     Remainder(x[0], x[1]),
                     FloorDivide(x[0], b),
                     Remainder(x[0], 10),
                     x[0] & x[1],
                     x[0] | 5,
                     BitwiseXor(x[0], x[1]),
                     BitwiseRightShift(x[0], 3)};
    });
  }
}

TEST_P(ExactTest, Booleans) {
  const DType dtype = DType::kBool;
  ExpectSame({Vector(dtype, {0, 0, 1, 1}), Vector(dtype, {0, 1, 0, 1})}, [](const Tensors& x) {
    return Tensors{x[0] & x[1],
                   x[0] | x[1],
                   ~x[0],
                   BitwiseXor(x[0], x[1]),
                   x[0] + x[1],
                   x[0] * x[1],
                   x[0] < x[1],
                   Any(x[0]),
                   All(x[0]),
                   Sum(x[1]),
                   Where(x[0], 2, 7),
                   AsType(x[0], kF32)};
  });
}

TEST_P(ExactTest, FloatsRoundAndConvert) {
  const Tensor x = Vector(kF64, {-3e9, -300.5, -2.5, -1.5, -1, -0.25, 0, 0.5, 1.5, 2.75, 256, 3e9});
  ExpectSame({x}, [](const Tensors& s) {
    return Tensors{
        Ceil(s[0]),         Trunc(s[0]),       Round(s[0]),          AsType(s[0], kI64),
        AsType(s[0], kI32), AsType(s[0], kU8), Remainder(s[0], 1.5), FloorDivide(s[0], -0.75),
        IsNan(s[0]),        IsFinite(s[0])};
  });
}

TEST_P(ExactTest, SecretIndicesReadAndWrite) {
  const Tensor table = Digits(kF64, {3, 5, 2}, 1);
  ExpectSame({table, Array(kI64, {2, 2}, {4, -1, 0, 2}), Digits(kF64, {3, 2, 2, 2}, 2)},
             [&table](const Tensors& x) {
               return Tensors{Take(x[0], x[1], 1),
                              Take(table, x[1], 1),
                              Scatter(x[0], x[1], x[2], 1, true),
                              Scatter(x[0], x[1], x[2], 1, false),
                              TakeAlongAxis(x[0], ArgMin(x[0], 1, true), 1),
                              ArgSort(x[0], 1),
                              Sort(x[0], 1, true),
                              SearchSorted(Sort(Flatten(x[0])), x[2], "right"),
                              nn::OneHot(Abs(x[1]), 5)};
             });
}

TEST_P(ExactTest, ArraysWithNoElements) {
  ExpectSame({Zeros({0, 3}), Ones({3, 2})}, [](const Tensors& x) {
    return Tensors{Matmul(x[0], x[1]), Exp(x[0]) / x[0], nn::Relu(x[0]), Sum(x[0] * x[0]),
                   Matmul(MatrixTranspose(x[0]), x[0])};
  });
}

TEST_P(ExactTest, APoolsGradientGoesToTheFirstLargest) {
  ExpectSame({Digits(kF64, {2, 2, 5, 4}, 3)}, [](const Tensors& x) {
    const Tensor images = x[0].Detach().set_requires_grad();
    const Tensor pooled = nn::MaxPool2d(images, 3, 2, 1);
    return Tensors{pooled.Detach(), Grad(Sum(pooled * pooled), {images})[0]};
  });
}

INSTANTIATE_TEST_SUITE_P(Secret, ExactTest, testing::Values(2, 3, 5));

TEST(SecretKindTest, WhatWouldShowASecretIsRefused) {
  const auto refusal = [](const OnTensors& function) {
    return TryJointly(2, {Ones({2, 2})}, function).status().ToString();
  };
  EXPECT_THAT(refusal([](const Tensors& s) { return Tensors{Text(s[0].ToString())}; }),
              HasSubstr("error[secret-leak]"));
  EXPECT_THAT(refusal([](const Tensors& s) { return Tensors{s[0][s[0] > 0]}; }),
              HasSubstr("a shape cannot depend on a secret"));
  EXPECT_THAT(refusal([](const Tensors& s) { return Tensors{s[0].As<double>()}; }),
              HasSubstr("secret"));
  EXPECT_THAT(refusal([](const Tensors& s) { return Tensors{linalg::Cholesky(s[0])}; }),
              HasSubstr("cholesky has no protocol for secrets"));
}

TEST(SecretKindTest, OnlyTheChosenPartyGetsWhatIsRevealedToIt) {
  std::array<Tensors, 3> got;
  ASSERT_EQ(secret::Simulate(3,
                             [&](int party) {
                               got[party] = secret::RevealTo(
                                   {secret::Share(Vector(kF32, {1.5, -2}), 0) * 2}, 1);
                             }),
            absl::OkStatus());
  EXPECT_TRUE(got[0].empty() && got[2].empty());
  EXPECT_TRUE(Same(got[1].at(0), Vector(kF32, {3, -4})));
}

}  // namespace
}  // namespace tributary
