#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "secure/sharing/protocols/functions.h"
#include "secure/sharing/rules/bounds.h"
#include "secure/sharing/rules/rules.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/ops/secrecy.h"

// Products and quotients. Each result that is a float is handed to the range check, unless public
// values show that it is in range.
namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

// A factor this large takes every value except zero out of range.
constexpr double kLargestFactor = 0x1p63;

Multiplicand MultiplicandOf(const Tensor& x) {
  const auto* const secret = x.kind<Secret>();
  return {ShareOf(x), secret != nullptr ? secret->parts.input : 0};
}

double LargestOf(const Tensor& x) {
  const auto largest = MaxOrZero(Abs(AsType(x, DType::kFloat64)), {}).As<double>();
  if (std::isfinite(largest)) return largest;
  throw Error(kRangeCode, "a secret cannot be multiplied by a number that is not finite")
      .Help("apply a mask with tb.where");
}

Ring TimesReal(const Ring& x, const Tensor& factors) {
  return AreWhole(factors) ? x * AsType(factors, DType::kInt64) : Scale(x, factors);
}

// A factor could be large enough to carry `x` around the ring and into range again. Then `x` times
// a smaller one is checked too.
Parts Scaled(const Parts& x, const Tensor& numbers) {
  const Tensor factors = Clip(AsType(numbers, DType::kFloat64), -kLargestFactor, kLargestFactor);
  const double bound = x.extent.bound * std::min(LargestOf(numbers), kLargestFactor) + 1;
  if (bound > kCheckableBound) {
    const double safe = kCheckableBound / x.extent.bound;
    Ranges().Expect(TimesReal(x.share, Clip(factors, -safe, safe)));
  }
  return {TimesReal(x.share, factors), {std::min(bound, kCheckableBound)}};
}

// `x` may be a sum that is out of range, as in a mean.
Parts TimesPublic(const Tensor& x, const Tensor& factors) {
  const bool has_room = ExtentOf(x).bound * LargestOf(factors) <= kCheckableBound;
  return Checked(Scaled(has_room ? PartsOf(x) : Within(x, kWordBound), factors));
}

// The product or quotient of an `x` that may be infinite, and of `other`. Its infinities stay, with
// the sign of `other`, and `finite` gives the result for the rest.
Parts AroundInfinities(const Tensor& x, const Tensor& other,
                       absl::FunctionRef<Parts(const Parts&)> finite) {
  const auto [inner, signs] = Separate(ShareOf(x));
  const Parts rest = finite({inner, {std::ldexp(1.0, kInfinityBits - 1)}});
  const Tensor other_signs = AsType(other > 0, DType::kInt64) - AsType(other < 0, DType::kInt64);
  const Ring infinite = ExactProduct(FromShare({signs, {1}}, DType::kInt64), other_signs);
  return {rest.share + infinite * WideScalar(kWideInfinity),
          Either(rest.extent, {std::ldexp(1.0, kInfinityBits), true})};
}

Parts MultiplyByPublic(const Tensor& x, const Tensor& factors) {
  const double largest = LargestOf(factors);
  if (!ExtentOf(x).may_be_infinite || largest >= kLargestFactor) return TimesPublic(x, factors);
  return AroundInfinities(x, factors, [&](const Parts& rest) {
    // A mask's large finite numbers may stay out of range, but must not grow into infinities.
    const Parts product = Scaled(rest, factors);
    if (largest > 1) Ranges().Expect(Truncate(product.share, kInfinityBits - 3 - kValueBits));
    return product;
  });
}

Parts Multiply(C call) {
  if (!IsFloating(call.dtype()))
    return {ExactProduct(call[0], call[1]), {ExtentOf(call[0]).bound * ExtentOf(call[1]).bound}};
  for (const int i : {0, 1}) {
    if (!IsSecret(call[i])) return MultiplyByPublic(call[1 - i], call[i]);
  }
  for (const int i : {0, 1}) {
    if (!ExtentOf(call[i]).may_be_infinite) continue;
    return AroundInfinities(call[i], call[1 - i], [&](const Parts& rest) {
      return PartsOf(FromShare(rest, call.dtype()) * call[1 - i]);
    });
  }
  const double left = Within(call[0], kWordBound).extent.bound;
  const double right = Within(call[1], kWordBound).extent.bound;
  return Checked({Truncate(ExactProduct(call[0], call[1]), FractionBits()),
                  {std::ldexp(left * right, -FractionBits()) + 1}});
}

// An operand of a contraction, as an integer with so many fraction bits.
struct Fixed {
  Multiplicand number;
  double bound;
  int bits;
};

