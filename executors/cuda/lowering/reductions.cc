#include "executors/cuda/lowering/reductions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "executors/cuda/lowering/op_kernels.h"
#include "tensor/cpu/strided.h"

namespace tributary::cuda {
namespace {

using kernels::kThreads;

// With fewer blocks than this, one lane leaves a card idle.
constexpr int64_t kEnoughBlocks = 128;
// The elements that a thread adds one after another, if blocks are few, and at most.
constexpr int64_t kShortRun = 32, kLongRun = 512;

// There are only four widths, so that few kernels are compiled.
int WidthAlong(int64_t length) {
  return length <= 8 ? 1 : length <= 128 ? 8 : length <= 2048 ? 32 : kThreads;
}

std::string Of(std::string_view name, DType dtype) {
  return absl::StrCat(name, "<", TypeName(dtype), ">");
}

// The operand, as lines along the reduced axes.
LineReduction AlongAxes(const OpUse& use, const Dims& axes, std::string_view op) {
  const TensorSpec& x = use.site().operands[0];
  const Dims strides = RowMajorStrides(x.dims);
  Dims kept = x.dims, reduced(x.dims.size(), 1);
  for (const int64_t axis : axes) std::swap(kept[axis], reduced[axis]);
  const bool is_along = std::ranges::any_of(
      axes, [&](int64_t axis) { return strides[axis] == 1 && x.dims[axis] > 1; });
  LineReduction reduction = SumOf(x.dtype, Product(kept), Product(reduced), is_along);
  reduction.op = Of(op, x.dtype);
  reduction.term = [=](KernelText& text) {
    return text.Lambda("int line, int k", [&] {
      const std::string first = text.Strided("line", kept, strides);
      return text.Read(use.operand(0),
                       absl::StrCat("(", first, " + ", text.Strided("k", reduced, strides), ")"));
    });
  };
  return reduction;
}

void AddOverAxes(std::string_view op, StretchBuilder& builder, const OpUse& use) {
  AddReduction(builder, AlongAxes(use, use.site().ints(0), op));
}

void AddSumToShape(StretchBuilder& builder, const OpUse& use) {
  const Dims &dims = use.site().dims(0), &sizes = use.result().dims;
  const int64_t extra = std::ssize(dims) - std::ssize(sizes);
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (axis < extra || sizes[axis - extra] == 1) axes.push_back(axis);
  }
  AddReduction(builder, AlongAxes(use, axes, "Adding"));
}

void AddArgExtreme(StretchBuilder& builder, const OpUse& use) {
  const DType dtype = use.site().operands[0].dtype;
  LineReduction reduction = AlongAxes(use, {use.site().integer(0)}, "");
  reduction.op =
      absl::StrCat("Ranking<", TypeName(dtype), use.site().flag(1) ? ", true>" : ", false>");
  reduction.type = Of("Ranked", dtype);
  reduction.total_bytes = 16;
  reduction.value = "total.position";
  reduction.term = [type = reduction.type, element = reduction.term](KernelText& text) {
    return text.Lambda("int line, int k", [&] {
      return StructText(type, {CallText(element(text), {"line", "k"}), "k"});
    });
  };
  AddReduction(builder, reduction);
}

// `method` is one of Line's, in kernels/lines.h.
void AddLines(std::string_view method, StretchBuilder& builder, const OpUse& use) {
  const int64_t length = Product(std::span(use.result().dims).subspan(use.site().integer(0)));
  const int64_t lines = use.result().size() / length;
  const int width = WidthAlong(4 * length);
  KernelText text(builder);
  std::string statement =
      CallText(absl::StrCat("OwnLine<", width, ", ", TypeName(use.result().dtype), ">"),
               {text.Int(lines), text.Int(length), text.Finish(), text.Result()});
  absl::StrAppend(&statement, ".", method, "(");
  for (int i = 0; i < std::ssize(use.site().operands); ++i)
    absl::StrAppend(&statement, i == 0 ? "" : ", ", text.Reader(use.operand(i)));
  if (use.site().attributes.size() > 1) statement += use.site().flag(1) ? ", true" : ", false";
  text.End(DivideUp(lines, kThreads / width), kThreads, statement + ")");
}

}  // namespace

