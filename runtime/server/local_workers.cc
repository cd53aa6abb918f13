#include "runtime/server/local_workers.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <utility>

#include "absl/time/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "runtime/remote/registry.h"
#include "runtime/remote/worker_fleet.h"
#include "runtime/server/server.h"

namespace tributary {
namespace {

constexpr absl::Duration kStartLimit = absl::Seconds(120);
constexpr const char* kPoolName = "local";

class ChildProcess {
 public:
  explicit ChildProcess(std::vector<std::string> command) {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    const pid_t parent = getpid();
    // This runs no fork handlers, which other libraries in a host such as Python may have set.
    pid_ = _Fork();
    if (pid_ != 0) return;
    // Ctrl-C is for the parent, which has to say what became of the job.
    setpgid(0, 0);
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

class LocalWorkers final : public Fleet {
 public:
  LocalWorkers(TemporaryFolder folder, Descriptor opened, std::unique_ptr<Server> server)
      : folder_(std::move(folder)),
        opened_(std::move(opened)),
        server_(std::move(server)),
        connected_(MakeWorkerFleet(server_->workers(), /*can_grow=*/false)) {}

  absl::Status Start(int count, bool has_dealer, const WorkerCommand& command) {
    std::string program;
    for (int number = 1; number <= count + (has_dealer ? 1 : 0); ++number) {
      LocalWorker worker{server_->address(), folder_.path() / Asset::kFolder};
      if (number <= count) worker.name = absl::StrCat(kPoolName, "/", number);
      worker.index = number - 1;
      std::vector<std::string> words = command(worker);
      program = words.at(0);
      children_.emplace_back(std::move(words));
    }
    const absl::Time deadline = absl::Now() + kStartLimit;
    while (server_->workers().workers().size() < children_.size()) {
      if (std::ranges::any_of(children_, &ChildProcess::HasEnded) || absl::Now() > deadline)
        return Failed("could not start ", Count(count, "worker"), " from ", program);
      absl::SleepFor(absl::Milliseconds(2));
    }
    return absl::OkStatus();
  }

  Presence Current(const JobSetup& setup) override { return connected_->Current(setup); }
  bool can_grow() const override { return false; }

 private:
  const TemporaryFolder folder_;
  const Descriptor opened_;
  const std::unique_ptr<Server> server_;
  std::deque<ChildProcess> children_;
  const std::unique_ptr<Fleet> connected_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Fleet>> StartLocalWorkers(int count, bool has_dealer,
                                                         const WorkerCommand& command) {
  // Other users cannot enter this folder, whereas they could reach a port on loopback.
  TRIB_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
  // The folder's own path may be longer than the address of a socket can be.
  Descriptor opened(folder.path(), O_PATH | O_DIRECTORY);
  const std::string socket =
      absl::StrCat("unix:/proc/", getpid(), "/fd/", opened.number(), "/pool");
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<Server> server, Server::Start({socket}));
  auto workers =
      std::make_unique<LocalWorkers>(std::move(folder), std::move(opened), std::move(server));
  TRIB_RETURN_IF_ERROR(workers->Start(count, has_dealer, command));
  return workers;
}

}  // namespace tributary
