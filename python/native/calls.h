#ifndef TRIBUTARY_PYTHON_NATIVE_CALLS_H_
#define TRIBUTARY_PYTHON_NATIVE_CALLS_H_

#include <cfenv>
#include <exception>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"

// What every call from Python into the engine goes through.
namespace tributary::python {

namespace nb = nanobind;

// Python gets this as one of the exceptions of tributary/_errors.py.
struct StatusError : std::exception {
  explicit StatusError(absl::Status failure) : status(std::move(failure)) {}

  absl::Status status;
};

inline void Checked(absl::Status status) {
  if (!status.ok()) throw StatusError(std::move(status));
}

template <typename T>
T Checked(absl::StatusOr<T> result) {
  Checked(result.status());
  return *std::move(result);
}

// Lets other Python threads run, and gives this one the default rounding and subnormal numbers. The
// engine's threads inherit those, so torch.set_flush_denormal cannot change a result.
class [[gnu::visibility("hidden")]] InEngine {
 public:
  InEngine() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  InEngine(const InEngine&) = delete;
  ~InEngine() { std::fesetenv(&callers_); }

 private:
  nb::gil_scoped_release release_;
  std::fenv_t callers_{};
};

// Runs `work`, which must not touch a Python object, and checks the status that it returns.
template <typename Work>
auto Unlocked(const Work& work) {
  const InEngine engine;
  return Checked(work());
}

// Bytes that are not UTF-8 become the replacement character.
inline nb::str ToText(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): The size is given.
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

// Each of these is defined in the file that is named after it.
void BindValues(nb::module_& module);
void BindDatasets(nb::module_& module);
void BindScripts(nb::module_& module);
void BindPrograms(nb::module_& module);
void BindRuns(nb::module_& module);
void BindServers(nb::module_& module);
void BindReports(nb::module_& module);

}  // namespace tributary::python

#endif  // TRIBUTARY_PYTHON_NATIVE_CALLS_H_
