#include "compiler/frontend/values/store.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compiler/frontend/python/left_out.h"

namespace tributary::frontend {
namespace {

void RequireChangeable(const Cell& cell, std::string_view what) {
  if (!cell.frozen()) return;
  throw Error("mutation", what,
              " cannot be changed: after a run-time branch or loop, or in a list that grows in "
              "one, it is not known which other names refer to it")
      .Help("change a copy, made with list(x) or dict(x)");
}

}  // namespace

Cell::Cell(Store& store, Object value, std::string_view name)
    : store_(store),
      registration_(store.cells_.insert(store.cells_.end(), this)),
      birth_(store.births_++),
      value_(std::move(value)),
      name_(name) {}

Cell::~Cell() { store_.cells_.erase(registration_); }

const Object& Cell::value() {
  if (store_.reads_ != nullptr) store_.reads_->Add(shared_from_this(), value_);
  return value_;
}

Store::Reads::Reads(Store& store)
    : store_(store), outer_(std::exchange(store.reads_, this)), start_(store.now()) {}

Store::Reads::~Reads() {
  store_.reads_ = outer_;
  if (outer_ == nullptr) return;
  for (const auto& [cell, value] : cells_) outer_->Add(cell, value);
}

void Store::Reads::Add(const CellPtr& cell, const Object& value) {
  if (cell->birth() < start_) cells_.try_emplace(cell, value);
}

Store::Region::Region(Store& store)
    : store_(store), outer_(std::exchange(store.region_, this)), start_(store.now()) {}

Store::Region::~Region() {
  for (auto& [cell, value] : before_) cell->value_ = std::move(value);
  store_.region_ = outer_;
}

Changes Store::Region::changes() const {
  Changes changes = before_;
  for (auto& [cell, value] : changes) value = cell->value();
  return changes;
}

Store::~Store() {
  Objects contents;
  for (Cell* const cell : cells_) contents.push_back(std::exchange(cell->value_, {}));
}

void Store::Remember(const CellPtr& cell) {
  if (region_ != nullptr && cell->birth() < region_->start_)
    region_->before_.try_emplace(cell, cell->value_);
}

void Store::Write(const CellPtr& cell, Object value) {
  Remember(cell);
  cell->value_ = std::move(value);
}

void Store::Apply(const Changes& changes) {
  for (const auto& [cell, value] : changes) Write(cell, value);
}

CellPtr Store::NewListCell(Object items) {
  CellPtr cell = NewCell(std::move(items));
  cell->is_list_ = true;
  return cell;
}

void Store::Regrow(const List& list, Grown items) {
  RequireChangeable(*list.cell, "this list");
  Write(list.cell, std::move(items));
}

template <typename Kind>
Kind& Store::Contents(const CellPtr& cell, std::string_view what) {
  RequireChangeable(*cell, what);
  Usable(cell->value_, what);
  Remember(cell);
  if (!cell->value_.AsUnique<Kind>()) cell->value_ = Kind(*cell->value_.As<Kind>());
  return *cell->value_.AsUnique<Kind>();
}

template Tuple& Store::Contents(const CellPtr& cell, std::string_view what);
template Entries& Store::Contents(const CellPtr& cell, std::string_view what);

bool AreUnchanged(const Changes& cells) {
  return std::ranges::all_of(
      cells, [](const auto& entry) { return entry.first->value() == entry.second; });
}

Object Usable(const Object& value, std::string_view what) {
  if (value.As<Grown>()) {
    throw Error("not-constant", "the length of this list is known only at run time")
        .Help(kHelpForCollecting);
  }
  const auto* unusable = value.As<Unusable>();
  if (unusable == nullptr) return value;
  throw Error(unusable->code, what, " ", unusable->reason)
      .Help(unusable->help.empty() ? HelpForJoin(unusable->reason) : unusable->help);
}

}  // namespace tributary::frontend
