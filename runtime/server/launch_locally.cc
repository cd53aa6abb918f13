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
#include "base/folders.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "runtime/remote/registry.h"
#include "runtime/remote/worker_fleet.h"
#include "runtime/server/launch.h"
#include "runtime/server/server.h"
#include "secure/identity/authority.h"
#include "secure/identity/credentials.h"

namespace tributary {
namespace {

constexpr absl::Duration kStartLimit = absl::Seconds(120);
constexpr const char* kPoolName = "local";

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

// The dealer has no number.
std::vector<std::string> Command(const LocalWorkers& workers, const std::string& address,
                                 const std::filesystem::path& keys, const JobHost& host,
                                 std::optional<int> number) {
  const std::filesystem::path tls = keys / NameOf(number ? Role::kWorker : Role::kDealer);
  std::vector<std::string> command = {workers.binary, "--server=" + address,
                                      "--tls=" + tls.string(), "--quiet",
                                      number ? "--pool" : "--dealer"};
  if (!number) return command;
  command.insert(command.end(), {absl::StrCat("--name=", kPoolName, "/", *number),
                                 absl::StrCat("--threads=", workers.threads), "--one-job"});
  if (!host.revealed.empty()) command.push_back("--out=" + host.revealed.string());
  for (const std::string& flag : workers.data_flags) command.push_back("--data=" + flag);
  if (!workers.partition.empty()) command.push_back("--partition=" + workers.partition);
  return command;
}

}  // namespace

absl::Status RunInProcess(const JobSpec& spec, const Catalog& catalog, int threads,
                          const JobEvents& events, const JobHost& host) {
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec, catalog));
  ThreadPool pool(threads);
  return RunJob(spec, MakeLocalFleet(catalog, pool), events, host);
}

absl::Status RunOnLocalWorkers(const JobSpec& spec, const Catalog& catalog,
                               const LocalWorkers& workers, const JobEvents& events,
                               const JobHost& host) {
  TRIB_RETURN_IF_ERROR(CheckDatasets(spec, catalog));
  TRIB_RETURN_IF_ERROR(CheckJob(spec));
  TRIB_ASSIGN_OR_RETURN(const TemporaryFolder keys, TemporaryFolder::Create());
  TRIB_RETURN_IF_ERROR(IssueCertificates(keys.path()));
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                        Server::Start({"127.0.0.1:0", keys.path() / NameOf(Role::kServer)}));
  std::deque<ChildProcess> children;
  for (int i = 1; i <= workers.count; ++i)
    children.emplace_back(Command(workers, server->address(), keys.path(), host, i));
  if (spec.executable->program().uses_secrets())
    children.emplace_back(Command(workers, server->address(), keys.path(), host, std::nullopt));
  const absl::Time deadline = absl::Now() + kStartLimit;
  while (server->workers().workers().size() < children.size()) {
    if (std::ranges::any_of(children, &ChildProcess::HasEnded) || absl::Now() > deadline) {
      return Failed("could not start ", Count(workers.count, "worker"), " from ",
                    workers.binary.string());
    }
    absl::SleepFor(absl::Milliseconds(2));
  }
  return RunJob(spec, MakeWorkerFleet(server->workers(), false), events, host);
}

}  // namespace tributary
