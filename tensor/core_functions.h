#ifndef TRIBUTARY_TENSOR_CORE_FUNCTIONS_H_
#define TRIBUTARY_TENSOR_CORE_FUNCTIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "tensor/core_ops.h"

// The vocabulary of Tributary's own code: the core ops, the operators, and the helper functions
// that definitions and derivative rules share. Each helper is defined with its family in
// tensor/ops/, and throws an Error on arguments that it refuses.
namespace tributary {

// `==` and `!=` are Equal and NotEqual, so that containers of tensors never compare elements.
Tensor operator+(const TensorAt& a, const TensorAt& b);
Tensor operator-(const TensorAt& a, const TensorAt& b);
Tensor operator*(const TensorAt& a, const TensorAt& b);
Tensor operator/(const TensorAt& a, const TensorAt& b);
Tensor operator-(const TensorAt& x);
Tensor operator<(const TensorAt& a, const TensorAt& b);
Tensor operator<=(const TensorAt& a, const TensorAt& b);
Tensor operator>(const TensorAt& a, const TensorAt& b);
Tensor operator>=(const TensorAt& a, const TensorAt& b);
Tensor operator&(const TensorAt& a, const TensorAt& b);
Tensor operator|(const TensorAt& a, const TensorAt& b);
Tensor operator~(const TensorAt& x);

// Fails with `message` unless every element of `condition` is true.
void Ensure(const Tensor& condition, const std::string& message);

// Creation and conversion.
Tensor Cast(const Tensor& x, DType dtype, bool weak);
// Turns a Python scalar into an array of the same dtype.
Tensor Strong(const Tensor& x);
// Converts `x` to the dtype that dividing it gives, unless it is already floating.
Tensor AsFloating(const Tensor& x);
// An integer scalar of any dtype as a Python integer.
Tensor AsIndex(const Tensor& x);
// Zeros of `spec`, in which each unknown dimension has size zero.
Tensor Placeholder(const TensorSpec& spec);
// 0, 1, ... up to `count`, as int64.
Tensor Iota(const Tensor& count);
// The positions along `axis` of `x`, shaped so that they broadcast with `x`.
Tensor PositionsAlong(const Tensor& x, int64_t axis);
// How many values Python's range yields.
Tensor RangeLength(const Tensor& start, const Tensor& stop, const Tensor& step);

// Shapes. The size of a ragged axis can be part of a shape, but is not a number.
Tensor Dim(const Tensor& x, int64_t axis);
Shape ShapeOf(const Tensor& x);
Tensor ElementCount(const Shape& shape);
Shape BroadcastShapes(const Shape& a, const Shape& b);
// `x`, or a failure if it has another shape.
Tensor ExpectShape(const Tensor& x, const Shape& shape);
// `x` with dimensions of one at its end, up to `rank`.
Tensor ExtendedTo(const Tensor& x, int rank);
// `axes` of `x` merged into one, which comes last.
Tensor MergeToLast(const Tensor& x, const Dims& axes);
// `mode` is NumPy's: "constant", "edge", "reflect", "symmetric" or "wrap".
Tensor PadAxis(const Tensor& x, int64_t axis, const Tensor& before, const Tensor& after,
               const std::string& mode, const Tensor& value);

// Indexing.
Tensor Narrow(const Tensor& x, int axis, const Tensor& start, const Tensor& count,
              int64_t step = 1);
// `x`, with `values` written or added where Take would read.
Tensor Scatter(const Tensor& x, const Tensor& indices, const Tensor& values, int axis, bool add);
// `indices` as int64 from 0, or a failure if one is outside `size`. Negative ones count from the
// end if `wrap`.
Tensor CheckIndex(const Tensor& indices, const Tensor& size, bool wrap);
// The positions at which a mask of rank one is true.
Tensor TruePositions(const Tensor& mask);

// Reductions.
// Like Max, but the maximum of no elements is zero.
Tensor MaxOrZero(const Tensor& x, const Axes& axes, bool keepdims = false);
// For each element, the product of the others along the last axis. It divides by nothing.
Tensor ProductOfOthers(const Tensor& x);
// `axes` of `x`, counted from the front and in order.
Dims SortedAxes(const Tensor& x, const Axes& axes);
// `reduced` with a dimension of one at each of the sorted `axes` of `x`.
Tensor KeepDims(const Tensor& reduced, const Tensor& x, const Dims& axes);
// Sums and products of small integers and booleans are int64, as in the array API standard.
Tensor Widened(const Tensor& x);
// The transpose of BroadcastTo.
Tensor SumToShape(const Tensor& x, const Shape& shape);

// Products.
// These are Matmul, and each row of `x` times a matrix or its transpose. A product of 16-bit floats
// keeps the float32 in which it is accumulated.
Tensor WideMatmul(const Tensor& a, const Tensor& b);
Tensor WideProduct(const Tensor& x, const Tensor& matrix, bool transpose);
// Each matrix of `a` times the transpose of that of `b`.
Tensor TimesTransposed(const Tensor& a, const Tensor& b);

// Segments: the runs of the first axis that `offsets`, from 0 to its length, mark.
Tensor SegmentStarts(const Tensor& offsets);
Tensor SegmentLengths(const Tensor& offsets);
Tensor SegmentSum(const Tensor& x, const Tensor& offsets);
// The transpose of SegmentSum. It repeats each row of `x` by the length of its segment, which makes
// `total` rows.
Tensor SegmentRepeat(const Tensor& x, const Tensor& offsets, const Tensor& total);
// One product for each element of `m`, `k` and `n`, of an m×k and a k×n matrix, either of which may
// be stored transposed. The matrices of each side, and the `size` elements of the results, lie one
// after another in arrays of rank one.
struct Factor {
  Tensor elements;
  bool transposed = false;
};
Tensor SegmentMatmul(const Factor& a, const Factor& b, const Tensor& m, const Tensor& k,
                     const Tensor& n, const Tensor& size);

// The softmax of attention, over the last axis of `scores`, with its mask and dropout.
Tensor AttentionWeights(const Tensor& scores, const std::optional<Tensor>& mask,
                        const Tensor& dropout, const Key& key);

// Random draws.
Tensor FoldKey(const Tensor& key, const Tensor& data);
Tensor RandomUniform(const Key& key, const Shape& shape, DType dtype);
Tensor RandomPermutation(const Tensor& count, const Key& key);

// Text.
Tensor Text(std::string text);
// As Python's format(x, spec) for a scalar; an array is written as nested lists.
Tensor Format(const Tensor& x, const std::string& spec = "");
Tensor JoinText(const Tensors& parts);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CORE_FUNCTIONS_H_
