#ifndef TRIBUTARY_TENSOR_CPU_KERNEL_H_
#define TRIBUTARY_TENSOR_CPU_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tensor/storage/spec.h"

namespace tributary {

// An argument of a primitive op that is fixed when the program is compiled.
using Attribute = std::variant<bool, int64_t, Dims, DType, std::string>;
using Attributes = std::vector<Attribute>;

// One use of a primitive op, as its type rule and its kernel see it.
struct OpSite {
  // The operands whose elements the kernel reads.
  std::vector<TensorSpec> operands;
  // The values of the operands after those, which give sizes. One that is not yet known is
  // kUnknown.
  Dims sizes;
  Attributes attributes;
  // What the type rule returned.
  TensorSpec result;

  const Dims& dims(int operand) const { return operands[operand].dims; }
  bool flag(int attribute) const { return std::get<bool>(attributes[attribute]); }
  int64_t integer(int attribute) const { return std::get<int64_t>(attributes[attribute]); }
  const Dims& ints(int attribute) const { return std::get<Dims>(attributes[attribute]); }
  DType dtype(int attribute) const { return std::get<DType>(attributes[attribute]); }
  const std::string& text(int attribute) const {
    return std::get<std::string>(attributes[attribute]);
  }
};

// The memory of one call of a kernel.
struct Buffers {
  const void* const* inputs;
  void* output;
  std::byte* scratch;

  template <typename T>
  const T* in(int operand) const {
    return static_cast<const T*>(inputs[operand]);
  }
  template <typename T>
  T* out() const {
    return static_cast<T*>(output);
  }
};

struct ItemWork;

// An op made ready for one site whose dimensions are all known and whose result is not empty.
// `run` allocates no tensors, and throws an Error on elements that it cannot accept.
struct Kernel {
  std::function<void(const Buffers&)> run;
  size_t scratch_bytes = 0;
  // If this is set, the same work can also be done a few items at a time. See tiling.h.
  std::shared_ptr<const ItemWork> work;
};

// An element-wise op on `count` contiguous elements of each operand. The output may be one of the
// inputs. An element's result never depends on its position.
using SpanKernel = void (*)(const void* const* inputs, void* output, int64_t count);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_KERNEL_H_
