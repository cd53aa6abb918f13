#include "secure/sharing/integers.h"

#include <algorithm>

#include "base/error.h"
#include "secure/sharing/magnitude.h"
#include "secure/sharing/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/functions.h"

namespace tributary::secret::integers {
namespace {

// How often the positive `divisor` goes into a `rest` that is within twice it of zero.
Ring LastSteps(const Ring& rest, const Ring& divisor) {
  return Known(1) - Sum(Below(Stack({rest + divisor, rest, rest - divisor}), 0), 0);
}

}  // namespace

Ring IsZero(const Ring& x) {
  const Ring below = Below(x, {0, 1});
  return Row(below, 1) - Row(below, 0);
}

// The bits that stay go to the top. Without the highest they can be truncated, and exactly so,
// since all below them are zero.
Ring Wrap(const Ring& x, DType dtype) {
  const int bits = static_cast<int>(8 * Width(dtype));
  const Ring raised = x * PowerOfTwo(64 - bits);
  const Ring highest = Below(raised, 0);
  const Ring centred = raised + highest * PowerOfTwo(63) - Known(PowerOfTwo(kProductBits));
  const int64_t weight = PowerOfTwo(bits - 1);
  return Truncate(centred, 64 - bits) + Known(weight / 2) +
         highest * (dtype == DType::kUint8 ? weight : -weight);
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
  const Ring inverse = Inverse(divisor);
  Ring rest = Times(a, sign);
  Ring quotient = Known(0);
  for (int estimate = 0; estimate < 3; ++estimate) {
    const Ring more = WideProduct(rest, inverse, kValueBits);
    quotient = quotient + more;
    rest = rest - Times(more, divisor);
  }
  return quotient + LastSteps(rest, divisor);
}

// Each estimate gains over fifty bits.
Ring DivideByPublic(const Ring& a, const Ring& b) {
  if (Any(Equal(b, 0)).As<bool>()) throw Error("arithmetic", "a secret is divided by zero");
  const Ring divisor = Abs(b);
  const Tensor inverse = 1 / AsType(divisor, DType::kFloat64);
  const Ring dividend = a * Sign(b);
  const Ring first = Scale(dividend, inverse);
  const Ring quotient = first + Scale(dividend - first * divisor, inverse);
  return quotient + LastSteps(dividend - quotient * divisor, Known(divisor));
}

// In two's complement, the last bit has a negative weight.
Ring And(const Ring& a, const Ring& b, DType dtype) {
  const int64_t count = std::min<int64_t>(8 * Width(dtype), kValueBits) + 1;
  const Ring powers = BitwiseLeftShift(1, Iota(count));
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
