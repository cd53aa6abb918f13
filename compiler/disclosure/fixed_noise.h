#ifndef TRIBUTARY_COMPILER_DISCLOSURE_FIXED_NOISE_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_FIXED_NOISE_H_

#include "compiler/mergeable/entry.h"

namespace tributary::ir {

// Whether the noise, the rate and the number of the entry point's private sums are all fixed before
// the job starts. They may follow from constants, parameters, the server's arguments, the round and
// the number of clients. They may not follow from the state, from a client's values or from a
// private sum. The clip may follow from anything. Where the analysis cannot tell, it says no.
bool HasFixedNoise(const Entry& entry);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_FIXED_NOISE_H_
