#include <utility>

#include "absl/strings/str_cat.h"
#include "executors/cuda/lowering/op_kernels.h"
#include "executors/cuda/lowering/products.h"
#include "tensor/cpu/windows/window.h"

namespace tributary::cuda {
namespace {

// A window over images. It writes the structs of kernels/windows.h.
struct Sliding {
  std::string ImagesText(KernelText& text, const Dims& dims) const {
    return StructText("Images", {text.Int(dims[1]), text.Int(dims[1] / groups), text.Int(dims[2]),
                                 text.Divisor(dims[2] * dims[3]), text.Divisor(dims[3])});
  }

  std::string SlideText(KernelText& text, int axis) const {
    return StructText("Slide", {text.Divisor(window.size[axis]), text.Divisor(window.stride[axis]),
                                text.Int(window.padding[axis]), text.Int(window.dilation[axis])});
  }

  std::string Text(KernelText& text) const {
    return StructText("Windows", {ImagesText(text, input), ImagesText(text, output),
                                  SlideText(text, 0), SlideText(text, 1)});
  }

  // A factor whose elements a method of Windows reads from `node`.
  Factor Through(const OpUse& use, int node, std::string_view method, std::string_view indices,
                 bool is_along) const {
    const auto element = [=, *this](KernelText& text) {
      return text.Lambda("int group, int n, int k", [&] {
        const std::string windows = Text(text);
        return CallText(absl::StrCat(windows, ".", method), {text.Memory(node), "group", indices});
      });
    };
    return {element, use.result().dtype, is_along};
  }

  Writer PlaceIn(const Dims& dims) const {
    return [=, *this](KernelText& text) { return ImagesText(text, dims); };
  }

  int64_t area() const { return Product(window.size); }

  Dims input, output;
  Window window;
  int64_t groups = 1;
};

int64_t CountSpots(const Dims& images) { return images[0] * images[2] * images[3]; }

Sliding ConvolutionAt(const OpSite& site, const Dims& input, const Dims& weight,
                      const Dims& output) {
  return {input,
          output,
          {{weight[2], weight[3]}, site.ints(0), site.ints(1), site.ints(2)},
          site.integer(3)};
}

void AddConvolution(StretchBuilder& builder, const OpUse& use) {
  const OpSite& site = use.site();
  const Sliding c = ConvolutionAt(site, site.dims(0), site.dims(1), site.result.dims);
  const int64_t filters = c.output[1] / c.groups, taps = site.dims(1)[1] * c.area();
  AddContraction(builder,
                 {site.result.dtype, c.groups, filters, CountSpots(c.output), taps,
                  DenseFactor(use.graph, use.operand(1), filters, taps, true),
                  c.Through(use, use.operand(0), "Patch", "n, k", false), c.PlaceIn(c.output)});
}

void AddConvolutionInput(StretchBuilder& builder, const OpUse& use) {
  const OpSite& site = use.site();
  const Sliding c = ConvolutionAt(site, site.result.dims, site.dims(0), site.dims(1));
  AddContraction(
      builder,
      {site.result.dtype, c.groups, c.input[1] / c.groups, CountSpots(c.input),
       c.output[1] / c.groups * c.area(), c.Through(use, use.operand(0), "Weight", "n, k", true),
       c.Through(use, use.operand(1), "Spread", "n, k", false), c.PlaceIn(c.input)});
}

void AddConvolutionWeight(StretchBuilder& builder, const OpUse& use) {
  const OpSite& site = use.site();
  const Sliding c = ConvolutionAt(site, site.dims(0), site.result.dims, site.dims(1));
  const auto cotangent = [&](KernelText& text) {
    return text.Lambda("int group, int n, int k", [&] {
      const std::string y = text.Memory(use.operand(1));
      return absl::StrCat(y, "[", c.ImagesText(text, c.output), "(group, n, k)]");
    });
  };
  AddContraction(builder, {site.result.dtype,
                           c.groups,
                           c.output[1] / c.groups,
                           site.result.dims[1] * c.area(),
                           CountSpots(c.output),
                           {cotangent, site.result.dtype, true},
                           c.Through(use, use.operand(0), "Patch", "k, n", true)});
}

// `method` is one of Windows', which takes the op's operands and a position. The result of a
// transpose has the shape of the pool's input.
std::string PoolElement(std::string_view method, bool is_transpose, KernelText& text,
                        const OpUse& use, const std::string& position) {
  const OpSite& site = use.site();
  const auto planes = [](const Dims& x) { return Dims{x[0] * x[1], 1, x[2], x[3]}; };
  Sliding pool{planes(site.dims(0)),
               planes(site.result.dims),
               {site.ints(0), site.ints(1), site.ints(2), {1, 1}}};
  if (is_transpose) std::swap(pool.input, pool.output);
  std::string call = absl::StrCat(pool.Text(text), ".", method, "(");
  for (int i = 0; i < std::ssize(site.operands); ++i) call += text.Memory(use.operand(i)) + ", ";
  return absl::StrCat(call, position, ")");
}

std::string MaxPoolElement(KernelText& text, const OpUse& use, const std::string& position) {
  const std::string found = PoolElement("FindMaximum", false, text, use, position);
  return absl::StrCat(text.Memory(use.operand(0)), "[", found, "]");
}

}  // namespace

void AddWindowKernels(OpKernels& table) {
  table.Add({"ops.conv2d"}, {.whole = AddConvolution, .can_finish = true});
  table.Add({"ops.conv2d_input"}, {.whole = AddConvolutionInput, .can_finish = true});
  table.Add({"ops.conv2d_weight"}, {.whole = AddConvolutionWeight, .can_finish = true});
  table.Add({"ops.max_pool2d"}, {.element = MaxPoolElement});
  table.Add({"ops.max_pool2d_index"},
            {.element = std::bind_front(PoolElement, "FindMaximum", false)});
  table.Add({"ops.max_pool2d_input"},
            {.element = std::bind_front(PoolElement, "SumAtMaxima", true)});
  table.Add({"ops.avg_pool2d"}, {.element = std::bind_front(PoolElement, "Average", false)});
  table.Add({"ops.avg_pool2d_input"},
            {.element = std::bind_front(PoolElement, "SumOfShares", true)});
}

}  // namespace tributary::cuda
