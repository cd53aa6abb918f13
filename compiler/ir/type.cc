#include "compiler/ir/type.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "base/error.h"
#include "tensor/ops/secrecy.h"

namespace tributary::ir {
namespace {

constexpr size_t kMaxPartyName = 64;

void AppendLeaves(const Type& type, std::vector<Type>& leaves) {
  if (!type.is_struct()) return leaves.push_back(type);
  for (const Type& element : type.elements()) AppendLeaves(element, leaves);
}

std::string PlacedToString(const Type& type) {
  switch (type.placement()) {
    case Placement::kServer:
      return absl::StrCat(type.member(), "@SERVER");
    case Placement::kClients:
      return absl::StrCat("{", type.member(), "}@CLIENTS");
    case Placement::kAllClients:
      return absl::StrCat(type.member(), "@CLIENTS");
    case Placement::kParties:
      return absl::StrCat(type.member(), "@PARTIES");
    case Placement::kParty:
      break;
  }
  return absl::StrCat(type.member(), "@PARTY(", type.party(), ")");
}

}  // namespace

Type::Type(Rep rep) {
  rep.kinds = 1 << static_cast<int>(rep.kind);
  if (rep.kind == Kind::kPlaced) rep.placements = 1 << static_cast<int>(rep.placement);
  rep.has_secret = rep.spec.secret;
  for (const Type& child : rep.children) {
    rep.has_secret |= child.has_secret();
    rep.kinds |= child.rep_->kinds;
    rep.placements |= child.rep_->placements;
    rep.depth = std::max(rep.depth, child.rep_->depth + 1);
    rep.size += child.size();
  }
  // Long names add to the size, since printing repeats them wherever the type occurs.
  for (const std::string& name : rep.names) rep.size += std::ssize(name) / 64;
  if (rep.depth > kMaxTypeDepth || rep.size > kMaxTypeSize) {
    throw Error("limit", "a value nests at most ", kMaxTypeDepth, " deep and has at most ",
                kMaxTypeSize, " parts");
  }
  rep.hash = absl::HashOf(rep.kind, rep.children, rep.names, rep.spec.dtype, rep.spec.dims,
                          rep.spec.weak, rep.spec.ragged_depth, rep.spec.secret, rep.placement);
  rep_ = std::make_shared<const Rep>(std::move(rep));
}

Type Type::Tensor(TensorSpec spec) {
  CheckValid(spec);
  if (spec.ragged_depth > 0) spec.dims[0] = kUnknown;
  return Type({.kind = Kind::kTensor, .spec = std::move(spec)});
}

Type Type::Struct(std::vector<Type> elements, std::vector<std::string> names) {
  if (!names.empty() && names.size() != elements.size()) {
    throw Error("type", "a struct has a name for each element, or none");
  }
  absl::flat_hash_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!name.empty() && !seen.insert(name).second)
      throw Error("type", "'", name, "' names two fields");
  }
  names.resize(elements.size());
  return Type({Kind::kStruct, std::move(elements), std::move(names)});
}

Type Type::Sequence(const Type& element) {
  if (!element.is_local() || element.Contains(Kind::kSequence) || element.Contains(Kind::kStack)) {
    throw Error("type", "a sequence cannot hold ", element);
  }
  return Type({Kind::kSequence, {Strong(element)}});
}

Type Type::Stack(const Type& element) {
  if (!element.is_local()) throw Error("type", "a stack cannot hold ", element);
  return Type({Kind::kStack, {Strong(element)}});
}

Type Type::Placed(const Type& member, Placement placement, std::string party) {
  if (member.has_secret()) throw SecretLeak("a value at the server or at a client");
  if (!member.is_local() || (member.Contains(Kind::kStack) && placement != Placement::kParties)) {
    throw Error("placement", "a placed value cannot hold ", member);
  }
  if (placement != Placement::kParty) party.clear();
  // A party's name becomes the name of a folder, so its characters are restricted.
  const auto is_plain = [](char c) {
    return !absl::ascii_isascii(c) || absl::ascii_isalnum(c) || c == '_' || c == '-';
  };
  if (party.size() > kMaxPartyName || !std::ranges::all_of(party, is_plain))
    throw Error("type", "a party's name has up to ", kMaxPartyName, " letters, digits, _ and -");
  return Type({Kind::kPlaced, {Strong(member)}, {std::move(party)}, {}, placement});
}

Type Type::Function(std::optional<Type> parameter, Type result) {
  std::vector<Type> children;
  if (parameter) children.push_back(*std::move(parameter));
  children.push_back(std::move(result));
  return Type({Kind::kFunction, std::move(children)});
}

Type Type::WithChildren(std::vector<Type> children) const {
  if (children == rep_->children) return *this;
  return Type({kind(), std::move(children), rep_->names, rep_->spec, rep_->placement});
}

std::string Type::ToString() const {
  switch (kind()) {
    case Kind::kTensor:
      return spec().ToString();
    case Kind::kSequence:
      return absl::StrCat(member(), "*");
    case Kind::kStack:
      return absl::StrCat("stack(", member(), ")");
    case Kind::kPlaced:
      return PlacedToString(*this);
    case Kind::kFunction:
      return absl::StrCat("(", parameter() ? parameter()->ToString() : "", " -> ", result(), ")");
    case Kind::kStruct:
      break;
  }
  std::string text = "<";
  for (size_t i = 0; i < elements().size(); ++i) {
    absl::StrAppend(&text, i > 0 ? "," : "", names()[i], names()[i].empty() ? "" : "=",
                    elements()[i]);
  }
  return text + ">";
}

bool Type::operator==(const Type& other) const {
  const Rep& a = *rep_;
  const Rep& b = *other.rep_;
  return &a == &b || (a.hash == b.hash && a.kind == b.kind && a.spec == b.spec &&
                      a.placement == b.placement && a.names == b.names && a.children == b.children);
}

Type MapLeaves(const Type& type, absl::FunctionRef<Type(const Type&)> map) {
  if (!type.is_struct()) return map(type);
  std::vector<Type> elements;
  for (const Type& element : type.elements()) elements.push_back(MapLeaves(element, map));
  return type.WithChildren(std::move(elements));
}

Type Strong(const Type& type) {
  return MapLeaves(type, [](const Type& leaf) -> Type {
    return leaf.is_tensor() && leaf.spec().weak ? Type::Tensor(leaf.spec().With({})) : leaf;
  });
}

std::vector<Type> Leaves(const Type& type) {
  std::vector<Type> leaves;
  AppendLeaves(type, leaves);
  return leaves;
}

bool IsPerClient(const Type& type) {
  if (!type.is_placed()) return !type.is_struct() && !type.is_function() && type.has_secret();
  return type.placement() != Placement::kServer && type.placement() != Placement::kAllClients;
}

Type Unplaced(const Type& type) { return type.is_placed() ? type.member() : type; }

std::optional<int64_t> StaticBytes(const Type& type) {
  int64_t total = 0;
  for (const Type& leaf : Leaves(type)) {
    std::optional<int64_t> bytes;
    if (leaf.is_placed()) {
      bytes = StaticBytes(leaf.member());
    } else if (leaf.is_tensor() && leaf.spec().is_static() && leaf.spec().dtype != DType::kString) {
      bytes = leaf.spec().size() * Width(leaf.has_secret() ? DType::kInt64 : leaf.spec().dtype);
    }
    if (!bytes) return std::nullopt;
    total += *bytes;
  }
  return total;
}

}  // namespace tributary::ir
