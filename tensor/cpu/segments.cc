#include "tensor/cpu/segments.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/strided.h"

namespace tributary {

void CheckOffsets(std::span<const int64_t> offsets, int64_t total) {
  if (offsets.front() != 0)
    throw Error("ragged", "the first offset must be 0, not ", offsets.front());
  const auto back = std::ranges::adjacent_find(offsets, std::greater<>());
  if (back != offsets.end()) {
    throw Error("ragged", "offsets never go back, but offset ", back - offsets.begin() + 1, " is ",
                back[1], ", after ", back[0]);
  }
  if (offsets.back() != total) {
    throw Error("ragged", "the last offset must be the number of values, ", total, ", not ",
                offsets.back());
  }
}

Kernel CheckOffsetsKernel(const OpSite& site) {
  return {[count = site.result.size()](const Buffers& buffers) {
    const std::span offsets(buffers.in<int64_t>(0), count);
    CheckOffsets(offsets, *buffers.in<int64_t>(1));
    std::ranges::copy(offsets, buffers.out<int64_t>());
  }};
}

Kernel SameOffsetsKernel(const OpSite& site) {
  return {[count = site.result.size()](const Buffers& buffers) {
    const int64_t* const a = buffers.in<int64_t>(0);
    const int64_t* const b = buffers.in<int64_t>(1);
    for (int64_t i = 1; i < count; ++i) {
      const int64_t left = scalar::Subtract(a[i], a[i - 1]);
      const int64_t right = scalar::Subtract(b[i], b[i - 1]);
      if (left == right) continue;
      throw Error("ragged", "these ragged arrays do not combine: row ", i - 1, " has length ", left,
                  " in one and ", right, " in the other");
    }
    std::copy_n(a, count, buffers.out<int64_t>());
  }};
}

Kernel SegmentRepeatKernel(const OpSite& site) {
  const AroundAxis shape(site.result.dims, 0);
  const OffsetsOperand offsets(site, 1, shape.length);
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[offsets, inner = shape.inner](const Buffers& buffers) {
      offsets.ForEach(buffers, [&](int64_t row, int64_t begin, int64_t end) {
        const T* const in = buffers.in<T>(0) + row * inner;
        T* const out = buffers.out<T>();
        if (inner == 1) return std::fill(out + begin, out + end, *in);
        for (int64_t i = begin; i < end; ++i) std::copy_n(in, inner, out + i * inner);
      });
    }};
  });
}

Kernel SegmentRecurrenceKernel(const OpSite& site) {
  const AroundAxis shape(site.result.dims, 0);
  const OffsetsOperand offsets(site, 2, shape.length);
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[offsets, inner = shape.inner, reverse = site.flag(0)](const Buffers& buffers) {
      if constexpr (scalar::Number<T>) {
        const T* const a = buffers.in<T>(0);
        const T* const b = buffers.in<T>(1);
        T* const y = buffers.out<T>();
        const int64_t back = reverse ? inner : -inner;
        offsets.ForEach(buffers, [&](int64_t /*row*/, int64_t begin, int64_t end) {
          for (int64_t i = 0; i < end - begin; ++i) {
            const int64_t first = (reverse ? end - 1 - i : begin + i) * inner;
            for (int64_t at = first; at < first + inner; ++at)
              y[at] = i == 0 ? b[at] : scalar::Add(scalar::Multiply(a[at], y[at + back]), b[at]);
          }
        });
      }
    }};
  });
}

}  // namespace tributary
