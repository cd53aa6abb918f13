#include "tensor/cpu/lines.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/lines.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Some neighbouring lines, which pass through each step together.
template <typename T>
class Lines {
 public:
  Lines(int64_t count, int64_t length) : count_(count), length_(length) {}

  void Softmax(const T* x, T* y) const {
    EachLine([&](int64_t at) HWY_ATTR { Shift(x + at, VectorMax(x + at, length_), y + at); });
    Exp(y, y);
    EachLine([&](int64_t at) HWY_ATTR {
      const V total = hn::Set(kTag, VectorSum(y + at, length_));
      Map(y + at, [&](V e) HWY_ATTR { return hn::Div(e, total); }, y + at);
    });
  }

  void LogSoftmax(const T* x, T* y) const {
    EachLine([&](int64_t at) HWY_ATTR {
      const T most = VectorMax(x + at, length_);
      Shift(x + at, most, y + at);
      Lines(1, length_).Exp(y + at, y + at);
      const V first = hn::Set(kTag, most);
      const V second = hn::Set(kTag, std::log(VectorSum(y + at, length_)));
      Map(y + at, [&](V v) HWY_ATTR { return hn::Sub(hn::Sub(v, first), second); }, x + at);
    });
  }

  void SoftmaxBackward(const T* g, const T* y, T* out) const {
    EachLine([&](int64_t at) HWY_ATTR {
      const V dot =
          hn::Set(kTag, Total([](V a, V b) HWY_ATTR { return hn::Mul(a, b); }, g + at, y + at));
      Map(out + at, [&](V a, V b) HWY_ATTR { return hn::Mul(b, hn::Sub(a, dot)); }, g + at, y + at);
    });
  }

  void LogSoftmaxBackward(const T* g, const T* y, T* out) const {
    Exp(y, out);
    EachLine([&](int64_t at) HWY_ATTR {
      const V total = hn::Set(kTag, VectorSum(g + at, length_));
      Map(
          out + at, [&](V a, V p) HWY_ATTR { return hn::NegMulAdd(p, total, a); }, g + at,
          out + at);
    });
  }

  void Standardize(const T* x, T epsilon, bool centres, T* y) const {
    EachLine([&](int64_t at) HWY_ATTR {
      const Moments moments = Measure(x + at, epsilon, centres);
      Map(y + at, [&](V v) HWY_ATTR { return moments.Standard(v); }, x + at);
    });
  }

  void StandardizeBackward(const T* g, const T* x, T epsilon, bool centres, T* out) const {
    EachLine([&](int64_t at) HWY_ATTR {
      const Moments moments = Measure(x + at, epsilon, centres);
      const V mean = hn::Set(kTag, centres ? Mean(VectorSum(g + at, length_)) : 0);
      const auto along = [&](V a, V v) HWY_ATTR { return hn::Mul(a, moments.Standard(v)); };
      const V slope = hn::Set(kTag, Mean(Total(along, g + at, x + at)));
      const auto rest = [&](V a, V v) HWY_ATTR {
        return hn::Mul(hn::NegMulAdd(moments.Standard(v), slope, hn::Sub(a, mean)), moments.scale);
      };
      Map(out + at, rest, g + at, x + at);
    });
  }

 private:
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr int64_t kLanes = hn::MaxLanes(kTag);
  using V = hn::Vec<hn::ScalableTag<T>>;

  struct Moments {
    HWY_INLINE V Standard(V x) const { return hn::Mul(hn::Sub(x, mean), scale); }

    V mean, scale;
  };

  template <typename Visit>
  HWY_INLINE void EachLine(const Visit& visit) const {
    for (int64_t line = 0; line < count_; ++line) visit(line * length_);
  }

  template <typename Function, typename... In>
  HWY_INLINE void Map(T* out, const Function& function, In... in) const {
    const int64_t length = length_;
    int64_t i = 0;
    for (; i + kLanes <= length; i += kLanes)
      hn::StoreU(function(hn::LoadU(kTag, in + i)...), kTag, out + i);
    if (i < length)
      hn::StoreN(function(hn::LoadN(kTag, in + i, length - i)...), kTag, out + i, length - i);
  }

