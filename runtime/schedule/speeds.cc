#include "runtime/schedule/speeds.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/options.h"
#include "base/random.h"

namespace tributary {

absl::StatusOr<Speeds> Speeds::Of(const JobOptions& options) {
  constexpr double kMaxSigma = 5;
  std::string_view text = options.speeds;
  double sigma = 0;
  if (text.empty() || text == "equal" ||
      (absl::ConsumePrefix(&text, "lognormal:") && absl::SimpleAtod(text, &sigma) && sigma >= 0 &&
       sigma <= kMaxSigma)) {
    return Speeds(options.seed, sigma);
  }
  return Refused(Option("speeds"), " must be equal or lognormal:SIGMA, with SIGMA from 0 to ",
                 kMaxSigma, ", and not '", options.speeds, "'");
}

double Speeds::TimeOf(int64_t place) const {
  return std::exp(sigma_ * RandomStream(FoldKey(FoldKey(seed_, "speeds"), place)).Normal());
}

double Speeds::TimeOf(std::span<const Participant> cohort) const {
  double longest = 0;
  for (const Participant& each : cohort) longest = std::max(longest, TimeOf(each.client.place));
  return longest;
}

}  // namespace tributary
