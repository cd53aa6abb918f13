#include "executors/wire/transport.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "secure/credentials.h"

namespace tributary {
namespace {

namespace tls = grpc::experimental;

// A subround may be silent for any time, and a peer that has vanished is noticed within a minute.
constexpr std::pair<const char*, int> kBothSides[] = {
    {GRPC_ARG_KEEPALIVE_TIME_MS, 30'000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000},
    {"grpc.http2.ping_timeout_ms", 20'000},
    {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxMessageBytes},
    // Handing bytes to another thread costs more than ciphering them.
    {"grpc.secure_endpoint.decryption_offload_threshold", INT32_MAX},
    {"grpc.secure_endpoint.encryption_offload_threshold", INT32_MAX},
};

std::string HostOf(const std::string& address) { return address.substr(0, address.rfind(':')); }

bool IsLoopback(const std::string& address) {
  const std::string host = HostOf(address);
  return host.starts_with("127.") || host == "localhost" || host == "[::1]";
}

grpc::ChannelArguments ArgumentsFor(const Destination& destination) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kBothSides) arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Otherwise a new channel would inherit the last one's backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  if (!destination.proxy.empty()) {
    arguments.SetString(GRPC_ARG_HTTP_PROXY, destination.proxy);
  } else if (IsLoopback(destination.address)) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  return arguments;
}

bool Mentions(const std::string& text, std::initializer_list<const char*> phrases) {
  return std::ranges::any_of(
      phrases, [&](const char* phrase) { return absl::StrContainsIgnoreCase(text, phrase); });
}

}  // namespace

absl::StatusOr<std::string> ParseAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : HostOf(text);
  const bool is_plain =
      host.find_first_of(host.starts_with('[') ? "/ " : "/: ") == std::string::npos;
  uint32_t port = 0;
  if (!is_plain || !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Refused("'", text, "' is not an address; write HOST:PORT, such as 127.0.0.1:7470");
  }
  return absl::StrCat(host.empty() ? "127.0.0.1" : host, ":", port);
}

// What this side made of the server's certificate.
struct Line::Handshake {
  absl::Mutex mutex;
  std::optional<Identity> server ABSL_GUARDED_BY(mutex);
  absl::Status verdict ABSL_GUARDED_BY(mutex);
};

// gRPC has checked the chain and the dates. A role takes the place of a host name, so a server may
// be dialled under any address.
class Line::Verifier final : public tls::ExternalCertificateVerifier {
 public:
  Verifier(Credentials own, std::string name, std::shared_ptr<Handshake> handshake)
      : own_(std::move(own)), name_(std::move(name)), handshake_(std::move(handshake)) {}

  bool Verify(tls::TlsCustomVerificationCheckRequest* request,
              std::function<void(grpc::Status)> /*later*/, grpc::Status* now) override {
    const absl::StatusOr<Identity> peer =
        ReadIdentity({request->peer_cert().data(), request->peer_cert().size()});
    const absl::MutexLock lock(handshake_->mutex);
    handshake_->verdict = peer.ok() ? Judge(*peer) : peer.status();
    if (handshake_->verdict.ok()) {
      handshake_->server = *peer;
    } else {
      *now = {grpc::StatusCode::UNAUTHENTICATED, std::string(handshake_->verdict.message())};
    }
    return true;
  }

  void Cancel(tls::TlsCustomVerificationCheckRequest* /*request*/) override {}

 private:
  absl::Status Judge(const Identity& peer) const {
    if (peer.role != Role::kServer)
      return Refused("its certificate is that of ", NameOf(peer.role), " ", peer.name);
    if (!name_.empty() && peer.name != name_)
      return Refused("its certificate names ", peer.name, ", but --server-name is ", name_);
    return own_.CheckStanding(peer);
  }

  const Credentials own_;
  const std::string name_;
  const std::shared_ptr<Handshake> handshake_;
};

Line::Line(Destination destination)
    : destination_(std::move(destination)), handshake_(std::make_shared<Handshake>()) {}

