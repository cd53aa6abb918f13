#include "runtime/server/local_workers.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "runtime/remote/registry.h"
#include "runtime/remote/worker_fleet.h"
#include "runtime/server/server.h"
#include "secure/identity/authority.h"
#include "secure/identity/credentials.h"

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

// Other users of this machine can reach loopback too, so even these connections are authenticated.
absl::Status IssueCertificates(const std::filesystem::path& folder) {
  constexpr absl::Duration kLifetime = absl::Hours(24 * 3650);
  TRIB_RETURN_IF_ERROR(CreateAuthority(folder / "authority", kPoolName, kLifetime).status());
  for (const Role role : {Role::kServer, Role::kWorker, Role::kDealer}) {
    const std::filesystem::path own = folder / NameOf(role);
    const char* const name = role == Role::kDealer ? "dealer" : kPoolName;
    TRIB_RETURN_IF_ERROR(RequestCertificate(own, name, role).status());
    const Signing signing{own / Credentials::kRequestFile, name, role, kLifetime, own};
    TRIB_RETURN_IF_ERROR(SignRequest(folder / "authority", signing).status());
  }
  return absl::OkStatus();
}

class LocalWorkers final : public Fleet {
 public:
  LocalWorkers(TemporaryFolder keys, std::unique_ptr<Server> server)
      : keys_(std::move(keys)),
        server_(std::move(server)),
        connected_(MakeWorkerFleet(server_->workers(), /*can_grow=*/false)) {}

  absl::Status Start(int count, bool has_dealer, const WorkerCommand& command) {
    std::string program;
    for (int number = 1; number <= count + (has_dealer ? 1 : 0); ++number) {
      const Role role = number <= count ? Role::kWorker : Role::kDealer;
      LocalWorker worker{server_->address(), keys_.path() / NameOf(role),
                         keys_.path() / Asset::kFolder};
      if (role == Role::kWorker) worker.name = absl::StrCat(kPoolName, "/", number);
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
  const TemporaryFolder keys_;
  const std::unique_ptr<Server> server_;
  std::deque<ChildProcess> children_;
  const std::unique_ptr<Fleet> connected_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Fleet>> StartLocalWorkers(int count, bool has_dealer,
                                                         const WorkerCommand& command) {
  TRIB_ASSIGN_OR_RETURN(TemporaryFolder keys, TemporaryFolder::Create());
  TRIB_RETURN_IF_ERROR(IssueCertificates(keys.path()));
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<Server> server,
                        Server::Start({"127.0.0.1:0", keys.path() / NameOf(Role::kServer)}));
  auto workers = std::make_unique<LocalWorkers>(std::move(keys), std::move(server));
  TRIB_RETURN_IF_ERROR(workers->Start(count, has_dealer, command));
  return workers;
}

}  // namespace tributary
