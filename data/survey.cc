#include "data/survey.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "data/source.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

std::string Describe(int contents) {
  const char* const values = contents & kText       ? "text"
                             : contents & kTime     ? "times"
                             : contents & kFraction ? "numbers"
                             : contents & kInteger  ? "integers"
                             : contents & kTruth    ? "booleans"
                                                    : "nothing";
  return absl::StrCat(contents & kList ? "lists of " : "", values);
}

Request Surveying(const Description& description, const std::string& name) {
  return RequestFor(description, Request::Role::kSurvey,
                    {name, {DType::kUint8, {kUnknown, kUnknown}}});
}

std::vector<Request> NamedFields(const Description& description) {
  std::vector<Request> requests;
  requests.reserve(description.fields.size());
  for (const auto& [name, sources] : description.fields)
    requests.push_back(Surveying(description, name));
  return requests;
}

}  // namespace

absl::StatusOr<int64_t> TallyColumns(Description description, std::vector<ColumnTally>& columns) {
  // The fields are asked for too, since their names tell the header from a title.
  std::vector<Request> requests = NamedFields(description);
  const size_t first = description.has_array_files() ? 0 : requests.size();
  if (!description.has_array_files()) requests.push_back(Surveying(description, "*"));
  description.drop_missing = false;
  description.partition = {};

  int64_t rows = 0;
  absl::flat_hash_map<std::string, size_t> positions;
  const auto add = [&](const Batch& batch) {
    rows += std::ssize(batch.row_numbers);
    absl::flat_hash_map<std::string, int> repeats;
    for (size_t i = first; i < requests.size(); ++i) {
      for (size_t column = 0; column < batch.columns[i].size(); ++column) {
        const std::string& name =
            description.has_array_files() ? requests[i].field.name : batch.columns[i][column];
        const std::string key = absl::StrCat(repeats[FoldName(name)]++, ":", FoldName(name));
        const size_t at = positions.try_emplace(key, columns.size()).first->second;
        if (at == columns.size()) columns.push_back({name});
        columns[at].tally.Add(batch.tallies[i][column]);
      }
    }
    return absl::OkStatus();
  };
  TRIB_ASSIGN_OR_RETURN(const auto source, Source::Open(description, requests));
  TRIB_RETURN_IF_ERROR(source->Scan(add).status());
  return rows;
}

absl::StatusOr<Survey> SurveyDataset(const Description& description) {
  Survey survey;
  std::vector<ColumnTally> columns;
  TRIB_ASSIGN_OR_RETURN(survey.rows_read, TallyColumns(description, columns));
  for (const auto& [name, tally] : columns) {
    const int64_t present = tally.present + (tally.contents & kText ? tally.words : 0);
    survey.columns.push_back({name, Describe(tally.contents), survey.rows_read - present});
  }
  std::vector<Request> requests = NamedFields(description);
  if (requests.empty()) requests.push_back(Surveying(description, "*"));
  TRIB_ASSIGN_OR_RETURN(const auto source, Source::Open(description, std::move(requests)));
  survey.rows_dropped = survey.rows_read;
  TRIB_ASSIGN_OR_RETURN(const Division division, source->Scan([&](const Batch& batch) {
    survey.rows_dropped -= std::ssize(batch.row_numbers);
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < division.clients.size(); ++i)
    survey.clients.push_back({division.clients[i], division.offsets[i + 1] - division.offsets[i]});
  return survey;
}

}  // namespace tributary
