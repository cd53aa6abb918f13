#include "compiler/compile.h"

#include <deque>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler/frontend/interpreter/computation.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/attributes.h"
#include "compiler/frontend/python/left_out.h"
#include "compiler/frontend/syntax/lexer.h"
#include "compiler/frontend/syntax/parser.h"
#include "compiler/mergeable/split.h"
#include "stdlib/modules.h"

namespace tributary {
namespace {

using frontend::Object;

Object ModuleOf(const std::string& name, const std::shared_ptr<frontend::Frame>& frame) {
  const auto find = [frame](const std::string& member) {
    const frontend::CellPtr* const cell = frame->Find(member);
    return cell ? (*cell)->value() : Object();
  };
  const auto names = [frame] {
    std::vector<std::string> all;
    for (const auto& [member, cell] : frame->cells) all.push_back(member);
    return all;
  };
  return frontend::Module{name, find, names};
}

class Compiler final : frontend::Interpreter::World {
 public:
  Compiler(std::filesystem::path folder, const CompileOptions& options)
      : folder_(std::move(folder)),
        parameters_(options.settings),
        builtins_(frontend::PythonBuiltins(options.print)),
        provided_(frontend::StandardModules()),
        in_(*this) {
    provided_.Add("tributary",
                  frontend::TributaryModule(parameters_, folder_, [this](const std::string& name) {
                    return ImportLibrary(name);
                  }));
  }

  Program Run(std::string_view source, const std::string& file) {
    // The whole library is imported first, since a module cannot run inside a function that is
    // being traced.
    for (const auto& [name, text] : StandardLibrary()) ImportLibrary(name);
    const syntax::Body& body = files_.emplace_back(syntax::Parse(source, file));
    const Object module = ModuleOf("the program", in_.RunModule(body));
    const auto find = [&](std::string_view name) {
      return FindAttribute(in_, module, std::string(name));
    };

    // The state's type is needed before any computation that takes it.
    std::optional<frontend::TracedComputation> initialize;
    std::optional<frontend::Annotation> state;
    if (const Object first = find(Program::kInitialize); first.As<frontend::Computation>()) {
      initialize = TraceComputation(in_, first);
      state = {initialize->type.result(), initialize->result};
    }

    std::vector<ir::Entry> entries;
    std::vector<Program::Declaration> declarations;
    for (const std::string& name : body.locals) {
      const Object value = find(name);
      const auto* computation = value.As<frontend::Computation>();
      if (computation == nullptr) continue;
      in_.RestartDraws();
      in_.phase().is_training = name != Program::kEvaluate;
      in_.phase().has_metrics = name == Program::kStep || name == Program::kEvaluate;
      const bool takes_state =
          state && (Program::IsEntryPoint(name) || FirstParameterIsState(value));
      const frontend::TracedComputation traced =
          name == Program::kInitialize
              ? *initialize
              : TraceComputation(in_, value,
                                 {takes_state ? &*state : nullptr, name == Program::kStep});
      declarations.push_back({name, traced.type});
      if (!Program::IsEntryPoint(name)) continue;
      entries.push_back(Located(computation->location,
                                [&] { return ir::Split(name, traced.parameters, traced.lambda); }));
      entry_location_ = computation->location;
    }
    std::vector<Program::Parameter> parameters = parameters_.Finish();
    return Located(parameters.empty() ? entry_location_ : Location(), [&] {
      return Program(std::move(entries), std::move(parameters), std::move(declarations));
    });
  }

 private:
  static bool FirstParameterIsState(const Object& computation) {
    const auto& parameters = frontend::FunctionOf(computation).definition->signature.parameters;
    return !parameters.empty() && parameters[0].name == "state";
  }

  Object FindBuiltin(const std::string& name) override { return builtins_.Find(name); }
  std::vector<std::string> BuiltinNames() override { return builtins_.names(); }

  Object Import(const std::string& path) override {
    const std::vector<std::string> parts = absl::StrSplit(path, '.');
    Object module = provided_.Find(parts[0]);
    if (!module.defined()) module = ImportFile(parts[0]);
    for (const std::string& part : std::span(parts).subspan(1)) {
      module = FindAttribute(in_, module, part);
      if (!module.As<frontend::Module>()) throw Error("import", "there is no module ", path);
    }
    return module;
  }

  Object ImportLibrary(const std::string& name) {
    Object& module = imported_["tributary." + name];
    if (module.defined()) return module;
    const std::string file = absl::StrCat(kLibraryFolder, name, ".py");
    return module = ModuleOf(
               "tributary." + name,
               in_.RunModule(files_.emplace_back(syntax::Parse(StandardLibrary().at(name), file))));
  }

  Object ImportFile(const std::string& name) {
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
                absl::StrJoin(provided_.names(), ", "), " and the files beside it");
    }
    if (in_.builder().in_scope()) throw Error("import", "import ", name, " at the top of the file");
    return known->second = ModuleOf(
               name, in_.RunModule(files_.emplace_back(syntax::Parse(*source, path.string()))));
  }

  const std::filesystem::path folder_;
  std::deque<syntax::Body> files_;
  frontend::Parameters parameters_;
  frontend::Namespace builtins_;
  frontend::Namespace provided_;
  frontend::Interpreter in_;
  std::map<std::string, Object> imported_;  // An entry is undefined while its file is running.
  Location entry_location_;
};

}  // namespace

absl::StatusOr<Program> Compile(std::string_view source, const std::filesystem::path& path,
                                const CompileOptions& options) {
  return Catch(kRefused,
               [&] { return Compiler(path.parent_path(), options).Run(source, path.string()); });
}

}  // namespace tributary
