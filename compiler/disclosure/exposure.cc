#include "compiler/disclosure/exposure.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "compiler/disclosure/row_rules.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op.h"

namespace tributary::ir {
namespace {

constexpr int64_t kSupposedRows = 1'000'003;

uint32_t Bit(int64_t axis) { return uint32_t{1} << axis; }
uint32_t Below(int64_t axis) { return Bit(axis) - 1; }

// Replaces `removed` axes, from `axis` on, by `added` axes whose bits are `inner`.
uint32_t Spliced(uint32_t axes, int64_t axis, int removed, int added, uint32_t inner = 0) {
  return (axes & Below(axis)) | inner << axis | axes >> (axis + removed) << (axis + added);
}

uint32_t OpenAxes(const TensorSpec& spec) {
  uint32_t axes = 0;
  for (int i = 0; i < spec.rank(); ++i) axes |= spec.dims[i] == kUnknown ? Bit(i) : 0;
  return axes;
}

// The position of each axis's start in the order of the elements, on a logarithmic scale.
std::vector<double> Boundaries(const Dims& dims) {
  std::vector<double> boundaries = {0};
  for (const int64_t dim : dims) {
    const int64_t size = dim == kUnknown ? kSupposedRows : std::max<int64_t>(dim, 1);
    boundaries.push_back(boundaries.back() + std::log(static_cast<double>(size)));
  }
  return boundaries;
}

auto Facts(const Exposure& x) {
  return std::tuple(x.datasets, x.columns, x.filters, x.keys, x.bins, x.is_extreme, x.cover,
                    x.row_axes, x.pick, x.is_count, x.is_computed, x.has_computed_keys,
                    x.has_values, x.marks_pick, x.is_singled_out, x.is_carried, x.holds_total,
                    x.is_added, x.is_sampled, x.is_sized_by_pick);
}

// Adds what `from` is computed from, but not where its rows are.
void AddSources(Exposure& to, const Exposure& from) {
  to.datasets.Add(from.datasets);
  to.columns.Add(from.columns);
  to.filters.Add(from.filters);
  to.keys.Add(from.keys);
  to.bins.Add(from.bins);
  to.cover = std::max(to.cover, from.cover);
  if (from.pick > to.pick) std::tie(to.pick, to.picked_at) = std::tie(from.pick, from.picked_at);
  to.is_count |= from.is_count;
  to.is_computed |= from.is_computed;
  to.has_computed_keys |= from.has_computed_keys;
  to.has_values |= from.has_values;
  to.is_extreme |= from.is_extreme;
  to.marks_pick |= from.marks_pick;
  to.is_singled_out |= from.is_singled_out;
  to.is_carried |= from.is_carried;
  to.holds_total |= from.holds_total;
  to.is_added |= from.is_added;
  to.is_sampled |= from.is_sampled;
  to.is_sized_by_pick |= from.is_sized_by_pick;
}

// Applies the row rule of an op to one call of it.
class CallExposure {
 public:
  CallExposure(const Expr& expr, std::span<const Exposure> operands, int64_t few)
      : call_(*expr.As<OpCall>()),
        traits_(call_.op->primitive->traits),
        spec_(expr.type().spec()),
        at_(expr.location()),
        operands_(operands),
        arrays_(ArrayOperandCount(*call_.op, operands.size())),
        few_(few) {}

  Exposure Find() && {
    for (const Exposure& operand : operands_) result_.datasets.Add(operand.datasets);
    if (traits_.rows == RowRule::kDim) {
      Dim();
    } else {
      Rows();
      result_.is_computed |= !traits_.moves_elements && !result_.columns.empty();
      result_.has_values |= !KeepsCounts() && !result_.columns.empty();
      result_.has_values &= spec_.dtype != DType::kBool;
      result_.is_extreme &= traits_.moves_elements || traits_.picks_element;
      if (spec_.is_scalar()) Suppose();
    }
    // x / max(x) has a value for each row again, so its sum is no pick. Copies of x[0] still are.
    const auto has_own_rows = [&](size_t i) {
      return HasRowValues(i) && Operand(i).pick == Pick::kNone;
    };
    if (result_.row_axes != 0 && AnyArray(has_own_rows)) result_.pick = Pick::kNone;
    return std::move(result_);
  }

 private:
  const Exposure& Operand(size_t i) const { return operands_[i]; }
  const TensorSpec& SpecOf(size_t i) const { return call_.operands[i].type().spec(); }
  int64_t Axis() const { return std::get<int64_t>(call_.attributes[0]); }
  bool IsAlongRows() const { return (Operand(0).row_axes & Bit(Axis())) != 0; }
  bool HasRowValues(size_t i) const { return Operand(i).row_axes && !Operand(i).columns.empty(); }
  bool AnyArray(absl::FunctionRef<bool(size_t)> holds) const {
    return std::ranges::any_of(std::views::iota(size_t{0}, arrays_), holds);
  }

