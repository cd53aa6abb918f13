#ifndef TRIBUTARY_EXECUTORS_CUDA_LOWERING_KERNEL_TEXT_H_
#define TRIBUTARY_EXECUTORS_CUDA_LOWERING_KERNEL_TEXT_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "executors/cuda/lowering/stretch_builder.h"

namespace tributary::cuda {

// The C++ type of an element in the kernels.
std::string_view TypeName(DType dtype);

// `function(arguments...)` and `type{fields...}`.
std::string CallText(std::string_view function, std::initializer_list<std::string_view> arguments);
std::string StructText(std::string_view type, std::initializer_list<std::string_view> fields);

inline int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Writes the source of one kernel, which calls the templates of executors/cuda/kernels/. Most
// methods return an expression. Every size is an argument and not part of the text, so one compiled
// kernel serves many shapes. No text of a program's gets into it.
class KernelText {
 public:
  explicit KernelText(StretchBuilder& builder) : builder_(builder) {}

  std::string Int(int64_t value);
  std::string Long(int64_t value);
  std::string Divisor(int64_t value);
  // The size of an operand's axis, which for the first may be each lane's own.
  std::string Length(const OpUse& use, int operand, int axis);
  std::string Guard(const OpUse& use);

  // These three are Spans: of a node that is not fused, of scratch, and of the kernel's result.
  std::string Memory(int node);
  std::string Scratch(StretchBuilder::Buffer buffer, std::string_view type, int64_t count,
                      bool writes);
  std::string Result();

  // A lambda that returns what `body` does. Only inside one may elements be read or computed.
  std::string Lambda(std::string_view parameters, absl::FunctionRef<std::string()> body);
  // The element of a node at a position, which is computed here if the node is fused. A position
  // named `i` must be the one of the result that the thread writes.
  std::string Read(int node, const std::string& position);
  std::string Compute(int node, const std::string& position);
  // A lambda from a position to Read of it.
  std::string Reader(int node);
  // A lambda from a position and the anchor's `total` there to the kernel's result. `value` gets
  // the anchor's element from that total.
  std::string Finish(std::string_view value = "total");

  // Turns a row-major position in `dims` into a sum of its indices times `strides`.
  std::string Strided(const std::string& position, const Dims& dims, const Dims& strides);

  // Each of these adds the launch. The second calls Loop.
  void End(int64_t blocks, int threads, std::string_view statement);
  void EndLoop(int64_t count, std::string_view element, std::string_view out,
               std::string_view place = "InOrder()", std::string_view prefix = "");

 private:
  struct Scope {
    std::string statements;
    absl::flat_hash_map<std::pair<int, std::string>, std::string> elements;
  };

  std::string AddWord(Word value);
  std::string Cell(int column);
  std::string Let(std::string_view type, std::string_view value);
  std::string Span(StretchBuilder::Buffer buffer, std::string_view type, bool is_in_step,
                   absl::FunctionRef<std::string()> count);
  std::string SpanOf(int node, bool is_in_step);

  StretchBuilder& builder_;
  std::vector<Word> words_;
  std::vector<StretchBuilder::Access> accesses_;
  std::string declarations_;
  std::vector<Scope> scopes_;
  int variables_ = 0;
  std::string anchor_value_;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LOWERING_KERNEL_TEXT_H_
