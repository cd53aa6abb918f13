#ifndef TRIBUTARY_COMPILER_DISCLOSURE_EXPOSURE_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_EXPOSURE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/expr.h"

// What an array would show of the rows of the clients' datasets, and how each primitive changes
// that. The analysis finds accidents. It is no proof, since a sum can be made to equal one row.
namespace tributary::ir {

// A set of small numbers, such as those of columns.
class NumberSet {
 public:
  void Add(int number);
  void Add(const NumberSet& others);
  bool Has(int number) const;
  bool empty() const { return words_.empty(); }
  std::vector<int> ToVector() const;
  bool operator==(const NumberSet&) const = default;

 private:
  absl::InlinedVector<uint64_t, 1> words_;  // The last is never zero.
};

// What stands between the rows and whoever gets a value. Each shows more than those before it.
enum class Cover : uint8_t {
  kPublic,   // It is computed from no rows.
  kNoisy,    // It comes from private sums.
  kMasked,   // It is a part of a secure sum.
  kGrouped,  // It comes from group_totals, whose counts a site checks.
  kSecret,   // It is computed on secret shares.
  kPlain,
};

// How a value without a row axis was taken from single rows.
enum class Pick : uint8_t { kNone, kByPosition, kByValue };

struct Exposure {
  // Whether someone who gets the value can read a single row's values.
  bool IsRowLevel() const { return !columns.empty() && (row_axes != 0 || pick != Pick::kNone); }
  // Makes this describe a value that is either this one or `other`. Returns whether it changed.
  bool Join(const Exposure& other);

  NumberSet datasets;  // Those that it depends on in any way, even through a shape or a branch.
  NumberSet columns;   // Those whose values it is computed from.
  NumberSet filters;   // The columns that chose its rows.
  NumberSet keys;      // The columns by which group_totals grouped its rows.
  NumberSet bins;      // The columns that chose the element to which each row was added.
  Cover cover = Cover::kPublic;
  // A bit for each axis along which it has an element for each row.
  uint32_t row_axes = 0;
  Pick pick = Pick::kNone;
  // It is computed from a number of rows, so as a size it makes a row axis.
  bool is_count = false;
  // Its elements are more than those of its columns, moved or converted.
  bool is_computed = false;
  // The same holds for the keys of its groups.
  bool has_computed_keys = false;
  // It says more about its columns than how many rows pass a test.
  bool has_values = false;
  // It is the largest or the least of the rows' values, and has only been moved or converted since.
  bool is_extreme = false;
  // It is a mask that marks the rows which equal a picked value, or reach an extreme.
  bool marks_pick = false;
  // Such a mask has been applied to it, so its sum over the rows is still one row's value.
  bool is_singled_out = false;
  // Its size is a value of one row, as that of tb.arange(x[0]) is.
  bool is_sized_by_pick = false;
  // It is computed from the state of a loop that is still running.
  bool is_carried = false;
  // In an aggregation: it is computed from the accumulator, and a client's value was added to that.
  bool holds_total = false;
  bool is_added = false;
  // It is a contribution to a private sum over a sample of the clients.
  bool is_sampled = false;

  // The value of a scalar, if it follows from constants and from a supposed large number of rows.
  // This is how x[:2] is told from x[: len(x) // 2].
  std::optional<Tensor> supposed;
  Location picked_at;
  // For a list, one for each leaf of its elements.
  std::vector<Exposure> elements;
};

// Returns the exposure of a call of a primitive. A slice of fewer than `few` rows is a pick.
Exposure ExposureOf(const Expr& call, std::span<const Exposure> operands, int64_t few);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_EXPOSURE_H_
