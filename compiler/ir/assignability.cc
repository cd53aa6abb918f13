#include "compiler/ir/assignability.h"

#include <utility>

#include "base/error.h"

namespace tributary::ir {
namespace {

struct Mismatch {
  std::string path;
  Type target;
  Type source;
};

// Compares everything but the types inside.
bool OutsidesFit(const Type& target, const Type& source) {
  if (target.kind() != source.kind() || target.elements().size() != source.elements().size()) {
    return false;
  }
  if (target.is_tensor()) return IsAssignable(target.spec(), source.spec());
  if (target.is_placed()) {
    return (target.placement() == source.placement() && target.party() == source.party()) ||
           (target.is_at(Placement::kClients) && source.is_at(Placement::kAllClients));
  }
  for (size_t i = 0; i < source.names().size(); ++i) {
    if (!source.names()[i].empty() && source.names()[i] != target.names()[i]) return false;
  }
  return true;
}

std::optional<Mismatch> FindMismatch(const Type& target, const Type& source) {
  if (target == source) return std::nullopt;
  if (!OutsidesFit(target, source)) return Mismatch{"", target, source};
  for (size_t i = 0; i < target.elements().size(); ++i) {
    const bool is_parameter = target.is_function() && i + 1 < target.elements().size();
    std::optional<Mismatch> inner = is_parameter
                                        ? FindMismatch(source.elements()[i], target.elements()[i])
                                        : FindMismatch(target.elements()[i], source.elements()[i]);
    if (!inner) continue;
    if (target.is_struct()) {
      const std::string& name = target.names()[i];
      inner->path.insert(0, name.empty() ? absl::StrCat("[", i, "]") : "." + name);
    } else if (target.is_function()) {
      inner->path.insert(0, is_parameter ? ".parameter" : ".result");
    }
    return inner;
  }
  return std::nullopt;
}

}  // namespace

bool IsAssignable(const Type& target, const Type& source) { return !FindMismatch(target, source); }

void CheckAssignable(const Type& target, const Type& source, const char* code,
                     std::string_view what) {
  const std::optional<Mismatch> mismatch = FindMismatch(target, source);
  if (!mismatch) return;
  std::string message = absl::StrCat(what, "\n  expected: ", target, "\n  found:    ", source);
  if (!mismatch->path.empty()) {
    absl::StrAppend(&message, "\n  they part at ", mismatch->path, ", where ", mismatch->source,
                    " is not ", mismatch->target);
  }
  throw Error(code, message);
}

std::optional<Type> Join(const Type& a, const Type& b) {
  if (!a.is_local() || a.kind() != b.kind() || a.elements().size() != b.elements().size()) {
    return std::nullopt;
  }
  if (IsAssignable(a, b)) return a;
  if (a.is_tensor()) {
    const std::optional<TensorSpec> spec = Join(a.spec(), b.spec());
    if (!spec || a.spec().dtype != b.spec().dtype) return std::nullopt;
    return Type::Tensor(*spec);
  }
  std::vector<Type> children;
  std::vector<std::string> names = a.names();
  for (size_t i = 0; i < a.elements().size(); ++i) {
    std::optional<Type> child = Join(a.elements()[i], b.elements()[i]);
    if (!child) return std::nullopt;
    children.push_back(*std::move(child));
    if (!a.is_struct() || b.names()[i].empty()) continue;
    if (!names[i].empty() && names[i] != b.names()[i]) return std::nullopt;
    names[i] = b.names()[i];
  }
  return a.is_struct() ? Type::Struct(std::move(children), std::move(names))
                       : a.WithChildren(std::move(children));
}

}  // namespace tributary::ir
