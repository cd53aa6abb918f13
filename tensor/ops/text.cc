#include "base/error.h"
#include "tensor/dispatch.h"
#include "tensor/format.h"
#include "tensor/functions.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

constexpr size_t kMaxTextBytes = size_t{1} << 28;

TensorSpec FormatType(const OpSite& site) {
  // Formatting a zero finds a wrong format when the program is compiled.
  const TensorSpec element = site.operands[0].With({});
  VisitDType(element.dtype, [&]<typename T>() {
    const T zero{};
    FormatElements(element, &zero, site.text(0));
  });
  return {DType::kString};
}

Kernel FormatKernel(const OpSite& site) {
  return {[spec = site.operands[0], format = site.text(0)](const Buffers& buffers) {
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
    std::string text;
    for (size_t i = 0; i < count; ++i) {
      text += *buffers.in<std::string>(i);
      if (text.size() > kMaxTextBytes) throw Error("limit", "a string holds at most 256 MiB");
    }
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
  table.AddPrimitive("ops.join(parts: Tensors)", {.type = JoinType, .kernel = JoinKernel});
}

}  // namespace tributary
