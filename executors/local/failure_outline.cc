#include "executors/local/failure_outline.h"

#include <string>
#include <string_view>

#include "absl/strings/cord.h"
#include "executors/joint/alignment.h"
#include "executors/local/stage_rules.h"
#include "secure/aggregation/circle.h"
#include "secure/sharing/secret.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {
namespace {

// The name of the status's payload that holds the outline.
constexpr std::string_view kOutline = "tributary/outline";

// The messages of these errors hold nothing of the data.
bool IsAboutProtocol(const Error& error) {
  return error.code() == kAlignmentCode || error.code() == Trust::kCode ||
         error.code() == secure_sum::kCode || error.code() == SiteRules::kCode;
}

bool IsRefusal(const Error& error) {
  return IsAboutProtocol(error) || error.code() == secret::kInputCode;
}

std::string Outline(const Error& error) {
  if (IsOwnOutline(error)) return error.Render();
  if (error.code() == secret::kInputCode)
    return Error(secret::kInputCode,
                 "the owner refused to share a value that is not finite, or is out of range")
        .At(error.location())
        .Render();
  if (error.code() == MemoryBudget::kCode) {
    return Error(MemoryBudget::kCode, "the job needs more memory than the site allows (max_memory)")
        .At(error.location())
        .Render();
  }
  return Error(error.code().c_str(), "the site's policy keeps the details in its own log")
      .At(error.location())
      .Render();
}

}  // namespace

bool IsOwnOutline(const Error& error) {
  return IsAboutProtocol(error) || error.code() == secret::kRangeCode;
}

absl::Status WithOutline(const Error& error) {
  absl::Status failure(IsRefusal(error) ? kRefused : kFailed, error.Render());
  failure.SetPayload(kOutline, absl::Cord(Outline(error)));
  return failure;
}

absl::Status WithoutDetails(const absl::Status& failure) {
  return {failure.code() == kRefused ? kRefused : kFailed,
          std::string(failure.GetPayload(kOutline).value_or(absl::Cord("out of memory")))};
}

}  // namespace tributary
