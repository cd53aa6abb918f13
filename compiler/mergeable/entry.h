#ifndef TRIBUTARY_COMPILER_MERGEABLE_ENTRY_H_
#define TRIBUTARY_COMPILER_MERGEABLE_ENTRY_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/expr.h"

namespace tributary::ir {

// The entry points that give a process its state: all of one's result, and the first half of the
// other's.
inline constexpr std::string_view kInitialize = "initialize";
inline constexpr std::string_view kStep = "step";
// Like step, it takes the state first.
inline constexpr std::string_view kEvaluate = "evaluate";

// One exchange between the server and a cohort. The parts are runs of bindings that share
// variables with the rest of their entry point, so what crosses the network is not declared, and
// cannot be misdeclared: it is their free variables.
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
  std::vector<Expr> sent;      // Server values that up_to_merge uses.
  std::vector<Expr> held;      // Per-client values that it uses: arguments, or kept by a stage.
  std::vector<Expr> kept;      // Per-client values that it leaves with their holder, for later.
  std::vector<Expr> stored;    // Per-client values of the next state, which stay with their holder.
  std::vector<Expr> released;  // The other per-client values in the entry point's result.
  // Whether its clients are parties that compute together. Each is then a slice of its own.
  bool is_joint = false;
  // Whether it has secure sums.
  bool is_masked = false;
};

// A computation that a job can run, as a chain of stages. One that exists has been verified.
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

  // The whole of it as one lambda, on a cohort in one slice. For analysis.
  Expr AsLambda() const;

 private:
  Parts parts_;
  std::vector<Traffic> traffic_;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_ENTRY_H_
