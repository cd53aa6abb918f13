#ifndef TRIBUTARY_TESTS_CMD_PROCESS_H_
#define TRIBUTARY_TESTS_CMD_PROCESS_H_

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tributary {

// A new folder, removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  std::string Path(const std::string& name) const { return path_ / name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& content) const;
  // Empty if there is no such file.
  std::string Read(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

struct Finished {
  std::string LastLine() const;

  int status;  // The exit status, or 128 and the signal.
  std::string output;
  std::string errors;
};

// One of the project's commands by its name, or another binary by its path, running. It is killed
// with this object.
class Process {
 public:
  Process(const std::string& binary, std::vector<std::string> arguments);
  Process(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int signal = SIGKILL) const;

  // Waits for `text` on either stream, and returns the rest of its line.
  std::string Await(const std::string& text) const;
  Finished Wait();

 private:
  Scratch streams_;
  pid_t pid_ = -1;
};

Finished RunTrib(std::vector<std::string> arguments);

// Polls `holds`, and fails the test if it is still false after a generous limit.
void Eventually(const std::string& what, const std::function<bool()>& holds);

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_CMD_PROCESS_H_
