#include <deque>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "tests/cmd/process.h"

namespace tributary {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

double NumberAfter(const std::string& text, const std::string& start) {
  return std::stod(text.substr(text.find(start) + start.size()));
}

TEST(Examples, AKindOutsideTheLibraryTrainsWithUnits) {
  const Finished run = Process("examples/fall", {"--profile", "--check-numerics"}).Wait();
  ASSERT_EQ(run.status, 0) << run.errors;
  EXPECT_NEAR(NumberAfter(run.output, "speed = "), 12, 0.05);
  EXPECT_NEAR(NumberAfter(run.output, "gravity = "), 9.81, 0.05);
  EXPECT_THAT(run.output, ContainsRegex("speed = [0-9.]+ m s\\^-1\ngravity = [0-9.]+ m s\\^-2\n"));
  EXPECT_THAT(run.output, HasSubstr("add cannot combine m s^-1 with m s^-2"));
  EXPECT_THAT(run.errors, ContainsRegex("600 +examples/units/fall.cc:[0-9]+ +mean\n"));
}

TEST(Examples, ASessionTrainsOnRowsInMemoryWithoutGrpc) {
  const Finished run = Process("examples/in_memory", {}).Wait();
  ASSERT_EQ(run.status, 0) << run.errors;
  EXPECT_THAT(run.output, HasSubstr("round 20: 5 clients, loss "));
  EXPECT_NEAR(NumberAfter(run.output, "slope = "), 3, 1e-3);
  EXPECT_NEAR(NumberAfter(run.output, "intercept = "), -1, 1e-3);
  // A binary holds the names of the libraries that it needs.
  EXPECT_NE(ReadFile("examples/regression").value().find("libgrpc.so."), std::string::npos);
  EXPECT_EQ(ReadFile("examples/in_memory").value().find("libgrpc.so."), std::string::npos);
}

TEST(Examples, TracedCppTrainsOnAServer) {
  const Scratch scratch;
  const Process server("trib-server", {"--listen", "127.0.0.1:0", "--insecure"});
  const std::string address = server.Await("listening on ");
  // Least squares over all five points gives y = 1.9x + 1.2, and neither site's points do.
  std::deque<Process> sites;
  for (const auto& [name, rows] :
       {std::pair{"a", "-1,-1\n0,2\n"}, {"b", "0.5,1.75\n1,3\n-0.5,0.25\n"}}) {
    const std::string file = scratch.Write(absl::StrCat(name, ".csv"), absl::StrCat("x,y\n", rows));
    sites.emplace_back("trib-worker",
                       std::vector<std::string>{"--server", address, "--insecure", "--name", name,
                                                "--data", "points=" + file});
    server.Await(absl::StrCat("site ", name, " connected"));
  }
  const Finished run = Process("examples/regression", {address, "60"}).Wait();
  ASSERT_EQ(run.status, 0) << run.errors;
  const auto last = nlohmann::json::parse(run.LastLine());
  EXPECT_EQ(last["clients"], 2);
  EXPECT_NEAR(last["metrics"]["slope"].get<double>(), 1.9, 1e-4);
  EXPECT_NEAR(last["metrics"]["intercept"].get<double>(), 1.2, 1e-4);
  EXPECT_THAT(run.errors, HasSubstr("for merging"));
}

}  // namespace
}  // namespace tributary
