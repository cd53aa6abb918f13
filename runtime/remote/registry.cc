#include "runtime/remote/registry.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/name_order.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "proto/worker.grpc.pb.h"
#include "runtime/remote/connection.h"
#include "transport/gate.h"
#include "transport/messages.h"

namespace tributary {
namespace {

constexpr metrics::Metric kWorkers{"workers", "Workers that are connected"};
constexpr size_t kMaxNameBytes = 200;
// How long a worker has to show that it is alive when another claims its name.
constexpr absl::Duration kProofOfLife = absl::Seconds(3);
constexpr absl::Duration kPoll = absl::Milliseconds(5);

// Workers of a pool may share a certificate, each with a suffix of its own.
absl::Status CheckHello(const v1::FromWorker::Hello& hello, const std::optional<Identity>& caller) {
  const std::string& name = hello.name();
  if (hello.protocol_version() != kProtocolVersion) {
    return Refused("the server speaks protocol ", kProtocolVersion, ", and this worker ",
                   hello.protocol_version());
  }
  if (name.empty() || name.size() > kMaxNameBytes)
    return Refused("a worker's name has from 1 to ", kMaxNameBytes, " bytes");
  if (caller && hello.dealer() != (caller->role == Role::kDealer)) {
    return absl::PermissionDeniedError(
        absl::StrCat("its certificate has the role ", NameOf(caller->role), ", so it can",
                     hello.dealer() ? "not" : " only", " run with ", Option("dealer")));
  }
  if (!caller || name == caller->name || (hello.pool() && name.starts_with(caller->name + "/")))
    return absl::OkStatus();
  Log().With("worker", caller->name).Warning("turned away a worker that calls itself ", name);
  return absl::PermissionDeniedError(
      absl::StrCat("its certificate has the name ", caller->name, ", not ", name,
                   hello.pool() ? "; a pool's workers may add a suffix after a slash" : ""));
}

// gRPC does not tell a server why a stream has ended, but the worker's own log has that.
std::string CauseOfEnd(const Connection& connection, const Gate::Pass& pass) {
  if (std::string cause = connection.cause_of_end(); !cause.empty()) return cause;
  if (const absl::Status standing = pass.standing(); !standing.ok())
    return std::string(standing.message());
  return connection.is_leaving() ? "it was told to stop"
                                 : "the worker or the network closed the connection";
}

}  // namespace

class WorkerRegistry::Service final : public v1::Workers::CallbackService {
 public:
  explicit Service(Gate& gate) : gate_(gate) { metrics::Set(kWorkers, 0); }
  ~Service() override {
    const absl::MutexLock lock(mutex_);
    is_stopping_ = true;
  }

  grpc::ServerBidiReactor<v1::FromWorker, v1::ToWorker>* Connect(
      grpc::CallbackServerContext* context) override {
    return new Stream(*this, *context);
  }

  template <typename As = Connection>
  std::vector<std::shared_ptr<As>> workers() const {
    const absl::MutexLock lock(mutex_);
    std::vector<std::shared_ptr<As>> all;
    all.reserve(workers_.size());
    for (const auto& [name, connection] : workers_) all.push_back(connection);
    return all;
  }

 private:
  // One worker's call. gRPC runs its reactions on a few threads that all calls share.
  class Stream final : public grpc::ServerBidiReactor<v1::FromWorker, v1::ToWorker> {
   public:
    Stream(Service& service, grpc::CallbackServerContext& context)
        : service_(service),
          context_(context),
          pass_(service.gate_.Admit(context, {Role::kWorker, Role::kDealer})) {
      pass_.ok() ? StartRead(&incoming_) : Finish(ToGrpc(pass_.status()));
    }

    const std::shared_ptr<Connection>& connection() const { return connection_; }

    // The registry calls one of these two, once it knows whether the name is free.
    void Serve() {
      const WorkerInfo& info = connection_->info();
      Log()
          .With("worker", info.name)
          .Info(info.is_dealer ? "dealer "
                : info.is_pool ? "pool worker "
                               : "site ",
                info.name, " connected");
      connection_->Ping();
      Read();
    }
    void TurnAway() {
      Finish(ToGrpc(absl::AlreadyExistsError("the server already has a worker of this name")));
    }

   private:
    void Read() {
      connection_->heartbeat().BeginRead();
      StartRead(&incoming_);
    }

    void OnReadDone(bool is_ok) override {
      if (connection_ == nullptr) return Greet(is_ok);
      connection_->heartbeat().EndRead();
      if (!is_ok) return End();
      const absl::Status status =
          Catch(kFailed, [this] { connection_->Receive(std::exchange(incoming_, {})); });
      if (status.ok()) return Read();
      connection_->HangUp(status.message());
      End();
    }

    void OnWriteDone(bool is_ok) override { connection_->OnWritten(is_ok); }
    void OnDone() override { delete this; }

    void Greet(bool has_read) {
      const absl::Status status = has_read && incoming_.has_hello()
                                      ? CheckHello(incoming_.hello(), (*pass_)->caller())
                                      : Refused("a worker starts with Hello");
      if (!status.ok()) return Finish(ToGrpc(status));
      connection_ = std::make_shared<Connection>(
          incoming_.hello(), [this](const v1::ToWorker* next) { StartWrite(next); },
          [this] { context_.TryCancel(); });
      service_.Enter(*this);
    }

