#ifndef TRIBUTARY_TENSOR_TENSOR_H_
#define TRIBUTARY_TENSOR_TENSOR_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/spec.h"

namespace tributary {

// What stands in for the elements of a tensor that is not dense, such as a value being traced.
class TensorKind {
 public:
  virtual ~TensorKind() = default;
  // Equal for two tensors that are certain to hold the same elements.
  virtual const void* identity() const { return this; }
};

// An immutable array, shared by copying the handle. A dense one holds its elements in row-major
// order. Thread-safe.
class Tensor {
 public:
  // No tensor. Only assignment and `defined` may be used.
  Tensor() = default;

  // Python scalars, so that `1 - y * y` is an expression of tensors.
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

  // Requires as many `values` as `dims` has elements.
  template <typename T>
  static Tensor Of(Dims dims, const std::vector<T>& values) {
    Tensor tensor = Allocate({DTypeOf<T>(), std::move(dims)});
    std::ranges::copy(values, tensor.mutable_data<T>());
    return tensor;
  }

  static Tensor OfKind(TensorSpec spec, std::shared_ptr<const TensorKind> kind);

  bool defined() const { return impl_ != nullptr; }
  const TensorSpec& spec() const { return impl_->spec; }
  DType dtype() const { return spec().dtype; }
  const Dims& dims() const { return spec().dims; }
  int rank() const { return spec().rank(); }
  bool weak() const { return spec().weak; }
  int64_t size() const { return impl_->size; }

  bool is_dense() const { return impl_->kind == nullptr; }
  // Null for a dense tensor.
  const TensorKind* kind() const { return impl_->kind.get(); }

  // Whether both are known to hold the same elements, without looking at them.
  bool Is(const Tensor& other) const;

  // The rest requires is_dense(), and a T that matches the dtype.

  template <typename T = void>
  const T* data() const {
    return static_cast<const T*>(impl_->data);
  }
  template <typename T>
  std::span<const T> values() const {
    return {data<T>(), static_cast<size_t>(size())};
  }
  // The elements' memory. Not for strings.
  std::string_view bytes() const { return {data<char>(), size() * Width(dtype())}; }

  // The first element of a tensor that holds no strings, converted to T.
  template <typename T>
  T As() const {
    return VisitDType(dtype(), [this]<typename U>() {
      if constexpr (std::is_arithmetic_v<U>) return static_cast<T>(*data<U>());
      return T{};
    });
  }

  // Whether no other handle or view can see the elements, so that they may be overwritten.
  bool IsUnique() const;
  // Requires IsUnique().
  template <typename T = void>
  T* mutable_data() {
    return static_cast<T*>(impl_->data);
  }

  // The same memory under a spec with the same dtype and number of elements.
  Tensor View(TensorSpec spec) const;
  // The same memory, from row `begin` up to row `end` of the first dimension.
  Tensor Rows(int64_t begin, int64_t end) const;

 private:
  struct Impl {
    explicit Impl(TensorSpec new_spec) : spec(std::move(new_spec)), size(spec.size()) {}
    Impl(const Impl&) = delete;
    ~Impl();

    TensorSpec spec;
    int64_t size;
    void* data = nullptr;
    std::shared_ptr<const Impl> owner;  // Of a view's memory.
    std::shared_ptr<const TensorKind> kind;
  };

  static Tensor WithSpec(TensorSpec spec);

  std::shared_ptr<Impl> impl_;
};

// Whether two dense tensors have the same spec and the same bits.
bool Identical(const Tensor& a, const Tensor& b);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_TENSOR_H_
