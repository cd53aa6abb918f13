#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITEMS_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITEMS_H_

#include <array>

#include "compiler/frontend/values/value.h"

namespace tributary::frontend {

// `object[index]`
Value GetItem(Interpreter& in, const Value& object, const Value& index);
// `object[index] = value`
void SetItem(Interpreter& in, const Value& object, const Value& index, const Value& value);

// `entries.update(source)`, from a dict or from pairs.
void Update(Interpreter& in, Entries& entries, const Value& source);

// The value under `key`, which may be known only at run time, or else what `missing` gives.
Value LookUp(Interpreter& in, const Entries& entries, const Value& key,
             absl::FunctionRef<Value()> missing);
// From a start, a stop and a step, each of which may be absent.
SliceIndex MakeSlice(const std::array<Value, 3>& bounds);

// What stands between an array's brackets.
std::vector<Index> ToIndices(const Value& index);

// A constant index of `size` items, counted from the front. Throws if it is out of range.
size_t Position(const Value& index, size_t size);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITEMS_H_
