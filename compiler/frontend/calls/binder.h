#ifndef TRIBUTARY_COMPILER_FRONTEND_CALLS_BINDER_H_
#define TRIBUTARY_COMPILER_FRONTEND_CALLS_BINDER_H_

#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/values/store.h"
#include "tensor/ops/signature.h"

namespace tributary::frontend {

// The normal form of a call: evaluated, and with every `*` and `**` spread out.
struct Arguments {
  Objects positional;
  std::vector<std::pair<std::string, Object>> keywords;
};

// `*tuple, **dict`
Arguments Spread(const Object& tuple, const Object& dict);

// Matches arguments to parameters by Python's rules, for every kind of callable. Returns a value
// for each parameter, which is not defined where its default applies. Throws error[call].
// `other_spellings` accepts the keywords that the op table lists for other libraries.
Objects BindArguments(const Signature& signature, Arguments arguments, Store& store,
                      bool other_spellings = false);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_CALLS_BINDER_H_
