#ifndef TRIBUTARY_TENSOR_FUNCTIONS_H_
#define TRIBUTARY_TENSOR_FUNCTIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "tensor/op.h"
#include "tensor/tensor.h"

// The ops that C++ code calls by name. Each is defined with its family in tensor/ops/, means what
// the op of the same name means in a program, and throws an Error on arguments that it refuses.
namespace tributary {

// The axes of a reduction. All of them if empty.
using Axes = std::optional<Dims>;

// Arithmetic.
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& x);
Tensor FloorDivide(const Tensor& a, const Tensor& b);
Tensor Remainder(const Tensor& a, const Tensor& b);
Tensor Pow(const Tensor& base, const Tensor& exponent);
Tensor Abs(const Tensor& x);
Tensor Maximum(const Tensor& a, const Tensor& b);
Tensor Minimum(const Tensor& a, const Tensor& b);
Tensor Clip(const Tensor& x, const std::optional<Tensor>& min, const std::optional<Tensor>& max);

// Transcendental functions.
Tensor Exp(const Tensor& x);
Tensor Log(const Tensor& x);
Tensor Sqrt(const Tensor& x);
Tensor Tanh(const Tensor& x);
Tensor Sigmoid(const Tensor& x);
Tensor Log1p(const Tensor& x);
Tensor Expm1(const Tensor& x);

// Logic.
Tensor Equal(const Tensor& a, const Tensor& b);
Tensor NotEqual(const Tensor& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Tensor& b);
Tensor operator>(const Tensor& a, const Tensor& b);
Tensor operator>=(const Tensor& a, const Tensor& b);
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor LogicalNot(const Tensor& x);
Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b);
Tensor IsNan(const Tensor& x);
// Fails with `message` unless every element of `condition` is true.
void Ensure(const Tensor& condition, const std::string& message);

// Creation and conversion.
Tensor Cast(const Tensor& x, DType dtype, bool weak);
Tensor AsType(const Tensor& x, DType dtype);
// The same dtype, no longer a Python scalar.
Tensor Strong(const Tensor& x);
// As it is if floating, else in the dtype that dividing it gives.
Tensor AsFloating(const Tensor& x);
// An integer scalar of any dtype as a Python integer.
Tensor AsIndex(const Tensor& x);
Tensor Full(const Shape& shape, const Tensor& value, std::optional<DType> dtype);
Tensor ZerosLike(const Tensor& x);
// Zeros of `spec`, with none along each unknown dimension.
Tensor Placeholder(const TensorSpec& spec);
// 0, 1, ... up to `count`, as int64.
Tensor Iota(const Tensor& count);
// The same along `axis` of `x`, with as many dimensions after it as `x` has, to broadcast with it.
Tensor PositionsAlong(const Tensor& x, int64_t axis);
Tensor Eye(const Tensor& size, DType dtype);
// How many values Python's range yields.
Tensor RangeLength(const Tensor& start, const Tensor& stop, const Tensor& step);
Tensor StopGradient(const Tensor& x);

// Shapes.
Tensor Dim(const Tensor& x, int64_t axis);
Shape ShapeOf(const Tensor& x);
Tensor ElementCount(const Shape& shape);
Shape BroadcastShapes(const Shape& a, const Shape& b);
// At most one dimension may be -1.
Tensor Reshape(const Tensor& x, const Shape& shape);
Tensor Flatten(const Tensor& x, int64_t first, int64_t last);
Tensor ExpandDims(const Tensor& x, int64_t axis);
Tensor Squeeze(const Tensor& x, const Axes& axes);
Tensor BroadcastTo(const Tensor& x, const Shape& shape);
// `x`, or a failure if it has another shape.
Tensor ExpectShape(const Tensor& x, const Shape& shape);
Tensor Transpose(const Tensor& x, const std::optional<Dims>& axes);
Tensor MoveAxis(const Tensor& x, int64_t source, int64_t destination);
Tensor SwapAxes(const Tensor& x, int64_t a, int64_t b);
Tensor Concat(const Tensors& arrays, std::optional<int64_t> axis);
Tensor Stack(const Tensors& arrays, int64_t axis);
// `axes` of `x` merged into one, which comes last.
Tensor MergeToLast(const Tensor& x, const Dims& axes);
// `mode` is NumPy's: "constant", "edge", "reflect", "symmetric" or "wrap".
Tensor PadAxis(const Tensor& x, int64_t axis, const Tensor& before, const Tensor& after,
               const std::string& mode, const Tensor& value);

// Indexing.
Tensor Narrow(const Tensor& x, int axis, const Tensor& start, const Tensor& count,
              int64_t step = 1);
Tensor Take(const Tensor& x, const Tensor& indices, std::optional<int64_t> axis);
// `x`, with `values` written or added where Take would read.
Tensor Scatter(const Tensor& x, const Tensor& indices, const Tensor& values, int axis, bool add);
// `indices` as int64 from 0, or a failure if one is outside `size`. Negative ones count from the
// end if `wrap`.
Tensor CheckIndex(const Tensor& indices, const Tensor& size, bool wrap);
Tensor TakeAlongAxis(const Tensor& x, const Tensor& indices, int64_t axis);
// Where a mask of rank one is true.
Tensor TruePositions(const Tensor& mask);

// Sorting.
Tensor Sort(const Tensor& x, int64_t axis, bool descending = false);
Tensor SearchSorted(const Tensor& sorted, const Tensor& values, bool right);

// Reductions.
Tensor Sum(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor Mean(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor Max(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
// Zero where there are no elements.
Tensor MaxOrZero(const Tensor& x, const Axes& axes, bool keepdims = false);
Tensor Any(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor Min(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor All(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor ArgMax(const Tensor& x, std::optional<int64_t> axis, bool keepdims = false);
Tensor CumulativeSum(const Tensor& x, int64_t axis);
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

// Linear algebra and layers.
Tensor Matmul(const Tensor& a, const Tensor& b);
Tensor MatrixTranspose(const Tensor& x);
// Of the last two axes.
Tensor MatrixDiagonal(const Tensor& x, int64_t offset = 0);
Tensor Tril(const Tensor& x, const Tensor& k);
Tensor Triu(const Tensor& x, const Tensor& k);
Tensor Inverse(const Tensor& x);
Tensor SingularValues(const Tensor& x);
Tensor VectorNorm(const Tensor& x, const Axes& axes, bool keepdims, double order);
Tensor Softmax(const Tensor& x, int64_t axis);
Tensor LogSoftmax(const Tensor& x, int64_t axis);
Tensor Softplus(const Tensor& x);
Tensor Relu(const Tensor& x);
Tensor CosineSimilarity(const Tensor& a, const Tensor& b, int64_t axis, double eps);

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

#endif  // TRIBUTARY_TENSOR_FUNCTIONS_H_
