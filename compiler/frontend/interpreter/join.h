#ifndef TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_JOIN_H_
#define TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_JOIN_H_

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/frontend/values/store.h"
#include "compiler/ir/builder.h"

namespace tributary::frontend {

// The cells as one path through a run-time branch or loop left them.
struct Outcome {
  const Object& Read(const CellPtr& cell) const;

  Changes changes;
};

// Works out what each cell holds where two paths meet. What differs between them, or was computed
// inside one, must be a result of the branch or part of the loop's state: a slot.
class Joiner {
 public:
  struct Slot {
    ir::Expr variable;
    // What each path gives it, not yet converted. Empty if that path's does not matter.
    std::array<std::optional<ir::Expr>, 2> sources;
  };

  // Cells born from `start` on were made inside the paths. The paths' scopes must not be entered.
  Joiner(ir::Builder& builder, Store& store, int64_t start)
      : builder_(builder), store_(store), start_(start) {}

  // The joined value of each older cell that either outcome changed. A null outcome is a path that
  // does not arrive here.
  Changes Join(const Outcome* a, const Outcome* b);

  // A slot for two values that are not in any cell.
  Tensor JoinTensors(const Tensor& a, const Tensor& b);

  const std::vector<Slot>& slots() const { return slots_; }
  // Whether a cell that was usable after the first path is no longer.
  bool lost_a_value() const { return lost_a_value_; }

  ir::Expr Pattern() const;
  // Emits path `side`'s values for the slots, in the current scope.
  ir::Expr Results(int side) const;

 private:
  // These throw error[type] on values that do not join. An Unset value matches any other.
  Object JoinValues(const Object& a, const Object& b);
  Objects JoinItems(const Objects* a, const Objects* b);
  Object JoinEntries(const Entries* a, const Entries* b);
  CellPtr JoinContainers(const CellPtr& a, const CellPtr& b);
  ir::Expr JoinLeaves(const std::optional<ir::Expr>& a, const std::optional<ir::Expr>& b);
  Object JoinCell(const Object& a, const Object& b);

  ir::Builder& builder_;
  Store& store_;
  const int64_t start_;
  std::array<const Outcome*, 2> outcomes_{};
  std::map<std::pair<CellPtr, CellPtr>, CellPtr> containers_;
  std::vector<Slot> slots_;
  std::string name_;  // Of the cell being joined.
  bool lost_a_value_ = false;
};

// `source` as a value of the slot type `type`, or a placeholder if there is none.
ir::Expr ConvertToSlot(const std::optional<ir::Expr>& source, const ir::Type& type);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_JOIN_H_
