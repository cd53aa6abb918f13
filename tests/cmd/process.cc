#include "tests/cmd/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"

namespace tributary {

Scratch::Scratch() {
  std::string pattern = testing::TempDir() + "scratchXXXXXX";
  path_ = mkdtemp(pattern.data());
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::Write(const std::string& name, const std::string& content) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(Path(name), std::ios::binary) << content;
  return Path(name);
}

std::string Scratch::Read(const std::string& name) const {
  std::ostringstream content;
  content << std::ifstream(Path(name), std::ios::binary).rdbuf();
  return content.str();
}

std::string Finished::LastLine() const {
  const std::string_view lines = absl::StripTrailingAsciiWhitespace(output);
  return std::string(lines.substr(lines.rfind('\n') + 1));
}

Process::Process(const std::string& binary, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), binary.starts_with("trib") ? "cmd/" + binary : binary);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& word : arguments) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, streams_.Path("output").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, 2, streams_.Path("errors").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  EXPECT_EQ(posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ), 0) << binary;
  posix_spawn_file_actions_destroy(&actions);
}

Process::~Process() {
  Signal();
  if (pid_ > 0) waitpid(pid_, nullptr, 0);
}

void Process::Signal(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

std::string Process::Await(const std::string& text) const {
  std::string rest;
  Eventually("the line '" + text + "'", [&] {
    for (const char* const stream : {"output", "errors"}) {
      const std::string content = streams_.Read(stream);
      const size_t at = content.find(text);
      const size_t end = content.find('\n', at);
      if (end == std::string::npos) continue;
      rest = content.substr(at + text.size(), end - at - text.size());
      return true;
    }
    return false;
  });
  return rest;
}

Finished Process::Wait() {
  int status = -1;
  Eventually("the process to end", [&] {
    if (pid_ > 0 && waitpid(pid_, &status, WNOHANG) == pid_) pid_ = -1;
    return pid_ <= 0;
  });
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), streams_.Read("output"),
          streams_.Read("errors")};
}

Finished RunTrib(std::vector<std::string> arguments) {
  return Process("trib", std::move(arguments)).Wait();
}

void Eventually(const std::string& what, const std::function<bool()>& holds) {
  // Reached only if something hangs. A build under a sanitizer needs more.
  const char* const patience = std::getenv("TRIBUTARY_PATIENCE");
  const absl::Time limit = absl::Now() + absl::Seconds(patience ? std::stoi(patience) : 120);
  while (!holds()) {
    ASSERT_LT(absl::Now(), limit) << "gave up waiting for " << what;
    absl::SleepFor(absl::Milliseconds(3));
  }
}

}  // namespace tributary
