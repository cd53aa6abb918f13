#include "compiler/disclosure/row_rules.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "compiler/ir/blocks.h"
#include "tensor/ops/op.h"

namespace tributary::ir {
namespace {

using enum RowDependence::Kind;

// This limit keeps a multiple of a row count from overflowing, which would be a failure.
constexpr int64_t kMaxMultiple = 1 << 24;
// As many rows of this width as a private sum accepts still fit the size limit of an array.
constexpr double kWidestMadeRow = 10'000;

// What a type says of the size of one row. An empty axis counts as 1, as in the limit on arrays.
struct RowSize {
  explicit RowSize(const TensorSpec& spec) {
    for (const int64_t dim : spec.dims | std::views::drop(1)) {
      open_axes += dim == kUnknown;
      is_empty |= dim == 0;
      elements *= static_cast<double>(std::max<int64_t>(dim, 1));
    }
  }
  bool operator==(const RowSize&) const = default;

  double elements = 1;
  int open_axes = 0;
  bool is_empty = false;
};

std::optional<int64_t> KnownInteger(const Expr& expr) {
  const auto* literal = expr.As<Literal>();
  if (literal == nullptr || literal->value.rank() > 0 || !IsInteger(literal->value.dtype()))
    return std::nullopt;
  return literal->value.As<int64_t>();
}

// Applies the row rule of an op to one call of it.
class CallAnalysis {
 public:
  CallAnalysis(const Expr& expr, std::span<const RowDependence> operands)
      : call_(*expr.As<OpCall>()),
        traits_(call_.op->primitive->traits),
        result_(expr.type().spec()),
        operands_(operands) {}

  // If the result is a multiple of the number of rows, returns the factor.
  std::optional<int64_t> Multiple() const {
    if (ReadsSize() && Axis() == 0) return 1;
    if (operands_.size() != 2 || !operands_[0].is(kCount)) return std::nullopt;
    const int64_t count = operands_[0].multiple;
    const int64_t other = KnownInteger(call_.operands[1]).value_or(0);
    if (other < 1 || other > kMaxMultiple || !result_.weak) return std::nullopt;
    if (traits_.algebra == Algebra::kMultiply && count * other <= kMaxMultiple)
      return count * other;
    if (traits_.algebra == Algebra::kFloorDivide && count % other == 0) return count / other;
    return std::nullopt;
  }

  bool ReadsSize() const { return Has(RowRule::kDim) && operands_[0].is(kRows); }

  bool KeepsRows() const {
    if (result_.is_scalar()) return false;
    if (IsElementwise(call_)) return All([&](size_t i) { return Broadcasts(i); });
    switch (traits_.rows) {
      case RowRule::kReshape:
      case RowRule::kExpectShape:
        return HasRows(0) && SizesKeepRows();
      case RowRule::kBroadcast:
        return Broadcasts(0) && SizesKeepRows();
      case RowRule::kConcat:
        return Axis() != 0 && All([&](size_t i) { return HasRows(i); });
      case RowRule::kMatmul:
        if (result_.rank() > 2) return HasRows(0) && HasRows(1);
        return IsOnly(0) && !std::get<bool>(call_.attributes[0]);
      case RowRule::kTake:
        // Rows of indices may look up a public table, or public indices may pick from each row.
        return Axis() == 0 ? IsOnly(1) : IsOnly(0);
      case RowRule::kSearch:
        return IsOnly(1) && SpecOf(0).rank() == 1;
      case RowRule::kReduce:
        return IsOnly(0) && !ReducesRows(call_);
      case RowRule::kPermute:
        return IsOnly(0) && std::get<Dims>(call_.attributes[0])[0] == 0;
      case RowRule::kAlongAxis:
        return Axis() != 0 && All([&](size_t i) { return Broadcasts(i); });
      case RowRule::kCheck:
      case RowRule::kPool:
      case RowRule::kConvolve:
        return IsOnly(0);
      case RowRule::kMixes:
      case RowRule::kIdentity:
      case RowRule::kDim:
      case RowRule::kScatter:
      case RowRule::kSumToShape:
      case RowRule::kSumsBatch:
        break;
    }
    return false;
  }

