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
Tensor BroadcastTo(const Tensor& x, const Shape& shape);
// `x`, or a failure if it has another shape.
Tensor ExpectShape(const Tensor& x, const Shape& shape);
Tensor Transpose(const Tensor& x, const std::optional<Dims>& axes);
Tensor MoveAxis(const Tensor& x, int64_t source, int64_t destination);
Tensor SwapAxes(const Tensor& x, int64_t a, int64_t b);
Tensor Concat(const Tensors& arrays, std::optional<int64_t> axis);
Tensor Stack(const Tensors& arrays, int64_t axis);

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

// Reductions.
Tensor Sum(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor Mean(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor Max(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor Any(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
// The transpose of BroadcastTo.
Tensor SumToShape(const Tensor& x, const Shape& shape);

// Linear algebra and layers.
Tensor Matmul(const Tensor& a, const Tensor& b);
Tensor LogSoftmax(const Tensor& x, int64_t axis);
Tensor Softplus(const Tensor& x);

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
