#include "data/survey.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "base/unicode.h"
#include "data/source.h"
#include "data/table/column_names.h"
#include "data/table/times.h"

namespace tributary {
namespace {

constexpr size_t kMostTextLevels = 30;
constexpr size_t kMostNumberLevels = 10;

std::string Describe(const Tally& tally) {
  const int contents = tally.contents;
  const char* const values = contents & kText          ? "text"
                             : tally.has_only_labels() ? "labelled codes"
                             : contents & kTime        ? "times"
                             : contents & kFraction    ? "numbers"
                             : contents & kInteger     ? "integers"
                             : contents & kTruth       ? "booleans"
                                                       : "nothing";
  return absl::StrCat(contents & kList ? "lists of " : "", values);
}

// `whole` is the tally of all files, which decides what the column holds.
Survey::Values ValuesOf(const std::string& file, int64_t rows, const Tally& tally,
                        const Tally& whole) {
  const bool is_text = (whole.contents & kText) != 0;
  Survey::Values values{file, rows - tally.present - (is_text ? tally.words : 0)};
  const auto text = [&whole](double x) {
    if ((whole.contents & (kTime | kInteger | kFraction)) != kTime)
      return absl::StrFormat("%.*g", whole.stored == DType::kFloat32 ? 7 : 12, x);
    return TimeValue{TimeValue::Kind::kLocal, absl::Seconds(std::round(x * 86'400))}.ToString();
  };
  if (tally.low <= tally.high && (tally.contents & kText) == 0) {
    values.least = text(tally.low);
    values.greatest = text(tally.high);
  }
  const bool has_words = (whole.contents & (kText | kString | kLabelled | kTruth)) != 0;
  const bool are_few = has_words
                           ? tally.levels.size() <= kMostTextLevels
                           : !whole.has_too_many_levels && whole.levels.size() <= kMostNumberLevels;
  if (are_few) values.levels.assign(tally.levels.begin(), tally.levels.end());
  return values;
}

std::vector<std::vector<std::string>> FindAlike(const Tally& tally) {
  std::map<std::string, std::vector<std::string>> spellings;
  for (const auto& [level, count] : tally.levels)
    spellings[WithoutCaseOrSpaces(level)].push_back(level);
  std::vector<std::vector<std::string>> alike;
  for (auto& [folded, levels] : spellings) {
    if (levels.size() > 1 && (tally.contents & (kText | kString | kLabelled)) != 0)
      alike.push_back(std::move(levels));
  }
  return alike;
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

absl::StatusOr<std::map<std::string, int64_t>> TallyColumns(Description description,
                                                            std::vector<ColumnTally>& columns,
                                                            bool lists_values) {
  // The fields are asked for too, since their names tell the header from a title.
  std::vector<Request> requests = NamedFields(description);
  const size_t first = description.has_array_files() ? 0 : requests.size();
  if (!description.has_array_files()) requests.push_back(Surveying(description, "*"));
  // Array files hold such things as images, whose every pixel would take a look.
  requests.back().lists_values = lists_values && !description.has_array_files();
  description.drop_missing = false;
  description.partition = {};

  std::map<std::string, int64_t> rows;
  absl::flat_hash_map<std::string, size_t> positions;
  const auto add = [&](const Batch& batch) {
    rows[batch.file] += std::ssize(batch.row_numbers);
    absl::flat_hash_map<std::string, int> repeats;
    for (size_t i = first; i < requests.size(); ++i) {
      for (size_t column = 0; column < batch.columns[i].size(); ++column) {
        const std::string& name =
            description.has_array_files() ? requests[i].field.name : batch.columns[i][column];
        const std::string key = absl::StrCat(repeats[FoldName(name)]++, ":", FoldName(name));
        const size_t at = positions.try_emplace(key, columns.size()).first->second;
        if (at == columns.size()) columns.push_back({name});
        columns[at].tally.Add(batch.tallies[i][column]);
        if (lists_values) columns[at].by_file[batch.file].Add(batch.tallies[i][column]);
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
  TRIB_ASSIGN_OR_RETURN(const auto files, TallyColumns(description, columns, true));
  for (const auto& [file, rows] : files) survey.rows_read += rows;
  for (auto& [name, tally, by_file] : columns) {
    Survey::Column& column = survey.columns.emplace_back(
        name, Describe(tally), ValuesOf("", survey.rows_read, tally, tally));
    column.alike = FindAlike(tally);
    for (const auto& [file, rows] : files) {
      if (files.size() > 1) column.by_file.push_back(ValuesOf(file, rows, by_file[file], tally));
    }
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
