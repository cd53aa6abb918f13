#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "executors/remote_executor.h"
#include "runtime/job.h"
#include "runtime/launch.h"
#include "runtime/server.h"

namespace tributary {
namespace {

constexpr absl::Duration kStartLimit = absl::Seconds(120);

// Here, unlike on a server, no one else can turn up with a dataset.
absl::Status CheckDatasets(const JobSpec& spec, const Catalog& catalog) {
  const Executable& executable = *spec.executable;
  for (const DatasetParameter& dataset : executable.datasets()) {
    const std::string& name = dataset.name;
    if (spec.arguments.contains(name) && catalog.Has(name))
      return Refused(name, " is given with both --arg and --data");
    if (spec.arguments.contains(name) || catalog.Has(name)) continue;
    const std::vector<std::string> names = catalog.names();
    return Refused("the program needs the dataset ", name, ": ", dataset.type,
                   names.empty() ? "" : ", but --data has only " + absl::StrJoin(names, ", "),
                   "\nhelp: give --data FILE.toml with a table [", name, "], or --data ", name,
                   "=PATH");
  }
  return absl::OkStatus();
}

class ChildProcess {
 public:
  explicit ChildProcess(std::vector<std::string> command) {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ != 0) return;
    // The kernel ends the child even if the parent is killed. The parent may have gone already.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) execv(argv[0], argv.data());
    _exit(127);
  }
  ChildProcess(const ChildProcess&) = delete;

  ~ChildProcess() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  bool HasEnded() {
    if (pid_ > 0 && waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = -1;
    return pid_ <= 0;
  }

 private:
  pid_t pid_;
};

std::vector<std::string> Command(const LocalWorkers& workers, const std::string& address,
                                 int number) {
  std::vector<std::string> command = {workers.binary,
                                      "--server=" + address,
                                      absl::StrCat("--name=", number),
                                      "--pool",
                                      "--insecure",
                                      "--quiet",
                                      absl::StrCat("--threads=", workers.threads)};
  for (const std::string& flag : workers.data_flags) command.push_back("--data=" + flag);
  if (!workers.partition.empty()) command.push_back("--partition=" + workers.partition);
  return command;
}

}  // namespace

absl::Status RunInProcess(const JobSpec& spec, const Catalog& catalog, int threads,
                          const JobEvents& events) {
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec, catalog));
  ThreadPool pool(threads);
  return RunJob(spec, MakeLocalFleet(catalog, pool), events, std::atomic<bool>(false));
}

absl::Status RunOnLocalWorkers(const JobSpec& spec, const Catalog& catalog,
                               const LocalWorkers& workers, const JobEvents& events) {
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec, catalog));
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                        Server::Start({"127.0.0.1:0", false}));
  std::deque<ChildProcess> children;
  for (int i = 1; i <= workers.count; ++i)
    children.emplace_back(Command(workers, server->address(), i));
  const absl::Time deadline = absl::Now() + kStartLimit;
  while (server->workers().workers().size() < children.size()) {
    if (std::ranges::any_of(children, &ChildProcess::HasEnded) || absl::Now() > deadline) {
      return Failed("could not start ", Count(workers.count, "worker"), " from ",
                    workers.binary.string());
    }
    absl::SleepFor(absl::Milliseconds(2));
  }
  return RunJob(spec, MakeWorkerFleet(server->workers(), false), events, std::atomic<bool>(false));
}

}  // namespace tributary
