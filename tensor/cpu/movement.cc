#include "tensor/cpu/movement.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"
#include "tensor/cpu/float_moves.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"

namespace tributary {
namespace {

// Strings are charged to the job of the thread that copies them.
int64_t LeastRun(DType dtype, int64_t each = 1) {
  return dtype == DType::kString ? INT64_MAX / 2 : ItemsPerTile(each);
}

// Copies `count` elements from position `first` on.
void ReadAll(const StridedReader& reader, const void* source, DType dtype, int64_t first,
             int64_t count, void* output) {
  InRuns(count, LeastRun(dtype), kBlockAlignment, [&](int64_t begin, int64_t end) {
    reader.Read(source, first + begin, end - begin,
                static_cast<std::byte*>(output) + begin * Width(dtype));
  });
}

// A kernel whose result, and each of whose first `divided` operands, has `items` equal parts.
// `copy(buffers, count)` makes that many parts of the result.
template <typename Copy>
Kernel InParts(const OpSite& site, int64_t items, size_t divided, Copy copy) {
  const DType dtype = site.result.dtype;
  if (items == 1 || dtype == DType::kString || site.result.size() < kTileElements)
    return {[items, copy = std::move(copy)](const Buffers& buffers) { copy(buffers, items); }};
  const auto bytes = [&](const TensorSpec& x) -> int64_t {
    return x.size() / items * Width(dtype);
  };
  Dims input_bytes(site.operands.size(), 0);
  std::ranges::transform(std::span(site.operands).first(divided), input_bytes.begin(), bytes);
  return InItems({items, input_bytes, bytes(site.result),
                  [copy = std::move(copy)](const Buffers& buffers, int64_t /*first*/,
                                           int64_t count) { copy(buffers, count); }});
}

// A permutation of floats that moves their last axis is many transpositions of matrices.
Kernel Transposing(const OpSite& site, int64_t items, const Dims& dims, const Dims& strides) {
  const auto across = std::ranges::find(strides, 1) - strides.begin();
  const Dims targets = RowMajorStrides(dims);
  Dims others = dims;
  others[across] = others.back() = 1;
  const int64_t rows = dims.back(), columns = dims[across], each = Product(others) / items;
  return InParts(site, items, 1, [=](const Buffers& buffers, int64_t count) {
    InRuns(count * each, ItemsPerTile(rows * columns), 1, [&](int64_t begin, int64_t end) {
      for (int64_t matrix = begin; matrix < end; ++matrix) {
        int64_t from = 0, to = 0;
        for (int64_t axis = std::ssize(dims), rest = matrix; axis-- > 0; rest /= others[axis]) {
          from += rest % others[axis] * strides[axis];
          to += rest % others[axis] * targets[axis];
        }
        TransposeFloats(buffers.in<float>(0) + from, strides.back(), buffers.out<float>() + to,
                        targets[across], rows, columns);
      }
    });
  });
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
void ForEachPick(const AroundAxis& shape, DType dtype, std::span<const int64_t> indices,
                 const Visit& visit) {
  const int64_t step = RowsAtOnce(shape), picked = std::ssize(indices);
  // In one line of single elements, looking for runs would cost more than it saves.
  if (shape.outer == 1 && shape.inner == 1) {
    for (int64_t at = 0; at < picked; ++at) visit(Position(indices[at], shape.length), at, 1);
    return;
  }
  InRuns(shape.outer, LeastRun(dtype, picked * shape.inner), 1, [&](int64_t top, int64_t bottom) {
    for (int64_t begin = top; begin < bottom; begin += step) {
      const int64_t end = std::min(begin + step, bottom);
      ForEachRun(indices, shape.length, [&, shape](int64_t at, int64_t first, int64_t count) {
        for (int64_t row = begin; row < end; ++row) {
          visit((row * shape.length + first) * shape.inner, (row * picked + at) * shape.inner,
                count * shape.inner);
        }
      });
    }
  });
}

}  // namespace

int64_t CheckedIndex(int64_t index, int64_t size, bool wrap) {
  if (index >= size || (index < 0 && (!wrap || size <= 0 || index + size < 0))) {
    throw Error("index", "index ", index, " is out of range for a dimension of size ", size);
  }
  return index < 0 ? index + size : index;
}

Kernel BroadcastKernel(const OpSite& site) {
  const DType dtype = site.result.dtype;
  const int64_t size = site.result.size();
  const auto run = [dtype,
                    reader = StridedReader::Broadcasting(site.operands[0], site.result.dims)](
                       const Buffers& buffers, int64_t first, int64_t count) {
    ReadAll(reader, buffers.inputs[0], dtype, first, count, buffers.output);
  };
  if (dtype == DType::kString || size < kTileElements)
    return {[run, size](const Buffers& buffers) { run(buffers, 0, size); }};
  return InItems({size, {0}, static_cast<int64_t>(Width(dtype)), run});
}

Kernel PermuteKernel(const OpSite& site) {
  const Dims own = RowMajorStrides(site.dims(0));
  const Dims& order = site.ints(0);
  Dims strides;
  for (const int64_t axis : order) strides.push_back(own[axis]);
  int64_t items = 1;
  for (int axis = 0; axis < std::ssize(order) && order[axis] == axis; ++axis)
    items *= site.dims(0)[axis];
  const DType dtype = site.result.dtype;
  const StridedReader reader(dtype, site.result.dims, strides);
  constexpr int64_t kLeastSide = 8;
  const Dims &dims = reader.dims(), &steps = reader.strides();
  if (dtype == DType::kFloat32 && steps.back() != 1 &&
      std::min(dims.back(), dims[std::ranges::find(steps, 1) - steps.begin()]) >= kLeastSide) {
    return Transposing(site, items, dims, steps);
  }
  return InParts(site, items, 1,
                 [=, each = site.result.size() / items](const Buffers& buffers, int64_t count) {
                   ReadAll(reader, buffers.inputs[0], dtype, 0, count * each, buffers.output);
                 });
}

Kernel ConcatKernel(const OpSite& site) {
  const AroundAxis shape(site.result.dims, site.integer(0));
  std::vector<int64_t> runs;
  runs.reserve(site.operands.size());
  for (const TensorSpec& operand : site.operands) runs.push_back(operand.size() / shape.outer);
  return VisitDType(site.result.dtype, [&]<typename T>() {
    return InParts(
        site, shape.outer, runs.size(), [shape, runs](const Buffers& buffers, int64_t count) {
          const int64_t width = shape.length * shape.inner;
          InRuns(count, LeastRun(DTypeOf<T>(), width), 1, [&](int64_t begin, int64_t end) {
            T* out = buffers.out<T>() + begin * width;
            for (int64_t row = begin; row < end; ++row) {
              for (size_t i = 0; i < runs.size(); ++i)
                out = std::copy_n(buffers.in<T>(i) + row * runs[i], runs[i], out);
            }
          });
        });
  });
}

Kernel NarrowKernel(const OpSite& site) {
  const int64_t axis = site.integer(0);
  const int64_t length = site.sizes[0];
  const int64_t step = length > 1 ? site.integer(1) : 1;
  const AroundAxis shape(site.dims(0), axis);
  Dims strides = RowMajorStrides(site.dims(0));
  strides[axis] *= step;
  const DType dtype = site.result.dtype;
  const StridedReader reader(dtype, site.result.dims, strides);
  return InParts(site, shape.outer, 1, [=](const Buffers& buffers, int64_t count) {
    const int64_t start = CheckedIndex(*buffers.in<int64_t>(1), shape.length, false);
    CheckedIndex(start + (length - 1) * step, shape.length, false);
    ReadAll(reader, buffers.in<std::byte>(0) + start * shape.inner * Width(dtype), dtype, 0,
            count * length * shape.inner, buffers.output);
  });
}

Kernel TakeKernel(const OpSite& site) {
  const AroundAxis shape(site.dims(0), site.integer(0));
  const int64_t count = site.operands[1].size();
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[shape, count](const Buffers& buffers) {
      const T* const in = buffers.in<T>(0);
      T* const out = buffers.out<T>();
      ForEachPick(
          shape, DTypeOf<T>(), std::span(buffers.in<int64_t>(1), count),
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
      ForEachPick(shape, DTypeOf<T>(), std::span(buffers.in<int64_t>(1), count),
                  [=](int64_t to, int64_t from, int64_t size) {
                    if (add) return AddOnto(out + to, values + from, size);
                    std::copy_n(values + from, size, out + to);
                  });
    }};
  });
}

Kernel NonzeroKernel(const OpSite& site) {
  return {[size = site.operands[0].size(), count = site.sizes[0]](const Buffers& buffers) {
    const bool* const mask = buffers.in<bool>(0);
    auto* const positions = buffers.out<int64_t>();
    int64_t found = 0;
    for (int64_t i = 0; i < size && found < count; ++i) {
      // A branch here would be mispredicted for a mask without a pattern.
      positions[found] = i;
      found += mask[i];
    }
    if (found < count) throw Error("shape", "the mask has fewer than ", count, " true elements");
  }};
}

}  // namespace tributary
