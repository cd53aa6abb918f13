#include "runtime/remote/remote_executor.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/status_macros.h"
#include "executors/cuda/device.h"
#include "runtime/remote/connection.h"
#include "secure/privacy/encoding.h"
#include "transport/messages.h"
#include "transport/requests.h"

namespace tributary {
namespace {

// A result this small travels as soon as it is ready, which saves a message.
constexpr int64_t kEagerResultBytes = 64 << 10;

// A worker that has asked for no part of an asset for this long is no longer receiving them.
constexpr absl::Duration kAssetPatience = absl::Minutes(1);

// One job on one connection.
struct Route {
  v1::ToWorker Message() const {
    v1::ToWorker message;
    message.set_job(job);
    return message;
  }
  // Names the worker on a line of its own, so that a located message still starts its line.
  absl::Status Blame(const absl::Status& status) const {
    return {status.code(),
            absl::StrCat(status.message(), "\nnote: on worker ", connection->info().name)};
  }

  // From now on, passes the records for `port` to the worker, which must have been sent `request`.
  void Connect(const SwitchboardPort& port, uint64_t request) const {
    port.switchboard->Connect(port.member, [route = *this, request](int from, std::string bytes) {
      v1::ToWorker message = route.Message();
      v1::Record& record = *message.mutable_record();
      record.set_request(request);
      record.set_member(from);
      record.set_content(std::move(bytes));
      route.connection->Send(std::move(message));
    });
  }

  std::shared_ptr<Connection> connection;
  uint64_t job;
  const MemoryBudget* memory;  // Null if the job's tensors may take any amount.
};

// A reader knows the reply to one kind of request. Bytes is the size of the payload if that is
// known in advance, Describe names the reply in a rejection, and Read throws an Error.
struct SubroundReader {
  using Reply = SubroundResult;

  std::optional<int64_t> Bytes() const { return layout.Bytes(); }
  std::string Describe(std::string_view worker) const {
    return absl::StrCat("the partial of worker ", worker, ", which should be ", layout.partial());
  }
  SubroundResult Read(const v1::FromWorker::Reply& reply, PayloadReader& payload) const {
    if (!reply.has_subround_done()) throw Error("malformed", "it is no subround's result");
    SubroundResult result = layout.Read(payload);
    absl::StatusOr<privacy::Composition> spent = privacy::FromProto(reply.subround_done().spent());
    if (!spent.ok()) throw Error("malformed", spent.status().message());
    result.spent = *std::move(spent);
    return result;
  }

  ResultLayout layout;
};

struct SumReader {
  using Reply = SumReply;

  std::optional<int64_t> Bytes() const { return std::nullopt; }
  std::string Describe(std::string_view worker) const {
    return absl::StrCat("the answer of worker ", worker, " to a secure sum");
  }
  SumReply Read(const v1::FromWorker::Reply& reply, PayloadReader& payload) const {
    if (!reply.has_sum_answered()) throw Error("malformed", "it is another kind of reply");
    return {ReadSumMessage(payload)};
  }
};

struct DealReader {
  using Reply = std::monostate;

  std::optional<int64_t> Bytes() const { return 0; }
  std::string Describe(std::string_view worker) const {
    return absl::StrCat("the reply of worker ", worker);
  }
  std::monostate Read(const v1::FromWorker::Reply& /*reply*/, PayloadReader& /*payload*/) const {
    throw Error("malformed", "a dealer replies only if it fails");
  }
};

// It must exist before its request is sent, or the connection could drop the reply.
template <typename Reader>
class RemoteFuture final : public Future<typename Reader::Reply> {
  using Reply = typename Reader::Reply;

 public:
  // `port` is where the worker's records go, if the request is part of a joint stage.
  RemoteFuture(Route route, uint64_t request, Reader reader, bool is_pulled,
               const SwitchboardPort& port = {})
      : route_(std::move(route)),
        request_(request),
        reader_(std::move(reader)),
        bytes_(reader_.Bytes()),
        expected_(route_.connection->Expect(
            route_.job, request,
            std::min(bytes_.value_or(INT64_MAX),
                     route_.memory != nullptr ? route_.memory->limit() : INT64_MAX),
            port)),
        is_pulled_(is_pulled) {}
  ~RemoteFuture() override { route_.connection->StopExpecting(route_.job, request_); }

  void Prefetch() override {
    if (std::exchange(is_pulled_, true)) return;
    v1::ToWorker message = route_.Message();
    message.set_pull(request_);
    route_.connection->Send(std::move(message));
  }

  bool IsComputed() const override {
    const std::optional<absl::Status> status = expected_->reply.status();
    return status ? status->ok() : expected_->is_computed.load();
  }

 private:
  std::optional<absl::StatusOr<Reply>> Receive(absl::Duration limit) override {
    Prefetch();
    std::optional<absl::StatusOr<Envelope<v1::FromWorker>>> reply = expected_->reply.Take(limit);
    if (!reply) return std::nullopt;
    if (!reply->ok()) return reply->status();
    return Unpack(**std::move(reply));
  }

