#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/executors/cuda/double/settings.h"

using card_double::Setting;

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): nvrtc.h names it.
struct _nvrtcProgram {
  std::string source;
  std::map<std::string, std::string> headers;
  std::string log, image;
};

// The build names its own compiler.
#ifndef HOST_COMPILER
#define HOST_COMPILER "g++"
#endif

namespace {

namespace fs = std::filesystem;

constexpr char kModule[] = {
#embed "module.h"
    , 0};
constexpr char kBuiltIns[] = {
#embed "built_ins.h"
    , 0};

// The kernels get the sanitizers that the process has, even if those were only preloaded.
const char* Sanitizers() {
  return dlsym(RTLD_DEFAULT, "__asan_init") == nullptr
             ? ""
             : " -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all";
}

std::string Planted(const char* text) {
  const std::pair<std::string, std::string> change = absl::StrSplit(Setting("PLANT"), "=>");
  return change.first.empty() ? text : absl::StrReplaceAll(text, {{change.first, change.second}});
}

std::string Read(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void Write(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream(path) << text;
}

bool CompileForHost(_nvrtcProgram& program) {
  std::string folder = fs::temp_directory_path() / "kernel-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return false;
  const fs::path top = folder;
  for (const auto& [name, text] : program.headers) Write(top / name, text);
  Write(top / "tests/executors/cuda/double/module.h", kModule);
  Write(top / "kernel.cc", absl::StrCat(kBuiltIns, program.source, "\nTRIB_EXPORT_KERNEL\n"));
  // Products do most of the work, and the rest take longer to optimise than to run.
  const std::string command = absl::StrCat(
      "cd '", folder,
      "' && LD_PRELOAD= " HOST_COMPILER " kernel.cc -o kernel.so -std=c++17 -I. -nostdinc -w",
      absl::StrContains(program.source, "Multiply<") ? " -O2" : " -O1", Sanitizers(),
      " -march=native -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fno-gnu-unique"
      " -pipe -fPIC -shared -nostdlib -Wl,-Bsymbolic -lgcc 2> log");
  const bool is_compiled = std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  program.log = Read(top / "log");
  const std::string library = Read(top / "kernel.so");
  const size_t bytes = library.size();
  program.image = std::string(reinterpret_cast<const char*>(&bytes), sizeof(bytes)) + library;
  fs::remove_all(top);
  return is_compiled;
}

// The order of floating atomics varies from run to run, and so would the bits of a sum.
bool HasFloatingAtomic(const std::string& ptx) {
  const std::vector<std::string_view> words = absl::StrSplit(ptx, absl::ByAnyChar(" \t\n"));
  return std::ranges::any_of(words, [](std::string_view word) {
    return (word.starts_with("atom.") || word.starts_with("red.")) &&
           (absl::StrContains(word, ".f") || absl::StrContains(word, ".bf"));
  });
}

// Gives the real compiler what the double was given, but for the architecture.
bool CompileForCard(_nvrtcProgram& program, std::vector<const char*> options,
                    const char* architecture) {
  void* const real = dlopen(Setting("NVRTC").c_str(), RTLD_NOW);
  if (real == nullptr) {
    program.log = dlerror();
    return false;
  }
#define TRIB_REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(real, #name))
  std::vector<const char*> names, texts;
  for (const auto& [name, text] : program.headers) {
    names.push_back(name.c_str());
    texts.push_back(text.c_str());
  }
  std::ranges::replace_if(
      options, [](const char* option) { return absl::StartsWith(option, "-arch="); }, architecture);
  options.push_back("-Xptxas=-v");
  nvrtcProgram own = nullptr;
  TRIB_REAL(nvrtcCreateProgram)(&own, program.source.c_str(), "kernel.cu", std::ssize(names),
                                texts.data(), names.data());
  const nvrtcResult result =
      TRIB_REAL(nvrtcCompileProgram)(own, std::ssize(options), options.data());
  const auto fetch = [own](auto get_size, auto get) {
    size_t size = 0;
    get_size(own, &size);
    std::string text(size, '\0');
    if (size > 0) get(own, text.data());
    return text;
  };
  program.log = fetch(TRIB_REAL(nvrtcGetProgramLogSize), TRIB_REAL(nvrtcGetProgramLog));
  const std::string ptx = fetch(TRIB_REAL(nvrtcGetPTXSize), TRIB_REAL(nvrtcGetPTX));
  const std::string cubin = fetch(TRIB_REAL(nvrtcGetCUBINSize), TRIB_REAL(nvrtcGetCUBIN));
  TRIB_REAL(nvrtcDestroyProgram)(&own);
#undef TRIB_REAL
  const std::string before = program.log.substr(0, program.log.find(" bytes stack frame"));
  // A kernel that needs a stack has spilled its registers, or has not been inlined.
  std::ofstream(Setting("LOG"), std::ios::app)
      << absl::StrCat("stack ", before.substr(before.rfind(' ') + 1), "\n");
  if (HasFloatingAtomic(ptx)) program.log = "the kernel has a floating atomic operation";
  return result == NVRTC_SUCCESS && !ptx.empty() && !cubin.empty() && !HasFloatingAtomic(ptx);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// The product keeps compiled kernels by this version, which therefore follows the settings.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  const std::string all =
      absl::StrCat(kModule, kBuiltIns, Sanitizers(), Setting("PLANT"), Setting("NVRTC"));
  *major = 0;
  *minor = static_cast<int>(std::hash<std::string>()(all) % 1'000'000);
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) {
  return "the test double refuses the call";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int count, const char* const* texts, const char* const* names) {
  *program = new _nvrtcProgram{Planted(source)};
  for (int i = 0; i < count; ++i) (*program)->headers[names[i]] = Planted(texts[i]);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete std::exchange(*program, nullptr);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  for (const char* const architecture : {"-arch=sm_80", "-arch=sm_90"}) {
    if (!Setting("NVRTC").empty() &&
        !CompileForCard(*program, {options, options + count}, architecture))
      return NVRTC_ERROR_COMPILATION;
  }
  return CompileForHost(*program) ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  *size = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->image.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  std::ranges::copy(program->image, cubin);
  return NVRTC_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
