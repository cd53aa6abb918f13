#include <algorithm>
#include <limits>

#include "base/error.h"
#include "executors/cuda/self_check.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/executors/cuda/on_card.h"
#include "tests/tensor/samples.h"

namespace tributary {
namespace {

// The sample's arrays are the function's arguments. Its scalars stay constants, as sizes must.
void ExpectSample(const Op& op, const Sample& sample, double tolerance) {
  Tensors arrays;
  std::vector<TensorSpec> specs;
  for (const Tensor& operand : sample.operands) {
    if (operand.rank() > 0) specs.push_back(arrays.emplace_back(operand).spec());
  }
  const auto code = [&](const Tensors& given) {
    Tensors operands = sample.operands;
    auto next = given.begin();
    for (Tensor& operand : operands) operand = operand.rank() > 0 ? *next++ : operand;
    return Tensors{Apply(op, operands, sample.attributes)};
  };
  ExpectWhatTheCpuGives(LocalFunction(cuda::TraceCode(specs, code)), {arrays, arrays}, tolerance);
}

Sample WithFloats(Sample sample, const std::function<Tensor(const Tensor&)>& change) {
  for (Tensor& x : sample.operands) x = IsFloating(x.dtype()) && !x.weak() ? change(x) : x;
  return sample;
}

bool Takes(const Op& op, const Sample& sample) {
  return Catch(kFailed, [&] { Apply(op, sample.operands, sample.attributes); }).ok();
}

class Primitives : public testing::TestWithParam<std::pair<DType, double>> {};

TEST_P(Primitives, EverySampleGivesWhatTheCpuGives) {
  const auto [dtype, tolerance] = GetParam();
  int count = 0;
  for (const auto& [name, op] : OpTable::Get().ops()) {
    for (const Sample& given : SamplesOf(name)) {
      SCOPED_TRACE(name);
      const Sample sample =
          WithFloats(given, [=](const Tensor& x) { return AsType(3 * x, dtype); });
      if (!Takes(op, sample)) continue;
      ExpectSample(op, sample, tolerance);
      ++count;
    }
  }
  EXPECT_GT(count, 150);
}

INSTANTIATE_TEST_SUITE_P(, Primitives,
                         testing::Values(std::pair(DType::kFloat64, 1e-12),
                                         std::pair(DType::kFloat32, 1e-5),
                                         std::pair(DType::kBFloat16, 1e-2),
                                         std::pair(DType::kInt32, 1e-5)),
                         [](const auto& info) { return std::string(Name(info.param.first)); });

TEST(SpecialValues, GiveWhatTheCpuGives) {
  using Limits = std::numeric_limits<float>;
  const std::vector<float> specials = {0,
                                       -0.0F,
                                       1,
                                       -1,
                                       Limits::infinity(),
                                       -Limits::infinity(),
                                       Limits::quiet_NaN(),
                                       Limits::denorm_min()};
  for (const auto& [name, op] : OpTable::Get().ops()) {
    const std::vector<Sample> samples = SamplesOf(name);
    // Products and decompositions differ in which zeros they multiply by an infinity.
    const RowRule rule = op.primitive ? op.primitive->traits.rows : RowRule::kMixes;
    if (samples.empty() || !(op.primitive->span || rule == RowRule::kReduce ||
                             rule == RowRule::kAlongAxis || name.starts_with("ops.max_pool"))) {
      continue;
    }
    for (size_t first = 0; first < specials.size(); ++first) {
      SCOPED_TRACE(testing::Message() << name << " from " << first);
      size_t next = first;
      const Sample sample =
          WithFloats(samples[samples.size() > 5 ? 0 : samples.size() / 2], [&](const Tensor& x) {
            std::vector<float> values(x.size());
            for (float& value : values)
              value = x.rank() == 0 ? 0.5F : specials[next++ / 2 % specials.size()];
            next += first;
            return Tensor::Of(x.dims(), values);
          });
      if (Takes(op, sample)) ExpectSample(op, sample, 1e-5);
    }
  }
}

TEST(Draws, AMillionHaveTheCpusBits) {
  const auto code = [](const Tensors& x) {
    const Tensors operands = {x[0], 1'000'000};
    return Tensors{Apply("ops.normal", operands, {DType::kFloat64}),
                   Apply("ops.uniform", operands, {DType::kFloat32})};
  };
  ExpectWhatTheCpuGives(LocalFunction(cuda::TraceCode({{DType::kInt64}}, code)),
                        {{Tensor::Scalar<int64_t>(-7)}}, 0);
}

TEST(Compare, TellsResultsApart) {
  const auto floats = [](float last) { return Tensor::Of<float>({2}, {100, last}); };
  EXPECT_TRUE(cuda::Compare(floats(1.001F), floats(1), 1e-4).ok());
  EXPECT_FALSE(cuda::Compare(floats(1.1F), floats(1), 1e-4).ok());
  EXPECT_FALSE(cuda::Compare(floats(NAN), floats(1), 1e-4).ok());
  EXPECT_FALSE(cuda::Compare(floats(1), floats(INFINITY), 1e-4).ok());
  EXPECT_FALSE(cuda::Compare(floats(-0.0F), floats(0), 0).ok());
  EXPECT_FALSE(cuda::Compare(Tensor::Scalar(INT64_MAX), Tensor::Scalar(INT64_MAX - 1), 1).ok());
  const uint8_t garbage = 8;
  const Tensor no_bool = Tensor::FromMemory(DType::kBool, {}, &garbage, nullptr);
  EXPECT_EQ(cuda::Compare(no_bool, Tensor::Bool(true), 0).message(),
            "element 0 of bool is 8 on the card, and 1 on the CPU");
}

}  // namespace
}  // namespace tributary