  absl::StatusOr<Reply> Unpack(Envelope<v1::FromWorker> envelope) const {
    const v1::FromWorker::Reply& reply = envelope.message.reply();
    if (reply.has_failure()) return route_.Blame(FromProto(reply.failure()));
    const std::string& worker = route_.connection->info().name;
    const auto sent = static_cast<int64_t>(envelope.message.payload_bytes() & INT64_MAX);
    try {
      if (bytes_ && sent != *bytes_)
        throw Error("malformed", "it has ", sent, " bytes, not ", *bytes_);
      if (route_.memory != nullptr) route_.memory->CheckFits(sent);
      PayloadReader payload(std::move(envelope.payload));
      Reply read = reader_.Read(reply, payload);
      payload.ExpectEnd();
      return read;
    } catch (const Error& error) {
      if (error.code() == MemoryBudget::kCode)
        return Failed(error.Render(), "\nnote: for the result of worker ", worker);
      return absl::UnavailableError(
          absl::StrCat("rejected ", reader_.Describe(worker), ": ", error.what()));
    }
  }

  const Route route_;
  const uint64_t request_;
  const Reader reader_;
  const std::optional<int64_t> bytes_;
  const std::shared_ptr<Connection::Expected> expected_;
  bool is_pulled_;
};

class RemoteExecutor final : public Executor {
 public:
  RemoteExecutor(const std::shared_ptr<Connection>& connection, const JobSetup& setup)
      : setup_(setup),
        executable_(*setup.executable),
        route_{connection, connection->AddJob(setup), setup.context.memory.get()} {
    if (connection->info().is_dealer) return;
    opened_ = connection->Expect(route_.job, 0, 0);
    v1::ToWorker message = route_.Message();
    absl::Cord program = WriteSetup(setup, *message.mutable_open_job());
    connection->Send(std::move(message), std::move(program));
  }

  ~RemoteExecutor() override {
    route_.connection->RemoveJob(route_.job);
    v1::ToWorker message = route_.Message();
    message.mutable_close_job();
    route_.connection->Send(std::move(message));
  }

  bool HasAnswered() const override {
    return (!opened_ || opened_->reply.status()) && route_.connection->HasAnswered(ping_);
  }
  bool AwaitsApproval() const override {
    return opened_ && opened_->awaits_approval && !opened_->reply.status();
  }
  bool IsReceivingAssets() const override {
    return !HasAnswered() && route_.connection->SinceAssetRequest(route_.job) < kAssetPatience;
  }
  void MarkSuspect() override { ping_ = route_.connection->Ping(); }
  absl::Duration silence() const override { return route_.connection->silence(); }
  int threads() const override {
    const WorkerInfo& info = route_.connection->info();
    return info.device.empty() ? info.threads : kThreadsOfCard;
  }

  absl::StatusOr<Holdings> Open() override {
    if (!opened_) return Holdings();
    TRIB_ASSIGN_OR_RETURN(const Envelope<v1::FromWorker> reply,
                          opened_->reply.Take(absl::ZeroDuration()).value_or(Failed("no answer")));
    const v1::FromWorker::JobOpened& opened = reply.message.job_opened();
    if (opened.has_failure()) {
      const absl::Status failure = route_.Blame(FromProto(opened.failure()));
      return opened.uninvolved() ? absl::NotFoundError(failure.message()) : failure;
    }
    Holdings holdings;
    for (const v1::Holding& stored : opened.holdings()) {
      absl::StatusOr<Holding> holding = FromProto(stored);
      if (!holding.ok()) return route_.Blame(holding.status());
      if (std::ranges::count(setup_.datasets, stored.dataset()) > 0)
        holdings[static_cast<int>(stored.dataset())] = *std::move(holding);
    }
    return holdings;
  }

  FuturePtr<SubroundResult> Start(SubroundRequest request) override {
    v1::ToWorker message = route_.Message();
    return SendSubround(std::move(request), message, *message.mutable_run_subround(), {});
  }

  FuturePtr<SubroundResult> Start(UpdateRequest request) override {
    v1::ToWorker message = route_.Message();
    v1::ToWorker::RunUpdate& run = *message.mutable_run_update();
    SubroundRequest& subround = request.subround;
    updates_.insert(subround.stage.invocation.id);
    absl::Cord payload = WriteStage(subround.stage, executable_, *run.mutable_stage());
    run.set_stage_bytes(payload.size());
    run.mutable_subround()->set_request(++last_request_);
    auto future = std::make_unique<RemoteFuture<SubroundReader>>(
        route_, last_request_, SubroundReader{{subround, executable_}}, true);
    payload.Append(WriteSubround(std::move(subround), executable_, *run.mutable_subround()));
    route_.connection->Send(std::move(message), std::move(payload));
    return future;
  }

