#ifndef TRIBUTARY_TENSOR_CPU_REGISTER_LOOP_H_
#define TRIBUTARY_TENSOR_CPU_REGISTER_LOOP_H_

#include <cstdint>
#include <optional>
#include <span>

#include "tensor/cpu/kernel.h"

namespace tributary {

// One step of a loop over float32 whose running value stays in registers, a block at a time. The
// loop goes along several runs of elements. In a register, a condition is lanes of all ones or
// zeros.
struct Instruction {
  enum Code : uint8_t {
    kLoad,
    kStore,
    // These two read and write booleans.
    kLoadCondition,
    kStoreCondition,
    // It applies `kernel` to the running value, by way of `memory`.
    kCall,
    // These two also take the operand of the instruction after them. kAddProduct rounds twice.
    kAddProduct,
    kSelect,
    kFirstOp,
  };
  // No instruction set has more elements in a block.
  static constexpr int64_t kBlock = 192;

  int code;
  SpanKernel kernel = nullptr;
  // In each run the other operand starts at `memory`, plus that run's offset in elements.
  void* memory = nullptr;
  const int64_t* offsets = nullptr;
  // It is one number for the whole run, or a block that every block reuses, or else `advances`.
  bool is_number = false;
  bool advances = false;
};

// The instruction that gives the same bits as `kernel`, with the running value as argument number
// `argument`. Returns nothing if there is none but kCall.
std::optional<int> FindCode(SpanKernel kernel, int argument);
void RunInstructions(std::span<const Instruction> program, int64_t runs, int64_t length);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_REGISTER_LOOP_H_
