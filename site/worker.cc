#include "site/worker.h"

#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/synchronization/notification.h"
#include "base/backoff.h"
#include "base/error.h"
#include "base/log.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "secure/identity/credentials.h"
#include "site/policy.h"
#include "site/server_connection.h"
#include "site/steward_desk.h"

namespace tributary {
namespace {

// gRPC has only the name of the code for a stream that the server has cancelled.
std::string_view CauseOf(const absl::Status& end) {
  const bool is_plain = end.message().empty() || absl::EqualsIgnoreCase(end.message(), "cancelled");
  return is_plain ? "it ended the connection, and its log says why" : end.message();
}

absl::Status CheckPolicy(const WorkerOptions& options) {
  if (!options.policy) {
    Log().Warning(
        "this site is unrestricted: it runs any program, and returns whatever that asks for");
    return absl::OkStatus();
  }
  TRIB_ASSIGN_OR_RETURN(const Policy policy, options.policy->Read());
  TRIB_RETURN_IF_ERROR(policy.CheckFits(options.catalog.names(), options.state.has_value()));
  if (!options.policy->file) Log().Info("this site has the default policy");
  if (options.state) return absl::OkStatus();
  Log().Warning("without ", Option("state"),
                options.policy->file
                    ? " there is no audit log, and a restart forgets what was released"
                    : " no job can be approved, so this site refuses them all");
  return absl::OkStatus();
}

// The analyst is not told what is wrong with a site's files, so the steward should find out now.
absl::StatusOr<std::unique_ptr<SiteFolder>> OpenSite(const WorkerOptions& options) {
  TRIB_RETURN_IF_ERROR(CheckPolicy(options));
  const std::vector<std::string> datasets = options.catalog.names();
  for (const std::string& name : datasets) TRIB_RETURN_IF_ERROR(options.catalog.Check(name));
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<SiteFolder> folder, SiteFolder::Open(options.state));
  if (options.state) {
    const WorkerNote note{options.policy.value_or(PolicySource()).file, datasets};
    TRIB_RETURN_IF_ERROR(note.Write(*options.state));
  }
  return folder;
}

void WarnOfPool(const Catalog& catalog) {
  Log().Warning("a pool has no policy: it runs any program, and returns whatever that asks for");
  for (const std::string& name : catalog.names()) {
    if (const absl::Status found = catalog.FindFiles(name); !found.ok())
      Log().Warning(found.message());
  }
}

}  // namespace

absl::Status RunWorker(const WorkerOptions& options, const std::stop_token& stop) {
  Workplace workplace{options, CoreTurns(options.threads)};
  if (options.pool) {
    WarnOfPool(options.catalog);
  } else if (!options.dealer) {
    TRIB_ASSIGN_OR_RETURN(workplace.site, OpenSite(options));
  }
  WorkerJobs ending;
  Backoff backoff;
  std::string reported;
  for (bool was_welcomed = false; !stop.stop_requested();) {
    NoteConnected(false);
    const absl::StatusOr<Uplink> uplink = Uplink::Dial(options.server);
    absl::Status status = uplink.status();
    if (uplink.ok()) {
      const ConnectionEnd end = ServeConnection(*uplink, workplace, ending, stop);
      status = end.cause;
      if (end.was_welcomed) {
        was_welcomed = true;
        backoff = {};
        reported.clear();
        if (!stop.stop_requested())
          Log().Info("lost the server at ", options.server.address, ": ", CauseOf(status));
        status = absl::OkStatus();
      }
    }
    // A lapsed certificate can be renewed. So a worker waits for the server's, and for its own once
    // it has been let in.
    if (status.code() == kRefused && !SaysServerExpired(status) &&
        (!was_welcomed || IsRevocationError(status)))
      return Annotate(status, "worker " + options.name + " cannot join");
    if (!status.ok() && !stop.stop_requested() &&
        std::exchange(reported, status.message()) != reported)
      Log().Info("waiting for the server at ", options.server.address, ": ", reported);
    absl::Notification stopped;
    const std::stop_callback wake(stop, [&stopped] { stopped.Notify(); });
    stopped.WaitForNotificationWithTimeout(backoff.Next());
  }
  Log().Info("stopped");
  return absl::OkStatus();
}

}  // namespace tributary
