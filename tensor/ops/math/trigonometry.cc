#include <cmath>
#include <numbers>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

using scalar::Floating;

// 1 - x², without the cancellation near 1.
Tensor OneMinusSquare(const Tensor& x) { return (1 - x) * (1 + x); }

void AddCircular(OpTable& table) {
  AddFunction(
      table, "sin(x)", []<Floating T>(T x) { return std::sin(x); },
      [](const Primal& p, int, const Tensor& g) { return g * Cos(p[0]); }, VectorOp::kSin);
  AddFunction(
      table, "cos(x)", []<Floating T>(T x) { return std::cos(x); },
      [](const Primal& p, int, const Tensor& g) { return -g * Sin(p[0]); }, VectorOp::kCos);
  AddFunction(
      table, "tan(x)", []<Floating T>(T x) { return std::tan(x); },
      [](const Primal& p, int, const Tensor& g) { return g * (1 + p.result * p.result); });
  AddFunction(
      table, "asin(x)", []<Floating T>(T x) { return std::asin(x); },
      [](const Primal& p, int, const Tensor& g) { return g / Sqrt(OneMinusSquare(p[0])); });
  AddFunction(
      table, "acos(x)", []<Floating T>(T x) { return std::acos(x); },
      [](const Primal& p, int, const Tensor& g) { return -g / Sqrt(OneMinusSquare(p[0])); });
  AddFunction(
      table, "atan(x)", []<Floating T>(T x) { return std::atan(x); },
      [](const Primal& p, int, const Tensor& g) { return g / (1 + p[0] * p[0]); });
  AddFunction(
      table, "atan2(x1, x2)", []<Floating T>(T y, T x) { return std::atan2(y, x); },
      [](const Primal& p, int i, const Tensor& g) {
        const Tensor radius = Hypot(p[0], p[1]);
        return g * ((i == 0 ? p[1] : -p[0]) / radius / radius);
      });
  // The derivative at the origin is zero, as a norm's is.
  AddFunction(
      table, "hypot(x1, x2)", []<Floating T>(T a, T b) { return std::hypot(a, b); },
      [](const Primal& p, int i, const Tensor& g) {
        return g * (p[i] / Where(Equal(p.result, 0), 1, p.result));
      });
  table.Define("deg2rad(x)", +[](const Tensor& x) { return x * (std::numbers::pi / 180); });
  table.Define("rad2deg(x)", +[](const Tensor& x) { return x * (180 / std::numbers::pi); });
}

void AddHyperbolic(OpTable& table) {
  AddFunction(
      table, "sinh(x)", []<Floating T>(T x) { return std::sinh(x); },
      [](const Primal& p, int, const Tensor& g) { return g * Cosh(p[0]); });
  AddFunction(
      table, "cosh(x)", []<Floating T>(T x) { return std::cosh(x); },
      [](const Primal& p, int, const Tensor& g) { return g * Sinh(p[0]); });
  AddFunction(
      table, "tanh(x)", []<Floating T>(T x) { return std::tanh(x); },
      [](const Primal& p, int, const Tensor& g) { return g * (1 - p.result * p.result); },
      VectorOp::kTanh);
  AddFunction(
      table, "asinh(x)", []<Floating T>(T x) { return std::asinh(x); },
      [](const Primal& p, int, const Tensor& g) { return g / Hypot(p[0], 1); });
  AddFunction(
      table, "acosh(x)", []<Floating T>(T x) { return std::acosh(x); },
      [](const Primal& p, int, const Tensor& g) { return g / Sinh(p.result); });
  AddFunction(
      table, "atanh(x)", []<Floating T>(T x) { return std::atanh(x); },
      [](const Primal& p, int, const Tensor& g) { return g / OneMinusSquare(p[0]); });
}

}  // namespace

void AddTrigonometryOps(OpTable& table) {
  AddCircular(table);
  AddHyperbolic(table);
  table.AddSpelling("nn.tanh", "tanh");
  for (const std::string name : {"sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"}) {
    table.AddSpelling("arc" + name, "a" + name);
  }
}

}  // namespace tributary
