#ifndef TRIBUTARY_CMD_FLAGS_CONNECTION_FLAGS_H_
#define TRIBUTARY_CMD_FLAGS_CONNECTION_FLAGS_H_

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cmd/flags/command_line.h"
#include "transport/uplink.h"

namespace tributary {

// --tls and --insecure.
struct SecurityFlags {
  void AddTo(CLI::App& app);
  // Nothing for plain text. Refuses a command that has said neither.
  absl::StatusOr<std::optional<std::filesystem::path>> Folder() const;

  std::optional<std::string> tls;
  bool insecure = false;
};

// --server, and how to get there.
struct ServerFlags {
  // Returns the option --server.
  CLI::Option* AddTo(CLI::App& app, const char* help);
  // Requires an address. It changes the environment, so no other thread may be running yet.
  absl::StatusOr<Destination> ToDestination() const;

  std::optional<std::string> address;
  SecurityFlags security;
  std::string name;
  std::string proxy;
};

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_CONNECTION_FLAGS_H_
