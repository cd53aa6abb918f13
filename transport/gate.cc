#include "transport/gate.h"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "base/error.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/security/auth_metadata_processor.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "secure/identity/credentials.h"
#include "transport/expiry.h"

namespace tributary {
namespace {

namespace tls = grpc::experimental;

constexpr metrics::Metric kDenied{"denied_calls_total", "Calls turned away for their certificate"};
// gRPC drops a call whose headers pass 8 kB, and escapes some bytes to three.
constexpr size_t kMaxStatusBytes = 2500;

absl::StatusOr<Credentials> LoadServer(const std::filesystem::path& folder) {
  TRIB_ASSIGN_OR_RETURN(Credentials own, Credentials::Load(folder));
  if (own.self.role == Role::kServer) return own;
  return Refused(Option("tls"), ": ", folder.string(), " is the folder of ", NameOf(own.self.role),
                 " ", own.self.name, ", not of a server");
}

absl::Status Present(const Credentials& own, tls::InMemoryCertificateProvider& provider) {
  TRIB_RETURN_IF_ERROR(provider.UpdateRoot(own.authority));
  return provider.UpdateIdentityKeyCertPair(
      std::vector<tls::IdentityKeyOrSignerCertPair>{{own.key, own.certificate}});
}

absl::StatusOr<Identity> CallerOf(const grpc::AuthContext& context) {
  const std::vector<grpc::string_ref> pem =
      context.FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (pem.empty()) return Refused("the caller has no certificate");
  return ReadIdentity({pem[0].data(), pem[0].size()});
}

absl::Status Deny(std::string_view reason) {
  metrics::Count(kDenied);
  Log().Warning("turned away a call: ", reason);
  return absl::PermissionDeniedError(reason);
}

}  // namespace

struct Gate::State {
  absl::Status CheckValidity(const absl::StatusOr<Identity>& caller)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const absl::Status standing = caller.ok() ? own.CheckValidity(*caller) : caller.status();
    return standing.ok() ? standing : Deny(standing.message());
  }

  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::InsecureServerCredentials();
  std::shared_ptr<tls::InMemoryCertificateProvider> provider;  // Null for plain text.
  absl::Mutex mutex;
  Credentials own ABSL_GUARDED_BY(mutex);
  std::set<Pass*> passes ABSL_GUARDED_BY(mutex);
  RevocationObserver observer ABSL_GUARDED_BY(mutex);
  size_t reported ABSL_GUARDED_BY(mutex) = 0;  // How many revocations the observer has taken.
  absl::Status folder_fault;
  absl::Status observer_fault;
  absl::Notification stopping;
  std::jthread watcher;
};

class Gate::Processor final : public grpc::AuthMetadataProcessor {
 public:
  explicit Processor(State& state) : state_(state) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& /*given*/, grpc::AuthContext* context,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const absl::StatusOr<Identity> caller = CallerOf(*context);
    const absl::MutexLock lock(state_.mutex);
    return ToGrpc(state_.CheckValidity(caller));
  }

 private:
  State& state_;
};

Gate::Pass::~Pass() {
  const absl::MutexLock lock(gate_.state_->mutex);
  gate_.state_->passes.erase(this);
}

absl::Status Gate::Pass::standing() const {
  const absl::MutexLock lock(gate_.state_->mutex);
  return standing_;
}

Gate::Gate() : state_(std::make_unique<State>()) {}

Gate::~Gate() {
  state_->stopping.Notify();
  state_->watcher = {};
}

absl::StatusOr<std::unique_ptr<Gate>> Gate::Open(const std::optional<std::filesystem::path>& tls) {
  std::unique_ptr<Gate> gate(new Gate);
  if (!tls) return gate;
  State& state = *gate->state_;
  TRIB_ASSIGN_OR_RETURN(state.own, LoadServer(*tls));
  TRIB_RETURN_IF_ERROR(state.own.CheckValidity(state.own.self));
  WarnOfExpiry(state.own.self);
  state.provider = std::make_shared<tls::InMemoryCertificateProvider>();
  TRIB_RETURN_IF_ERROR(Present(state.own, *state.provider));
  auto options = tls::TlsServerCredentialsOptions::Create(state.provider);
  TRIB_RETURN_IF_ERROR(options.status());
  options->set_root_certificate_provider(state.provider);
  options->set_min_tls_version(grpc_tls_version::TLS1_3);
  options->set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  state.credentials = tls::TlsServerCredentials(*options);
  state.credentials->SetAuthMetadataProcessor(std::make_shared<Processor>(state));
  state.watcher = std::jthread([&state, self = gate.get(), folder = *tls] {
    while (!state.stopping.WaitForNotificationWithTimeout(absl::Seconds(1))) {
      self->Refresh(folder);
      self->ReportRevocations();
    }
  });
  return gate;
}

