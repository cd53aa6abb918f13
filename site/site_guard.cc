#include "site/site_guard.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/name_order.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/ir/blocks.h"
#include "executors/local/failure_outline.h"
#include "secure/ciphers.h"
#include "site/audit_log.h"
#include "site/disclosure_rules.h"
#include "site/release_rules.h"
#include "site/released_values.h"
#include "site/stage_account.h"
#include "site/sum_limits.h"

namespace tributary {
namespace {

std::string FolderFault() { return "the site cannot use its " + Option("state") + " folder"; }

// Adds what the audit log says of the other ways out of a joint stage.
void AddJointSteps(const ir::Entry& entry, int stage, JsonObject& line) {
  if (!entry.traffic(stage).is_joint) return;
  const auto count = [&](bool (*matches)(std::optional<ir::IntrinsicId>)) {
    return std::ranges::count_if(entry.stages()[stage].up_to_merge, [&](const ir::Binding& step) {
      return matches(ir::CalledIntrinsic(step.value));
    });
  };
  line.Add("shares", count(ir::IsSharing)).Add("reveals_to_a_party", count(ir::IsDelivery));
}

}  // namespace

SiteGuard::SiteGuard(SiteFolder& folder, const std::string& job, const std::string& analyst,
                     const std::string& digest)
    : folder_(folder),
      job_(job),
      analyst_(analyst),
      digest_(digest),
      log_(Log().With("job", job)) {}

absl::Status SiteGuard::Audit(std::string_view event,
                              absl::FunctionRef<void(JsonObject&)> add_details) const {
  if (!folder_.has_audit_log()) return absl::OkStatus();
  JsonObject line = AuditLine(event, {job_, analyst_, digest_});
  add_details(line);
  return Withhold(folder_.Audit(line), FolderFault());
}

absl::Status SiteGuard::AuditFailure(absl::Status told) const {
  Audit("failed", [&](JsonObject& line) {
    line.Add("message", told.message());
    AddSpent(line);
  }).IgnoreError();
  return told;
}

// Logs a failure in full. Under a policy, the status that it returns has only `outline`.
absl::Status SiteGuard::Withhold(const absl::Status& status, std::string_view outline) const {
  if (status.ok()) return status;
  log_.Warning(status.message());
  if (!withholds()) return status;
  return {status.code(), absl::StrCat(outline, "; the details are in its own log")};
}

absl::Status SiteGuard::Refuse(std::string_view rule, std::string_view reason) const {
  log_.With("rule", rule).Warning("refused: ", reason);
  Audit("refused", [rule](JsonObject& line) { line.Add("rule", rule); }).IgnoreError();
  return Refused("refused by the site's policy (", rule, "): ", reason);
}

absl::Status SiteGuard::Admit(const std::optional<PolicySource>& policy,
                              std::vector<std::string> datasets, const JobSetup& setup) {
  dataset_names_ = std::move(datasets);
  executable_ = setup.executable;
  policy_source_ = policy;
  TRIB_RETURN_IF_ERROR(Reconsider(setup));
  absl::StatusOr<std::shared_ptr<JobRecord>> record = folder_.RecordOf(job_);
  record_ = record.value_or(nullptr);
  return Withhold(record.status(), FolderFault());
}

absl::Status SiteGuard::Reconsider(const JobSetup& setup) {
  if (!policy_source_) return absl::OkStatus();
  const absl::StatusOr<Policy> read = policy_source_->Read();
  policy_ = std::make_shared<const Policy>(read.ok() ? *read : policy() ? *policy() : Policy());
  TRIB_RETURN_IF_ERROR(Withhold(read.status(), "the site cannot read its policy"));
  TRIB_RETURN_IF_ERROR(Withhold(policy()->CheckFits(dataset_names_, folder_.ledger() != nullptr),
                                "the site cannot keep to its policy"));
  TRIB_RETURN_IF_ERROR(CheckDivision());
  return CheckProgram(setup);
}

// The steward's word on a job comes before the policy's list of programs.
absl::Status SiteGuard::CheckApproval() const {
  if (!policy() || folder_.is_rehearsal()) return absl::OkStatus();
  using enum Approvals::Verdict;
  const absl::StatusOr<Approvals::Verdict> verdict =
      folder_.approvals().VerdictOn({job_, analyst_, digest_});
  TRIB_RETURN_IF_ERROR(Withhold(verdict.status(), FolderFault()));
  if (*verdict == kRejected) return Refuse("approved", "the site's steward has rejected the job");
  if (*verdict == kWithdrawn)
    return Refuse("approved", "the site's steward has withdrawn the approval");
  if (*verdict == kApproved || policy()->Approves(digest_)) return absl::OkStatus();
  return Refuse("approved", absl::StrCat("the digest ", digest_, " is not approved"));
}

absl::Status SiteGuard::CheckProgram(const JobSetup& setup) {
  const std::shared_ptr<const Policy> rules = policy();
  TRIB_RETURN_IF_ERROR(CheckApproval());
  if (setup.context.profile || setup.context.check_numerics) {
    return Refuse("approved", absl::StrCat(Option("profile"), " and ", Option("check_numerics"),
                                           " would release more than trib explain shows"));
  }
  for (const int index : setup.datasets) TRIB_RETURN_IF_ERROR(CheckDataset(index));
  if (!rules->per_client_results) {
    if (const auto reason = FindResultForEachClient(*executable_))
      return Refuse("per_client_results", *reason);
  }
  return CheckRowLevel();
}

absl::Status SiteGuard::CheckRowLevel() {
  std::shared_ptr<const DisclosureRules> rules = disclosure_;
  if (rules != nullptr && rules->AreThoseOf(*policy())) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(rules, Catch(kRefused, [&] {
                          return std::make_shared<const DisclosureRules>(executable_, *policy(),
                                                                         dataset_names_);
                        }));
  if (const std::optional<Error> release = rules->FindRowLevelRelease())
    return Refuse("row_level", "values of single rows may not leave\n" + release->Render());
  disclosure_ = std::move(rules);
  return absl::OkStatus();
}

absl::Status SiteGuard::CheckDataset(int index) {
  const std::shared_ptr<const Policy> rules = policy();
  const std::string& dataset = executable_->datasets()[index].name;
  if (std::ranges::count(dataset_names_, dataset) == 0) return absl::OkStatus();
  for (const auto& [name, size] : rules->min_group) {
    if (name != "*" && name != dataset) continue;
    if (const auto reason = FindUngroupedRelease(*executable_, index, size))
      return Refuse("min_group", *reason);
  }
  if (rules->min_sites > 0) {
    if (const auto reason = FindUnmaskedRelease(*executable_, index))
      return Refuse("min_sites", *reason);
  }
  if (!rules->BudgetOf(dataset) || found_private_.contains(index)) return absl::OkStatus();
  if (const auto reason = FindNoiselessRelease(*executable_, index))
    return Refuse("epsilon", *reason);
  found_private_.insert(index);
  return absl::OkStatus();
}

// The server learns the number of clients without noise, so under a budget that number must not
// depend on the data's values.
absl::Status SiteGuard::CheckDivision() const {
  if (datasets_ == nullptr || !policy()) return absl::OkStatus();
  for (const auto& [index, rows] : *datasets_) {
    const std::string& name = executable_->datasets()[index].name;
    if (!policy()->BudgetOf(name) || !rows.metadata().is_divided_by_values) continue;
    return Refuse("epsilon", name + " has a budget, so its 'partition' may not look at its values");
  }
  return absl::OkStatus();
}

absl::StatusOr<Holdings> SiteGuard::Disclose(LocalExecutor& executor,
                                             const std::optional<std::string>& key) {
  absl::StatusOr<Holdings> holdings = executor.Open();
  if (!holdings.ok()) {
    return AuditFailure(
        Withhold(holdings.status(), "the site cannot read its data as the program's datasets"));
  }
  datasets_ = &executor.datasets();
  TRIB_RETURN_IF_ERROR(CheckDivision());
  for (const auto& [index, rows] : *datasets_) {
    if (!policy()) break;
    if (const auto reason = FindSumOverRandomDivision(*executable_, index, rows.metadata()))
      return Refuse("epsilon", *reason);
  }
  for (const auto& [index, holding] : *holdings) {
    int64_t rows = 0;
    for (const std::string& client : holding.clients)
      rows += datasets_->at(index).CountRows(client);
    if (!policy() || rows >= policy()->min_rows) continue;
    return Refuse("min_rows", absl::StrCat("the dataset ", executable_->datasets()[index].name,
                                           " has fewer than ", Count(policy()->min_rows, "row")));
  }
  const absl::Status bound = record_->Bind(digest_, Fingerprint(*holdings));
  if (absl::IsFailedPrecondition(bound)) return Refused(bound.message());
  TRIB_RETURN_IF_ERROR(Withhold(bound, FolderFault()));
  TRIB_RETURN_IF_ERROR(Audit("opened", [](JsonObject&) {}));
  for (auto& [index, holding] : *holdings)
    holding.fingerprint = key ? DeriveKey(*key + holding.fingerprint, job_, "a site's data") : "";
  if (policy()) NumberClients(*holdings);
  return holdings;
}

// A client's name may be a value of the data, such as a patient's number. The numbers keep the
// order of the names, and so the bits of the result.
void SiteGuard::NumberClients(Holdings& holdings) {
  for (const auto& [index, holding] : holdings)
    names_.insert(names_.end(), holding.clients.begin(), holding.clients.end());
  std::ranges::sort(names_, NameLess);
  names_.erase(std::ranges::unique(names_).begin(), names_.end());
  for (auto& [index, holding] : holdings) {
    for (std::string& client : holding.clients)
      client = absl::StrCat(std::ranges::lower_bound(names_, client, NameLess) - names_.begin());
  }
}

// Returns the datasets whose rows can reach `entry`. A client's state may come from any of them.
std::vector<int> SiteGuard::DatasetsBehind(const ExecutableEntry& entry) const {
  std::vector<int> taken;
  for (const auto& [index, rows] : *datasets_) {
    const auto is_it = [&](const ir::Entry::Parameter& parameter) {
      return executable_->DatasetOf(parameter.pattern) == index;
    };
    if (executable_->client_state() || std::ranges::any_of(entry.source.parameters(), is_it))
      taken.push_back(index);
  }
  return taken;
}

// Values in place of those that the program computes would make it another program.
absl::Status SiteGuard::CheckSupplied(const SubroundRequest& request,
                                      const ExecutableEntry& entry) const {
  ir::ExprSet arguments;
  for (const auto& [name, pattern] : entry.source.parameters()) {
    if (datasets_->contains(executable_->DatasetOf(pattern))) continue;
    for (const ir::Expr& variable : ir::Leaves(pattern)) arguments.insert(variable);
  }
  for (const auto& [input, values] : request.supplied) {
    if (!arguments.contains(entry.stages[request.stage.index].up_to_merge.client_inputs()[input]))
      return Refuse("approved", "the server sent a value that is no argument of the program");
  }
  return absl::OkStatus();
}

absl::Status SiteGuard::Check(SubroundRequest& request) const {
  if (!policy()) return absl::OkStatus();
  TRIB_RETURN_IF_ERROR(CheckSupplied(request, *executable_->Find(request.stage.invocation.entry)));
  return CheckClients(request.stage, request.clients);
}

absl::Status SiteGuard::CheckClients(const StageCall& stage, std::vector<Client>& clients) const {
  if (!policy()) return absl::OkStatus();
  const std::vector<int> datasets = DatasetsBehind(*executable_->Find(stage.invocation.entry));
  if (datasets.empty()) return absl::OkStatus();
  std::set<size_t> numbers;
  for (Client& client : clients) {
    size_t number = 0;
    if (!absl::SimpleAtoi(client.name, &number) || number >= names_.size() ||
        !numbers.insert(number).second) {
      return Refuse("min_rows", "a subround names a client twice, or one that is not here");
    }
    client.name = names_[number];
  }
  for (const int index : datasets) {
    int64_t rows = 0;
    for (const Client& client : clients) rows += datasets_->at(index).CountRows(client.name);
    if (rows == 0 || rows >= policy()->min_rows) continue;
    return Refuse(
        "min_rows",
        absl::StrCat("a subround would cover fewer than ", Count(policy()->min_rows, "row"), " of ",
                     executable_->datasets()[index].name, "; fewer ", Option("subrounds"),
                     " or a larger ", Option("cohort"), " cover more"));
  }
  return absl::OkStatus();
}

std::map<std::string, Budget> SiteGuard::BudgetsOf(const std::string& entry, int stage) const {
  std::map<std::string, Budget> budgets;
  const std::shared_ptr<const Policy> rules = policy();
  for (const int index : executable_->Find(entry)->stages[stage].summed_datasets) {
    const std::string& name = executable_->datasets()[index].name;
    const std::optional<Budget> budget = rules ? rules->BudgetOf(name) : std::nullopt;
    if (budget && datasets_->contains(index)) budgets.emplace(name, *budget);
  }
  return budgets;
}

SiteRules SiteGuard::RulesFor(const Invocation& invocation, int stage) const {
  SiteRules rules{.hides_sample = !datasets_->empty()};
  const std::vector<int> behind = DatasetsBehind(*executable_->Find(invocation.entry));
  LimitSecureSums(policy().get(), *executable_, *datasets_, behind, rules);
  rules.before_unmasking = [this, invocation, stage](const std::string& survivors) {
    const absl::StatusOr<bool> is_first = record_->Unmask(invocation, stage + 1, survivors);
    if (!is_first.ok())
      throw Error(SiteRules::kCode, Withhold(is_first.status(), FolderFault()).message());
    if (*is_first) return;
    throw Error(SiteRules::kCode, "the site has unmasked ", invocation.entry, ", round ",
                invocation.round, ", stage ", stage + 1,
                " for other clients already, and two sums would show their difference")
        .Help("resume the job with the same sites, or start another with ", Option("init"));
  };
  rules.before_revealing = [this, invocation, stage](const std::string& party, int64_t bytes) {
    const absl::Status verdict = Reveal(invocation, stage, party, bytes);
    if (!verdict.ok()) throw Error(SiteRules::kCode, verdict.message());
  };
  if (std::shared_ptr<const DisclosureRules> disclosure = disclosure_) {
    rules.check_cells = [this, disclosure, entry = invocation.entry,
                         stage](const std::vector<Client>& clients) {
      return disclosure->BeginSubround(entry, stage, clients, *datasets_);
    };
  }
  std::map<std::string, Budget> budgets = BudgetsOf(invocation.entry, stage);
  if (budgets.empty()) return rules;
  const bool is_joint = executable_->Find(invocation.entry)->source.traffic(stage).is_joint;
  rules.charge = std::bind_front(
      &StageAccount::Charge,
      std::make_shared<StageAccount>(*folder_.ledger(), Ledger::Payer{job_, analyst_},
                                     std::move(budgets), is_joint));
  rules.excuse = [this, told = std::make_shared<std::atomic<bool>>()](const Error& error) {
    if (!told->exchange(true)) log_.Warning("a unit counts as zero, since ", error.Render());
  };
  return rules;
}

// Adds the epsilon that each dataset with a budget has spent so far.
void SiteGuard::AddSpent(JsonObject& line) const {
  const std::shared_ptr<const Policy> rules = policy();
  if (!rules || folder_.ledger() == nullptr) return;
  std::optional<JsonObject> spent;
  for (const std::string& dataset : dataset_names_) {
    const std::optional<Budget> budget = rules->BudgetOf(dataset);
    if (!budget) continue;
    if (!spent) spent.emplace();
    spent->AddJson(dataset, absl::StrCat(folder_.ledger()->Spent(dataset, budget->delta)));
  }
  if (spent) line.Add("epsilon", *spent);
}

absl::Status SiteGuard::SaveLedger() const {
  return folder_.ledger() ? Withhold(folder_.ledger()->Save(), FolderFault()) : absl::OkStatus();
}

// A stage may be long, so the approval is checked again at the moment when something would leave.
absl::Status SiteGuard::CountReleased(int64_t bytes) const {
  TRIB_RETURN_IF_ERROR(CheckApproval());
  const int64_t limit = policy() ? policy()->max_released : INT64_MAX;
  if (limit == INT64_MAX) return absl::OkStatus();
  const absl::StatusOr<bool> is_allowed = record_->Release(bytes, limit);
  TRIB_RETURN_IF_ERROR(Withhold(is_allowed.status(), FolderFault()));
  if (*is_allowed) return absl::OkStatus();
  return Refuse("max_released", "the job would release more than " + FormatBytes(limit));
}

absl::Status SiteGuard::Reveal(const Invocation& invocation, int stage, const std::string& party,
                               int64_t bytes) const {
  TRIB_RETURN_IF_ERROR(CountReleased(bytes));
  return Audit("revealed", [&](JsonObject& line) {
    line.Add("entry_point", invocation.entry).Add("round", invocation.round);
    line.Add("stage", stage + 1).Add("to", party).Add("bytes", bytes);
  });
}

absl::Status SiteGuard::Release(const Invocation& invocation, int stage, int64_t clients,
                                int64_t bytes, const SubroundResult& result) const {
  TRIB_RETURN_IF_ERROR(CountReleased(bytes));
  if (!folder_.has_audit_log()) return absl::OkStatus();
  const ir::Entry& entry = executable_->Find(invocation.entry)->source;
  const absl::StatusOr<std::vector<ReleasedValue>> values = Catch(
      kFailed, [&] { return DescribeRelease(entry, stage, result, !folder_.is_rehearsal()); });
  TRIB_RETURN_IF_ERROR(Withhold(values.status(), "the site cannot record what it would release"));
  return Audit("released", [&](JsonObject& line) {
    line.Add("entry_point", invocation.entry).Add("round", invocation.round);
    line.Add("stage", stage + 1).Add("clients", clients).Add("bytes", bytes);
    AddJointSteps(entry, stage, line);
    AddSpent(line);
    AddValues(*values, line);
  });
}

absl::Status SiteGuard::Report(const absl::Status& failure) const {
  log_.Warning(failure.message());
  return AuditFailure(withholds() ? WithoutDetails(failure) : failure);
}

}  // namespace tributary
