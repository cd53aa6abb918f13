#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_format.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/cli/release_text.h"
#include "cmd/cli/text_table.h"
#include "compiler/explain.h"
#include "executors/joint/forecast.h"
#include "executors/json.h"
#include "launch/remote_job.h"
#include "site/audit_log.h"
#include "site/steward_desk.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

using Request = Approvals::Request;
using Verdict = Approvals::Verdict;

constexpr size_t kDigestDigitsListed = 12;

struct Flags {
  std::string state;
  std::string job;
  std::optional<std::filesystem::path> policy;
  bool as_json = false;
};

const char* StatusOf(const Request& request) {
  if (request.verdict == Verdict::kApproved) return "approved";
  if (request.verdict == Verdict::kRejected) return "rejected";
  if (request.verdict == Verdict::kWithdrawn) return "withdrawn";
  if (request.is_waiting) return "waiting";
  return request.was_let_in ? "approved by the policy" : "not approved";
}

// The name is the server's word, so it is quoted.
std::string AnalystOf(const JobOffer& offer) {
  return offer.analyst.empty() ? "someone without a certificate" : QuoteText(offer.analyst);
}

absl::Status List(const StewardDesk& desk, const Flags& flags, bool only_waiting) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<Request> requests, desk.approvals().Requests());
  std::vector<std::vector<std::string>> rows = {{"job", "analyst", "asked", "program", "status"}};
  std::string lines;
  for (const Request& request : requests) {
    if (only_waiting && !request.is_waiting) continue;
    const JobOffer& offer = request.offer;
    rows.push_back({offer.job, AnalystOf(offer), FormatInstant(request.asked),
                    offer.digest.substr(0, kDigestDigitsListed), StatusOf(request)});
    JsonObject line;
    line.Add("job", offer.job).Add("status", StatusOf(request)).Add("analyst", offer.analyst);
    line.Add("asked", FormatInstant(request.asked)).Add("digest", offer.digest);
    lines += line.ToString() + "\n";
  }
  if (flags.as_json) return WriteOutput(lines);
  if (rows.size() > 1) return WriteOutput(TextTable(rows));
  WriteNotice(only_waiting ? "no job is waiting" : "the site has not been asked to approve a job");
  return absl::OkStatus();
}

absl::Status Pending(const StewardDesk& desk, const Flags& flags) {
  return List(desk, flags, true);
}
absl::Status Jobs(const StewardDesk& desk, const Flags& flags) { return List(desk, flags, false); }

absl::Status Show(const StewardDesk& desk, const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Request request, desk.Find(flags.job));
  const JobOffer& offer = request.offer;
  TRIB_ASSIGN_OR_RETURN(const Program program, desk.ProgramOf(offer));
  const std::optional<std::filesystem::path> policy = desk.note().value_or(WorkerNote()).policy;
  TRIB_ASSIGN_OR_RETURN(const std::optional<Error> release, desk.FindRowLevelRelease(program));
  const std::string warning =
      release ? absl::StrCat("The policy refuses it even if you approve it (row_level): ",
                             release->what(), ".\n")
              : "";
  return WriteOutput(WithoutControls(absl::StrCat(
      "Asked by ", AnalystOf(offer), " at ", FormatInstant(request.asked), ". Job ", offer.job,
      " is ", StatusOf(request), ".\n", warning, "\n", Explain(program, ForecastTraffic),
      "\nTo see the values that would leave, give this the worker's --data:\n  trib explain ",
      desk.approvals().ProgramFile(offer).string(), policy ? " --policy " + policy->string() : "",
      " --data ...\n")));
}

absl::Status Approve(const StewardDesk& desk, const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Request request, desk.Find(flags.job));
  // What the steward cannot have read is not approved.
  TRIB_RETURN_IF_ERROR(desk.ProgramOf(request.offer).status());
  TRIB_RETURN_IF_ERROR(desk.approvals().Approve(request.offer));
  return WriteOutput(absl::StrCat("Approved job ", flags.job, ". Until you withdraw this, ",
                                  AnalystOf(request.offer),
                                  " may run its program here, within the policy.\n"));
}

