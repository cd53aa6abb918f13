#include "executors/cuda/driver/libraries.h"

#include <dlfcn.h>

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"

// The second step sees the name that the header has put in place of the first.
#define TRIB_TEXT_OF(name) #name
#define TRIB_FIND(name) Find(library, TRIB_TEXT_OF(name), all.name);

namespace tributary::cuda {
namespace {

constexpr int kOldestCuda = 12, kNewestCuda = 13;

template <typename Function>
void Find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function != nullptr) return;
  throw Error("device", "CUDA's libraries here are too old: ", dlerror())
      .Help("install a driver for CUDA ", kOldestCuda, " or later");
}

// Returns the major version of CUDA that the driver supports.
int StartDriver(Libraries& all) {
  const std::string otherwise = ", or use the processor with " + Option("device", "cpu");
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) {
    throw Error("device", "NVIDIA's driver is not installed here: ", dlerror())
        .Help("install it, or give this container the GPU", otherwise);
  }
  TRIB_DRIVER_FUNCTIONS(TRIB_FIND)
  if (const CUresult started = all.cuInit(0); started != CUDA_SUCCESS) {
    const char* cause = nullptr;
    all.cuGetErrorString(started, &cause);
    throw Error("device", "NVIDIA's driver has no card to offer: ",
                cause != nullptr ? cause : absl::StrCat("error ", started))
        .Help("check that nvidia-smi lists one and that CUDA_VISIBLE_DEVICES does not hide it",
              otherwise);
  }
  int version = 0;
  all.Check(all.cuDriverGetVersion(&version), "ask for the driver's version");
  all.driver_version = absl::StrCat(version / 1000, ".", version % 1000 / 10);
  if (version / 1000 >= kOldestCuda) return version / 1000;
  throw Error("device", "NVIDIA's driver is too old: it supports CUDA ", all.driver_version)
      .Help("install a driver for CUDA ", kOldestCuda, " or later", otherwise);
}

// A driver runs code from the libraries of its own major version, and from older ones.
void* OpenBeside(const char* name, int driver) {
  const int newest = std::min(driver, kNewestCuda);
  std::string cause;
  for (int version = newest; version >= kOldestCuda; --version) {
    for (const char* const folder : {"", "/usr/local/cuda/lib64/"}) {
      const std::string path = absl::StrCat(folder, name, ".so.", version);
      if (void* const library = dlopen(path.c_str(), RTLD_NOW)) return library;
      if (cause.empty()) cause = dlerror();
    }
  }
  throw Error("device", "one of CUDA's libraries is not installed here: ", cause)
      .Help("pip install 'tributary-fl[", newest == kNewestCuda ? "cuda" : "cuda12",
            "]', or add the folder of the libraries of CUDA ", newest, " to LD_LIBRARY_PATH");
}

void OpenNvrtc(Libraries& all, int driver) {
  void* const library = OpenBeside("libnvrtc", driver);
  TRIB_NVRTC_FUNCTIONS(TRIB_FIND)
  int major = 0, minor = 0;
  all.Check(all.nvrtcVersion(&major, &minor), "ask for NVRTC's version");
  all.nvrtc_version = absl::StrCat(major, ".", minor);
  // NVRTC opens this by its name alone, and so might not find the one in its own folder.
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(all.nvrtcVersion), &found);
  const std::string builtins = "libnvrtc-builtins.so." + all.nvrtc_version;
  dlopen(std::filesystem::path(found.dli_fname).replace_filename(builtins).c_str(), RTLD_NOW);
}

void OpenCublas(Libraries& all, int driver) {
  void* const library = OpenBeside("libcublas", driver);
  TRIB_CUBLAS_FUNCTIONS(TRIB_FIND)
  TRIB_FIND(cublasGemmStridedBatchedEx)
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int number = 0;
    all.Check(all.cublasGetProperty(part, &number), "ask for cuBLAS's version");
    absl::StrAppend(&all.cublas_version, part == MAJOR_VERSION ? "" : ".", number);
  }
}

}  // namespace

absl::StatusOr<const Libraries*> Libraries::Get() {
  static constinit absl::Mutex mutex(absl::kConstInit);
  static const Libraries* opened = nullptr;
  const absl::MutexLock lock(mutex);
  if (opened != nullptr) return opened;
  auto all = std::make_unique<Libraries>();
  TRIB_RETURN_IF_ERROR(Catch(kRefused, [&] {
    const int driver = StartDriver(*all);
    OpenNvrtc(*all, driver);
    OpenCublas(*all, driver);
  }));
  return opened = all.release();
}

void Libraries::Check(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  cuGetErrorString(result, &cause);
  throw Error("device", "the GPU cannot ", action, ": ", cause != nullptr ? cause : "unknown error",
              " (", result, ")");
}

void Libraries::Check(nvrtcResult result, const char* action) const {
  if (result != NVRTC_SUCCESS)
    throw Error("device", "NVRTC cannot ", action, ": ", nvrtcGetErrorString(result));
}

void Libraries::Check(cublasStatus_t result, const char* action) const {
  if (result != CUBLAS_STATUS_SUCCESS)
    throw Error("device", "cuBLAS cannot ", action, ": ", cublasGetStatusString(result));
}

}  // namespace tributary::cuda
