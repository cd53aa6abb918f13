#ifndef TRIBUTARY_COMPILER_FRONTEND_CALLS_BINDER_H_
#define TRIBUTARY_COMPILER_FRONTEND_CALLS_BINDER_H_

#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/values/store.h"
#include "tensor/ops/signature.h"

namespace tributary::frontend {

// The arguments of a call, after they are evaluated and every `*` and `**` is spread out.
struct Arguments {
  Objects positional;
  std::vector<std::pair<std::string, Object>> keywords;
};

// Returns the arguments that `f(*tuple, **dict)` passes.
Arguments Spread(const Object& tuple, const Object& dict);

// Matches arguments to parameters by Python's rules, for every kind of callable. Returns one object
// for each parameter, which is undefined if the default applies. Throws error[call]. With
// `other_spellings`, it also accepts the keywords that the op table lists for other libraries.
Objects BindArguments(const Signature& signature, Arguments arguments, Store& store,
                      bool other_spellings = false);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_CALLS_BINDER_H_
