#include "compiler/script/evaluate.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "compiler/frontend/python/methods.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/script/replay.h"
#include "tensor/ragged/kind.h"

namespace tributary::script {
namespace {

using frontend::Layout;
using frontend::Object;
using Kind = Outcome::Kind;

bool IsKnown(const Tensor& array) {
  if (array.spec().ragged_depth == 0) return array.is_dense();
  const auto* stored = array.kind<ragged::Stored>();
  return stored != nullptr && IsKnown(stored->rows.values) && IsKnown(stored->rows.offsets);
}

std::string Declaration(const Object& value) {
  if (const auto* function = value.As<frontend::Function>())
    return "the function " + function->definition->signature.ToString();
  const auto* builtin = value.As<frontend::Builtin>();
  return builtin ? "the function " + builtin->signature.ToString() : Describe(value);
}

// Turns the interpreter's values into outcomes.
class Reader {
 public:
  explicit Reader(const Replay& replay) : scopes_(replay.scopes) {
    for (ValueId id = 0; id < std::ssize(replay.values); ++id)
      own_.try_emplace(replay.values[id].identity(), id);
  }

  Outcome Read(const Object& value) const {
    const frontend::NestingGuard guard;
    if (value.As<frontend::None>()) return {};
    if (const auto* text = value.As<frontend::Str>()) return {Kind::kText, {}, text->text};
    if (const auto* array = value.As<Tensor>()) {
      return IsKnown(*array) ? Outcome{Kind::kArray, *array}
                             : Outcome{Kind::kRunTime, {}, Describe(value)};
    }
    if (const frontend::Entries* const entries = EntriesOf(value))
      return {
          .kind = Kind::kDict, .items = ReadAll(entries->values), .keys = ReadAll(entries->keys)};
    if (value.As<frontend::List>()) return {.kind = Kind::kList, .items = ReadAll(*ItemsOf(value))};
    if (const auto* tuple = value.As<frontend::Tuple>()) {
      const std::optional<ValueId> type = Find(tuple->record_class);
      // A NamedTuple of the library has methods, so it stays in the compiler.
      if (!tuple->record_class.defined() || (type && IsOfScript(tuple->record_class)))
        return {.kind = Kind::kTuple, .items = ReadAll(tuple->items), .own = type};
    }
    Outcome outcome = ReadOpaque(value);
    outcome.own = Find(value);
    return outcome;
  }

  Outcome Read(const Layout& layout) const {
    Outcome outcome{.kind = KindOf(layout.kind),
                    .keys = ReadAll(layout.keys),
                    .own = Find(layout.record_class)};
    for (const Layout& child : layout.children) outcome.items.push_back(Read(child));
    return outcome;
  }

 private:
  static Kind KindOf(Layout::Kind kind) {
    constexpr std::array kKinds = {Kind::kArray, Kind::kNone, Kind::kTuple,
                                   Kind::kList,  Kind::kDict, Kind::kPlaced};
    return kKinds[static_cast<size_t>(kind)];
  }

  static Outcome ReadOpaque(const Object& value) {
    if (const auto* op = value.As<frontend::OpFunction>())
      return {Kind::kOp, {}, op->op->signature.name};
    if (const auto* type = value.As<frontend::Annotation>())
      return {Kind::kType, {}, type->type.ToString()};
    if (const auto* computation = value.As<frontend::Computation>()) {
      Outcome outcome{Kind::kComputation};
      // A mergeable computation has the parameters of its first part.
      while (const auto* first = computation->parts[0].As<frontend::Computation>())
        computation = first;
      const auto* function = computation->parts[0].As<frontend::Function>();
      for (const Signature::Parameter& parameter : function->definition->signature.parameters)
        outcome.keys.push_back({Kind::kText, {}, parameter.name});
      return outcome;
    }
    const auto* module = value.As<frontend::Module>();
    if (module == nullptr) return {Kind::kOther, {}, Declaration(value)};
    Outcome outcome{Kind::kModule, {}, module->name};
    for (std::string& name : module->names())
      outcome.keys.push_back({Kind::kText, {}, std::move(name)});
    return outcome;
  }

