#ifndef TRIBUTARY_EXECUTORS_WIRE_TRANSPORT_H_
#define TRIBUTARY_EXECUTORS_WIRE_TRANSPORT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executors/executor.h"

namespace grpc {
class Channel;
class Server;
class Service;
}  // namespace grpc

namespace tributary {
namespace v1 {
class Failure;
class Holding;
}  // namespace v1

// Both ends of a connection must have the same one.
inline constexpr uint32_t kProtocolVersion = 1;

// HOST:PORT. A bare PORT or :PORT is on loopback. Anything else is refused.
absl::StatusOr<std::string> ParseAddress(const std::string& text);

// A plain-text channel that survives long silences, and soon notices a server that has come back.
std::shared_ptr<grpc::Channel> Dial(const std::string& address);

struct Listener {
  std::unique_ptr<grpc::Server> server;
  std::string address;  // With the port that was chosen, if it was 0.
};
absl::StatusOr<Listener> Listen(const std::string& address,
                                const std::vector<grpc::Service*>& services);

void ToProto(const absl::Status& status, v1::Failure& out);
// Never OK, and never kUnavailable, which is kept for a connection that is lost.
absl::Status FromProto(const v1::Failure& failure);

void ToProto(int dataset, const Holding& holding, v1::Holding& out);
// Refuses clients that are repeated or out of order.
absl::StatusOr<Holding> FromProto(const v1::Holding& holding);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_WIRE_TRANSPORT_H_
