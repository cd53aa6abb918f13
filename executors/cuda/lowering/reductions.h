#ifndef TRIBUTARY_EXECUTORS_CUDA_LOWERING_REDUCTIONS_H_
#define TRIBUTARY_EXECUTORS_CUDA_LOWERING_REDUCTIONS_H_

#include <cstdint>
#include <functional>
#include <string>

#include "executors/cuda/lowering/kernel_text.h"

namespace tributary::cuda {

// Writes an expression into whichever kernel needs it.
using Writer = std::function<std::string(KernelText&)>;

// Lines that are each reduced to one element of the anchor.
struct LineReduction {
  // A struct of kernels/reduce.h, and the type and size of its totals.
  std::string op, type;
  int64_t total_bytes;
  int64_t lines, length;
  // Whether a line's elements lie together in memory, rather than those of neighbouring lines.
  bool is_along;
  // A callable from (line, k) to an element, and one from a line to its position in the anchor.
  Writer term;
  Writer place = [](KernelText&) { return "InOrder()"; };
  std::string value = "total";  // See KernelText::Finish.
};

LineReduction SumOf(DType dtype, int64_t lines, int64_t length, bool is_along);

// Adds the launches that compute the builder's anchor, and the ops that follow it.
void AddReduction(StretchBuilder& builder, const LineReduction& reduction);

// The same where `parts` has the totals of each line's parts, as an array of [length, lines].
void AddReductionOfParts(StretchBuilder& builder, LineReduction reduction,
                         StretchBuilder::Buffer parts);

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LOWERING_REDUCTIONS_H_