  // A shape that fits some numbers of rows and not others would tell that number.
  bool FailsOnSomeCounts() const {
    const RowSize made(result_);
    if (Has(RowRule::kReshape)) return made != RowSize(SpecOf(0));
    const auto is_wider = [&](size_t i) {
      if (!operands_[i].is(kRows)) return true;
      const RowSize given(SpecOf(i));
      return made.open_axes > given.open_axes ||
             made.elements > std::max(given.elements, made.open_axes > 0 ? 1 : kWidestMadeRow);
    };
    const auto is_bounded = [&](size_t i) {
      return operands_[i].is(kRows) || SpecOf(i).is_static();
    };
    const bool may_lengthen_an_axis = !All(is_bounded) || Has(RowRule::kBroadcast) ||
                                      Has(RowRule::kConcat) || Has(RowRule::kConvolve);
    return All(is_wider) || (made.open_axes > 0 && may_lengthen_an_axis);
  }

  bool FailsOnSomeRows() const {
    if (traits_.is_total_for_positive_second && KnownInteger(call_.operands[1]) > 0) return false;
    return call_.can_fail &&
           (IsElementwise(call_) || Has(RowRule::kCheck) || (Has(RowRule::kTake) && IsOnly(1)));
  }

 private:
  bool Has(RowRule rule) const { return traits_.rows == rule; }
  const TensorSpec& SpecOf(size_t i) const { return call_.operands[i].type().spec(); }
  int64_t Axis() const { return std::get<int64_t>(call_.attributes[0]); }

  template <typename Test>
  bool All(const Test& holds) const {
    return std::ranges::all_of(std::views::iota(size_t{0}, operands_.size()), holds);
  }
  bool IsOnly(size_t operand) const {
    return All([&](size_t i) { return operands_[i].is(i == operand ? kRows : kNone); });
  }

  // Where a type fixes the number of rows, that is no secret, and a constant may have as many.
  bool IsFixedCount(int64_t count) const {
    return count != kUnknown &&
           !All([&](size_t i) { return !operands_[i].is(kRows) || SpecOf(i).dims[0] != count; });
  }
  bool HasRows(size_t i) const {
    return operands_[i].is(kRows) ||
           (operands_[i].is(kNone) && !SpecOf(i).is_scalar() && IsFixedCount(SpecOf(i).dims[0]));
  }
  // Whether the operand lines up with the result's rows, or is the same for all of them.
  bool Broadcasts(size_t i) const {
    if (SpecOf(i).rank() < result_.rank()) return operands_[i].is(kNone);
    return HasRows(i) || (operands_[i].is(kNone) && SpecOf(i).dims[0] == 1);
  }
  bool SizesKeepRows() const {
    const bool counts_rows = operands_[1].is(kCount)
                                 ? operands_[1].multiple == 1
                                 : IsFixedCount(KnownInteger(call_.operands[1]).value_or(kUnknown));
    return counts_rows && All([&](size_t i) { return i < 2 || operands_[i].is(kNone); });
  }

  const OpCall& call_;
  const OpTraits& traits_;
  const TensorSpec& result_;
  std::span<const RowDependence> operands_;
};

}  // namespace

bool ReducesRows(const OpCall& call) {
  return call.op->primitive->traits.rows == RowRule::kReduce &&
         std::ranges::count(std::get<Dims>(call.attributes[0]), 0) > 0;
}

bool IsElementwise(const OpCall& call) {
  return call.op->primitive->span || call.op->primitive->traits.rows == RowRule::kIdentity;
}

RowDependence ApplyRowRule(const Expr& call, std::span<const RowDependence> operands) {
  const auto mixed = std::ranges::find(operands, kMixed, &RowDependence::kind);
  if (mixed != operands.end()) return *mixed;
  const CallAnalysis analysis(call, operands);
  if (const std::optional<int64_t> multiple = analysis.Multiple())
    return {kCount, *multiple, call.location()};
  if (analysis.ReadsSize()) return {};
  return analysis.KeepsRows() ? RowDependence{kRows} : RowDependence{kMixed, 1, call.location()};
}

bool FailsOnSomeRows(const Expr& call, std::span<const RowDependence> operands) {
  const CallAnalysis analysis(call, operands);
  return analysis.FailsOnSomeRows() || analysis.FailsOnSomeCounts();
}

}  // namespace tributary::ir
