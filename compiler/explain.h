#ifndef TRIBUTARY_COMPILER_EXPLAIN_H_
#define TRIBUTARY_COMPILER_EXPLAIN_H_

#include <string>

#include "compiler/program.h"

namespace tributary {

// For a person: the digest, the stages of each entry point, and every value that leaves the server
// or a client in them, with its type and size.
std::string Explain(const Program& program);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_EXPLAIN_H_
