#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "base/log.h"
#include "base/status_macros.h"
#include "base/thread_pool.h"
#include "cmd/command_line.h"
#include "executors/wire/transport.h"
#include "executors/worker.h"

namespace tributary {
namespace {

int TribWorker(int argc, char** argv) {
  CLI::App app("Dials a server, and runs its jobs on the data held here.", "trib-worker");
  WorkerOptions options{.threads = AllowedCores()};
  std::vector<std::string> data;
  std::string partition;
  bool insecure = false;
  bool quiet = false;
  app.add_option("--server", options.server, "The server to dial")->type_name("ADDR")->required();
  app.add_option("--name", options.name, "This worker's name, which no other has")
      ->type_name("NAME")
      ->required();
  AddDataFlags(app, data, partition);
  app.add_flag("--pool", options.pool, "Be one of several workers with the same data, not a site");
  app.add_option("--threads", options.threads, "Default: the allowed cores")
      ->check(CLI::Range(1, kMaxThreads));
  app.add_flag("--quiet", quiet, "Log nothing");
  AddInsecureFlag(app, insecure);
  return Main(app, argc, argv, [&]() -> absl::Status {
    TRIB_RETURN_IF_ERROR(RequireInsecure(insecure));
    TRIB_ASSIGN_OR_RETURN(options.server, ParseAddress(options.server));
    TRIB_ASSIGN_OR_RETURN(options.catalog, Catalog::FromFlags(data, partition));
    if (quiet) SetLogLevel(LogLevel::kSilent);
    if (!options.pool)
      Log().Warning(
          "this site has no policy: it runs any program, and returns whatever that asks for");
    return RunWorker(options);
  });
}

}  // namespace
}  // namespace tributary

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws there only on a wrong declaration.
int main(int argc, char** argv) { return tributary::TribWorker(argc, argv); }
