#include "tensor/cpu/reduce.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/segments.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"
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
  explicit Pass(AroundAxis shape)
      : shape_(shape), add_(kPairwise ? FindVectorKernel(VectorOp::kAdd, DTypeOf<T>()) : nullptr) {}

  int64_t result_size() const { return shape_.outer * shape_.inner; }
  int64_t spare_size() const {
    const auto blocks = static_cast<uint64_t>(shape_.length / kSequentialRows);
    return kPairwise ? std::bit_width(blocks) * shape_.inner : 0;
  }

  // Each result is computed by one thread.
  void Run(const T* in, T* out, T* spare) const {
    const auto [outer, length, inner] = shape_;
    if (outer == 1) {
      constexpr int64_t kLine = kBlockAlignment / sizeof(T);
      return InRuns(inner, std::max(ItemsPerTile(length), 4 * kLine), kLine,
                    [&](int64_t begin, int64_t end) {
                      Columns(in + begin, length, end - begin, out + begin, spare + begin);
                    });
    }
    InRuns(outer, ItemsPerTile(length * inner), 1, [&](int64_t begin, int64_t end) {
      const TileScratch own(begin == 0 ? 0 : spare_size() * sizeof(T));
      for (int64_t i = begin; i < end; ++i)
        Rows(in + i * length * inner, length, out + i * inner,
             begin == 0 ? spare : reinterpret_cast<T*>(own.get()));
    });
  }

  // At most as many `rows` as the shape has.
  void Rows(const T* in, int64_t rows, T* out, T* spare) const {
    Columns(in, rows, shape_.inner, out, spare);
  }

 private:
  static constexpr bool kPairwise = kReduction == Reduction::kSum && scalar::Floating<T>;

  // Reduces the first `width` elements of each row.
  void Columns(const T* in, int64_t rows, int64_t width, T* out, T* spare) const {
    const int64_t inner = shape_.inner;
    if constexpr (kPairwise) {
      if (inner == 1) {
        *out = VectorSum(in, rows);
        return;
      }
      if (rows > kSequentialRows) {
        Columns(in, rows / 2, width, out, spare);
        Columns(in + rows / 2 * inner, rows - rows / 2, width, spare, spare + inner);
        return Accumulate(spare, width, out);
      }
    }
    if (rows == 0) {
      std::fill_n(out, width, static_cast<T>(kReduction == Reduction::kProduct));
      return;
    }
    if constexpr (kReduction == Reduction::kMax && scalar::Floating<T>) {
      // Which of several zeros is the greatest depends on their order.
      *out = inner == 1 ? VectorMax(in, rows) : 0;
      if (*out != 0) return;
    }
    std::copy_n(in, width, out);
    for (int64_t row = 1; row < rows; ++row) Accumulate(in + row * inner, width, out);
  }

  void Accumulate(const T* row, int64_t width, T* out) const {
    if constexpr (kPairwise) {
      add_(std::array<const void*, 2>{out, row}.data(), out, width);
    } else {
      for (int64_t i = 0; i < width; ++i) out[i] = Combine<kReduction>(out[i], row[i]);
    }
  }

  AroundAxis shape_;
  SpanKernel add_;
};

// One pass for each run of neighbouring axes, from the last run to the first.
template <Reduction kReduction, typename T>
Kernel Reduce(Dims dims, Dims axes) {
  if (Product(dims) == 0 || axes.empty()) {
    // One pass with nothing to read, or with one row to copy.
    Dims kept = dims;
    for (const int64_t axis : axes) kept[axis] = 1;
    dims = {Product(dims) == 0 ? 0 : 1, Product(kept)};
    axes = {0};
  }
  std::vector<Pass<kReduction, T>> passes;
  while (!axes.empty()) {
    int64_t first = axes.back();
    for (axes.pop_back(); !axes.empty() && axes.back() == first - 1; axes.pop_back()) {
      dims[first - 1] *= std::exchange(dims[first], 1);
      --first;
    }
    passes.emplace_back(AroundAxis(dims, first));
    dims[first] = 1;
  }
  int64_t scratch_size = 0;
  for (const auto& pass : passes) {
    scratch_size += pass.spare_size() + (&pass == &passes.back() ? 0 : pass.result_size());
  }
  return {[passes](const Buffers& buffers) {
            const T* in = buffers.in<T>(0);
            T* free = reinterpret_cast<T*>(buffers.scratch);
            for (const auto& pass : passes) {
              T* const out = &pass == &passes.back()
                                 ? buffers.out<T>()
                                 : std::exchange(free, free + pass.result_size());
              pass.Run(in, out, free);
              in = out;
            }
          },
          scratch_size * sizeof(T)};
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
