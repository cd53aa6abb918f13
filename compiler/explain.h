#ifndef TRIBUTARY_COMPILER_EXPLAIN_H_
#define TRIBUTARY_COMPILER_EXPLAIN_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/program.h"

namespace tributary {

// Describes, for each stage of an entry point, what its parties will send each other.
using TrafficForecast = std::function<std::vector<std::string>(const Program&, const ir::Entry&)>;

// Describes a program for a person. The text has the digest, the stages of each entry point, and
// the type and size of every value that leaves the server or a client.
std::string Explain(const Program& program, const TrafficForecast& forecast = nullptr);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_EXPLAIN_H_
