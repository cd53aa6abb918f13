#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_STORE_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_STORE_H_

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "compiler/frontend/values/object.h"

// Everything that a program can change lives in a cell: variables, and the contents of lists and
// dicts. To compile a run-time branch or loop, the interpreter records which cells its code writes,
// undoes those writes, and joins the outcomes. A change is therefore seen through every alias, as
// in Python.
namespace tributary::frontend {

class Store;

class Cell : public std::enable_shared_from_this<Cell> {
 public:
  Cell(Store& store, Object value, std::string_view name);
  Cell(const Cell&) = delete;
  ~Cell();

  const Object& value();
  // The name of the cell's variable, or "" if the cell holds a container's contents.
  std::string_view name() const { return name_; }
  // Cells are numbered as they are made.
  int64_t birth() const { return birth_; }

  // Forbids changes to a list or dict that aliases another on only some run-time paths, since no
  // change to it could be right on all of them.
  void Freeze() { frozen_ = true; }
  bool frozen() const { return frozen_; }
  // Whether the cell holds a list's items, and not a tuple that is some variable's value.
  bool is_list() const { return is_list_; }

 private:
  friend class Store;

  Store& store_;
  std::list<Cell*>::iterator registration_;
  int64_t birth_;
  Object value_;
  std::string_view name_;
  bool frozen_ = false;
  bool is_list_ = false;
};

struct ByBirth {
  bool operator()(const CellPtr& a, const CellPtr& b) const { return a->birth() < b->birth(); }
};
using Changes = std::map<CellPtr, Object, ByBirth>;

// Creates cells and tracks their reads and writes. It must outlive every cell.
class Store {
 public:
  // While it exists, records writes to older cells. They are undone when it ends.
  class Region {
   public:
    explicit Region(Store& store);
    Region(const Region&) = delete;
    ~Region();

    // The older cells that were written, with the values that they hold now.
    Changes changes() const;

   private:
    friend class Store;

    Store& store_;
    Region* outer_;
    int64_t start_;
    Changes before_;
  };

  // While it exists, records which older cells are read.
  class Reads {
   public:
    explicit Reads(Store& store);
    Reads(const Reads&) = delete;
    ~Reads();

    // The cells that were read, each with the value that it held when it was first read.
    const Changes& cells() const { return cells_; }

   private:
    friend class Cell;
    void Add(const CellPtr& cell, const Object& value);

    Store& store_;
    Reads* outer_;
    int64_t start_;
    Changes cells_;
  };

  Store() = default;
  Store(const Store&) = delete;
  // Empties every cell, which breaks the cycles between functions and their variables.
  ~Store();

  // `name` must outlive the cell.
  CellPtr NewCell(Object value = {}, std::string_view name = "") {
    return std::make_shared<Cell>(*this, std::move(value), name);
  }
  CellPtr NewListCell(Object items);
  Object NewList(Objects items) { return List{NewListCell(Tuple{std::move(items)})}; }
  Object NewDict(Entries entries) { return Dict{NewCell(std::move(entries))}; }

  // The number that the next cell will get as its birth().
  int64_t now() const { return births_; }

  void Write(const CellPtr& cell, Object value);
  void Apply(const Changes& changes);

  // Returns a list's or dict's contents for changing. They are valid until the store is next used.
  Objects& Edit(const List& list) { return Contents<Tuple>(list.cell, "this list").items; }
  Entries& Edit(const Dict& dict) { return Contents<Entries>(dict.cell, "this dict"); }
  // Replaces the items of a list.
  void Regrow(const List& list, Grown items);

 private:
  friend class Cell;

  void Remember(const CellPtr& cell);
  template <typename Kind>
  Kind& Contents(const CellPtr& cell, std::string_view what);

  std::list<Cell*> cells_;
  Region* region_ = nullptr;
  Reads* reads_ = nullptr;
  int64_t births_ = 0;
};

// Whether each cell still holds the value that `cells` records for it.
bool AreUnchanged(const Changes& cells);

// Returns `value`. If it is Unusable or Grown, throws its error instead, with `what` as the
// subject.
Object Usable(const Object& value, std::string_view what);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_STORE_H_
