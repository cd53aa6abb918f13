#ifndef TRIBUTARY_EXECUTORS_CUDA_SIDE_BY_SIDE_H_
#define TRIBUTARY_EXECUTORS_CUDA_SIDE_BY_SIDE_H_

#include <functional>
#include <vector>

#include "compiler/ir/expr.h"
#include "executors/cpu/local_function.h"
#include "executors/cuda/device.h"

// Runs plain tensor code on a card, outside any job, so that it can be compared with the CPU.
namespace tributary::cuda {

using TensorCode = std::function<Tensors(const Tensors&)>;

// Returns `code` as a local function of arrays with these specs. Throws an Error.
ir::Expr TraceCode(const std::vector<TensorSpec>& specs, const TensorCode& code);

// Calls the function on each set of arguments, as the clients of one subround, and returns their
// results on the host. Throws the Error of the first client that fails.
std::vector<Tensors> CallSideBySide(const Device& device, const LocalFunction& function,
                                    const std::vector<Tensors>& clients, JobContext job = {});

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_SIDE_BY_SIDE_H_
