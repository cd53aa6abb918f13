#ifndef TRIBUTARY_BASE_JSON_OBJECT_H_
#define TRIBUTARY_BASE_JSON_OBJECT_H_

#include <concepts>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/escaping.h"

namespace tributary {

// Writes a JSON object on one line, as all of our output has it: the members are in the order in
// which they were added, and a space follows each colon and comma.
class JsonObject {
 public:
  // `value` is a text, a truth value, an integer, another JsonObject, or a range of those.
  template <typename T>
  JsonObject& Add(std::string_view name, const T& value) {
    return AddJson(name, Encode(value));
  }

  // `json` is a value that is already encoded, such as a tensor or a number with chosen digits.
  JsonObject& AddJson(std::string_view name, std::string_view json) {
    absl::StrAppend(&members_, members_.empty() ? "" : ", ", JsonString(name), ": ", json);
    return *this;
  }

  std::string ToString() const { return absl::StrCat("{", members_, "}"); }

 private:
  template <typename T>
  static std::string Encode(const T& value) {
    if constexpr (std::same_as<T, JsonObject>) {
      return value.ToString();
    } else if constexpr (std::same_as<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::integral<T>) {
      return absl::StrCat(value);
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      return JsonString(value);
    } else {
      const auto append = [](std::string* out, const auto& item) { *out += Encode(item); };
      return absl::StrCat("[", absl::StrJoin(value, ", ", append), "]");
    }
  }

  std::string members_;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_JSON_OBJECT_H_