  FuturePtr<SubroundResult> Start(PartyRequest request) override {
    v1::ToWorker message = route_.Message();
    v1::ToWorker::RunParty& run = *message.mutable_run_party();
    run.set_parties(request.port.switchboard->parties());
    FuturePtr<SubroundResult> future =
        SendSubround(std::move(request.subround), message, *run.mutable_subround(), request.port);
    route_.Connect(request.port, last_request_);
    return future;
  }

  FuturePtr<SumReply> Start(BeginSumRequest request) override {
    v1::ToWorker message = route_.Message();
    v1::ToWorker::BeginSum& begin = *message.mutable_begin_sum();
    begin.set_request(++last_request_);
    WriteClients(std::move(request.clients), executable_, *begin.mutable_clients());
    return SendQuestion(request.stage, std::move(message), std::move(request.question));
  }

  FuturePtr<SumReply> Start(ContinueSumRequest request) override {
    v1::ToWorker message = route_.Message();
    message.mutable_continue_sum()->set_request(++last_request_);
    return SendQuestion(request.stage, std::move(message), std::move(request.question));
  }

  std::unique_ptr<AnyFuture> Start(DealRequest request) override {
    open_invocation_ = request.invocation;
    auto future = std::make_unique<RemoteFuture<DealReader>>(route_, ++last_request_, DealReader(),
                                                             true, request.port);
    v1::ToWorker message = route_.Message();
    message.mutable_deal()->set_request(last_request_);
    message.mutable_deal()->set_parties(request.port.switchboard->parties());
    route_.connection->Send(std::move(message));
    route_.Connect(request.port, last_request_);
    return future;
  }

  void Admit(int64_t invocation, int64_t staleness) override {
    v1::ToWorker message = route_.Message();
    message.mutable_admit()->set_invocation(invocation);
    message.mutable_admit()->set_staleness(staleness);
    route_.connection->Send(std::move(message));
  }

  void End(int64_t invocation) override {
    if (open_invocation_ == invocation) {
      open_invocation_.reset();
    } else if (updates_.erase(invocation) == 0) {
      return;
    }
    v1::ToWorker message = route_.Message();
    message.set_end_invocation(invocation);
    route_.connection->Send(std::move(message));
  }

 private:
  // Sends the stage's inputs, unless it is the stage that the worker has open.
  void OpenStage(const StageCall& stage) {
    const std::pair wanted(stage.index, stage.invocation.round);
    if (open_invocation_ == stage.invocation.id && open_stage_ == wanted) return;
    open_invocation_ = stage.invocation.id;
    open_stage_ = wanted;
    v1::ToWorker message = route_.Message();
    absl::Cord payload = WriteStage(stage, executable_, *message.mutable_open_stage());
    route_.connection->Send(std::move(message), std::move(payload));
  }

  // Fills in `run`, which is part of `message`, and moves `message` to the connection.
  FuturePtr<SubroundResult> SendSubround(SubroundRequest request, v1::ToWorker& message,
                                         v1::ToWorker::RunSubround& run,
                                         const SwitchboardPort& port) {
    OpenStage(request.stage);
    SubroundReader reader{{request, executable_}};
    run.set_request(++last_request_);
    run.set_pulled(reader.Bytes().value_or(INT64_MAX) <= kEagerResultBytes);
    auto future = std::make_unique<RemoteFuture<SubroundReader>>(
        route_, last_request_, std::move(reader), run.pulled(), port);
    absl::Cord payload = WriteSubround(std::move(request), executable_, run);
    route_.connection->Send(std::move(message), std::move(payload));
    return future;
  }

  // `message` has the latest request's number. A worker sends its answer without being asked.
  FuturePtr<SumReply> SendQuestion(const StageCall& stage, v1::ToWorker message,
                                   std::string question) {
    OpenStage(stage);
    auto future =
        std::make_unique<RemoteFuture<SumReader>>(route_, last_request_, SumReader(), true);
    route_.connection->Send(std::move(message), WriteSumMessage(std::move(question)));
    return future;
  }

  const JobSetup& setup_;
  const Executable& executable_;
  const Route route_;
  // The answer to OpenJob. It is null for a dealer, who is not sent the job.
  std::shared_ptr<Connection::Expected> opened_;
  uint64_t last_request_ = 0;
  uint64_t ping_ = 0;
  std::optional<int64_t> open_invocation_;
  std::pair<int, int64_t> open_stage_;  // Its index and its round.
  std::set<int64_t> updates_;           // The invocations of those that have not been ended.
};

}  // namespace

std::unique_ptr<Executor> MakeRemoteExecutor(const std::shared_ptr<Connection>& connection,
                                             const JobSetup& setup) {
  return std::make_unique<RemoteExecutor>(connection, setup);
}

}  // namespace tributary
