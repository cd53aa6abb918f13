#include "tensor/tensor.h"

#include <atomic>
#include <cstring>

#include "base/error.h"
#include "base/spelling.h"
#include "tensor/kind.h"
#include "tensor/sparse_rows.h"
#include "tensor/storage/block_cache.h"
#include "tensor/storage/memory_budget.h"
#include "tensor/storage/text_charges.h"

namespace tributary {
namespace {

// use_count is a relaxed load, so this orders our writes after the reads of the last other holder.
template <typename T>
bool IsOnlyHolder(const std::shared_ptr<T>& holder) {
  if (holder.use_count() != 1) return false;
#ifdef __SANITIZE_THREAD__
  // ThreadSanitizer sees no fence, but libstdc++ acquires whenever it raises the count.
  const std::shared_ptr<T> copy = holder;
#else
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  return true;
}

}  // namespace

struct Tensor::Storage {
  Storage(DType type, int64_t elements)
      : dtype(type),
        size(elements),
        charge(size * Width(dtype)),
        data(AllocateBlock(size * Width(dtype))) {
    if (dtype == DType::kString)
      std::uninitialized_default_construct_n(static_cast<std::string*>(data), size);
  }
  Storage(const Storage&) = delete;
  ~Storage() {
    if (dtype == DType::kString) {
      const std::span strings(static_cast<std::string*>(data), size);
      ReleaseText(strings);
      std::ranges::destroy(strings);
    }
    FreeBlock(data, size * Width(dtype));
  }

