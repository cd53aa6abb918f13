#ifndef TRIBUTARY_COMPILER_FRONTEND_CALLS_MEMOIZED_CALLS_H_
#define TRIBUTARY_COMPILER_FRONTEND_CALLS_MEMOIZED_CALLS_H_

#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "compiler/frontend/values/store.h"
#include "compiler/frontend/values/tree_template.h"

namespace tributary::frontend {

// Calls the program's functions. A call is traced in place, unless a large function is called again
// in the same way. Then it is traced once more, into a shared function, which that call and all
// later ones use. So the compiler's work follows the source, and not the tree of its calls.
//
// Nothing else may tell the two apart. A function is not shared if it changes anything outside
// itself, returns a container that it did not make, closes over a run-time value, or uses a placed
// one.
class MemoizedCalls {
 public:
  explicit MemoizedCalls(Interpreter& in) : in_(in) {}

  // `callee` is a Function, and `arguments` has a value for each of its parameters.
  Object Call(const Object& callee, const Objects& arguments);
  // Says that the calls under way depend on more than their arguments and the cells that they read,
  // as a random draw does.
  void Forbid() { ++forbidden_; }

 private:
  class Pattern;

  struct Memo {
    ir::Expr function;
    std::vector<int> inputs;  // The holes of the arguments that it takes.
    TreeTemplate result;
    // For each hole of the result: its place among the arguments' holes and then the outputs.
    std::vector<int> sources;
    Changes read;
  };

  // What is known of one way to call one function.
  struct Specialisation {
    Objects held;        // So that no other object takes an address that is in the key.
    std::string result;  // The pattern of what it returned in place. Empty if it cannot be memo.
    std::optional<Memo> memo;
  };

  Object CallInPlace(const Object& callee, const Objects& arguments);
  // Empty if the function cannot be shared.
  std::optional<Memo> Memoize(const Function& function, const TreeTemplate& arguments,
                              const Pattern& pattern, const std::string& expected);
  Object CallMemoized(const Memo& memo, const TreeTemplate& arguments);

  Interpreter& in_;
  absl::flat_hash_set<const Function*> large_;
  absl::node_hash_map<std::string, Specialisation> known_;
  int64_t forbidden_ = 0;
};

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_CALLS_MEMOIZED_CALLS_H_
