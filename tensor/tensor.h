#ifndef TRIBUTARY_TENSOR_TENSOR_H_
#define TRIBUTARY_TENSOR_TENSOR_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/storage/dtype.h"
#include "tensor/storage/spec.h"

namespace tributary {

class SparseRows;
class Tensor;
class TensorKind;
struct BackwardOptions;
struct Shape;
struct TensorAt;
using Tensors = std::vector<Tensor>;

// The line of C++ that calls an op, which profiles and numeric checks name.
using Caller = std::source_location;

namespace autograd {
struct Node;
// Where a tensor comes from: one output of a recorded op, or a leaf.
struct Edge {
  std::shared_ptr<Node> node;
  int output = 0;
};
}  // namespace autograd

// An array, shared by copying the handle. A dense tensor holds its elements in row-major order. Any
// other tensor has a kind (tensor/kind.h), which says how it holds them.
//
// Elements never change. An in-place op gives a tensor new ones, which all its handles see, while
// results computed from it keep the old. Const methods are thread-safe. Methods throw an Error on
// arguments that they refuse.
class Tensor {
 public:
  // An undefined tensor. Only assignment and `defined` accept it.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  // Only a variable can be assigned to, since `w.grad() = g` would change nothing.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  // A C++ number converts to a Python scalar, so that `1 - y * y` is an expression of tensors.
  Tensor(int value) : Tensor(int64_t{value}) {}  // NOLINT(google-explicit-constructor)
  Tensor(int64_t value);                         // NOLINT(google-explicit-constructor)
  Tensor(double value);                          // NOLINT(google-explicit-constructor)
  static Tensor Bool(bool value);

  // Numeric elements are not initialised. Requires spec.is_static().
  static Tensor Allocate(TensorSpec spec);

  template <typename T>
  static Tensor Scalar(T value) {
    Tensor tensor = Allocate({DTypeOf<T>()});
    *tensor.mutable_data<T>() = std::move(value);
    return tensor;
  }

  template <typename T>
  static Tensor Of(Dims dims, const std::vector<T>& values) {
    Tensor tensor = AllocateFor({DTypeOf<T>(), std::move(dims)}, std::ssize(values));
    std::ranges::copy(values, tensor.mutable_data<T>());
    return tensor;
  }

  // A dense tensor that shares the row-major elements at `data`, and never writes to them. It and
  // its views keep `owner` alive, which may be null if the memory outlives them anyway. The caller
  // must not change the elements meanwhile, and a bool must be the byte 0 or 1. Elements that are
  // not aligned to their own size are copied. Refuses strings.
  static Tensor FromMemory(DType dtype, Dims dims, const void* data,
                           std::shared_ptr<const void> owner);

  // A tensor whose elements `kind` holds in its own way.
  static Tensor OfKind(TensorSpec spec, std::shared_ptr<const TensorKind> kind);

  // Metadata. Reading it is not an op, so no kind or mode sees it, and autograd does not record it.

  bool defined() const { return impl_ != nullptr; }
  const TensorSpec& spec() const { return impl().spec; }
  DType dtype() const { return spec().dtype; }
  const Dims& dims() const { return spec().dims; }
  int rank() const { return spec().rank(); }
  bool weak() const { return spec().weak; }
  int64_t size() const { return impl().size; }
  // The layout is "dense" or "ragged", and the device is "cpu", unless the kind says otherwise.
  std::string layout() const;
  std::string device() const;

  bool is_dense() const { return impl().kind == nullptr; }
  // Null for a dense tensor.
  const TensorKind* kind() const { return impl().kind.get(); }
  // Null unless the tensor's kind is `Kind`, or derives from it.
  template <typename Kind>
  const Kind* kind() const {
    return dynamic_cast<const Kind*>(kind());
  }
  // Whether its kind takes part in ops.
  bool overrides() const { return impl().overrides; }

  // Whether both are known to hold the same elements, without looking at them.
  bool Is(const Tensor& other) const;

  // Wrappers, whose kind adds meaning to another tensor. The two share a history and a gradient.

