#include "base/cgroup.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

// The process's group under each controller of version 1, and under the empty name in version 2.
std::map<std::string, fs::path> ReadGroups(const fs::path& process) {
  std::map<std::string, fs::path> groups;
  std::ifstream file(process / "cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    for (const std::string_view controller : absl::StrSplit(fields[1], ','))
      groups.emplace(controller, fields[2]);
  }
  return groups;
}

// The kernel writes a space in a mount's path as an octal escape.
fs::path Unescaped(const std::string& field) {
  std::string path;
  return absl::CUnescape(field, &path) ? path : field;
}

// A file without a limit has "max", which does not parse, or -1.
void Tighten(const fs::path& group, CgroupLimits& limits) {
  for (const char* const name : {"memory.max", "memory.limit_in_bytes"}) {
    if (int64_t bytes = 0; std::ifstream(group / name) >> bytes && bytes > 0)
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  }
  int64_t quota = 0;
  int64_t period = 0;
  const bool has_quota = std::ifstream(group / "cpu.max") >> quota >> period ||
                         (std::ifstream(group / "cpu.cfs_quota_us") >> quota &&
                          std::ifstream(group / "cpu.cfs_period_us") >> period);
  if (has_quota && quota > 0 && period > 0)
    limits.cores = std::min(limits.cores, (quota - 1) / period + 1);
}

// A mount shows its hierarchy from the group `root` down, as a container's does.
void TightenAlong(const fs::path& group, const fs::path& root, fs::path folder,
                  CgroupLimits& limits) {
  const fs::path below = group.lexically_relative(root);
  if (below.empty() || *below.begin() == "..") return;
  Tighten(folder, limits);
  for (const fs::path& step : below) Tighten(folder /= step, limits);
}

}  // namespace

CgroupLimits CgroupLimits::Read(const fs::path& process) {
  const std::map<std::string, fs::path> groups = ReadGroups(process);
  CgroupLimits limits;
  std::ifstream mounts(process / "mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::pair<std::string, std::string> halves = absl::StrSplit(line, " - ");
    // The mount's root is its fourth field, and its folder the fifth. The file system has a type,
    // a source and options, which in version 1 name the controllers.
    const std::vector<std::string> mount = absl::StrSplit(halves.first, ' ');
    const std::vector<std::string> system = absl::StrSplit(halves.second, ' ');
    if (mount.size() < 5 || system.size() < 3 || !system[0].starts_with("cgroup")) continue;
    for (const std::string_view controller :
         absl::StrSplit(system[0] == "cgroup2" ? std::string() : system[2], ',')) {
      if (const auto group = groups.find(std::string(controller)); group != groups.end())
        TightenAlong(group->second, Unescaped(mount[3]), Unescaped(mount[4]), limits);
    }
  }
  return limits;
}

}  // namespace tributary
