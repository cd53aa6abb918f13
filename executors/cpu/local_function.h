#ifndef TRIBUTARY_EXECUTORS_CPU_LOCAL_FUNCTION_H_
#define TRIBUTARY_EXECUTORS_CPU_LOCAL_FUNCTION_H_

#include <memory>
#include <vector>

#include "compiler/ir/expr.h"
#include "executors/context.h"
#include "executors/value.h"

namespace tributary {

// Runs a lambda with no placed values: the code of one client, or of the server.
//
// Its tensor ops are planned for the shapes that they meet, in a bounded cache, so a loop over
// batches runs with no dispatch and no allocation from its second step on. Thread-safe: each
// concurrent call has plans and memory of its own.
class LocalFunction {
 public:
  // Throws an Error if `lambda` is past a limit once its calls are inlined.
  explicit LocalFunction(const ir::Expr& lambda);
  LocalFunction(LocalFunction&&) noexcept;
  ~LocalFunction();

  // The free variables of the lambda.
  const std::vector<ir::Expr>& captures() const;

  // `arguments` has the leaves of the parameter, then one for each capture. They must be of their
  // types. A tensor that nothing else holds may be overwritten. Throws a located Error.
  Value Call(Value arguments, const Context& context) const;

  // Frees the plans and memory that finished calls have left for later ones.
  void Release() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_CPU_LOCAL_FUNCTION_H_
