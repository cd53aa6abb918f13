#include "runtime/remote/registry.h"

#include <map>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/notification.h"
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

using Stream = grpc::ServerReaderWriter<v1::ToWorker, v1::FromWorker>;

constexpr metrics::Metric kWorkers{"workers", "Workers that are connected"};
constexpr size_t kMaxNameBytes = 200;
// How long a worker has to show that it is alive when another claims its name.
constexpr absl::Duration kProofOfLife = absl::Seconds(3);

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

class WorkerRegistry::Service final : public v1::Workers::Service {
 public:
  explicit Service(Gate& gate) : gate_(gate) { metrics::Set(kWorkers, 0); }
  ~Service() override { stopping_.Notify(); }

  grpc::Status Connect(grpc::ServerContext* context, Stream* stream) override {
    return ToGrpc(Serve(*context, *stream));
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
  absl::Status Serve(grpc::ServerContext& context, Stream& stream) {
    TRIB_ASSIGN_OR_RETURN(const auto pass, gate_.Admit(context, {Role::kWorker, Role::kDealer}));
    v1::FromWorker message;
    if (!stream.Read(&message) || !message.has_hello())
      return Refused("a worker starts with Hello");
    TRIB_RETURN_IF_ERROR(CheckHello(message.hello(), pass->caller()));
    const std::string name = message.hello().name();
    if (!Vacate(name))
      return absl::AlreadyExistsError("the server already has a worker of this name");
    const auto connection = std::make_shared<Connection>(
        message.hello(), [&stream](const v1::ToWorker& next) { return stream.Write(next); },
        [&context] { context.TryCancel(); });
    // gRPC frees the stream even if this throws.
    const absl::Cleanup end = [&] {
      // Whoever learns of the loss must not find the worker still listed.
      Remove(connection);
      connection->Lose();
    };
    if (Add(connection)) {
      const Log log = Log().With("worker", name);
      log.Info(connection->info().is_dealer ? "dealer "
               : connection->info().is_pool ? "pool worker "
                                            : "site ",
               name, " connected");
      while (connection->heartbeat().Read(stream, message))
        connection->Receive(std::exchange(message, {}));
      Remove(connection);
      log.Info("worker ", name, " disconnected: ", CauseOfEnd(*connection, *pass));
    }
    return absl::CancelledError();
  }

  void SendHeartbeats() {
    while (!stopping_.WaitForNotificationWithTimeout(Heartbeat::kInterval)) {
      for (const std::shared_ptr<Connection>& connection : workers()) {
        connection->Ping();
        if (connection->heartbeat().HasStopped())
          connection->HangUp("it sent nothing for " +
                             absl::FormatDuration(Heartbeat::kLongestSilence));
      }
    }
  }

  // After a broken connection, the worker of this name may be the caller's own earlier self.
  bool Vacate(const std::string& name) {
    const std::shared_ptr<Connection> holder = Find(name);
    if (holder == nullptr) return true;
    const uint64_t ping = holder->Ping();
    const absl::Time limit = absl::Now() + kProofOfLife;
    while (Find(name) == holder && absl::Now() < limit) {
      if (holder->HasAnswered(ping)) return false;
      absl::SleepFor(absl::Milliseconds(5));
    }
    Remove(holder);
    holder->HangUp("it did not answer when another worker took its name");
    return true;
  }

  std::shared_ptr<Connection> Find(const std::string& name) const {
    const absl::MutexLock lock(mutex_);
    const auto found = workers_.find(name);
    return found == workers_.end() ? nullptr : found->second;
  }

  bool Add(const std::shared_ptr<Connection>& connection) {
    const absl::MutexLock lock(mutex_);
    if (!workers_.emplace(connection->info().name, connection).second) return false;
    metrics::Set(kWorkers, static_cast<double>(workers_.size()));
    v1::ToWorker welcome;
    welcome.mutable_welcome();
    connection->Send(std::move(welcome));
    return true;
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
  absl::Notification stopping_;
  std::jthread heartbeats_{[this] { SendHeartbeats(); }};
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
