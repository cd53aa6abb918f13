#include <filesystem>
#include <fstream>

#include "absl/strings/str_split.h"
#include "base/sha256.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cmd/training.h"

namespace tributary {
namespace {

using testing::HasSubstr;

constexpr const char* kScaled = R"(
import tributary as tb
from tributary import Clients, Server, float32

@tb.computation
def main(x: Clients[float32[3]], unused: Server[float32[7]]):
    scale = tb.param("scale", 1.0, range=(0, 10)) * tb.param("factor", 2)
    return tb.federated_sum(tb.federated_map(lambda v: scale * v, x))
)";

class Commands : public testing::Test {
 protected:
  std::vector<std::string> Training(const std::string& partition) const {
    scratch.Write("digits.csv", MadeUpDigits(400, 1));
    return {"run", kDigitsProgram, "--data",
            scratch.Write("digits.toml", DigitsDatasets("digits.csv", partition))};
  }

  const Scratch scratch;
  const std::string scaled = scratch.Write("scaled.py", kScaled);
};

TEST_F(Commands, CheckPrintsTheSameTypesFromSourceAndFromACompiledProgram) {
  const std::string expected =
      "main: (<x={float32[3]}@CLIENTS,unused=float32[7]@SERVER> -> float32[3]@SERVER)\n";
  EXPECT_EQ(RunTrib({"check", scaled}).output, expected);
  ASSERT_EQ(RunTrib({"compile", scaled, "-o", scratch.Path("scaled.pb")}).status, 0);
  EXPECT_EQ(RunTrib({"check", scratch.Path("scaled.pb")}).output, expected);
}

TEST_F(Commands, ACompiledProgramTakesOnlyItsRunTimeParameters) {
  ASSERT_EQ(
      RunTrib({"compile", scaled, "--set", "factor=3", "-o", scratch.Path("scaled.pb")}).status, 0);
  const std::vector<std::string> run = {
      "run",   scratch.Path("scaled.pb"),
      "--arg", "unused=[0,0,0,0,0,0,0]",
      "--arg", "x=@" + scratch.Write("x.json", "[[1,2,3],[1,1,1]]\n")};
  EXPECT_EQ(RunTrib(Joined(run, {"--set", "scale=0.5", "--workers", "2"})).output,
            "[3.0, 4.5, 6.0]\n");
  const Finished refused = RunTrib(Joined(run, {"--set", "factor=1"}));
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors, HasSubstr("compiled in"));
}

TEST_F(Commands, AFlagThatCannotMeanWhatItSaysIsPointedOut) {
  const Finished share = RunTrib(Joined(Training("iid:4"), {"--cohort", "0.5"}));
  EXPECT_EQ(share.status, 2);
  EXPECT_THAT(share.errors, HasSubstr("--cohort: give a number of clients"));
  EXPECT_THAT(RunTrib({"run", scaled, "--num-rounds", "3"}).errors, HasSubstr("mean '--rounds'"));
  EXPECT_THAT(RunTrib({"run", scaled, "--set", "lr=1"}).errors, HasSubstr("has factor, scale"));
  const Finished here = RunTrib(Joined(Training("iid:4"), {"--tls", scratch.Path("analyst")}));
  EXPECT_EQ(here.status, 2);
  EXPECT_THAT(here.errors, HasSubstr("--tls can have no effect without --server"));
}

TEST_F(Commands, TheSourceOfACompiledExampleTrainsToTheSameBits) {
  std::vector<std::string> run = Joined(Training("iid:5"), {"--rounds", "2", "--cohort", "3"});
  const std::string expected = StateHash(RunTrib(run));
  ASSERT_EQ(RunTrib({"compile", kDigitsProgram, "-o", scratch.Path("digits.pb")}).status, 0);
  const std::string source = RunTrib({"explain", "--source", scratch.Path("digits.pb")}).output;
  EXPECT_THAT(source, HasSubstr("tb.ops.fold_key(tb.ops.key(), "));
  run[1] = scratch.Write("source.py", source);
  ASSERT_NE(expected, "");
  EXPECT_EQ(StateHash(RunTrib(run)), expected);
}

TEST_F(Commands, TheSourceOfTheHospitalsExampleGivesTheSameResult) {
  std::vector<std::string> run = {"run", "examples/hospitals/age.py", "--arg",
                                  R"(heart=[{"age":[50,61.5]},{"age":[47]}])"};
  const Finished expected = RunTrib(run);
  ASSERT_EQ(expected.status, 0) << expected.errors;
  run[1] = scratch.Write("source.py", RunTrib({"explain", "--source", run[1]}).output);
  EXPECT_EQ(RunTrib(run).output, expected.output);
}

TEST_F(Commands, AnErrorInAnImportedFileShowsTheCallsThatLedThere) {
  scratch.Write("helpers.py", "def last(x):\n    return x[len(x)]\n");
  const std::string program =
      scratch.Write("p.py",
                    "import tributary as tb\nfrom helpers import last\n"
                    "main = tb.computation(lambda: last(tb.arange(tb.round_number() + 1)))\n");
  const Finished run = RunTrib({"run", program});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.errors,
              testing::AllOf(HasSubstr("helpers.py:2:12: error[index]"), HasSubstr("p.py:3:31")));
}

TEST_F(Commands, ExplainListsWhatMovesAndNothingElse) {
  const std::string text = RunTrib({"explain", scaled}).output;
  EXPECT_THAT(text, HasSubstr("stage 1 of 1"));
  EXPECT_THAT(text, HasSubstr("float32[3]@SERVER (12 bytes)"));
  EXPECT_THAT(text.substr(text.find("stage 1")), testing::Not(HasSubstr("float32[7]")));
}