  // Whether the result holds counts of rows if the operands do.
  bool KeepsCounts() const {
    return traits_.moves_elements || traits_.algebra == Algebra::kAdd ||
           traits_.algebra == Algebra::kSubtract ||
           (traits_.rows == RowRule::kReduce && !traits_.picks_element);
  }

  void Rows() {
    const bool is_indexed = call_.op->primitive->indices_read != nullptr;
    const size_t sources = is_indexed || traits_.rows == RowRule::kCheck ? 1 : arrays_;
    for (size_t i = 0; i < sources; ++i) AddSources(result_, Operand(i));
    if (!is_indexed && result_.columns.empty()) AddPickedSizes();
    if (IsElementwise(call_)) return Elementwise();
    switch (traits_.rows) {
      case RowRule::kReshape:
        return Reshape();
      case RowRule::kBroadcast:
        result_.row_axes = Aligned(0) | CountedAxes();
        return;
      case RowRule::kPermute:
        return Permute();
      case RowRule::kAlongAxis:
        if (is_indexed) return Slice();
        return traits_.picks_element ? Reduce({Axis()}) : KeepAxes();
      case RowRule::kTake:
        return Take();
      case RowRule::kScatter:
        return Scatter();
      case RowRule::kSearch:
        return Sum(Operand(1).row_axes);
      case RowRule::kReduce:
        return Reduce(std::get<Dims>(call_.attributes[0]));
      case RowRule::kSumToShape:
        return SumToShape();
      case RowRule::kMatmul:
        return Matmul();
      case RowRule::kSumsBatch:
        return Sum(0);
      case RowRule::kExpectShape:
      case RowRule::kConcat:
      case RowRule::kCheck:
        return KeepAxes();
      default:
        return Guess();
    }
  }

  void AddPickedSizes() {
    for (const Exposure& size : operands_.subspan(arrays_)) {
      if (size.pick != Pick::kByPosition || size.columns.empty()) continue;
      AddSources(result_, size);
      result_.is_sized_by_pick = true;
    }
  }

  void Dim() {
    if (Operand(0).is_sized_by_pick && !IsAlongRows()) AddSources(result_, Operand(0));
    if (!IsAlongRows()) return;
    result_.cover = Operand(0).cover;
    result_.filters = Operand(0).filters;
    result_.is_count = true;
    result_.supposed = Tensor(kSupposedRows);
  }

  void Suppose() {
    Tensors values;
    for (const Exposure& operand : operands_) {
      if (!operand.supposed) return;
      values.push_back(*operand.supposed);
    }
    const auto value = Catch(kFailed, [&] { return Apply(*call_.op, values, call_.attributes); });
    if (value.ok()) result_.supposed = *value;
  }

  // The row axes of an operand that is broadcast to the result.
  uint32_t Aligned(size_t i) const {
    return Operand(i).row_axes << (spec_.rank() - SpecOf(i).rank());
  }

  // The result's axes whose sizes are given as numbers of rows.
  uint32_t CountedAxes() const {
    if (std::ssize(operands_) - static_cast<int>(arrays_) != spec_.rank()) return 0;
    uint32_t axes = 0;
    for (int i = 0; i < spec_.rank(); ++i) axes |= Operand(arrays_ + i).is_count ? Bit(i) : 0;
    return axes & OpenAxes(spec_);
  }

  void MarkPick(Pick pick) {
    if (pick > result_.pick) std::tie(result_.pick, result_.picked_at) = std::tie(pick, at_);
  }

  void KeepAxes() {
    for (size_t i = 0; i < arrays_; ++i) result_.row_axes |= Operand(i).row_axes;
  }

  // The result adds up the operands' rows, except along the axes that `remain`.
  void Sum(uint32_t remain) {
    result_.row_axes = remain;
    if (remain != 0 || !AnyArray([&](size_t i) { return Operand(i).row_axes != 0; })) return;
    result_.is_count |= result_.columns.empty();
    if (result_.is_singled_out) MarkPick(Pick::kByValue);
    result_.marks_pick = result_.is_singled_out = false;
  }

  // A mask of the picked rows that meets the rows' own values singles those values out.
  void ApplyMasks() {
    result_.is_singled_out |= result_.marks_pick && AnyArray([&](size_t i) {
                                return HasRowValues(i) && !Operand(i).marks_pick;
                              });
  }

