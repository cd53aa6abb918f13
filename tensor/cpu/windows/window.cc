#include "tensor/cpu/windows/window.h"

#include <algorithm>

#include "base/error.h"

namespace tributary {
namespace {

constexpr int64_t kLargest = 1 << 20;

void CheckField(const char* name, const Dims& values, size_t count, int64_t lowest) {
  if (values.size() != count || std::ranges::min(values) < lowest ||
      std::ranges::max(values) > kLargest) {
    throw Error("shape", name, " must be ", count, " integers from ", lowest, " to ", kLargest);
  }
}

}  // namespace

void Window::Check() const {
  Dims known = size;
  std::ranges::replace(known, kUnknown, 1);
  CheckField("the window's size", known, 2, 1);
  CheckField("stride", stride, 2, 1);
  CheckField("padding", padding, 4, 0);
  CheckField("dilation", dilation, 2, 1);
}

int64_t Window::Positions(int axis, int64_t extent) const {
  if (extent == kUnknown || size[axis] == kUnknown) return kUnknown;
  const int64_t padded = extent + padding[axis] + padding[axis + 2];
  const int64_t span = (size[axis] - 1) * dilation[axis] + 1;
  if (span > padded || extent == 0) {
    throw Error("shape", "a window of ", span, " does not fit in an image of ", extent,
                padded == extent ? "" : " and its padding");
  }
  return (padded - span) / stride[axis] + 1;
}

}  // namespace tributary
