#include "executors/remote_executor.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "executors/pending.h"
#include "executors/wire/link.h"
#include "executors/wire/payload.h"
#include "executors/wire/transport.h"
#include "proto/worker.grpc.pb.h"
#include "tensor/diagnostics.h"

namespace tributary {
namespace {

using Stream = grpc::ServerReaderWriter<v1::ToWorker, v1::FromWorker>;

// A result this small travels as soon as it is ready, which saves a message.
constexpr int64_t kEagerResultBytes = 64 << 10;
constexpr uint32_t kMaxThreads = 4096;
// Of what a worker reports, so that sums do not overflow.
constexpr uint64_t kMaxCount = (uint64_t{1} << 48) - 1;

struct Reply {
  v1::FromWorker message;
  absl::Cord payload;
};
using PendingReply = std::shared_ptr<Pending<Reply>>;

class Connection final : public WorkerConnection, public std::enable_shared_from_this<Connection> {
 public:
  Connection(v1::FromWorker::Hello hello, Stream& stream)
      : hello_(std::move(hello)),
        outbox_([&stream](const v1::ToWorker& message) { return stream.Write(message); }) {}

  const std::string& name() const override { return hello_.name(); }
  bool is_pool() const override { return hello_.pool(); }
  absl::Time since() const override { return since_; }
  int threads() const { return static_cast<int>(std::clamp(hello_.threads(), 1U, kMaxThreads)); }
  std::unique_ptr<Executor> OpenJob(const JobSetup& setup) override;

  Outbox<v1::ToWorker>& outbox() { return outbox_; }

  uint64_t AddJob(const JobContext& context) {
    const absl::MutexLock lock(mutex_);
    jobs_[++last_job_].context = &context;
    return last_job_;
  }

  void RemoveJob(uint64_t job) {
    const absl::MutexLock lock(mutex_);
    jobs_.erase(job);
  }

  // The reply about `subround`, or about opening the job if that is 0.
  PendingReply Expect(uint64_t job, uint64_t subround) {
    auto reply = std::make_shared<Pending<Reply>>();
    const absl::MutexLock lock(mutex_);
    if (is_lost_) reply->Set(Lost());
    return jobs_[job].expected[subround] = reply;
  }

  void StopExpecting(uint64_t job) {
    const absl::MutexLock lock(mutex_);
    jobs_[job].expected.clear();
  }

  // A reply that nothing waits for is late or repeated, and is dropped.
  void Deliver(Reply reply) {
    const absl::MutexLock lock(mutex_);
    const auto job = jobs_.find(reply.message.job());
    if (job == jobs_.end()) return;
    if (Profile* const profile = job->second.context->profile.get()) {
      for (const v1::ProfileRow& row : reply.message.subround_done().profile()) {
        profile->Add({row.op(), row.line(), static_cast<int64_t>(row.calls() & kMaxCount),
                      std::chrono::nanoseconds(row.nanoseconds() & kMaxCount)});
      }
    }
    if (reply.message.has_print()) {
      if (job->second.context->print) job->second.context->print(reply.message.print());
    } else if (auto waiting =
                   job->second.expected.extract(reply.message.subround_done().subround())) {
      waiting.mapped()->Set(std::move(reply));
    }
  }

  void Lose() {
    outbox_.Close();
    const absl::MutexLock lock(mutex_);
    is_lost_ = true;
    for (const auto& [id, job] : jobs_) {
      for (const auto& [subround, reply] : job.expected) reply->Set(Lost());
    }
  }

 private:
  struct Job {
    const JobContext* context;
    std::map<uint64_t, PendingReply> expected;
  };

  absl::Status Lost() const {
    return absl::UnavailableError("lost the connection to worker " + name());
  }

  const v1::FromWorker::Hello hello_;
  const absl::Time since_ = absl::Now();
  Outbox<v1::ToWorker> outbox_;
  absl::Mutex mutex_;
  std::map<uint64_t, Job> jobs_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_job_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_lost_ ABSL_GUARDED_BY(mutex_) = false;
};

// One job on one connection.
struct Route {
  v1::ToWorker Message() const {
    v1::ToWorker message;
    message.set_job(job);
    return message;
  }
  void Send(v1::ToWorker message, absl::Cord payload = {}) const {
    connection->outbox().Send(std::move(message), std::move(payload));
  }
  // Names the worker on a line of its own, so that a located message still starts its line.
  absl::Status Blame(const absl::Status& status) const {
    return {status.code(),
            absl::StrCat(status.message(), "\nnote: on worker ", connection->name())};
  }

