#include "transport/expiry.h"

#include <map>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/log.h"

namespace tributary {
namespace {

constexpr absl::Duration kDay = absl::Hours(24);
constexpr absl::Duration kNotice = absl::Hours(30 * 24);

struct Warnings {
  absl::Mutex mutex;
  std::map<std::string, absl::Time> last_by_serial ABSL_GUARDED_BY(mutex);
};

}  // namespace

void WarnOfExpiry(const Identity& holder) {
  const absl::Time now = absl::Now();
  if (holder.expires < now || holder.expires > now + kNotice) return;
  static absl::NoDestructor<Warnings> warnings;
  const absl::MutexLock lock(warnings->mutex);
  absl::Time& last = warnings->last_by_serial[holder.serial];
  if (now < last + kDay) return;
  last = now;
  Log().Warning("the certificate of ", NameOf(holder.role), " ", holder.name, " expires at ",
                absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", holder.expires, absl::UTCTimeZone()),
                "; renew it with trib cert sign");
}

}  // namespace tributary
