#include "transport/uplink.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "secure/identity/credentials.h"
#include "transport/address.h"
#include "transport/channel_arguments.h"
#include "transport/expiry.h"

namespace tributary {
namespace {

namespace tls = grpc::experimental;

constexpr std::string_view kHasExpired = ": its certificate has expired";

bool IsLoopback(const std::string& address) {
  const std::string host = HostOf(address);
  return IsSocketFile(address) || host.starts_with("127.") || host == "localhost" ||
         host == "[::1]";
}

// Left to itself, gRPC would also read grpc_proxy and http_proxy.
std::string ProxyFor(const Destination& destination) {
  if (!destination.proxy.empty() || IsLoopback(destination.address)) return destination.proxy;
  return std::string(absl::NullSafeStringView(std::getenv("https_proxy")));
}

grpc::ChannelArguments ArgumentsFor(const Destination& destination) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : SharedChannelArguments()) arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Otherwise a new channel would inherit the last one's backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  const std::string proxy = ProxyFor(destination);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, !proxy.empty());
  arguments.SetString(GRPC_ARG_HTTP_PROXY, proxy);
  return arguments;
}

bool Mentions(const std::string& text, std::initializer_list<const char*> phrases) {
  return std::ranges::any_of(
      phrases, [&](const char* phrase) { return absl::StrContainsIgnoreCase(text, phrase); });
}

}  // namespace

// What this side made of the server's certificate.
struct Uplink::Handshake {
  absl::Mutex mutex;
  std::optional<Identity> server ABSL_GUARDED_BY(mutex);
  absl::Status verdict ABSL_GUARDED_BY(mutex);
  // This side's credentials as CheckServer has last read them, and the text that they came from.
  std::optional<Credentials> own ABSL_GUARDED_BY(mutex);
  std::string own_text ABSL_GUARDED_BY(mutex);
};

// gRPC has checked the chain and the dates. A role takes the place of a host name, so a server may
// be dialled under any address.
class Uplink::Verifier final : public tls::ExternalCertificateVerifier {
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
      WarnOfExpiry(*peer);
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
      return Refused("its certificate names ", peer.name, ", but ", Option("server_name"), " is ",
                     name_);
    return own_.CheckValidity(peer);
  }

  const Credentials own_;
  const std::string name_;
  const std::shared_ptr<Handshake> handshake_;
};

Uplink::Uplink(Destination destination)
    : destination_(std::move(destination)), handshake_(std::make_shared<Handshake>()) {}

absl::StatusOr<Uplink> Uplink::Dial(const Destination& destination) {
  Uplink uplink(destination);
  TRIB_ASSIGN_OR_RETURN(uplink.destination_.address, ParseAddress(destination.address));
  if (!destination.proxy.empty() && !destination.proxy.starts_with("http://"))
    return Refused(Option("proxy"), " takes http://HOST:PORT");
  std::shared_ptr<grpc::ChannelCredentials> security = grpc::InsecureChannelCredentials();
  if (destination.tls) {
    TRIB_ASSIGN_OR_RETURN(Credentials own, Credentials::Load(*destination.tls));
    TRIB_RETURN_IF_ERROR(own.CheckValidity(own.self));
    WarnOfExpiry(own.self);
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
        std::move(own), destination.server_name, uplink.handshake_));
    security = tls::TlsCredentials(options);
  }
  const std::string& address = uplink.destination_.address;
  uplink.channel_ = grpc::CreateCustomChannel(IsSocketFile(address) ? address : "dns:///" + address,
                                              security, ArgumentsFor(uplink.destination_));
  return uplink;
}

absl::Status Uplink::Explain(const grpc::Status& call) const {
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
                   Mentions(message, {"certificate has expired"})
                       ? kHasExpired
                       : ": its certificate is from another authority, or is not valid yet");
  }
  if (Mentions(message, {"WRONG_VERSION_NUMBER", "wrong version number"}))
    return Refused(server, " does not use TLS\nhelp: every side says ", Option("tls"),
                   ", or every side ", Option("insecure"));
  if (Mentions(message, {"failed to connect"}) &&
      Mentions(message, {"Socket closed", "reset by peer", "Broken pipe", "End of TCP stream"})) {
    return absl::UnauthenticatedError(
        absl::StrCat(server, " hangs up at once; ",
                     destination_.tls ? "it may not use TLS, or not take this certificate"
                                      : "it may want a certificate, given with " + Option("tls")));
  }
  const size_t cause = message.rfind(": ");
  return absl::UnavailableError(cause == std::string::npos ? message : message.substr(cause + 2));
}

absl::Status Uplink::CheckServer() const {
  if (!destination_.tls) return absl::OkStatus();
  std::string text;
  for (const char* const file : {Credentials::kCertificateFile, Credentials::kRevokedFile})
    text += ReadFile(*destination_.tls / file).value_or("");
  const absl::MutexLock lock(handshake_->mutex);
  std::optional<Credentials>& own = handshake_->own;
  // Checking the signatures costs far more than reading the files.
  if (!own || text != handshake_->own_text) {
    absl::StatusOr<Credentials> read = Credentials::Load(*destination_.tls);
    // A folder that is being renewed is inconsistent for a moment.
    if (!read.ok()) return absl::OkStatus();
    own = *std::move(read);
    handshake_->own_text = std::move(text);
  }
  if (!handshake_->server) return absl::OkStatus();
  WarnOfExpiry(own->self);
  WarnOfExpiry(*handshake_->server);
  return own->CheckValidity(*handshake_->server);
}

bool SaysServerExpired(const absl::Status& status) {
  return status.message().ends_with(kHasExpired);
}

}  // namespace tributary
