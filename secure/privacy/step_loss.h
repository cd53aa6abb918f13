#ifndef TRIBUTARY_SECURE_PRIVACY_STEP_LOSS_H_
#define TRIBUTARY_SECURE_PRIVACY_STEP_LOSS_H_

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "secure/privacy/accountant.h"

// The distribution of the privacy loss of one noisy sum, on a grid.
namespace tributary::privacy {

// Raising a transform to a power of a million multiplies its rounding error by as much, so doubles
// are not precise enough for a single step.
using Real = long double;

// A mechanism's output is N(0, σ²) without a unit, and a mixture of that and N(1, σ²) with it. The
// loss is the logarithm of the ratio of the two densities, taken either way round.
struct Neighbours {
  // The least and the greatest loss, apart from two tails that each have a chance below `tail`.
  std::pair<Real, Real> RangeOfLoss(Real tail) const;

  Mechanism mechanism;
  bool is_with_first;
};

// A distribution of losses that are whole multiples of a spacing. It is pessimistic at every
// epsilon. All its losses are in units of that spacing.
class StepLoss {
 public:
  // One frequency of the discrete Fourier transform, in a form that is easy to raise to a power.
  struct Wave {
    Real turns;
    double log_size;
  };

  static constexpr int kSlopes = 16;
  static Real Slope(int index) { return 1 / static_cast<Real>(int64_t{2} << index); }

  // Losses above RangeOfLoss(tail) count as infinite.
  StepLoss(const Neighbours& neighbours, Real tail, Real spacing);

  int64_t lowest() const { return lowest_; }
  int64_t highest() const { return lowest_ + std::ssize(masses_) - 1; }
  // The chance of an infinite loss.
  Real infinite() const { return infinite_; }
  // The logarithms of the means of exp(Slope(index) × loss), and of exp(-Slope(index) × loss).
  Real RisingMoment(int index) const { return rising_[index]; }
  Real FallingMoment(int index) const { return falling_[index]; }

  // Returns the frequencies from 0 to `size` / 2, for the losses modulo `size`. That must be a
  // power of two. The result is valid until the next call.
  const std::vector<Wave>& Spectrum(int64_t size);

 private:
  void FindMoments();

  int64_t lowest_;
  std::vector<Real> masses_;
  Real infinite_;
  std::array<Real, kSlopes> rising_;
  std::array<Real, kSlopes> falling_;
  std::vector<Wave> spectrum_;
};

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_STEP_LOSS_H_
