#include <cmath>
#include <deque>
#include <optional>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cmd/training.h"

namespace tributary {
namespace {

using testing::HasSubstr;

constexpr const char* kAgeProgram = "examples/hospitals/age.py";

class Deployment : public testing::Test {
 protected:
  void SetUp() override { StartServer("127.0.0.1:0"); }

  void StartServer(const std::string& listen) {
    server.emplace("trib-server", std::vector<std::string>{"--listen", listen, "--insecure"});
    address = server->Await("listening on ");
  }

  Process& StartWorker(const std::string& name, const std::vector<std::string>& flags) {
    return workers.emplace_back(
        "trib-worker",
        Joined({"--server", address, "--insecure", "--name", name, "--threads", "1"}, flags));
  }

  Process& StartHospital(const std::string& name, const std::string& ages) {
    return StartWorker(name, {"--data", "heart=" + scratch.Write(name + ".csv", "age\n" + ages)});
  }

  std::vector<std::string> Remotely(const std::vector<std::string>& arguments) const {
    return Joined(arguments, {"--server", address, "--insecure"});
  }

  // A program that sums the ages, but never ends at a client whose first age is negative.
  std::string Summing() const {
    return scratch.Write("summing.py", R"(
from typing import NamedTuple
import tributary as tb

class Patients(NamedTuple):
    age: tb.int64[None]

def total(p):
    if p.age[0] < 0:
        print("stalling")
    spins = 0
    while p.age[0] < 0:
        spins += 1
    return tb.sum(p.age) + spins

@tb.computation
def main(heart: tb.Clients[Patients]):
    return tb.federated_sum(tb.federated_map(total, heart))
)");
  }

