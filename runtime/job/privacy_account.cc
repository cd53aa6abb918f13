#include "runtime/job/privacy_account.h"

#include <algorithm>

#include "base/error.h"
#include "base/options.h"
#include "compiler/disclosure/row_flow.h"

namespace tributary {

void Spending::Add(const Spending& more) {
  privacy::Add(of_rows, more.of_rows);
  privacy::Add(of_clients, more.of_clients);
}

absl::Status PrivacyAccount::Check(const JobSpec& spec) {
  const JobOptions& options = spec.options;
  if (options.epsilon && !(*options.epsilon > 0))
    return Refused(Option("epsilon"), " must be more than 0");
  if (options.delta && !(*options.delta > 0 && *options.delta < 1))
    return Refused(Option("delta"), " must be between 0 and 1");
  const bool is_private =
      std::ranges::any_of(spec.executable->program().entries(), ir::UsesPrivacy);
  if ((options.epsilon || options.delta) && !is_private)
    return Refused(Option("epsilon"), " and ", Option("delta"),
                   " do nothing, since the program does not use tb.privacy");
  const auto has_units = [](const auto& upload) { return !upload.second.metadata().units.empty(); };
  if (is_private && std::ranges::any_of(spec.uploads, has_units))
    return Refused(
        "a dataset's 'unit' does not travel with a job; give the dataset to the workers");
  return absl::OkStatus();
}

std::optional<std::string> PrivacyAccount::FindUncovered(const Program& program) {
  for (const ir::Entry& entry : program.entries()) {
    for (const auto& parameters : ir::FindSummedParameters(entry)) {
      for (const ir::Entry::Parameter* parameter : parameters) {
        if (Catch(kRefused, [&] { ir::CheckOnlyPrivateSumsSee(entry, *parameter); }).ok()) continue;
        return absl::StrCat("epsilon does not cover all that ", entry.name(), " shows of ",
                            parameter->name, "; trib explain names the line");
      }
    }
  }
  return std::nullopt;
}

// If a job has sums of both kinds, its epsilon is that of a row. One row can reverse its client's
// contribution, which halves the noise that protects it, and gains nothing from sampling clients.
double PrivacyAccount::EpsilonWith(const Spending& more) {
  Spending all = spent_;
  all.Add(more);
  if (all.of_rows.empty()) return accountant_.Epsilon(all.of_clients, delta_);
  for (const auto& [step, times] : all.of_clients) all.of_rows[{step.noise / 2, 1}] += times;
  return accountant_.Epsilon(all.of_rows, delta_);
}

bool PrivacyAccount::CanAfford(const Spending& more) {
  return !limit_ || more.empty() || EpsilonWith(more) <= *limit_;
}

absl::Status PrivacyAccount::Spend(const Spending& more, std::string_view what) {
  if (!CanAfford(more)) {
    return Refused(what, " would bring epsilon to ", EpsilonWith(more), ", past ",
                   Option("epsilon", absl::StrCat(limit_.value_or(0))),
                   ", so its results are dropped");
  }
  spent_.Add(more);
  return absl::OkStatus();
}

std::optional<PrivacyLoss> PrivacyAccount::Loss() {
  if (spent_.empty()) return std::nullopt;
  return PrivacyLoss{EpsilonWith({}), delta_};
}

}  // namespace tributary