  void Elementwise() {
    for (size_t i = 0; i < arrays_; ++i) result_.row_axes |= Aligned(i);
    ApplyMasks();
    const bool is_test =
        traits_.algebra == Algebra::kEqual || (result_.is_extreme && spec_.dtype == DType::kBool);
    result_.marks_pick |= is_test && result_.row_axes != 0 && result_.pick == Pick::kByValue;
    if (traits_.algebra == Algebra::kAdd || traits_.algebra == Algebra::kSubtract) Accumulate();
  }

  // A loop that adds one row after another to its state takes their sum.
  void Accumulate() {
    if (result_.is_carried && result_.pick == Pick::kByPosition) result_.pick = Pick::kNone;
    result_.is_added |= result_.holds_total;
  }

  void Reshape() {
    const uint32_t from = Operand(0).row_axes;
    if (from == 0) return;
    if ((from & OpenAxes(SpecOf(0))) != 0) result_.row_axes = CountedAxes();
    if ((from & OpenAxes(SpecOf(0))) != 0 && result_.row_axes == 0) {
      result_.row_axes = OpenAxes(spec_);
      // The values of 32 ragged rows, padded to [32, longest], have their rows on the first axis.
      if ((from & 1) != 0 && result_.row_axes != 0 && spec_.dims[0] > 1) result_.row_axes |= 1;
    }
    if (result_.row_axes != 0) return;
    // The rows go to those axes that run through the same stretch of the elements' order.
    const std::vector<double> before = Boundaries(SpecOf(0).dims), after = Boundaries(spec_.dims);
    for (int i = 0; i < SpecOf(0).rank(); ++i) {
      for (int j = 0; (from & Bit(i)) != 0 && j < spec_.rank(); ++j) {
        const double shared = std::min(before[i + 1], after[j + 1]) - std::max(before[i], after[j]);
        if (shared > 1e-9) result_.row_axes |= Bit(j);
      }
    }
    if (result_.row_axes == 0) MarkPick(Pick::kByPosition);
  }

  void Permute() {
    const Dims& order = std::get<Dims>(call_.attributes[0]);
    for (int i = 0; i < spec_.rank(); ++i)
      result_.row_axes |= (Operand(0).row_axes & Bit(order[i])) != 0 ? Bit(i) : 0;
  }

  void Slice() {
    result_.row_axes = Operand(0).row_axes;
    const std::optional<Tensor>& count = Operand(2).supposed;
    if (!IsAlongRows() || !count || count->As<int64_t>() >= few_) return;
    result_.row_axes &= ~Bit(Axis());
    if (count->As<int64_t>() > 0 || Operand(2).pick != Pick::kNone)
      MarkPick(std::max(Operand(1).pick, Pick::kByPosition));
  }

  // The integer may be an offset of ragged rows. Supposing one value in each row then tells the
  // slice that is x[0] from the one that is x[:100].
  void SupposeOffset() {
    const std::optional<Tensor>& index = Operand(1).supposed;
    if (index && spec_.is_scalar() && spec_.dtype == DType::kInt64 && index->As<int64_t>() >= 0)
      result_.supposed = Tensor(index->As<int64_t>());
  }

  void Take() {
    const Exposure& indices = Operand(1);
    const TensorSpec& shape = SpecOf(1);
    uint32_t inner = indices.row_axes;
    if (IsAlongRows() && inner == 0) {
      const auto first = std::ranges::find_if(shape.dims, [](int64_t dim) { return dim != 1; });
      const bool are_few = first == shape.dims.end() ||
                           (shape.is_static() && shape.size() < few_) ||
                           (indices.pick != Pick::kNone && !indices.columns.empty());
      if (are_few) {
        MarkPick(std::max(indices.pick, Pick::kByPosition));
        SupposeOffset();
      } else {
        inner = Bit(first - shape.dims.begin());
      }
    }
    result_.row_axes = Spliced(Operand(0).row_axes, Axis(), 1, shape.rank(), inner);
    if (HasRowValues(0) && IsAlongRows()) {
      result_.filters.Add(indices.columns);
      result_.filters.Add(indices.filters);
      result_.is_singled_out |= indices.marks_pick || indices.is_singled_out;
      return;
    }
    // The indices look up a table, so the result is computed from them.
    Exposure looked_up = indices;
    looked_up.is_carried = looked_up.is_count = false;
    looked_up.is_computed = looked_up.has_values = !indices.columns.empty();
    AddSources(result_, looked_up);
  }

