#include "tensor/ops/nn/gelu.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

using scalar::Floating;

// The formulas below take a double as well as a tensor.
using tributary::Erf, tributary::Exp, tributary::Tanh;
double Erf(double x) { return std::erf(x); }
double Exp(double x) { return std::exp(x); }
double Tanh(double x) { return std::tanh(x); }

// GELU is x times a distribution function, which is the normal one or an approximation of it.
struct Normal {
  static auto Share(const auto& x) { return 0.5 * (1 + Erf(x / std::numbers::sqrt2)); }
  static auto Density(const auto& x) { return kGeluScale / 2 * Exp(-0.5 * (x * x)); }
  static Tensor Bend(const Tensor& x) { return -x * Density(x); }
};

struct ByTanh {
  static auto Curve(const auto& x) { return Tanh(kGeluScale * (x + kGeluCubic * (x * x * x))); }
  static auto Rise(const auto& x) { return kGeluScale * (1 + 3 * kGeluCubic * (x * x)); }
  static auto Share(const auto& x) { return 0.5 * (1 + Curve(x)); }
  static auto Density(const auto& x) { return 0.5 * (1 - Curve(x) * Curve(x)) * Rise(x); }
  static Tensor Bend(const Tensor& x) {
    return Density(x) * (6 * kGeluScale * kGeluCubic * x / Rise(x) - 2 * Curve(x) * Rise(x));
  }
};

template <typename Form>
auto Slope(const auto& x) {
  return Form::Share(x) + x * Form::Density(x);
}

template <typename Form>
void AddForm(OpTable& table, std::string_view value, VectorOp value_kernel, std::string_view slope,
             VectorOp slope_kernel, Pullback pullback) {
  AddFunction(
      table, value, []<Floating T>(T x) { return static_cast<T>(x * Form::Share(double{x})); },
      pullback, value_kernel);
  AddFunction(
      table, slope, []<Floating T>(T x) { return static_cast<T>(Slope<Form>(double{x})); },
      [](const Primal& p, int, const Tensor& g) {
        return g * (2 * Form::Density(p[0]) + p[0] * Form::Bend(p[0]));
      },
      slope_kernel);
  table.AddFallback(value.substr(0, value.find('(')),
                    [](const Application& a) { return a[0] * Form::Share(a[0]); });
  table.AddFallback(slope.substr(0, slope.find('(')),
                    [](const Application& a) { return Slope<Form>(a[0]); });
}

Tensor Gelu(const Tensor& input, const std::string& approximate) {
  const bool is_exact = approximate == "none";
  if (!is_exact && approximate != "tanh")
    throw Error("call", "approximate is \"none\" or \"tanh\"");
  const Tensor x = AsFloating(input);
  // A secret's gradient reuses the steps of its value, each of which takes rounds of messages.
  if (IsSecret(x)) return x * (is_exact ? Normal::Share(x) : ByTanh::Share(x));
  return Apply(is_exact ? "ops.gelu" : "ops.gelu_tanh", {x});
}

}  // namespace

void AddGeluOps(OpTable& table) {
  AddForm<Normal>(
      table, "ops.gelu(x)", VectorOp::kGelu, "ops.gelu_slope(x)", VectorOp::kGeluSlope,
      [](const Primal& p, int, const Tensor& g) { return g * Apply("ops.gelu_slope", {p[0]}); });
  AddForm<ByTanh>(table, "ops.gelu_tanh(x)", VectorOp::kGeluTanh, "ops.gelu_tanh_slope(x)",
                  VectorOp::kGeluTanhSlope, [](const Primal& p, int, const Tensor& g) {
                    return g * Apply("ops.gelu_tanh_slope", {p[0]});
                  });
  table.Define("nn.gelu(input, approximate='none')", Gelu);
}

}  // namespace tributary
