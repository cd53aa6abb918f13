#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_replace.h"
#include "executors/cuda/lowering/kernel_text.h"
#include "executors/cuda/lowering/op_kernels.h"
#include "tensor/cpu/strided.h"

namespace tributary::cuda {
namespace {

// In an expression, $0 and so on are the operands, $T is the result's type, and $i the position.
struct Formula {
  std::string_view op, expression;
};

// These round exactly, as the CPU's do.
constexpr auto kExact = std::to_array<Formula>({
    {"add", "Wrapping($0) + Wrapping($1)"},
    {"subtract", "Wrapping($0) - Wrapping($1)"},
    {"multiply", "Wrapping($0) * Wrapping($1)"},
    {"divide", "$0 / $1"},
    {"negative", "-Wrapping($0)"},
    {"abs", "$0 > 0 ? $0 : $T(0 - Wrapping($0))"},
    {"sqrt", "sqrt($0)"},
    {"maximum", "Maximum($0, $1)"},
    {"minimum", "Minimum($0, $1)"},
    {"sign", "$0 > 0 ? $T(1) : $0 < 0 ? $T(-1) : $0"},
    {"copysign", "copysign($0, $1)"},
    {"equal", "$0 == $1"},
    {"not_equal", "$0 != $1"},
    {"less", "$0 < $1"},
    {"less_equal", "$0 <= $1"},
    {"isnan", "IsNan($0)"},
    {"isinf", "isinf(double($0))"},
    {"isfinite", "isfinite(double($0))"},
    {"bitwise_and", "$0 & $1"},
    {"bitwise_or", "$0 | $1"},
    {"bitwise_xor", "$0 ^ $1"},
    {"bitwise_invert", "$0 ^ $T(-1)"},
    {"nn.relu", "$0 <= 0 ? $T(0) : $0"},
    {"ops.gate", "$1 <= 0 ? $T(0) : $0"},
    {"ops.where", "$0 ? $1 : $2"},
    {"ops.broadcast", "$0"},
    {"ops.iota", "$i"},
    {"ops.fold_key", "draws::Fold($0, $1)"},
    {"ops.uniform", "UniformAt<$T>($0, $i)"},
    {"ops.normal", "NormalAt<$T>($0, $i)"},
});

constexpr auto kExactOnFloats = std::to_array<Formula>({
    {"floor", "floor($0)"},
    {"ceil", "ceil($0)"},
    {"trunc", "trunc($0)"},
    {"ops.round", "rint($0)"},
});

// These need a divisor that is known to be positive.
constexpr auto kExactOnIntegers = std::to_array<Formula>({
    {"floor_divide", "$0 / $1 - ($0 % $1 < 0)"},
    {"remainder", "$0 % $1 + ($0 % $1 < 0 ? $1 : 0)"},
});

// These are within a few units of the last place.
constexpr auto kApproximate = std::to_array<Formula>({
    {"exp", "exp($0)"},
    {"expm1", "expm1($0)"},
    {"log", "log($0)"},
    {"log1p", "log1p($0)"},
    {"log2", "log2($0)"},
    {"log10", "log10($0)"},
    {"erf", "erf($0)"},
    {"erfc", "erfc($0)"},
    {"sin", "sin($0)"},
    {"cos", "cos($0)"},
    {"tanh", "tanh($0)"},
    {"ops.pow", "pow($0, $1)"},
    {"nn.sigmoid", "Sigmoid($0)"},
    {"ops.softplus", "Maximum($0, $T(0)) + log1p(exp(-fabs($0)))"},
    {"ops.gelu", "$0 * Gelu<$T>::Share($0)"},
    {"ops.gelu_slope", "Gelu<$T>::Slope($0)"},
    {"ops.gelu_tanh", "$0 * Gelu<$T>::ShareByTanh($0)"},
    {"ops.gelu_tanh_slope", "Gelu<$T>::SlopeByTanh($0)"},
});

std::string ReadBroadcast(KernelText& text, const OpUse& use, int operand,
                          const std::string& position) {
  const Dims &own = use.site().dims(operand), &dims = use.result().dims;
  if (Product(own) == Product(dims)) return text.Read(use.operand(operand), position);
  const Dims dense = RowMajorStrides(own);
  Dims strides(dims.size(), 0);
  for (int64_t i = 1; i <= std::ssize(own); ++i)
    strides.end()[-i] = own.end()[-i] == 1 ? 0 : dense.end()[-i];
  return text.Read(use.operand(operand), text.Strided(position, dims, strides));
}

std::string Expand(std::string_view expression, KernelText& text, const OpUse& use,
                   const std::string& position) {
  std::vector<std::pair<std::string, std::string>> names = {
      {"$T", std::string(TypeName(use.result().dtype))}, {"$i", position}};
  for (int i = 0; i < std::ssize(use.site().operands); ++i)
    names.emplace_back(absl::StrCat("$", i), ReadBroadcast(text, use, i, position));
  return absl::StrReplaceAll(expression, names);
}

void Add(OpKernels& table, std::span<const Formula> formulas, bool is_exact,
         bool (*accepts)(const OpUse&)) {
  for (const auto& [op, expression] : formulas) {
    table.Add({op}, {.reading = OpKernel::kInStep,
                     .element = std::bind_front(Expand, expression),
                     .is_exact = is_exact,
                     .accepts = accepts});
  }
}

// Python's scalars fail as Python does, which only the CPU's kernels know how to report.
bool CannotFail(const OpUse& use) { return !use.graph.CanFail(use.node); }

bool IsOnFloats(const OpUse& use) { return CannotFail(use) && IsFloating(use.result().dtype); }

bool HasPositiveDivisor(const OpUse& use) {
  const Tensor& divisor = use.graph[use.operand(1)].constant;
  return IsInteger(use.result().dtype) && !use.result().weak && divisor.defined() &&
         divisor.size() == 1 && divisor.As<int64_t>() > 0;
}

// From a wider type, a 16-bit float would be rounded twice.
bool CanConvert(const OpUse& use) {
  const DType from = use.site().operands[0].dtype;
  return CannotFail(use) &&
         (!Has16Bits(use.result().dtype) || from == DType::kFloat32 || Width(from) <= 2);
}

// The op's own rule reports the failure, from the index and the size in the flag.
std::string CheckIndexElement(KernelText& text, const OpUse& use, const std::string& position) {
  const std::string check = absl::StrCat(text.Guard(use), ".Resolve($i, $0, $1, ",
                                         use.site().flag(0) ? "true" : "false", ")");
  return Expand(absl::StrCat("Maximum<int64_t>(", check, ", 0)"), text, use, position);
}

std::string EnsureElement(KernelText& text, const OpUse& use, const std::string& position) {
  return Expand(text.Guard(use) + ".Ensure($0)", text, use, position);
}

}  // namespace

void AddElementwiseKernels(OpKernels& table) {
  Add(table, kExact, true, CannotFail);
  Add(table, kExactOnFloats, true, IsOnFloats);
  Add(table, kExactOnIntegers, true, HasPositiveDivisor);
  Add(table, kApproximate, false, IsOnFloats);
  Add(table, std::array{Formula{"ops.cast", "Convert<$T>($0)"}}, true, CanConvert);
  table.Add({"ops.check_index"}, {.reading = OpKernel::kInStep, .element = CheckIndexElement});
  table.Add({"ops.ensure"}, {.reading = OpKernel::kInStep, .element = EnsureElement});
}

}  // namespace tributary::cuda
