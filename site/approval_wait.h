#ifndef TRIBUTARY_SITE_APPROVAL_WAIT_H_
#define TRIBUTARY_SITE_APPROVAL_WAIT_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "site/policy.h"
#include "site/site_folder.h"

namespace tributary {

// How a job waits. `announce` is called once, when the wait begins. `pause` waits for at most the
// given time, and returns false if the server has closed the job.
struct Waiter {
  absl::FunctionRef<void()> announce;
  absl::FunctionRef<bool(absl::Duration)> pause;
};

// Shows a job to the steward, and returns once there is nothing to wait for. It lets nothing in:
// the site's guard then approves or refuses the job. A failure is fit to send to the server.
absl::Status AwaitSteward(SiteFolder& folder, const PolicySource& source, const JobOffer& offer,
                          std::string_view program, const Waiter& waiter);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_APPROVAL_WAIT_H_
