#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/kind.h"
#include "tensor/subscript.h"
#include "tensor/thread_state.h"

// The operators and methods of Tensor, which are other ways to write the named ops.
namespace tributary {
namespace {

using At = const TensorAt&;

Tensor& UpdateBy(Tensor (*op)(const Tensor&, const Tensor&, Caller), Tensor& x, At other) {
  const CalledFrom from(other.caller);
  return x.Update([&](const Tensor& own) { return op(own, other.tensor, other.caller); });
}

}  // namespace

Tensor operator+(At a, At b) { return Add(a.tensor, b.tensor, a.caller); }
Tensor operator-(At a, At b) { return Subtract(a.tensor, b.tensor, a.caller); }
Tensor operator*(At a, At b) { return Multiply(a.tensor, b.tensor, a.caller); }
Tensor operator/(At a, At b) { return Divide(a.tensor, b.tensor, a.caller); }
Tensor operator-(At x) { return Negative(x.tensor, x.caller); }
Tensor operator<(At a, At b) { return Less(a.tensor, b.tensor, a.caller); }
Tensor operator<=(At a, At b) { return LessEqual(a.tensor, b.tensor, a.caller); }
Tensor operator>(At a, At b) { return Greater(a.tensor, b.tensor, a.caller); }
Tensor operator>=(At a, At b) { return GreaterEqual(a.tensor, b.tensor, a.caller); }
Tensor operator&(At a, At b) { return BitwiseAnd(a.tensor, b.tensor, a.caller); }
Tensor operator|(At a, At b) { return BitwiseOr(a.tensor, b.tensor, a.caller); }
Tensor operator~(At x) { return BitwiseInvert(x.tensor, x.caller); }

Tensor& Tensor::operator+=(At other) { return UpdateBy(Add, *this, other); }
Tensor& Tensor::operator-=(At other) { return UpdateBy(Subtract, *this, other); }
Tensor& Tensor::operator*=(At other) { return UpdateBy(Multiply, *this, other); }
Tensor& Tensor::operator/=(At other) { return UpdateBy(Divide, *this, other); }

Tensor& Tensor::Update(const std::function<Tensor(const Tensor&)>& op) {
  if (requires_grad() && IsRecording()) {
    throw Error("in-place", "a tensor that needs a gradient cannot change while ops are recorded")
        .Help("write x = x + y, or update a parameter under NoGrad");
  }
  Tensor next = op(*this).Unshared();
  const bool converts = weak() || next.dtype() == dtype() || IsFloating(dtype()) ||
                        (IsInteger(dtype()) && IsInteger(next.dtype()));
  if (!converts || !CanUnify(next.dims(), dims()) ||
      next.spec().ragged_depth != spec().ragged_depth)
    throw Error("in-place", spec(), " cannot hold the result, which is ", next.spec());
  if (!weak()) next = Cast(next, dtype(), false).Unshared();
  if (!next.spec().is_static() || !spec().is_static())
    next = ExpectShape(next, ShapeOf(*this)).Unshared();
  if (requires_grad()) next.impl_->history = history();
  *impl_ = std::move(*next.impl_);
  return *this;
}

Tensor& Tensor::CopyFrom(At source) {
  const CalledFrom from(source.caller);
  return Update([&source](const Tensor& x) {
    const Tensor fitted = BroadcastTo(source.tensor.AsType(x.dtype()), ShapeOf(x));
    if (KindName(fitted) == KindName(x)) return fitted;
    throw Error("in-place", "a ", KindName(x), " tensor cannot take the elements of a ",
                KindName(fitted), " one");
  });
}

std::string Tensor::ToString() const {
  return is_wrapper() ? Unwrap().ToString() : Format(*this).values<std::string>()[0];
}

// NOLINTNEXTLINE(readability-const-return-type)
const Tensor Tensor::operator[](At index) const {
  return Subscript(*this, {index.tensor}, index.caller);
}
Tensor Tensor::Abs(Caller caller) const { return tributary::Abs(*this, caller); }
Tensor Tensor::AsType(DType dtype, Caller caller) const {
  return tributary::AsType(*this, dtype, caller);
}
Tensor Tensor::Clip(const Tensor& min, const Tensor& max, Caller caller) const {
  return tributary::Clip(*this, min, max, caller);
}
Tensor Tensor::Exp(Caller caller) const { return tributary::Exp(*this, caller); }
Tensor Tensor::ExpandDims(const Ints& axes, Caller caller) const {
  return tributary::ExpandDims(*this, axes, caller);
}
Tensor Tensor::Log(Caller caller) const { return tributary::Log(*this, caller); }
Tensor Tensor::Matmul(const Tensor& other, Caller caller) const {
  return tributary::Matmul(*this, other, caller);
}
Tensor Tensor::MatrixTranspose(Caller caller) const {
  return tributary::MatrixTranspose(*this, caller);
}
Tensor Tensor::Max(const Axes& axes, bool keepdims, Caller caller) const {
  return tributary::Max(*this, axes, keepdims, caller);
}
Tensor Tensor::Mean(const Axes& axes, bool keepdims, Caller caller) const {
  return tributary::Mean(*this, axes, keepdims, caller);
}
Tensor Tensor::Min(const Axes& axes, bool keepdims, Caller caller) const {
  return tributary::Min(*this, axes, keepdims, caller);
}
Tensor Tensor::Pow(const Tensor& exponent, Caller caller) const {
  return tributary::Pow(*this, exponent, caller);
}
Tensor Tensor::Relu(Caller caller) const { return nn::Relu(*this, caller); }
Tensor Tensor::Reshape(const Shape& shape, Caller caller) const {
  return tributary::Reshape(*this, shape, caller);
}
Tensor Tensor::Sigmoid(Caller caller) const { return nn::Sigmoid(*this, caller); }
Tensor Tensor::Softmax(int64_t axis, Caller caller) const {
  return nn::Softmax(*this, axis, caller);
}
Tensor Tensor::Sqrt(Caller caller) const { return tributary::Sqrt(*this, caller); }
Tensor Tensor::Squeeze(const Axes& axes, Caller caller) const {
  return tributary::Squeeze(*this, axes, caller);
}
Tensor Tensor::Sum(const Axes& axes, bool keepdims, Caller caller) const {
  return tributary::Sum(*this, axes, {}, keepdims, caller);
}
Tensor Tensor::Tanh(Caller caller) const { return tributary::Tanh(*this, caller); }

}  // namespace tributary
