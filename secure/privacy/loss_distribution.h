#ifndef TRIBUTARY_SECURE_PRIVACY_LOSS_DISTRIBUTION_H_
#define TRIBUTARY_SECURE_PRIVACY_LOSS_DISTRIBUTION_H_

#include <cstdint>

#include "secure/privacy/accountant.h"

namespace tributary::privacy {

// Computes epsilon from the distribution of the privacy loss (Koskela et al. 2020). Every
// approximation errs upward, and the result is infinite if their errors use up all of `delta`.
// Requires noise, rate and times above 0.
double EpsilonByLossDistribution(const Mechanism& mechanism, int64_t times, double delta);

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_LOSS_DISTRIBUTION_H_
