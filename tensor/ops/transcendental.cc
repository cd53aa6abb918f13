#include <cmath>
#include <numbers>

#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/kernels/scalar_math.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

using scalar::Floating;

template <typename Function>
void AddFunction(OpTable& table, std::string_view declaration, Function function,
                 Pullback pullback) {
  Elementwise(table, declaration, Promotion::kFloating, function).WithPullback(pullback);
}

Tensor Rsqrt(const Tensor& x) { return 1 / Sqrt(x); }

Tensor LogAddExp(const Tensor& a, const Tensor& b) {
  const Tensor largest = StopGradient(AsFloating(Maximum(a, b)));
  const Tensor shift = Where(Apply("isfinite", {largest}), largest, 0);
  return shift + Log(Exp(a - shift) + Exp(b - shift));
}

void AddExponentials(OpTable& table) {
  AddFunction(
      table, "exp(x)", []<Floating T>(T x) { return std::exp(x); },
      [](const Primal& p, int, const Tensor& g) { return g * p.result; });
  AddFunction(
      table, "expm1(x)", []<Floating T>(T x) { return std::expm1(x); },
      [](const Primal& p, int, const Tensor& g) { return g * (p.result + 1); });
  AddFunction(
      table, "log(x)", []<Floating T>(T x) { return std::log(x); },
      [](const Primal& p, int, const Tensor& g) { return g / p[0]; });
  AddFunction(
      table, "log1p(x)", []<Floating T>(T x) { return std::log1p(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (1 + p[0]); });
  AddFunction(
      table, "log2(x)", []<Floating T>(T x) { return std::log2(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (p[0] * std::numbers::ln2); });
  AddFunction(
      table, "log10(x)", []<Floating T>(T x) { return std::log10(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (p[0] * std::numbers::ln10); });
  AddFunction(
      table, "sqrt(x)", []<Floating T>(T x) { return std::sqrt(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (2 * p.result); });
  AddFunction(
      table, "erf(x)", []<Floating T>(T x) { return std::erf(x); },
      [](const Primal& p, int, const Tensor& g) {
        return g * (2 * std::numbers::inv_sqrtpi) * Exp(-(p[0] * p[0]));
      });
  AddFunction(
      table, "nn.sigmoid(x)", []<Floating T>(T x) { return scalar::Sigmoid(x); },
      [](const Primal& p, int, const Tensor& g) { return g * (p.result * (1 - p.result)); });
  table.AddSpelling("sigmoid", "nn.sigmoid");
  table.Define("rsqrt(x)", Rsqrt);
  table.Define("logaddexp(x1, x2)", LogAddExp);
}

void AddTrigonometry(OpTable& table) {
  AddFunction(
      table, "sin(x)", []<Floating T>(T x) { return std::sin(x); },
      [](const Primal& p, int, const Tensor& g) { return g * Apply("cos", {p[0]}); });
  AddFunction(
      table, "cos(x)", []<Floating T>(T x) { return std::cos(x); },
      [](const Primal& p, int, const Tensor& g) { return -g * Apply("sin", {p[0]}); });
  AddFunction(
      table, "tan(x)", []<Floating T>(T x) { return std::tan(x); },
      [](const Primal& p, int, const Tensor& g) { return g * (1 + p.result * p.result); });
  AddFunction(
      table, "tanh(x)", []<Floating T>(T x) { return std::tanh(x); },
      [](const Primal& p, int, const Tensor& g) { return g * (1 - p.result * p.result); });
  table.AddSpelling("nn.tanh", "tanh");
}

}  // namespace

Tensor Exp(const Tensor& x) { return Apply("exp", {x}); }
Tensor Log(const Tensor& x) { return Apply("log", {x}); }
Tensor Sqrt(const Tensor& x) { return Apply("sqrt", {x}); }
Tensor Tanh(const Tensor& x) { return Apply("tanh", {x}); }
Tensor Sigmoid(const Tensor& x) { return Apply("nn.sigmoid", {x}); }

void AddTranscendentalOps(OpTable& table) {
  AddExponentials(table);
  AddTrigonometry(table);
}

}  // namespace tributary
