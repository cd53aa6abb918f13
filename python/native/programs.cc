#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "compiler/explain.h"
#include "compiler/source/source.h"
#include "data/formats/safetensors.h"
#include "executors/joint/forecast.h"
#include "executors/json.h"
#include "launch/program_file.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/native/compiled.h"
#include "python/native/inbox.h"
#include "python/native/values.h"
#include "runtime/job/server_state.h"

namespace tributary::python {
namespace {

const Program& ProgramOf(const Compiled& compiled) { return compiled.executable->program(); }

absl::StatusOr<Compiled> Load(const std::filesystem::path& path, const CompileOptions& options) {
  TRIB_ASSIGN_OR_RETURN(LoadedProgram loaded, LoadProgram(path, options));
  TRIB_ASSIGN_OR_RETURN(auto executable, Executable::Create(std::move(loaded.program)));
  return Compiled{std::move(executable), std::move(loaded.settings)};
}

// The parameters that a caller gives, for each entry point.
nb::dict Parameters(const Compiled& compiled) {
  nb::dict all;
  for (const ir::Entry& entry : ProgramOf(compiled).entries()) {
    nb::dict own;
    all[ToText(entry.name())] = own;
    for (const auto& [name, pattern] :
         std::span(entry.parameters()).subspan(TakesState(entry) ? 1 : 0))
      own[ToText(name)] = nb::cast(pattern.type(), nb::rv_policy::copy);
  }
  return all;
}

std::map<std::string, std::string> Declarations(const Compiled& compiled) {
  std::map<std::string, std::string> all;
  for (const auto& [name, type] : ProgramOf(compiled).computations()) all[name] = type.ToString();
  return all;
}

Compiled WithoutEvaluate(const Compiled& compiled) {
  const Program& program = ProgramOf(compiled);
  std::vector<ir::Entry> entries;
  std::ranges::copy_if(program.entries(), std::back_inserter(entries),
                       [](const ir::Entry& entry) { return entry.name() != Program::kEvaluate; });
  Program rest(std::move(entries), program.parameters(), program.computations(),
               program.declares_cells());
  return {Unlocked([&] { return Executable::Create(std::move(rest)); }), compiled.settings};
}

TypedValue DecodeState(const Compiled& compiled, const nb::bytes& file) {
  if (!ProgramOf(compiled).is_process()) throw Error("value", "a main has no state");
  ServerState state(ProgramOf(compiled));
  const std::string_view bytes(file.c_str(), file.size());
  Unlocked([&] { return state.Decode(absl::Cord(bytes)); });
  return state.typed();
}

TypedValue DecodeResult(const Compiled& compiled, const std::string& line) {
  const ir::Entry* const main = ProgramOf(compiled).Find(Program::kMain);
  if (main == nullptr) throw Error("value", "a process has no result of a main");
  const ir::Type& type = main->result().type();
  return {type, Unlocked([&] { return ResultFromJson(line, type); })};
}

nb::dict DecodeTensors(const nb::bytes& file) {
  nb::dict named;
  for (auto& [name, tensor] : Checked(DecodeSafetensors({file.c_str(), file.size()})))
    named[ToText(name)] = ToPython(std::move(tensor));
  return named;
}

}  // namespace

void BindPrograms(nb::module_& module) {
  nb::class_<Compiled>(module, "Program")
      .def_static("load",
                  [](const std::filesystem::path& path, const Settings& settings,
                     const Catalog& data, Inbox& inbox) {
                    return Unlocked(
                        [&] { return Load(path, {settings, inbox.events().print, RowsIn(data)}); });
                  })
      .def_prop_ro("digest", [](const Compiled& compiled) { return Digest(ProgramOf(compiled)); })
      .def_prop_ro("is_process",
                   [](const Compiled& compiled) { return ProgramOf(compiled).is_process(); })
      .def_prop_ro(
          "has_client_state",
          [](const Compiled& compiled) { return compiled.executable->client_state().has_value(); })
      .def_prop_ro("parameters", Parameters)
      .def_prop_ro("declarations", Declarations)
      .def("explain",
           [](const Compiled& compiled) {
             return ToText(Explain(ProgramOf(compiled), ForecastTraffic));
           })
      .def("source",
           [](const Compiled& compiled) {
             return ToText(Unlocked([&] { return ToSource(ProgramOf(compiled)); }));
           })
      .def("save",
           [](const Compiled& compiled, const std::filesystem::path& path) {
             Unlocked([&] { return SaveProgram(ProgramOf(compiled), path); });
           })
      .def("without_evaluate", WithoutEvaluate)
      .def("decode_state", DecodeState)
      .def("decode_result", DecodeResult);
  module.def("decode_tensors", DecodeTensors);
}

}  // namespace tributary::python
