#ifndef TRIBUTARY_SECURE_SHARING_PROTOCOLS_POLYNOMIALS_H_
#define TRIBUTARY_SECURE_SHARING_PROTOCOLS_POLYNOMIALS_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "secure/sharing/ring/ring.h"

// Table look-ups and polynomials, which approximate functions of secrets. They all take flat
// shares.
namespace tributary::secret {

// Numbers up to two in magnitude are carried with this many fraction bits, whatever the job's are.
inline constexpr int kFineBits = 30;

// Returns each table's entry for the interval that an element lies in. `below` is the result of
// Below for rising thresholds, and a table has one more entry than there are thresholds. It sends
// no message.
Ring Lookup(const Ring& below, const std::vector<std::vector<int64_t>>& tables);

// Approximates a smooth `function` from [-1, 1] to [-2, 2]. Both `t` and the result have kFineBits
// fraction bits.
Ring Polynomial(const Ring& t, absl::FunctionRef<double(double)> function);

// A function to [-2, 2] that is smooth between rising `edges`, and constant beyond them.
struct Pieces {
  std::vector<double> edges;
  // `piece` is the index of the edge below `x`.
  absl::FunctionRef<double(double x, int piece)> function;
  double before;
  double after;
};

struct Evaluated {
  Ring value;
  Ring below;  // Whether `x` is below each edge.
};

// `x` has `bits` fraction bits, and the value has `result_bits`.
Evaluated Evaluate(const Pieces& pieces, const Ring& x, int bits, int result_bits);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_POLYNOMIALS_H_
