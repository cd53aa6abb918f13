#include "compiler/frontend/calls/row_alignment.h"

#include <algorithm>

#include "compiler/frontend/interpreter/interpreter.h"

namespace tributary::frontend {
namespace {

bool IsTracedArray(const Tensor& x) {
  return x.rank() > 0 && !x.is_dense() && x.spec().ragged_depth == 0;
}

bool IsElementwise(const Op& op) {
  return op.family == "Arithmetic" || op.family == "Logic" || op.family == "Trigonometry" ||
         op.family == "Exponentials and special functions";
}

bool TestsEquality(const Op& op) {
  return op.name() == "equal" || op.name() == "not_equal" || op.name() == "isclose" ||
         op.name() == "allclose";
}

// Whether `column` has the shape of `other` plus axes of size one after its rows. The size of a
// batch is known only at run time, so a fixed size counts as a batch only when labels are compared.
bool AreMisaligned(const Op& op, const Tensor& column, const Tensor& other) {
  const int extra = column.rank() - other.rank();
  if (extra < 1 || !IsTracedArray(column) || !IsTracedArray(other)) return false;
  Dims expected = other.dims();
  expected.insert(expected.begin() + 1, extra, 1);
  if (column.dims() != expected || std::count(expected.begin() + 1, expected.end(), kUnknown) > 0)
    return false;
  return expected[0] == kUnknown || (expected[0] > 1 && TestsEquality(op));
}

}  // namespace

void RowAlignment::NoteNewAxis(const Tensor& source, const Tensor& result) {
  if (IsTracedArray(source) && IsTracedArray(result))
    sources_.emplace(ir::ToExpr(result), ir::ToExpr(source));
}

// `a[:, None] * b` and `a[:, None] < b` are the usual ways to ask for all pairs. A difference or an
// equality is more often a label that was reshaped to suit a prediction, unless both sides are one
// array. The result of a primitive is noted as its own source: the source writer prints
// primitives, and what it prints must compile again.
bool RowAlignment::IsDeliberate(const Op& op, const Tensor& column, const Tensor& other) const {
  const auto source = sources_.find(ir::ToExpr(column));
  if (source == sources_.end()) return false;
  return source->second == source->first || source->second == ir::ToExpr(other) ||
         !(TestsEquality(op) || op.name() == "subtract");
}

void RowAlignment::Check(const Op& op, std::span<const Tensor> operands) const {
  for (const Tensor& column : operands) {
    for (const Tensor& other : operands) {
      if (!AreMisaligned(op, column, other) || !IsElementwise(op) || in_.is_in_library() ||
          IsDeliberate(op, column, other) ||
          (in_.builder().derivatives() == 0 && !in_.phase().has_metrics)) {
        continue;
      }
      throw Error("shape", op.name(), " of ", column.spec(), " and ", other.spec(),
                  " would pair each row with every other row")
          .Help("give both one shape, as scores[:, 0] does; for all pairs, write both axes, as in ",
                "a[:, None] - b[None, :]");
    }
  }
}

}  // namespace tributary::frontend
