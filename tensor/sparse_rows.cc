#include "tensor/sparse_rows.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tributary {
namespace {

void Prefetch(const std::byte* row, int64_t bytes) {
  constexpr int64_t kLine = 64, kMostBytes = 512;
  for (int64_t at = 0; at < std::min(bytes, kMostBytes); at += kLine) __builtin_prefetch(row + at);
  __builtin_prefetch(row + bytes - 1);
}

// Calls `visit` on each row, and `fetch` on it some turns before, since no hardware could guess it.
template <typename Fetch, typename Visit>
void ForEachRow(std::span<const int64_t> rows, const Fetch& fetch, const Visit& visit) {
  constexpr size_t kRowsAhead = 8;
  for (size_t i = 0; i < rows.size() + kRowsAhead; ++i) {
    if (i < rows.size()) fetch(rows[i]);
    if (i >= kRowsAhead) visit(rows[i - kRowsAhead]);
  }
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
  const auto fetch = [&](int64_t row) {
    if (source(row) != nullptr) Prefetch(source(row) + row * row_bytes_, row_bytes_);
  };
  // Rows that are one number are all filled at once.
  if (under == nullptr) CopyBackground(0, std::ssize(rows), to);
  ForEachRow(rows, fetch, [&](int64_t row) {
    if (source(row) != nullptr) std::memcpy(to, source(row) + row * row_bytes_, row_bytes_);
    to += row_bytes_;
  });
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
  const auto fetch = [&](int64_t row) { Prefetch(memory_ + row * row_bytes_, row_bytes_); };
  ForEachRow(rows, fetch, [&](int64_t row) {
    std::memcpy(memory_ + row * row_bytes_, std::exchange(from, from + row_bytes_), row_bytes_);
    Mark(row);
  });
}

void SparseRows::Claim(std::span<const int64_t> rows) {
  const absl::MutexLock lock(mutex_);
  const auto fetch = [&](int64_t row) { Prefetch(memory_ + row * row_bytes_, row_bytes_); };
  ForEachRow(rows, fetch, [&](int64_t row) {
    if (!IsWritten(row)) CopyBackground(row, 1, memory_ + row * row_bytes_);
    Mark(row);
  });
}

}  // namespace tributary
