#include "tests/tensor/ops/uses.h"

#include "absl/strings/str_cat.h"
#include "compiler/compile.h"
#include "gtest/gtest.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/ops/sample_lines.h"
#include "tests/tensor/samples.h"

namespace tributary {
namespace {

constexpr size_t kCallsOfEach = 4;

// The compiler folds ops on constants, so each call has its arguments' elements.
constexpr const char* kProgram = R"(
import tributary as tb
from inputs import makers, numbers
from tributary import nn

v = numbers(1)

@tb.computation
def main():
    real, positive, unit, ints, flags, definite = makers(v, 0)
    )";

// Notes the calls that the samples make when they are evaluated at compile time.
class Collector : public Mode {
 public:
  Handled Handle(const BoundOp& call) override {
    Use use{&call.op(), call.arguments()};
    bool is_known = true;
    for (Argument& argument : use.arguments) {
      if (auto* key = std::get_if<Key>(&argument)) key->value = Tensor::Scalar<int64_t>(7);
      ForEachTensor(argument, [&](const Tensor& x) { is_known &= x.is_dense(); });
    }
    std::vector<Use>& known = uses[call.name()];
    if (is_known && known.size() < kCallsOfEach) known.push_back(std::move(use));
    return std::nullopt;
  }

  std::map<std::string, std::vector<Use>> uses;
};

}  // namespace

const std::map<std::string, std::vector<Use>>& AllUses() {
  static const auto& all = *new auto([] {
    std::map<std::string, std::vector<Use>> uses;
    for (const SampleLine& line : ReadSampleLines()) {
      Collector collector;
      const ModeGuard guard(collector);
      const absl::Status status =
          Compile(absl::StrCat(kProgram, line.fields[0]), kSamplePath).status();
      EXPECT_TRUE(status.ok()) << status;
      for (const auto& [name, found] : collector.uses) {
        // The calls that an op's own line makes go first.
        const bool is_own = line.fields[0].find(name + "(") <= 3;
        std::vector<Use>& known = uses[name];
        if (is_own && !found.empty()) known.insert(known.begin(), found.back());
        if (known.empty()) known = found;
      }
    }
    for (const auto& [name, op] : OpTable::Get().ops()) {
      for (const Sample& sample : op.primitive ? SamplesOf(name) : std::vector<Sample>())
        uses[name].push_back({&op, BoundOp(op, sample.operands, sample.attributes).arguments()});
    }
    return uses;
  }());
  return all;
}

}  // namespace tributary