  void Scatter() {
    const int rank = SpecOf(1).rank();
    const uint32_t written = Operand(2).row_axes;
    const bool moves_rows = Operand(1).row_axes != 0 || (written >> Axis() & Below(rank)) != 0;
    const bool adds = std::get<bool>(call_.attributes[1]);
    result_.is_computed |= adds;
    if (adds) {
      result_.has_values = Operand(0).has_values || Operand(2).has_values;
      result_.bins.Add(Operand(1).columns);
    }
    Sum(Operand(0).row_axes | Spliced(written, Axis(), rank, 1, moves_rows && !adds ? 1 : 0));
    // A loop that fills one row after another makes an array with a row axis.
    if (!adds && IsAlongRows() && Operand(0).is_carried && Operand(1).is_carried &&
        result_.pick == Pick::kByPosition) {
      result_.pick = Pick::kNone;
    }
    if (adds && Operand(0).is_carried && !Operand(1).columns.empty()) Accumulate();
  }

  void Reduce(const Dims& axes) {
    uint32_t remain = 0;
    for (int from = 0, to = 0; from < SpecOf(0).rank(); ++from) {
      if (std::ranges::count(axes, from) > 0) continue;
      remain |= (Operand(0).row_axes & Bit(from)) != 0 ? Bit(to) : 0;
      ++to;
    }
    Sum(remain);
    result_.is_extreme = traits_.picks_element && remain == 0 && HasRowValues(0);
    if (result_.is_extreme) MarkPick(Pick::kByValue);
  }

  void SumToShape() {
    uint32_t remain = Operand(0).row_axes >> (SpecOf(0).rank() - spec_.rank());
    for (int i = 0; i < spec_.rank(); ++i) remain &= spec_.dims[i] == 1 ? ~Bit(i) : ~0U;
    Sum(remain);
  }

  void Matmul() {
    const int rows = spec_.rank() - 2;
    const int left = rows + std::get<bool>(call_.attributes[0]);
    const int right = rows + !std::get<bool>(call_.attributes[1]);
    const uint32_t a = Operand(0).row_axes, b = Operand(1).row_axes;
    ApplyMasks();
    Sum(((a | b) & Below(rows)) | ((a & Bit(left)) != 0 ? Bit(rows) : 0) |
        ((b & Bit(right)) != 0 ? Bit(rows + 1) : 0));
  }

  // Without a rule, rows stay on an axis that keeps its size, or else go to those of unknown size.
  void Guess() {
    uint32_t given = 0;
    for (size_t i = 0; i < arrays_; ++i) {
      given |= Operand(i).row_axes;
      for (int axis = 0; axis < std::min(SpecOf(i).rank(), spec_.rank()); ++axis) {
        if (SpecOf(i).dims[axis] == spec_.dims[axis])
          result_.row_axes |= Operand(i).row_axes & Bit(axis);
      }
    }
    result_.row_axes |= CountedAxes();
    if (given == 0 || result_.row_axes != 0) return;
    result_.row_axes = OpenAxes(spec_);
    MarkPick(Pick::kByValue);
  }

  const OpCall& call_;
  const OpTraits& traits_;
  const TensorSpec& spec_;
  const Location& at_;
  const std::span<const Exposure> operands_;
  const size_t arrays_;  // The operands after these are sizes.
  const int64_t few_;
  Exposure result_;
};

}  // namespace

void NumberSet::Add(int number) {
  words_.resize(std::max<size_t>(words_.size(), number / 64 + 1));
  words_[number / 64] |= uint64_t{1} << (number % 64);
}

void NumberSet::Add(const NumberSet& others) {
  words_.resize(std::max(words_.size(), others.words_.size()));
  for (size_t i = 0; i < others.words_.size(); ++i) words_[i] |= others.words_[i];
}

bool NumberSet::Has(int number) const {
  return number / 64 < std::ssize(words_) && (words_[number / 64] >> (number % 64) & 1) != 0;
}

std::vector<int> NumberSet::ToVector() const {
  std::vector<int> numbers;
  for (int number = 0; number < 64 * std::ssize(words_); ++number) {
    if (Has(number)) numbers.push_back(number);
  }
  return numbers;
}

bool Exposure::Join(const Exposure& other) {
  const auto before = Facts(*this);
  AddSources(*this, other);
  row_axes |= other.row_axes;
  supposed.reset();
  bool has_changed = Facts(*this) != before;
  elements.resize(std::max(elements.size(), other.elements.size()));
  for (size_t i = 0; i < other.elements.size(); ++i)
    has_changed |= elements[i].Join(other.elements[i]);
  return has_changed;
}

Exposure ExposureOf(const Expr& call, std::span<const Exposure> operands, int64_t few) {
  return CallExposure(call, operands, few).Find();
}

}  // namespace tributary::ir
