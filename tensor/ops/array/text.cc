#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/storage/format.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {
namespace {

constexpr size_t kMaxTextBytes = size_t{1} << 28;

// The length of the text of a zero, or of an empty string.
int64_t LengthOfZero(const OpSite& site) {
  const TensorSpec element = site.operands[0].With({});
  return VisitDType(element.dtype, [&]<typename T>() {
    const T zero{};
    return std::ssize(FormatElements(element, &zero, site.text(0)));
  });
}

TensorSpec FormatType(const OpSite& site) {
  // Formatting a zero finds a wrong format when the program is compiled.
  LengthOfZero(site);
  return {DType::kString};
}

// About the shortest that an array's text can be. Even one without elements has its brackets.
int64_t LeastLength(const OpSite& site) {
  double items = 1;
  double length = 0;
  for (const int64_t dim : site.dims(0)) {
    length += 2 * items * static_cast<double>(std::max<int64_t>(dim, 1));
    items *= static_cast<double>(dim);
  }
  length += items * static_cast<double>(LengthOfZero(site));
  return static_cast<int64_t>(std::min(length, 0x1p62));
}

Kernel FormatKernel(const OpSite& site) {
  return {[spec = site.operands[0], format = site.text(0),
           least = LeastLength(site)](const Buffers& buffers) {
    const MemoryBudget::Charge room(least);
    *buffers.out<std::string>() = FormatElements(spec, buffers.inputs[0], format);
  }};
}

TensorSpec JoinType(const OpSite& site) {
  TensorSpec text{DType::kString};
  for (const TensorSpec& part : site.operands) {
    if (part != text) throw Error("type", "expected a string, not ", part);
  }
  return text;
}

Kernel JoinKernel(const OpSite& site) {
  return {[count = site.operands.size()](const Buffers& buffers) {
    size_t length = 0;
    for (size_t i = 0; i < count; ++i) length += buffers.in<std::string>(i)->size();
    if (length > kMaxTextBytes) throw Error("limit", "a string holds at most 256 MiB");
    const MemoryBudget::Charge room(static_cast<int64_t>(length));
    std::string text;
    text.reserve(length);
    for (size_t i = 0; i < count; ++i) text += *buffers.in<std::string>(i);
    *buffers.out<std::string>() = std::move(text);
  }};
}

}  // namespace

Tensor Text(std::string text) { return Tensor::Scalar(std::move(text)); }

Tensor Format(const Tensor& x, const std::string& spec) {
  if (x.spec() == TensorSpec{DType::kString} && spec.empty()) return x;
  return Apply("ops.format", {x}, {spec});
}

Tensor JoinText(const Tensors& parts) {
  return parts.empty() ? Text("") : parts.size() == 1 ? parts[0] : Apply("ops.join", parts);
}

void AddTextOps(OpTable& table) {
  table.AddPrimitive("ops.format(x, spec: str)", {.type = FormatType, .kernel = FormatKernel});
  Elementwise(table, "ops.quote(text)", Promotion::kNone,
              []<std::same_as<std::string> T>(const T& text) { return QuoteText(text); })
      .PiecewiseConstant();
  Elementwise(table, "ops.composed(text)", Promotion::kNone,
              []<std::same_as<std::string> T>(const T& text) { return Composed(text); })
      .PiecewiseConstant();
  table.AddPrimitive("ops.join(parts: Tensors)", {.type = JoinType, .kernel = JoinKernel});
}

}  // namespace tributary
