#include "compiler/ir/secrets.h"

#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/blocks.h"

namespace tributary::ir {
namespace {

Type MapSpecs(const Type& type, absl::FunctionRef<void(TensorSpec&)> change) {
  return MapLeaves(type, [change](const Type& leaf) {
    if (!leaf.is_tensor() || leaf.spec().dtype == DType::kString || leaf.spec().ragged_depth > 0) {
      throw Error("type", "a secret is an array of numbers or booleans, not ", leaf)
          .Help(leaf.is_placed()
                    ? ""
                    : "keep only those fields with tb.federated_map, and pad ragged rows");
    }
    TensorSpec spec = leaf.spec();
    spec.weak = false;
    change(spec);
    return Type::Tensor(std::move(spec));
  });
}

Type Revealed(const Type& type) {
  return MapSpecs(type, [](TensorSpec& spec) { spec.secret = false; });
}

const Type& MemberAt(const Type& type, Placement placement, const char* where) {
  if (type.is_at(placement) ||
      (placement == Placement::kClients && type.is_at(Placement::kAllClients))) {
    return type.member();
  }
  throw Error("placement", "expected a value at ", where, ", not ", type);
}

std::span<const Type> Pair(const Type& argument) { return ArgumentParts(argument, 2); }

// Checks that `argument` is a pair of a value and a client's number, and returns the value's type.
const Type& BesideClient(const Type& argument) {
  CheckAssignable(Type::Scalar(DType::kInt64), Pair(argument)[1], "type", "a client has a number");
  return argument.elements()[0];
}

}  // namespace

Type Concealed(const Type& type) {
  return MapSpecs(type, [](TensorSpec& spec) { spec.secret = true; });
}

Type SharesOf(const Type& type) {
  return MapSpecs(type, [](TensorSpec& spec) { spec = {DType::kInt64, spec.dims}; });
}

Type ShareType(const Type& argument) {
  return Concealed(MemberAt(argument, Placement::kParty, "a party"));
}

Type ShareOfType(const Type& argument) {
  return Concealed(MemberAt(BesideClient(argument), Placement::kClients, "the clients"));
}

Type ShareAllType(const Type& argument) {
  return MapSpecs(MemberAt(argument, Placement::kClients, "the clients"), [](TensorSpec& spec) {
    if (spec.is_scalar()) throw Error("shape", "scalars have no axis to be joined along");
    spec.dims[0] = kUnknown;
    spec.secret = true;
  });
}

Type RevealType(const Type& argument) {
  return Type::Placed(Revealed(argument), Placement::kServer);
}

Type RevealToType(const Type& argument) {
  const Type& party = Pair(argument)[1];
  MemberAt(party, Placement::kParty, "a party");
  return Type::Placed(Revealed(argument.elements()[0]), Placement::kParty, party.party());
}

Type RevealToClientType(const Type& argument) {
  Revealed(BesideClient(argument));
  return Type::Placed(Type::Struct({}), Placement::kClients);
}

Type PublicType(const Type& argument) {
  return MemberAt(argument, Placement::kServer, "the server");
}

Type OpenType(const Type& argument) {
  return Type::Placed(SharesOf(argument), Placement::kClients);
}

Type JointlyType(const Type& argument) {
  const Type& function = Pair(argument)[0];
  if (!function.is_function() || function.parameter() == nullptr ||
      function.Contains(Type::Kind::kPlaced)) {
    throw Error("type", "expected a local function with one parameter, not ", function);
  }
  const Type given = MapLeaves(argument.elements()[1], [](const Type& leaf) {
    return MemberAt(leaf, Placement::kParties, "the parties");
  });
  CheckAssignable(*function.parameter(), given, "type", "the function cannot take this value");
  return MapLeaves(function.result(), [](const Type& leaf) {
    return leaf.has_secret() ? leaf : Type::Placed(leaf, Placement::kParties);
  });
}

Type PublishType(const Type& argument) {
  return Type::Placed(MemberAt(argument, Placement::kParties, "the parties"), Placement::kClients);
}

Type WithSecretsOf(const Type& state, const Type& other) {
  if (!other.has_secret() || state.kind() != other.kind() ||
      state.elements().size() != other.elements().size()) {
    return state;
  }
  if (state.is_tensor()) return Concealed(state);
  std::vector<Type> children;
  for (const Type& child : state.elements())
    children.push_back(WithSecretsOf(child, other.elements()[children.size()]));
  return state.WithChildren(std::move(children));
}

int64_t ClientOf(const Expr& argument) {
  const Expr client = Select(argument, 1);
  if (const auto* literal = client.As<Literal>()) return literal->value.As<int64_t>();
  throw Error("type",
              "a client's number must be known at compile time, so that a site can read it");
}

}  // namespace tributary::ir
