#include <algorithm>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>

#include "absl/strings/strip.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/values/layout.h"
#include "stdlib/modules.h"
#include "tensor/ops/op_table.h"

namespace tributary::frontend {
namespace {

// A module with `members`, and with the ops whose names start with `prefix`.
Object WithOps(std::string name, const std::string& prefix, Namespace members) {
  const auto shared = std::make_shared<const Namespace>(std::move(members));
  const auto find = [shared, prefix](const std::string& member) {
    const Object own = shared->Find(member);
    const Op* const op = own.defined() ? nullptr : OpTable::Get().Find(prefix + member);
    return op ? OpFunction{op} : own;
  };
  const auto names = [shared, prefix] {
    std::vector<std::string> all = shared->names();
    const auto add = [&](const auto& table) {
      for (const auto& [full, unused] : table) {
        std::string_view rest = full;
        if (absl::ConsumePrefix(&rest, prefix) && rest.find('.') == rest.npos)
          all.emplace_back(rest);
      }
    };
    add(OpTable::Get().ops());
    add(OpTable::Get().spellings());
    return all;
  };
  return Module{std::move(name), find, names};
}

Native Placing(ir::Placement placement) {
  return [placement](Interpreter& in, const Objects& a) {
    if (a.size() != 1)
      throw Error("type", "a placement holds one type").Help("group several with tuple[A, B]");
    const Annotation member = ToAnnotation(in, a[0]);
    return Annotation{ir::Type::Placed(member.type, placement),
                      {Layout::Kind::kOpaque, {member.layout}}};
  };
}

void AddTypes(Namespace& tb) {
  tb.Define("Server()", nullptr, Placing(ir::Placement::kServer));
  tb.Define("Clients()", nullptr, Placing(ir::Placement::kClients));
  tb.Define("AllClients()", nullptr, Placing(ir::Placement::kAllClients));
  tb.Define("Ragged()", nullptr, RaggedAnnotation);
  tb.Define("Sequence()", nullptr, SequenceAnnotation);
}

Object MakeComputation(Interpreter& in, const Objects& a) {
  const auto* function = a[0].As<Function>();
  if (function == nullptr) {
    throw Error("type", "tb.computation takes a function made with def or lambda, not ",
                Describe(a[0]));
  }
  Location location = function->definition->location;
  // No line of the program calls an entry point. So for one that the library makes, errors point to
  // the line of the program that asked for it.
  if (in.is_in_library())
    location.caller = std::make_shared<const Location>(in.builder().location().InProgram());
  return Computation{a, std::move(location)};
}

Object MakeMergeable(Interpreter& in, const Objects& parts) {
  for (const Object& part : parts) {
    const auto* computation = part.As<Computation>();
    if (computation != nullptr && computation->parts.size() == 1) continue;
    throw Error("type", "each part of tb.mergeable must be a @tb.computation, not ",
                computation ? "another tb.mergeable" : Describe(part));
  }
  return Computation{parts, in.builder().location()};
}

Native Supplied(ir::Data::Source source) {
  return [source](Interpreter&, const Objects&) { return ir::ToTensor(ir::MakeData(source)); };
}

// A function of the standard library's that is a member of `tb` itself.
Native FromLibrary(const std::function<Object(const std::string&)>& library, const char* module,
                   const char* name) {
  return [=](Interpreter& in, const Objects& a) {
    Objects given = a;
    std::ranges::replace_if(given, std::not_fn(&Object::defined), Object(None{}));
    return in.Call(library(module).As<Module>()->find(name), {given});
  };
}

}  // namespace

Object TributaryModule(Parameters& parameters, const std::filesystem::path& folder,
                       const std::function<Object(const std::string&)>& library) {
  Namespace tb;
  AddTypes(tb);
  AddCustomRules(tb);
  AddDifferentiation(tb);
  AddDTypes(tb);
  AddFederated(tb);
  AddModels(tb, folder);
  AddSecrets(tb);
  AddStructure(tb);
  AddVmap(tb);
  tb.Add("pi", Tensor(std::numbers::pi));
  tb.Add("e", Tensor(std::numbers::e));
  tb.Add("inf", Tensor(std::numeric_limits<double>::infinity()));
  tb.Add("nan", Tensor(std::numeric_limits<double>::quiet_NaN()));
  tb.Add("newaxis", None{});
  tb.Define("computation(function)", MakeComputation);
  tb.Define("mergeable(up_to_merge, merge, after_merge)", MakeMergeable);
  tb.Define("param(name, default, range=None)", [&parameters](Interpreter&, const Objects& a) {
    return parameters.Declare(RequireStr(a[0], "a parameter's name"), a[1], a[2]);
  });
  tb.Define("round_number()", Supplied(ir::Data::Source::kRound));
  tb.Define("population_size()", Supplied(ir::Data::Source::kPopulation));
  tb.Define("client_index()", Supplied(ir::Data::Source::kClient));
  tb.Define("staleness()", Supplied(ir::Data::Source::kStaleness));
  for (const std::string family : {"linalg", "nn", "ops", "ragged", "random"}) {
    tb.Add(family, WithOps("tributary." + family, family + ".",
                           family == "ops"      ? BuildingBlocks(folder)
                           : family == "ragged" ? RaggedFunctions()
                                                : Namespace()));
  }
  tb.Define("tree_ravel(tree)", FromLibrary(library, "_trees", "ravel"));
  tb.Define("federated_collect(x)", FromLibrary(library, "_cells", "collect"));
  tb.Define("federated_secure_sum(x, bound)", FromLibrary(library, "_secure", "sum"));
  tb.Define("federated_secure_mean(x, bound, weight=None, max_weight=None)",
            FromLibrary(library, "_secure", "mean"));
  const Module built_in = *WithOps("tributary", "", std::move(tb)).As<Module>();
  return Module{built_in.name,
                [built_in, library](const std::string& name) {
                  return StandardLibrary().contains(name) ? library(name) : built_in.find(name);
                },
                [built_in] {
                  std::vector<std::string> names = built_in.names();
                  for (const auto& [name, source] : StandardLibrary()) {
                    if (!name.starts_with('_')) names.push_back(name);
                  }
                  return names;
                }};
}

}  // namespace tributary::frontend
