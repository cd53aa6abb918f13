#include "runtime/remote/remote_executor.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "executors/cuda/device.h"
#include "runtime/remote/remote_future.h"
#include "runtime/remote/sent_blocks.h"
#include "transport/messages.h"
#include "transport/requests.h"

namespace tributary {
namespace {

// A result this small travels as soon as it is ready, which saves a message.
constexpr int64_t kEagerResultBytes = 64 << 10;

// A worker that has asked for no part of an asset for this long is no longer receiving them.
constexpr absl::Duration kAssetPatience = absl::Minutes(1);

class RemoteExecutor final : public Executor {
 public:
  RemoteExecutor(const std::shared_ptr<Connection>& connection, const JobSetup& setup,
                 std::shared_ptr<SentBlocks> sent)
      : setup_(setup),
        executable_(*setup.executable),
        route_{connection, connection->AddJob(setup), setup.context.memory.get()},
        kept_(std::move(sent)) {
    if (connection->info().is_dealer) return;
    opened_ = connection->Expect(route_.job, 0, 0);
    v1::ToWorker message = route_.Message();
    const Payload program = WriteSetup(setup, *message.mutable_open_job());
    connection->Send(std::move(message), program);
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
  absl::Duration stall() const override { return route_.connection->stall(); }
  int64_t spare_bytes() const override { return spare_bytes_; }
  absl::Duration round_trip() const override { return route_.connection->round_trip(); }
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
    spare_bytes_ = static_cast<int64_t>(opened.cache_bytes() & INT64_MAX);
    kept_.set_capacity(spare_bytes_);
    Holdings holdings;
    for (const v1::Holding& stored : opened.holdings()) {
      absl::StatusOr<Holding> holding = FromProto(stored);
      if (!holding.ok()) return route_.Blame(holding.status());
      if (std::ranges::count(setup_.datasets, stored.dataset()) > 0)
        holdings[static_cast<int>(stored.dataset())] = *std::move(holding);
    }
    return holdings;
  }

  FuturePtr<RangeResult> Start(RangeRequest request) override {
    OpenStage(request.subrounds[0].stage);
    RangeReader reader{{request.subrounds, executable_, request.slices, request.holds_sums}};
    v1::ToWorker message = route_.Message();
    v1::ToWorker::RunRange& run = *message.mutable_run_range();
    run.set_request(++last_request_);
    run.set_slices(request.slices);
    run.set_pulled(reader.Bytes(0).value_or(INT64_MAX) <= kEagerResultBytes);
    if (const LargeSums* const sums = reader.layout.held_sums()) {
      run.set_holds_sums(true);
      reader.fetch = std::bind_front(&RemoteExecutor::Fetch, this, sums, last_request_);
    }
    is_end_urgent_ |= run.holds_sums();
    Payload payload;
    for (SubroundRequest& each : request.subrounds)
      AddSubround(std::move(each), *run.add_subrounds(), payload);
    auto future = std::make_unique<RemoteFuture<RangeReader>>(
        route_, last_request_, std::move(reader),
        Expectation{.is_pulled = run.pulled(), .subrounds = run.subrounds_size()});
    route_.connection->Send(std::move(message), payload);
    return future;
  }

  FuturePtr<SubroundResult> Start(UpdateRequest request) override {
    SubroundRequest& subround = request.subround;
    updates_.insert(subround.stage.invocation.id);
    Forget(subround.stage.invocation);
    v1::ToWorker message = route_.Message();
    v1::ToWorker::RunUpdate& run = *message.mutable_run_update();
    run.set_request(++last_request_);
    Payload payload = WriteStage(subround.stage, executable_, *run.mutable_stage());
    kept_.Mark(payload.blocks, Lifetime::kCall);
    auto future = std::make_unique<RemoteFuture<SubroundReader>>(
        route_, last_request_, SubroundReader{{{{&subround, 1}, executable_}}});
    AddSubround(std::move(subround), *run.mutable_subround(), payload);
    route_.connection->Send(std::move(message), payload);
    return future;
  }

