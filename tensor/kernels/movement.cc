#include "tensor/kernels/movement.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "tensor/kernels/scalar_math.h"
#include "tensor/kernels/strided.h"

namespace tributary {
namespace {

Kernel Reading(StridedReader reader, int64_t size) {
  return {[reader = std::move(reader), size](const Buffers& buffers) {
    reader.Read(buffers.inputs[0], 0, size, buffers.output);
  }};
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
      T* out = buffers.out<T>();
      for (int64_t row = 0; row < shape.outer; ++row) {
        const T* const in = buffers.in<T>(0) + row * shape.length * shape.inner;
        for (const int64_t index : std::span(buffers.in<int64_t>(1), count)) {
          out = std::copy_n(in + CheckedIndex(index, shape.length) * shape.inner, shape.inner, out);
        }
      }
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
      const T* values = buffers.in<T>(2);
      for (int64_t row = 0; row < shape.outer; ++row) {
        for (const int64_t index : std::span(buffers.in<int64_t>(1), count)) {
          T* const out =
              buffers.out<T>() + row * row_size + CheckedIndex(index, shape.length) * shape.inner;
          if (!add) {
            std::copy_n(values, shape.inner, out);
          } else if constexpr (scalar::Number<T>) {
            for (int64_t i = 0; i < shape.inner; ++i) out[i] = scalar::Add(out[i], values[i]);
          }
          values += shape.inner;
        }
      }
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
