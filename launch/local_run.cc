#include "launch/local_run.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "data/memory/shared_catalog.h"
#include "launch/limits.h"
#include "launch/worker_command.h"
#include "runtime/job/checks.h"

namespace tributary {
namespace {

bool RevealsToOneParty(const Program& program) {
  return std::ranges::any_of(program.entries(), [](const ir::Entry& entry) {
    return ir::Contains(entry.AsLambda(), [](const ir::Expr& node) {
      return ir::IsDelivery(ir::CalledIntrinsic(node));
    });
  });
}

absl::Status CheckCount(const char* option, std::optional<int> count, int most) {
  if (!count || (*count >= 1 && *count <= most)) return absl::OkStatus();
  return Refused(Option(option), " must be from 1 to ", most);
}

}  // namespace

absl::StatusOr<std::unique_ptr<LocalRun>> LocalRun::Open(JobSpec spec, const OutputOptions& output,
                                                         RunOrigin origin) {
  std::unique_ptr<LocalRun> run(new LocalRun(std::move(spec), std::move(origin)));
  if (output.folder) {
    TRIB_ASSIGN_OR_RETURN(run->output_, RunOutput::Open(output));
  }
  return run;
}

std::optional<int64_t> LocalRun::committed_round() const {
  const std::optional<Checkpoint> last = output_ ? output_->folder().checkpoint() : std::nullopt;
  return last ? std::optional(last->round) : std::nullopt;
}

absl::Status LocalRun::Start(const Catalog& catalog, const LocalOptions& options, JobEvents events,
                             const std::atomic<bool>& cancelled) {
  TRIB_RETURN_IF_ERROR(CheckCount("threads", options.threads, kMaxThreads));
  TRIB_RETURN_IF_ERROR(CheckCount("workers", options.workers, kMaxWorkers));
  SessionHost host{.cancelled = &cancelled};
  if (output_) {
    host.folder = &output_->folder();
    host.revealed = output_->revealed();
    events = output_->Observe(std::move(events), spec_, origin_);
  } else if (events.notice && RevealsToOneParty(spec_.executable->program())) {
    events.notice(
        absl::StrCat("without ", Option("out"), ", what is revealed to one party is not kept"));
  }
  if (options.workers) {
    TRIB_ASSIGN_OR_RETURN(std::unique_ptr<Fleet> fleet, StartWorkers(catalog, options, host));
    TRIB_ASSIGN_OR_RETURN(session_,
                          Session::Create(spec_, std::move(fleet), std::move(events), host));
  } else {
    TRIB_ASSIGN_OR_RETURN(host.device, Device::Open(options.device));
    TRIB_ASSIGN_OR_RETURN(
        session_, Session::Simulate(spec_, catalog, options.threads.value_or(AllowedCores()),
                                    std::move(events), host));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Fleet>> LocalRun::StartWorkers(const Catalog& catalog,
                                                              const LocalOptions& options,
                                                              const SessionHost& host) {
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec_, catalog));
  TRIB_RETURN_IF_ERROR(CheckJob(spec_));
  const int count = options.workers.value_or(1);
  std::vector<DeviceOptions> devices;
  for (int worker = 0; worker < count; ++worker) {
    TRIB_ASSIGN_OR_RETURN(devices.emplace_back(), Device::ForWorker(options.device, worker));
  }
  TRIB_ASSIGN_OR_RETURN(const SharedCatalog shared, SharedCatalog::Create(catalog));
  const LocalPool pool{options.worker_program,
                       options.threads.value_or(std::max(AllowedCores() / count, 1)), shared.path(),
                       host.revealed, std::move(devices)};
  // A worker has opened the data by the time that it connects.
  return StartLocalWorkers(count, spec_.executable->program().uses_secrets(),
                           [&pool](const LocalWorker& worker) { return CommandOf(worker, pool); });
}

absl::Status LocalRun::Close(absl::Status outcome) {
  session_.reset();
  return output_ ? output_->Close(std::move(outcome)) : outcome;
}

}  // namespace tributary