  std::shared_ptr<Connection> connection;
  uint64_t job;
};

class RemoteSubround final : public Subround {
 public:
  RemoteSubround(Route route, uint64_t id, const ir::Entry& entry, const SubroundRequest& request)
      : route_(std::move(route)),
        id_(id),
        partial_(entry.stages()[request.stage].partial.type().member()),
        released_(entry.traffic(request.stage).released),
        clients_(request.clients.size()),
        reply_(route_.connection->Expect(route_.job, id)),
        pulled_(released_.empty() &&
                ir::StaticBytes(partial_).value_or(INT64_MAX) <= kEagerResultBytes) {}

  bool pulled() const { return pulled_; }

  void Prefetch() override {
    if (std::exchange(pulled_, true)) return;
    v1::ToWorker message = route_.Message();
    message.set_pull(id_);
    route_.Send(std::move(message));
  }

  absl::StatusOr<SubroundResult> Take(const std::atomic<bool>& cancelled) override {
    Prefetch();
    TRIB_ASSIGN_OR_RETURN(Reply reply, reply_->Take(cancelled));
    const v1::FromWorker::SubroundDone& done = reply.message.subround_done();
    if (done.has_failure()) return route_.Blame(FromProto(done.failure()));
    absl::StatusOr<SubroundResult> result = Catch(kFailed, [&] {
      PayloadReader reader(std::move(reply.payload));
      SubroundResult read{reader.Read(partial_)};
      for (const ir::Expr& variable : released_)
        read.released.push_back(reader.ReadEach(variable.type().member(), clients_));
      reader.ExpectEnd();
      return read;
    });
    if (!result.ok()) return route_.Blame(result.status());
    return result;
  }

 private:
  const Route route_;
  const uint64_t id_;
  const ir::Type partial_;
  const std::vector<ir::Expr>& released_;
  const size_t clients_;
  const PendingReply reply_;
  bool pulled_;
};

class RemoteExecutor final : public Executor {
 public:
  RemoteExecutor(const std::shared_ptr<Connection>& connection, const JobSetup& setup)
      : route_{connection, connection->AddJob(setup.context)},
        setup_(setup),
        opened_(connection->Expect(route_.job, 0)) {
    const Program& program = setup.executable->program();
    v1::ToWorker message = route_.Message();
    v1::ToWorker::OpenJob& open = *message.mutable_open_job();
    open.set_digest(Digest(program));
    open.set_seed(setup.context.seed);
    open.set_profile(setup.context.profile != nullptr);
    open.set_check_numerics(setup.context.check_numerics);
    open.mutable_datasets()->Assign(setup.datasets.begin(), setup.datasets.end());
    for (const auto& [name, value] : setup.context.parameters) {
      v1::Number& number = (*open.mutable_parameters())[name];
      IsFloating(value.dtype()) ? number.set_real(value.As<double>())
                                : number.set_integer(value.As<int64_t>());
    }
    route_.Send(std::move(message), absl::Cord(EncodeProgram(program)));
  }

  ~RemoteExecutor() override {
    route_.connection->RemoveJob(route_.job);
    v1::ToWorker message = route_.Message();
    message.mutable_close_job();
    route_.Send(std::move(message));
  }

  bool HasAnswered() const override { return opened_->IsSet(); }

  absl::StatusOr<Holdings> Open(const std::atomic<bool>& cancelled) override {
    TRIB_ASSIGN_OR_RETURN(const Reply reply, opened_->Take(cancelled));
    const v1::FromWorker::JobOpened& opened = reply.message.job_opened();
    if (opened.has_failure()) return route_.Blame(FromProto(opened.failure()));
    Holdings holdings;
    for (const v1::Holding& stored : opened.holdings()) {
      absl::StatusOr<Holding> holding = FromProto(stored);
      if (!holding.ok()) return route_.Blame(holding.status());
      if (std::ranges::count(setup_.datasets, stored.dataset()) > 0)
        holdings[static_cast<int>(stored.dataset())] = *std::move(holding);
    }
    return holdings;
  }

  int threads() const override { return route_.connection->threads(); }

  std::unique_ptr<Subround> Start(SubroundRequest request) override {
    const ExecutableEntry& entry = *setup_.executable->Find(request.invocation.entry);
    const FederatedBlock& block = entry.stages[request.stage].up_to_merge;
    OpenStage(request, block);
    auto subround =
        std::make_unique<RemoteSubround>(route_, ++last_subround_, entry.source, request);
    v1::ToWorker message = route_.Message();
    v1::ToWorker::RunSubround& run = *message.mutable_run_subround();
    run.set_subround(last_subround_);
    run.set_slice(request.slice);
    run.set_pulled(subround->pulled());
    for (Client& client : request.clients) {
      run.add_places(client.place);
      run.add_names(std::move(client.name));
    }
    absl::Cord payload;
    for (const auto& [input, values] : request.supplied) {
      run.add_supplied(input);
      for (const Value& value : values)
        AppendValue(value, block.client_inputs()[input].type().member(), payload);
    }
    route_.Send(std::move(message), std::move(payload));
    return subround;
  }

