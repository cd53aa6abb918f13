#include "tensor/cpu/recurrent.h"

#include "absl/strings/str_cat.h"
#include "executors/cuda/lowering/op_kernels.h"
#include "executors/cuda/lowering/products.h"

namespace tributary::cuda {
namespace {

// A layer takes two launches for each time: the product with its weights, and then its cell.
class Layer {
 public:
  Layer(StretchBuilder& builder, const OpUse& use)
      : builder_(builder),
        use_(use),
        dtype_(use.result().dtype),
        length_(use.result().dims[0]),
        batch_(use.result().dims[1]),
        parts_(use.result().dims[2]),
        width_(use.result().dims[3]) {
    cells::WithCell(use.site().text(0), [this]<typename Cell>() {
      cell_ = std::is_same_v<Cell, cells::Lstm> ? "<cells::Lstm>" : "<cells::Gru>";
      recurrent_ = Cell::kRecurrentGates * width_;
      hidden_ = Cell::kHidden;
    });
    recalled_ = builder.AddScratch(batch_ * recurrent_ * static_cast<int64_t>(Width(dtype_)));
  }

  void AddForward() {
    const Factor weights = DenseFactor(use_.graph, use_.operand(1), recurrent_, width_, true);
    for (int64_t time = 0; time < length_; ++time) {
      const Factor hidden = time == 0
                                ? DenseFactor(use_.graph, use_.operand(2), batch_, width_, true)
                                : OwnRows(time - 1, hidden_);
      AddProductInto(builder_, {dtype_, 1, batch_, recurrent_, width_, hidden, weights}, recalled_);
      KernelText text(builder_);
      End(text, CallText("StepForward" + cell_,
                         {Moment(text, time), text.Memory(use_.operand(0)), Recalled(text),
                          text.Memory(use_.operand(3)), text.Result()}));
    }
  }

  void AddBackward() {
    const Factor weights = DenseFactor(use_.graph, use_.operand(2), width_, recurrent_, false);
    for (int64_t time = length_; time-- > 0;) {
      const bool is_last = time + 1 == length_;
      if (!is_last) {
        AddProductInto(builder_,
                       {dtype_, 1, batch_, width_, recurrent_, OwnRows(time + 1, 0), weights},
                       recalled_);
      }
      KernelText text(builder_);
      End(text, CallText("StepBack" + cell_,
                         {Moment(text, time), text.Int(is_last), text.Memory(use_.operand(0)),
                          text.Memory(use_.operand(1)), Recalled(text), text.Result()}));
    }
  }

 private:
  // What the layer has already written for one time, from that part on.
  Factor OwnRows(int64_t time, int64_t part) const {
    const auto element = [=, this](KernelText& text) {
      return StructText(absl::StrCat("Matrix<", TypeName(dtype_), ">"),
                        {text.Memory(use_.node), text.Int((time * batch_ * parts_ + part) * width_),
                         "0", text.Int(parts_ * width_), "1"});
    };
    return {element, dtype_, true};
  }

  std::string Moment(KernelText& text, int64_t time) const {
    return StructText("Moment", {text.Int(time), text.Int(batch_), text.Divisor(width_)});
  }
  std::string Recalled(KernelText& text) const {
    return text.Scratch(recalled_, TypeName(dtype_), batch_ * recurrent_, false);
  }
  void End(KernelText& text, std::string_view statement) const {
    text.End(DivideUp(batch_ * width_, kernels::kThreads), kernels::kThreads, statement);
  }

  StretchBuilder& builder_;
  const OpUse& use_;
  const DType dtype_;
  const int64_t length_, batch_, parts_, width_;
  std::string cell_;
  int64_t recurrent_ = 0, hidden_ = 0;
  StretchBuilder::Buffer recalled_;
};

}  // namespace

void AddRecurrentKernels(OpKernels& table) {
  table.Add({"ops.recur"}, {.whole = [](StretchBuilder& builder, const OpUse& use) {
              Layer(builder, use).AddForward();
            }});
  table.Add({"ops.recur_backward"}, {.whole = [](StretchBuilder& builder, const OpUse& use) {
              Layer(builder, use).AddBackward();
            }});
}

}  // namespace tributary::cuda
