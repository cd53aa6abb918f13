#include "secure/sharing/range_check.h"

#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "secure/sharing/protocols/integers.h"
#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary::secret {
namespace {

// Claims wait until they have this many elements.
constexpr int64_t kBatch = 1 << 18;

// The top of the range, with room for the error of a function that saturates there.
constexpr int64_t kExactLimit = PowerOfTwo(kValueBits) + PowerOfTwo(kValueBits - 16);

// A dot product that wraps around can land in range again. So the parties also find u'(AB')v, for
// random u and v, from u'A and v'B without their lowest bits (Freivalds 1977). That cannot wrap. It
// is in range while the dot products are below 2^90, and almost never if one has reached 2^126.
constexpr int64_t kTrials = 2;
constexpr int kCoefficientBits = 16;
constexpr int kDroppedBits = 40;

Ring Joined(Tensors& parts, int64_t axis = 0) {
  const Tensors taken = std::exchange(parts, {});
  return taken.size() == 1 ? taken[0] : Concat(taken, axis);
}

}  // namespace

void RangeCheck::Queue(Tensors& queue, const Ring& x) {
  if (x.size() == 0) return;
  queue.push_back(x);
  waiting_ += x.size();
}

void RangeCheck::Expect(const Ring& x) {
  Queue(in_range_, Flat(x));
  if (waiting_ >= kBatch) Flush();
}

void RangeCheck::ExpectExactly(const Ring& x) {
  Queue(exactly_in_range_, Flat(x));
  Expect(x);
}

void RangeCheck::ExpectZero(const Ring& x) {
  if (x.size() > 0) AddToSums(Low(x));
}

// A row for each trial. It has a random combination of the rows of each matrix, one after another.
Ring RangeCheck::RandomRows(const Ring& x, bool is_transposed) {
  Dims dims = x.dims();
  dims.back() = x.dims().end()[is_transposed ? -1 : -2];
  dims.end()[-2] = kTrials;
  const Words coefficients = GenerateWords(dims, [this](int64_t) {
    return static_cast<int64_t>(random_.Bits()) >> (63 - kCoefficientBits) | 1;
  });
  const Ring rows = Apply("ops.matmul", {coefficients, x}, {false, is_transposed});
  return Reshape(MoveAxis(rows, -2, 0), {kTrials, 1, rows.size() / kTrials});
}

void RangeCheck::ExpectNoWrap(const Ring& a, bool transpose_a, const Ring& b, bool transpose_b) {
  Queue(rows_[0], RandomRows(a, transpose_a));
  Queue(rows_[1], RandomRows(b, transpose_b));
  if (waiting_ >= kBatch) Flush();
}

void RangeCheck::Flush() {
  if (!rows_[0].empty()) {
    const Ring both = Truncate(Stack({Joined(rows_[0], -1), Joined(rows_[1], -1)}), kDroppedBits);
    in_range_.push_back(Flat(Times(Row(both, 0), Row(both, 1), {"ops.matmul", {false, true}})));
  }
  if (!in_range_.empty()) AddToSums(Excess(Joined(in_range_)));
  if (!exactly_in_range_.empty()) {
    const Ring below = Below(Joined(exactly_in_range_), {-kExactLimit, kExactLimit});
    ExpectZero(Row(below, 0) + Known(1) - Row(below, 1));
  }
  waiting_ = 0;
}

// Each sum takes the same stream of coefficients, one place further on. Such a Toeplitz matrix
// makes the sums as independent as separate streams would.
void RangeCheck::AddToSums(const Words& zeros) {
  has_news_ = true;
  if (Session::Current().is_rehearsal()) return;
  auto sums = sums_;
  decltype(sums) coefficients;
  for (uint64_t& coefficient : coefficients) coefficient = random_.Bits();
  for (const int64_t word : zeros.values<int64_t>()) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += coefficients[i] * word;
    coefficients = {coefficients[1], coefficients[2], coefficients[3], random_.Bits()};
  }
  sums_ = sums;
}

bool RangeCheck::Holds() {
  Flush();
  if (!std::exchange(has_news_, false)) return holds_;
  const int64_t count = std::ssize(sums_);
  // A comparison of words does not look at the upper halves.
  const Ring sums = Widen(GenerateWords({count}, [this](int64_t i) { return sums_[i]; }));
  const Ring has_failed = Below(Sum(integers::IsZero(sums)), count);
  const Session& session = Session::Current();
  if (session.is_rehearsal()) return true;
  return holds_ = session.Open({Refreshed(Low(has_failed))})[0].As<int64_t>() == 0;
}

void RangeCheck::Verify() {
  if (Holds()) return;
  throw Error(
      kRangeCode, "a secret has left its range, so the result would be wrong: a float must ",
      "stay below ", ValueLimit(FractionBits()), " in magnitude, and an index within its axis")
      .Help("scale the values down, or use fewer ", Option("fraction_bits"), "; in a simulation, ",
            Option("check_numerics"), " names the line");
}

}  // namespace tributary::secret
