#include "launch/worker_command.h"

#include "absl/strings/str_cat.h"

namespace tributary {

std::vector<std::string> CommandOf(const LocalWorker& worker, const LocalPool& pool) {
  std::vector<std::string> words = {pool.program, "--server=" + worker.server, "--insecure",
                                    "--quiet", worker.name ? "--pool" : "--dealer"};
  words.push_back("--name=" + worker.name.value_or("dealer"));
  if (!worker.name) return words;
  words.insert(words.end(), {absl::StrCat("--threads=", pool.threads), "--one-job",
                             "--assets=" + worker.assets.string(), "--asset-cache=1000TB",
                             "--shared-data=" + pool.shared_data.string()});
  if (!pool.revealed.empty()) words.push_back("--out=" + pool.revealed.string());
  const DeviceOptions& device = pool.devices[worker.index];
  words.push_back("--device=" + device.device);
  if (device.lanes) words.push_back(absl::StrCat("--lanes=", *device.lanes));
  return words;
}

}  // namespace tributary
