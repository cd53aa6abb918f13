#ifndef TRIBUTARY_COMPILER_EXPLAIN_H_
#define TRIBUTARY_COMPILER_EXPLAIN_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/program.h"

namespace tributary {

// For each stage of an entry point, what its parties send each other.
using TrafficForecast = std::function<std::vector<std::string>(const Program&, const ir::Entry&)>;

// For a person: the digest, the stages of each entry point, and every value that leaves the server
// or a client in them, with its type and size.
std::string Explain(const Program& program, const TrafficForecast& forecast = nullptr);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_EXPLAIN_H_
