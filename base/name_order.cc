#include "base/name_order.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"

namespace tributary {
namespace {

auto SortKey(std::string_view name) {
  const bool number = !name.empty() && std::ranges::all_of(name, absl::ascii_isdigit);
  const std::string_view digits =
      number ? name.substr(std::min(name.find_first_not_of('0'), name.size())) : "";
  return std::tuple(!number, digits.size(), digits, name);
}

}  // namespace

bool NameLess(std::string_view a, std::string_view b) { return SortKey(a) < SortKey(b); }

}  // namespace tributary