  // Blocks are added in float64, so that the error does not grow with a line's length.
  template <typename Function, typename... In>
  HWY_INLINE T Total(const Function& function, In... in) const {
    constexpr int64_t kBlock = 64 * kLanes;
    double total = 0;
    for (int64_t i = 0; i < length_;) {
      const int64_t end = std::min(i + kBlock, length_);
      V even = hn::Zero(kTag), odd = even;
      for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
        even = hn::Add(even, function(hn::LoadU(kTag, in + i)...));
        odd = hn::Add(odd, function(hn::LoadU(kTag, in + i + kLanes)...));
      }
      for (; i < end; i += kLanes) {
        const V terms = function(hn::LoadN(kTag, in + i, end - i)...);
        even = hn::Add(even, hn::IfThenElseZero(hn::FirstN(kTag, end - i), terms));
      }
      total += hn::ReduceSum(kTag, hn::Add(even, odd));
    }
    return static_cast<T>(total);
  }

  T Mean(T total) const { return total / static_cast<T>(length_); }

  HWY_INLINE Moments Measure(const T* x, T epsilon, bool centres) const {
    const V mean = hn::Set(kTag, centres ? Mean(Total([](V v) HWY_ATTR { return v; }, x)) : 0);
    const auto square = [&](V v) HWY_ATTR { return hn::Mul(hn::Sub(v, mean), hn::Sub(v, mean)); };
    return {mean, hn::Set(kTag, 1 / std::sqrt(Mean(Total(square, x)) + epsilon))};
  }

  HWY_INLINE void Shift(const T* x, T by, T* y) const {
    Map(y, [by](V v) HWY_ATTR { return hn::Sub(v, hn::Set(kTag, by)); }, x);
  }

  void Exp(const void* x, T* y) const {
    FindVectorKernel(VectorOp::kExp, DTypeOf<T>())(&x, y, count_ * length_);
  }

  int64_t count_, length_;
};

template <typename T>
void RunLines(LineOp op, bool centres, const Buffers& buffers, int64_t begin, int64_t end,
              int64_t length) {
  const int64_t at_once = std::max<int64_t>(1024 / length, 1);
  for (int64_t line = begin; line < end; line += at_once) {
    const Lines<T> lines(std::min(at_once, end - line), length);
    const auto in = [&](int operand) { return buffers.in<T>(operand) + line * length; };
    T* const out = buffers.out<T>() + line * length;
    switch (op) {
      case LineOp::kSoftmax:
        lines.Softmax(in(0), out);
        break;
      case LineOp::kSoftmaxBackward:
        lines.SoftmaxBackward(in(0), in(1), out);
        break;
      case LineOp::kLogSoftmax:
        lines.LogSoftmax(in(0), out);
        break;
      case LineOp::kLogSoftmaxBackward:
        lines.LogSoftmaxBackward(in(0), in(1), out);
        break;
      case LineOp::kStandardize:
        lines.Standardize(in(0), *buffers.in<T>(1), centres, out);
        break;
      case LineOp::kStandardizeBackward:
        lines.StandardizeBackward(in(0), in(1), *buffers.in<T>(2), centres, out);
        break;
    }
  }
}

auto FindLines(DType dtype) {
  return dtype == DType::kFloat32 ? RunLines<float> : RunLines<double>;
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

HWY_EXPORT(FindLines);

Kernel LineKernel(LineOp op, const OpSite& site) {
  const int64_t length = Product(std::span(site.result.dims).subspan(site.integer(0)));
  const bool centres = site.attributes.size() > 1 && site.flag(1);
  return {[=, run = HWY_DYNAMIC_DISPATCH(FindLines)(site.result.dtype),
           lines = site.result.size() / length](const Buffers& buffers) {
    InRuns(lines, ItemsPerTile(2 * length), 1,
           [&](int64_t begin, int64_t end) { run(op, centres, buffers, begin, end, length); });
  }};
}

}  // namespace tributary
#endif