  std::vector<Outcome> ReadAll(const frontend::Objects& values) const {
    std::vector<Outcome> all;
    all.reserve(values.size());
    for (const Object& value : values) all.push_back(Read(value));
    return all;
  }

  std::optional<ValueId> Find(const Object& value) const {
    const auto found = own_.find(value.identity());
    return found == own_.end() ? std::nullopt : std::optional(found->second);
  }

  bool IsOfScript(const Object& record_class) const {
    return std::ranges::count(scopes_, record_class.As<frontend::RecordClass>()->members) > 0;
  }

  const std::vector<std::shared_ptr<frontend::Frame>>& scopes_;
  absl::flat_hash_map<const void*, ValueId> own_;
};

frontend::CellPtr ContentsOf(const Object& value) {
  if (const auto* list = value.As<frontend::List>()) return list->cell;
  return value.As<frontend::Dict>() ? value.As<frontend::Dict>()->cell : nullptr;
}

void NoteChanges(const Replay& replay, const Reader& reader, frontend::Changes changes,
                 Evaluation& evaluation) {
  for (VariableId id = 0; id < std::ssize(replay.variables); ++id) {
    const frontend::CellPtr& cell = replay.variables[id].cell;
    if (changes.erase(cell) > 0) evaluation.variables.emplace_back(id, reader.Read(cell->value()));
  }
  for (ValueId id = 0; id < std::ssize(replay.values); ++id) {
    const frontend::CellPtr cell = ContentsOf(replay.values[id]);
    if (cell && changes.erase(cell) > 0)
      evaluation.containers.emplace_back(id, reader.Read(replay.values[id]));
  }
  evaluation.has_effect = !changes.empty();
}

Evaluation EvaluateLastStep(const Script& script, Replay& replay) {
  const std::span<const Script::Step> steps = script.steps();
  for (const Script::Step& step : steps.first(steps.size() - 1)) step(replay);
  const Reader reader(replay);
  frontend::Store& store = replay.in.store();
  Evaluation evaluation;
  frontend::Changes changes;
  {
    const frontend::Store::Region region(store);
    const frontend::Store::Reads reads(store);
    steps.back()(replay);
    evaluation.has_read_variables = std::ranges::any_of(
        replay.variables,
        [&](const auto& variable) { return reads.cells().contains(variable.cell); });
    changes = region.changes();
  }
  store.Apply(changes);
  evaluation.result = reader.Read(replay.values.back());
  if (!changes.empty()) NoteChanges(replay, reader, std::move(changes), evaluation);
  return evaluation;
}

}  // namespace

absl::StatusOr<Evaluation> Evaluate(const Script& script, const std::filesystem::path& folder,
                                    const CompileOptions& options) {
  if (script.steps().empty()) return Refused("the script has no step");
  return Catch(kRefused, [&] {
    InferredRows rows(options.rows);
    Replay::Syntax syntax;
    Workspace workspace(folder, options, rows);
    if (script.has_functions()) workspace.ImportWholeLibrary();
    Replay replay(workspace, syntax);
    Evaluation evaluation = EvaluateLastStep(script, replay);
    evaluation.parameters = workspace.parameters().names();
    return evaluation;
  });
}

absl::StatusOr<CompiledScript> Compile(const Script& script, const NamedValues& computations,
                                       const std::filesystem::path& folder,
                                       const CompileOptions& options) {
  return Catch(kRefused, [&] {
    Replay::Syntax syntax;
    std::map<std::string, Outcome> layouts;
    Program program = Workspace::Compile(folder, options, [&](Workspace& workspace) {
      Replay replay(workspace, syntax);
      for (const Script::Step& step : script.steps()) step(replay);
      Workspace::NamedValues values;
      for (const auto& [name, id] : computations) values.emplace_back(name, replay.values.at(id));
      Program linked = workspace.Link(values);
      const Reader reader(replay);
      for (const auto& [name, layout] : workspace.results()) layouts[name] = reader.Read(layout);
      return linked;
    });
    return CompiledScript{std::move(program), std::move(layouts)};
  });
}

std::vector<std::string> ArrayMethods() { return frontend::MethodsOf(Tensor(0))->names(); }

}  // namespace tributary::script
