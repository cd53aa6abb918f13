#ifndef TRIBUTARY_SECURE_PRIVACY_ACCOUNTANT_H_
#define TRIBUTARY_SECURE_PRIVACY_ACCOUNTANT_H_

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

// What Gaussian noise on Poisson samples costs, where neighbouring datasets differ by one unit that
// is added or removed.
namespace tributary::privacy {

// As a multiple of the clip.
inline constexpr double kMostNoise = 1e5;

inline constexpr double kDefaultDelta = 1e-5;

// One noisy sum.
struct Mechanism {
  bool IsValid() const;
  auto operator<=>(const Mechanism&) const = default;

  double noise;  // Its deviation, as a multiple of the most that one unit can add. It may be 0.
  double rate;   // The chance that a unit is in the sample.
};

// How often each step has been taken.
using Composition = std::map<Mechanism, int64_t>;

void Add(Composition& to, const Composition& more);
// For steps on other units than those of `to`, which cost no more than the dearer of the two.
void AddInParallel(Composition& to, const Composition& more);

// Rényi divergences at a fixed set of orders (Mironov, Talwar and Zhang 2019). They add up even if
// each step is chosen after seeing the results so far.
class RenyiCurve {
 public:
  RenyiCurve();
  // Requires a valid step.
  explicit RenyiCurve(const Mechanism& step);

  void Add(const RenyiCurve& other, int64_t times);
  // Infinite after a step without noise.
  double Epsilon(double delta) const;

 private:
  std::vector<double> divergences_;
};

// Remembers the curves of the steps that it has seen.
class RenyiAccountant {
 public:
  void Add(RenyiCurve& curve, const Composition& steps);
  double Epsilon(const Composition& steps, double delta);

 private:
  std::map<Mechanism, RenyiCurve> curves_;
};

enum class Method { kRdp, kPld };

// Both methods give an upper bound. Requires a valid step, and delta between 0 and 1.
double Epsilon(Method method, const Mechanism& step, int64_t times, double delta);
// The least noise, to four digits, that costs at most `epsilon`. Nothing if no noise is enough.
std::optional<double> NoiseFor(Method method, double epsilon, double rate, int64_t times,
                               double delta);

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_ACCOUNTANT_H_
