#include "cmd/flags/connection_flags.h"

#include <cstdlib>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/status_macros.h"
#include "transport/address.h"

namespace tributary {

void SecurityFlags::AddTo(CLI::App& app) {
  CLI::Option* const folder =
      app.add_option("--tls", tls, "This side's folder of credentials, from trib cert")
          ->type_name("DIR");
  app.add_flag("--insecure", insecure,
               "Use connections that are neither encrypted nor authenticated")
      ->excludes(folder);
}

absl::StatusOr<std::optional<std::filesystem::path>> SecurityFlags::Folder() const {
  if (tls || insecure) return std::optional<std::filesystem::path>(tls);
  return Refused(
      "connections need a certificate\n"
      "help: give --tls DIR, a folder from trib cert; or --insecure on every side, on a network "
      "that you trust");
}

CLI::Option* ServerFlags::AddTo(CLI::App& app, const char* help) {
  CLI::Option* const server = app.add_option("--server", address, help)->type_name("ADDR");
  security.AddTo(app);
  app.add_option("--server-name", name, "The name that the server's certificate must have")
      ->type_name("NAME")
      ->needs("--tls");
  app.add_option("--proxy", proxy, "Dial through this HTTP proxy (default: $https_proxy)")
      ->type_name("http://HOST:PORT");
  return server;
}

absl::StatusOr<Destination> ServerFlags::ToDestination() const {
  Destination destination{.server_name = name, .proxy = proxy};
  TRIB_ASSIGN_OR_RETURN(destination.tls, security.Folder());
  TRIB_ASSIGN_OR_RETURN(destination.address, ParseAddress(address.value_or("")));
  // gRPC has no argument for these, and would let them overrule a proxy that it is given.
  unsetenv("no_grpc_proxy");
  if (!proxy.empty()) unsetenv("no_proxy");
  return destination;
}

}  // namespace tributary
