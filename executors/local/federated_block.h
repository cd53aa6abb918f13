#ifndef TRIBUTARY_EXECUTORS_LOCAL_FEDERATED_BLOCK_H_
#define TRIBUTARY_EXECUTORS_LOCAL_FEDERATED_BLOCK_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "compiler/ir/analysis.h"
#include "executors/cpu/local_function.h"
#include "executors/joint/joint_step.h"
#include "executors/local/shared_zero.h"

namespace tributary {

// Runs one part of a stage: its server code once, and its client code on each client of a slice.
//
// Each client runs all of its maps and is folded into every aggregation before its values are
// dropped, so memory follows the threads and not the slice. Clients run in parallel and fold in
// order. With a card they run in its lanes, so the caller must be in one. Thread-safe.
class FederatedBlock {
 public:
  struct Slice {
    std::span<const Client> clients;
    // One for each of client_inputs(). Takes a position in `clients`. Called from any thread.
    std::vector<std::function<Value(int64_t)>> inputs;
    ThreadPool* pool = nullptr;
  };

  // `bindings` are those of a verified entry point, and `outputs` are variables. A block with joint
  // steps needs `deliveries`, which counts the entry point's reveals to one party.
  FederatedBlock(std::span<const ir::Binding> bindings, std::vector<ir::Expr> outputs,
                 int* deliveries = nullptr);

  // The variables that it takes from outside.
  const std::vector<ir::Expr>& server_inputs() const { return server_inputs_; }
  const std::vector<ir::Expr>& client_inputs() const { return client_inputs_; }
  const std::vector<ir::Expr>& outputs() const { return outputs_; }

  // Takes a value for each of server_inputs(), and returns one for each of outputs(). A block with
  // only server code needs no slice. Throws a located Error, which names the client at fault.
  PlacedValues Run(std::vector<Value> inputs, const Context& context,
                   const Slice* slice = nullptr) const;

  // Calls LocalFunction::Release on all of its functions.
  void Release() const;

 private:
  class Compiler;
  class Execution;

  // Server values and per-client values are numbered apart.
  struct Slot {
    bool is_per_client;
    int index;
    // Whether a step may take the value from this input, because nothing reads it later.
    bool is_last_use = false;
    // Failing that, the leaves that it may take.
    std::vector<int> last_leaves;
  };

  // Joins the leaves of its inputs, applies the function if it has one, and gives the result to
  // its target, or one leaf to each of several.
  struct Step {
    std::vector<Slot> inputs;
    std::optional<LocalFunction> function;
    std::vector<Slot> targets;
    // The leaves of the first input that a map reads. Any other step reads them all.
    std::optional<std::vector<int>> read_leaves;
    // A step that the parties run together has this in place of a function.
    std::optional<JointStep> joint;
    // The type of the result, if only one party applies the function.
    std::optional<ir::Type> at_party;
    // A step that masks or unmasks has the number of its secure sum in place of a function.
    std::optional<int64_t> secure_sum;
    // A call of `cells` or of group_totals, whose counts a site may check.
    std::optional<ir::Expr> counted;
  };

  // The first input and the target of each step are the accumulator, except that `zero` takes none.
  struct Aggregation {
    Step zero;
    Step accumulate;
    std::optional<Step> merge;                // Only if the clients go in blocks.
    std::unique_ptr<SharedZero> shared_zero;  // It may be null.
  };

  // The work of one level. See compiler/mergeable/levels.h.
  struct Pass {
    std::vector<Step> server;
    std::vector<int> loads;  // The per-client values from before this pass that it reads.
    std::vector<Step> client;
    std::vector<Aggregation> aggregations;
    std::vector<int> saves;  // The per-client values that are read after this pass.
  };

  std::vector<ir::Expr> server_inputs_;
  std::vector<ir::Expr> client_inputs_;
  std::vector<ir::Expr> outputs_;
  // The inputs have the first slots, in order.
  std::vector<Slot> output_slots_;
  int server_slots_ = 0;
  int client_slots_ = 0;
  std::vector<Pass> passes_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_FEDERATED_BLOCK_H_
