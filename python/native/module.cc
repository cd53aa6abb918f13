#include <cstdlib>
#include <string>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/escaping.h"
#include "base/log.h"
#include "base/options.h"
#include "base/version.h"
#include "python/native/calls.h"

namespace tributary::python {
namespace {

// Spells an option as the keyword argument of tb.run.
std::string AsKeyword(std::string_view name, std::string_view value) {
  if (name == "output") return std::string(value);
  const std::string_view keyword = name == "set" ? "params" : name == "arg" ? "args" : name;
  const bool is_dict = keyword == "params" || keyword == "args" || keyword == "data";
  if (!is_dict || value.empty()) return absl::StrCat(keyword, "=", value);
  if (value.ends_with(".toml")) return absl::StrCat(keyword, "=\"", value, "\"");
  const std::pair<std::string_view, std::string_view> entry =
      absl::StrSplit(value, absl::MaxSplits('=', 1));
  return absl::StrCat(keyword, "={\"", entry.first,
                      "\": ", entry.second.empty() ? "..." : entry.second, "}");
}

void Raise(const absl::Status& status) {
  const char* const kind = status.code() == kRefused ? "Refused" : "Failed";
  const nb::object type = nb::module_::import_("tributary._errors").attr(kind);
  PyErr_SetObject(type.ptr(), ToText(WithoutControls(status.message())).ptr());
}

void Translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const StatusError& error) {
    Raise(error.status);
  } catch (const Error& error) {
    Raise(Refused(error.Render()));
  }
}

}  // namespace
}  // namespace tributary::python

NB_MODULE(_native, module) {
  namespace python = tributary::python;
  tributary::SetOptionSpeller(python::AsKeyword);
  // Events and exceptions say what the logs would. This Abseil is the package's own.
  tributary::SetLogLevel(tributary::LogLevel::kSilent);
  absl::InitializeLog();
  if (std::getenv("GRPC_VERBOSITY") == nullptr)
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  // Python does not promise to destroy every object before it exits.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::Translate);

  module.attr("VERSION") = static_cast<const char*>(tributary::kVersion);
  python::BindValues(module);
  python::BindDatasets(module);
  python::BindScripts(module);
  python::BindRuns(module);
  python::BindPrograms(module);
  python::BindServers(module);
  python::BindReports(module);
}
