#ifndef TRIBUTARY_EXECUTORS_JOINT_JOINT_STEP_H_
#define TRIBUTARY_EXECUTORS_JOINT_JOINT_STEP_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/expr.h"
#include "executors/context.h"
#include "executors/cpu/local_function.h"
#include "executors/value.h"

namespace tributary {

// Calls a function of secrets, whose arguments keep their masks for as long as it runs.
Value CallOnInputs(const LocalFunction& function, Value leaves, const Context& context);

// A call of one of the intrinsics that parties run together, on this thread's secret::Session.
// compiler/ir/secrets.h has their types. Thread-safe.
class JointStep {
 public:
  // `number` counts the entry point's reveals to one party, from 1.
  JointStep(const ir::Expr& call, int number);

  // The variables whose leaves Run takes, one after another.
  const std::vector<ir::Expr>& inputs() const { return inputs_; }

  // Gives the leaves of the result. `context` is that of this party. Throws a located Error.
  Value Run(Value leaves, const Context& context) const;

 private:
  Value Share(const Value& own, const Context& context) const;
  Value Compute(Value leaves, const Context& context) const;
  Value RevealToOne(const Value& leaves, const Context& context) const;
  // Whether this party is the one that shares its value, or to whom the secret is revealed.
  bool IsChosen(const Context& context) const;
  int OnlyOne(const std::vector<bool>& claims) const;

  ir::Expr call_;
  ir::IntrinsicId id_;
  int number_;
  std::vector<ir::Expr> inputs_;
  std::optional<LocalFunction> function_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_JOINT_STEP_H_
