#ifndef TRIBUTARY_COMPILER_DISCLOSURE_SUMMARY_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_SUMMARY_H_

#include <string>

#include "compiler/disclosure/releases.h"

// Says in plain words what a program releases. The words come from the verified code alone. The
// names of datasets and columns come from the program, so they are quoted, escaped and shortened.
namespace tributary::ir {

// Returns a noun phrase, such as "a count for each distinct `ward`".
std::string InWords(const Releases& all, const Exposure& exposure);

// Returns the lines that open `trib explain`: the columns that are read, and what leaves.
std::string Summarize(const Releases& all);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_SUMMARY_H_
