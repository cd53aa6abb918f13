#ifndef TRIBUTARY_EXECUTORS_LOCAL_CELL_CHECK_H_
#define TRIBUTARY_EXECUTORS_LOCAL_CELL_CHECK_H_

#include "absl/functional/function_ref.h"
#include "compiler/ir/expr.h"
#include "executors/context.h"
#include "executors/value.h"
#include "secure/privacy/accountant.h"

namespace tributary {

// A site's check of how many rows are behind what one subround releases. Each method may throw an
// Error, and all but Finish are called from any thread.
class CellCheck {
 public:
  virtual ~CellCheck() = default;

  // `call` is a call of the intrinsic `cells`, and `count` runs its function for one client.
  virtual void AddDeclared(const ir::Expr& call, absl::FunctionRef<Value()> count) = 0;
  // `totals` is one client's result of a call of group_totals.
  virtual void AddGroups(const ir::Expr& call, const Value& totals) = 0;
  // A client is about to draw the sample of a private sum.
  virtual void AddSample(const Client& client, const privacy::Mechanism& step) = 0;
  // Every client has run. Nothing of the subround may leave unless this returns.
  virtual void Finish() = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_CELL_CHECK_H_
