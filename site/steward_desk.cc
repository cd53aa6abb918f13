#include "site/steward_desk.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/json_object.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "nlohmann/json.hpp"
#include "site/disclosure_rules.h"
#include "site/policy.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNoteFile = "worker.json";

absl::StatusOr<WorkerNote> ReadNote(const fs::path& path) {
  TRIB_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    WorkerNote note;
    json.at("datasets").get_to(note.datasets);
    if (json.contains("policy")) note.policy = json.at("policy").get<std::string>();
    return note;
  } catch (const nlohmann::json::exception&) {
    return Refused(path.string(), " is damaged\nhelp: the worker writes it again when it starts");
  }
}

}  // namespace

absl::Status WorkerNote::Write(const fs::path& folder) const {
  JsonObject note;
  note.Add("datasets", datasets);
  if (policy) note.Add("policy", fs::absolute(*policy).string());
  return ReplaceFile(folder / kNoteFile, absl::Cord(note.ToString() + "\n"));
}

absl::StatusOr<StewardDesk> StewardDesk::Open(const fs::path& folder) {
  if (!FileExists(folder / Ledger::kFile)) {
    return Refused(folder.string(), " is not a site's folder, or you may not enter it\nhelp: give ",
                   "the worker's ", Option("state"), ", as the user who runs the worker");
  }
  StewardDesk desk(folder);
  if (FileExists(folder / kNoteFile)) {
    TRIB_ASSIGN_OR_RETURN(desk.note_, ReadNote(folder / kNoteFile));
  }
  // Only the worker creates files here, so that it owns them.
  TRIB_ASSIGN_OR_RETURN(desk.approvals_,
                        Approvals::Open(FileExists(folder / Approvals::kFile) ? folder : ""));
  return desk;
}

absl::StatusOr<Approvals::Request> StewardDesk::Find(const std::string& job) const {
  TRIB_ASSIGN_OR_RETURN(const std::vector<Approvals::Request> requests, approvals_->Requests());
  const auto found =
      std::ranges::find(requests, job, [](const auto& request) { return request.offer.job; });
  if (found != requests.end()) return *found;
  return Refused("the site in ", folder_.string(), " has not been asked to approve a job '", job,
                 "'");
}

absl::StatusOr<Program> StewardDesk::ProgramOf(const JobOffer& offer) const {
  const fs::path file = approvals_->ProgramFile(offer);
  if (!FileExists(file)) {
    return Refused("the site no longer has the program of job ", offer.job,
                   "\nhelp: ask the analyst to submit it again");
  }
  TRIB_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file, kMaxProgramBytes));
  absl::StatusOr<Program> program = DecodeProgram(bytes);
  if (!program.ok()) return Annotate(program.status(), file.string());
  if (Digest(*program) == offer.digest) return program;
  return Refused(file.string(), " is not the program of job ", offer.job);
}

absl::StatusOr<std::optional<Error>> StewardDesk::FindRowLevelRelease(Program program) const {
  const WorkerNote note = note_.value_or(WorkerNote());
  TRIB_ASSIGN_OR_RETURN(const Policy rules, PolicySource{.file = note.policy}.Read());
  TRIB_ASSIGN_OR_RETURN(const auto executable, Executable::Create(std::move(program)));
  return Catch(kRefused, [&] {
    return DisclosureRules(executable, rules, note.datasets).FindRowLevelRelease();
  });
}

absl::StatusOr<std::vector<StewardDesk::Account>> StewardDesk::Accounts(
    const std::optional<fs::path>& policy) const {
  if (!policy && !note_) {
    return Refused(folder_.string(), " does not say which policy has its budgets\nhelp: give ",
                   Option("policy"), ", or start the worker once");
  }
  TRIB_ASSIGN_OR_RETURN(const Policy rules,
                        PolicySource{.file = policy ? policy : note_->policy}.Read());
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Ledger> ledger,
                        Ledger::Open(folder_ / Ledger::kFile));
  std::set<std::string> datasets = ledger->Datasets();
  if (note_) datasets.insert(note_->datasets.begin(), note_->datasets.end());
  for (const auto& [dataset, epsilon] : rules.epsilon) {
    if (dataset != "*") datasets.insert(dataset);
  }
  std::vector<Account> accounts;
  for (const std::string& dataset : datasets) {
    const std::optional<Budget> budget = rules.BudgetOf(dataset);
    const double spent = ledger->Spent(dataset, budget ? budget->delta : privacy::kDefaultDelta);
    accounts.push_back({dataset, budget, spent});
  }
  return accounts;
}

}  // namespace tributary
