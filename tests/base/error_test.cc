#include "base/error.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

Location Place(int line, int column, std::string text) {
  return {std::make_shared<SourceLine>("a.py", line, std::move(text)), column};
}

TEST(ErrorTest, RendersWithoutALocation) {
  Error error("shape", "rank ", 3);
  error.Prefix("client 7: ");
  EXPECT_EQ(error.Render(), "error[shape]: client 7: rank 3");
}

TEST(ErrorTest, RendersTheLineTheCallsAndTheHelp) {
  Location inner = Place(2, 12, "    return x + y");
  inner.caller = std::make_shared<Location>(Place(9, 1, "f(1)"));
  EXPECT_EQ(Error("type", "no").At(inner).Help("try ", 2).Render(),
            "a.py:2:12: error[type]: no\n"
            "    return x + y\n"
            "           ^\n"
            "note: called from a.py:9:1\n"
            "help: try 2");
}

TEST(ErrorTest, MarksReplaceTheExcerpt) {
  Error error = Error("join", "differs").At(Place(3, 1, "use(x)"));
  error.Mark(Place(1, 5, "x = 1"), "int");
  error.Mark({}, "elsewhere");
  EXPECT_EQ(error.Render(),
            "a.py:3:1: error[join]: differs\na.py:1:5:\nx = 1\n    ^ int\n  elsewhere");
}

TEST(ErrorTest, ShowsOnlyTheNearestCalls) {
  Location location = Place(1, 1, "f()");
  for (int i = 0; i < 100; ++i) location.caller = std::make_shared<Location>(location);
  const std::vector<std::string> parts =
      absl::StrSplit(Error("deep", "").At(location).Render(), "called from");
  EXPECT_EQ(parts.size(), 13);
}

TEST(ErrorTest, KeepsTheInnermostLocation) {
  const absl::Status status = Catch(kRefused, [] {
    Located(Place(1, 1, "outer"),
            [] { Located(Place(2, 1, "inner"), [] { throw Error("e", "m"); }); });
  });
  EXPECT_EQ(status, Refused("a.py:2:1: error[e]: m\ninner\n^"));
}

TEST(ErrorTest, CatchReturnsResultsAndReportsExhaustion) {
  EXPECT_EQ(*Catch(kFailed, [] { return 4; }), 4);
  EXPECT_TRUE(absl::IsResourceExhausted(Catch(kFailed, [] { throw std::bad_alloc(); })));
}

TEST(ErrorTest, AnnotatesOnlyFailures) {
  EXPECT_EQ(Annotate(Failed("lost ", 2), "round 1"), Failed("round 1: lost 2"));
  EXPECT_TRUE(Annotate(absl::OkStatus(), "round 1").ok());
}

TEST(LocationTest, PutsTheCaretUnderTheCharacter) {
  EXPECT_EQ(Place(1, 7, "\té = y").Excerpt("here"), "\té = y\n\t    ^ here");
  EXPECT_EQ(Place(1, 99, "ab").Excerpt(), "ab\n  ^");
  EXPECT_EQ(Place(1, -3, "").Excerpt(), "\n^");
}

TEST(LocationTest, CutsALongLineBetweenCharacters) {
  const auto euros = [](int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += "€";
    return text;
  };
  EXPECT_EQ(Place(1, 302, euros(100) + "xy" + euros(100)).Excerpt(),
            euros(39) + "xy" + euros(40) + "\n" + std::string(40, ' ') + "^");
}

absl::StatusOr<int> Doubled(const absl::Status& check, const absl::StatusOr<int>& input) {
  TRIB_RETURN_IF_ERROR(check);
  TRIB_ASSIGN_OR_RETURN(const int value, input);
  return 2 * value;
}

TEST(StatusMacrosTest, ReturnTheFirstFailure) {
  EXPECT_EQ(*Doubled(absl::OkStatus(), 4), 8);
  EXPECT_EQ(Doubled(Failed("a"), Refused("b")).status(), Failed("a"));
  EXPECT_EQ(Doubled(absl::OkStatus(), Refused("b")).status(), Refused("b"));
}

}  // namespace
}  // namespace tributary
