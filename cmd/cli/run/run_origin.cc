#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "cmd/cli/run/run_command.h"

namespace tributary {
namespace {

std::string ForShell(std::string_view word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_./:=,@+", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

// A report is passed around, so it must not show a proxy's password.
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

}  // namespace

RunOrigin OriginOf(const RunFlags& flags) {
  return {Command(),  flags.program.file, flags.program.settings,
          flags.data, flags.partition,    flags.init};
}

}  // namespace tributary
