#include "tensor/cpu/lines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/cpu/vector_reductions.h"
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

constexpr int64_t kMostLines = 128;

// Some neighbouring lines, which pass through each step together.
template <typename T>
class Lines {
 public:
  Lines(int64_t count, int64_t length) : count_(count), length_(length) {}

  void Softmax(const T* x, T* y) const {
    Column most, totals;
    Exponentials(x, y, most, totals);
    EachLine([&](int64_t at, int64_t line) HWY_ATTR {
      const V total = hn::Set(kTag, totals[line]);
      Map(y + at, [&](V e) HWY_ATTR { return hn::Div(e, total); }, y + at);
    });
  }

  void LogSoftmax(const T* x, T* y) const {
    Column most, totals;
    Exponentials(x, y, most, totals);
    Apply(VectorOp::kLog, totals.data(), totals.data(), count_);
    EachLine([&](int64_t at, int64_t line) HWY_ATTR {
      const V first = hn::Set(kTag, most[line]), second = hn::Set(kTag, totals[line]);
      Map(y + at, [&](V v) HWY_ATTR { return hn::Sub(hn::Sub(v, first), second); }, x + at);
    });
  }

  void SoftmaxBackward(const T* g, const T* y, T* out) const {
    EachLine([&](int64_t at, int64_t /*line*/) HWY_ATTR {
      const V dot =
          hn::Set(kTag, Total([](V a, V b) HWY_ATTR { return hn::Mul(a, b); }, g + at, y + at));
      Map(out + at, [&](V a, V b) HWY_ATTR { return hn::Mul(b, hn::Sub(a, dot)); }, g + at, y + at);
    });
  }

  void LogSoftmaxBackward(const T* g, const T* y, T* out) const {
    Apply(VectorOp::kExp, y, out, count_ * length_);
    Column totals;
    reductions_.sum_lines(g, count_, length_, totals.data());
    EachLine([&](int64_t at, int64_t line) HWY_ATTR {
      const V total = hn::Set(kTag, totals[line]);
      Map(
          out + at, [&](V a, V p) HWY_ATTR { return hn::NegMulAdd(p, total, a); }, g + at,
          out + at);
    });
  }

  void Standardize(const T* x, T epsilon, bool centres, T* y) const {
    EachLine([&](int64_t at, int64_t /*line*/) HWY_ATTR {
      const V centre = CentreOf(x + at, centres);
      const auto square = [&](V v)
                              HWY_ATTR { return hn::Mul(hn::Sub(v, centre), hn::Sub(v, centre)); };
      const Moments moments = {centre, hn::Set(kTag, ScaleOf(Total(square, x + at), epsilon))};
      Map(y + at, [&](V v) HWY_ATTR { return moments.Standard(v); }, x + at);
    });
  }

