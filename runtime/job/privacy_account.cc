#include "runtime/job/privacy_account.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "compiler/disclosure/fixed_noise.h"
#include "compiler/disclosure/row_flow.h"

namespace tributary {
namespace {

constexpr const char* kAlsoExact = ", since protected rows also leave without noise: ";

absl::Status RefuseLimit(const ExactRelease& release) {
  return Refused(Error("privacy", Option("epsilon"), " cannot be kept", kAlsoExact, release.reason)
                     .At(release.at)
                     .Help(release.help)
                     .Render());
}

std::string NoticeOf(const ExactRelease& release) {
  const Location& at = release.at;
  const bool has_text = at.known() && !at.line->text.empty();
  return absl::StrCat(at.known() ? at.ToString() + ": " : "", "no epsilon is reported", kAlsoExact,
                      release.reason, has_text ? "\n" + at.Excerpt() : "",
                      "\nhelp: ", release.help);
}

// Returns a warning if a site with a budget would refuse the program, as it does one that can fail
// on some rows.
std::optional<std::string> FindUncovered(const Program& program) {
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

}  // namespace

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
  if (!options.epsilon) return absl::OkStatus();
  const std::optional<ExactRelease> release = FindExactRelease(*spec.executable, {});
  return release ? RefuseLimit(*release) : absl::OkStatus();
}

PrivacyAccount::PrivacyAccount(const JobSpec& spec, const JobEvents& events)
    : executable_(*spec.executable),
      events_(events),
      limit_(spec.options.epsilon),
      delta_(spec.options.delta.value_or(privacy::kDefaultDelta)) {
  if (std::ranges::all_of(executable_.program().entries(), ir::HasFixedNoise))
    by_loss_.emplace(delta_);
}

void PrivacyAccount::Restore(Spending spent, std::string exact_release) {
  spent_ = std::move(spent);
  exact_release_ = std::move(exact_release);
}

absl::Status PrivacyAccount::Review(const Overlaps& overlaps) {
  const bool is_first = !reviewed_;
  if (!is_first && (*reviewed_ == overlaps || !exact_release_.empty())) return absl::OkStatus();
  reviewed_ = overlaps;
  std::optional<ExactRelease> release = FindExactRelease(executable_, overlaps);
  if (release) {
    exact_release_ = release->at.known() ? release->at.ToString() : "the program";
  } else if (!exact_release_.empty()) {
    // The run is resumed, and the site whose datasets overlap may not be there now.
    release = {.reason = "this run has released some at " + exact_release_,
               .help = "start a new run"};
  } else {
    const auto warning = is_first ? FindUncovered(executable_.program()) : std::nullopt;
    if (warning) events_.notice(*warning);
    return absl::OkStatus();
  }
  if (limit_) return RefuseLimit(*release);
  events_.notice(NoticeOf(*release));
  return absl::OkStatus();
}

// If a job has sums of both kinds, its epsilon is that of a row. One row can reverse its client's
// contribution, which halves the noise that protects it, and gains nothing from sampling clients.
double PrivacyAccount::EpsilonWith(const Spending& more) {
  Spending all = spent_;
  all.Add(more);
  privacy::Composition& steps = all.of_rows.empty() ? all.of_clients : all.of_rows;
  if (!all.of_rows.empty()) {
    for (const auto& [step, times] : all.of_clients) steps[{step.noise / 2, 1}] += times;
  }
  const double by_renyi = renyi_.Epsilon(steps, delta_);
  return by_loss_ ? std::min(by_renyi, by_loss_->Epsilon(steps)) : by_renyi;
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
  if (spent_.empty() || !exact_release_.empty()) return std::nullopt;
  return PrivacyLoss{EpsilonWith({}), delta_};
}

}  // namespace tributary
