#include "executors/plan/row_work.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "tensor/cpu/movement.h"
#include "tensor/cpu/row_update.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_reductions.h"
#include "tensor/sparse_rows.h"

namespace tributary::plan {
namespace {

using Rows = std::vector<int64_t, BlockAllocator<int64_t>>;
using Arguments = absl::InlinedVector<const void*, 8>;

Rows CheckedRows(const RowCall& call, int64_t size) {
  Rows rows(call.indices);
  for (int64_t i = 0; i < call.indices; ++i)
    rows[i] = CheckedIndex(call.buffers.in<int64_t>(1)[i], size);
  return rows;
}

Tensor Number(DType dtype, double value) {
  return dtype == DType::kFloat32 ? Tensor::Scalar(static_cast<float>(value))
                                  : Tensor::Scalar(value);
}

bool IsNegativeZero(const Tensor& x) { return x.As<double>() == 0 && std::signbit(x.As<double>()); }

bool AreFinite(DType dtype, const void* values, int64_t count) {
  return dtype == DType::kFloat32
             ? VectorReductions<float>::Get().all_finite(static_cast<const float*>(values), count)
             : VectorReductions<double>::Get().all_finite(static_cast<const double*>(values),
                                                          count);
}

// All the clients of a round ask this of the same table.
bool IsFinite(const Tensor& x) {
  if (!x.is_known_finite() && AreFinite(x.dtype(), x.data(), x.size())) x.MarkFinite();
  return x.is_known_finite();
}

bool Fill(const RowCall& call, Tensor& result) {
  const Tensor value =
      Number(result.dtype(), result.dtype() == DType::kFloat32 ? *call.buffers.in<float>(0)
                                                               : *call.buffers.in<double>(0));
  SparseRows& rows = result.MakeSparse(value);
  rows.lacks_negative_zeros = !IsNegativeZero(value);
  rows.is_finite = IsFinite(value);
  return true;
}

bool Update(const RowCall& call, Tensor& result) {
  const Buffers& buffers = call.buffers;
  const double scale = call.tables.size() < 4              ? 1
                       : result.dtype() == DType::kFloat32 ? *buffers.in<float>(3)
                                                           : *buffers.in<double>(3);
  if (!LeavesOtherRows(call.call.rows.subtracts ? -scale : scale)) return false;
  const Tensor& base = *call.tables[0];
  const Rows picked = CheckedRows(call, base.dims()[0]);
  SparseRows* const rows = call.overwritten == 0 ? result.sparse_rows() : &result.MakeSparse(base);
  if (rows == nullptr) return false;
  rows->Claim(picked);
  rows->lacks_negative_zeros = rows->is_finite = false;
  Arguments arguments(buffers.inputs, buffers.inputs + call.tables.size());
  arguments[0] = rows->memory();
  call.call.kernel.run({arguments.data(), rows->memory(), buffers.scratch});
  return true;
}

// An element-wise loop on tables and on single numbers.
class RowLoop {
 public:
  RowLoop(const RowCall& call, Tensor& result)
      : call_(call),
        result_(result),
        arguments_(call.buffers.inputs, call.buffers.inputs + call.tables.size()) {
    for (const Tensor* const table : call.tables) {
      sparse_.push_back(table ? table->sparse_rows() : nullptr);
      backgrounds_.push_back(sparse_.back() ? sparse_.back()->background() : Tensor());
    }
    if (call.overwritten >= 0) kept_ = sparse_[call.overwritten];
  }

  bool Run() {
    const Tensor fill = FindFill();
    if (!fill.defined()) return false;
    const int addend = call_.call.rows.addend;
    const SparseRows* const total = addend < 0 ? nullptr : sparse_[addend];
    // A sum is a negative zero only if both its terms are.
    const bool lacks_negative_zeros = total != nullptr && total->lacks_negative_zeros;
    const bool skips_total = lacks_negative_zeros && total == kept_ && AddsZero(addend);
    const bool is_rest_finite = IsFinite(fill) && (!skips_total || total->is_finite);
    const Rows rows = WrittenRows(skips_total ? addend : -1);
    if (2 * std::ssize(rows) > result_.dims()[0]) return false;
    SparseRows& out = kept_ != nullptr ? *kept_ : result_.MakeSparse(fill);
    out.is_finite = Compute(rows, out) && is_rest_finite;
    out.set_background(fill);
    out.lacks_negative_zeros = lacks_negative_zeros;
    return true;
  }

