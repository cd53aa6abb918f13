#ifndef TRIBUTARY_TENSOR_CPU_ONEDNN_H_
#define TRIBUTARY_TENSOR_CPU_ONEDNN_H_

#include <functional>
#include <vector>

#include "oneapi/dnnl/dnnl.hpp"
#include "tensor/cpu/kernel.h"

// Only kernels include this header.
namespace tributary::onednn {

// An operand or the result of a primitive: its role, and its layout in our memory.
struct Argument {
  int role;
  dnnl::memory::desc layout;
};

// Requires a floating dtype of up to 32 bits.
dnnl::memory::data_type DataType(DType dtype);
// Whether the processor can multiply floats of this 16-bit dtype, and oneDNN may have it do so.
bool HasInstructionsFor(DType dtype);

// Row-major float32.
dnnl::memory::desc Plain(const Dims& dims);
// float32 in whichever layout the primitive runs fastest on.
dnnl::memory::desc AnyLayout(const Dims& dims);

using Describe =
    std::function<dnnl::primitive_desc(const dnnl::engine&, const dnnl::primitive_attr&)>;

// A single-threaded kernel that runs the primitive from `describe`, converting its inputs and its
// output through scratch memory where the primitive wants other layouts than ours. Several
// threads may call it at once.
Kernel MakeKernel(const Describe& describe, const std::vector<Argument>& inputs,
                  const Argument& output);

// A matrix whose stored rows are `stride` elements apart.
struct Factor {
  const float* elements;
  bool is_transposed;
  int64_t stride;
};
struct Sum {
  float* elements;
  int64_t stride;
  bool accumulates = false;
};
// c = a b, or c += a b, single-threaded, for sizes that change too often to make a primitive for
// each.
void Gemm(Factor a, Factor b, Sum c, int64_t m, int64_t k, int64_t n);

}  // namespace tributary::onednn

#endif  // TRIBUTARY_TENSOR_CPU_ONEDNN_H_
