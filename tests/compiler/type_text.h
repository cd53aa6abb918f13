#ifndef TRIBUTARY_TESTS_COMPILER_TYPE_TEXT_H_
#define TRIBUTARY_TESTS_COMPILER_TYPE_TEXT_H_

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "compiler/ir/type.h"

namespace tributary::ir {

// Reads the printed form of a type, so that tables of types can be written as people read them.
class TypeText {
 public:
  static Type Parse(std::string_view text) { return TypeText(text).Next(); }

 private:
  explicit TypeText(std::string_view text) : rest_(text) {}

  bool Accept(std::string_view text) { return absl::ConsumePrefix(&rest_, text); }

  std::string Word() {
    const size_t size = std::ranges::find_if_not(rest_, absl::ascii_isalnum) - rest_.begin();
    return std::string(std::exchange(rest_, rest_.substr(size)).substr(0, size));
  }

  Type Next() {
    Type type = Bare();
    while (Accept("*")) type = Type::Sequence(type);
    if (Accept("@SERVER")) return Type::Placed(type, Placement::kServer);
    return Accept("@CLIENTS") ? Type::Placed(type, Placement::kAllClients) : type;
  }

  Type Bare() {
    if (Accept("{")) {
      const Type member = Next();
      Accept("}@CLIENTS");
      return Type::Placed(member, Placement::kClients);
    }
    if (Accept("(")) {
      const std::optional<Type> parameter =
          rest_.starts_with(" ->") ? std::nullopt : std::optional(Next());
      Accept(" -> ");
      const Type result = Next();
      Accept(")");
      return Type::Function(parameter, result);
    }
    if (Accept("<")) {
      std::vector<Type> elements;
      std::vector<std::string> names;
      for (; !Accept(">"); Accept(",")) {
        names.push_back(rest_[1] == '=' ? Word() : "");
        Accept("=");
        elements.push_back(Next());
      }
      return Type::Struct(elements, names);
    }
    TensorSpec spec{DTypeNamed(Word()).value()};
    for (bool more = Accept("["); more; more = !Accept("]") && Accept(",")) {
      spec.dims.push_back(Accept("?") ? kUnknown : std::stoll(Word()));
    }
    return Type::Tensor(spec);
  }

  std::string_view rest_;
};

inline Type T(std::string_view text) { return TypeText::Parse(text); }

}  // namespace tributary::ir

#endif  // TRIBUTARY_TESTS_COMPILER_TYPE_TEXT_H_
