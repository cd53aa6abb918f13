#ifndef TRIBUTARY_COMPILER_MERGEABLE_ENTRY_H_
#define TRIBUTARY_COMPILER_MERGEABLE_ENTRY_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/expr.h"

namespace tributary::ir {

// The entry points of a process. `initialize` returns the first state, and `step` returns a pair of
// the next state and metrics.
inline constexpr std::string_view kInitialize = "initialize";
inline constexpr std::string_view kStep = "step";
// Like `step`, this entry point takes the state as its first parameter.
inline constexpr std::string_view kEvaluate = "evaluate";

// One exchange between the server and a cohort. Its parts are lists of bindings that share
// variables with the rest of their entry point. What crosses the network is derived from their free
// variables, so a program does not declare it and cannot misdeclare it.
struct Stage {
  std::vector<Binding> prepare;      // At the server.
  std::vector<Binding> up_to_merge;  // On each slice of the cohort.
  Expr partial;                      // The variable, of type U@SERVER, that a slice returns.
  Expr merge;                        // A local lambda from <U,U> to R.
  Expr merged;                       // The variable, of type R@SERVER, that the fold is bound to.
  std::vector<Binding> after_merge;  // At the server.
};

// The variables that cross a boundary in one stage.
struct Traffic {
  std::vector<Expr> sent;  // Server values that up_to_merge uses.
  // Per-client values that it uses: arguments, or values that an earlier stage kept.
  std::vector<Expr> held;
  std::vector<Expr> kept;      // Per-client values that stay with their holder for a later stage.
  std::vector<Expr> stored;    // Per-client values of the next state, which stay with their holder.
  std::vector<Expr> released;  // The other per-client values in the entry point's result.
  // Whether the stage's clients are parties that compute together. Each is then a slice of its own.
  bool is_joint = false;
  // Whether the stage has secure sums.
  bool is_masked = false;
};

// A computation that a job can run, as a chain of stages. The constructor verifies it.
class Entry {
 public:
  struct Parameter {
    std::string name;
    Expr pattern;
  };

  struct Parts {
    std::string name;
    std::vector<Parameter> parameters;
    std::vector<Stage> stages;
    std::vector<Binding> finish;  // At the server, after every stage.
    Expr result;
  };

  // Throws an Error unless the parts are well scoped, each stage is a mergeable form, and every
  // binding can run where it stands.
  explicit Entry(Parts parts);

  const std::string& name() const { return parts_.name; }
  const std::vector<Parameter>& parameters() const { return parts_.parameters; }
  const std::vector<Stage>& stages() const { return parts_.stages; }
  const std::vector<Binding>& finish() const { return parts_.finish; }
  const Expr& result() const { return parts_.result; }
  const Traffic& traffic(size_t stage) const { return traffic_[stage]; }

  // Returns the entry point as one lambda that treats the cohort as one slice. Analyses use this.
  Expr AsLambda() const;

 private:
  Parts parts_;
  std::vector<Traffic> traffic_;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_ENTRY_H_
