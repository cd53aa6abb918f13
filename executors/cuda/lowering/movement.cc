#include "absl/strings/str_cat.h"
#include "executors/cuda/lowering/kernel_text.h"
#include "executors/cuda/lowering/op_kernels.h"
#include "tensor/cpu/strided.h"

namespace tributary::cuda {
namespace {

std::string PermuteElement(KernelText& text, const OpUse& use, const std::string& position) {
  const Dims own = RowMajorStrides(use.site().dims(0));
  Dims strides;
  for (const int64_t axis : use.site().ints(0)) strides.push_back(own[axis]);
  return text.Read(use.operand(0), text.Strided(position, use.result().dims, strides));
}

// Each operand has a launch of its own.
void AddConcat(StretchBuilder& builder, const OpUse& use) {
  const Dims strides = RowMajorStrides(use.result().dims);
  const int64_t axis = use.site().integer(0);
  int64_t start = 0;
  for (int i = 0; i < std::ssize(use.site().operands); ++i) {
    const Dims& dims = use.site().dims(i);
    KernelText text(builder);
    const std::string element = text.Reader(use.operand(i));
    const std::string place = text.Lambda("int j", [&] {
      const std::string within = text.Strided("j", dims, strides);
      return absl::StrCat(text.Int(start * strides[axis]), " + ", within);
    });
    text.EndLoop(Product(dims), element, text.Result(), place);
    start += dims[axis];
  }
}

std::string PicksText(KernelText& text, const OpUse& use, int64_t picked) {
  const auto axis = static_cast<int>(use.site().integer(0));
  return StructText("Picks", {text.Length(use, 0, axis), text.Divisor(picked),
                              text.Divisor(AroundAxis(use.site().dims(0), axis).inner)});
}

std::string TakeElement(KernelText& text, const OpUse& use, const std::string& position) {
  return CallText("Take",
                  {text.Memory(use.operand(0)), text.Reader(use.operand(1)),
                   PicksText(text, use, use.site().operands[1].size()), text.Guard(use), position});
}

std::string NarrowElement(KernelText& text, const OpUse& use, const std::string& position) {
  const int64_t count = use.site().sizes[0];
  return CallText("Narrow", {text.Memory(use.operand(0)), text.Read(use.operand(1), "0"),
                             text.Long(count > 1 ? use.site().integer(1) : 1),
                             PicksText(text, use, count), text.Guard(use), position});
}

void AddScatter(StretchBuilder& builder, const OpUse& use) {
  KernelText copy(builder);
  const int base = use.operand(0);
  const std::string element = copy.Lambda("int i", [&] { return copy.Read(base, "i"); });
  const std::string out = copy.Result();
  const Assignment& own = builder.sources().assignments[base];
  // The result may have taken over the base's memory, which is this kernel's first span.
  const bool may_be_there = !own.is_fused && !own.is_number;
  copy.EndLoop(use.result().size(), element, out, "InOrder()",
               may_be_there ? absl::StrCat("if (x0.data != ", out, ".data) ") : "");

  const int64_t picked = use.site().operands[1].size(), count = use.site().operands[2].size();
  const StretchBuilder::Buffer keys = builder.AddScratch(picked * int64_t{sizeof(Word)});
  KernelText sort(builder);
  sort.End(1, kernels::kThreads,
           CallText("SortPicks", {sort.Reader(use.operand(1)), sort.Int(picked),
                                  sort.Long(use.site().dims(0)[use.site().integer(0)]),
                                  sort.Guard(use), sort.Scratch(keys, "Word", picked, true)}));

  KernelText text(builder);
  text.End(DivideUp(count, kernels::kThreads), kernels::kThreads,
           CallText(use.site().flag(1) ? "Scatter<true>" : "Scatter<false>",
                    {text.Int(count), text.Scratch(keys, "Word", picked, false),
                     text.Reader(use.operand(2)), PicksText(text, use, picked), text.Result()}));
}

}  // namespace

void AddMovementKernels(OpKernels& table) {
  table.Add({"ops.permute"},
            {.reading = OpKernel::kOnce, .element = PermuteElement, .is_exact = true});
  table.Add({"ops.concat"}, {.reading = OpKernel::kOnce, .whole = AddConcat, .is_exact = true});
  table.Add({"ops.take"}, {.element = TakeElement});
  table.Add({"ops.narrow"}, {.element = NarrowElement});
  table.Add({"ops.scatter"}, {.reading = OpKernel::kOnce, .whole = AddScatter});
}

}  // namespace tributary::cuda
