#include "transport/listener.h"

#include <utility>

#include "base/error.h"
#include "grpcpp/grpcpp.h"
#include "transport/address.h"
#include "transport/channel_arguments.h"

namespace tributary {

absl::StatusOr<Listener> Listen(const std::string& address,
                                const std::shared_ptr<grpc::ServerCredentials>& credentials,
                                const std::vector<grpc::Service*>& services) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : SharedChannelArguments())
    builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  // Otherwise a second server would share the port, and take some of the workers.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(address, credentials, &port);
  for (grpc::Service* const service : services) builder.RegisterService(service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return Refused("cannot listen on ", address,
                   ": the port is in use, or the host is not this machine");
  }
  if (IsSocketFile(address)) return Listener{std::move(server), address};
  return Listener{std::move(server), absl::StrCat(HostOf(address), ":", port)};
}

}  // namespace tributary
