#ifndef TRIBUTARY_COMPILER_FRONTEND_ITEMS_H_
#define TRIBUTARY_COMPILER_FRONTEND_ITEMS_H_

#include "compiler/frontend/value.h"

namespace tributary::frontend {

// `object[index]`
Value GetItem(Interpreter& in, const Value& object, const Value& index);
// `object[index] = value`
void SetItem(Interpreter& in, const Value& object, const Value& index, const Value& value);

// `entries.update(source)`, from a dict or from pairs.
void Update(Interpreter& in, Entries& entries, const Value& source);

// What stands between an array's brackets.
std::vector<Index> ToIndices(const Value& index);

// A constant index of `size` items, counted from the front. Throws if it is out of range.
size_t Position(const Value& index, size_t size);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_ITEMS_H_
