#ifndef TRIBUTARY_EXECUTORS_PLAN_ROW_WORK_H_
#define TRIBUTARY_EXECUTORS_PLAN_ROW_WORK_H_

#include <span>

#include "executors/plan/schedule.h"

// Runs the calls that an embedding's table goes through on only the rows that differ from a
// background: its lookup, its step of descent, its difference from where it began, and weighted
// sums of those. The results have the bits of the dense calls. tensor/sparse_rows.h has the format.
namespace tributary::plan {

// Whether a value is large enough, and has long enough rows of floats, to be worth that.
bool IsTable(const TensorSpec& spec);

// One call of a kernel, some of whose operands are tables.
struct RowCall {
  const KernelCall& call;
  // For each operand, its tensor if it is a table, and otherwise null.
  std::span<const Tensor* const> tables;
  // The addresses of the other operands, and scratch. Only a kTake has an output here.
  Buffers buffers;
  // Of a kTake, the number of rows that it takes. Of a kUpdate, the number that it adds.
  int64_t indices;
  // The operand whose tensor the result has taken over, or -1.
  int overwritten = -1;
};

// Each returns false, and changes nothing, if the call must be run on all the rows instead.
bool TakeSparseRows(const RowCall& call);
bool ComputeSparseRows(const RowCall& call, Tensor& result);

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_ROW_WORK_H_
