#include "secure/privacy/encoding.h"

#include <cstdint>

#include "base/error.h"
#include "proto/privacy.pb.h"

namespace tributary::privacy {

void ToProto(const Composition& steps, StepsProto& out) {
  for (const auto& [step, times] : steps) {
    v1::PrivateSteps& stored = *out.Add();
    stored.set_noise(step.noise);
    stored.set_rate(step.rate);
    stored.set_times(times);
  }
}

absl::StatusOr<Composition> FromProto(const StepsProto& steps) {
  constexpr uint64_t kMostTimes = uint64_t{1} << 40;
  Composition all;
  for (const v1::PrivateSteps& stored : steps) {
    const Mechanism step{stored.noise(), stored.rate()};
    if (!step.IsValid() || stored.times() > kMostTimes || !all.emplace(step, stored.times()).second)
      return Refused("its account of privacy is out of range");
  }
  return all;
}

}  // namespace tributary::privacy
