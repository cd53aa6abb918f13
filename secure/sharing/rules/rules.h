#ifndef TRIBUTARY_SECURE_SHARING_RULES_RULES_H_
#define TRIBUTARY_SECURE_SHARING_RULES_RULES_H_

#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "secure/sharing/kind.h"
#include "secure/sharing/protocols/protocols.h"

// The protocol for each primitive. One that has none goes by its definition in other ops.
namespace tributary::secret {

// A primitive on operands of which one at least is secret, and the rest are dense.
struct Call {
  const Tensor& operator[](int operand) const { return operands[operand]; }
  Ring share(int operand) const { return ShareOf(operands[operand]); }
  DType dtype() const { return site.result.dtype; }
  // A share of the result's shape.
  Ring Spread(const Ring& x) const;
  // The result of the op's definition in other ops.
  Secret::Parts ByDefinition() const;

  const Op& op;
  const Tensors& operands;
  const OpSite& site;
};

struct Rule {
  Secret::Parts (*apply)(const Call&);
  // The operands after these must be public, unless it `takes_any_float` and they are floats.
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

// The op itself, on the shares of its first `shared` operands. It needs no message.
Ring OnShares(const Call& call, size_t shared);
// The extent of any element of those operands.
Extent ExtentOfAny(const Call& call, size_t shared);
// The rule for an op whose results are elements of those operands.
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