// A public operand gets at least the job's fraction bits if those fit in a word, and more if it is
// small.
Fixed FixedOf(const Tensor& x) {
  if (IsSecret(x)) return {MultiplicandOf(x), Within(x, kWordBound).extent.bound, FractionBits()};
  constexpr int kLeastDigits = 36;
  constexpr int kMostDigits = 62;
  const double largest = LargestOf(x);
  int exponent = 0;
  std::frexp(largest, &exponent);
  if (exponent > kMostDigits)
    throw Error(kRangeCode, "a secret cannot be multiplied by a matrix that holds ", largest);
  const int bits = std::clamp(FractionBits(), kLeastDigits - exponent, kMostDigits - exponent);
  const int kept = std::min(bits, 2 * kMostDigits);
  return {Encode(x, kept), std::ldexp(largest, kept) + 1, kept};
}

// Truncates once for each dot product, so only its total has to be in range.
Parts Contract(C call) {
  const Bilinear how{call.op.name(), call.site.attributes, call.site.sizes};
  const bool is_matmul = how.op == "ops.matmul";
  const auto terms =
      static_cast<double>(is_matmul ? call[0].dims().end()[call.site.flag(0) ? -2 : -1]
                                    : std::min(call[0].size(), call[1].size()));
  if (!IsFloating(call.dtype())) {
    return {ExactProduct(call[0], call[1], how),
            {terms * ExtentOf(call[0]).bound * ExtentOf(call[1]).bound}};
  }
  const Fixed a = FixedOf(call[0]);
  const Fixed b = FixedOf(call[1]);
  const double bound = terms * a.bound * b.bound;
  if (bound >= 0x1p124) {
    const auto own = [&](int i) {
      return IsSecret(call[i]) ? call.share(i) : Known((i == 0 ? a : b).number.share);
    };
    // A convolution counts as the outer product of its operands, whose norm bounds its results.
    is_matmul ? Ranges().ExpectNoWrap(own(0), call.site.flag(0), own(1), !call.site.flag(1))
              : Ranges().ExpectNoWrap(ExpandDims(Flat(own(0)), 1), false,
                                      ExpandDims(Flat(own(1)), 1), false);
  }
  const int bits = a.bits + b.bits - FractionBits();
  const Ring sums = IsSecret(call[0]) && IsSecret(call[1])
                        ? TimesTruncated(a.number, b.number, how, bits)
                        : Truncate(how.Of(a.number.share, b.number.share), bits);
  return Checked({sums, {std::ldexp(bound, -bits) + 1}});
}

// A divisor of zero counts as one unit.
Parts Divide(C call) {
  const DType dtype = call.dtype();
  if (!IsSecret(call[1])) {
    const Tensor divisor = AsType(call[1], DType::kFloat64);
    return MultiplyByPublic(
        call[0], 1 / Where(Equal(divisor, 0), std::ldexp(1.0, -FractionBits()), divisor));
  }
  if (ExtentOf(call[1]).may_be_infinite) {
    const Tensor is_infinite = IsInf(call[1]);
    const Tensor divisor = FromShare(Within(Where(is_infinite, 1, call[1]), kWordBound), dtype);
    return PartsOf(Where(is_infinite, 0, call[0] / divisor));
  }
  if (IsSecret(call[0]) && ExtentOf(call[0]).may_be_infinite) {
    return AroundInfinities(call[0], call[1], [&](const Parts& rest) {
      return PartsOf(FromShare(rest, dtype) / call[1]);
    });
  }
  const Reciprocal reciprocal = functions::Invert(Within(call[1], kFunctionBound).share);
  if (IsSecret(call[0])) {
    const Parts dividend = Within(call[0], kFunctionBound);
    return Checked({reciprocal.Times(dividend.share, FractionBits()),
                    {std::ldexp(dividend.extent.bound, FractionBits() + 1)}});
  }
  const Parts inverse(Times(reciprocal.fine, reciprocal.scale),
                      {std::ldexp(1.01, Reciprocal::kBits)});
  return Checked(Scaled(inverse, AsType(call[0], DType::kFloat64) *
                                     std::ldexp(1.0, 2 * FractionBits() - Reciprocal::kBits)));
}

}  // namespace

bool AreWhole(const Tensor& x) {
  constexpr double kLargest = 0x1p53;
  return All(Equal(Floor(x), x) & (Abs(AsType(x, DType::kFloat64)) <= kLargest)).As<bool>();
}

Ring ExactProduct(const Tensor& a, const Tensor& b, const Bilinear& how) {
  if (IsSecret(a) && IsSecret(b)) return Times(MultiplicandOf(a), MultiplicandOf(b), how);
  const auto factor = [](const Tensor& x) {
    return IsSecret(x) ? ShareOf(x) : Encode(x, FractionBits());
  };
  return how.Of(factor(a), factor(b));
}

Ring ExactProduct(const Tensor& a, const Tensor& b) {
  return IsSecret(a) && a.Is(b) ? Squared(ShareOf(a)) : ExactProduct(a, b, {"multiply"});
}

void AddProductRules(Rules& rules) {
  rules["multiply"] = {.apply = Multiply, .may_overflow = true};
  for (const char* const name :
       {"ops.matmul", "ops.conv2d", "ops.conv2d_input", "ops.conv2d_weight"})
    rules[name] = {.apply = Contract, .may_overflow = true};
  rules["divide"] = {Divide};
}

}  // namespace tributary::secret
