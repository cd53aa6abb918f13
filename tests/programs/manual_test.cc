#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cmd/process.h"
#include "tests/programs/json_match.h"

namespace tributary {
namespace {

struct Block {
  std::string language;
  std::string text;
};

std::vector<Block> BlocksOf(const std::string& page) {
  std::vector<Block> blocks;
  bool is_inside = false;
  std::ifstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      is_inside = !is_inside;
      if (is_inside) blocks.push_back({line.substr(3)});
    } else if (is_inside) {
      blocks.back().text += line + "\n";
    }
  }
  std::erase_if(blocks, [](const Block& block) { return block.language == "sh"; });
  return blocks;
}

// A line of JSON is the last on standard output, with some keys left out. Any other is on standard
// error.
void Replay(const std::string& source, const std::string& console) {
  const Scratch scratch;
  Finished finished{};
  for (std::string_view line : absl::StrSplit(console, '\n', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&line, "$ trib ")) {
      std::vector<std::string> words = absl::StrSplit(absl::StrReplaceAll(line, {{"'", ""}}), ' ');
      words[1] = scratch.Write(words[1], source);
      finished = RunTrib(words);
    } else if (const auto want = nlohmann::json::parse(line, nullptr, false);
               !want.is_discarded()) {
      ASSERT_EQ(finished.status, 0) << finished.errors;
      EXPECT_TRUE(Matches(nlohmann::json::parse(finished.LastLine()), want, true))
          << finished.LastLine() << "\nis not\n"
          << line;
    } else {
      EXPECT_THAT(finished.errors, testing::HasSubstr(std::string(line)));
    }
  }
}

TEST(Manual, EveryExampleGivesWhatThePageShows) {
  for (const char* const page :
       {"docs/language.md", "docs/arrays.md", "docs/differentiation.md", "docs/ragged.md",
        "docs/learning.md", "docs/algorithms.md", "docs/asynchronous.md", "docs/analytics.md",
        "docs/secrets.md", "docs/privacy.md"}) {
    const std::vector<Block> blocks = BlocksOf(page);
    ASSERT_GE(blocks.size(), 2) << page;
    for (size_t i = 0; i < blocks.size(); i += 2) {
      ASSERT_EQ(blocks[i].language, "python") << page;
      ASSERT_LT(i + 1, blocks.size()) << page;
      ASSERT_EQ(blocks[i + 1].language, "console") << page;
      SCOPED_TRACE(blocks[i + 1].text);
      Replay(blocks[i].text, blocks[i + 1].text);
    }
  }
}

}  // namespace
}  // namespace tributary