  void End(int64_t invocation) override {
    route_.connection->StopExpecting(route_.job);
    if (open_stage_.first != invocation) return;
    v1::ToWorker message = route_.Message();
    message.set_end_invocation(invocation);
    route_.Send(std::move(message));
  }

 private:
  void OpenStage(const SubroundRequest& request, const FederatedBlock& block) {
    const std::pair stage(request.invocation.id, request.stage);
    if (std::exchange(open_stage_, stage) == stage) return;
    v1::ToWorker message = route_.Message();
    v1::ToWorker::OpenStage& open = *message.mutable_open_stage();
    open.set_invocation(request.invocation.id);
    open.set_entry_point(request.invocation.entry);
    open.set_stage(request.stage);
    open.set_round(request.invocation.round);
    open.set_population(request.invocation.population);
    absl::Cord payload;
    for (size_t i = 0; i < request.sent->size(); ++i) {
      AppendValue((*request.sent)[i], ir::Unplaced(block.server_inputs()[i].type()), payload);
    }
    route_.Send(std::move(message), std::move(payload));
  }

  const Route route_;
  const JobSetup& setup_;
  const PendingReply opened_;
  uint64_t last_subround_ = 0;
  std::pair<int64_t, int> open_stage_ = {-1, -1};
};

std::unique_ptr<Executor> Connection::OpenJob(const JobSetup& setup) {
  return std::make_unique<RemoteExecutor>(shared_from_this(), setup);
}

}  // namespace

class WorkerRegistry::Service final : public v1::Workers::Service {
 public:
  grpc::Status Connect(grpc::ServerContext* context, Stream* stream) override {
    Reply first;
    if (!Receive(*stream, first.message, first.payload) || first.message.hello().name().empty()) {
      return {grpc::StatusCode::INVALID_ARGUMENT, "a worker starts by saying its name"};
    }
    if (const uint32_t version = first.message.hello().protocol_version();
        version != kProtocolVersion) {
      return {grpc::StatusCode::INVALID_ARGUMENT,
              absl::StrCat("the server speaks protocol ", kProtocolVersion, ", and this worker ",
                           version)};
    }
    const auto connection = std::make_shared<Connection>(first.message.hello(), *stream);
    if (!Add(connection)) {
      connection->Lose();
      return {grpc::StatusCode::ALREADY_EXISTS, "the server already has a worker of this name"};
    }
    Log().Info(connection->is_pool() ? "pool worker " : "site ", connection->name(), " connected");
    for (Reply reply; Receive(*stream, reply.message, reply.payload); reply = {})
      connection->Deliver(std::move(reply));
    // Whoever learns of the loss must not find the worker still listed.
    Remove(connection->name());
    context->TryCancel();
    connection->Lose();
    Log().Info("worker ", connection->name(), " disconnected");
    return grpc::Status::OK;
  }

  std::vector<std::shared_ptr<WorkerConnection>> workers() const {
    const absl::MutexLock lock(mutex_);
    std::vector<std::shared_ptr<WorkerConnection>> all;
    all.reserve(workers_.size());
    for (const auto& [name, connection] : workers_) all.push_back(connection);
    return all;
  }

 private:
  bool Add(const std::shared_ptr<Connection>& connection) {
    const absl::MutexLock lock(mutex_);
    if (!workers_.emplace(connection->name(), connection).second) return false;
    v1::ToWorker welcome;
    welcome.mutable_welcome();
    connection->outbox().Send(std::move(welcome));
    return true;
  }

  void Remove(const std::string& name) {
    const absl::MutexLock lock(mutex_);
    workers_.erase(name);
  }

  mutable absl::Mutex mutex_;
  std::map<std::string, std::shared_ptr<Connection>, decltype(&NameLess)> workers_
      ABSL_GUARDED_BY(mutex_){NameLess};
};

WorkerRegistry::WorkerRegistry() : service_(std::make_unique<Service>()) {}
WorkerRegistry::~WorkerRegistry() = default;

grpc::Service* WorkerRegistry::service() { return service_.get(); }

std::vector<std::shared_ptr<WorkerConnection>> WorkerRegistry::workers() const {
  return service_->workers();
}

}  // namespace tributary
