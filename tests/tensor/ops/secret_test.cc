#include <set>

#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tests/secure/sharing/jointly.h"
#include "tests/tensor/ops/uses.h"

// Every op of the table on secrets, against the same op on plain tensors. tests/secure/sharing/
// takes each protocol across its domain.
namespace tributary {
namespace {

using IsHidden = bool (*)(const Tensor&);

bool IsShareable(const Tensor& x) {
  return x.dtype() != DType::kString && !Has16Bits(x.dtype()) && !x.weak() &&
         All(IsFinite(x)).As<bool>();
}

bool IsVariable(const Tensor& x) { return IsFloating(x.dtype()) && IsShareable(x); }

Tensors OperandsOf(const Use& use, IsHidden is_hidden) {
  Tensors found;
  for (const Argument& argument : use.arguments) {
    if (std::holds_alternative<Key>(argument)) continue;
    ForEachTensor(argument, [&](const Tensor& x) {
      if (is_hidden(x)) found.push_back(x);
    });
  }
  return found;
}

Tensors CallWith(const Use& use, IsHidden is_hidden, const Tensors& operands) {
  std::vector<Argument> arguments = use.arguments;
  auto next = operands.begin();
  for (Argument& argument : arguments) {
    if (!std::holds_alternative<Key>(argument))
      ForEachTensor(argument, [&](Tensor& x) { x = is_hidden(x) ? *next++ : x; });
  }
  return CallForAll(*use.op, arguments);
}

Tensors Gradients(const Use& use, const Tensors& point) {
  Tensors variables;
  for (const Tensor& x : point) variables.push_back(x.Detach().set_requires_grad());
  // Some ops only give constants.
  Tensor total = Zeros({}, DType::kFloat64).set_requires_grad();
  for (const Tensor& result : CallWith(use, IsVariable, variables)) {
    if (!IsFloating(result.dtype())) continue;
    const Tensor y = Flatten(result).AsType(DType::kFloat64);
    total = total + Sum(y * Cos(Iota(Dim(y, 0)).AsType(DType::kFloat64)));
  }
  return Grad(total, variables);
}

class EverySecretOp : public testing::TestWithParam<int> {
 protected:
  // Returns the names of the public ops that refuse.
  static std::set<std::string> Compare(
      IsHidden is_hidden, const std::function<Tensors(const Use&, const Tensors&)>& function) {
    std::set<std::string> refused;
    for (const auto& [name, uses] : AllUses()) {
      if (name.starts_with("ragged.") || name.starts_with("ops.ragged")) continue;
      for (const Use& use : uses) {
        const Tensors operands = OperandsOf(use, is_hidden);
        const OnTensors call = [&](const Tensors& given) { return function(use, given); };
        const absl::StatusOr<Tensors> plain = Catch(kFailed, [&] { return call(operands); });
        if (operands.empty() || !plain.ok()) continue;
        const absl::StatusOr<Tensors> secret = TryJointly(GetParam(), operands, call);
        SCOPED_TRACE(name);
        if (secret.ok()) {
          ExpectNear(*secret, *plain);
        } else {
          EXPECT_THAT(secret.status().message(), testing::ContainsRegex("secret-(op|leak)"));
          if (!name.starts_with("ops.")) refused.insert(name);
        }
      }
    }
    return refused;
  }

  // What is not finite in the plain result saturates in the secret one.
  static void ExpectNear(const Tensors& secret, const Tensors& plain) {
    ASSERT_EQ(secret.size(), plain.size());
    for (size_t i = 0; i < plain.size(); ++i) {
      ASSERT_EQ(secret[i].spec(), Strong(plain[i]).spec());
      const Tensor is_near = IsFloating(plain[i].dtype())
                                 ? IsClose(secret[i], plain[i], 1e-3, 1e-3) | ~IsFinite(plain[i])
                                 : Equal(secret[i], plain[i]);
      EXPECT_TRUE(All(is_near).As<bool>())
          << secret[i].ToString() << " for " << plain[i].ToString();
    }
  }
};

const std::set<std::string>& WithoutProtocol() {
  static const auto& names = *new std::set<std::string>{"digamma",
                                                        "lgamma",
                                                        "linalg.cholesky",
                                                        "linalg.det",
                                                        "linalg.eigh",
                                                        "linalg.eigvalsh",
                                                        "linalg.inv",
                                                        "linalg.matrix_norm",
                                                        "linalg.matrix_power",
                                                        "linalg.matrix_rank",
                                                        "linalg.norm",
                                                        "linalg.pinv",
                                                        "linalg.qr",
                                                        "linalg.slogdet",
                                                        "linalg.solve",
                                                        "linalg.svd",
                                                        "linalg.svdvals",
                                                        "nextafter",
                                                        "random.beta",
                                                        "random.dirichlet",
                                                        "random.gamma",
                                                        "random.poisson",
                                                        "random.truncated_normal",
                                                        "unique_values"};
  return names;
}

TEST_P(EverySecretOp, GivesThePlainResult) {
  const auto call = [](const Use& use, const Tensors& x) { return CallWith(use, IsVariable, x); };
  EXPECT_EQ(Compare(IsVariable, call), WithoutProtocol());
}

TEST_P(EverySecretOp, HasThePlainGradient) {
  EXPECT_THAT(Compare(IsVariable, Gradients), testing::IsSubsetOf(WithoutProtocol()));
}

// Lengths and counts must stay public, so more ops refuse here.
TEST_P(EverySecretOp, TakesSecretIntegersAndBooleansToo) {
  const auto call = [](const Use& use, const Tensors& x) { return CallWith(use, IsShareable, x); };
  const std::set<std::string> refused = Compare(IsShareable, call);
  for (const char* const name :
       {"take", "where", "floor_divide", "nn.cross_entropy", "nn.embedding"})
    EXPECT_FALSE(refused.contains(name)) << name;
}

TEST(Secret, CannotHave16Bits) {
  const auto same = [](const Tensors& x) { return x; };
  EXPECT_THAT(TryJointly(2, {Zeros({2}, DType::kBFloat16)}, same).status().message(),
              testing::HasSubstr("a secret cannot be bfloat16"));
}

INSTANTIATE_TEST_SUITE_P(Parties, EverySecretOp, testing::Values(2, 3, 5));

}  // namespace
}  // namespace tributary
