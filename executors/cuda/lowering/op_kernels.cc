#include "executors/cuda/lowering/op_kernels.h"

#include "tensor/ops/op_table.h"

namespace tributary::cuda {

const OpKernels& OpKernels::Get() {
  static const OpKernels* const all = [] {
    auto* const table = new OpKernels;
    for (const auto add : {AddElementwiseKernels, AddMovementKernels, AddReductionKernels,
                           AddProductKernels, AddWindowKernels, AddRecurrentKernels}) {
      add(*table);
    }
    return table;
  }();
  return *all;
}

const OpKernel* OpKernels::Find(const Op& op) const {
  const auto found = kernels_.find(&op);
  return found == kernels_.end() ? nullptr : &found->second;
}

void OpKernels::Add(std::initializer_list<std::string_view> names, const OpKernel& kernel) {
  for (const std::string_view name : names) kernels_.emplace(&OpTable::Get().At(name), kernel);
}

}  // namespace tributary::cuda
