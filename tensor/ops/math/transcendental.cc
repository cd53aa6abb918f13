#include <array>
#include <cmath>
#include <numbers>

#include "tensor/core_functions.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

using scalar::Floating;

Tensor RsqrtOp(const Tensor& x) { return 1 / Sqrt(x); }

Tensor LogAddExpOp(const Tensor& a, const Tensor& b) {
  const Tensor largest = StopGradient(AsFloating(Maximum(a, b)));
  const Tensor shift = Where(IsFinite(largest), largest, 0);
  return shift + Log(Exp(a - shift) + Exp(b - shift));
}

void AddExponentials(OpTable& table) {
  AddFunction(
      table, "exp(x)", []<Floating T>(T x) { return std::exp(x); },
      [](const Primal& p, int, const Tensor& g) { return g * p.result; }, VectorOp::kExp);
  AddFunction(
      table, "expm1(x)", []<Floating T>(T x) { return std::expm1(x); },
      [](const Primal& p, int, const Tensor& g) { return g * Exp(p[0]); }, VectorOp::kExpm1);
  AddFunction(
      table, "log(x)", []<Floating T>(T x) { return std::log(x); },
      [](const Primal& p, int, const Tensor& g) { return g / p[0]; }, VectorOp::kLog);
  AddFunction(
      table, "log1p(x)", []<Floating T>(T x) { return std::log1p(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (1 + p[0]); }, VectorOp::kLog1p);
  AddFunction(
      table, "log2(x)", []<Floating T>(T x) { return std::log2(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (p[0] * std::numbers::ln2); });
  AddFunction(
      table, "log10(x)", []<Floating T>(T x) { return std::log10(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (p[0] * std::numbers::ln10); });
  AddFunction(
      table, "sqrt(x)", []<Floating T>(T x) { return std::sqrt(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (2 * p.result); }, VectorOp::kSqrt);
  AddFunction(
      table, "erf(x)", []<Floating T>(T x) { return std::erf(x); },
      [](const Primal& p, int, const Tensor& g) {
        return g * (2 * std::numbers::inv_sqrtpi) * Exp(-(p[0] * p[0]));
      },
      VectorOp::kErf);
  AddFunction(
      table, "nn.sigmoid(x)", []<Floating T>(T x) { return scalar::Sigmoid(x); },
      [](const Primal& p, int, const Tensor& g) { return g * (p.result * (1 - p.result)); },
      VectorOp::kSigmoid);
  table.AddSpelling("sigmoid", "nn.sigmoid");
  table.Define("rsqrt(x)", RsqrtOp);
  table.Define("logaddexp(x1, x2)", LogAddExpOp);
}

// The n-th derivative of the digamma function: by its recurrence up to where its asymptotic series
// holds (Abramowitz and Stegun 6.3.18, 6.4.6 and 6.4.11).
double Polygamma(double n, double x) {
  constexpr std::array kBernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                     5.0 / 66, -691.0 / 2730, 7.0 / 6};
  constexpr double kLargest = 100, kLowest = -1e4;
  if (!(n >= 0 && n <= kLargest && n == std::floor(n) && x >= kLowest)) return std::nan("");
  double total = 0;
  for (; x < 20 + n; ++x) total += std::pow(x, -n - 1);  // NOLINT(bugprone-float-loop-counter)
  total += (n == 0 ? -std::log(x) : std::pow(x, -n) / n) + std::pow(x, -n - 1) / 2;
  double factor = std::pow(x, -n - 2) * (n + 1) / 2;
  for (int k = 1; k <= std::ssize(kBernoulli); ++k) {
    total += kBernoulli[k - 1] * factor;
    factor *= (n + 2 * k) * (n + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return (std::fmod(n, 2) == 0 ? -1 : 1) * std::tgamma(n + 1) * total;
}

Tensor DigammaOp(const Tensor& x) { return Apply("ops.polygamma", {0, x}); }
Tensor LogitOp(const Tensor& x) { return Log(x / (1 - x)); }
// Zero where `x` is, whatever `y` is.
Tensor XlogyOp(const Tensor& x, const Tensor& y) {
  return x * Log(Where(Equal(x, 0) & Equal(y, 0), 1, y));
}

void AddSpecialFunctions(OpTable& table) {
  AddFunction(
      table, "erfc(x)", []<Floating T>(T x) { return std::erfc(x); },
      [](const Primal& p, int, const Tensor& g) {
        return g * (-2 * std::numbers::inv_sqrtpi) * Exp(-(p[0] * p[0]));
      });
  // std::lgamma writes to a global.
  AddFunction(
      table, "lgamma(x)",
      []<Floating T>(T x) {
        int sign = 0;
        return static_cast<T>(lgamma_r(x, &sign));
      },
      [](const Primal& p, int, const Tensor& g) { return g * Digamma(p[0]); });
  AddFunction(
      table, "ops.polygamma(n, x)",
      []<Floating T>(T n, T x) { return static_cast<T>(Polygamma(n, x)); },
      [](const Primal& p, int i, const Tensor& g) {
        if (i == 0) throw Error("no-derivative", "the order of polygamma has no derivative");
        return g * Apply("ops.polygamma", {p[0] + 1, p[1]});
      });
  table.Define("digamma(x)", DigammaOp);
  table.Define("logit(x)", LogitOp);
  table.Define("xlogy(x1, x2)", XlogyOp);
  table.AddSpelling("gammaln", "lgamma");
}

}  // namespace

void AddTranscendentalOps(OpTable& table) {
  AddExponentials(table);
  AddSpecialFunctions(table);
}

}  // namespace tributary
