#include "tensor/cpu/sorting.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/strided.h"

namespace tributary {
namespace {

template <typename T>
bool Below(const T& a, const T& b) {
  return a < b || (scalar::IsNan(b) && !scalar::IsNan(a));
}

}  // namespace

Kernel ArgSortKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  return VisitDType(site.operands[0].dtype, [&]<typename T>() -> Kernel {
    return {[shape, descending = site.flag(1)](const Buffers& buffers) {
              const std::span order(reinterpret_cast<int64_t*>(buffers.scratch), shape.length);
              ForEachLine(shape, [&](int64_t first, int64_t /*position*/) {
                const T* const line = buffers.in<T>(0) + first;
                const auto below = [&](int64_t i, int64_t j) {
                  return Below(line[i * shape.inner], line[j * shape.inner]);
                };
                std::iota(order.begin(), order.end(), 0);
                // Ties fall to the index, since std::stable_sort would allocate.
                std::ranges::sort(order, [&](int64_t i, int64_t j) {
                  return below(i, j) ? !descending : below(j, i) ? descending : i < j;
                });
                for (int64_t i = 0; i < shape.length; ++i) {
                  buffers.out<int64_t>()[first + i * shape.inner] = order[i];
                }
              });
            },
            shape.length * sizeof(int64_t)};
  });
}

Kernel SearchSortedKernel(const OpSite& site) {
  return VisitDType(site.operands[0].dtype, [&]<typename T>() -> Kernel {
    return {[length = site.dims(0)[0], count = site.result.size(),
             right = site.flag(0)](const Buffers& buffers) {
      const T* const begin = buffers.in<T>(0);
      for (int64_t i = 0; i < count; ++i) {
        const T& value = buffers.in<T>(1)[i];
        const auto is_before = [&](const T& x) {
          return right ? !Below(value, x) : Below(x, value);
        };
        buffers.out<int64_t>()[i] = std::partition_point(begin, begin + length, is_before) - begin;
      }
    }};
  });
}

}  // namespace tributary
