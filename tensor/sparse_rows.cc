#include "tensor/sparse_rows.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tributary {
namespace {

// Scattered rows are fetched this many ahead, since no hardware could guess them.
constexpr size_t kRowsAhead = 8;

void Prefetch(const std::byte* row, int64_t bytes) {
  constexpr int64_t kLine = 64, kMostBytes = 512;
  for (int64_t at = 0; at < std::min(bytes, kMostBytes); at += kLine) __builtin_prefetch(row + at);
}

}  // namespace

SparseRows::SparseRows(Tensor& table, Tensor background)
    : memory_(table.mutable_data<std::byte>()),
      rows_(table.dims()[0]),
      row_bytes_(table.size() / rows_ * Width(table.dtype())),
      written_((rows_ + 63) / 64) {
  set_background(std::move(background));
}

Tensor SparseRows::background() const {
  const absl::MutexLock lock(mutex_);
  return background_;
}

void SparseRows::set_background(Tensor background) {
  // Completing it now lets go of its own background, so that tables never form a chain.
  background.data();
  const absl::MutexLock lock(mutex_);
  background_ = std::move(background);
}

void SparseRows::CopyBackground(int64_t row, int64_t count, std::byte* to) const {
  const int64_t bytes = count * row_bytes_;
  if (background_.size() > 1) {
    std::memcpy(to, background_.data<std::byte>() + row * row_bytes_, bytes);
  } else if (background_.bytes().find_first_not_of('\0') == std::string_view::npos) {
    std::memset(to, 0, bytes);
  } else if (background_.dtype() == DType::kFloat32) {
    std::fill_n(reinterpret_cast<float*>(to), bytes / sizeof(float), *background_.data<float>());
  } else {
    std::fill_n(reinterpret_cast<double*>(to), bytes / sizeof(double), *background_.data<double>());
  }
}

void SparseRows::Read(std::span<const int64_t> rows, std::byte* to) const {
  const absl::MutexLock lock(mutex_);
  const std::byte* const under = is_complete_             ? memory_
                                 : background_.size() > 1 ? background_.data<std::byte>()
                                                          : nullptr;
  const auto source = [&](int64_t row) { return IsWritten(row) ? memory_ : under; };
  for (size_t i = 0; i < rows.size(); ++i, to += row_bytes_) {
    const int64_t row = rows[i], coming = rows[std::min(i + kRowsAhead, rows.size() - 1)];
    if (source(coming) != nullptr) Prefetch(source(coming) + coming * row_bytes_, row_bytes_);
    if (source(row) == nullptr) {
      CopyBackground(row, 1, to);
    } else {
      std::memcpy(to, source(row) + row * row_bytes_, row_bytes_);
    }
  }
}

void SparseRows::Complete() const {
  if (is_complete_.load(std::memory_order_acquire)) return;
  const absl::MutexLock lock(mutex_);
  if (is_complete_) return;
  for (int64_t row = 0; row < rows_; ++row) {
    const int64_t first = row;
    while (row < rows_ && !IsWritten(row)) ++row;
    if (row > first) CopyBackground(first, row - first, memory_ + first * row_bytes_);
  }
  background_ = {};
  is_complete_.store(true, std::memory_order_release);
}

void SparseRows::Write(std::span<const int64_t> rows, const std::byte* from) {
  for (size_t i = 0; i < rows.size(); ++i, from += row_bytes_) {
    Prefetch(memory_ + rows[std::min(i + kRowsAhead, rows.size() - 1)] * row_bytes_, row_bytes_);
    std::memcpy(memory_ + rows[i] * row_bytes_, from, row_bytes_);
    Mark(rows[i]);
  }
}

void SparseRows::Claim(std::span<const int64_t> rows) {
  const absl::MutexLock lock(mutex_);
  for (size_t i = 0; i < rows.size(); ++i) {
    const int64_t coming = rows[std::min(i + kRowsAhead, rows.size() - 1)] * row_bytes_;
    Prefetch(memory_ + coming, row_bytes_);
    if (background_.size() > 1) Prefetch(background_.data<std::byte>() + coming, row_bytes_);
    if (!IsWritten(rows[i])) CopyBackground(rows[i], 1, memory_ + rows[i] * row_bytes_);
    Mark(rows[i]);
  }
}

}  // namespace tributary