  Tensor Wrap(std::shared_ptr<const TensorKind> kind) const;
  // Wraps this tensor in all the kinds that `other` is wrapped in.
  Tensor WrapLike(const Tensor& other) const;
  bool is_wrapper() const { return impl().wrapped != nullptr; }
  // The tensor that was wrapped, or this one if it is not a wrapper.
  Tensor Unwrap() const;

  // The elements of a dense tensor.

  // Throws unless T is the C++ type of the dtype.
  template <typename T>
  std::span<const T> values() const {
    RequireElements(DTypeOf<T>());
    return {data<T>(), static_cast<size_t>(size())};
  }
  // The first element of a tensor that holds no strings, converted to T.
  template <typename T>
  T As() const {
    RequireElements(dtype(), 1);
    return VisitDType(dtype(), [this]<typename U>() {
      if constexpr (std::is_arithmetic_v<Computed<U>>)
        return static_cast<T>(static_cast<Computed<U>>(*data<U>()));
      return T{};
    });
  }
  // The elements as Python prints nested lists. This works on ragged tensors too.
  std::string ToString() const;

  // Memory. These check nothing, and require is_dense() and a T that matches the dtype.

  template <typename T = void>
  const T* data() const {
    if (impl_->sparse_rows != nullptr) CompleteRows();
    return static_cast<const T*>(impl_->data);
  }
  // Requires a dtype other than string.
  std::string_view bytes() const { return {data<char>(), size() * Width(dtype())}; }
  // Whether the elements may be overwritten: they are not the caller's memory, and no other handle
  // or view can see them.
  bool IsUnique() const;
  // Requires IsUnique().
  template <typename T = void>
  T* mutable_data() {
    impl_->is_finite.value.store(false, std::memory_order_relaxed);
    return const_cast<T*>(data<T>());
  }

  // Shortcuts for large tables, which tensor/sparse_rows.h explains.

  // Null if all the rows are in memory.
  SparseRows* sparse_rows() const;
  // Makes this tensor equal to `background`, and writes no row yet. Requires IsUnique().
  SparseRows& MakeSparse(Tensor background);
  // Whether MarkFinite has been called since the elements were last written.
  bool is_known_finite() const { return impl_->is_finite.value.load(std::memory_order_relaxed); }
  void MarkFinite() const { impl_->is_finite.value.store(true, std::memory_order_relaxed); }

  // Views of a dense tensor. They are not ops, so their results have no history.

  // The same memory under a spec with the same dtype and number of elements.
  Tensor View(TensorSpec spec) const;
  // The same memory, from row `begin` up to row `end` of the first dimension.
  Tensor Rows(int64_t begin, int64_t end) const;

  // Gradients. tensor/autograd.h has the rest.

  bool requires_grad() const { return impl().history.node != nullptr; }
  // Makes a floating tensor a leaf, whose gradient Backward keeps, or makes a leaf a constant.
  Tensor set_requires_grad(bool required = true);
  // The same elements, as a constant.
  Tensor Detach() const { return WithHistory({}); }
  // Adds the gradient of this tensor to grad() of each leaf that it was computed from.
  void Backward() const;
  void Backward(const BackwardOptions& options) const;
  // The gradient is undefined until Backward reaches this tensor, or after ClearGrad.
  Tensor grad() const;
  void ClearGrad();
  // Has Backward keep the gradient of a tensor that is not a leaf.
  void KeepGrad();
  // A hook gets the whole gradient of this tensor in each backward pass. It returns a replacement,
  // or an undefined tensor to keep the gradient. Hooks run in the order in which they were added.
  using Hook = std::function<Tensor(const Tensor&)>;
  int AddHook(Hook hook);
  void RemoveHook(int id);

  const autograd::Edge& history() const { return impl().history; }
  // Another tensor with the same elements.
  Tensor WithHistory(autograd::Edge history) const;
  // Returns this tensor if no other handle shares it, and otherwise a new one with the same
  // elements and history.
  Tensor Unshared() &&;

  // In-place ops. Each is refused on a tensor that needs a gradient while ops are recorded. The
  // shape and dtype stay, and a tensor that needs no gradient takes the history of its new
  // elements.

