#ifndef TRIBUTARY_TRANSPORT_UPLINK_H_
#define TRIBUTARY_TRANSPORT_UPLINK_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace tributary {

// How a worker or an analyst gets to a server.
struct Destination {
  std::string address;
  // The folder of this side's credentials. Without one the connection is plain text.
  std::optional<std::filesystem::path> tls;
  // If empty, any server that the authority has certified will do.
  std::string server_name;
  // http://HOST:PORT. If empty, $https_proxy is used for what is not on loopback.
  std::string proxy;
};

// One attempt to be connected. It survives long silences. After a failure the caller dials a new
// one, which reads the credentials again. Thread-safe.
class Uplink {
 public:
  // Refuses credentials that no server would take.
  static absl::StatusOr<Uplink> Dial(const Destination& destination);

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Says how a call ended, in the user's terms. It is kUnavailable if trying again may help,
  // kNotFound for something that the server does not have, and kUnauthenticated if the other end
  // hangs up at once, as a server does that wants another kind of connection.
  absl::Status Explain(const grpc::Status& call) const;

  // Refuses the server once this side's folder lists it as revoked. A caller asks this often.
  static constexpr absl::Duration kCheckInterval = absl::Seconds(2);
  absl::Status CheckServer() const;

 private:
  struct Handshake;
  class Verifier;

  explicit Uplink(Destination destination);

  Destination destination_;
  std::shared_ptr<Handshake> handshake_;
  std::shared_ptr<grpc::Channel> channel_;
};

// Whether `status` is Explain's refusal of a server whose certificate has expired.
bool SaysServerExpired(const absl::Status& status);

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_UPLINK_H_
