#include "data/csv_layout.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/csv_records.h"
#include "data/file_content.h"

namespace tributary {
namespace {

// A file of one column fits them all and gets the first, which leaves decimal commas whole.
constexpr std::string_view kDelimiters = "\t,;|";
constexpr int kRowsSearched = 100;
constexpr size_t kMostNamesListed = 40;

std::string Fold(std::string_view name) { return absl::AsciiStrToLower(Trim(name)); }

bool IsPattern(std::string_view source) { return absl::StrContains(source, '*'); }

// Both are folded.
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

// Looks up the names of a header.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      positions_[Fold(name)].push_back(folded_.size());
      folded_.push_back(Fold(name));
    }
  }

  std::vector<size_t> Named(std::string_view name) const {
    const auto found = positions_.find(Fold(name));
    return found == positions_.end() ? std::vector<size_t>() : found->second;
  }

  std::vector<size_t> Matching(std::string_view source) const {
    if (!IsPattern(source)) return Named(source);
    const std::string pattern = Fold(source);
    std::vector<size_t> positions;
    for (size_t i = 0; i < folded_.size(); ++i) {
      if (MatchesPattern(pattern, folded_[i])) positions.push_back(i);
    }
    return positions;
  }

 private:
  std::vector<std::string> folded_;
  absl::flat_hash_map<std::string, std::vector<size_t>> positions_;
};

std::vector<std::string> NamesIn(const Record& record) {
  std::vector<std::string> names;
  names.reserve(record.cells.size());
  for (const Cell& cell : record.cells) names.emplace_back(Trim(cell.text));
  return names;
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

absl::Status AmbiguousDelimiter(char a, char b) {
  return Refused("both ", Quoted({&a, 1}), " and ", Quoted({&b, 1}),
                 " could separate the columns; set 'delimiter'");
}

// Shows `visit` the first rows that are not empty, until it returns false.
absl::Status VisitFirstRows(std::string_view text, char delimiter, int64_t first_row,
                            absl::FunctionRef<bool(const Record&)> visit) {
  int seen = 0;
  return ForEachRecord(text, delimiter, first_row, [&](const Record& record) {
    return record.filled() == 0 || (visit(record) && ++seen < kRowsSearched);
  });
}

// A row that might be the header.
struct Candidate {
  Layout layout;
  size_t found = 0;
  size_t width = 0;
  bool complete = false;

  // A row of one cell may be a title that happens to match. When no row has all the names, the
  // widest makes the best message.
  auto rank() const {
    const auto cells = static_cast<int64_t>(width);
    return complete ? std::tuple(found, width > 1, -layout.header_row, cells)
                    : std::tuple(found, width > 1, cells, -layout.header_row);
  }
};

Candidate Judge(const Record& record, char delimiter, std::span<const Request> requests) {
  Candidate candidate{{delimiter, record.row, NamesIn(record)}, 0, record.filled(), true};
  const NameIndex index(candidate.layout.names);
  for (const Request& request : requests) {
    for (const std::string& source : request.sources) {
      if (index.Matching(source).empty()) {
        candidate.complete = false;
      } else {
        ++candidate.found;
      }
    }
  }
  return candidate;
}

bool AllNumbers(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [](std::string name) {
    std::ranges::replace(name, ',', '.');
    double ignored = 0;
    return name.empty() || absl::SimpleAtod(name, &ignored);
  });
}

absl::StatusOr<Layout> FindHeader(std::string_view text, int64_t first_row, const Dialect& dialect,
                                  std::string_view delimiters, std::span<const Request> requests) {
  std::optional<Candidate> best;
  std::optional<char> rival;
  absl::Status broken;
  for (const char delimiter : delimiters) {
    // A wrong delimiter can make quotes look open, which matters only if no header is found.
    broken.Update(VisitFirstRows(text, delimiter, first_row, [&](const Record& record) {
      if (best && best->complete && best->width > 1 && record.row > best->layout.header_row) {
        return false;
      }
      Candidate candidate = Judge(record, delimiter, requests);
      if (!best || candidate.rank() > best->rank()) {
        best = std::move(candidate);
        rival.reset();
      } else if (candidate.rank() == best->rank()) {
        if (candidate.width > 1) rival = delimiter;
        // Only the right delimiter takes the trailing one off a header of one column.
        if (candidate.layout.names.size() > best->layout.names.size()) best = std::move(candidate);
      }
      return true;
    }));
  }
  if (!best || best->found == 0) TRIB_RETURN_IF_ERROR(broken);
  if (!best) return Refused("the file is empty; a table without rows still needs its header");
  if (best->complete && rival && *rival != best->layout.delimiter) {
    return AmbiguousDelimiter(best->layout.delimiter, *rival);
  }
  const bool by_pattern_alone = std::ranges::all_of(requests, [](const Request& request) {
    return std::ranges::all_of(request.sources, IsPattern);
  });
  if (by_pattern_alone && best->complete && !dialect.skip_rows && AllNumbers(best->layout.names)) {
    return Refused("row ", best->layout.header_row, " holds only numbers; if it is data, name the ",
                   "columns in 'columns', and if it is the header, set skip_rows = ",
                   best->layout.header_row - 1);
  }
  return std::move(best->layout);
}

