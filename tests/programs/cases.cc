#include "tests/programs/cases.h"

#include <fstream>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tributary {
namespace {

// Returns false if `key` is not a directive.
bool Apply(std::string_view key, const std::string& value, Case& run) {
  if (key == "# expect" || key == "# has") {
    run.json = value;
    run.allows_more_keys = key == "# has";
  } else if (key == "# refuse" || key == "# fail" || key == "# mentions") {
    if (key != "# mentions") run.status = key == "# refuse" ? 2 : 1;
    run.mentions.push_back(value);
  } else if (key == "# once") {
    run.once.push_back(value);
  } else if (key == "# tolerance") {
    run.tolerance = std::stod(value);
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::vector<Case> ReadCases(const std::filesystem::path& file) {
  std::vector<Case> cases;
  std::string prelude;
  std::string name;
  std::string text;
  size_t first_run = 0;
  const auto end_case = [&] {
    if (name.empty()) prelude = text;
    for (Case& run : std::span(cases).subspan(first_run)) run.source = prelude + text;
    first_run = cases.size();
    text.clear();
  };
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    const std::string value(absl::StripAsciiWhitespace(parts.second));
    if (std::string_view rest = line; absl::ConsumePrefix(&rest, "# --- ")) {
      end_case();
      name = rest;
    } else if (parts.first == "# run") {
      cases.push_back(
          {.name = absl::StrCat(file.stem().string(), " ", name, " ", cases.size() - first_run),
           .flags = absl::StrSplit(value, ' ', absl::SkipEmpty())});
    } else if (cases.empty() || !Apply(parts.first, value, cases.back())) {
      absl::StrAppend(&text, line, "\n");
    }
  }
  end_case();
  return cases;
}

}  // namespace tributary
