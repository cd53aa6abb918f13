#include "cmd/flags/service_flags.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "CLI/CLI.hpp"
#include "base/byte_count.h"
#include "base/cgroup.h"
#include "base/error.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "transport/address.h"
#include "transport/asset_cache.h"

namespace tributary {
namespace {

int64_t AllowedMemory() {
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(machine, CgroupLimits::Read().memory_bytes);
}

}  // namespace

void ServiceFlags::AddTo(CLI::App& app) {
  app.add_option("--job-memory", job_memory_text_,
                 "For one job's tensors here, as in 4GB (default: 3/4 of the memory)")
      ->type_name("SIZE");
  app.add_option(
         "--asset-cache", asset_cache_text_,
         "The most disk for programs' large constants, such as frozen weights (default: 50GB)")
      ->type_name("SIZE");
  AddSecondsFlag(app, "--drain", drain_, "How long SIGTERM waits for rounds to end (default: 20)");
  app.add_option("--log-format", log_format_, "Of standard error")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  app.add_option("--metrics", metrics_address_, "Serve Prometheus metrics at /metrics there")
      ->type_name("ADDR");
}

absl::Status ServiceFlags::Apply(int threads) {
  // Otherwise the allocator returns the pages of each round, and faults them in for the next. The
  // end of a job returns them.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, -1);
  // Otherwise each of gRPC's threads has an arena, which keeps the most that it has ever buffered.
  mallopt(M_ARENA_MAX, threads);
  // gRPC wakes a thread for each step of each message. Under this policy, which the threads that
  // start later inherit, the woken thread does not push aside the one that is about to finish that
  // step.
  const sched_param priority{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &priority);
  SetLogFormat(log_format_ == "json" ? LogFormat::kJson : LogFormat::kText);
  job_memory_ =
      job_memory_text_ ? ParseBytes(*job_memory_text_).value_or(0) : AllowedMemory() / 4 * 3;
  if (job_memory_ <= 0) return Refused("--job-memory must be a size, such as 4GB");
  asset_cache_ =
      asset_cache_text_ ? ParseBytes(*asset_cache_text_).value_or(-1) : kDefaultAssetCacheBytes;
  if (asset_cache_ < 0) return Refused("--asset-cache must be a size, such as 20GB");
  if (!metrics_address_) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(const std::string address, ParseAddress(*metrics_address_));
  TRIB_ASSIGN_OR_RETURN(endpoint_, metrics::Endpoint::Start(address));
  Log().Info("serving metrics on port ", endpoint_->port());
  return absl::OkStatus();
}

}  // namespace tributary