  void StandardizeBackward(const T* g, const T* x, T epsilon, bool centres, T* out) const {
    EachLine([&](int64_t at, int64_t /*line*/) HWY_ATTR {
      const V centre = CentreOf(x + at, centres);
      const auto [squares, total, along] = Totals(
          [&](V a, V v) HWY_ATTR {
            const V centred = hn::Sub(v, centre);
            return std::array{hn::Mul(centred, centred), a, hn::Mul(a, centred)};
          },
          g + at, x + at);
      const T scale = ScaleOf(squares, epsilon);
      const Moments moments = {centre, hn::Set(kTag, scale)};
      const V mean = hn::Set(kTag, centres ? Mean(total) : 0),
              slope = hn::Set(kTag, Mean(along) * scale);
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
  using Column = std::array<T, kMostLines>;  // A number for each line.

  struct Moments {
    HWY_INLINE V Standard(V x) const { return hn::Mul(hn::Sub(x, mean), scale); }

    V mean, scale;
  };

  template <typename Visit>
  HWY_INLINE void EachLine(const Visit& visit) const {
    for (int64_t line = 0; line < count_; ++line) visit(line * length_, line);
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

  // The sum of each of the vectors that `function` gives. Blocks are added in float64, so that the
  // error does not grow with a line's length.
  template <typename Function, typename... In>
  HWY_INLINE auto Totals(const Function& function, In... in) const {
    using Terms = decltype(function(hn::LoadU(kTag, in)...));
    constexpr int64_t kBlock = 64 * kLanes, kCount = std::tuple_size_v<Terms>;
    std::array<double, kCount> totals{};
    for (int64_t i = 0; i < length_;) {
      const int64_t end = std::min(i + kBlock, length_);
      Terms even{}, odd{};
      for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
        const Terms first = function(hn::LoadU(kTag, in + i)...),
                    second = function(hn::LoadU(kTag, in + i + kLanes)...);
        for (int k = 0; k < kCount; ++k) {
          even[k] = hn::Add(even[k], first[k]);
          odd[k] = hn::Add(odd[k], second[k]);
        }
      }
      for (; i < end; i += kLanes) {
        const Terms terms = function(hn::LoadN(kTag, in + i, end - i)...);
        for (int k = 0; k < kCount; ++k)
          even[k] = hn::Add(even[k], hn::IfThenElseZero(hn::FirstN(kTag, end - i), terms[k]));
      }
      for (int k = 0; k < kCount; ++k) totals[k] += hn::ReduceSum(kTag, hn::Add(even[k], odd[k]));
    }
    std::array<T, kCount> rounded;
    std::ranges::copy(totals, rounded.begin());
    return rounded;
  }

  template <typename Function, typename... In>
  HWY_INLINE T Total(const Function& function, In... in) const {
    return Totals([&](auto... v) HWY_ATTR { return std::array<V, 1>{function(v...)}; }, in...)[0];
  }

  T Mean(T total) const { return total / static_cast<T>(length_); }

  // Measured from the first element, the mean of equal ones is exact.
  HWY_INLINE V CentreOf(const T* x, bool centres) const {
    if (!centres) return hn::Zero(kTag);
    const V first = hn::Set(kTag, *x);
    return hn::Set(kTag, *x + Mean(Total([&](V v) HWY_ATTR { return hn::Sub(v, first); }, x)));
  }
  T ScaleOf(T squares, T epsilon) const { return 1 / std::sqrt(Mean(squares) + epsilon); }

  // Writes exp(x - most) to `y`.
  void Exponentials(const T* x, T* y, Column& most, Column& totals) const {
    reductions_.max_lines(x, count_, length_, most.data());
    EachLine([&](int64_t at, int64_t line) HWY_ATTR {
      const V by = hn::Set(kTag, most[line]);
      Map(y + at, [&](V v) HWY_ATTR { return hn::Sub(v, by); }, x + at);
    });
    Apply(VectorOp::kExp, y, y, count_ * length_);
    reductions_.sum_lines(y, count_, length_, totals.data());
  }

  static void Apply(VectorOp op, const void* x, T* y, int64_t count) {
    FindVectorKernel(op, DTypeOf<T>())(&x, y, count);
  }

  const VectorReductions<T>& reductions_ = VectorReductions<T>::Get();
  int64_t count_, length_;
};

template <typename T>
void RunLines(LineOp op, bool centres, const Buffers& buffers, int64_t count, int64_t length) {
  const int64_t at_once = std::clamp<int64_t>(1024 / length, 1, kMostLines);
  for (int64_t line = 0; line < count; line += at_once) {
    const Lines<T> lines(std::min(at_once, count - line), length);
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
  const int64_t bytes = length * Width(site.result.dtype);
  Dims input_bytes;
  for (const TensorSpec& operand : site.operands)
    input_bytes.push_back(operand.rank() > 0 ? bytes : 0);
  const auto run = HWY_DYNAMIC_DISPATCH(FindLines)(site.result.dtype);
  return InItems({.items = site.result.size() / length,
                  .input_bytes = input_bytes,
                  .output_bytes = bytes,
                  .run = [=](const Buffers& buffers, int64_t /*first*/,
                             int64_t count) { run(op, centres, buffers, count, length); },
                  .least = ItemsPerTile(2 * length)});
}

}  // namespace tributary
#endif
