#ifndef TRIBUTARY_CMD_FLAGS_SERVICE_FLAGS_H_
#define TRIBUTARY_CMD_FLAGS_SERVICE_FLAGS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/metrics.h"
#include "cmd/flags/command_line.h"

namespace tributary {

// What a server and a worker have in common for their operators.
class ServiceFlags {
 public:
  void AddTo(CLI::App& app);

  // Sets up the allocator, the scheduler and the log, and serves metrics while this object lives.
  // `threads` is the number of those that compute.
  absl::Status Apply(int threads);

  // Valid after Apply.
  int64_t job_memory() const { return job_memory_; }
  int64_t asset_cache() const { return asset_cache_; }
  absl::Duration drain() const { return drain_.value_or(absl::Seconds(20)); }

 private:
  std::string log_format_ = "text";
  std::optional<std::string> metrics_address_;
  std::optional<std::string> job_memory_text_;
  std::optional<std::string> asset_cache_text_;
  std::optional<absl::Duration> drain_;
  int64_t asset_cache_ = 0;
  int64_t job_memory_ = 0;
  std::unique_ptr<metrics::Endpoint> endpoint_;
};

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_SERVICE_FLAGS_H_
