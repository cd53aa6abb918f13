#include "tensor/cpu/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/segments.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/cpu/vector_reductions.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

// Rows added one after another before the sum starts to pair them.
constexpr int64_t kSequentialRows = 64;

template <Reduction kReduction, typename T>
T Combine(T a, T b) {
  if constexpr (kReduction == Reduction::kMax) {
    return scalar::Maximum(a, b);
  } else if constexpr (kReduction == Reduction::kMin) {
    return scalar::Minimum(a, b);
  } else if constexpr (!scalar::Number<T>) {
    return a;
  } else {
    return kReduction == Reduction::kSum ? scalar::Add(a, b) : scalar::Multiply(a, b);
  }
}

// Reduces the middle dimension of one AroundAxis.
template <Reduction kReduction, typename T>
class Pass {
 public:
  static constexpr bool kPairwise = kReduction == Reduction::kSum && scalar::Floating<T>;

  explicit Pass(AroundAxis shape, int64_t sequential_rows = kSequentialRows)
      : shape_(shape), sequential_rows_(sequential_rows) {}

  int64_t spare_size() const {
    const auto blocks = static_cast<uint64_t>(shape_.length / sequential_rows_);
    return kPairwise ? std::bit_width(blocks) * shape_.inner : 0;
  }

  // The items are those of the outer dimension.
  ItemWork AsItems() const {
    constexpr int64_t kWidth = sizeof(T);
    return {.items = shape_.outer,
            .input_bytes = {shape_.length * shape_.inner * kWidth},
            .output_bytes = shape_.inner * kWidth,
            .run =
                [*this](const Buffers& buffers, int64_t /*first*/, int64_t count) {
                  Run(buffers.in<T>(0), count, buffers.out<T>(),
                      reinterpret_cast<T*>(buffers.scratch));
                },
            .scratch_bytes = spare_size() * sizeof(T),
            .least = ItemsPerTile(shape_.length * shape_.inner)};
  }

  // At most as many `rows` as the shape has.
  void Rows(const T* in, int64_t rows, T* out, T* spare) const {
    Columns(in, rows, shape_.inner, out, spare);
  }

 private:
  // Each result is computed by one thread.
  void Run(const T* in, int64_t count, T* out, T* spare) const {
    const int64_t length = shape_.length, inner = shape_.inner;
    if constexpr (kPairwise) {
      if (inner == 1) return VectorReductions<T>::Get().sum_lines(in, count, length, out);
    }
    constexpr int64_t kLine = kBlockAlignment / sizeof(T);
    const int64_t least = std::max(ItemsPerTile(length), 8 * kLine);
    for (int64_t i = 0; i < count; ++i, in += length * inner, out += inner) {
      InRuns(inner, least, 8 * kLine, [&](int64_t begin, int64_t end) {
        Columns(in + begin, length, end - begin, out + begin, spare + begin);
      });
    }
  }

  // Reduces the first `width` elements of each row.
  void Columns(const T* in, int64_t rows, int64_t width, T* out, T* spare) const {
    const int64_t inner = shape_.inner;
    if (rows == 0) {
      std::fill_n(out, width, static_cast<T>(kReduction == Reduction::kProduct));
      return;
    }
    if constexpr (kPairwise) {
      const auto& vectors = VectorReductions<T>::Get();
      if (inner == 1) return vectors.sum_lines(in, 1, rows, out);
      if (rows <= sequential_rows_) return vectors.sum_rows(in, rows, inner, width, out);
      Columns(in, rows / 2, width, out, spare);
      Columns(in + rows / 2 * inner, rows - rows / 2, width, spare, spare + inner);
      const std::array<const void*, 2> halves = {out, spare};
      return FindVectorKernel(VectorOp::kAdd, DTypeOf<T>())(halves.data(), out, width);
    } else if constexpr (kReduction >= Reduction::kMax && scalar::Floating<T>) {
      const VectorReductions<T>& vectors = VectorReductions<T>::Get();
      const auto extreme = kReduction == Reduction::kMax ? vectors.max_lines : vectors.min_lines;
      if (inner == 1) extreme(in, 1, rows, out);
      // Which of several zeros is the extreme depends on their order.
      if (inner == 1 && *out != 0) return;
    }
    std::copy_n(in, width, out);
    for (int64_t row = 1; row < rows; ++row) {
      for (int64_t i = 0; i < width; ++i) out[i] = Combine<kReduction>(out[i], in[row * inner + i]);
    }
  }

  AroundAxis shape_;
  int64_t sequential_rows_;
};

// Into how many equal blocks the pairwise sum of these rows halves them.
int64_t CountEqualBlocks(int64_t rows) {
  return rows > kSequentialRows && rows % 2 == 0 ? 2 * CountEqualBlocks(rows / 2) : 1;
}

