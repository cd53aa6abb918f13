#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "base/thread_pool.h"
#include "cmd/flags/command_line.h"
#include "cmd/flags/connection_flags.h"
#include "cmd/flags/device_flags.h"
#include "cmd/flags/service_flags.h"
#include "cmd/flags/signals.h"
#include "data/memory/shared_catalog.h"
#include "launch/limits.h"
#include "secure/identity/credentials.h"
#include "site/worker.h"

namespace tributary {
namespace {

absl::StatusOr<std::string> CertifiedName(const Destination& server) {
  if (!server.tls) return Refused("--name is required with --insecure");
  TRIB_ASSIGN_OR_RETURN(const Credentials own, Credentials::Load(*server.tls));
  return own.self.name;
}

int TribWorker(int argc, char** argv) {
  CLI::App app("Dials a server, and runs its jobs on the data held here.", "trib-worker");
  AddExample(app,
             "trib-worker --server hub.example:7470 --tls zurich --data data.toml --policy "
             "policy.toml --state state");
  WorkerOptions options{.threads = AllowedCores()};
  ServerFlags server;
  ServiceFlags service;
  std::vector<std::string> data;
  std::string partition;
  std::optional<std::string> shared_data;
  PolicySource policy;
  DeviceOptions device;
  bool unrestricted = false;
  bool quiet = false;
  server.AddTo(app, "The server to dial")->required();
  app.add_option("--name", options.name,
                 "A name that no other worker has (default: the certificate's). In a pool, that of "
                 "the certificate with /SUFFIX will do")
      ->type_name("NAME");
  AddDataFlags(app, data, partition);
  app.add_option("--policy", policy.file,
                 "What this site runs and releases (default: only what its steward approves)")
      ->type_name("FILE.toml");
  app.add_option("--state", options.state,
                 "For a site's approvals, client state, audit log and ledger")
      ->type_name("DIR");
  app.add_option("--assets", options.assets,
                 "Where it keeps programs' large constants (default: in --state, or else a "
                 "temporary folder)")
      ->type_name("DIR");
  app.add_flag("--unrestricted", unrestricted,
               "Be a site that runs any program, and returns whatever that asks for")
      ->excludes("--policy");
  app.add_flag("--pool", options.pool, "Be one of several workers with the same data, not a site")
      ->excludes("--policy", "--state", "--unrestricted");
  app.add_option("--out", options.out, "Where values that are revealed to this worker's parties go")
      ->type_name("DIR");
  app.add_flag("--dealer", options.dealer, "Deal randomness for secret sharing, and hold no data")
      ->excludes("--pool", "--policy", "--data", "--state", "--out", "--unrestricted", "--assets");
  // For the workers that trib run starts.
  app.add_flag("--one-job", options.serves_one_job)->group("");
  app.add_option("--shared-data", shared_data)->group("")->excludes("--data");
  app.add_option("--threads", options.threads, "Default: the allowed cores")
      ->check(CLI::Range(1, kMaxThreads))
      ->excludes("--dealer");
  AddDeviceFlags(app, device)->excludes("--dealer");
  service.AddTo(app);
  app.add_flag("--quiet", quiet, "Log nothing")->excludes("--log-format");
  return Main(app, argc, argv, [&]() -> absl::Status {
    if (quiet) SetLogLevel(LogLevel::kSilent);
    TRIB_ASSIGN_OR_RETURN(options.server, server.ToDestination());
    if (options.name.empty()) {
      TRIB_ASSIGN_OR_RETURN(options.name, CertifiedName(options.server));
    }
    TRIB_ASSIGN_OR_RETURN(options.catalog, shared_data ? SharedCatalog::Open(*shared_data)
                                                       : Catalog::FromFlags(data, partition));
    TRIB_RETURN_IF_ERROR(service.Apply(options.threads));
    TRIB_ASSIGN_OR_RETURN(options.device, Device::Open(device));
    const bool is_site = !options.pool && !options.dealer;
    if (policy.file || (is_site && options.server.tls && !unrestricted)) options.policy = policy;
    options.job_memory = service.job_memory();
    options.asset_cache = service.asset_cache();
    if (options.assets.empty() && options.state) options.assets = *options.state / Asset::kFolder;
    options.drain = service.drain();
    return RunWorker(options, StopOnSignals());
  });
}

}  // namespace
}  // namespace tributary

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws there only on a wrong declaration.
int main(int argc, char** argv) { return tributary::TribWorker(argc, argv); }
