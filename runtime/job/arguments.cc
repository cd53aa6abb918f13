#include "runtime/job/arguments.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/ir/blocks.h"
#include "compiler/mergeable/levels.h"

namespace tributary {
namespace {

std::span<const ir::Entry::Parameter> GivenParameters(const ir::Entry& entry) {
  return std::span(entry.parameters()).subspan(TakesState(entry));
}

absl::Status CheckNames(const JobSpec& spec) {
  std::vector<std::string> names;
  for (const ir::Entry& entry : spec.executable->program().entries()) {
    for (const ir::Entry::Parameter& parameter : GivenParameters(entry))
      names.push_back(parameter.name);
  }
  for (const auto& [name, value] : spec.arguments) {
    if (std::ranges::count(names, name) > 0) continue;
    return Refused(Option("arg", name), ": the program has no such parameter",
                   DidYouMean(name, names));
  }
  return absl::OkStatus();
}

absl::Status Bind(const ir::Entry::Parameter& parameter, const JobArgument& argument,
                  EntryArguments& bound) {
  absl::StatusOr<PlacedValues> values = argument.As(parameter.pattern.type());
  if (!values.ok())
    return Annotate(values.status(), absl::StrCat(Option("arg", parameter.name), " (",
                                                  parameter.pattern.type(), ")"));
  auto next = values->begin();
  for (const ir::Expr& variable : ir::Leaves(parameter.pattern)) {
    PlacedValue& value = *next++;
    if (!variable.type().is_at(ir::Placement::kClients)) {
      (ir::IsPerClient(variable) ? bound.at_party : bound.at_server)
          .emplace(variable, std::move(value.value));
      continue;
    }
    if (bound.list_length && bound.list_length != std::ssize(value.per_client)) {
      return Refused(Option("arg", parameter.name), " has values for ",
                     Count(std::ssize(value.per_client), "client"), ", but ",
                     Option("arg", bound.list_name), " for ", *bound.list_length);
    }
    bound.list_length = std::ssize(value.per_client);
    bound.list_name = parameter.name;
    bound.lists.emplace(variable, std::move(value.per_client));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Arguments> BindArguments(const JobSpec& spec) {
  const Executable& executable = *spec.executable;
  if (executable.program().entries().empty()) {
    return Refused(
        "the program has nothing to run: it needs a @tb.computation named main, or two named "
        "initialize and step");
  }
  TRIB_RETURN_IF_ERROR(CheckNames(spec));
  Arguments arguments;
  for (const ir::Entry& entry : executable.program().entries()) {
    EntryArguments& bound = arguments[entry.name()];
    for (const ir::Entry::Parameter& parameter : GivenParameters(entry)) {
      const int dataset = executable.DatasetOf(parameter.pattern);
      if (const auto given = spec.arguments.find(parameter.name); given != spec.arguments.end()) {
        TRIB_RETURN_IF_ERROR(Bind(parameter, given->second, bound));
      } else if (const auto upload = spec.uploads.find(dataset); upload != spec.uploads.end()) {
        bound.uploads.emplace(
            parameter.pattern,
            std::make_shared<NamedRows>(upload->second, executable.datasets()[dataset]));
        bound.uploaded_datasets.push_back(dataset);
      } else if (dataset >= 0) {
        bound.held_datasets.push_back(dataset);
      } else {
        return Refused(entry.name(), " needs ", parameter.name, ": ", parameter.pattern.type(),
                       "\nhelp: give ", Option("arg", parameter.name + "=JSON"),
                       ir::IsPerClient(parameter.pattern)
                           ? "; a dataset binds only to Clients[T] or Party[T], where T is a "
                             "NamedTuple of arrays"
                           : "");
      }
    }
  }
  return arguments;
}

Holding HoldingOfUpload(const JobSpec& spec, int dataset) {
  const Dataset& upload = spec.uploads.at(dataset);
  return {.clients = upload.clients(),
          .clients_are_sites = upload.clients_are_sites(),
          .overlaps = FindOverlapping(spec.uploads, dataset)};
}

bool HasLists(const Arguments& arguments) {
  return std::ranges::any_of(arguments,
                             [](const auto& entry) { return !entry.second.lists.empty(); });
}

std::vector<int> HeldDatasets(const Arguments& arguments) {
  std::set<int> held;
  for (const auto& [entry, bound] : arguments)
    held.insert(bound.held_datasets.begin(), bound.held_datasets.end());
  return {held.begin(), held.end()};
}

}  // namespace tributary