 private:
  // The number that all the result's other rows are filled with, if there is one.
  Tensor FindFill() {
    if (call_.call.rows.kind == RowWork::kDifference) {
      for (const int side : {0, 1}) {
        const Tensor& other = *call_.tables[1 - side];
        if (backgrounds_[side].defined() && backgrounds_[side].size() > 1 &&
            sparse_[1 - side] == nullptr && backgrounds_[side].Is(other))
          return IsFinite(other) ? Number(result_.dtype(), 0) : Tensor();
      }
    }
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (call_.tables[i] == nullptr) continue;
      if (!backgrounds_[i].defined() || backgrounds_[i].size() > 1) return {};
      arguments_[i] = backgrounds_[i].data();
    }
    return OfOneElement();
  }

  Tensor OfOneElement() const {
    Tensor one = Number(result_.dtype(), 0);
    call_.call.kernel.work->run({arguments_.data(), one.mutable_data(), call_.buffers.scratch}, 0,
                                1);
    return one;
  }

  // Whether what the loop adds to that input is zero, wherever the other tables have no rows.
  bool AddsZero(int addend) {
    const Tensor zero = Number(result_.dtype(), 0);
    arguments_[addend] = zero.data();
    return OfOneElement().As<double>() == 0;
  }

  // The rows that any table has written, other than the one that is `skipped`.
  Rows WrittenRows(int skipped) const {
    Rows rows;
    for (int64_t word = 0; word * 64 < result_.dims()[0]; ++word) {
      uint64_t bits = 0;
      for (int i = 0; i < std::ssize(sparse_); ++i)
        bits |= sparse_[i] && i != skipped ? sparse_[i]->written()[word] : 0;
      for (; bits != 0; bits &= bits - 1) rows.push_back(word * 64 + std::countr_zero(bits));
    }
    return rows;
  }

  // A few rows of each table at a time are put side by side, and the loop runs on those.
  // Returns whether all that it wrote is finite.
  bool Compute(std::span<const int64_t> rows, SparseRows& out) {
    constexpr int64_t kBytesAtOnce = 16 << 10;
    const int64_t row_bytes = out.row_bytes(), at_once = kBytesAtOnce / row_bytes + 1;
    const size_t part_bytes = AlignUp(at_once * row_bytes);
    const TileScratch parts((arguments_.size() + 1) * part_bytes);
    bool is_finite = true;
    while (!rows.empty()) {
      const std::span some = rows.first(std::min(at_once, std::ssize(rows)));
      rows = rows.subspan(some.size());
      for (size_t i = 0; i < arguments_.size(); ++i) {
        if (call_.tables[i] == nullptr) continue;
        std::byte* const part = parts.get() + (i + 1) * part_bytes;
        arguments_[i] = part;
        if (sparse_[i] != nullptr) {
          sparse_[i]->Read(some, part);
          continue;
        }
        const auto* const dense = call_.tables[i]->data<std::byte>();
        for (size_t k = 0; k < some.size(); ++k)
          std::memcpy(part + k * row_bytes, dense + some[k] * row_bytes, row_bytes);
      }
      const int64_t count = std::ssize(some) * result_.size() / out.rows();
      call_.call.kernel.work->run({arguments_.data(), parts.get(), call_.buffers.scratch}, 0,
                                  count);
      is_finite &= AreFinite(result_.dtype(), parts.get(), count);
      out.Write(some, parts.get());
    }
    return is_finite;
  }

  const RowCall& call_;
  Tensor& result_;
  SparseRows* kept_ = nullptr;  // The rows of the result, if it is one of the tables.
  // These are by operand.
  Arguments arguments_;
  absl::InlinedVector<SparseRows*, 8> sparse_;
  absl::InlinedVector<Tensor, 8> backgrounds_;
};

}  // namespace

bool IsTable(const TensorSpec& spec) {
  constexpr int64_t kLeastSize = 1 << 18, kLeastRows = 1 << 10, kLeastRow = 8;
  return (spec.dtype == DType::kFloat32 || spec.dtype == DType::kFloat64) &&
         spec.size() >= kLeastSize && spec.dims[0] >= kLeastRows &&
         spec.size() / spec.dims[0] >= kLeastRow;
}

bool TakeSparseRows(const RowCall& call) {
  const SparseRows* const rows = call.tables[0]->sparse_rows();
  if (rows != nullptr) rows->Read(CheckedRows(call, rows->rows()), call.buffers.out<std::byte>());
  return rows != nullptr;
}

bool ComputeSparseRows(const RowCall& call, Tensor& result) {
  if (call.call.rows.kind == RowWork::kFill) return Fill(call, result);
  if (call.call.rows.kind == RowWork::kUpdate) return Update(call, result);
  return RowLoop(call, result).Run();
}

}  // namespace tributary::plan
