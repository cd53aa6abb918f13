#include "tensor/cpu/sorting.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <utility>

#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/strided.h"

namespace tributary {
namespace {

template <typename T>
bool Below(const T& a, const T& b) {
  return static_cast<bool>(int{a < b} | (int{scalar::IsNan(b)} & int{!scalar::IsNan(a)}));
}

// From this length on, sorting by digits is faster than comparing.
constexpr int64_t kLeastForDigits = 512;
constexpr int kDigitBits = 11;

template <typename T>
using KeyOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Maps the numbers onto unsigned keys in the same order. Numbers that tie get the same key.
template <typename T>
KeyOf<T> SortingKey(T x) {
  using Key = KeyOf<T>;
  constexpr Key kTop = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    // Adding zero turns -0 into 0.
    const auto bits = std::bit_cast<Key>(x + T{0});
    return scalar::IsNan(x) ? ~Key{0} : bits ^ (bits < kTop ? kTop : ~Key{0});
  } else {
    return static_cast<Key>(x) ^ kTop;
  }
}

template <typename Key>
struct Keyed {
  Key key;
  Key position;
};

// A stable radix sort. Returns whichever of its two arguments then holds the items.
template <typename Key>
std::span<Keyed<Key>> SortByDigits(std::span<Keyed<Key>> items, std::span<Keyed<Key>> spare) {
  Key varying = 0;
  for (const Keyed<Key>& item : items) varying |= item.key ^ items[0].key;
  while (varying != 0) {
    constexpr Key kMask = (1 << kDigitBits) - 1;
    const int shift = std::countr_zero(varying);
    varying &= ~(kMask << shift);
    std::array<Key, kMask + 1> starts{};
    for (const Keyed<Key>& item : items) ++starts[item.key >> shift & kMask];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Key{0});
    for (const Keyed<Key>& item : items) spare[starts[item.key >> shift & kMask]++] = item;
    std::swap(items, spare);
  }
  return items;
}

template <typename T>
Kernel ArgSortByDigits(const AroundAxis& shape, bool descending) {
  using Item = Keyed<KeyOf<T>>;
  return {[shape, flip = descending ? ~KeyOf<T>{0} : 0](const Buffers& buffers) {
            const std::span room(reinterpret_cast<Item*>(buffers.scratch), 2 * shape.length);
            ForEachLine(shape, [&](int64_t first, int64_t /*position*/) {
              for (KeyOf<T> i = 0; std::cmp_less(i, shape.length); ++i)
                room[i] = {SortingKey(buffers.in<T>(0)[first + i * shape.inner]) ^ flip, i};
              const auto sorted = SortByDigits(room.first(shape.length), room.last(shape.length));
              for (int64_t i = 0; i < shape.length; ++i)
                buffers.out<int64_t>()[first + i * shape.inner] = sorted[i].position;
            });
          },
          2 * shape.length * sizeof(Item)};
}

// Finds how many of the sorted elements are before each value. It takes several values at once and
// has no branch, so their reads overlap.
template <typename T, typename IsBefore>
void Search(std::span<const T> sorted, std::span<const T> values, int64_t* found,
            const IsBefore& is_before) {
  constexpr size_t kAtOnce = 16;
  for (size_t first = 0; first < values.size(); first += kAtOnce) {
    const std::span<const T> some = values.subspan(first, std::min(kAtOnce, values.size() - first));
    std::array<int64_t, kAtOnce> places{};
    for (int64_t left = std::ssize(sorted); left > 0; left /= 2) {
      const int64_t step = (left + 1) / 2;
      for (size_t i = 0; i < some.size(); ++i)
        places[i] += step & -int64_t{is_before(sorted[places[i] + step - 1], some[i])};
    }
    std::copy_n(places.begin(), some.size(), found + first);
  }
}

}  // namespace

Kernel ArgSortKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  return VisitDType(site.operands[0].dtype, [&]<typename T>() -> Kernel {
    if constexpr (std::is_arithmetic_v<T>) {
      if (shape.length >= kLeastForDigits && std::in_range<KeyOf<T>>(shape.length))
        return ArgSortByDigits<T>(shape, site.flag(1));
    }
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
      const std::span sorted(buffers.in<T>(0), length), values(buffers.in<T>(1), count);
      const auto search = [&](auto is_before) {
        Search(sorted, values, buffers.out<int64_t>(), is_before);
      };
      right ? search([](const T& x, const T& value) { return !Below(value, x); })
            : search([](const T& x, const T& value) { return Below(x, value); });
    }};
  });
}

}  // namespace tributary
