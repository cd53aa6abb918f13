#include "data/catalog.h"

#include <algorithm>
#include <map>
#include <new>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/description.h"
#include "data/files/file_list.h"
#include "data/load.h"
#include "data/weights.h"

namespace tributary {
namespace {

// An equals sign after a slash belongs to a path.
bool IsNameAndPath(std::string_view flag) { return flag.find('=') < flag.find('/'); }

absl::StatusOr<std::vector<Description>> Describe(const std::string& flag,
                                                  const Partition& partition) {
  const bool toml = absl::EndsWithIgnoreCase(flag, ".toml");
  if (!IsNameAndPath(flag)) {
    if (toml) return ReadDescriptions(flag);
    return Refused("--data takes FILE.toml or NAME=PATH, not '", flag, "'");
  }
  const std::string name = flag.substr(0, flag.find('='));
  const std::string path = flag.substr(name.size() + 1);
  if (name.empty() || path.empty()) {
    return Refused("--data ", flag, ": NAME=PATH needs both a name and a path");
  }
  if (toml) {
    return Refused("--data ", flag, ": a TOML file names its own datasets; write --data ", path);
  }
  return std::vector<Description>{
      {.name = name, .origin = "--data " + flag, .files = {path}, .partition = partition}};
}

}  // namespace

struct Catalog::Descriptions {
  std::map<std::string, Description, std::less<>> by_name;
};

Catalog::Catalog() : descriptions_(std::make_shared<Descriptions>()) {}

absl::StatusOr<Catalog> Catalog::FromFlags(const std::vector<std::string>& data_flags,
                                           const std::string& partition) {
  Partition rule;
  if (!partition.empty()) {
    TRIB_ASSIGN_OR_RETURN(rule, ParsePartition(partition));
    if (std::ranges::none_of(data_flags, IsNameAndPath)) {
      return Refused(
          "--partition applies to --data NAME=PATH, and there is none; in a TOML file, "
          "set the dataset's 'partition'");
    }
  }
  auto descriptions = std::make_shared<Descriptions>();
  for (const std::string& flag : data_flags) {
    TRIB_ASSIGN_OR_RETURN(const std::vector<Description> described, Describe(flag, rule));
    for (const Description& description : described) {
      const auto [first, added] = descriptions->by_name.emplace(description.name, description);
      if (!added) {
        return Refused("dataset '", description.name, "' is given twice: by ", first->second.origin,
                       " and by ", description.origin);
      }
    }
  }
  Catalog catalog;
  catalog.descriptions_ = std::move(descriptions);
  return catalog;
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> names;
  names.reserve(descriptions_->by_name.size());
  for (const auto& [name, description] : descriptions_->by_name) names.push_back(name);
  return names;
}

bool Catalog::Has(std::string_view name) const { return descriptions_->by_name.contains(name); }

template <typename Read>
auto Catalog::With(std::string_view name, const Read& read) const {
  using Result = std::invoke_result_t<Read, Description>;
  const auto found = descriptions_->by_name.find(name);
  if (found == descriptions_->by_name.end()) {
    const std::vector<std::string> known = names();
    return Result(Refused("no dataset is named '", name, "'; --data gives ",
                          known.empty() ? "none" : absl::StrJoin(known, ", "),
                          DidYouMean(name, known)));
  }
  try {
    Result result = read(found->second);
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
                                     : LoadDataset(description, fields);
  });
}

absl::Status Catalog::CheckSplits(
    const std::multimap<std::string, std::vector<Field>>& fields) const {
  std::vector<std::pair<const Description*, const std::vector<Field>*>> parts;
  for (const auto& [name, read] : fields) {
    const auto found = descriptions_->by_name.find(name);
    if (found != descriptions_->by_name.end() && found->second.split && found->second.drop_missing)
      parts.emplace_back(&found->second, &read);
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
  return With(name,
              [](const Description& description) {
                return ListFiles(description.folder, description.files);
              })
      .status();
}

absl::StatusOr<Survey> Catalog::Inspect(std::string_view name) const {
  return With(name, [](const Description& description) -> absl::StatusOr<Survey> {
    if (!NamesWeights(description)) return SurveyDataset(description);
    return Refused("it holds the weights of a model, and no rows; trib model shows those");
  });
}

}  // namespace tributary
