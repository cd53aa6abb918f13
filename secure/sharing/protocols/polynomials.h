#ifndef TRIBUTARY_SECURE_SHARING_PROTOCOLS_POLYNOMIALS_H_
#define TRIBUTARY_SECURE_SHARING_PROTOCOLS_POLYNOMIALS_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "secure/sharing/ring/ring.h"

// What the functions of secrets are approximated with. All take flat shares.
namespace tributary::secret {

// Numbers up to two in magnitude are carried with this many fraction bits, whatever the job's are.
inline constexpr int kFineBits = 30;

// From what Below gave for rising thresholds, the entry of each of `tables` for the interval that
// an element is in. A table has one more entry than there are thresholds. It needs no message.
Ring Lookup(const Ring& below, const std::vector<std::vector<int64_t>>& tables);

// A smooth `function` from [-1, 1] to [-2, 2], on `t` with kFineBits, and with as many.
Ring Polynomial(const Ring& t, absl::FunctionRef<double(double)> function);

// A function to [-2, 2] that is smooth between rising `edges`, and constant beyond them.
struct Pieces {
  std::vector<double> edges;
  // Gets the number of the edge below `x` too.
  absl::FunctionRef<double(double x, int piece)> function;
  double before;
  double after;
};

struct Evaluated {
  Ring value;
  Ring below;  // For each edge.
};

// `x` has `bits` fraction bits, and the value has `result_bits`.
Evaluated Evaluate(const Pieces& pieces, const Ring& x, int bits, int result_bits);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_POLYNOMIALS_H_