TEST_F(Commands, WrongCommandLinesAreRefusedWithTheCause) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> wrong = {
      {{}, "subcommand"},
      {{"run", scratch.Path("absent.py")}, "absent.py"},
      {{"run", scratch.Write("junk.pb", "not a program")}, "not a compiled program"},
      {{"run", scaled, "--subrounds", "0"}, "--subrounds"},
      {{"run", scaled, "--threads", "0"}, "--threads"},
      {{"run", scaled, "--arg", "x"}, "NAME=VALUE"},
      {{"run", scaled, "--server", "127.0.0.1:1"}, "--insecure"},
      {{"run", kDigitsProgram}, "dataset train"},
      {{"run", kDigitsProgram, "--data", "train=" + scratch.Write("a.csv", "x\n1\n"), "--data",
        "test=" + scratch.Path("a.csv"), "--workers", "1"},
       "pixels"}};
  for (const auto& [arguments, cause] : wrong) {
    const Finished run = RunTrib(arguments);
    EXPECT_EQ(run.status, 2) << cause;
    EXPECT_THAT(run.errors, HasSubstr(cause));
    EXPECT_EQ(run.output, "");
  }
  EXPECT_EQ(Process("trib-server", {"--listen", "127.0.0.1:0"}).Wait().status, 2);
  EXPECT_EQ(Process("trib-worker", {"--server", "127.0.0.1:1", "--name", "a"}).Wait().status, 2);
}

TEST_F(Commands, TrainingLearnsAndWritesItsFolder) {
  const Finished run = RunTrib(Joined(
      Training("iid:4"), {"--rounds", "6", "--eval-every", "4", "--out", scratch.Path("out")}));
  ASSERT_EQ(run.status, 0) << run.errors;
  std::vector<int> evaluated;
  for (const std::string_view text : absl::StrSplit(run.output, '\n', absl::SkipEmpty())) {
    const nlohmann::json line = nlohmann::json::parse(text);
    if (line.contains("evaluation")) evaluated.push_back(line["round"]);
  }
  EXPECT_THAT(evaluated, testing::ElementsAre(4, 6));
  EXPECT_GT(nlohmann::json::parse(run.LastLine())["evaluation"]["accuracy"], 0.9);
  EXPECT_EQ(scratch.Read("out/metrics.jsonl"), run.output);
  EXPECT_EQ(Sha256(absl::Cord(scratch.Read("out/state.safetensors"))), StateHash(run));
}

TEST_F(Commands, TheBitsFollowTheSeedAndNotTheThreadsOrWorkers) {
  // So skewed that some clients have no rows.
  const std::vector<std::string> run = Joined(
      Training("dirichlet:40:0.05:digit"), {"--rounds", "2", "--cohort", "30", "--subrounds", "4"});
  const std::string hash = StateHash(RunTrib(Joined(run, {"--threads", "1"})));
  ASSERT_NE(hash, "");
  EXPECT_EQ(StateHash(RunTrib(Joined(run, {"--threads", "7"}))), hash);
  EXPECT_EQ(StateHash(RunTrib(Joined(run, {"--workers", "3"}))), hash);
  EXPECT_THAT(StateHash(RunTrib(Joined(run, {"--seed", "1"}))),
              testing::AllOf(testing::SizeIs(64), testing::Ne(hash)));
}

TEST_F(Commands, TwoDatasetsPairUpByName) {
  const std::string program = scratch.Write("pair.py", R"(
from typing import NamedTuple
import tributary as tb

class Rows(NamedTuple):
    v: tb.int64[None]

@tb.computation
def main(left: tb.Clients[Rows], right: tb.Clients[Rows]):
    return tb.federated_map(lambda a, b: (a.v, b.v), left, right)
)");
  scratch.Write("left/a.csv", "v\n1\n");
  scratch.Write("left/c.csv", "v\n3\n");
  scratch.Write("right/b.csv", "v\n20\n");
  scratch.Write("right/c.csv", "v\n30\n");
  EXPECT_EQ(RunTrib({"run", program, "--data", "left=" + scratch.Path("left"), "--data",
                     "right=" + scratch.Path("right")})
                .output,
            "[[[1], []], [[], [20]], [[3], [30]]]\n");
}

TEST_F(Commands, ATensorOfManyChunksTravelsBothWays) {
  const std::string program = scratch.Write("large.py", R"(
import tributary as tb

@tb.computation
def main(x: tb.Clients[int]):
    ramp = tb.federated_broadcast(tb.federated_value(tb.arange(1_000_003), tb.SERVER))
    total = tb.federated_sum(tb.federated_map(lambda r, k: r * k, ramp, x))
    return tb.federated_map(lambda t: tb.all(t == 15 * tb.arange(1_000_003)), total)
)");
  EXPECT_EQ(RunTrib({"run", program, "--arg", "x=[1,2,3,4,5]", "--workers", "2"}).output, "true\n");
}

bool IsRunning(const std::string& pid) {
  std::string field;
  std::ifstream stat("/proc/" + pid + "/stat");
  return stat >> field >> field >> field && field != "Z";
}

TEST_F(Commands, WorkersEndWithAKilledTrib) {
  Process trib("trib", Joined(Training("iid:4"), {"--rounds", "1000000", "--workers", "2"}));
  trib.Await("\"round\": 1,");
  std::vector<std::string> workers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::string pid, field;
    pid_t parent = 0;
    if (std::ifstream(entry.path() / "stat") >> pid >> field >> field >> parent &&
        parent == trib.pid())
      workers.push_back(pid);
  }
  ASSERT_EQ(workers.size(), 2);
  trib.Signal(SIGKILL);
  Eventually("the workers to end", [&] { return std::ranges::none_of(workers, IsRunning); });
}

}  // namespace
}  // namespace tributary
