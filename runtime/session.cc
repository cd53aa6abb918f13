#include "runtime/session.h"

#include <iostream>
#include <utility>

#include "base/error.h"
#include "base/escaping.h"
#include "base/status_macros.h"
#include "executors/cuda/engine.h"
#include "runtime/job/checks.h"
#include "runtime/job/job.h"
#include "tensor/diagnostics.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

constexpr std::atomic<bool> kNever = false;

void WriteToStandardError(const std::string& line) { std::cerr << WithoutControls(line) + "\n"; }

// Gives a job what lasts as long as it does, and turns every way in which a step can end into a
// status.
class JobSession final : public Session {
 public:
  JobSession(JobSpec spec, JobEvents events, SessionHost host)
      : spec_(std::move(spec)), events_(std::move(events)), host_(std::move(host)) {
    if (!events_.print) events_.print = WriteToStandardError;
    if (!events_.notice) events_.notice = WriteToStandardError;
    if (host_.cancelled == nullptr) host_.cancelled = &kNever;
    if (host_.pausing == nullptr) host_.pausing = &kNever;
    if (host_.folder == nullptr) return;
    committer_.emplace(*host_.folder, events_.result);
    events_.print = AfterResults(std::move(events_.print));
    events_.notice = AfterResults(std::move(events_.notice));
  }

  absl::Status Start(std::unique_ptr<Fleet> fleet) {
    TRIB_RETURN_IF_ERROR(CheckOptions(spec_));
    TRIB_RETURN_IF_ERROR(spec_.executable->program().LoadAssets());
    if (!spec_.initial_state.empty()) TRIB_RETURN_IF_ERROR(CheckJob(spec_));
    TRIB_ASSIGN_OR_RETURN(Arguments arguments, BindArguments(spec_));
    TRIB_ASSIGN_OR_RETURN(JobSetup setup, MakeSetup(arguments));
    TRIB_ASSIGN_OR_RETURN(const int64_t epoch, host_.folder != nullptr ? host_.folder->Begin() : 0);
    job_.emplace(spec_, std::move(arguments), std::move(setup), std::move(fleet), events_, host_,
                 committer_ ? &*committer_ : nullptr, epoch);
    return Attempt([this] { return job_->Start(); });
  }

  bool is_done() const override { return has_failed_ || job_->is_done(); }

  absl::StatusOr<RoundResult> Step() override {
    if (is_done()) return Refused("the session has ", has_failed_ ? "failed" : "no round left");
    absl::StatusOr<RoundResult> result;
    TRIB_RETURN_IF_ERROR(Attempt([&] { return (result = job_->Step()).status(); }));
    return result;
  }

  absl::Status RunFor(int64_t steps) override {
    if (is_done()) return absl::OkStatus();
    return Attempt([&]() -> absl::Status {
      for (; steps > 0 && !job_->is_done(); --steps) TRIB_RETURN_IF_ERROR(job_->Step().status());
      return absl::OkStatus();
    });
  }

  TypedValue state() const override { return job_->state(); }

 private:
  // A message of a later round must not come before the result of an earlier one.
  std::function<void(const std::string&)> AfterResults(
      std::function<void(const std::string&)> show) {
    return [this, show = std::move(show)](const std::string& text) {
      if (committer_) committer_->ShowInTurn(show, text);
    };
  }

  absl::StatusOr<JobSetup> MakeSetup(const Arguments& arguments) {
    const JobOptions& options = spec_.options;
    if (options.profile) profile_ = std::make_shared<Profile>();
    JobSetup setup{spec_.executable,
                   {.seed = options.seed,
                    .print = events_.print,
                    .profile = profile_,
                    .check_numerics = options.check_numerics,
                    .memory = host_.memory,
                    .fraction_bits = options.fraction_bits,
                    .out = host_.revealed,
                    .quick_secure = options.quick_secure},
                   HeldDatasets(arguments),
                   host_.folder != nullptr,
                   host_.id,
                   host_.analyst};
    TRIB_ASSIGN_OR_RETURN(setup.context.parameters,
                          spec_.executable->program().ResolveParameters(spec_.settings));
    setup.context.card = cuda::Engine::For(host_.device, setup.context);
    return setup;
  }

  absl::Status Attempt(absl::FunctionRef<absl::Status()> work) {
    const MemoryBudget::Scope memory(host_.memory);
    absl::Status status;
    // The text of a result may pass the memory limit, which throws.
    status.Update(Catch(kFailed, [&] { status = work(); }));
    // A commit that has failed came before whatever else has.
    if (const absl::Status stored = committer_ ? committer_->AwaitAll() : absl::OkStatus();
        !stored.ok())
      status = stored;
    has_failed_ = !status.ok();
    if (profile_ && is_done() && status.code() != kRefused) events_.print(profile_->ToString());
    // A loop of the program that is cancelled reports an ordinary failure.
    if (has_failed_ && *host_.cancelled) return absl::CancelledError("the job was cancelled");
    return status;
  }

  // It is destroyed last.
  struct GiveBackMemory {
    ~GiveBackMemory() { ReleaseIdleMemory(); }
  } give_back_;
  const JobSpec spec_;
  JobEvents events_;
  SessionHost host_;
  std::shared_ptr<Profile> profile_;
  std::optional<Committer> committer_;
  std::optional<Job> job_;
  bool has_failed_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Simulate(JobSpec spec, Catalog data, int threads,
                                                           JobEvents events, SessionHost host) {
  if (threads < 1) return Refused("a simulation needs at least one thread");
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec, data));
  return Create(std::move(spec), MakeLocalFleet(std::move(data), threads), std::move(events),
                std::move(host));
}

absl::StatusOr<std::unique_ptr<Session>> Session::Create(JobSpec spec, std::unique_ptr<Fleet> fleet,
                                                         JobEvents events, SessionHost host) {
  if (host.device.card != nullptr && fleet->threads() == nullptr)
    return Refused("only a simulation takes a device; each worker has its own");
  auto session = std::make_unique<JobSession>(std::move(spec), std::move(events), std::move(host));
  TRIB_RETURN_IF_ERROR(session->Start(std::move(fleet)));
  return session;
}

}  // namespace tributary
