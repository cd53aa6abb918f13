#include "tensor/diagnostics.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

constexpr size_t kRowsShown = 40;

bool HasNan(const NumericsCheck::Elements& x) {
  return VisitDType(x.spec.dtype, [&]<typename T>() {
    if constexpr (std::is_floating_point_v<Computed<T>>) {
      return std::ranges::any_of(std::span(static_cast<const T*>(x.data), x.spec.size()),
                                 [](Computed<T> value) { return std::isnan(value); });
    }
    return false;
  });
}

// What holds the elements of `x`. It is not dense if they are not in memory.
Tensor Innermost(const Tensor& x) {
  if (x.is_wrapper()) return Innermost(x.Unwrap());
  return x.kind<ragged::Stored>() ? Innermost(x.kind<ragged::Stored>()->rows.values) : x;
}

}  // namespace

std::string Profile::LineOf(const Location& location) {
  if (!location.known()) return "";
  return location.is_layer() ? location.ToString()
                             : absl::StrCat(location.line->file, ":", location.line->number);
}

void Profile::Add(const Row& row) {
  const absl::MutexLock lock(mutex_);
  Row& sum = rows_.try_emplace({row.op, row.line}, Row{row.op, row.line}).first->second;
  sum.calls += row.calls;
  sum.time += row.time;
}

std::vector<Profile::Row> Profile::Sorted(const Rows& rows) {
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const auto& [key, row] : rows) sorted.push_back(row);
  std::ranges::stable_sort(sorted, std::greater<>(), &Row::time);
  return sorted;
}

std::vector<Profile::Row> Profile::rows() const {
  const absl::MutexLock lock(mutex_);
  return Sorted(rows_);
}

std::vector<Profile::Row> Profile::TakeRows() {
  const absl::MutexLock lock(mutex_);
  return Sorted(std::exchange(rows_, {}));
}

std::string Profile::ToString() const {
  const std::vector<Row> all = rows();
  std::vector<Row> shown;
  Row total{"total"}, rest;
  size_t width = 0;
  for (const Row& row : all) {
    // An op that a card left to the CPU costs more than its own time, since the card waits for it.
    const bool is_shown = shown.size() < kRowsShown || row.op.starts_with("cpu: ");
    for (Row* const sum : {&total, is_shown ? nullptr : &rest}) {
      if (sum == nullptr) continue;
      sum->calls += row.calls;
      sum->time += row.time;
    }
    if (!is_shown) continue;
    shown.push_back(row);
    width = std::max(width, row.line.size());
  }
  if (shown.size() < all.size()) {
    rest.op = absl::StrCat(all.size() - shown.size(), " more");
    shown.push_back(rest);
  }
  shown.push_back(total);
  const auto column = static_cast<int>(std::max<size_t>(width, 4));
  std::string text =
      absl::StrFormat("%10s %6s %10s  %-*s  %s", "ms", "share", "calls", column, "line", "op");
  for (const Row& row : shown) {
    const auto time = static_cast<double>(row.time.count());
    absl::StrAppendFormat(
        &text, "\n%10.3f %5.1f%% %10d  %-*s  %s", time / 1e6,
        100 * time / static_cast<double>(std::max<int64_t>(total.time.count(), 1)), row.calls,
        column, row.line, row.op);
  }
  return text;
}

Handled Profile::Handle(const BoundOp& call) {
  const auto start = std::chrono::steady_clock::now();
  Tensors results = call.PassOn();
  const auto time = std::chrono::steady_clock::now() - start;
  Add({std::string(absl::StripPrefix(call.name(), "ops.")), LineOf(LocationOf(CurrentCaller())), 1,
       time});
  return results;
}

void NumericsCheck::Check(const Op& primitive, std::span<const Elements> operands,
                          const Elements& result) {
  if (!HasNan(result)) return;
  const std::string_view name = absl::StripPrefix(primitive.name(), "ops.");
  if (std::ranges::none_of(operands, HasNan))
    throw Error("numerics", name, " gave NaN, from arguments that have none");
  if (primitive.primitive->traits.moves_elements) return;
  throw Error("numerics", name, " gave NaN, from an argument that has one")
      .Help("it is in the data or in a constant; replace it before any arithmetic");
}

void NumericsCheck::Check(const Op& primitive, const Tensors& operands, const Tensor& result) {
  Tensors held = operands;
  held.push_back(result);
  std::vector<Elements> elements;
  elements.reserve(held.size());
  for (Tensor& x : held) {
    x = Innermost(x);
    if (!x.is_dense()) return;
    elements.push_back({x.spec(), x.data()});
  }
  Check(primitive, std::span(elements).first(operands.size()), elements.back());
}

Handled NumericsCheck::Handle(const BoundOp& call) {
  if (!call.op().primitive) return std::nullopt;
  Tensors results = call.PassOn();
  Located(LocationOf(CurrentCaller()), [&] { Check(call.op(), call.tensors(), results[0]); });
  return results;
}

}  // namespace tributary
