#include "data/catalog.h"

#include <algorithm>
#include <map>
#include <new>
#include <ranges>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/name_order.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/description.h"
#include "data/files/file_list.h"
#include "data/inference.h"
#include "data/load.h"
#include "data/rounding.h"
#include "data/weights.h"
#include "nlohmann/json.hpp"

namespace tributary {
namespace {

// An equals sign after a slash belongs to a path.
bool IsNameAndPath(std::string_view source) { return source.find('=') < source.find('/'); }

absl::StatusOr<std::vector<Description>> Describe(const std::string& source,
                                                  const Partition& partition) {
  const bool toml = absl::EndsWithIgnoreCase(source, ".toml");
  if (!IsNameAndPath(source)) {
    if (toml) return ReadDescriptions(source);
    return Refused(Option("data"), " takes FILE.toml or NAME=PATH, not '", source, "'");
  }
  const std::string origin = Option("data", source);
  const std::string name = source.substr(0, source.find('='));
  const std::string path = source.substr(name.size() + 1);
  if (name.empty() || path.empty())
    return Refused(origin, ": NAME=PATH needs both a name and a path");
  if (toml)
    return Refused(origin, ": a TOML file names its own datasets; write ", Option("data", path));
  return std::vector<Description>{
      {.name = name, .origin = origin, .files = {path}, .partition = partition}};
}

DatasetSource InMemory(std::vector<MemoryTable> tables) {
  return {.file = "rows in memory",
          .tables = std::make_shared<const std::vector<MemoryTable>>(std::move(tables))};
}

absl::StatusOr<std::vector<MemoryTable>> SortedByClient(const std::string& name,
                                                        std::vector<MemoryTable> tables) {
  if (tables.empty()) return Refused("dataset '", name, "' has no client");
  std::ranges::sort(tables, NameLess, &MemoryTable::client);
  if (std::ranges::count(tables, "", &MemoryTable::client) > 0)
    return Refused("dataset '", name, "' has a client without a name");
  const auto repeated = std::ranges::adjacent_find(tables, {}, &MemoryTable::client);
  if (repeated == tables.end()) return tables;
  return Refused("dataset '", name, "' has two clients named '", repeated->client, "'");
}

}  // namespace

absl::StatusOr<Catalog> Catalog::FromFlags(const std::vector<std::string>& sources,
                                           const std::string& partition) {
  Partition rule;
  if (!partition.empty()) {
    TRIB_ASSIGN_OR_RETURN(rule, ParsePartition(partition));
    if (std::ranges::none_of(sources, IsNameAndPath)) {
      return Refused(Option("partition"), " applies to ", Option("data", "NAME=PATH"),
                     ", and there is none; in a TOML file, set the dataset's 'partition'");
    }
  }
  Catalog catalog;
  catalog.recipe_ = {sources, partition};
  for (const std::string& source : sources) {
    TRIB_ASSIGN_OR_RETURN(std::vector<Description> described, Describe(source, rule));
    for (Description& each : described) TRIB_RETURN_IF_ERROR(catalog.Add(std::move(each)));
  }
  return catalog;
}

absl::StatusOr<Catalog> Catalog::From(const Recipe& recipe) {
  TRIB_ASSIGN_OR_RETURN(Catalog catalog, FromFlags(recipe.sources, recipe.partition));
  for (const auto& [name, source] : recipe.added) TRIB_RETURN_IF_ERROR(catalog.Add(name, source));
  return catalog;
}

absl::Status Catalog::AddRows(const std::string& name, Columns columns,
                              std::string_view partition) {
  DatasetSource source = InMemory({{"0", std::move(columns)}});
  if (!partition.empty()) {
    TRIB_RETURN_IF_ERROR(ParsePartition(partition).status());
    source.keys = absl::StrCat("{ partition = ", nlohmann::json(partition).dump(), " }");
  }
  return Add(name, std::move(source));
}

absl::Status Catalog::AddClients(const std::string& name,
                                 const std::map<std::string, Columns>& clients) {
  std::vector<MemoryTable> tables;
  tables.reserve(clients.size());
  for (const auto& [client, columns] : clients) tables.push_back({client, columns});
  return Add(name, InMemory(std::move(tables)));
}

absl::Status Catalog::Add(const std::string& name, DatasetSource source) {
  if (source.tables) {
    TRIB_ASSIGN_OR_RETURN(std::vector<MemoryTable> sorted, SortedByClient(name, *source.tables));
    source.tables = std::make_shared<const std::vector<MemoryTable>>(std::move(sorted));
  }
  // Equal tables become the same one, so that the checks for shared rows see them as one file.
  std::vector<Description> all;
  for (const auto& [other, description] : descriptions_) {
    if (source.tables && description->tables && *source.tables == *description->tables)
      source.tables = description->tables;
    all.push_back(*description);
  }
  TRIB_ASSIGN_OR_RETURN(all.emplace_back(), ReadDescription(name, source));
  TRIB_RETURN_IF_ERROR(CheckHeldOut(all));
  TRIB_RETURN_IF_ERROR(Add(std::move(all.back())));
  recipe_.added.emplace_back(name, std::move(source));
  return absl::OkStatus();
}

absl::Status Catalog::Add(Description description) {
  const auto added = std::make_shared<const Description>(std::move(description));
  const auto [first, is_new] = descriptions_.emplace(added->name, added);
  if (is_new) return absl::OkStatus();
  return Refused("dataset '", added->name, "' is given twice: by ", first->second->origin,
                 " and by ", added->origin);
}

std::vector<std::string> Catalog::names() const {
  const auto names = std::views::keys(descriptions_);
  return {names.begin(), names.end()};
}

bool Catalog::Has(std::string_view name) const { return descriptions_.contains(name); }

template <typename Read>
auto Catalog::With(std::string_view name, const Read& read) const {
  using Result = std::invoke_result_t<Read, Description>;
  const auto found = descriptions_.find(name);
  if (found == descriptions_.end()) {
    const std::vector<std::string> known = names();
    return Result(Refused("no dataset is named '", name, "'; ", Option("data"), " gives ",
                          known.empty() ? "none" : absl::StrJoin(known, ", "),
                          DidYouMean(name, known)));
  }
  try {
    Result result = read(*found->second);
    if (result.ok()) return result;
    return Result(Annotate(result.status(), absl::StrCat("dataset '", name, "'")));
  } catch (const std::bad_alloc&) {
    return Result(Refused("dataset '", name, "' does not fit in memory"));
  }
}

absl::StatusOr<Dataset> Catalog::Load(std::string_view name, const std::vector<Field>& fields,
                                      const std::string& party) const {
  return With(name, [&](Description description) {
    description.party = party;
    if (!party.empty()) description.partition = {};
    return NamesWeights(description) ? LoadWeights(description, fields)
                                     : LoadRounded(description, fields);
  });
}

absl::Status Catalog::CheckSplits(
    const std::multimap<std::string, std::vector<Field>>& fields) const {
  std::vector<std::pair<const Description*, const std::vector<Field>*>> parts;
  for (const auto& [name, read] : fields) {
    const auto found = descriptions_.find(name);
    if (found == descriptions_.end()) continue;
    const Description& part = *found->second;
    if (part.split && part.drop_missing && part.by.empty()) parts.emplace_back(&part, &read);
  }
  const auto kept_rows = [this](const Description& part, const std::vector<Field>& read) {
    return With(part.name, [&read](const Description& same) { return KeptRows(same, read); });
  };
  for (const auto& [a, a_fields] : parts) {
    for (const auto& [b, b_fields] : parts) {
      if (a->split->part >= b->split->part || !HaveSameRows(*a, *b) ||
          DropAlike(*a, *a_fields, *b, *b_fields))
        continue;
      TRIB_ASSIGN_OR_RETURN(const std::vector<int64_t> of_a, kept_rows(*a, *a_fields));
      TRIB_ASSIGN_OR_RETURN(const std::vector<int64_t> of_b, kept_rows(*b, *b_fields));
      if (of_a == of_b) continue;
      return Refused(b->origin, ": '", b->name, "' would share rows with '", a->name,
                     "', since drop_missing leaves out different rows for their fields; give the ",
                     "program's two datasets the same fields");
    }
  }
  return absl::OkStatus();
}

absl::Status Catalog::FindFiles(std::string_view name) const {
  return With(name, [](const Description& description) { return ListFiles(description); }).status();
}

absl::Status Catalog::Check(std::string_view name) const {
  const auto found = descriptions_.find(name);
  if (found == descriptions_.end() || !NamesWeights(*found->second)) return Inspect(name).status();
  return Load(name, {}, /*party=*/found->first).status();
}

absl::StatusOr<std::vector<InferredField>> Catalog::InferFields(std::string_view name,
                                                                std::optional<DType> floats) const {
  return With(
      name, [&](const Description& description) -> absl::StatusOr<std::vector<InferredField>> {
        if (!NamesWeights(description)) return tributary::InferFields(description, floats);
        return Refused("it holds the weights of a model, so the program must declare its type");
      });
}

absl::StatusOr<Survey> Catalog::Inspect(std::string_view name) const {
  return With(name, [](const Description& description) -> absl::StatusOr<Survey> {
    if (!NamesWeights(description)) return SurveyDataset(description);
    return Refused("it holds the weights of a model, and no rows; trib model shows those");
  });
}

}  // namespace tributary