  Tensor& operator+=(const TensorAt& other);
  Tensor& operator-=(const TensorAt& other);
  Tensor& operator*=(const TensorAt& other);
  Tensor& operator/=(const TensorAt& other);
  // Applies any other op in place, as in `x.Update([](const Tensor& x) { return Clip(x, 0, 1); })`.
  Tensor& Update(const std::function<Tensor(const Tensor&)>& op);
  // Takes the elements of a tensor of the same kind, broadcast and converted to fit.
  Tensor& CopyFrom(const TensorAt& source);

  // Shorthands for the functions of the same names in tensor/functions.h.

  // The result is a copy, and is const so that `x[0] += 1` does not compile. tensor/subscript.h has
  // UpdateAt.
  const Tensor operator[](const TensorAt& index) const;  // NOLINT(readability-const-return-type)
  Tensor Abs(Caller caller = Caller::current()) const;
  Tensor AsType(DType dtype, Caller caller = Caller::current()) const;
  Tensor Clip(const Tensor& min, const Tensor& max, Caller caller = Caller::current()) const;
  Tensor Exp(Caller caller = Caller::current()) const;
  Tensor ExpandDims(const Ints& axes, Caller caller = Caller::current()) const;
  Tensor Log(Caller caller = Caller::current()) const;
  Tensor Matmul(const Tensor& other, Caller caller = Caller::current()) const;
  Tensor MatrixTranspose(Caller caller = Caller::current()) const;
  Tensor Max(const Axes& axes = {}, bool keepdims = false, Caller caller = Caller::current()) const;
  Tensor Mean(const Axes& axes = {}, bool keepdims = false,
              Caller caller = Caller::current()) const;
  Tensor Min(const Axes& axes = {}, bool keepdims = false, Caller caller = Caller::current()) const;
  Tensor Pow(const Tensor& exponent, Caller caller = Caller::current()) const;
  Tensor Relu(Caller caller = Caller::current()) const;
  Tensor Reshape(const Shape& shape, Caller caller = Caller::current()) const;
  Tensor Sigmoid(Caller caller = Caller::current()) const;
  Tensor Softmax(int64_t axis = -1, Caller caller = Caller::current()) const;
  Tensor Sqrt(Caller caller = Caller::current()) const;
  Tensor Squeeze(const Axes& axes = {}, Caller caller = Caller::current()) const;
  Tensor Sum(const Axes& axes = {}, bool keepdims = false, Caller caller = Caller::current()) const;
  Tensor Tanh(Caller caller = Caller::current()) const;

 private:
  struct Storage;
  // A finding that any thread may note. A copy starts without it.
  struct Note {
    Note() = default;
    Note(const Note& /*other*/) noexcept {}
    Note& operator=(const Note& /*other*/) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
      value = false;
      return *this;
    }

    std::atomic<bool> value = false;
  };
  struct Impl {
    TensorSpec spec;
    int64_t size;
    void* data = nullptr;
    std::shared_ptr<const void> storage;  // It keeps `data` alive.
    std::shared_ptr<const TensorKind> kind;
    std::shared_ptr<const Impl> wrapped;
    autograd::Edge history;
    bool overrides = false;
    bool is_borrowed = false;  // Whether `data` came from FromMemory.
    Note is_finite;
    std::shared_ptr<SparseRows> sparse_rows;  // Views share it.
  };

  explicit Tensor(Impl impl);
  [[noreturn]] static void ThrowUndefined();
  const Impl& impl() const {
    if (impl_ == nullptr) ThrowUndefined();
    return *impl_;
  }
  static Tensor AllocateFor(TensorSpec spec, int64_t count);
  void CompleteRows() const;
  void RequireElements(DType wanted, int64_t at_least = 0) const;

  std::shared_ptr<Impl> impl_;
};

// An operand of an operator, with the line where it is written. An operator cannot take a default
// Caller argument, so the conversion to this type captures the line.
struct TensorAt {
  template <std::convertible_to<Tensor> T>
  TensorAt(const T& value, Caller at = Caller::current())  // NOLINT(google-explicit-constructor)
      : tensor(value), caller(at) {}

  Tensor tensor;
  Caller caller;
};

// Whether two tensors have the same spec and the same bits. Refuses any that is not dense.
bool Identical(const Tensor& a, const Tensor& b);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_TENSOR_H_
