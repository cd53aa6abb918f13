#ifndef TRIBUTARY_EXECUTORS_WIRE_TRANSPORT_H_
#define TRIBUTARY_EXECUTORS_WIRE_TRANSPORT_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "secure/identity.h"

namespace grpc {
class Channel;
class Server;
class ServerCredentials;
class Service;
class Status;
}  // namespace grpc

namespace tributary {

// Only a program, its JSON arguments and lists of clients' names are not sent in chunks.
inline constexpr int kMaxMessageBytes = 512 << 20;

// HOST:PORT. A bare PORT or :PORT is on loopback. Anything else is refused.
absl::StatusOr<std::string> ParseAddress(const std::string& text);

// How a worker or an analyst gets to a server.
struct Destination {
  std::string address;
  // The folder of this side's credentials. Without one the connection is plain text.
  std::optional<std::filesystem::path> tls;
  // If empty, any server that the authority has certified will do.
  std::string server_name;
  // http://HOST:PORT. If empty, the environment's is used for what is not on loopback.
  std::string proxy;
};

// One attempt to be connected. It survives long silences, but after a failure it takes a new one,
// which reads the credentials again. Thread-safe.
class Line {
 public:
  // Refuses credentials that no server would take.
  static absl::StatusOr<Line> Dial(const Destination& destination);

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // How a call ended, in the user's terms. It is kUnavailable if trying again may help, kNotFound
  // for something that the server does not have, and kUnauthenticated if the other end hangs up at
  // once, as a server does that wants another kind of connection.
  absl::Status Explain(const grpc::Status& call) const;

  // Refuses the server once this side's folder lists it as revoked.
  absl::Status CheckServer() const;

 private:
  struct Handshake;
  class Verifier;

  explicit Line(Destination destination);

  Destination destination_;
  std::shared_ptr<Handshake> handshake_;
  std::shared_ptr<grpc::Channel> channel_;
};

// The pauses between attempts to dial. They double up to a second, or a twentieth of the time that
// has passed, and never pass ten seconds.
class Backoff {
 public:
  absl::Duration Next();
  absl::Duration elapsed() const { return absl::Now() - start_; }

 private:
  absl::Time start_ = absl::Now();
  absl::Duration pause_ = absl::Milliseconds(25);
};

struct Listener {
  std::unique_ptr<grpc::Server> server;
  std::string address;  // With the port that was chosen, if it was 0.
};
// It serves gRPC's health service too, and reflection if that is linked in.
absl::StatusOr<Listener> Listen(const std::string& address,
                                const std::shared_ptr<grpc::ServerCredentials>& credentials,
                                const std::vector<grpc::Service*>& services);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_WIRE_TRANSPORT_H_
