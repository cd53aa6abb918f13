#ifndef TRIBUTARY_SECURE_SHARING_RANGE_CHECK_H_
#define TRIBUTARY_SECURE_SHARING_RANGE_CHECK_H_

#include <array>
#include <cstdint>
#include <vector>

#include "base/random.h"
#include "secure/sharing/ring/ring.h"

namespace tributary::secret {

// The code of the Error for a secret that has left its range.
inline constexpr const char* kRangeCode = "secret-range";

// If the check holds, a value given to Expect has at most this magnitude in the ring.
inline constexpr double kCheckedBound = 0x3p60;
// The largest magnitude that Expect may be given. Beyond it, the check would miss faults more
// often.
inline constexpr double kCheckableBound = 0x1p110;

// One party's part in the check that no secret of a session has left its range. Each claim becomes
// shares of numbers that should be zero. Those are added up with random coefficients, and the
// parties learn only whether the sums are zero, when they ask. All parties must make the same
// claims in the same order, on the thread of their session.
class RangeCheck {
 public:
  // All parties must have the same seed. It may be public, but the data must not depend on it.
  explicit RangeCheck(uint64_t seed) : random_(seed) {}

  // Claims that `x` is in range. The check may also hold for a value up to kCheckedBound.
  void Expect(const Ring& x);
  // Like Expect, but without that margin. It costs six more rounds and a comparison of each
  // element.
  void ExpectExactly(const Ring& x);
  // Claims that `x`, whose magnitude is below 2^64, is zero.
  void ExpectZero(const Ring& x);
  // Claims that no dot product of a row of `a` with a row of `b` is so large that it wraps around
  // the ring. Both are batches of matrices, with as many columns and with magnitudes below 2^63.
  // The claim holds if all those dot products are below 2^90.
  void ExpectNoWrap(const Ring& a, bool transpose_a, const Ring& b, bool transpose_b);

  // Runs the protocols for the waiting claims. Claims wait so that several can use the same rounds.
  void Flush();
  // Whether all claims so far are true. Every party learns the answer. It takes no message if there
  // has been no claim since the last answer.
  bool Holds();
  // Throws an Error unless Holds().
  void Verify();

 private:
  void Queue(Tensors& queue, const Ring& x);
  void AddToSums(const Words& zeros);
  Ring RandomRows(const Ring& x, bool is_transposed);

  RandomStream random_;
  Tensors in_range_;
  Tensors exactly_in_range_;
  std::array<Tensors, 2> rows_;
  int64_t waiting_ = 0;  // The number of elements in those lists.
  // A number with many factors of two vanishes under more coefficients, so there are several sums.
  std::array<uint64_t, 4> sums_ = {};
  bool has_news_ = false;
  bool holds_ = true;
};

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RANGE_CHECK_H_
