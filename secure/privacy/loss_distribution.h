#ifndef TRIBUTARY_SECURE_PRIVACY_LOSS_DISTRIBUTION_H_
#define TRIBUTARY_SECURE_PRIVACY_LOSS_DISTRIBUTION_H_

#include <memory>

#include "secure/privacy/accountant.h"

namespace tributary::privacy {

// Computes epsilon from the distribution of the privacy loss (Koskela et al. 2020). That is tighter
// than a Rényi bound, but it holds only for mechanisms that were all chosen before the first ran.
// It caches what it knows of single steps, so that asking again after each round is cheap. No
// result depends on what was asked before.
class LossAccountant {
 public:
  // Requires a delta between 0 and 1.
  explicit LossAccountant(double delta);
  ~LossAccountant();

  // Every approximation errs upward. The result is infinite if their errors use up all of delta, if
  // a mechanism has no noise, or if more than 16 different mechanisms have a rate below 1. Requires
  // valid mechanisms.
  double Epsilon(const Composition& composition);

 private:
  struct Cache;

  const double delta_;
  const std::unique_ptr<Cache> cache_;
};

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_LOSS_DISTRIBUTION_H_
