#ifndef TRIBUTARY_TRANSPORT_GATE_H_
#define TRIBUTARY_TRANSPORT_GATE_H_

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "secure/identity/identity.h"

namespace grpc {
class ServerContextBase;
class ServerCredentials;
class Status;
}  // namespace grpc

namespace tributary {

// Decides who may call a server. It reads the server's folder of credentials each second, so a
// renewed certificate is used and a revoked one loses its open calls. Thread-safe.
class Gate {
 public:
  // A call that has been let in, and that is ended if its caller's certificate expires or is
  // revoked.
  class Pass {
   public:
    Pass(const Pass&) = delete;
    ~Pass();

    // There is no caller if connections are plain text, which lets anyone do anything.
    const std::optional<Identity>& caller() const { return caller_; }
    // Returns why the gate has ended the call, or OK if it has not.
    absl::Status standing() const;

   private:
    friend Gate;

    Pass(Gate& gate, grpc::ServerContextBase& call, std::optional<Identity> caller)
        : gate_(gate), call_(call), caller_(std::move(caller)) {}

    Gate& gate_;
    grpc::ServerContextBase& call_;
    const std::optional<Identity> caller_;
    absl::Status standing_;  // The gate's mutex guards it.
  };

  // Refuses a folder that does not hold a server's valid certificate.
  static absl::StatusOr<std::unique_ptr<Gate>> Open(
      const std::optional<std::filesystem::path>& tls);
  // The server that uses it must have stopped.
  ~Gate();

  // Gets the serial numbers of all revoked certificates.
  using RevocationObserver = std::function<absl::Status(const std::set<std::string>&)>;
  // Adds revocations that an earlier server saw, and fails if its own certificate is among them.
  // It calls `observer` before it returns, and later on another thread whenever there are more
  // revocations, or the last call has failed. Call it once at most, before the server listens.
  absl::Status ShareRevocations(std::set<std::string> earlier, RevocationObserver observer);

  // These credentials turn away a revoked or expired caller from every service, gRPC's own too.
  const std::shared_ptr<grpc::ServerCredentials>& credentials() const;

  // The status is kPermissionDenied unless the caller has one of `roles`. The pass must end before
  // the call.
  absl::StatusOr<std::unique_ptr<Pass>> Admit(grpc::ServerContextBase& call,
                                              std::initializer_list<Role> roles);

 private:
  struct State;
  class Processor;

  Gate();

  void Refresh(const std::filesystem::path& folder);
  void ReportRevocations();

  std::unique_ptr<State> state_;
};

// Converts a status. The code stays the same, and the message is made safe for a header.
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_GATE_H_
