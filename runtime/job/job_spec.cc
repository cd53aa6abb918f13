#include "runtime/job/job_spec.h"

#include "executors/json.h"

namespace tributary {

absl::StatusOr<PlacedValues> JobArgument::As(const ir::Type& type) const {
  const auto* const json = std::get_if<std::string>(&given_);
  return json != nullptr ? FromJson(*json, type) : std::get<TypedValue>(given_).As(type);
}

std::string JobArgument::ToJson() const {
  const auto* const json = std::get_if<std::string>(&given_);
  return json != nullptr ? *json : tributary::ToJson(std::get<TypedValue>(given_));
}

}  // namespace tributary