  DType dtype;
  int64_t size;
  MemoryBudget::Charge charge;
  void* data;
};

Tensor::Tensor(Impl impl)
    : impl_(std::allocate_shared<Impl>(BlockAllocator<Impl>(), std::move(impl))) {}

void Tensor::ThrowUndefined() {
  throw Error("call", "this tensor is not defined")
      .Help("it was never given a value, or is the grad() of one that no backward pass reached");
}

Tensor::Tensor(int64_t value) : Tensor(Scalar(value)) { impl_->spec.weak = true; }

Tensor::Tensor(double value) : Tensor(Scalar(value)) { impl_->spec.weak = true; }

Tensor Tensor::Bool(bool value) {
  Tensor tensor = Scalar(value);
  tensor.impl_->spec.weak = true;
  return tensor;
}

Tensor Tensor::Allocate(TensorSpec spec) {
  const int64_t size = spec.size();
  auto storage = std::allocate_shared<Storage>(BlockAllocator<Storage>(), spec.dtype, size);
  void* const data = storage->data;
  return Tensor(Impl{std::move(spec), size, data, std::move(storage)});
}

Tensor Tensor::AllocateFor(TensorSpec spec, int64_t count) {
  CheckValid(spec);
  if (spec.size() != count) throw Error("shape", spec, " does not hold ", Count(count, "value"));
  return Allocate(std::move(spec));
}

Tensor Tensor::FromMemory(DType dtype, Dims dims, const void* data,
                          std::shared_ptr<const void> owner) {
  TensorSpec spec{dtype, std::move(dims)};
  CheckValid(spec);
  if (dtype == DType::kString) {
    throw Error("type", "a tensor of strings cannot share memory")
        .Help("copy them with Tensor::Of");
  }
  if (!spec.is_static()) throw Error("shape", "the size of ", spec, " must be known");
  const int64_t size = spec.size();
  if (size == 0) return Allocate(std::move(spec));
  if (data == nullptr) throw Error("call", "the memory of ", spec, " cannot be null");
  if (reinterpret_cast<uintptr_t>(data) % Width(dtype) != 0) {
    Tensor copy = Allocate(std::move(spec));
    std::memcpy(copy.mutable_data(), data, size * Width(dtype));
    return copy;
  }
  return Tensor(Impl{.spec = std::move(spec),
                     .size = size,
                     .data = const_cast<void*>(data),
                     .storage = std::move(owner),
                     .is_borrowed = true});
}

Tensor Tensor::OfKind(TensorSpec spec, std::shared_ptr<const TensorKind> kind) {
  const int64_t size = spec.size();
  const bool overrides = kind->overrides();
  return Tensor(
      Impl{.spec = std::move(spec), .size = size, .kind = std::move(kind), .overrides = overrides});
}

std::string Tensor::layout() const {
  if (!is_dense() && !kind()->layout().empty()) return kind()->layout();
  return is_wrapper() ? Unwrap().layout() : spec().ragged_depth > 0 ? "ragged" : "dense";
}

std::string Tensor::device() const {
  if (!is_dense() && !kind()->device().empty()) return kind()->device();
  return is_wrapper() ? Unwrap().device() : "cpu";
}

bool Tensor::Is(const Tensor& other) const {
  if (is_dense() || other.is_dense()) return data() == other.data() && spec() == other.spec();
  return kind()->identity() == other.kind()->identity() && impl_->wrapped == other.impl_->wrapped;
}

Tensor Tensor::Wrap(std::shared_ptr<const TensorKind> kind) const {
  Tensor wrapper = OfKind(spec(), std::move(kind));
  wrapper.impl_->wrapped = Detach().impl_;
  wrapper.impl_->history = history();
  return wrapper;
}

Tensor Tensor::WrapLike(const Tensor& other) const {
  return other.is_wrapper() ? WrapLike(other.Unwrap()).Wrap(other.impl_->kind) : *this;
}

Tensor Tensor::Unwrap() const {
  Tensor inner(is_wrapper() ? *impl_->wrapped : *impl_);
  inner.impl_->history = history();
  return inner;
}

void Tensor::RequireElements(DType wanted, int64_t at_least) const {
  if (!is_dense()) {
    throw Error("type", "a ", kind()->name(), " tensor has no elements to read")
        .Help(is_wrapper() ? "read those of Unwrap()" : "");
  }
  if (dtype() != wanted) throw Error("type", "the elements of ", spec(), " are not ", wanted);
  if (size() < at_least)
    throw Error("shape", spec(), " has fewer than ", Count(at_least, "element"));
}

bool Tensor::IsUnique() const {
  return IsOnlyHolder(impl_) && !impl_->is_borrowed && IsOnlyHolder(impl_->storage);
}

void Tensor::CompleteRows() const { impl_->sparse_rows->Complete(); }

SparseRows* Tensor::sparse_rows() const {
  SparseRows* const rows = impl_->sparse_rows.get();
  if (rows == nullptr || !rows->background().defined()) return nullptr;
  // A view may have other rows.
  const bool fits = rank() > 0 && dims()[0] == rows->rows() &&
                    size() * Width(dtype()) == rows->rows() * rows->row_bytes();
  return fits ? rows : nullptr;
}

SparseRows& Tensor::MakeSparse(Tensor background) {
  impl_->sparse_rows = nullptr;
  impl_->sparse_rows = std::make_shared<SparseRows>(*this, std::move(background));
  return *impl_->sparse_rows;
}

Tensor Tensor::View(TensorSpec spec) const {
  const int64_t size = spec.size();
  RequireElements(spec.dtype, size);
  return Tensor(Impl{.spec = std::move(spec),
                     .size = size,
                     .data = impl_->data,
                     .storage = impl_->storage,
                     .is_borrowed = impl_->is_borrowed,
                     .sparse_rows = impl_->sparse_rows});
}

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  RequireElements(dtype());
  if (rank() == 0 || begin < 0 || begin > end || end > dims()[0])
    throw Error("index", spec(), " has no rows from ", begin, " up to ", end);
  Dims rows = dims();
  rows[0] = end - begin;
  const int64_t row_bytes = Product(std::span(rows).subspan(1)) * Width(dtype());
  Tensor view = View(spec().With(std::move(rows)));
  view.impl_->data = static_cast<char*>(impl_->data) + begin * row_bytes;
  return view;
}

Tensor Tensor::WithHistory(autograd::Edge history) const {
  Tensor other(impl());
  other.impl_->history = std::move(history);
  return other;
}

Tensor Tensor::Unshared() && { return IsOnlyHolder(impl_) ? std::move(*this) : Tensor(impl()); }

bool Identical(const Tensor& a, const Tensor& b) {
  if (!a.is_dense() || !b.is_dense())
    throw Error("type", "only dense tensors have bits to compare").Help("use Equal and All");
  if (a.spec() != b.spec()) return false;
  return a.dtype() == DType::kString
             ? std::ranges::equal(a.values<std::string>(), b.values<std::string>())
             : a.bytes() == b.bytes();
}

}  // namespace tributary
