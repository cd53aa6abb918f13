#include "launch/option_effects.h"

#include <algorithm>

#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

// Refuses the first of `names` that is given.
absl::Status RefuseAny(const std::set<std::string>& given, std::initializer_list<const char*> names,
                       std::string_view reason) {
  for (const char* const name : names) {
    if (given.contains(name))
      return Refused(Option(name), " can have no effect ", reason, "; leave it out");
  }
  return absl::OkStatus();
}

}  // namespace

bool HasSecureSum(const ir::Entry& entry) {
  for (size_t stage = 0; stage < entry.stages().size(); ++stage) {
    if (entry.traffic(stage).is_masked) return true;
  }
  return false;
}

absl::Status CheckOptionsFitPlace(const std::set<std::string>& given) {
  const std::string server = Option("server");
  if (!given.contains("out"))
    TRIB_RETURN_IF_ERROR(RefuseAny(given, {"tensorboard"}, "without " + Option("out")));
  if (given.contains("server")) {
    TRIB_RETURN_IF_ERROR(RefuseAny(given, {"workers", "quick_secure", "replay"}, "with " + server));
    return RefuseAny(given, {"threads", "device", "lanes"},
                     absl::StrCat("with ", server, ", since each worker has its own"));
  }
  TRIB_RETURN_IF_ERROR(RefuseAny(
      given, {"tls", "insecure", "server_name", "proxy", "min_sites", "request_id", "job"},
      "without " + server));
  if (given.contains("workers"))
    return RefuseAny(given, {"quick_secure"}, "with " + Option("workers"));
  return RefuseAny(given, {"wait", "round_timeout"},
                   absl::StrCat("without ", server, " or ", Option("workers")));
}

absl::Status CheckOptionsFitProgram(const std::set<std::string>& given, const JobSpec& spec) {
  const Program& program = spec.executable->program();
  if (!program.is_process()) {
    constexpr std::string_view kReason = "on a main, which runs once and on every client";
    if (spec.options.rounds != 1) return RefuseAny(given, {"rounds"}, kReason);
    TRIB_RETURN_IF_ERROR(
        RefuseAny(given, {"cohort", "eval_every", "tensorboard", "speeds"}, kReason));
  }
  if (program.Find(Program::kEvaluate) == nullptr)
    TRIB_RETURN_IF_ERROR(RefuseAny(given, {"eval_every"}, "on a program without evaluate"));
  if (!program.uses_secrets())
    TRIB_RETURN_IF_ERROR(RefuseAny(given, {"fraction_bits"}, "on a program without secrets"));
  if (std::ranges::none_of(program.entries(), HasSecureSum))
    TRIB_RETURN_IF_ERROR(RefuseAny(given, {"quick_secure"}, "on a program without secure sums"));
  if (!spec.executable->datasets().empty()) return absl::OkStatus();
  return RefuseAny(given, {"data"}, "on a program that takes no dataset");
}

absl::Status CheckUploadIsTaken(const std::string& dataset, const JobSpec& spec) {
  if (std::ranges::count(spec.executable->datasets(), dataset, &DatasetParameter::name) > 0)
    return absl::OkStatus();
  return Refused(Option("data", dataset),
                 " can have no effect, since the program has no such dataset");
}

}  // namespace tributary
