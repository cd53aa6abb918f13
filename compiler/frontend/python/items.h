#ifndef TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITEMS_H_
#define TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITEMS_H_

#include <array>

#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// `object[index]`
Object GetItem(Interpreter& in, const Object& object, const Object& index);
// `object[index] = value`
void SetItem(Interpreter& in, const Object& object, const Object& index, const Object& value);

// `entries.update(source)`, from a dict or from pairs.
void Update(Interpreter& in, Entries& entries, const Object& source);

// The value under `key`, which may be known only at run time, or else what `missing` gives.
Object LookUp(Interpreter& in, const Entries& entries, const Object& key,
              absl::FunctionRef<Object()> missing);
// From a start, a stop and a step, each of which may be absent.
SliceIndex MakeSlice(const std::array<Object, 3>& bounds);

// What stands between an array's brackets.
std::vector<Index> ToIndices(const Object& index);

// A constant index of `size` items, counted from the front. Throws if it is out of range.
size_t Position(const Object& index, size_t size);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITEMS_H_
