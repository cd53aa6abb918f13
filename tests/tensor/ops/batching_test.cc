#include "tensor/ops/batching.h"

#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/ops/uses.h"

namespace tributary {
namespace {

constexpr int64_t kBatch = 3;

// Floats are scaled, which keeps them in every op's domain. Integers may be indices or offsets, so
// those of an op that takes indices change only their order.
Tensor Varied(const Op& op, const Tensor& x, int64_t element) {
  if (IsFloating(x.dtype())) return Strong(x) * (1 - 0.03 * static_cast<double>(element));
  const RowRule rule = op.primitive->traits.rows;
  const bool may_move = op.primitive->span || rule == RowRule::kTake || rule == RowRule::kScatter;
  return may_move && element == 1 && x.rank() > 0 ? Flip(x) : Strong(x);
}

// Returns whether the rule took this choice of mapped operands.
bool ExpectWhatALoopGives(const BoundOp& call, const std::vector<bool>& is_mapped) {
  const Op& op = call.op();
  Tensors batched = call.tensors(), results;
  std::vector<Tensors> elements(kBatch, batched);
  for (size_t i = 0; i < batched.size(); ++i) {
    if (!is_mapped[i]) continue;
    Tensors column;
    for (int64_t e = 0; e < kBatch; ++e)
      column.push_back(elements[e][i] = Varied(op, batched[i], e));
    batched[i] = Stack(column);
  }
  for (const Tensors& operands : elements)
    results.push_back(Apply(op, operands, call.attributes()));
  const Tensor ours = op.primitive->batching(
      {op, batched, is_mapped, call.attributes(), Tensor(kBatch), results[0].rank()});
  if (!ours.defined()) return false;
  const Tensor expected = op.primitive->reads_shape_only ? results[0] : Stack(results);
  EXPECT_EQ(ours.dims(), expected.dims());
  EXPECT_EQ(ours.dtype(), results[0].dtype());
  if (ours.dims() != expected.dims()) return true;
  const Tensor agrees =
      IsFloating(ours.dtype()) ? IsClose(ours, expected, 1e-5, 1e-9, true) : Equal(ours, expected);
  EXPECT_TRUE(All(agrees).As<bool>());
  return true;
}

TEST(Batching, EveryRuleGivesWhatALoopGivesForEachChoiceOfMappedOperands) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!op.primitive || op.primitive->batching == nullptr) continue;
    int taken = 0;
    for (const Use& use : AllUses().at(name)) {
      const BoundOp call(op, use.arguments);
      const size_t count = call.tensors().size();
      const size_t arrays = std::min<size_t>(ArrayOperandCount(op, count), 4);
      for (size_t choice = 1; choice < size_t{1} << arrays; ++choice) {
        std::vector<bool> is_mapped(count);
        for (size_t i = 0; i < arrays; ++i) is_mapped[i] = (choice >> i & 1) != 0;
        SCOPED_TRACE(testing::Message() << name << ", choice " << choice);
        taken += ExpectWhatALoopGives(call, is_mapped);
      }
    }
    if (name != "ops.conv2d_weight") {
      EXPECT_GT(taken, 0) << name;
    }
  }
}

// docs/differentiation.md names the kinds of ops that are listed here.
TEST(Batching, FewPrimitivesRunInALoop) {
  std::set<std::string> looped;
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (op.primitive && !op.primitive->evaluate && op.primitive->batching == nullptr)
      looped.insert(name.substr(4));
  }
  EXPECT_THAT(looped, testing::UnorderedElementsAre(
                          "add_to_bins", "check_offsets", "format", "integers", "iota", "join",
                          "largest", "log_gamma_draw", "max_pool2d_index", "nonzero", "normal",
                          "permutation", "poisson", "recur", "recur_backward", "recur_tangent",
                          "same_offsets", "segment_matmul", "truncated_normal", "uniform"));
}

}  // namespace
}  // namespace tributary
