#include "executors/large_sums.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/passes/rewriter.h"
#include "tensor/ops/op.h"

namespace tributary {
namespace {

constexpr int64_t kLeastArrayBytes = 4096;
constexpr int64_t kLeastTotalBytes = 8 << 20;

int64_t BytesOfLeaf(const ir::Type& leaf) { return ir::StaticBytes(leaf).value_or(0); }

bool IsCandidate(const ir::Type& leaf) {
  if (!leaf.is_tensor() || BytesOfLeaf(leaf) < kLeastArrayBytes) return false;
  const DType dtype = leaf.spec().dtype;
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kInt64;
}

// Follows the candidates through a merge, and rules out each that has any other use than to be
// added to its counterpart or passed on, and to end in its own place of the result.
class Flow {
 public:
  explicit Flow(std::vector<bool> candidates) : is_large_(std::move(candidates)) {}

  std::vector<bool> Follow(const ir::Expr& merge) && {
    const std::vector<ir::Expr> operands = ir::Leaves(ir::ParameterOf(merge));
    const size_t leaves = is_large_.size();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (is_large_[i % leaves]) origins_[operands[i]] = {i % leaves, i < leaves ? kLeft : kRight};
    }
    const Origins result = Of(merge.As<ir::Lambda>()->body);
    for (size_t leaf = 0; leaf < leaves; ++leaf) {
      if (result[leaf] && result[leaf]->leaf == leaf) continue;
      RuleOut(result[leaf]);
      is_large_[leaf] = false;
    }
    return std::move(is_large_);
  }

 private:
  enum Side : uint8_t { kLeft, kRight, kEither };
  struct Origin {
    size_t leaf;
    Side side;
  };
  using Origins = std::vector<std::optional<Origin>>;  // One for each leaf of a value.

  void RuleOut(const std::optional<Origin>& origin) {
    if (origin) is_large_[origin->leaf] = false;
  }

  Origins Of(const ir::Expr& expr) {
    if (const auto found = origins_.find(expr); found != origins_.end()) return {found->second};
    if (const auto* const all = expr.As<ir::Struct>()) {
      Origins origins;
      for (const ir::Expr& element : all->elements)
        std::ranges::move(Of(element), std::back_inserter(origins));
      return origins;
    }
    if (const auto* const block = expr.As<ir::Block>()) return OfBlock(*block);
    if (const auto* const branch = expr.As<ir::If>()) return OfBranches(*branch);
    if (const auto* const call = expr.As<ir::OpCall>(); call && call->op->name() == "add") {
      const auto left = origins_.find(call->operands[0]), right = origins_.find(call->operands[1]);
      if (left != origins_.end() && right != origins_.end() &&
          left->second.leaf == right->second.leaf && left->second.side == kLeft &&
          right->second.side == kRight) {
        return {Origin{left->second.leaf, kEither}};
      }
    }
    for (const ir::Expr& variable : ir::FreeVariables(expr)) {
      if (const auto found = origins_.find(variable); found != origins_.end())
        RuleOut(found->second);
    }
    return Origins(ir::Leaves(expr.type()).size());
  }

  Origins OfBlock(const ir::Block& block) {
    for (const ir::Binding& binding : block.bindings) {
      const Origins origins = Of(binding.value);
      const std::vector<ir::Expr> variables = ir::Leaves(binding.pattern);
      for (size_t i = 0; i < variables.size(); ++i) {
        if (const std::optional<Origin>& origin = origins[i]) origins_[variables[i]] = *origin;
      }
    }
    return Of(block.result);
  }

  // The condition is a scalar, so it is no candidate itself.
  Origins OfBranches(const ir::If& branch) {
    Of(branch.condition);
    Origins origins = Of(branch.then_branch.As<ir::Lambda>()->body);
    const Origins others = Of(branch.else_branch.As<ir::Lambda>()->body);
    for (size_t i = 0; i < origins.size(); ++i) {
      std::optional<Origin>& origin = origins[i];
      const std::optional<Origin>& other = others[i];
      if (origin && other && origin->leaf == other->leaf) {
        if (origin->side != other->side) origin->side = kEither;
        continue;
      }
      RuleOut(std::exchange(origin, std::nullopt));
      RuleOut(other);
    }
    return origins;
  }

