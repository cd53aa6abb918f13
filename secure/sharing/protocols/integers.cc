#include "secure/sharing/protocols/integers.h"

#include <algorithm>

#include "base/error.h"
#include "secure/sharing/protocols/magnitude.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

namespace tributary::secret::integers {
namespace {

// How often the positive `divisor` goes into a `rest` that is within twice it of zero.
Ring LastSteps(const Ring& rest, const Ring& divisor, Span span) {
  return Known(1) - Sum(Below(Stack({rest + divisor, rest, rest - divisor}), 0, span), 0);
}

}  // namespace

Ring IsZero(const Ring& x, Span span) {
  const Ring below = Below(x, {0, 1}, span);
  return Row(below, 1) - Row(below, 0);
}

// The bits that stay go to the top of a word. Without the highest they can be lifted, and then
// truncated exactly, since all below them are zero.
Ring Wrap(const Ring& x, DType dtype) {
  const int bits = static_cast<int>(8 * Width(dtype));
  const Ring raised = x * PowerOfTwo(64 - bits);
  const Ring highest = Below(raised, 0);
  const Ring centred = Lift(Low(raised + highest * PowerOfTwo(63) - Known(PowerOfTwo(62))));
  const Int128 weight = Int128{1} << (bits - 1);
  return Truncate(centred, 64 - bits) + Known(WideScalar(weight / 2)) +
         highest * WideScalar(dtype == DType::kUint8 ? weight : -weight);
}

Ring ShiftRight(const Ring& x, int bits) {
  const Ring near = Truncate(x, bits);
  return near - Below(x - near * PowerOfTwo(bits), 0);
}

// Each estimate gains over twenty bits.
Ring Divide(const Ring& a, const Ring& b) {
  const Ring below = Below(b, {0, 1});
  const Ring sign = Known(1) - 2 * Row(below, 0);
  const Ring divisor = Times(b, sign) + Row(below, 1) - Row(below, 0);
  const Reciprocal reciprocal = Reciprocal::Of(divisor);
  Ring rest = Times(a, sign);
  Ring quotient = Known(0);
  for (int estimate = 0; estimate < 3; ++estimate) {
    const Ring more = reciprocal.Times(rest, 0);
    quotient = quotient + more;
    rest = rest - Times(more, divisor);
  }
  return quotient + LastSteps(rest, divisor, Span::kWhole);
}

// Each estimate gains over fifty bits.
Ring DivideByPublic(const Ring& a, const Ring& b) {
  Tensor inverse = Tensor::Allocate({DType::kFloat64, b.dims()});
  const Elements elements(b);
  for (int64_t i = 0; i < b.size(); ++i) {
    if (elements[i] == 0) throw Error("arithmetic", "a secret is divided by zero");
    inverse.mutable_data<double>()[i] = 1 / static_cast<double>(static_cast<Int128>(elements[i]));
  }
  const Tensor sign = AsType(Sign(inverse), DType::kInt64);
  const Ring first = Scale(a, inverse);
  const Ring quotient = first + Scale(a - first * b, inverse);
  const Span span = All(Abs(inverse) > 0x1p-61).As<bool>() ? Span::kWord : Span::kWhole;
  return quotient + LastSteps((a - quotient * b) * sign, Known(b * sign), span);
}

Ring PowersOfTwo(const Tensor& exponents) {
  const Tensor counts = AsType(exponents, DType::kInt64);
  return Generate(counts.dims(), [count = counts.data<uint64_t>()](int64_t i) {
    return Uint128{1} << std::min<uint64_t>(count[i], 64);
  });
}

// In two's complement, the last bit has a negative weight.
Ring And(const Ring& a, const Ring& b, DType dtype) {
  const int64_t count = static_cast<int64_t>(8 * Width(dtype)) + (dtype == DType::kUint8);
  const Ring powers = PowersOfTwo(Iota(count));
  const auto bits_of = [&](const Ring& x) {
    const Ring shifted = DivideByPublic(ExpandDims(x, -1), powers);
    const Ring last = Narrow(shifted, x.rank(), count - 1, 1);
    return shifted - 2 * Concat({Narrow(shifted, x.rank(), 1, count - 1), last}, -1);
  };
  const Ring left = bits_of(a);
  const Ring both = Times(left, bits_of(b));
  return Sum(both * Where(Equal(Iota(count), count - 1), -powers, powers), -1);
}

}  // namespace tributary::secret::integers
