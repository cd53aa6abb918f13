#include "cmd/cli/run/run_record.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cmd/cli/program_file.h"
#include "compiler/encoding.h"
#include "nlohmann/json.hpp"
#include "report/page.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

std::string ForShell(std::string_view word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_./:=,@+", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

// Such as that of a proxy, since a report is passed around.
std::string WithoutPassword(std::string word) {
  const size_t scheme = word.find("://"), at = word.rfind('@');
  if (scheme < at && at != std::string::npos) word.replace(scheme + 3, at - scheme - 3, "***");
  return word;
}

std::string Command() {
  const std::string line = ReadFile("/proc/self/cmdline").value_or("");
  std::vector<std::string> words =
      absl::StrSplit(absl::StripSuffix(line, std::string(1, '\0')), '\0');
  words[0] = "trib";
  for (std::string& word : words) word = ForShell(WithoutPassword(word));
  return absl::StrJoin(words, " ");
}

bool IsSettings(const std::filesystem::path& file) {
  const auto settings = nlohmann::json::parse(ReadFile(file).value_or(""), nullptr, false);
  return settings.contains("command") && settings.contains("digest");
}

}  // namespace

absl::StatusOr<ClaimedFolder> ClaimForRun(const std::filesystem::path& folder) {
  TRIB_ASSIGN_OR_RETURN(ClaimedFolder claim, ClaimedFolder::Claim(folder, "another run"));
  TRIB_RETURN_IF_ERROR(run_files::Prepare(folder));
  // A run that was fetched or killed lacks these, so the user may have taken their names since.
  for (const auto& [name, is_ours] :
       {std::pair(run_files::kSettings, &IsSettings), std::pair(run_files::kReport, &IsReport),
        std::pair(run_files::kProgram, &IsCompiledProgram)}) {
    if (FileExists(folder / name) && !is_ours(folder / name))
      return run_files::InTheWay(folder / name);
  }
  return claim;
}

absl::Status WriteSettings(const std::filesystem::path& folder, const JobSpec& spec,
                           const RunFlags& flags) {
  const Program& program = spec.executable->program();
  const JobOptions& options = spec.options;
  nlohmann::ordered_json settings = {{"command", Command()},
                                     {"program", flags.program.file},
                                     {"digest", Digest(program)},
                                     {"seed", options.seed},
                                     {"subrounds", options.subrounds}};
  if (program.is_process()) settings["rounds"] = options.rounds;
  if (program.uses_secrets()) settings["fraction_bits"] = options.fraction_bits;
  if (options.cohort) settings["cohort"] = *options.cohort;
  if (options.min_clients) settings["min_clients"] = *options.min_clients;
  if (options.min_sites) settings["min_sites"] = *options.min_sites;
  if (!flags.program.settings.empty()) settings["set"] = flags.program.settings;
  if (!flags.data.empty()) settings["data"] = flags.data;
  if (!flags.partition.empty()) settings["partition"] = flags.partition;
  if (flags.init) settings["init"] = *flags.init;
  const std::string text = settings.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
  TRIB_RETURN_IF_ERROR(
      ReplaceFile(folder / run_files::kProgram, absl::Cord(EncodeProgram(program))));
  return ReplaceFile(folder / run_files::kSettings, absl::Cord(text + "\n"));
}

absl::Status WriteReport(const std::filesystem::path& folder) {
  if (!FileExists(folder / run_files::kLines)) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(std::string page, RenderReport({folder}));
  return ReplaceFile(folder / run_files::kReport, absl::Cord(std::move(page)));
}

}  // namespace tributary
