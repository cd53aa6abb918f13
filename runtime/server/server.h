#ifndef TRIBUTARY_RUNTIME_SERVER_SERVER_H_
#define TRIBUTARY_RUNTIME_SERVER_SERVER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tributary {

class WorkerRegistry;

struct JobLimits {
  int running = 16;
  int queued = 100;            // Of each analyst.
  int64_t memory = INT64_MAX;  // For the tensors of each job.
  int64_t asset_cache = INT64_MAX;
};

// Takes the calls of workers and analysts on one port while it lives.
class Server {
 public:
  struct Options {
    std::string address;
    // Without credentials, connections are plain text.
    std::optional<std::filesystem::path> tls;
    // Where its jobs are kept. Without one it takes none, and only gathers workers.
    std::optional<std::filesystem::path> state;
    JobLimits limits;
  };

  // Resumes the jobs in its state that have not ended.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options);
  ~Server();

  // With the port that was chosen, if it was 0.
  const std::string& address() const;
  const WorkerRegistry& workers() const;

  // Takes no more jobs, and gives the running ones up to `patience` to commit their rounds.
  void Drain(absl::Duration patience);

 private:
  struct State;

  explicit Server(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_SERVER_H_
