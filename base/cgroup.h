#ifndef TRIBUTARY_BASE_CGROUP_H_
#define TRIBUTARY_BASE_CGROUP_H_

#include <cstdint>
#include <filesystem>

namespace tributary {

// The tightest limits of a process's control group and its ancestors, in version 1 or 2. A limit
// that none of them sets is INT64_MAX.
struct CgroupLimits {
  // `process` is a folder under /proc.
  static CgroupLimits Read(const std::filesystem::path& process = "/proc/self");

  int64_t memory_bytes = INT64_MAX;
  // The quota of processor time, rounded up to whole cores.
  int64_t cores = INT64_MAX;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_CGROUP_H_
