#include "executors/cuda/driver/kernel_cache.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/ordered_fold.h"
#include "base/sha256.h"
#include "executors/cuda/driver/kernel_headers.h"
#include "executors/cuda/driver/libraries.h"

namespace tributary::cuda {
namespace {

// A stored kernel starts with the digest of the rest, since the driver trusts what it is given.
constexpr size_t kDigestLength = 64;

std::filesystem::path UserCacheFolder() {
  const std::string_view given = absl::NullSafeStringView(std::getenv("XDG_CACHE_HOME"));
  const std::string_view home = absl::NullSafeStringView(std::getenv("HOME"));
  if (given.empty() && home.empty()) return {};
  return (given.empty() ? std::filesystem::path(home) / ".cache" : given) / "tributary/kernels";
}

}  // namespace

// Without contraction, a result's bits do not depend on which ops are fused.
KernelCache::KernelCache(const Stream& stream, int architecture)
    : stream_(stream),
      options_{absl::StrCat("-arch=sm_", architecture), "-std=c++17", "-default-device",
               "-fmad=false"},
      folder_(UserCacheFolder()) {
  absl::Cord all(absl::StrJoin(options_, " ") + (*Libraries::Get())->nvrtc_version);
  for (const KernelHeader& header : KernelHeaders()) all.Append(header.text);
  version_ = Sha256(all);
}

std::filesystem::path KernelCache::PathOf(std::string_view key) const {
  return folder_.empty() ? folder_ : folder_ / Sha256(absl::Cord(absl::StrCat(version_, key)));
}

std::string KernelCache::Compile(const std::string& source) const {
  constexpr const char* kAction = "compile a kernel";
  const Libraries& api = **Libraries::Get();
  std::vector<const char*> names, texts, options;
  for (const KernelHeader& header : KernelHeaders()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  options.reserve(options_.size());
  for (const std::string& option : options_) options.push_back(option.c_str());
  nvrtcProgram program = nullptr;
  api.Check(api.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", std::ssize(names),
                                   texts.data(), names.data()),
            kAction);
  const absl::Cleanup destroy = [&] { api.nvrtcDestroyProgram(&program); };
  size_t size = 0;
  if (api.nvrtcCompileProgram(program, std::ssize(options), options.data()) != NVRTC_SUCCESS) {
    api.Check(api.nvrtcGetProgramLogSize(program, &size), kAction);
    std::vector<char> log(size + 1);
    api.Check(api.nvrtcGetProgramLog(program, log.data()), kAction);
    throw Error("device", "NVRTC ", api.nvrtc_version, " cannot compile a kernel with ",
                options_[0], ": ", log.data());
  }
  api.Check(api.nvrtcGetCUBINSize(program, &size), kAction);
  std::string cubin(size, '\0');
  api.Check(api.nvrtcGetCUBIN(program, cubin.data()), kAction);
  return cubin;
}

// The folder only saves time, so nothing that goes wrong with it is a failure.
std::string KernelCache::ReadOrCompile(const std::string& source) const {
  const std::filesystem::path path = PathOf(source);
  const std::string stored = ReadFile(path).value_or("");
  std::string cubin = stored.substr(std::min(kDigestLength, stored.size()));
  if (stored.starts_with(Sha256(absl::Cord(cubin)))) return cubin;
  cubin = Compile(source);
  if (!path.empty() && MakeFolder(folder_).ok())
    WriteFile(path, absl::Cord(Sha256(absl::Cord(cubin)) + cubin)).IgnoreError();
  return cubin;
}

std::vector<Stream::Function> KernelCache::Load(std::span<const std::string_view> sources) {
  std::set<std::string_view> distinct;
  for (const std::string_view source : sources) {
    if (!source.empty() && !loaded_.contains(source)) distinct.insert(source);
  }
  if (!distinct.empty()) {
    const std::vector<std::string> missing(distinct.begin(), distinct.end());
    std::vector<std::string> cubins;
    // This thread compiles too.
    ThreadPool helpers(
        std::clamp<int>(std::ssize(missing) - 1, 1, std::max(AllowedCores() - 1, 1)));
    OrderedFold(
        helpers, std::ssize(missing), [&](int64_t i) { return ReadOrCompile(missing[i]); },
        [&](int64_t /*i*/, std::string cubin) { cubins.push_back(std::move(cubin)); });
    for (size_t i = 0; i < missing.size(); ++i)
      loaded_.emplace(missing[i], stream_.Load(cubins[i]));
  }
  std::vector<Stream::Function> functions;
  for (const std::string_view source : sources)
    functions.push_back(source.empty() ? nullptr : loaded_.at(source));
  return functions;
}

}  // namespace tributary::cuda