// Without a header, the delimiter is the one that gives most rows the right number of cells.
absl::StatusOr<Layout> FitColumns(std::string_view text, int64_t first_row, const Dialect& dialect,
                                  std::string_view delimiters) {
  Layout best;
  std::pair<int, size_t> best_score(-1, 0);
  std::optional<char> rival;
  const size_t width = dialect.columns.size();
  for (const char delimiter : delimiters) {
    Layout layout{delimiter, first_row - 1};
    int fitting = 0;
    size_t widest = 0;
    // Reading the rows reports an open quote, if the chosen delimiter leaves one.
    VisitFirstRows(text, delimiter, first_row, [&](const Record& record) {
      const bool repeats_names = std::ranges::equal(
          record.cells.first(record.filled()), dialect.columns,
          [](const Cell& cell, const std::string& name) { return Fold(cell.text) == Fold(name); });
      if (repeats_names && fitting == 0) layout.header_row = record.row;
      if (record.filled() <= width && width <= record.cells.size()) ++fitting;
      widest = std::max(widest, record.cells.size());
      return true;
    }).IgnoreError();
    const std::pair score(fitting, fitting == 0 ? widest : 0);
    if (score > best_score) {
      best = layout;
      best_score = score;
      rival.reset();
    } else if (score == best_score && fitting > 0 && width > 1) {
      rival = delimiter;
    }
  }
  if (rival) return AmbiguousDelimiter(best.delimiter, *rival);
  for (const std::string& name : dialect.columns) best.names.emplace_back(Trim(name));
  return best;
}

absl::Status NoColumn(const Layout& layout, const Request& request, const std::string& source) {
  std::string hint = DidYouMean(source, layout.names);
  if (!std::ranges::all_of(layout.names, IsUtf8) ||
      absl::StrContains(absl::StrJoin(layout.names, ""), '\0')) {
    hint = "; the file is not UTF-8, so set 'encoding'";
  } else if (hint.empty()) {
    hint = "; 'fields' maps a field to its columns, and 'columns' names them if there is no header";
  }
  std::string purpose = " for the partition";
  if (request.role == Request::Role::kField) {
    purpose = source == request.field.name ? "" : " for field '" + request.field.name + "'";
  }
  return Refused("no column ", IsPattern(source) ? "matches '" : "'", source, "'", purpose,
                 "; the columns are ", List(layout.names), hint);
}

}  // namespace

absl::StatusOr<Layout> FindLayout(std::string_view text, int64_t first_row, const Dialect& dialect,
                                  std::span<const Request> requests) {
  const std::string delimiters =
      dialect.delimiter ? std::string(1, *dialect.delimiter) : std::string(kDelimiters);
  return dialect.columns.empty() ? FindHeader(text, first_row, dialect, delimiters, requests)
                                 : FitColumns(text, first_row, dialect, delimiters);
}

absl::StatusOr<std::vector<size_t>> FindColumns(const Layout& layout, const Request& request) {
  const NameIndex index(layout.names);
  std::vector<size_t> columns;
  for (const std::string& source : request.sources) {
    const std::vector<size_t> matches = index.Matching(source);
    if (matches.empty()) return NoColumn(layout, request, source);
    columns.insert(columns.end(), matches.begin(), matches.end());
  }
  for (const size_t column : columns) {
    if (const std::vector<size_t> same = index.Named(layout.names[column]); same.size() > 1) {
      return Refused("columns ", same[0] + 1, " and ", same[1] + 1, " are both named ",
                     Quoted(layout.names[column]), "; rename one, or give distinct names in ",
                     "'columns' with skip_rows = ", layout.header_row);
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
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const size_t column : columns) names.push_back(layout.names[column]);
  return Refused("field '", request.field.name, "' matches ", List(names), " here, but ",
                 List(request.settled), " in the first file");
}

}  // namespace tributary