  std::vector<bool> is_large_;
  ir::ExprMap<Origin> origins_;
};

ir::Expr WithScalars(const ir::Expr& merge, std::vector<ir::Type> leaves,
                     const std::vector<bool>& is_large) {
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (is_large[i]) leaves[i] = ir::Type::Scalar(leaves[i].spec().dtype);
  }
  const ir::Type partial = ir::Type::Struct(std::move(leaves));
  ir::Builder builder;
  ir::Rewriter rewriter(builder);
  return builder.Function(ir::Builder::ScopeKind::kLocal, ir::Type::Struct({partial, partial}),
                          [&](const ir::Expr& both) {
                            rewriter.Bind(ir::MakeStruct(ir::Leaves(ir::ParameterOf(merge))),
                                          ir::MakeStruct(ir::Leaves(both)));
                            return rewriter.Rewrite(merge.As<ir::Lambda>()->body);
                          });
}

Tensor NumberOf(LargeSums::Outcome outcome, DType dtype) {
  const auto number = static_cast<int64_t>(outcome);
  if (dtype == DType::kInt64) return Tensor::Scalar(number);
  return dtype == DType::kFloat32 ? Tensor::Scalar(static_cast<float>(number))
                                  : Tensor::Scalar(static_cast<double>(number));
}

}  // namespace

std::optional<LargeSums> LargeSums::Find(const ir::Expr& merge) {
  if (BytesOfLeaf(merge.type().result()) < kLeastTotalBytes) return std::nullopt;
  std::vector<ir::Type> leaves = ir::Leaves(merge.type().result());
  std::vector<bool> candidates(leaves.size());
  for (size_t i = 0; i < leaves.size(); ++i) candidates[i] = IsCandidate(leaves[i]);
  const ir::Expr inlined = ir::Normalize(merge, {.memoized_functions = false});
  std::vector<bool> is_large = Flow(std::move(candidates)).Follow(inlined);
  LargeSums sums(std::move(leaves), std::move(is_large), inlined);
  return sums.bytes_ < kLeastTotalBytes ? std::nullopt : std::optional(std::move(sums));
}

LargeSums::LargeSums(std::vector<ir::Type> leaves, std::vector<bool> is_large,
                     const ir::Expr& merge)
    : leaves_(std::move(leaves)),
      is_large_(std::move(is_large)),
      probe_(WithScalars(merge, leaves_, is_large_)) {
  int64_t room = 0;
  for (size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
    if (!is_large_[leaf]) continue;
    bytes_ += BytesOfLeaf(leaves_[leaf]);
    const int64_t size = SpecOf(leaf).size();
    const auto width = static_cast<int64_t>(Width(SpecOf(leaf).dtype));
    for (int64_t begin = 0; begin < size; begin = pieces_.back().back().end) {
      if (room < kLeastArrayBytes) {
        pieces_.emplace_back();
        room = kPieceBytes;
      }
      const int64_t count = std::min(size - begin, room / width);
      pieces_.back().push_back({leaf, begin, begin + count});
      room -= count * width;
    }
  }
}

Value LargeSums::Cut(const Value& partial, const Piece& piece) {
  Value vectors;
  for (const auto& [leaf, begin, end] : piece) {
    const Tensor& array = partial[leaf].tensor;
    vectors.push_back({array.View({array.dtype(), {array.size()}}).Rows(begin, end)});
  }
  return vectors;
}

// The scalars are the numbers of kLeft and kRight, which add up to that of kSum.
LargeSums::Merged LargeSums::MergeRest(Value left, Value right, const Context& context) const {
  for (size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
    if (!is_large_[leaf]) continue;
    left[leaf].tensor = NumberOf(Outcome::kLeft, SpecOf(leaf).dtype);
    right[leaf].tensor = NumberOf(Outcome::kRight, SpecOf(leaf).dtype);
  }
  std::ranges::move(right, std::back_inserter(left));
  Merged merged{probe_.Call(std::move(left), context), std::vector<Outcome>(leaves_.size())};
  for (size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
    if (is_large_[leaf])
      merged.outcomes[leaf] = static_cast<Outcome>(merged.rest[leaf].tensor.As<int>());
  }
  return merged;
}

}  // namespace tributary
