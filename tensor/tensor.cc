#include "tensor/tensor.h"

#include <atomic>

#include "tensor/block_cache.h"

namespace tributary {

Tensor::Impl::~Impl() {
  if (data == nullptr || owner != nullptr) return;
  if (spec.dtype == DType::kString) std::destroy_n(static_cast<std::string*>(data), size);
  FreeBlock(data, size * Width(spec.dtype));
}

Tensor::Tensor(int64_t value) : Tensor(Scalar(value)) { impl_->spec.weak = true; }

Tensor::Tensor(double value) : Tensor(Scalar(value)) { impl_->spec.weak = true; }

Tensor Tensor::Bool(bool value) {
  Tensor tensor = Scalar(value);
  tensor.impl_->spec.weak = true;
  return tensor;
}

Tensor Tensor::WithSpec(TensorSpec spec) {
  Tensor tensor;
  tensor.impl_ = std::allocate_shared<Impl>(BlockAllocator<Impl>(), std::move(spec));
  return tensor;
}

Tensor Tensor::Allocate(TensorSpec spec) {
  Tensor tensor = WithSpec(std::move(spec));
  tensor.impl_->data = AllocateBlock(tensor.size() * Width(tensor.dtype()));
  if (tensor.dtype() == DType::kString) {
    std::uninitialized_default_construct_n(tensor.mutable_data<std::string>(), tensor.size());
  }
  return tensor;
}

Tensor Tensor::OfKind(TensorSpec spec, std::shared_ptr<const TensorKind> kind) {
  Tensor tensor = WithSpec(std::move(spec));
  tensor.impl_->kind = std::move(kind);
  return tensor;
}

bool Tensor::Is(const Tensor& other) const {
  return impl_ == other.impl_ ||
         (!is_dense() && !other.is_dense() && kind()->identity() == other.kind()->identity());
}

bool Tensor::IsUnique() const {
  if (impl_.use_count() != 1 || impl_->owner != nullptr) return false;
  // use_count is a relaxed load: order our writes after the reads of the last other holder.
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

Tensor Tensor::View(TensorSpec spec) const {
  Tensor view = WithSpec(std::move(spec));
  view.impl_->data = impl_->data;
  view.impl_->owner = impl_->owner ? impl_->owner : impl_;
  return view;
}

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  Dims rows = dims();
  rows[0] = end - begin;
  const int64_t row_bytes = Product(std::span(rows).subspan(1)) * Width(dtype());
  Tensor view = View(spec().With(std::move(rows)));
  view.impl_->data = static_cast<char*>(impl_->data) + begin * row_bytes;
  return view;
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.spec() != b.spec()) return false;
  return a.dtype() == DType::kString
             ? std::ranges::equal(a.values<std::string>(), b.values<std::string>())
             : a.bytes() == b.bytes();
}

}  // namespace tributary
