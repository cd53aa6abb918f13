#ifndef TRIBUTARY_SECURE_SHARING_RULES_RULES_H_
#define TRIBUTARY_SECURE_SHARING_RULES_RULES_H_

#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "secure/sharing/kind.h"
#include "secure/sharing/protocols/protocols.h"

// A rule is the protocol for one primitive. A primitive without a rule runs as its definition in
// other ops.
namespace tributary::secret {

// A call of a primitive, in which at least one operand is secret and the others are dense.
struct Call {
  const Tensor& operator[](int operand) const { return operands[operand]; }
  Ring share(int operand) const { return ShareOf(operands[operand]); }
  DType dtype() const { return site.result.dtype; }
  // Broadcasts a share to the shape of the result.
  Ring Spread(const Ring& x) const;
  // The result of the op's definition in other ops.
  Secret::Parts ByDefinition() const;

  const Op& op;
  const Tensors& operands;
  const OpSite& site;
};

struct Rule {
  Secret::Parts (*apply)(const Call&);
  // Only this many leading operands may be secret. With `takes_any_float`, later floats may be too.
  size_t secret_operands = SIZE_MAX;
  bool takes_any_float = false;
  // Whether an integer result can leave its dtype.
  bool may_overflow = false;
};

using Rules = absl::flat_hash_map<std::string_view, Rule>;

void AddArithmeticRules(Rules& rules);
void AddArrayRules(Rules& rules);
void AddFunctionRules(Rules& rules);
void AddLogicRules(Rules& rules);
void AddProductRules(Rules& rules);

// Applies the op directly to the shares of its first `shared` operands. It sends no message.
Ring OnShares(const Call& call, size_t shared);
// Returns an extent that covers every element of the first `shared` operands.
Extent ExtentOfAny(const Call& call, size_t shared);
// The rule for an op that only moves elements of its first `kShared` operands.
template <size_t kShared = SIZE_MAX>
Secret::Parts Moved(const Call& call) {
  return {OnShares(call, kShared), ExtentOfAny(call, kShared)};
}

// Whether a public `x` holds only integers that a double keeps exactly.
bool AreWhole(const Tensor& x);

// The product in the ring, which for two floats has twice the fraction bits. It needs a message
// only if both are secret.
Ring ExactProduct(const Tensor& a, const Tensor& b, const Bilinear& how);
Ring ExactProduct(const Tensor& a, const Tensor& b);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RULES_RULES_H_
