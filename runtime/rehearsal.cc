#include "runtime/rehearsal.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "base/unique_id.h"
#include "runtime/job/arguments.h"
#include "runtime/job/checks.h"
#include "runtime/remote/connection.h"
#include "runtime/remote/sent_blocks.h"
#include "runtime/schedule/fleet.h"
#include "runtime/session.h"
#include "site/worker_job.h"

namespace tributary {
namespace {

constexpr const char* kName = "rehearsal";

v1::FromWorker::Hello HelloOf(const RehearsedSite& site) {
  v1::FromWorker::Hello hello;
  hello.set_name(kName);
  hello.set_threads(site.threads);
  return hello;
}

// Joins the server's end of a connection to a worker's end, with no network between them.
class OneSite final : public Fleet {
 public:
  OneSite(const RehearsedSite& site, std::unique_ptr<SiteFolder> folder)
      : options_{.threads = site.threads,
                 .catalog = site.data,
                 .policy = site.policy,
                 .serves_one_job = true},
        workplace_{options_, CoreTurns(site.threads), std::move(folder)},
        connection_(std::make_shared<Connection>(
            HelloOf(site), [this](const v1::ToWorker* message) { ToSite(*message); }, [] {})),
        outbox_(std::make_shared<Outbox<v1::FromWorker>>([this](const v1::FromWorker* message) {
          connection_->Receive(*message);
          outbox_->OnWritten(true);
        })) {}

  ~OneSite() override {
    member_ = nullptr;
    absl::Notification is_lost;
    connection_->Lose([&is_lost] { is_lost.Notify(); });
    is_lost.WaitForNotification();
    job_.reset();
  }

  Presence Current(const JobSetup& setup) override {
    if (member_ == nullptr) {
      member_ = std::make_shared<FleetMember>(
          FleetMember{.name = kName,
                      .is_site = true,
                      .executor = connection_->OpenJob(setup, std::make_shared<SentBlocks>())});
      while (!member_->executor->HasAnswered()) absl::SleepFor(absl::Milliseconds(2));
      member_->holdings = member_->executor->Open();
    }
    return {{member_}};
  }

  bool can_grow() const override { return false; }

 private:
  void ToSite(const v1::ToWorker& message) {
    const auto allow = [this](const v1::ToWorker& first) {
      return job_ ? job_->Allow(first) : Allowance{UINT64_MAX};
    };
    inbox_.Add(message, allow, [this](Envelope<v1::ToWorker> envelope) {
      if (job_) return job_->Post(std::move(envelope));
      job_.emplace(workplace_, outbox_, std::move(envelope));
    });
    connection_->OnWritten(true);
  }

  const WorkerOptions options_;
  Workplace workplace_;
  Inbox<v1::ToWorker> inbox_;
  std::optional<WorkerJob> job_;
  const std::shared_ptr<Connection> connection_;
  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_;
  std::shared_ptr<FleetMember> member_;
};

absl::Status OpenOnly(const JobSpec& spec, const Catalog& data, std::unique_ptr<Fleet> fleet) {
  TRIB_ASSIGN_OR_RETURN(const Arguments arguments, BindArguments(spec));
  JobSetup setup{
      .executable = spec.executable, .datasets = HeldDatasets(arguments), .id = NewUniqueId()};
  const auto is_here = [&](int index) { return data.Has(spec.executable->datasets()[index].name); };
  if (std::ranges::none_of(setup.datasets, is_here))
    return Refused("the site holds none of the program's datasets");
  TRIB_ASSIGN_OR_RETURN(setup.context.parameters,
                        spec.executable->program().ResolveParameters(spec.settings));
  const absl::Status opened = fleet->Current(setup).members[0]->holdings.status();
  fleet = nullptr;  // It must not outlive the setup.
  return opened;
}

absl::Status RunAt(JobSpec spec, const RehearsedSite& site, JobEvents events) {
  const auto audit = [&site](const JsonObject& line) {
    if (const auto release = ParseRelease(line.ToString())) site.on_release(*release);
  };
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<SiteFolder> folder, SiteFolder::ForRehearsal(audit));
  TRIB_RETURN_IF_ERROR(spec.executable->program().LoadAssets());
  auto fleet = std::make_unique<OneSite>(site, std::move(folder));
  if (spec.executable->program().uses_secrets()) return OpenOnly(spec, site.data, std::move(fleet));
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec, site.data));
  spec.options.quick_secure = true;
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                        Session::Create(std::move(spec), std::move(fleet), std::move(events)));
  return session->Run();
}

}  // namespace

absl::Status Rehearse(JobSpec spec, const RehearsedSite& site, JobEvents events) {
  const absl::Status status = RunAt(std::move(spec), site, std::move(events));
  const std::string note = absl::StrCat("\nnote: on worker ", kName);
  return {status.code(), absl::StrReplaceAll(status.message(), {{note, ""}})};
}

}  // namespace tributary
