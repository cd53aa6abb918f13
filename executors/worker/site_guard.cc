#include "executors/worker/site_guard.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/escaping.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/ir/blocks.h"
#include "executors/worker/group_rule.h"

namespace tributary {
namespace {

constexpr std::string_view kFolderFault = "the site cannot use its --state folder";

// What the audit log says of the other ways out of a joint stage.
std::string JointSteps(const ir::Entry& entry, int stage) {
  if (!entry.traffic(stage).is_joint) return "";
  const auto count = [&](bool (*matches)(std::optional<ir::IntrinsicId>)) {
    return std::ranges::count_if(entry.stages()[stage].up_to_merge, [&](const ir::Binding& step) {
      return matches(ir::CalledIntrinsic(step.value));
    });
  };
  return absl::StrCat(R"(, "shares": )", count(ir::IsSharing), R"(, "reveals_to_a_party": )",
                      count(ir::IsDelivery));
}

}  // namespace

SiteGuard::SiteGuard(SiteFolder& folder, const std::string& job, const std::string& analyst,
                     const std::string& digest)
    : folder_(folder),
      job_(job),
      digest_(digest),
      audited_(absl::StrCat(R"("job": )", JsonString(job), R"(, "analyst": )", JsonString(analyst),
                            R"(, "digest": )", JsonString(digest))),
      log_(Log().With("job", job)) {}

absl::Status SiteGuard::Audit(std::string_view event, std::string_view more) const {
  return Withhold(folder_.Audit(absl::StrCat(R"("event": ")", event, "\", ", audited_, more)),
                  kFolderFault);
}

absl::Status SiteGuard::Withhold(const absl::Status& status, std::string_view outline) const {
  if (status.ok()) return status;
  log_.Warning(status.message());
  if (!policy()) return status;
  return {status.code(), absl::StrCat(outline, "; the details are in its own log")};
}

absl::Status SiteGuard::Refuse(std::string_view rule, std::string_view reason) const {
  log_.With("rule", rule).Warning("refused: ", reason);
  Audit("refused", absl::StrCat(R"(, "rule": ")", rule, "\"")).IgnoreError();
  return Refused("refused by the site's policy (", rule, "): ", reason);
}

absl::Status SiteGuard::Admit(const std::optional<std::filesystem::path>& policy,
                              const JobSetup& setup) {
  executable_ = setup.executable;
  policy_file_ = policy;
  TRIB_RETURN_IF_ERROR(Reconsider(setup));
  absl::StatusOr<std::shared_ptr<JobRecord>> record = folder_.RecordOf(job_);
  record_ = record.value_or(nullptr);
  return Withhold(record.status(), kFolderFault);
}

absl::Status SiteGuard::Reconsider(const JobSetup& setup) {
  if (!policy_file_) return absl::OkStatus();
  const absl::StatusOr<Policy> read = Policy::Read(*policy_file_);
  policy_ = std::make_shared<const Policy>(read.ok() ? *read : policy() ? *policy() : Policy());
  TRIB_RETURN_IF_ERROR(Withhold(read.status(), "the site cannot read its policy"));
  return CheckProgram(setup);
}

absl::Status SiteGuard::CheckProgram(const JobSetup& setup) const {
  const std::shared_ptr<const Policy> rules = policy();
  if (!rules->Approves(digest_))
    return Refuse("approved", absl::StrCat("the digest ", digest_, " is not approved"));
  if (setup.context.profile || setup.context.check_numerics) {
    return Refuse("approved",
                  "--profile and --check-numerics would release more than trib explain shows");
  }
  for (const int index : setup.datasets) {
    const std::string& dataset = executable_->datasets()[index].name;
    for (const auto& [name, size] : rules->min_group) {
      if (name != "*" && name != dataset) continue;
      const std::optional<std::string> entry = FindUngroupedRelease(*executable_, index, size);
      if (!entry) continue;
      return Refuse(
          "min_group",
          absl::StrCat(*entry, " may use ", dataset, " only through tb.analytics.group_by, with ",
                       "suppress=\"site\" and a min_count of at least ", size));
    }
  }
  for (const ir::Entry& entry : executable_->program().entries()) {
    if (rules->per_client_results || entry.stages().empty() ||
        entry.traffic(entry.stages().size() - 1).released.empty()) {
      continue;
    }
    return Refuse("per_client_results", entry.name() + " returns a value for each client");
  }
  return absl::OkStatus();
}

absl::StatusOr<Holdings> SiteGuard::Disclose(LocalExecutor& executor) {
  absl::StatusOr<Holdings> holdings = executor.Open();
  if (!holdings.ok()) {
    Audit("failed").IgnoreError();
    return Withhold(holdings.status(), "the site cannot read its data as the program's datasets");
  }
  datasets_ = &executor.datasets();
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
  TRIB_RETURN_IF_ERROR(Withhold(bound, kFolderFault));
  TRIB_RETURN_IF_ERROR(Audit("opened"));
  for (auto& [index, holding] : *holdings) holding.fingerprint.clear();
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

// A client's state may come from any of the datasets.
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
    if (!arguments.contains(entry.stages[request.stage].up_to_merge.client_inputs()[input]))
      return Refuse("approved", "the server sent a value that is no argument of the program");
  }
  return absl::OkStatus();
}

absl::Status SiteGuard::Check(SubroundRequest& request) const {
  if (!policy()) return absl::OkStatus();
  const ExecutableEntry& entry = *executable_->Find(request.invocation.entry);
  TRIB_RETURN_IF_ERROR(CheckSupplied(request, entry));
  const std::vector<int> datasets = DatasetsBehind(entry);
  if (datasets.empty()) return absl::OkStatus();
  std::set<size_t> numbers;
  for (Client& client : request.clients) {
    size_t number = 0;
    if (!absl::SimpleAtoi(client.name, &number) || number >= names_.size() ||
        !numbers.insert(number).second) {
      return Refuse("min_rows", "a subround names a client twice, or one that is not here");
    }
    client.name = names_[number];
  }
  for (const int index : datasets) {
    int64_t rows = 0;
    for (const Client& client : request.clients)
      rows += datasets_->at(index).CountRows(client.name);
    if (rows == 0 || rows >= policy()->min_rows) continue;
    return Refuse("min_rows", absl::StrCat("a subround would cover fewer than ",
                                           Count(policy()->min_rows, "row"), " of ",
                                           executable_->datasets()[index].name,
                                           "; fewer --subrounds or a larger --cohort cover more"));
  }
  return absl::OkStatus();
}

absl::Status SiteGuard::Release(const Invocation& invocation, int stage, int64_t clients,
                                int64_t bytes) const {
  if (policy() && policy()->max_released < INT64_MAX) {
    const absl::StatusOr<bool> is_allowed = record_->Release(bytes, policy()->max_released);
    TRIB_RETURN_IF_ERROR(Withhold(is_allowed.status(), kFolderFault));
    if (!*is_allowed)
      return Refuse("max_released",
                    "the job would release more than " + FormatBytes(policy()->max_released));
  }
  return Audit(
      "released",
      absl::StrCat(R"(, "entry_point": ")", invocation.entry, R"(", "round": )", invocation.round,
                   R"(, "stage": )", stage + 1, R"(, "clients": )", clients, R"(, "bytes": )",
                   bytes, JointSteps(executable_->Find(invocation.entry)->source, stage)));
}

absl::Status SiteGuard::Report(const absl::Status& failure) const {
  log_.Warning(failure.message());
  Audit("failed").IgnoreError();
  return policy() ? WithoutDetails(failure) : failure;
}

}  // namespace tributary
