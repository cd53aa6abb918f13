#include <sys/resource.h>

#include <optional>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/time/clock.h"
#include "base/folders.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "cmd/flags/command_line.h"
#include "cmd/flags/connection_flags.h"
#include "cmd/flags/service_flags.h"
#include "cmd/flags/signals.h"
#include "runtime/server/server.h"

namespace tributary {
namespace {

constexpr int kMaxRunningJobs = 256;

// Each connection is an open file, and a process is often allowed only 1,024 unless it asks.
void AllowManyConnections() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

absl::Status ServeUntilSignal(Server::Options options, absl::Duration drain) {
  AllowManyConnections();
  const std::atomic<bool>& stop = CatchStopSignals();
  std::optional<TemporaryFolder> temporary;
  if (!options.state) {
    Log().Warning("without --state, jobs and their results end with this process");
    TRIB_ASSIGN_OR_RETURN(temporary, TemporaryFolder::Create());
    options.state = temporary->path();
  }
  if (!options.tls) Log().Warning("with --insecure, anyone who reaches the port can do anything");
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
  Log().Info("listening on ", server->address());
  while (!stop) absl::SleepFor(absl::Milliseconds(50));
  Log().Info("draining");
  server->Drain(drain);
  Log().Info("stopped");
  return absl::OkStatus();
}

int TribServer(int argc, char** argv) {
  CLI::App app("Runs analysts' jobs on the workers that dial in.", "trib-server");
  AddExample(app, "trib-server --listen 0.0.0.0:7470 --tls hub --state state");
  Server::Options options{"127.0.0.1:7470"};
  SecurityFlags security;
  ServiceFlags service;
  app.add_option("--listen", options.address, "Where to listen; port 0 is any that is free")
      ->type_name("ADDR")
      ->capture_default_str();
  app.add_option("--state", options.state, "Where jobs and their checkpoints are kept")
      ->type_name("DIR");
  security.AddTo(app);
  app.add_option("--max-running", options.limits.running, "Jobs that run at once")
      ->check(CLI::Range(1, kMaxRunningJobs))
      ->capture_default_str();
  app.add_option("--max-queued", options.limits.queued, "Jobs of one analyst that may wait")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  service.AddTo(app);
  return Main(app, argc, argv, [&]() -> absl::Status {
    TRIB_ASSIGN_OR_RETURN(options.tls, security.Folder());
    TRIB_RETURN_IF_ERROR(service.Apply(/*threads=*/1));
    options.limits.memory = service.job_memory();
    options.limits.asset_cache = service.asset_cache();
    return ServeUntilSignal(options, service.drain());
  });
}

}  // namespace
}  // namespace tributary

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws there only on a wrong declaration.
int main(int argc, char** argv) { return tributary::TribServer(argc, argv); }
