#ifndef TRIBUTARY_TRANSPORT_LISTENER_H_
#define TRIBUTARY_TRANSPORT_LISTENER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace grpc {
class Server;
class ServerCredentials;
class Service;
}  // namespace grpc

namespace tributary {

struct Listener {
  std::unique_ptr<grpc::Server> server;
  std::string address;  // With the port that was chosen, if it was 0.
};
// It serves gRPC's health service too, and reflection if that is linked in.
absl::StatusOr<Listener> Listen(const std::string& address,
                                const std::shared_ptr<grpc::ServerCredentials>& credentials,
                                const std::vector<grpc::Service*>& services);

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_LISTENER_H_
