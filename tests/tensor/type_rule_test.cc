#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/random.h"
#include "tensor/dispatch.h"
#include "tensor/ops/kernel_cache.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"
#include "tests/tensor/samples.h"

namespace tributary {
namespace {

// Damages valid uses of primitives, as a corrupt program file would.
class Mutator {
 public:
  explicit Mutator(uint64_t seed) : stream_(seed) {}

  Sample Mutated(Sample sample) {
    const DType floating = Pick<DType>({kF32, kF32, kF64, kI32, DType::kString});
    for (Tensor& x : sample.operands) {
      if (x.dtype() == kF64) x = Digits(floating, x.dims(), 1);
    }
    for (uint64_t left = 1 + stream_.Below(2); left > 0; --left) {
      if (sample.attributes.empty() || stream_.Below(2) == 0) {
        ChangeList(sample.operands, Tensor(1));
      } else {
        ChangeList(sample.attributes, Attribute(true));
      }
    }
    return sample;
  }

 private:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[stream_.Below(choices.size())];
  }

  template <typename List, typename T>
  void ChangeList(List& list, const T& extra) {
    const uint64_t choice = stream_.Below(10);
    if (list.empty() || choice == 0) {
      list.push_back(extra);
    } else if (choice == 1) {
      list.pop_back();
    } else {
      Change(list[stream_.Below(list.size())]);
    }
  }

  void Change(bool& flag) { flag = !flag; }
  void Change(int64_t& value) {
    value = Pick<int64_t>(
        {kInt64Min, -2, -1, 0, 0, 1, 1, 2, 3, 4, 7, 64, 1 << 20, int64_t{1} << 40, kInt64Max});
  }
  void Change(Dims& values) { ChangeList(values, 1); }
  void Change(DType& dtype) { dtype = static_cast<DType>(stream_.Below(kAllDTypes.size() + 2)); }
  void Change(std::string& text) {
    text = Pick<const char*>({"", "d", "\xff<9", ".1000f", "%n", "{"});
  }
  void Change(Attribute& attribute) {
    if (stream_.Below(10) == 0)
      attribute = Pick<Attribute>({true, int64_t{0}, Dims(), kF32, std::string()});
    std::visit([this](auto& value) { Change(value); }, attribute);
  }
  void Change(Tensor& x) {
    int64_t value = 0;
    Change(value);
    if (x.dtype() == kI64 && stream_.Below(4) > 0) {
      x = Tensor::Of<int64_t>(x.dims(), std::vector<int64_t>(x.size(), value));
    } else if (stream_.Below(4) == 0) {
      x = Digits(kAllDTypes[stream_.Below(kAllDTypes.size())], x.dims(), 2);
    } else {
      Dims dims = x.dims();
      Change(dims);
      for (int64_t& dim : dims) dim = std::clamp<int64_t>(dim, 0, 17);
      x = Digits(x.dtype(), dims, 3);
    }
  }

  RandomStream stream_;
};

std::string Describe(const std::string& name, const Sample& sample) {
  std::string text = name;
  for (const Tensor& x : sample.operands) {
    absl::StrAppend(&text, " ", x.spec());
    if (x.dtype() == kI64 && x.size() > 0) absl::StrAppend(&text, "=", x.As<int64_t>());
  }
  return absl::StrCat(text, " ", testing::PrintToString(sample.attributes));
}

bool HasKernel(const Op& op) { return op.primitive && !op.primitive->evaluate; }

// Poisoned memory shows elements that the kernel left unwritten, as a difference from Apply.
void ExpectKernelRuns(const Op& op, const OpSite& site, const Sample& sample) {
  const Tensor result = RunGuarded(MakeKernel(op, site), sample.operands, site.result);
  EXPECT_TRUE(Same(result, RunKernel(op, site, sample.operands)));
}

TEST(TypeRuleTest, EveryPrimitiveHasASampleAndAKernel) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!HasKernel(op)) continue;
    SCOPED_TRACE(name);
    EXPECT_FALSE(SamplesOf(name).empty());
    for (const Sample& sample : SamplesOf(name)) {
      EXPECT_NO_THROW(
          ExpectKernelRuns(op, Resolve(op, sample.operands, sample.attributes), sample));
    }
  }
}

TEST(TypeRuleTest, ADamagedSiteIsRefusedOrRunsWithinItsMemory) {
  constexpr int64_t kLargestRun = 1 << 16;
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!HasKernel(op)) continue;
    const std::vector<Sample> samples = SamplesOf(name);
    Mutator mutator(FoldKey(0, name));
    int refused = 0;
    for (int trial = 0; trial < (op.primitive->span ? 100 : 600); ++trial) {
      const Sample sample = mutator.Mutated(samples.at(trial % samples.size()));
      SCOPED_TRACE(Describe(name, sample));
      try {
        const OpSite site = Resolve(op, sample.operands, sample.attributes);
        ASSERT_TRUE(site.result.is_static());
        ASSERT_LE(site.result.dtype, DType::kString);
        if (site.result.size() <= kLargestRun) ExpectKernelRuns(op, site, sample);
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0) << name;
  }
}

TEST(TypeRuleTest, AnUnknownDimensionGivesAWiderResult) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!HasKernel(op)) continue;
    for (const Sample& sample : SamplesOf(name)) {
      const TensorSpec exact = Resolve(op, sample.operands, sample.attributes).result;
      for (size_t i = 0; i < sample.operands.size(); ++i) {
        // The last turn hides only the operand's value.
        for (int axis = 0; axis <= sample.operands[i].rank(); ++axis) {
          std::vector<Operand> operands;
          operands.reserve(sample.operands.size());
          for (const Tensor& x : sample.operands) operands.push_back({x.spec(), &x});
          operands[i].value = nullptr;
          if (axis < operands[i].spec.rank()) operands[i].spec.dims[axis] = kUnknown;
          EXPECT_TRUE(IsAssignable(Resolve(op, operands, sample.attributes).result, exact))
              << Describe(name, sample) << ", operand " << i << ", axis " << axis;
        }
      }
    }
  }
}

TEST(TypeRuleTest, TooFewOperandsAreRefusedBeforeTheyArePromoted) {
  EXPECT_ERROR("call", Apply("ops.where", {Tensor::Bool(true)}));
  EXPECT_ERROR("call", Apply("add", {}));
}

TEST(TypeRuleTest, OnlyAPrimitiveOnPlainOperandsHasASite) {
  const auto resolve = [](const char* name, const TensorSpec& spec) {
    return Resolve(*OpTable::Get().Find(name), std::vector<Operand>{{spec}}, {});
  };
  EXPECT_ERROR("call", resolve("square", {}));
  EXPECT_TRUE(resolve("exp", {.secret = true}).result.secret);
  EXPECT_ERROR("type", resolve("exp", {.dims = {2, kUnknown}, .ragged_depth = 1}));
}

}  // namespace
}  // namespace tributary
