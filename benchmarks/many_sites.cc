// Runs many sites in one process, each with its own certificate and connection, until it is killed.
//
//   many_sites ADDRESS AUTHORITY FOLDER FIRST COUNT DATA

#include <malloc.h>

#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/error.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "secure/identity/authority.h"
#include "secure/identity/credentials.h"
#include "site/worker.h"

namespace tributary {
namespace {

absl::Status RunSites(std::span<char*> words) {
  int first = 0, count = 0;
  if (words.size() != 6 || !absl::SimpleAtoi(words[3], &first) ||
      !absl::SimpleAtoi(words[4], &count)) {
    return Refused("usage: many_sites ADDRESS AUTHORITY FOLDER FIRST COUNT DATA");
  }
  SetLogLevel(LogLevel::kSilent);
  // A site that had a process to itself would keep the pages of one round for the next.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, INT32_MAX);
  mallopt(M_ARENA_MAX, 1);
  TRIB_ASSIGN_OR_RETURN(const Catalog catalog, Catalog::FromFlags({words[5]}, ""));
  std::vector<WorkerOptions> sites;
  for (int number = first; number < first + count; ++number) {
    const std::string name = absl::StrFormat("site-%05d", number);
    const std::filesystem::path tls = std::filesystem::path(words[2]) / name;
    TRIB_RETURN_IF_ERROR(RequestCertificate(tls, name, Role::kWorker).status());
    const Signing signing{tls / Credentials::kRequestFile, name, Role::kWorker,
                          absl::Hours(24 * 365), tls};
    TRIB_RETURN_IF_ERROR(SignRequest(words[1], signing).status());
    sites.push_back({.server = {words[0], tls}, .name = name, .catalog = catalog});
  }
  std::vector<std::jthread> threads;
  threads.reserve(sites.size());
  for (const WorkerOptions& site : sites)
    threads.emplace_back([&site] { std::cerr << RunWorker(site, {}).ToString() + "\n"; });
  return absl::OkStatus();
}

}  // namespace
}  // namespace tributary

int main(int argc, char** argv) {
  std::cerr << tributary::RunSites(std::span(argv, argc).subspan(1)).message() << "\n";
  return 1;
}
