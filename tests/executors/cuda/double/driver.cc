#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/executors/cuda/double/grid.h"
#include "tests/executors/cuda/double/settings.h"

using card_double::kCardBit;
using card_double::Setting;

using Work = std::vector<std::function<void()>>;

struct CUgraph_st {
  Work work;
};
struct CUgraphExec_st {
  Work work;
};
struct CUstream_st {
  Work queued;
  std::unique_ptr<CUgraph_st> captured;
};
struct CUfunc_st : card_double::Kernel {};

namespace {

constexpr unsigned kMostLanes = 65535, kMostThreads = 1024;
constexpr size_t kMostParameterBytes = 4096;

// By their first addresses, with their sizes.
using Ranges = std::map<CUdeviceptr, size_t>;

bool Holds(const Ranges& ranges, CUdeviceptr address, size_t bytes) {
  const auto after = ranges.upper_bound(address);
  return after != ranges.begin() &&
         address + bytes <= std::prev(after)->first + std::prev(after)->second;
}

struct Driver {
  void Log(const std::string& line) {
    if (log.is_open()) log << line << '\n' << std::flush;
  }

  std::recursive_mutex mutex;
  const int cards = std::stoi(Setting("CARDS", "1"));
  const size_t total = std::stoull(Setting("MEMORY", "8000000000"));
  const bool drops_synchronisations = Setting("PLANT") == "no sync";
  std::ofstream log{Setting("LOG"), std::ios::app};
  size_t used = 0;
  Ranges memory, pinned;
  // A leak checker cannot follow a card's addresses, and a card's stream lasts as long as the
  // process.
  std::set<void*> blocks;
  // The bytes of the arrays that the kernel now running has found.
  long long declared = 0;
  // As on a card, a kernel's fault makes every later call fail.
  bool is_broken = false;
};

Driver& TheDriver() {
  static Driver& driver = *new Driver;
  return driver;
}

thread_local int contexts = 0;
thread_local bool is_capturing = false;

void* OnHost(CUdeviceptr address) {
  return reinterpret_cast<void*>(address ^ kCardBit);  // NOLINT(performance-no-int-to-ptr)
}

// Runs a call that needs a context.
template <typename Call>
CUresult InContext(Call call) {
  Driver& driver = TheDriver();
  const std::scoped_lock lock(driver.mutex);
  if (contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  return driver.is_broken ? CUDA_ERROR_ILLEGAL_ADDRESS : call(driver);
}

// The same for a call that may not come while a graph is captured.
template <typename Call>
CUresult AtOnce(Call call) {
  return is_capturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : InContext(call);
}

CUresult Enqueue(CUstream stream, const std::string& log, std::function<void()> work) {
  return InContext([&](Driver& driver) {
    if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    if (!stream->captured) driver.Log(log);
    (stream->captured ? stream->captured->work : stream->queued).push_back(std::move(work));
    return CUDA_SUCCESS;
  });
}

// Pageable memory would make a copy wait, and could not be in a graph.
CUresult Copy(CUstream stream, CUdeviceptr card, const void* host, size_t bytes, bool is_upload) {
  return AtOnce([&](Driver& driver) {
    if (!Holds(driver.memory, card, bytes) ||
        !Holds(driver.pinned, reinterpret_cast<CUdeviceptr>(host), bytes)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    return Enqueue(stream, absl::StrCat(is_upload ? "upload " : "download ", bytes), [=] {
      is_upload ? std::memcpy(OnHost(card), host, bytes)
                : std::memcpy(const_cast<void*>(host), OnHost(card), bytes);
    });
  });
}

void Declare(unsigned long long address, long long bytes) {
  TheDriver().declared += bytes;
  if (!Holds(TheDriver().memory, address, bytes))
    throw std::runtime_error("an array is not within allocated memory");
}

// Reading a byte that nothing has written gives a NaN, or an index of -1.
void* Poisoned(size_t bytes) {
  return std::memset(::operator new(bytes, std::align_val_t{256}), 0xFF, bytes);
}

}  // namespace

extern "C" {

void* CardDoubleResolve(const void* address, size_t bytes) {
  const std::scoped_lock lock(TheDriver().mutex);
  const auto number = reinterpret_cast<CUdeviceptr>(address);
  return Holds(TheDriver().memory, number, bytes) ? OnHost(number) : nullptr;
}

bool CardDoubleEnqueue(void* stream, const std::string& log, std::function<void()> work) {
  return Enqueue(static_cast<CUstream>(stream), log, std::move(work)) == CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  return TheDriver().cards > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_NO_DEVICE         ? "no CUDA-capable device is detected"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "a kernel has failed"
                                                : "the test double refuses the call";
  return CUDA_SUCCESS;
}

// The real NVRTC asks the driver for its cache through this, and does without if it is refused.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = TheDriver().cards;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < TheDriver().cards ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::snprintf(name, length, "%s", Setting("NAME", "test double").c_str());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
           : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT   ? 1
                                                                     : 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = TheDriver().total;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(&TheDriver());
  TheDriver().Log(absl::StrCat("open ", device));
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts += context != nullptr;
  return context != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxPopCurrent(CUcontext* /*context*/) {
  if (contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  --contexts;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return InContext([&](Driver& driver) {
    *free = driver.total - driver.used;
    *total = driver.total;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return AtOnce([&](Driver& driver) {
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (bytes > driver.total - driver.used) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = reinterpret_cast<CUdeviceptr>(Poisoned(bytes)) | kCardBit;
    driver.memory[*address] = bytes;
    driver.blocks.insert(OnHost(*address));
    driver.used += bytes;
    driver.Log(absl::StrCat("allocate ", bytes));
    return CUDA_SUCCESS;
  });
}

// The manual does not promise that this waits for queued work, so it does not.
CUresult cuMemFree(CUdeviceptr address) {
  return AtOnce([&](Driver& driver) {
    const auto range = driver.memory.extract(address);
    if (range.empty()) return CUDA_ERROR_INVALID_VALUE;
    driver.used -= range.mapped();
    driver.Log(absl::StrCat("free ", range.mapped()));
    driver.blocks.erase(OnHost(address));
    ::operator delete(OnHost(address), std::align_val_t{256});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return AtOnce([&](Driver& driver) {
    driver.pinned[reinterpret_cast<CUdeviceptr>(*memory = Poisoned(bytes))] = bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Copy(stream, to, from, bytes, true);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(stream, from, to, bytes, false);
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return AtOnce([&](Driver& /*driver*/) {
    *stream = new CUstream_st;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return AtOnce([&](Driver& driver) {
    driver.Log("sync");
    if (driver.drops_synchronisations) return CUDA_SUCCESS;
    try {
      for (const std::function<void()>& work : std::exchange(stream->queued, {})) work();
    } catch (const std::runtime_error& error) {
      std::fprintf(stderr, "the test double of a card: %s\n", error.what());
      driver.is_broken = true;
    }
    return driver.is_broken ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
  });
}

// The double's NVRTC gives a shared library, behind its size.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return AtOnce([&](Driver& /*driver*/) {
    size_t bytes = 0;
    std::memcpy(&bytes, image, sizeof(bytes));
    std::string path = std::filesystem::temp_directory_path() / "kernel-XXXXXX";
    const int file = mkstemp(path.data());
    const bool is_written = write(file, static_cast<const char*>(image) + sizeof(bytes), bytes) > 0;
    *module = static_cast<CUmodule>(is_written ? dlopen(path.c_str(), RTLD_NOW) : nullptr);
    close(file);
    unlink(path.c_str());
    return *module != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (std::string_view(name) != "Run") return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{{static_cast<card_double::Module*>(dlsym(module, "card_module")),
                             *static_cast<const size_t*>(dlsym(module, "kParameterBytes")),
                             reinterpret_cast<void (*)(const void*)>(dlsym(module, "RunThread"))}};
  (*function)->module->declare = Declare;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned lanes, unsigned grid_depth,
                        unsigned threads, unsigned block_height, unsigned block_depth,
                        unsigned shared_bytes, CUstream stream, void** parameters, void** extra) {
  if (blocks == 0 || blocks > INT32_MAX || lanes == 0 || lanes > kMostLanes || threads == 0 ||
      threads > kMostThreads || grid_depth * block_height * block_depth != 1 || shared_bytes != 0 ||
      extra != nullptr || function->parameter_bytes > kMostParameterBytes) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const auto* const first = static_cast<const uint64_t*>(parameters[0]);
  return Enqueue(stream, absl::StrCat("launch ", lanes),
                 [=, words = std::vector(first, first + function->parameter_bytes / 8)] {
                   card_double::RunGrid(*function, {blocks, lanes}, threads, words.data());
                   TheDriver().Log(absl::StrCat("kernel ", std::exchange(TheDriver().declared, 0)));
                 });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return AtOnce([&](Driver& /*driver*/) {
    stream->captured = std::make_unique<CUgraph_st>();
    is_capturing = true;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  if (!std::exchange(is_capturing, false)) return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  if (card_double::Setting("PLANT") == "no graphs") {
    stream->captured.reset();
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  }
  *graph = stream->captured.release();
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return AtOnce([&](Driver& /*driver*/) {
    *executable = new CUgraphExec_st{graph->work};
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return Enqueue(stream, absl::StrCat("graph ", executable->work.size()), [all = executable->work] {
    for (const std::function<void()>& work : all) work();
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete executable;
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}