    void End() {
      // Whoever learns of the loss must not find the worker still listed.
      service_.Remove(connection_);
      const std::string& name = connection_->info().name;
      Log()
          .With("worker", name)
          .Info("worker ", name, " disconnected: ", CauseOfEnd(*connection_, **pass_));
      const std::shared_ptr<Connection> lost = connection_;
      lost->Lose([this] { Finish(grpc::Status::CANCELLED); });
    }

    Service& service_;
    grpc::CallbackServerContext& context_;
    const absl::StatusOr<std::unique_ptr<Gate::Pass>> pass_;
    v1::FromWorker incoming_;
    std::shared_ptr<Connection> connection_;  // Null until Hello.
  };

  // A caller whose name another worker has. After a broken connection, that may be the caller's own
  // earlier self.
  struct Claim {
    Stream* caller;
    std::shared_ptr<Connection> holder;
    uint64_t ping;
    absl::Time limit;
  };

  void Enter(Stream& caller) {
    const std::shared_ptr<Connection> holder = Add(caller.connection());
    if (holder == nullptr) return caller.Serve();
    Claim claim{&caller, holder, holder->Ping(), absl::Now() + kProofOfLife};
    const absl::MutexLock lock(mutex_);
    claims_.push_back(std::move(claim));
  }

  // Returns whether the claim is now settled.
  bool Settle(const Claim& claim) {
    if (claim.holder->HasAnswered(claim.ping)) {
      claim.caller->TurnAway();
      return true;
    }
    if (Find(claim.holder->info().name) == claim.holder) {
      if (absl::Now() < claim.limit) return false;
      Remove(claim.holder);
      claim.holder->HangUp("it did not answer when another worker took its name");
    }
    Enter(*claim.caller);
    return true;
  }

  void Supervise() {
    std::vector<Claim> open;
    for (absl::Time heartbeat = absl::Now() + Heartbeat::kInterval;;) {
      {
        const auto has_news = [this] { return is_stopping_ || !claims_.empty(); };
        const absl::MutexLock lock(mutex_);
        mutex_.AwaitWithDeadline(absl::Condition(&has_news),
                                 open.empty() ? heartbeat : absl::Now() + kPoll);
        if (is_stopping_) return;
        std::ranges::move(claims_, std::back_inserter(open));
        claims_.clear();
      }
      std::erase_if(open, [this](const Claim& claim) { return Settle(claim); });
      if (absl::Now() < heartbeat) continue;
      SendHeartbeats();
      heartbeat = absl::Now() + Heartbeat::kInterval;
    }
  }

  void SendHeartbeats() const {
    for (const std::shared_ptr<Connection>& connection : workers()) {
      connection->Ping();
      if (connection->heartbeat().HasStopped())
        connection->HangUp("it sent nothing for " +
                           absl::FormatDuration(Heartbeat::kLongestSilence));
    }
  }

  std::shared_ptr<Connection> Find(const std::string& name) const {
    const absl::MutexLock lock(mutex_);
    const auto found = workers_.find(name);
    return found == workers_.end() ? nullptr : found->second;
  }

  // Returns the worker that has the name already, or null if `connection` now has it.
  std::shared_ptr<Connection> Add(const std::shared_ptr<Connection>& connection) {
    const absl::MutexLock lock(mutex_);
    const auto [found, is_new] = workers_.emplace(connection->info().name, connection);
    if (!is_new) return found->second;
    metrics::Set(kWorkers, static_cast<double>(workers_.size()));
    v1::ToWorker welcome;
    welcome.mutable_welcome();
    connection->Send(std::move(welcome));
    return nullptr;
  }

  void Remove(const std::shared_ptr<Connection>& connection) {
    const absl::MutexLock lock(mutex_);
    const auto found = workers_.find(connection->info().name);
    if (found != workers_.end() && found->second == connection) workers_.erase(found);
    metrics::Set(kWorkers, static_cast<double>(workers_.size()));
  }

  Gate& gate_;
  mutable absl::Mutex mutex_;
  std::map<std::string, std::shared_ptr<Connection>, decltype(&NameLess)> workers_
      ABSL_GUARDED_BY(mutex_){NameLess};
  std::vector<Claim> claims_ ABSL_GUARDED_BY(mutex_);
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread supervisor_{[this] { Supervise(); }};
};

WorkerRegistry::WorkerRegistry(Gate& gate) : service_(std::make_unique<Service>(gate)) {}
WorkerRegistry::~WorkerRegistry() = default;

grpc::Service* WorkerRegistry::service() { return service_.get(); }

void WorkerRegistry::HangUp(std::string_view cause) {
  for (const std::shared_ptr<Connection>& connection : service_->workers())
    connection->HangUp(cause);
}

std::vector<std::shared_ptr<WorkerConnection>> WorkerRegistry::workers() const {
  return service_->workers<WorkerConnection>();
}

}  // namespace tributary
