#ifndef TRIBUTARY_TESTS_PROGRAMS_JSON_MATCH_H_
#define TRIBUTARY_TESTS_PROGRAMS_JSON_MATCH_H_

#include <algorithm>
#include <cmath>

#include "nlohmann/json.hpp"

namespace tributary {

// Floats need only be near. With `allows_more_keys`, `got` may have more of them at its top.
inline bool Matches(const nlohmann::json& got, const nlohmann::json& want,
                    bool allows_more_keys = false, double tolerance = 1e-5) {
  if (want.is_number_float()) {
    const auto expected = want.get<double>();
    return got.is_number() &&
           std::abs(got.get<double>() - expected) <= tolerance * std::max(1.0, std::abs(expected));
  }
  if (!want.is_structured()) return got.type() == want.type() && got == want;
  if (got.type() != want.type() ||
      (got.size() != want.size() && !(allows_more_keys && want.is_object())))
    return false;
  if (want.is_array()) {
    return std::ranges::equal(
        got, want, [=](const auto& a, const auto& b) { return Matches(a, b, false, tolerance); });
  }
  bool all_match = true;
  for (const auto& [key, value] : want.items())
    all_match &= got.contains(key) && Matches(got[key], value, false, tolerance);
  return all_match;
}

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_PROGRAMS_JSON_MATCH_H_
