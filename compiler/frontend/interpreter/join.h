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

// Works out what each cell holds where two paths meet. A value that differs between the paths, or
// was computed inside one, needs a slot: a result of the branch, or a part of the loop's state.
class Joiner {
 public:
  struct Slot {
    ir::Expr variable;
    // The value from each path, not yet converted. It is empty if that path's value is never read.
    // For a list that grows, it may be a struct of the items.
    std::array<std::optional<ir::Expr>, 2> sources;
  };

  // Cells born from `start` on were made inside the paths. The paths' scopes must not be entered.
  // Unless `lists_may_grow`, joining throws rather than give a list a run-time length.
  Joiner(ir::Builder& builder, Store& store, int64_t start, bool lists_may_grow = true)
      : builder_(builder), store_(store), start_(start), lists_may_grow_(lists_may_grow) {}

  // Returns the joined value of each older cell that either outcome changed. A null outcome stands
  // for a path that does not reach the join.
  Changes Join(const Outcome* a, const Outcome* b);

  // Makes a slot for two values that are not in any cell.
  Tensor JoinTensors(const Tensor& a, const Tensor& b);

  const std::vector<Slot>& slots() const { return slots_; }
  // Whether joining made a cell unusable that was usable after the first path.
  bool lost_a_value() const { return lost_a_value_; }

  ir::Expr Pattern() const;
  // Emits path `side`'s values for the slots, in the current scope.
  ir::Expr Results(int side) const;

 private:
  // These throw error[type] on values that do not join. An Unset value matches any other.
  Object JoinValues(const Object& a, const Object& b);
  Objects JoinItems(const Objects* a, const Objects* b);
  Object JoinListItems(const Object& a, const Object& b);
  Object JoinEntries(const Entries* a, const Entries* b);
  CellPtr JoinContainers(const CellPtr& a, const CellPtr& b);
  ir::Expr JoinLeaves(const std::optional<ir::Expr>& a, const std::optional<ir::Expr>& b);
  Object JoinCell(const Object& a, const Object& b, bool is_list);

  ir::Builder& builder_;
  Store& store_;
  const int64_t start_;
  const bool lists_may_grow_;
  std::array<const Outcome*, 2> outcomes_{};
  std::map<std::pair<CellPtr, CellPtr>, CellPtr> containers_;
  std::vector<Slot> slots_;
  std::string name_;  // The name of the cell being joined.
  bool lost_a_value_ = false;
};

// Converts `source` to the slot's `type`, or returns a placeholder if there is no source.
ir::Expr ConvertToSlot(ir::Builder& builder, const std::optional<ir::Expr>& source,
                       const ir::Type& type);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_JOIN_H_
