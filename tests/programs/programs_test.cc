#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "tests/cmd/process.h"
#include "tests/programs/cases.h"
#include "tests/programs/json_match.h"

namespace tributary {

void PrintTo(const Case& run, std::ostream* out) { *out << run.name; }

namespace {

using Json = nlohmann::json;

std::vector<Case> AllCases() {
  std::vector<Case> all;
  for (const char* const name :
       {"arguments", "client_state", "evaluation", "collecting", "federated", "gradients",
        "language", "mergeable", "processes", "protection", "ragged", "python", "refusals", "rules",
        "secret", "memoized_calls", "sixteen_bits", "vmap"}) {
    std::ranges::move(ReadCases(std::string("tests/programs/") + name + ".cases"),
                      std::back_inserter(all));
  }
  return all;
}

// Settings that the source has compiled in cannot be given again.
void ExpectTheSameFromItsSource(const Scratch& scratch, const std::vector<std::string>& run,
                                const Finished& original, std::optional<double> tolerance) {
  std::vector<std::string> explain = {"explain", run[1], "--source"};
  std::vector<std::string> again = {"run", scratch.Path("source.py")};
  for (size_t i = 2; i < run.size(); ++i) {
    if (run[i] == "--set") {
      explain.insert(explain.end(), {run[i], run[i + 1]});
      ++i;
    } else {
      again.push_back(run[i]);
    }
  }
  const Finished source = RunTrib(explain);
  ASSERT_EQ(source.status, 0) << source.errors;
  scratch.Write("source.py", source.output);
  const Finished repeated = RunTrib(again);
  ASSERT_EQ(repeated.status, original.status) << repeated.errors << source.output;
  if (original.status != 0) return;
  const auto result = [&](const Finished& finished) {
    Json line = Json::parse(finished.LastLine());
    if (line.is_object()) line.erase("seconds");
    // The parties compare random marks of their shares, whose texts differ in length.
    if (line.contains("bytes") && line["bytes"].is_object()) line["bytes"].erase("relayed");
    if (line.is_object() && tolerance) {
      line.erase("state_sha256");
      line.erase("bytes");
    }
    return line;
  };
  EXPECT_TRUE(Matches(result(repeated), result(original), false, tolerance.value_or(0)))
      << repeated.LastLine() << "\nis not\n"
      << original.LastLine() << "\n"
      << source.output;
  // Clients print in any order.
  const auto lines = [](const std::string& text) {
    return std::multiset<std::string>(absl::StrSplit(text, '\n'));
  };
  EXPECT_EQ(lines(repeated.errors), lines(original.errors));
}

// The third runs what `trib explain --source` prints.
enum class Way { kInProcess, kOnWorkers, kFromItsSource, kOnCard };
using Setting = std::tuple<Case, Way>;

class Programs : public testing::TestWithParam<Setting> {};

TEST_P(Programs, DoesWhatItsCommentsSay) {
  const auto& [run, way] = GetParam();
  const Scratch scratch;
  std::vector<std::string> arguments = {"run", scratch.Write("case.py", run.source)};
  arguments.insert(arguments.end(), run.flags.begin(), run.flags.end());
  if (way == Way::kOnWorkers) arguments.emplace_back("--workers=2");
  if (way == Way::kOnCard) arguments.emplace_back("--device=cuda");
  const Finished finished = RunTrib(arguments);
  if (way == Way::kFromItsSource)
    return ExpectTheSameFromItsSource(scratch, arguments, finished, run.tolerance);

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
  EXPECT_TRUE(Matches(Json::parse(finished.LastLine()), Json::parse(run.json), run.allows_more_keys,
                      run.tolerance.value_or(1e-5)))
      << finished.LastLine() << "\nis not\n"
      << run.json;
}

std::string NameOf(const testing::TestParamInfo<Setting>& info) {
  constexpr std::array kWays = {"", " on workers", " from its source", " on a card"};
  std::string name =
      std::get<Case>(info.param).name + kWays[static_cast<int>(std::get<Way>(info.param))];
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

std::vector<Setting> AllSettings() {
  std::vector<Setting> settings;
  for (const Case& run : AllCases()) {
    for (const Way way : {Way::kInProcess, Way::kOnWorkers, Way::kFromItsSource, Way::kOnCard}) {
      if (way <= Way::kOnWorkers || run.status != 2) settings.emplace_back(run, way);
    }
  }
  return settings;
}

INSTANTIATE_TEST_SUITE_P(, Programs, testing::ValuesIn(AllSettings()), NameOf);

}  // namespace
}  // namespace tributary