// One pass for each run of neighbouring axes, from the last run to the first.
template <Reduction kReduction, typename T>
Kernel Reduce(Dims dims, Dims axes) {
  using Pass = Pass<kReduction, T>;
  if (Product(dims) == 0 || axes.empty()) {
    // One pass with nothing to read, or with one row to copy.
    Dims kept = dims;
    for (const int64_t axis : axes) kept[axis] = 1;
    dims = {Product(dims) == 0 ? 0 : 1, Product(kept)};
    axes = {0};
  }
  int64_t first = axes.back();
  for (axes.pop_back(); !axes.empty() && axes.back() == first - 1; axes.pop_back()) {
    dims[first - 1] *= std::exchange(dims[first], 1);
    --first;
  }
  const AroundAxis shape(dims, first);
  dims[first] = 1;
  const bool is_last = std::ranges::all_of(axes, [&](int64_t axis) { return dims[axis] == 1; });
  const int64_t blocks =
      Pass::kPairwise && shape.outer == 1 && shape.inner > 1 ? CountEqualBlocks(shape.length) : 1;
  ItemWork work = Pass({{shape.outer * blocks, shape.length / blocks, shape.inner}, 1}).AsItems();
  if (blocks > 1) work.finish = InItems(Pass({{blocks, shape.inner}, 0}, 2).AsItems());
  if (!is_last) work.finish = Reduce<kReduction, T>(dims, axes);
  return InItems(std::move(work));
}

template <Reduction kReduction, typename T>
Kernel ReduceSegments(bool allows_empty, const OpSite& site) {
  const AroundAxis shape(site.dims(0), 0);
  const Pass<kReduction, T> pass(shape);
  return {[=, offsets = OffsetsOperand(site, 1, shape.length)](const Buffers& buffers) {
            offsets.ForEach(buffers, [&](int64_t row, int64_t begin, int64_t end) {
              if (begin == end && !allows_empty)
                throw Error("ragged", "row ", row,
                            " is empty, so it has no largest or smallest element");
              pass.Rows(buffers.in<T>(0) + begin * shape.inner, end - begin,
                        buffers.out<T>() + row * shape.inner,
                        reinterpret_cast<T*>(buffers.scratch));
            });
          },
          pass.spare_size() * sizeof(T)};
}

// Builds a kernel with `make.template operator()<T>()`. Type rules keep strings away.
template <typename Make>
Kernel ForNumbers(DType dtype, const Make& make) {
  return VisitDType(dtype, [&]<typename T>() -> Kernel {
    if constexpr (std::is_arithmetic_v<T>) return make.template operator()<T>();
    return {};
  });
}

}  // namespace

Kernel ReduceKernel(Reduction reduction, const TensorSpec& x, const Dims& axes) {
  return ForNumbers(x.dtype, [&]<typename T>() {
    constexpr std::array kMakers = {Reduce<Reduction::kSum, T>, Reduce<Reduction::kProduct, T>,
                                    Reduce<Reduction::kMax, T>, Reduce<Reduction::kMin, T>};
    return kMakers[static_cast<size_t>(reduction)](x.dims, axes);
  });
}

Kernel SegmentReduceKernel(Reduction reduction, bool allows_empty, const OpSite& site) {
  return ForNumbers(site.result.dtype, [&]<typename T>() {
    constexpr std::array kMakers = {
        ReduceSegments<Reduction::kSum, T>, ReduceSegments<Reduction::kProduct, T>,
        ReduceSegments<Reduction::kMax, T>, ReduceSegments<Reduction::kMin, T>};
    return kMakers[static_cast<size_t>(reduction)](allows_empty, site);
  });
}

Kernel ArgExtremeKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  return ForNumbers(site.operands[0].dtype, [&]<typename T>() -> Kernel {
    return {[shape, largest = site.flag(1)](const Buffers& buffers) {
      ForEachLine(shape, [&](int64_t first, int64_t position) {
        const T* const line = buffers.in<T>(0) + first;
        if constexpr (scalar::Floating<T>) {
          T most = NAN;
          if (largest && shape.inner == 1)
            VectorReductions<T>::Get().max_lines(line, 1, shape.length, &most);
          if (!std::isnan(most)) {
            buffers.out<int64_t>()[position] = std::find(line, line + shape.length, most) - line;
            return;
          }
        }
        int64_t best = 0;
        for (int64_t i = 1; i < shape.length && !scalar::IsNan(line[best * shape.inner]); ++i) {
          const T value = line[i * shape.inner];
          const T extreme = line[best * shape.inner];
          if (largest ? !(value <= extreme) : !(value >= extreme)) best = i;
        }
        buffers.out<int64_t>()[position] = best;
      });
    }};
  });
}

Kernel CumulativeSumKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  return ForNumbers(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[shape, reverse = site.flag(1)](const Buffers& buffers) {
      ForEachLine(shape, [&](int64_t first, int64_t /*position*/) {
        T total = 0;
        for (int64_t i = 0; i < shape.length; ++i) {
          const int64_t at = first + (reverse ? shape.length - 1 - i : i) * shape.inner;
          buffers.out<T>()[at] = total = Combine<Reduction::kSum>(total, buffers.in<T>(0)[at]);
        }
      });
    }};
  });
}

Kernel RecurrenceKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  return ForNumbers(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[shape, reverse = site.flag(1)](const Buffers& buffers) {
      ForEachLine(shape, [&](int64_t first, int64_t /*position*/) {
        T y = 0;
        for (int64_t i = 0; i < shape.length; ++i) {
          const int64_t at = first + (reverse ? shape.length - 1 - i : i) * shape.inner;
          const T b = buffers.in<T>(1)[at];
          y = i == 0 ? b
                     : Combine<Reduction::kSum>(
                           Combine<Reduction::kProduct>(buffers.in<T>(0)[at], y), b);
          buffers.out<T>()[at] = y;
        }
      });
    }};
  });
}

}  // namespace tributary
