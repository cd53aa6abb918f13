#include <array>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "compiler/onnx/model.h"
#include "compiler/script/evaluate.h"
#include "launch/output_file.h"
#include "launch/program_file.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "python/native/compiled.h"
#include "python/native/inbox.h"
#include "python/native/values.h"

namespace tributary::python {
namespace {

namespace fs = std::filesystem;
using script::Outcome;
using script::Script;

struct SharedModel {
  std::shared_ptr<const models::Model> model;
};

nb::object NumberToPython(const Tensor& number) {
  if (number.dtype() == DType::kBool) return nb::bool_(number.As<bool>());
  return IsFloating(number.dtype()) ? nb::cast(number.As<double>())
                                    : nb::cast(number.As<int64_t>());
}

// Returns the tuple (kind, payload, items, keys, own) that tributary/_engine.py describes.
nb::tuple ToTuple(Outcome outcome) {
  constexpr std::array kKinds = {"none", "array",    "text",        "tuple",  "list",
                                 "dict", "placed",   "computation", "module", "op",
                                 "type", "run-time", "other"};
  const auto all = [](std::vector<Outcome>& parts) {
    nb::list tuples;
    for (Outcome& part : parts) tuples.append(ToTuple(std::move(part)));
    return tuples;
  };
  const bool is_number = outcome.array.defined() && outcome.array.weak();
  const nb::object payload = is_number                 ? NumberToPython(outcome.array)
                             : outcome.array.defined() ? ToPython(std::move(outcome.array))
                                                       : ToText(outcome.text);
  return nb::make_tuple(is_number ? "number" : kKinds[static_cast<size_t>(outcome.kind)], payload,
                        all(outcome.items), all(outcome.keys), outcome.own);
}

nb::dict ToDict(std::vector<std::pair<int, Outcome>>& changes) {
  nb::dict changed;
  for (auto& [id, outcome] : changes) changed[nb::int_(id)] = ToTuple(std::move(outcome));
  return changed;
}

nb::tuple Evaluate(const Script& script, const fs::path& folder, const Settings& settings) {
  nb::list printed;
  std::vector<std::string> lines;
  const CompileOptions options{settings,
                               [&lines](const std::string& line) { lines.push_back(line); }};
  script::Evaluation done = Unlocked([&] { return script::Evaluate(script, folder, options); });
  for (const std::string& line : lines) printed.append(ToText(line));
  return nb::make_tuple(ToTuple(std::move(done.result)), done.parameters, done.has_read_variables,
                        ToDict(done.variables), ToDict(done.containers), done.has_effect, printed);
}

nb::tuple Compile(const Script& script, const script::NamedValues& computations,
                  const fs::path& folder, const Settings& settings, const Catalog& data,
                  Inbox& inbox) {
  const CompileOptions options{settings, inbox.events().print, RowsIn(data)};
  script::CompiledScript done =
      Unlocked([&] { return script::Compile(script, computations, folder, options); });
  nb::dict layouts;
  for (auto& [name, layout] : done.layouts) layouts[ToText(name)] = ToTuple(std::move(layout));
  return nb::make_tuple(
      Compiled{Unlocked([&] { return Executable::Create(std::move(done.program)); })}, layouts);
}

Location LineOf(std::string file, int line, std::string text) {
  const size_t indent = text.find_first_not_of(" \t");
  return {std::make_shared<const SourceLine>(std::move(file), line, std::move(text)),
          indent == std::string::npos ? 1 : static_cast<int>(indent) + 1};
}

script::ValueId AddFunction(Script& script, std::string text, std::string file, int first_line,
                            std::optional<std::pair<size_t, size_t>> lambda, bool is_only_named,
                            script::ScopeId scope, script::NamedValues defaults,
                            script::NamedValues annotations) {
  return script.Function({{std::move(text), std::move(file), first_line}, lambda, is_only_named},
                         scope, std::move(defaults), std::move(annotations));
}

using FieldTuple = std::tuple<std::string, std::string, std::optional<script::ValueId>>;

script::ValueId AddClass(Script& script, const std::string& name,
                         const std::vector<FieldTuple>& given, script::ScopeId members) {
  std::vector<script::FieldSource> fields;
  fields.reserve(given.size());
  for (const auto& [field, annotation, default_value] : given)
    fields.push_back({field, annotation, default_value});
  return script.Class(name, std::move(fields), members, LineOf("<class " + name + ">", 1, ""));
}

void BindScript(nb::module_& module) {
  const auto optional = nb::arg().none();
  nb::class_<Script>(module, "Script")
      .def(nb::init<>())
      .def("none", &Script::None)
      .def("ellipsis", &Script::Ellipsis)
      .def("array", &Script::Array)
      .def("tuple", &Script::Tuple, nb::arg(), optional)
      .def("list", &Script::List)
      .def("dict", &Script::Dict)
      .def("model",
           [](Script& script, const SharedModel& shared) { return script.Model(shared.model); })
      .def("refusal", &Script::Refusal)
      .def("builtin", &Script::Builtin)
      .def("import_", &Script::Import)
      .def("op", &Script::Op)
      .def("scope", &Script::Scope, optional)
      .def("variable", &Script::Variable)
      .def("bind", &Script::Bind)
      .def("assign", &Script::Assign)
      .def("function", AddFunction, nb::arg(), nb::arg(), nb::arg(), optional, nb::arg(), nb::arg(),
           nb::arg(), nb::arg())
      .def("record_class", AddClass)
      .def("module", &Script::Module, nb::arg(), nb::arg(), optional)
      .def("move_to",
           [](Script& script, std::string file, int line, std::string text, int64_t seed) {
             script.MoveTo(LineOf(std::move(file), line, std::move(text)), seed);
           })
      .def("call", &Script::Call)
      .def("attribute", &Script::Attribute)
      .def("item", &Script::Item)
      .def("operator", &Script::Operator)
      .def("evaluate", Evaluate)
      .def("compile", Compile);
}

template <typename... Arguments>
SharedModel MakeModel(const Arguments&... arguments) {
  const auto make = [&] { return std::make_shared<const models::Model>(arguments...); };
  return {Unlocked([&] { return Catch(kRefused, make); })};
}

using Names = std::vector<std::string>;
using Precision = std::optional<std::string>;

std::optional<DType> DTypeOf(const Precision& precision) {
  return precision ? std::optional(models::PrecisionNamed(*precision)) : std::nullopt;
}

void BindModel(nb::module_& module) {
  module.attr("FIXED_UNIFORM") = models::kFixedUniform;
  module.attr("FIXED_NORMAL") = models::kFixedNormal;
  nb::class_<SharedModel>(module, "Model")
      .def_static(
          "read",
          [](const fs::path& path, const Names& frozen, const std::optional<Names>& trainable,
             const Precision& precision) {
            return MakeModel(path, models::ModelOptions{frozen, trainable, DTypeOf(precision)});
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def_static(
          "parse",
          [](const std::string& name, const nb::bytes& file, const models::Weights& elements,
             const Precision& precision) {
            return MakeModel(name, std::string_view(file.c_str(), file.size()), elements,
                             models::ModelOptions{.precision = DTypeOf(precision)});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("save",
           [](const SharedModel& shared, const fs::path& path, const models::Weights& weights) {
             Checked(CheckNotOfRun(path));
             const auto encode = [&] { return shared.model->Encode(weights, path); };
             const models::ModelBytes files = Unlocked([&] { return Catch(kRefused, encode); });
             Unlocked([&] { return files.Write(path); });
           })
      .def("with_fixed_draws", [](const SharedModel& shared) {
        return SharedModel{std::make_shared<const models::Model>(shared.model->WithFixedDraws())};
      });
}

}  // namespace

void BindScripts(nb::module_& module) {
  BindModel(module);
  BindScript(module);
  module.def("array_methods", script::ArrayMethods);
  module.def("did_you_mean", [](const std::string& name, const std::vector<std::string>& known) {
    return DidYouMean(name, known);
  });
}

}  // namespace tributary::python