  FuturePtr<SubroundResult> Start(PartyRequest request) override {
    OpenStage(request.subround.stage);
    is_end_urgent_ = true;
    v1::ToWorker message = route_.Message();
    v1::ToWorker::RunParty& run = *message.mutable_run_party();
    run.set_request(++last_request_);
    run.set_parties(request.port.switchboard->parties());
    auto future = std::make_unique<RemoteFuture<SubroundReader>>(
        route_, last_request_, SubroundReader{{{{&request.subround, 1}, executable_}}},
        Expectation{.port = request.port});
    Payload payload;
    AddSubround(std::move(request.subround), *run.mutable_subround(), payload);
    route_.connection->Send(std::move(message), payload);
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
    is_end_urgent_ = true;
    auto future = std::make_unique<RemoteFuture<DealReader>>(route_, ++last_request_, DealReader(),
                                                             Expectation{.port = request.port});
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
    bool is_urgent = true;
    if (open_invocation_ == invocation) {
      open_invocation_.reset();
      is_urgent =
          std::exchange(is_end_urgent_, false) || route_.connection->IsExpecting(route_.job);
    } else if (updates_.erase(invocation) == 0) {
      return;
    }
    v1::ToWorker message = route_.Message();
    message.set_end_invocation(invocation);
    is_urgent ? route_.connection->Send(std::move(message))
              : route_.connection->SendWithNext(std::move(message));
  }

 private:
  // Sends the stage's inputs, unless it is the stage that the worker has open.
  void OpenStage(const StageCall& stage) {
    const std::pair wanted(stage.index, stage.invocation.round);
    if (open_invocation_ == stage.invocation.id && open_stage_ == wanted) return;
    open_invocation_ = stage.invocation.id;
    open_stage_ = wanted;
    Forget(stage.invocation);
    v1::ToWorker message = route_.Message();
    Payload payload = WriteStage(stage, executable_, *message.mutable_open_stage());
    kept_.Mark(payload.blocks, Lifetime::kCall);
    route_.connection->SendWithNext(std::move(message), payload);
  }

  void Forget(const Invocation& next) {
    const std::vector<uint64_t> ids = kept_.BeginCall(next);
    if (ids.empty()) return;
    v1::ToWorker message = route_.Message();
    message.mutable_forget()->mutable_ids()->Assign(ids.begin(), ids.end());
    route_.connection->SendWithNext(std::move(message));
  }

  // A client's state is new each time, so the worker keeps only the values that came with the job.
  void AddSubround(SubroundRequest request, v1::ToWorker::Subround& out, Payload& payload) {
    const std::vector<Value> states = std::exchange(request.states, {});
    const size_t first = payload.blocks.size();
    WriteSubround(std::move(request), executable_, out, payload);
    kept_.Mark(std::span(payload.blocks).subspan(first), Lifetime::kJob);
    for (const Value& state : states) AppendValue(state, *executable_.client_state(), payload);
  }

  FuturePtr<Value> Fetch(const LargeSums* sums, uint64_t range, size_t part, size_t piece) {
    auto future = std::make_unique<RemoteFuture<PieceReader>>(
        route_, ++last_request_, PieceReader{TypeOfPiece(*sums, piece)},
        Expectation{.is_computed = true});
    v1::ToWorker message = route_.Message();
    v1::ToWorker::FetchPiece& wanted = *message.mutable_fetch_piece();
    wanted.set_request(last_request_);
    wanted.set_range(range);
    wanted.set_part(part);
    wanted.set_piece(piece);
    route_.connection->Send(std::move(message));
    return future;
  }

  // `message` has the latest request's number. A worker sends its answer without being asked.
  FuturePtr<SumReply> SendQuestion(const StageCall& stage, v1::ToWorker message,
                                   std::string question) {
    OpenStage(stage);
    auto future = std::make_unique<RemoteFuture<SumReader>>(route_, last_request_, SumReader());
    route_.connection->Send(std::move(message), WriteSumMessage(std::move(question)));
    return future;
  }

  const JobSetup& setup_;
  const Executable& executable_;
  const Route route_;
  KeptBlocks kept_;
  // The answer to OpenJob. It is null for a dealer, who is not sent the job.
  std::shared_ptr<Connection::Expected> opened_;
  int64_t spare_bytes_ = 0;
  uint64_t last_request_ = 0;
  uint64_t ping_ = 0;
  std::optional<int64_t> open_invocation_;
  // Whether the worker holds memory or waits for others until the open invocation is ended. If not,
  // its end travels with the next message.
  bool is_end_urgent_ = false;
  std::pair<int, int64_t> open_stage_;  // Its index and its round.
  std::set<int64_t> updates_;           // The invocations of those that have not been ended.
};

}  // namespace

std::unique_ptr<Executor> MakeRemoteExecutor(const std::shared_ptr<Connection>& connection,
                                             const JobSetup& setup,
                                             std::shared_ptr<SentBlocks> sent) {
  return std::make_unique<RemoteExecutor>(connection, setup, std::move(sent));
}

}  // namespace tributary