  const Scratch scratch;
  std::optional<Process> server;
  std::string address;
  std::deque<Process> workers;
};

TEST_F(Deployment, FourHospitalsGiveThePooledMeanAndDeviation) {
  RandomStream stream(7);
  std::vector<double> ages;
  for (const auto& [name, rows] : {std::pair{"d", 31}, {"b", 0}, {"a", 303}, {"c", 120}}) {
    std::string column;
    for (int i = 0; i < rows; ++i)
      absl::StrAppend(&column, ages.emplace_back(28 + stream.Below(50)), "\n");
    StartHospital(name, column);
  }
  double mean = 0;
  double squares = 0;
  for (const double age : ages) mean += age / static_cast<double>(ages.size());
  for (const double age : ages) squares += (age - mean) * (age - mean);

  const Finished run = RunTrib(Remotely({"run", kAgeProgram, "--min-clients", "4"}));
  ASSERT_EQ(run.status, 0) << run.errors;
  const nlohmann::json result = nlohmann::json::parse(run.output);
  EXPECT_EQ(result["rows"], ages.size());
  EXPECT_NEAR(result["mean"], mean, 1e-9);
  EXPECT_NEAR(result["deviation"], std::sqrt(squares / static_cast<double>(ages.size() - 1)), 1e-9);
  EXPECT_EQ(RunTrib({"run", kAgeProgram, "--data", "heart=" + scratch.Path("*.csv")}).output,
            run.output);
}

TEST_F(Deployment, TheJobAndTheWorkerMayStartBeforeTheServer) {
  server.reset();
  Process job("trib", Remotely({"run", kAgeProgram, "--min-clients", "1"}));
  job.Await("waiting for the server");
  StartHospital("a", "30\n50\n").Await("waiting for the server");
  StartServer(std::string(address));
  EXPECT_THAT(job.Wait().output, HasSubstr("\"mean\": 40.0"));
}

TEST_F(Deployment, SitesTrainToTheBitsOfTheSimulation) {
  for (const std::string name : {"a", "b", "c"}) {
    scratch.Write(name + ".csv", MadeUpDigits(60, name[0]));
    StartWorker("site-" + name,
                {"--data", scratch.Write(name + ".toml", DigitsDatasets(name + ".csv", "files"))});
  }
  const std::vector<std::string> run = {"run", kDigitsProgram, "--rounds", "3", "--cohort",
                                        "2",   "--subrounds",  "1"};
  const std::string all = scratch.Write("all.toml", DigitsDatasets("*.csv", "files"));
  const std::string simulated = StateHash(RunTrib(Joined(run, {"--data", all})));
  ASSERT_NE(simulated, "");
  EXPECT_EQ(StateHash(RunTrib(
                Remotely(Joined(run, {"--min-clients", "3", "--out", scratch.Path("out")})))),
            simulated);
  EXPECT_NE(scratch.Read("out/state.safetensors"), "");
  // The same again with the analyst's own copy, which travels with the job.
  EXPECT_EQ(StateHash(RunTrib(Remotely(Joined(run, {"--data", all})))), simulated);
}

TEST_F(Deployment, APoolThatLosesAWorkerEndsOnTheSameBits) {
  scratch.Write("digits.csv", MadeUpDigits(200, 3));
  const std::string data = scratch.Write("digits.toml", DigitsDatasets("digits.csv", "iid:8"));
  const std::vector<std::string> run = {"run", kDigitsProgram, "--rounds", "60"};
  for (const char* const name : {"a", "b"})
    StartWorker(name, {"--pool", "--data", data}).Await("connected");
  Process job("trib", Remotely(run));
  job.Await("\"round\": 1,");
  workers[0].Signal(SIGKILL);
  const std::string hash = StateHash(job.Wait());
  ASSERT_NE(hash, "");
  EXPECT_EQ(hash, StateHash(RunTrib(Joined(run, {"--data", data}))));
}

TEST_F(Deployment, APoolWhoseCopiesDifferIsRefused) {
  for (const std::string name : {"a", "b"}) {
    const std::string file =
        scratch.Write(name + "/heart.csv", name == "a" ? "age\n1\n2\n" : "age\n1\n3\n");
    StartWorker(name, {"--pool", "--data", "heart=" + file, "--partition", "iid:2"})
        .Await("connected");
  }
  const Finished run = RunTrib(Remotely({"run", kAgeProgram}));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.errors, HasSubstr("do not hold the same data"));
}

TEST_F(Deployment, ALatePoolWorkerWithOtherDataIsLeftOut) {
  const auto start = [&](const std::string& name, uint64_t seed) {
    scratch.Write(name + "/digits.csv", MadeUpDigits(40, seed));
    const std::string data =
        scratch.Write(name + "/digits.toml", DigitsDatasets("digits.csv", "iid:2"));
    StartWorker(name, {"--pool", "--data", data});
  };
  start("m", 1);
  const Process job("trib", Remotely({"run", kDigitsProgram, "--rounds", "100000000"}));
  job.Await("\"round\": 1,");
  start("a", 2);
  EXPECT_EQ(job.Await("leaving out worker "), "a: its data is not what the job started on");
}

TEST_F(Deployment, AJobWaitsForALostSiteAndTakesItBack) {
  StartHospital("a", "10\n");
  const Process& stalled = StartHospital("b", "-1\n");
  Process job("trib", Remotely({"run", Summing(), "--min-clients", "2"}));
  job.Await("stalling");
  stalled.Signal(SIGKILL);
  job.Await("without site b");
  StartHospital("b", "32\n");
  EXPECT_EQ(job.Wait().output, "42\n");
}

TEST_F(Deployment, AQuorumGoesOnAndNamesTheAbsent) {
  StartHospital("a", "10\n").Await("connected");
  const Process& stalled = StartHospital("b", "-1\n");
  stalled.Await("connected");
  Process job("trib", Remotely({"run", Summing(), "--min-clients", "1"}));
  job.Await("stalling");
  stalled.Signal(SIGKILL);
  const Finished run = job.Wait();
  EXPECT_EQ(run.output, "10\n");
  EXPECT_THAT(run.errors, HasSubstr("going on without site b"));
}

TEST_F(Deployment, EndingTribFreesTheWorkerForTheNextJob) {
  StartHospital("a", "-1\n3\n");
  Process job("trib", Remotely({"run", Summing(), "--min-clients", "1"}));
  job.Await("stalling");
  job.Signal(SIGINT);
  EXPECT_THAT(RunTrib(Remotely({"run", kAgeProgram, "--min-clients", "1"})).output,
              HasSubstr("\"mean\": 1.0"));
}

TEST_F(Deployment, AFailureAtASiteNamesTheClientTheLineAndTheWorker) {
  StartWorker("zurich", {"--data", "heart=" + scratch.Write("ward7.csv", "age\n")});
  const Finished run = RunTrib(Remotely({"run", Summing(), "--min-clients", "1"}));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.errors,
              testing::AllOf(HasSubstr("on client ward7"), HasSubstr("summing.py:9:"),
                             HasSubstr("if p.age[0] < 0:"), HasSubstr("on worker zurich")));
}

TEST_F(Deployment, EveryWaitSaysWhatItIsForAndEnds) {
  StartHospital("a", "10\n").Await("connected");
  const Finished few =
      RunTrib(Remotely({"run", kAgeProgram, "--min-clients", "2", "--wait", "0.1"}));
  EXPECT_EQ(few.status, 1);
  EXPECT_THAT(few.errors, HasSubstr("2 clients (--min-clients), with 1 so far"));
  const Finished unknown = RunTrib(Remotely({"run", kDigitsProgram, "--wait", "0.1"}));
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.errors, HasSubstr("the dataset train"));
}

TEST_F(Deployment, APortOrANameThatIsTakenIsRefused) {
  EXPECT_THAT(Process("trib-server", {"--listen", address, "--insecure"}).Wait().errors,
              HasSubstr("cannot listen"));
  StartHospital("a", "10\n").Await("connected");
  const Finished twin = StartWorker("a", {}).Wait();
  EXPECT_EQ(twin.status, 2);
  EXPECT_THAT(twin.errors, HasSubstr("already has a worker of this name"));
}

TEST_F(Deployment, AServerThatHasForgottenAJobSaysSo) {
  StartHospital("a", "-1\n");
  Process job("trib", Remotely({"run", Summing(), "--min-clients", "1"}));
  job.Await("stalling");
  server.reset();
  StartServer(std::string(address));
  EXPECT_THAT(job.Wait().errors, HasSubstr("the server has no job"));
}

}  // namespace
}  // namespace tributary
