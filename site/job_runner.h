#ifndef TRIBUTARY_SITE_JOB_RUNNER_H_
#define TRIBUTARY_SITE_JOB_RUNNER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/core_turns.h"
#include "base/log.h"
#include "proto/worker.pb.h"
#include "site/held_results.h"
#include "site/relay.h"
#include "site/site_guard.h"
#include "site/worker.h"
#include "transport/requests.h"

namespace tributary {

// What the jobs of a worker share.
struct Workplace {
  // Makes a temporary folder on first use, if the options name none. Thread-safe.
  absl::StatusOr<std::filesystem::path> AssetFolder();

  const WorkerOptions& options;
  CoreTurns cores;
  std::unique_ptr<SiteFolder> site;  // Null in a pool.
  absl::Mutex mutex;
  std::optional<TemporaryFolder> temporary_assets ABSL_GUARDED_BY(mutex);
};

// The worker's side of one job: it reads the server's requests, has the site's guard check them,
// runs them, and replies. It trusts nothing that the server says. One thread at a time calls its
// methods.
class JobRunner {
 public:
  // `workplace` must outlive it.
  JobRunner(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
            const v1::ToWorker& opening);
  ~JobRunner();

  // How Open waits.
  struct Mailbox {
    // Waits for at most the given time, and returns false if the job has been closed.
    absl::FunctionRef<bool(absl::Duration)> pause;
    // Waits for the job's next message, and returns nothing if the job has been closed.
    absl::FunctionRef<std::optional<Envelope<v1::ToWorker>>()> take;
  };

  // Verifies the program, waits for its approval, reads the data and fetches the assets. Returns
  // the answer for the server.
  v1::FromWorker Open(const v1::ToWorker::OpenJob& request, absl::Cord program,
                      const Mailbox& mailbox);
  // Null unless the job is open.
  std::shared_ptr<MemoryBudget> memory() const {
    return executor_ ? setup_.context.memory : nullptr;
  }

  // Starts what the message asks for, and does not wait for the result.
  void Handle(Envelope<v1::ToWorker> envelope);

  // Whether Handle never reads a file, hashes a payload, waits for a card or sets a deadline.
  bool is_quick() const { return is_quick_; }

  // Expire stops each stage that has taken longer than the policy allows. It is due at the
  // deadline.
  absl::Time deadline() const;
  void Expire();

 private:
  using Incoming = Envelope<v1::ToWorker>;
  using Outgoing = Envelope<v1::FromWorker>;

  // What the requests of the open stage share.
  struct OpenStage {
    StageCall call;
    StageRules rules;
    const ir::Traffic* traffic;
  };

  // An invocation that has begun, and that the server has not ended.
  struct Call {
    std::shared_ptr<HeldResults> results;
    absl::StatusOr<OpenStage> stage;
    absl::Time stage_limit = absl::InfiniteFuture();
    absl::Time deadline = absl::InfiniteFuture();
    std::map<uint64_t, std::weak_ptr<RangeRun>> ranges;  // Of the open stage, by request.
    // An earlier stage is opened again when this worker takes over slices from another.
    uint32_t furthest_stage = 0;
  };

  v1::FromWorker Message() const;
  std::shared_ptr<const Policy> policy() const { return guard_ ? guard_->policy() : nullptr; }

  absl::StatusOr<Holdings> Load(const v1::ToWorker::OpenJob& request, std::string_view program,
                                const Mailbox& mailbox);
  absl::Status LoadAssets(const Mailbox& mailbox) const;
  bool HoldsDataOfJob() const;
  absl::Status Admit(const v1::ToWorker::OpenJob& request, std::string_view program,
                     const Mailbox& mailbox);
  absl::StatusOr<std::optional<std::string>> KeyForDigests() const;
  void Print(const std::string& line) const;

  // `read_rest` reads whatever the payload has after the stage's values.
  using ReadRest = absl::FunctionRef<void(const StageCall&, PayloadReader&)>;
  Call& Begin(const v1::ToWorker::OpenStage& open, Incoming& envelope, ReadRest read_rest);
  absl::StatusOr<OpenStage> BeginStage(const v1::ToWorker::OpenStage& open, Incoming& envelope,
                                       ReadRest read_rest);
  absl::StatusOr<Trust> ReadTrust() const;
  // Returns null unless an invocation has the open stage.
  Call* OpenCall();
  void End(int64_t invocation);

  // There is one of these for each kind of request. A failure becomes the request's reply.
  absl::Status RunRange(Call& call, const v1::ToWorker::RunRange& run, Incoming& envelope);
  absl::Status SendPiece(Call& call, const v1::ToWorker::FetchPiece& wanted) const;
  absl::Status RunUpdate(Call& call, uint64_t request, SubroundRequest subround);
  absl::Status RunParty(Call& call, const v1::ToWorker::RunParty& run, Incoming& envelope);
  absl::Status BeginSum(Call& call, const v1::ToWorker::BeginSum& begin, Incoming& envelope);
  absl::Status ContinueSum(Call& call, const v1::ToWorker::ContinueSum& next, Incoming& envelope);

  void ServeUpdate(Incoming& envelope);
  void Serve(Call* call, uint64_t request, bool is_pulled, absl::FunctionRef<absl::Status()> start);
  absl::Status Read(Incoming& envelope, absl::FunctionRef<void(PayloadReader&)> read) const;
  absl::Status Check(SubroundRequest& subround) const;
  absl::StatusOr<std::string> ReadQuestion(const OpenStage& stage, Incoming& envelope) const;

  // What these return runs on the executor's threads, and so do the two methods after them.
  LocalExecutor::Done<RangeResult> ReplyWithRange(Call& call, uint64_t request,
                                                  ResultLayout layout);
  LocalExecutor::Done<SubroundResult> ReplyWithResult(Call& call, uint64_t request,
                                                      const SubroundRequest& subround);
  LocalExecutor::Done<SumReply> ReplyWithAnswer(Call& call, uint64_t request);
  template <typename Reply, typename Pack>
  LocalExecutor::Done<Reply> ReplyWith(Call& call, uint64_t request, Pack pack);
  absl::Status CheckOutcome(const absl::Status& outcome, const HeldResults& results) const;
  void Finish(HeldResults& results, uint64_t request, absl::StatusOr<Outgoing> packed) const;

  Workplace& workplace_;
  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_;
  const uint64_t number_;
  const Log log_;
  JobSetup setup_;
  std::optional<SiteGuard> guard_;
  Terms terms_;
  bool is_quick_ = false;
  Relay relay_;
  // By invocation: each update that is running, and the one that OpenStage has named last.
  std::map<int64_t, Call> calls_;
  std::optional<int64_t> open_;
  // The pool's tasks use the members above, so it is destroyed before them, and after the executor
  // has cancelled those tasks.
  ThreadPool pool_;
  std::unique_ptr<LocalExecutor> executor_;  // Null unless the job is open.
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_JOB_RUNNER_H_