absl::Status Reject(const StewardDesk& desk, const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Request request, desk.Find(flags.job));
  TRIB_RETURN_IF_ERROR(desk.approvals().Reject(request.offer));
  JobOffer another = request.offer;
  another.job.clear();
  TRIB_ASSIGN_OR_RETURN(const Verdict on_others, desk.approvals().VerdictOn(another));
  return WriteOutput(
      absl::StrCat("Rejected job ", flags.job, ".",
                   on_others == Verdict::kApproved
                       ? " Its program is still approved for other jobs, until you withdraw that.\n"
                       : "\n"));
}

absl::Status Withdraw(const StewardDesk& desk, const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Request request, desk.Find(flags.job));
  TRIB_RETURN_IF_ERROR(desk.approvals().Withdraw(request.offer));
  return WriteOutput(absl::StrCat("Withdrew the approval. Job ", flags.job,
                                  " and the other jobs of ", AnalystOf(request.offer),
                                  " with its program release nothing more.\n"));
}

absl::Status Released(const StewardDesk& desk, const Flags& flags) {
  bool is_first = true;
  TRIB_RETURN_IF_ERROR(ReadReleases(desk.folder(), flags.job, [&](const AuditedRelease& release) {
    const char* const gap = std::exchange(is_first, false) ? "" : "\n";
    return WriteOutput(flags.as_json ? release.line + "\n"
                                     : gap + ReleaseText(release, /*is_rehearsal=*/false));
  }));
  if (is_first) WriteNotice("nothing has left the site for job " + flags.job);
  return absl::OkStatus();
}

absl::Status ShowLedger(const StewardDesk& desk, const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<StewardDesk::Account> accounts,
                        desk.Accounts(flags.policy));
  const auto brief = [](double x) { return absl::StrFormat("%.4g", x); };
  std::vector<std::vector<std::string>> rows = {
      {"dataset", "epsilon spent", "left", "budget", "delta"}};
  std::string lines;
  for (const auto& [dataset, budget, spent] : accounts) {
    JsonObject line;
    line.Add("dataset", dataset).AddJson("spent", ToJson(spent));
    if (budget) {
      const double left = std::max(budget->epsilon - spent, 0.0);
      line.AddJson("left", ToJson(left)).AddJson("epsilon", ToJson(budget->epsilon));
      line.AddJson("delta", ToJson(budget->delta));
      rows.push_back(
          {dataset, brief(spent), brief(left), brief(budget->epsilon), brief(budget->delta)});
    } else {
      rows.push_back({dataset, spent > 0 ? brief(spent) : "not counted", "", "none"});
    }
    lines += line.ToString() + "\n";
  }
  return WriteOutput(flags.as_json ? lines : TextTable(rows));
}

}  // namespace

void AddSiteCommands(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const site = AddCommand(app, "site", "Approve a site's jobs, and see what has left it",
                                    "trib site pending --state state");
  site->require_subcommand(1);
  const auto add = [&](const char* name, const char* summary, bool takes_job, auto* act) {
    CLI::App* const command = site->add_subcommand(name, summary);
    AddExample(*command, absl::StrCat("trib site ", name, takes_job ? " 3f9c1a7be2d04c58" : "",
                                      " --state state"));
    if (takes_job) command->add_option("JOB", flags->job, "The job's id")->required();
    command->add_option("--state", flags->state, "The folder that the site's worker was given")
        ->type_name("DIR")
        ->required();
    commands[command] = [flags, act]() -> absl::Status {
      TRIB_ASSIGN_OR_RETURN(const StewardDesk desk, StewardDesk::Open(flags->state));
      return act(desk, *flags);
    };
    return command;
  };
  CLI::App* const pending = add("pending", "List the jobs that wait for approval", false, Pending);
  CLI::App* const jobs = add("jobs", "List all jobs, with what was decided", false, Jobs);
  add("show", "Show who asks, what is read and what would leave", true, Show);
  add("approve", "Let the job's analyst run its program here", true, Approve);
  add("reject", "Refuse a job, or stop one that is running", true, Reject);
  add("withdraw", "Take back an approval, and stop the jobs that it covers", true, Withdraw);
  CLI::App* const released = add("released", "Show what has left for a job", true, Released);
  CLI::App* const ledger =
      add("ledger", "Show what each dataset has spent of its privacy budget", false, ShowLedger);
  ledger->add_option("--policy", flags->policy, "For the budgets (default: the worker's)")
      ->type_name("FILE.toml");
  for (CLI::App* const command : {pending, jobs, released, ledger})
    command->add_flag("--json", flags->as_json, "Print lines of JSON");
}

}  // namespace tributary
