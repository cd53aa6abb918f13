#ifndef TRIBUTARY_COMPILER_FRONTEND_CALLS_ROW_ALIGNMENT_H_
#define TRIBUTARY_COMPILER_FRONTEND_CALLS_ROW_ALIGNMENT_H_

#include <span>

#include "compiler/frontend/values/object.h"
#include "compiler/ir/analysis.h"

namespace tributary::frontend {

// Refuses, in losses and metrics, an element-wise op between shapes such as [n, 1] and [n].
// Broadcasting pairs each row with every other there, and the mean of the result looks like the
// loss or the accuracy that was meant.
class RowAlignment {
 public:
  explicit RowAlignment(Interpreter& in) : in_(in) {}

  // Records that the program made `result` by adding an axis to `source`, as `source[:, None]`
  // does.
  void NoteNewAxis(const Tensor& source, const Tensor& result);

  // Throws if `op` is element-wise and would broadcast the rows of one operand against another's.
  void Check(const Op& op, std::span<const Tensor> operands) const;

 private:
  bool IsDeliberate(const Op& op, const Tensor& column, const Tensor& other) const;

  Interpreter& in_;
  ir::ExprMap<ir::Expr> sources_;  // Maps each recorded array to the one that it was made from.
};

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_CALLS_ROW_ALIGNMENT_H_