LineReduction SumOf(DType dtype, int64_t lines, int64_t length, bool is_along) {
  return {Of("Adding", dtype),
          std::string(TypeName(dtype)),
          static_cast<int64_t>(Width(dtype)),
          lines,
          length,
          is_along};
}

void AddReduction(StretchBuilder& builder, const LineReduction& reduction) {
  constexpr int64_t kLeastLinesAcross = 16;
  const int64_t lines = reduction.lines, length = reduction.length;
  const bool is_along = reduction.is_along || lines < kLeastLinesAcross;
  const int width = is_along ? WidthAlong(length) : length <= kShortRun ? 1 : 8;
  const int teams_in_block = kThreads / width;
  const int64_t chunk = width * (lines < kEnoughBlocks * teams_in_block ? kShortRun : kLongRun);
  const int64_t parts = length <= 2 * chunk ? 1 : DivideUp(length, chunk), teams = parts * lines;

  KernelText text(builder);
  const std::string function =
      absl::StrCat("Reduce<", width, is_along ? ", true, " : ", false, ", reduction.op, ">");
  const std::string cuts =
      StructText("Cuts", {text.Int(teams), text.Divisor(lines), text.Int(length),
                          text.Int(parts == 1 ? length : chunk)});
  const std::string term = reduction.term(text);
  const int64_t blocks = DivideUp(teams, teams_in_block);
  if (parts == 1) {
    return text.End(blocks, kThreads,
                    CallText(function, {cuts, term, reduction.place(text),
                                        text.Finish(reduction.value), text.Result()}));
  }
  const StretchBuilder::Buffer totals = builder.AddScratch(teams * reduction.total_bytes);
  text.End(blocks, kThreads,
           CallText(function, {cuts, term, "InOrder()", "AsItIs()",
                               text.Scratch(totals, reduction.type, teams, true)}));
  LineReduction rest = reduction;
  rest.length = parts;
  AddReductionOfParts(builder, std::move(rest), totals);
}

void AddReductionOfParts(StretchBuilder& builder, LineReduction reduction,
                         StretchBuilder::Buffer parts) {
  reduction.is_along = false;
  reduction.term = [&](KernelText& text) {
    const std::string totals =
        text.Scratch(parts, reduction.type, reduction.lines * reduction.length, false);
    return text.Lambda("int line, int k", [&] {
      return absl::StrCat(totals, "[k * ", text.Int(reduction.lines), " + line]");
    });
  };
  AddReduction(builder, reduction);
}

void AddReductionKernels(OpKernels& table) {
  const auto add = [&](std::string_view name, auto whole, OpKernel::Reading reading) {
    table.Add({name}, {.reading = reading, .whole = std::move(whole), .can_finish = true});
  };
  for (const auto& [name, op] : {std::pair("ops.sum", "Adding"),
                                 {"ops.product", "Multiplying"},
                                 {"ops.max", "Largest"},
                                 {"ops.max_or_zero", "Largest"},
                                 {"ops.min", "Smallest"}}) {
    add(name, std::bind_front(AddOverAxes, op), OpKernel::kOnce);
  }
  add("ops.sum_to_shape", AddSumToShape, OpKernel::kOnce);
  add("ops.arg_extreme", AddArgExtreme, OpKernel::kOnce);
  for (const auto& [name, method] : {std::pair("ops.softmax", "Softmax"),
                                     {"ops.softmax_backward", "SoftmaxBackward"},
                                     {"ops.log_softmax", "LogSoftmax"},
                                     {"ops.log_softmax_backward", "LogSoftmaxBackward"},
                                     {"ops.standardize", "Standardize"},
                                     {"ops.standardize_backward", "StandardizeBackward"}}) {
    add(name, std::bind_front(AddLines, method), OpKernel::kRepeatedly);
  }
}

}  // namespace tributary::cuda
