#include "secure/privacy/clipping.h"

#include <cmath>
#include <vector>

#include "base/random.h"
#include "gtest/gtest.h"
#include "secure/privacy/clipped_sum.h"

namespace tributary::privacy {
namespace {

constexpr int64_t kRows = 7, kColumns = 45;

Tensor Row(int64_t size, double scale, RandomStream& stream) {
  std::vector<float> values(size);
  for (float& value : values) value = static_cast<float>(stream.Normal() * scale);
  return Tensor::Of({1, size}, values);
}

ClippedSum EmptySum(double clip) {
  return {{{1, clip}}, {Tensor::Allocate({DType::kFloat32, {kRows, kColumns}})}};
}

TEST(ClippingTest, RoundingNeverLengthens) {
  for (int64_t size = 1; size < 70; ++size) {
    std::vector<float> values(size);
    for (int64_t i = 0; i < size; ++i)
      values[i] = std::sin(static_cast<float>(i * size + 1)) * 1e30F;
    const Tensor array = Tensor::Of({size}, values);
    Tensor total = Tensor::Of({size}, std::vector<int64_t>(size));
    AddScaled(array, kStepsInClip / Length(array), total);
    long double squares = 0;
    for (const int64_t steps : total.values<int64_t>())
      squares += static_cast<long double>(steps) * steps;
    EXPECT_LE(std::sqrt(squares), kSensitivity);
    EXPECT_GT(std::sqrt(squares), kStepsInClip - 10);
  }
}

TEST(ClippingTest, AnOuterProductNeverPassesTheClip) {
  RandomStream stream(1);
  for (const double left : {1e-30, 1.0, 1e30}) {
    for (const double right : {1e-30, 1.0, 1e30}) {
      ClippedSum sum = EmptySum(left * right);
      sum.Add({{Term{Row(kRows, left, stream), Row(kColumns, right, stream)}}});
      const Tensors words = std::move(sum).Words();
      long double squares = 0;
      for (const int64_t steps : words[0].values<int64_t>())
        squares += static_cast<long double>(steps) * steps;
      EXPECT_LE(std::sqrt(squares), kSensitivity);
      EXPECT_GT(std::sqrt(squares), kStepsInClip * 0.9999);
    }
  }
}

// Otherwise a unit could change the total by more than its own contribution.
TEST(ClippingTest, OuterProductsAddUpWithoutRounding) {
  RandomStream stream(2);
  ClippedSum together = EmptySum(15);
  std::vector<int64_t> apart(kRows * kColumns);
  for (int unit = 0; unit < 600; ++unit) {
    const Term term{Row(kRows, unit == 9 ? NAN : 1, stream), Row(kColumns, 1, stream)};
    together.Add({&term, 1});
    ClippedSum alone = EmptySum(15);
    alone.Add({&term, 1});
    const Tensors words = std::move(alone).Words();
    for (size_t i = 0; i < apart.size(); ++i) apart[i] += words[0].values<int64_t>()[i];
  }
  EXPECT_TRUE(Identical(std::move(together).Words()[0], Tensor::Of({kRows, kColumns}, apart)));
}

}  // namespace
}  // namespace tributary::privacy
