#include <numeric>

#include "base/error.h"
#include "compiler/onnx/model_file.h"
#include "compiler/onnx/node.h"

namespace tributary::models {
namespace {

using Unary = Tensor (*)(const Tensor&, Caller);
using Binary = Tensor (*)(const Tensor&, const Tensor&, Caller);

Tensor Fold(const Node& node, Binary combine) {
  const Tensors all = node.All();
  return std::accumulate(
      all.begin() + 1, all.end(), node[0],
      [combine](const Tensor& a, const Tensor& b) { return combine(a, b, Caller::current()); });
}

Tensor Div(const Node& node) {
  if (IsFloating(node[0].dtype())) return node[0] / node[1];
  return FloorDivide(node[0] - Fmod(node[0], node[1]), node[1]);
}

Tensor Power(const Node& node) {
  const DType dtype = node[0].dtype();
  if (IsFloating(dtype)) {
    const Tensor exponent = AsType(node[1], dtype);
    // Given as a Python number, a square or a cube takes only multiplications.
    const bool is_known = exponent.is_dense() && exponent.rank() == 0;
    return Pow(node[0], is_known ? Tensor(exponent.As<double>()) : exponent);
  }
  const DType common = IsFloating(node[1].dtype()) ? DType::kFloat64 : DType::kInt64;
  return AsType(Pow(AsType(node[0], common), AsType(node[1], common)), dtype);
}

Tensor Convert(const Tensor& x, DType dtype) {
  if ((x.dtype() == DType::kString) != (dtype == DType::kString))
    throw Error("onnx", "conversion between strings and numbers is not supported");
  return AsType(x, dtype);
}

Tensor Infinite(const Node& node) {
  const Tensor& x = node[0];
  return IsInf(x) & Where(x > 0, Tensor::Bool(node.Flag("detect_positive")),
                          Tensor::Bool(node.Flag("detect_negative")));
}

void AddActivations(Converters& table) {
  table.Add("Celu", [](const Node& n) { return nn::Celu(n[0], n.Float("alpha")); });
  table.Add("Elu", [](const Node& n) { return nn::Elu(n[0], n.Float("alpha")); });
  table.Add("Gelu", [](const Node& n) { return nn::Gelu(n[0], n.String("approximate")); });
  table.Add("HardSigmoid",
            [](const Node& n) { return Clip(n[0] * n.Float("alpha") + n.Float("beta"), 0, 1); });
  table.Add("LeakyRelu", [](const Node& n) { return nn::LeakyRelu(n[0], n.Float("alpha")); });
  table.Add("PRelu", [](const Node& n) { return Where(n[0] > 0, n[0], n[0] * n[1]); });
  table.Add("Selu",
            [](const Node& n) { return nn::Elu(n[0], n.Float("alpha")) * n.Float("gamma"); });
  table.Add("Softplus", [](const Node& n) { return nn::Softplus(n[0]); });
}

}  // namespace

void AddElementwise(Converters& table) {
  for (const auto& [op, apply] :
       std::initializer_list<std::pair<const char*, Unary>>{{"Abs", Abs},
                                                            {"Acos", Acos},
                                                            {"Acosh", Acosh},
                                                            {"Asin", Asin},
                                                            {"Asinh", Asinh},
                                                            {"Atan", Atan},
                                                            {"Atanh", Atanh},
                                                            {"BitwiseNot", BitwiseInvert},
                                                            {"Ceil", Ceil},
                                                            {"Cos", Cos},
                                                            {"Cosh", Cosh},
                                                            {"Erf", Erf},
                                                            {"Exp", Exp},
                                                            {"Floor", Floor},
                                                            {"HardSwish", nn::Hardswish},
                                                            {"IsNaN", IsNan},
                                                            {"Log", Log},
                                                            {"Mish", nn::Mish},
                                                            {"Neg", Negative},
                                                            {"Not", LogicalNot},
                                                            {"Reciprocal", Reciprocal},
                                                            {"Relu", nn::Relu},
                                                            {"Sigmoid", nn::Sigmoid},
                                                            {"Sign", Sign},
                                                            {"Sin", Sin},
                                                            {"Sinh", Sinh},
                                                            {"Softsign", nn::Softsign},
                                                            {"Sqrt", Sqrt},
                                                            {"Tan", Tan},
                                                            {"Tanh", Tanh}}) {
    table.Add(op, [apply](const Node& n) { return apply(n[0], Caller::current()); });
  }
  for (const auto& [op, combine] :
       std::initializer_list<std::pair<const char*, Binary>>{{"Add", Add},
                                                             {"And", LogicalAnd},
                                                             {"BitwiseAnd", BitwiseAnd},
                                                             {"BitwiseOr", BitwiseOr},
                                                             {"BitwiseXor", BitwiseXor},
                                                             {"Equal", Equal},
                                                             {"Greater", Greater},
                                                             {"GreaterOrEqual", GreaterEqual},
                                                             {"Less", Less},
                                                             {"LessOrEqual", LessEqual},
                                                             {"Max", Maximum},
                                                             {"Min", Minimum},
                                                             {"Mul", Multiply},
                                                             {"Or", LogicalOr},
                                                             {"Sub", Subtract},
                                                             {"Sum", Add},
                                                             {"Xor", LogicalXor}}) {
    table.Add(op, [combine](const Node& n) { return Fold(n, combine); });
  }
  AddActivations(table);
  table.Add("BitShift", [](const Node& n) {
    return Fold(
        n, n.Choice("direction", {"LEFT", "RIGHT"}) == 0 ? BitwiseLeftShift : BitwiseRightShift);
  });
  table.Add("Cast", [](const Node& n) { return Convert(n[0], ToDType(n.Int("to"))); });
  table.Add("CastLike", [](const Node& n) { return Convert(n[0], n[1].dtype()); });
  table.Add("Clip", [](const Node& n) {
    return n.Optional(1) || n.Optional(2) ? Clip(n[0], n.Optional(1), n.Optional(2)) : n[0];
  });
  table.Add("Div", Div);
  table.Add("IsInf", Infinite);
  table.Add("Mean", [](const Node& n) { return Fold(n, Add) / std::ssize(n.inputs); });
  table.Add("Mod", [](const Node& n) {
    return n.Flag("fmod") ? Fmod(n[0], n[1]) : Remainder(n[0], n[1]);
  });
  table.Add("Pow", Power);
  table.Add("Round", [](const Node& n) { return Round(n[0]); });
  table.Add("Where", [](const Node& n) { return Where(n[0], n[1], n[2]); });
}

}  // namespace tributary::models
