#ifndef TRIBUTARY_COMPILER_FRONTEND_CALLS_MEMOIZED_CALLS_H_
#define TRIBUTARY_COMPILER_FRONTEND_CALLS_MEMOIZED_CALLS_H_

#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "compiler/frontend/values/store.h"
#include "compiler/frontend/values/tree_template.h"

namespace tributary::frontend {

// Calls the program's functions. A call is normally traced in place. When a large function is
// called a second time in the same way, it is traced once more into a memoized function, which that
// call and all later ones use. Compile time then grows with the source, and not with the tree of
// calls.
//
// Memoization must not change what a program does. So a function is not memoized if it changes
// anything outside itself, returns a container that it did not make, closes over a run-time value,
// or uses a placed value.
class MemoizedCalls {
 public:
  explicit MemoizedCalls(Interpreter& in) : in_(in) {}

  // `callee` is a Function, and `arguments` has a value for each of its parameters.
  Object Call(const Object& callee, const Objects& arguments);
  // Prevents memoization of the calls in progress. Call it when they depend on more than their
  // arguments and the cells that they read, as they do after a random draw.
  void Forbid() { ++forbidden_; }

 private:
  class Pattern;

  struct Memo {
    ir::Expr function;
    std::vector<int> inputs;  // Which holes of the arguments the function takes.
    TreeTemplate result;
    // For each hole of the result, its index in the list of the arguments' holes followed by the
    // function's outputs.
    std::vector<int> sources;
    Changes read;
  };

  // What is known of one way to call one function.
  struct Specialisation {
    Objects held;  // Kept alive, so that no other object can reuse an address that is in the key.
    // The pattern of the call's result when traced in place, or "" if it cannot be memoized.
    std::string result;
    std::optional<Memo> memo;
  };

  Object CallInPlace(const Object& callee, const Objects& arguments);
  // Returns nothing if the function cannot be memoized.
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
