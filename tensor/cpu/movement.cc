#include "tensor/cpu/movement.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/strided.h"

namespace tributary {
namespace {

Kernel Reading(StridedReader reader, int64_t size) {
  return {[reader = std::move(reader), size](const Buffers& buffers) {
    reader.Read(buffers.inputs[0], 0, size, buffers.output);
  }};
}

int64_t Position(int64_t index, int64_t size) {
  return index >= 0 && index < size ? index : CheckedIndex(index, size);
}

// Calls `visit(place, first index, count)` for each run of checked indices that rise by one, as a
// slice's do.
template <typename Visit>
void ForEachRun(std::span<const int64_t> indices, int64_t size, const Visit& visit) {
  for (int64_t at = 0; at < std::ssize(indices);) {
    const int64_t first = Position(indices[at], size);
    const int64_t most = std::min(std::ssize(indices) - at, size - first);
    int64_t count = 1;
    while (count < most && indices[at + count] == first + count) ++count;
    visit(at, first, count);
    at += count;
  }
}

template <typename T>
void AddOnto(T* to, const T* from, int64_t count) {
  if constexpr (scalar::Number<T>) {
    for (int64_t i = 0; i < count; ++i) to[i] = scalar::Add(to[i], from[i]);
  }
}

// Rows that are visited together stay in the cache from one run to the next.
int64_t RowsAtOnce(const AroundAxis& shape) {
  constexpr int64_t kElements = 1 << 15;
  return std::max<int64_t>(kElements / std::max<int64_t>(shape.length * shape.inner, 1), 1);
}

// Calls `visit(offset in the array, offset in the picked elements, count)` for all that the indices
// pick along the middle axis. In each row it goes in their order.
template <typename Visit>
void ForEachPick(const AroundAxis& shape, std::span<const int64_t> indices, const Visit& visit) {
  const int64_t step = RowsAtOnce(shape), picked = std::ssize(indices);
  // In one line of single elements, looking for runs would cost more than it saves.
  if (shape.outer == 1 && shape.inner == 1) {
    for (int64_t at = 0; at < picked; ++at) visit(Position(indices[at], shape.length), at, 1);
    return;
  }
  for (int64_t begin = 0; begin < shape.outer; begin += step) {
    const int64_t end = std::min(begin + step, shape.outer);
    ForEachRun(indices, shape.length, [&, shape](int64_t at, int64_t first, int64_t count) {
      for (int64_t row = begin; row < end; ++row) {
        visit((row * shape.length + first) * shape.inner, (row * picked + at) * shape.inner,
              count * shape.inner);
      }
    });
  }
}

}  // namespace

int64_t CheckedIndex(int64_t index, int64_t size, bool wrap) {
  if (index >= size || (index < 0 && (!wrap || size <= 0 || index + size < 0))) {
    throw Error("index", "index ", index, " is out of range for a dimension of size ", size);
  }
  return index < 0 ? index + size : index;
}

Kernel BroadcastKernel(const OpSite& site) {
  return Reading(StridedReader::Broadcasting(site.operands[0], site.result.dims),
                 site.result.size());
}

Kernel PermuteKernel(const OpSite& site) {
  const Dims own = RowMajorStrides(site.dims(0));
  Dims strides;
  for (const int64_t axis : site.ints(0)) strides.push_back(own[axis]);
  return Reading({site.result.dtype, site.result.dims, strides}, site.result.size());
}

Kernel ConcatKernel(const OpSite& site) {
  const AroundAxis shape(site.result.dims, site.integer(0));
  std::vector<int64_t> runs;
  runs.reserve(site.operands.size());
  for (const TensorSpec& operand : site.operands) runs.push_back(operand.size() / shape.outer);
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[shape, runs](const Buffers& buffers) {
      T* out = buffers.out<T>();
      for (int64_t row = 0; row < shape.outer; ++row) {
        for (size_t i = 0; i < runs.size(); ++i) {
          out = std::copy_n(buffers.in<T>(i) + row * runs[i], runs[i], out);
        }
      }
    }};
  });
}

Kernel NarrowKernel(const OpSite& site) {
  const int64_t axis = site.integer(0);
  const int64_t count = site.sizes[0];
  const int64_t step = count > 1 ? site.integer(1) : 1;
  const AroundAxis shape(site.dims(0), axis);
  Dims strides = RowMajorStrides(site.dims(0));
  strides[axis] *= step;
  return {[=, reader = StridedReader(site.result.dtype, site.result.dims, strides),
           size = site.result.size(), width = Width(site.result.dtype)](const Buffers& buffers) {
    const int64_t start = CheckedIndex(*buffers.in<int64_t>(1), shape.length, false);
    CheckedIndex(start + (count - 1) * step, shape.length, false);
    reader.Read(buffers.in<std::byte>(0) + start * shape.inner * width, 0, size, buffers.output);
  }};
}

Kernel TakeKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  const int64_t count = site.operands[1].size();
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[shape, count](const Buffers& buffers) {
      const T* const in = buffers.in<T>(0);
      T* const out = buffers.out<T>();
      ForEachPick(
          shape, std::span(buffers.in<int64_t>(1), count),
          [=](int64_t from, int64_t to, int64_t size) { std::copy_n(in + from, size, out + to); });
    }};
  });
}

Kernel ScatterKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  const int64_t count = site.operands[1].size();
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[shape, count, add = site.flag(1)](const Buffers& buffers) {
      const int64_t row_size = shape.length * shape.inner;
      if (buffers.in<T>(0) != buffers.out<T>()) {
        std::copy_n(buffers.in<T>(0), shape.outer * row_size, buffers.out<T>());
      }
      const T* const values = buffers.in<T>(2);
      T* const out = buffers.out<T>();
      ForEachPick(shape, std::span(buffers.in<int64_t>(1), count),
                  [=](int64_t to, int64_t from, int64_t size) {
                    if (add) return AddOnto(out + to, values + from, size);
                    std::copy_n(values + from, size, out + to);
                  });
    }};
  });
}

Kernel NonzeroKernel(const OpSite& site) {
  return {[size = site.operands[0].size(), count = site.sizes[0]](const Buffers& buffers) {
    int64_t found = 0;
    for (int64_t i = 0; i < size && found < count; ++i) {
      if (buffers.in<bool>(0)[i]) buffers.out<int64_t>()[found++] = i;
    }
    if (found < count) throw Error("shape", "the mask has fewer than ", count, " true elements");
  }};
}

}  // namespace tributary
