#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_NAMESPACE_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_NAMESPACE_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontend/values/object.h"

namespace tributary::frontend {

// Named values that C++ provides: the members of a built-in module, or the methods of a type.
class Namespace {
 public:
  void Add(std::string name, Object value) { members_.emplace(std::move(name), std::move(value)); }

  // Adds a built-in function. `declaration` is the text of its Signature, which also gives its
  // name.
  void Define(std::string_view declaration, Native call, Native subscript = nullptr) {
    Signature signature = Signature::Parse(declaration);
    std::string name = signature.name;
    Add(std::move(name), Builtin{std::move(signature), std::move(call), std::move(subscript)});
  }

  // Returns an undefined object if there is no such member.
  Object Find(const std::string& name) const {
    const auto found = members_.find(name);
    return found == members_.end() ? Object() : found->second;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    names.reserve(members_.size());
    for (const auto& [name, value] : members_) names.push_back(name);
    return names;
  }

  Object AsModule(std::string name) && {
    const auto shared = std::make_shared<const Namespace>(std::move(*this));
    return Module{std::move(name),
                  [shared](const std::string& member) { return shared->Find(member); },
                  [shared] { return shared->names(); }};
  }

 private:
  std::map<std::string, Object> members_;
};

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_NAMESPACE_H_
