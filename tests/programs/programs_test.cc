#include <algorithm>
#include <cmath>
#include <ostream>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "tests/e2e/process.h"
#include "tests/programs/cases.h"

namespace tributary {

void PrintTo(const Case& run, std::ostream* out) { *out << run.name; }

namespace {

using Json = nlohmann::json;

bool Matches(const Json& got, const Json& want, bool allows_more_keys = false) {
  if (want.is_number_float()) {
    const auto expected = want.get<double>();
    return got.is_number() &&
           std::abs(got.get<double>() - expected) <= 1e-5 * std::max(1.0, std::abs(expected));
  }
  if (!want.is_structured()) return got.type() == want.type() && got == want;
  if (got.type() != want.type() || (got.size() != want.size() && !allows_more_keys)) return false;
  if (want.is_array())
    return std::ranges::equal(got, want,
                              [](const Json& a, const Json& b) { return Matches(a, b); });
  bool all_match = true;
  for (const auto& [key, value] : want.items())
    all_match &= got.contains(key) && Matches(got[key], value);
  return all_match;
}

std::vector<Case> AllCases() {
  std::vector<Case> all;
  for (const char* const name : {"federated", "gradients", "language", "mergeable", "processes"}) {
    std::ranges::move(ReadCases(std::string("tests/programs/") + name + ".cases"),
                      std::back_inserter(all));
  }
  return all;
}

using Setting = std::tuple<Case, bool>;
class Programs : public testing::TestWithParam<Setting> {};

TEST_P(Programs, DoesWhatItsCommentsSay) {
  const auto& [run, on_workers] = GetParam();
  const Scratch scratch;
  std::vector<std::string> arguments = {"run", scratch.Write("case.py", run.source)};
  arguments.insert(arguments.end(), run.flags.begin(), run.flags.end());
  if (on_workers) arguments.emplace_back("--workers=2");
  const Finished finished = RunTrib(arguments);

  ASSERT_EQ(finished.status, run.status) << finished.errors;
  for (const std::string& text : run.mentions)
    EXPECT_THAT(finished.errors, testing::HasSubstr(text));
  const std::vector<std::string> errors = absl::StrSplit(finished.errors, '\n');
  for (const std::string& text : run.once)
    EXPECT_THAT(errors, testing::Contains(testing::EndsWith(text)).Times(1));
  if (run.status != 0) {
    EXPECT_THAT(finished.errors, testing::HasSubstr("error"));
    return;
  }
  EXPECT_TRUE(
      Matches(Json::parse(finished.LastLine()), Json::parse(run.json), run.allows_more_keys))
      << finished.LastLine() << "\nis not\n"
      << run.json;
}

std::string NameOf(const testing::TestParamInfo<Setting>& info) {
  std::string name =
      std::get<Case>(info.param).name + (std::get<bool>(info.param) ? " on workers" : "");
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, Programs,
                         testing::Combine(testing::ValuesIn(AllCases()), testing::Bool()), NameOf);

}  // namespace
}  // namespace tributary
