#include <csignal>
#include <string>

#include "CLI/CLI.hpp"
#include "base/log.h"
#include "base/status_macros.h"
#include "cmd/command_line.h"
#include "runtime/server.h"

namespace tributary {
namespace {

absl::Status ServeUntilSignal(const std::string& address) {
  // Blocked before any thread starts, so that they all inherit it and the signal comes here.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start({address}));
  Log().Info("listening on ", server->address());
  int signal = 0;
  sigwait(&stop, &signal);
  Log().Info("stopping");
  return absl::OkStatus();
}

int TribServer(int argc, char** argv) {
  CLI::App app("Runs analysts' jobs on the workers that dial in.", "trib-server");
  std::string address = "127.0.0.1:7470";
  std::string state;
  bool insecure = false;
  app.add_option("--listen", address, "Where to listen; port 0 is any that is free")
      ->type_name("ADDR")
      ->capture_default_str();
  app.add_option("--state", state,
                 "The server's folder. Jobs are held in memory, so it stays empty")
      ->type_name("DIR");
  AddInsecureFlag(app, insecure);
  return Main(app, argc, argv, [&] {
    TRIB_RETURN_IF_ERROR(RequireInsecure(insecure));
    return ServeUntilSignal(address);
  });
}

}  // namespace
}  // namespace tributary

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws there only on a wrong declaration.
int main(int argc, char** argv) { return tributary::TribServer(argc, argv); }
