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

// Returns the value under `key`, or the result of `missing` if there is none. The key may be known
// only at run time.
Object LookUp(Interpreter& in, const Entries& entries, const Object& key,
              absl::FunctionRef<Object()> missing);
// Makes a slice from a start, a stop and a step, each of which may be absent.
SliceIndex MakeSlice(const std::array<Object, 3>& bounds);

// Converts the subscript of an array to a list of indices.
std::vector<Index> ToIndices(const Object& index);

// Resolves a constant index into `size` items to a non-negative one. Throws if it is out of range.
size_t Position(const Object& index, size_t size);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_PYTHON_ITEMS_H_