absl::StatusOr<Line> Line::Dial(const Destination& destination) {
  Line line(destination);
  TRIB_ASSIGN_OR_RETURN(line.destination_.address, ParseAddress(destination.address));
  if (!destination.proxy.empty() && !destination.proxy.starts_with("http://"))
    return Refused("--proxy takes http://HOST:PORT");
  std::shared_ptr<grpc::ChannelCredentials> security = grpc::InsecureChannelCredentials();
  if (destination.tls) {
    TRIB_ASSIGN_OR_RETURN(Credentials own, Credentials::Load(*destination.tls));
    TRIB_RETURN_IF_ERROR(own.CheckStanding(own.self));
    const auto provider = std::make_shared<tls::InMemoryCertificateProvider>();
    TRIB_RETURN_IF_ERROR(provider->UpdateRoot(own.authority));
    TRIB_RETURN_IF_ERROR(provider->UpdateIdentityKeyCertPair(
        std::vector<tls::IdentityKeyOrSignerCertPair>{{own.key, own.certificate}}));
    tls::TlsChannelCredentialsOptions options;
    options.set_root_certificate_provider(provider);
    options.set_identity_certificate_provider(provider);
    options.set_min_tls_version(grpc_tls_version::TLS1_3);
    options.set_check_call_host(false);
    options.set_certificate_verifier(tls::ExternalCertificateVerifier::Create<Verifier>(
        std::move(own), destination.server_name, line.handshake_));
    security = tls::TlsCredentials(options);
  }
  line.channel_ = grpc::CreateCustomChannel("dns:///" + line.destination_.address, security,
                                            ArgumentsFor(line.destination_));
  return line;
}

absl::Status Line::Explain(const grpc::Status& call) const {
  const std::string& message = call.error_message();
  const std::string server = "the server at " + destination_.address;
  switch (call.error_code()) {
    case grpc::StatusCode::OK:
      return absl::OkStatus();
    case grpc::StatusCode::NOT_FOUND:
      return absl::NotFoundError(message);
    case grpc::StatusCode::ABORTED:
      return Failed(message);
    case grpc::StatusCode::UNIMPLEMENTED:
      return Refused(server, " does not take such calls");
    case grpc::StatusCode::INVALID_ARGUMENT:
    case grpc::StatusCode::ALREADY_EXISTS:
    case grpc::StatusCode::PERMISSION_DENIED:
    case grpc::StatusCode::UNAUTHENTICATED:
    case grpc::StatusCode::FAILED_PRECONDITION:
    case grpc::StatusCode::RESOURCE_EXHAUSTED:
      return Refused(message);
    default:
      break;
  }
  if (const absl::MutexLock lock(handshake_->mutex); !handshake_->verdict.ok())
    return Refused("will not talk to ", server, ": ", handshake_->verdict.message());
  // gRPC has one code for every failure to connect, so its text has to tell them apart.
  if (Mentions(message, {"CERTIFICATE_VERIFY_FAILED", "certificate verify failed"})) {
    return Refused("will not talk to ", server,
                   ": its certificate has expired, or is from another authority");
  }
  if (Mentions(message, {"WRONG_VERSION_NUMBER", "wrong version number"}))
    return Refused(server,
                   " does not use TLS\nhelp: every side says --tls, or every side --insecure");
  if (Mentions(message, {"failed to connect"}) &&
      Mentions(message, {"Socket closed", "reset by peer", "Broken pipe", "End of TCP stream"})) {
    return absl::UnauthenticatedError(
        absl::StrCat(server, " hangs up at once; ",
                     destination_.tls ? "it may not use TLS, or not take this certificate"
                                      : "it may want a certificate, given with --tls"));
  }
  const size_t cause = message.rfind(": ");
  return absl::UnavailableError(cause == std::string::npos ? message : message.substr(cause + 2));
}

absl::Status Line::CheckServer() const {
  if (!destination_.tls) return absl::OkStatus();
  const absl::StatusOr<Credentials> own = Credentials::Load(*destination_.tls);
  const absl::MutexLock lock(handshake_->mutex);
  // A folder that is being renewed is inconsistent for a moment.
  if (!own.ok() || !handshake_->server) return absl::OkStatus();
  return own->CheckStanding(*handshake_->server);
}

absl::Duration Backoff::Next() {
  pause_ = std::min(2 * pause_, std::clamp(elapsed() / 20, absl::Seconds(1), absl::Seconds(10)));
  // So that workers who lost the server together do not come back together.
  std::random_device source;
  return pause_ * std::uniform_real_distribution(0.6, 1.0)(source);
}

absl::StatusOr<Listener> Listen(const std::string& address,
                                const std::shared_ptr<grpc::ServerCredentials>& credentials,
                                const std::vector<grpc::Service*>& services) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : kBothSides) builder.AddChannelArgument(name, value);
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
  return Listener{std::move(server), absl::StrCat(HostOf(address), ":", port)};
}

}  // namespace tributary
