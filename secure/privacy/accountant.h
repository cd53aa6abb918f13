#ifndef TRIBUTARY_SECURE_PRIVACY_ACCOUNTANT_H_
#define TRIBUTARY_SECURE_PRIVACY_ACCOUNTANT_H_

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

// Computes the privacy cost of Gaussian noise on Poisson samples. Neighbouring datasets differ by
// one unit, which is added or removed.
namespace tributary::privacy {

// The largest noise allowed, as a multiple of the clip.
inline constexpr double kMostNoise = 1e5;

inline constexpr double kDefaultDelta = 1e-5;

// One noisy sum.
struct Mechanism {
  bool IsValid() const;
  auto operator<=>(const Mechanism&) const = default;

  // The standard deviation, as a multiple of the most that one unit can add. It may be 0.
  double noise;
  double rate;  // The chance that a unit is in the sample.
};

// How many times each mechanism has run.
using Composition = std::map<Mechanism, int64_t>;

void Add(Composition& to, const Composition& more);
// Adds mechanisms that ran on other units than those of `to`. Together they cost no more than the
// more expensive of the two.
void AddInParallel(Composition& to, const Composition& more);

// Rényi divergences at a fixed set of orders (Mironov, Talwar and Zhang 2019). They add up even if
// each mechanism is chosen after seeing the results so far.
class RenyiCurve {
 public:
  RenyiCurve();
  // Requires a valid mechanism.
  explicit RenyiCurve(const Mechanism& mechanism);

  void Add(const RenyiCurve& other, int64_t times);
  // The result is infinite if any mechanism had no noise.
  double Epsilon(double delta) const;

 private:
  std::vector<double> divergences_;
};

// Caches the curve of each mechanism that it has seen.
class RenyiAccountant {
 public:
  void Add(RenyiCurve& curve, const Composition& composition);
  double Epsilon(const Composition& composition, double delta);

 private:
  std::map<Mechanism, RenyiCurve> curves_;
};

enum class Method { kRdp, kPld };

// Returns an upper bound on epsilon, by either method. Requires a valid mechanism, and delta
// between 0 and 1.
double Epsilon(Method method, const Mechanism& mechanism, int64_t times, double delta);
// Returns the least noise, to four digits, that costs at most `epsilon`, or nothing if no noise is
// enough.
std::optional<double> NoiseFor(Method method, double epsilon, double rate, int64_t times,
                               double delta);

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_ACCOUNTANT_H_
