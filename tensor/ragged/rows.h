#ifndef TRIBUTARY_TENSOR_RAGGED_ROWS_H_
#define TRIBUTARY_TENSOR_RAGGED_ROWS_H_

#include <string>
#include <string_view>

#include "base/error.h"
#include "tensor/core_functions.h"

namespace tributary::ragged {

inline bool IsRagged(const Tensor& x) { return x.spec().ragged_depth > 0; }

// The error of an op that has no meaning on ragged rows. Each op that it passes through on its way
// out renames it, so the message names the outermost.
class Unsupported : public Error {
 public:
  explicit Unsupported(std::string reason, std::string_view op = "this");
  const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
};

// Throws unless `spec` has a first dimension.
void RequireRows(const TensorSpec& spec);

// The outer level of a ragged tensor, taken apart. All of it is done in ops, so it is recorded and
// traced like any other code.
struct Rows {
  // A dense tensor's rows all have the length of its second axis.
  static Rows Of(const Tensor& x);
  static Rows OfLengths(const Tensor& values, const Tensor& lengths);
  // Row i is `lengths[i]` of `values`, from `starts[i]` on and `step` apart.
  static Rows Gathered(const Tensor& values, const Tensor& starts, const Tensor& lengths,
                       const Tensor& step = 1);

  Tensor Packed() const { return With(values); }
  // The ragged tensor with these offsets and other values.
  Tensor With(const Tensor& other_values) const;

  Tensor count() const { return Dim(offsets, 0) - 1; }
  Tensor total() const { return Dim(values, 0); }
  Tensor starts() const { return SegmentStarts(offsets); }
  Tensor lengths() const { return SegmentLengths(offsets); }
  // The position of each value within its row.
  Tensor positions() const;
  // For each value, what `per_row` has for its row.
  Tensor Spread(const Tensor& per_row) const { return SegmentRepeat(per_row, offsets, total()); }

  // The values of `x`, or a failure unless its rows have the same lengths.
  Tensor ValuesOf(const Tensor& x) const;
  // Rearranges `x` to broadcast with the values, as it would with a ragged tensor of `rank` that
  // has these offsets.
  Tensor Aligned(const Tensor& x, int rank) const;

  Tensor values;
  Tensor offsets;
};

// The rows of the first ragged one of `tensors`.
Rows FirstRows(const Tensors& tensors);

}  // namespace tributary::ragged

#endif  // TRIBUTARY_TENSOR_RAGGED_ROWS_H_
