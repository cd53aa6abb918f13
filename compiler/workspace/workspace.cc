#include "compiler/workspace/workspace.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler/encoding.h"
#include "compiler/frontend/interpreter/computation.h"
#include "compiler/frontend/python/attributes.h"
#include "compiler/frontend/python/left_out.h"
#include "compiler/frontend/syntax/parser.h"
#include "compiler/mergeable/split.h"
#include "stdlib/modules.h"

namespace tributary {
namespace {

using frontend::Object;

bool FirstParameterIsState(const Object& computation) {
  const auto& parameters = frontend::FunctionOf(computation).definition->signature.parameters;
  return !parameters.empty() && parameters[0].name == "state";
}

}  // namespace

Object ModuleOf(const std::string& name, const std::shared_ptr<frontend::Frame>& frame,
                const Object& otherwise) {
  const auto find = [frame, otherwise](const std::string& member) {
    const frontend::CellPtr* const cell = frame->Find(member);
    return cell ? (*cell)->value() : otherwise;
  };
  const auto names = [frame] {
    std::vector<std::string> all;
    for (const auto& [member, cell] : frame->cells) all.push_back(member);
    return all;
  };
  return frontend::Module{name, find, names};
}

Workspace::Workspace(std::filesystem::path folder, const CompileOptions& options,
                     InferredRows& rows)
    : folder_(std::move(folder)),
      options_(options),
      rows_(rows),
      parameters_(options.settings),
      in_(*this) {}

Program Workspace::Compile(const std::filesystem::path& folder, const CompileOptions& options,
                           absl::FunctionRef<Program(Workspace&)> pass) {
  InferredRows rows(options.rows);
  const auto run = [&](const CompileOptions& with) {
    Workspace workspace(folder, with, rows);
    workspace.ImportWholeLibrary();
    return pass(workspace);
  };
  Program whole = [&] {
    try {
      return run(options);
    } catch (Error& error) {
      const std::vector<std::string> texts = rows.TextFieldsRead();
      if (texts.empty() || error.code() != "type" || !absl::StrContains(error.what(), "string"))
        throw;
      throw std::move(error).Help("the dataset has text in '", absl::StrJoin(texts, "', '"),
                                  "'; if you declare a numeric type for that, a run names the "
                                  "first cell that is no number");
    }
  }();
  const auto again = [&] {
    return Catch(kRefused, [&] { return run({.settings = options.settings}); });
  };
  rows.CheckTwins([&] { return again().ok(); });
  if (!rows.Narrow()) return StoreLargeConstants(std::move(whole));
  // The program may need a field that it never reads, as one that only replaces it does.
  return StoreLargeConstants(again().value_or(std::move(whole)));
}

void Workspace::ImportWholeLibrary() {
  for (const auto& [name, text] : StandardLibrary()) ImportLibrary(name);
}

Workspace::NamedValues Workspace::RunFile(std::string_view source, const std::string& file) {
  const syntax::Body& body = files_.emplace_back(syntax::Parse(source, file));
  const std::shared_ptr<frontend::Frame> frame = in_.RunModule(body);
  NamedValues values;
  for (const std::string& name : body.locals)
    values.emplace_back(name, (*frame->Find(name))->value());
  return values;
}

Program Workspace::Link(const NamedValues& values) {
  // The state's type is needed before any computation that takes it.
  std::optional<frontend::TracedComputation> initialize;
  std::optional<frontend::Annotation> state;
  for (const auto& [name, value] : values) {
    if (name != Program::kInitialize || !value.As<frontend::Computation>()) continue;
    initialize = TraceComputation(in_, value);
    state = {initialize->type.result(), initialize->result};
  }

  std::vector<ir::Entry> entries;
  std::vector<Program::Declaration> declarations;
  Location last_entry;
  for (const auto& [name, value] : values) {
    const auto* computation = value.As<frontend::Computation>();
    if (computation == nullptr) continue;
    const auto draws = in_.WithNewDraws();
    in_.phase().is_training = name != Program::kEvaluate;
    in_.phase().has_metrics = name == Program::kStep || name == Program::kEvaluate;
    const bool takes_state = state && (Program::IsEntryPoint(name) || FirstParameterIsState(value));
    const frontend::TracedComputation traced =
        name == Program::kInitialize && initialize
            ? *initialize
            : TraceComputation(in_, value,
                               {takes_state ? &*state : nullptr, name == Program::kStep});
    declarations.push_back({name, traced.type});
    results_[name] = traced.result;
    if (!Program::IsEntryPoint(name)) continue;
    entries.push_back(Located(computation->location,
                              [&] { return ir::Split(name, traced.parameters, traced.lambda); }));
    last_entry = computation->location;
  }
  std::vector<Program::Parameter> parameters = parameters_.Finish();
  return Located(parameters.empty() ? last_entry : Location(), [&] {
    return Program(std::move(entries), std::move(parameters), std::move(declarations));
  });
}

const frontend::Namespace& Workspace::Builtins() {
  return builtins_ ? *builtins_ : builtins_.emplace(frontend::PythonBuiltins(options_.print));
}

const frontend::Namespace& Workspace::Provided() {
  if (provided_) return *provided_;
  frontend::Namespace& modules = provided_.emplace(frontend::StandardModules());
  const auto library = [this](const std::string& name) { return ImportLibrary(name); };
  modules.Add("tributary", frontend::TributaryModule(parameters_, folder_, library));
  return modules;
}

Object Workspace::FindBuiltin(const std::string& name) { return Builtins().Find(name); }

void Workspace::Notice(const std::string& text) {
  if (options_.print && notices_.insert(text).second) options_.print("note: " + text);
}

Object Workspace::RowsOf(const std::string& dataset, std::optional<DType> floats) {
  Object& known = row_classes_[{dataset, floats}];
  return known.defined() ? known : known = rows_.MakeClass(dataset, floats);
}

Object Workspace::Import(const std::string& path) {
  const std::vector<std::string> parts = absl::StrSplit(path, '.');
  Object module = Provided().Find(parts[0]);
  if (!module.defined()) module = ImportFile(parts[0]);
  for (const std::string& part : std::span(parts).subspan(1)) {
    module = FindAttribute(in_, module, part);
    if (!module.As<frontend::Module>()) throw Error("import", "there is no module ", path);
  }
  return module;
}

Object Workspace::ImportLibrary(const std::string& name) {
  Object& module = imported_["tributary." + name];
  if (module.defined()) return module;
  const std::string file = absl::StrCat(kLibraryFolder, name, ".py");
  return module = ModuleOf(
             "tributary." + name,
             in_.RunModule(files_.emplace_back(syntax::Parse(StandardLibrary().at(name), file))));
}

Object Workspace::ImportFile(const std::string& name) {
  const auto [known, is_new] = imported_.try_emplace(name);
  if (!is_new && !known->second.defined())
    throw Error("import", name, " imports itself, directly or not");
  if (!is_new) return known->second;
  const std::filesystem::path path = folder_ / (name + ".py");
  const absl::StatusOr<std::string> source = ReadFile(path, syntax::kMaxSourceBytes);
  if (!source.ok() || in_.builder().in_scope()) imported_.erase(known);
  if (!source.ok()) {
    throw Error("import", "there is no module ", name, ": ", source.status().message())
        .Help(frontend::HelpForImport(name), "a program can import ",
              absl::StrJoin(Provided().names(), ", "), " and the files beside it");
  }
  if (in_.builder().in_scope()) throw Error("import", "import ", name, " at the top of the file");
  return known->second = ModuleOf(
             name, in_.RunModule(files_.emplace_back(syntax::Parse(*source, path.string()))));
}

}  // namespace tributary
