#include "data/table/column_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/unicode.h"
#include "data/files/utf8.h"
#include "data/formats/csv_records.h"

namespace tributary {
namespace {

constexpr size_t kMostNamesListed = 40;

// Requires that both arguments have been through FoldName.
bool MatchesPattern(std::string_view pattern, std::string_view name) {
  const std::vector<std::string_view> pieces = absl::StrSplit(pattern, '*');
  if (name.empty() || !absl::ConsumePrefix(&name, pieces.front()) ||
      !absl::ConsumeSuffix(&name, pieces.back())) {
    return false;
  }
  for (const std::string_view piece : std::span(pieces).subspan(1, pieces.size() - 2)) {
    const size_t at = name.find(piece);
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + piece.size());
  }
  return true;
}

std::string List(const std::vector<std::string>& names) {
  std::vector<std::string> shown;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMostNamesListed))) {
    if (!name.empty()) shown.push_back(Quoted(name));
  }
  if (names.size() > kMostNamesListed) {
    shown.push_back(absl::StrCat("and ", names.size() - kMostNamesListed, " more"));
  }
  return absl::StrJoin(shown, ", ");
}

absl::Status NoColumn(const std::vector<std::string>& names, const Request& request,
                      const std::string& source) {
  std::string hint = DidYouMean(source, names);
  if (!std::ranges::all_of(names, IsUtf8) || absl::StrContains(absl::StrJoin(names, ""), '\0')) {
    hint = "; the file is not UTF-8, so set 'encoding'";
  } else if (hint.empty()) {
    hint =
        "; 'fields' maps a field to its columns, 'columns' names them if there is no header, and "
        "'optional' lists those that may be absent";
  }
  std::string purpose = " for " + request.purpose;
  if (request.role == Request::Role::kField || request.role == Request::Role::kSurvey) {
    purpose = source == request.field.name ? "" : " for field '" + request.field.name + "'";
  }
  return Refused("no column ", IsPattern(source) ? "matches '" : "'", source, "'", purpose,
                 "; the columns are ", List(names), hint);
}

}  // namespace

std::string FoldName(std::string_view name) { return absl::AsciiStrToLower(Composed(Trim(name))); }

bool IsPattern(std::string_view source) { return absl::StrContains(source, '*'); }

NameIndex::NameIndex(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    positions_[FoldName(name)].push_back(folded_.size());
    folded_.push_back(FoldName(name));
  }
}

std::vector<size_t> NameIndex::Named(std::string_view name) const {
  const auto found = positions_.find(FoldName(name));
  return found == positions_.end() ? std::vector<size_t>() : found->second;
}

std::vector<size_t> NameIndex::Matching(std::string_view source) const {
  if (!IsPattern(source)) return Named(source);
  const std::string pattern = FoldName(source);
  std::vector<size_t> positions;
  for (size_t i = 0; i < folded_.size(); ++i) {
    if (MatchesPattern(pattern, folded_[i])) positions.push_back(i);
  }
  return positions;
}

absl::StatusOr<std::vector<size_t>> FindColumns(const std::vector<std::string>& names,
                                                const Request& request, int64_t header_row) {
  const NameIndex index(names);
  std::vector<size_t> columns;
  for (const std::string& source : request.sources) {
    const std::vector<size_t> matches = index.Matching(source);
    if (matches.empty()) return NoColumn(names, request, source);
    columns.insert(columns.end(), matches.begin(), matches.end());
  }
  if (request.role == Request::Role::kSurvey) return columns;
  for (const size_t column : columns) {
    if (const std::vector<size_t> same = index.Named(names[column]); same.size() > 1) {
      return Refused("columns ", same[0] + 1, " and ", same[1] + 1, " are both named ",
                     Quoted(names[column]), "; rename one",
                     header_row == 0
                         ? ""
                         : absl::StrCat(", or give distinct names in 'columns' with skip_rows = ",
                                        header_row));
    }
  }
  if (request.settled.empty()) return columns;
  // A pattern must put the same column at each place of the matrix in every file.
  std::vector<size_t> reordered;
  for (const std::string& name : request.settled) {
    const std::vector<size_t> same = index.Named(name);
    reordered.insert(reordered.end(), same.begin(), same.end());
  }
  if (reordered.size() == request.settled.size() && reordered.size() == columns.size()) {
    return reordered;
  }
  std::vector<std::string> found;
  found.reserve(columns.size());
  for (const size_t column : columns) found.push_back(names[column]);
  return Refused("field '", request.field.name, "' matches ", List(found), " here, but ",
                 List(request.settled), " in the first file");
}

}  // namespace tributary