absl::Status Gate::ShareRevocations(std::set<std::string> earlier, RevocationObserver observer) {
  State& state = *state_;
  if (!state.provider) return absl::OkStatus();
  const absl::MutexLock lock(state.mutex);
  state.own.revoked.merge(earlier);
  TRIB_RETURN_IF_ERROR(state.own.CheckValidity(state.own.self));
  TRIB_RETURN_IF_ERROR(observer(state.own.revoked));
  state.reported = state.own.revoked.size();
  state.observer = std::move(observer);
  return absl::OkStatus();
}

// The observer may wait for a disk, so it is called without the mutex that every call needs.
void Gate::ReportRevocations() {
  State& state = *state_;
  absl::ReleasableMutexLock reading(state.mutex);
  if (!state.observer || state.reported == state.own.revoked.size()) return;
  const RevocationObserver observer = state.observer;
  const std::set<std::string> revoked = state.own.revoked;
  reading.Release();
  const absl::Status status = observer(revoked);
  if (std::exchange(state.observer_fault, status) != status && !status.ok())
    Log().Warning("cannot record a revocation yet: ", status.message());
  const absl::MutexLock lock(state.mutex);
  if (status.ok()) state.reported = revoked.size();
}

const std::shared_ptr<grpc::ServerCredentials>& Gate::credentials() const {
  return state_->credentials;
}

// A folder that cannot be read changes nothing, and an older list takes no revocation back.
void Gate::Refresh(const std::filesystem::path& folder) {
  State& state = *state_;
  absl::StatusOr<Credentials> read = LoadServer(folder);
  if (std::exchange(state.folder_fault, read.status()) != read.status() && !read.ok())
    Log().Warning("keeping the credentials that were read before: ", read.status().message());
  bool is_renewed = false;
  {
    const absl::MutexLock lock(state.mutex);
    is_renewed = read.ok() && read->certificate != state.own.certificate;
    if (read.ok()) {
      read->revoked.merge(state.own.revoked);
      state.own = *read;
    }
    WarnOfExpiry(state.own.self);
    std::erase_if(state.passes, [&](Pass* pass) {
      WarnOfExpiry(*pass->caller_);
      pass->standing_ = state.own.CheckValidity(*pass->caller_);
      if (pass->standing_.ok()) return false;
      Log().Warning("ending a call: ", pass->standing_.message());
      pass->call_.TryCancel();
      return true;
    });
  }
  if (is_renewed && Present(*read, *state.provider).ok())
    Log().Info("now using the certificate with serial number ", read->self.serial);
}

absl::StatusOr<std::unique_ptr<Gate::Pass>> Gate::Admit(grpc::ServerContextBase& call,
                                                        std::initializer_list<Role> roles) {
  if (!state_->provider) return std::unique_ptr<Pass>(new Pass(*this, call, std::nullopt));
  const absl::StatusOr<Identity> caller = CallerOf(*call.auth_context());
  const absl::MutexLock lock(state_->mutex);
  TRIB_RETURN_IF_ERROR(state_->CheckValidity(caller));
  if (std::ranges::count(roles, caller->role) == 0) {
    return Deny(absl::StrCat("this takes a certificate with the role ", NameOf(*roles.begin()),
                             ", and that of ", caller->name, " has the role ",
                             NameOf(caller->role)));
  }
  std::unique_ptr<Pass> pass(new Pass(*this, call, *caller));
  state_->passes.insert(pass.get());
  return pass;
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxStatusBytes))};
}

}  // namespace tributary
