#include "data/formats/csv_layout.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/utf8.h"
#include "data/formats/csv_records.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

// A file of one column fits every delimiter and gets the first, which does not cut a number at its
// decimal comma.
constexpr std::string_view kDelimiters = "\t,;|";
constexpr int kRowsSearched = 100;

std::vector<std::string> NamesIn(const Record& record) {
  std::vector<std::string> names;
  names.reserve(record.cells.size());
  for (const Cell& cell : record.cells) names.emplace_back(Trim(cell.text));
  return names;
}

absl::Status AmbiguousDelimiter(char a, char b) {
  return Refused("both ", Quoted({&a, 1}), " and ", Quoted({&b, 1}),
                 " could separate the columns; set 'delimiter'");
}

// Calls `visit` on the first rows that are not empty, until it returns false.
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

// With no name to look for, the delimiter is the one that gives most rows the same number of cells,
// and the header is the first of those rows that has the most filled cells.
absl::StatusOr<Layout> GuessHeader(std::string_view text, int64_t first_row,
                                   std::string_view delimiters) {
  struct Rows {
    int count = 0;
    size_t filled = 0;
    Layout header;
  };
  std::map<std::pair<size_t, char>, Rows> by_width;
  for (const char delimiter : delimiters) {
    VisitFirstRows(text, delimiter, first_row, [&](const Record& record) {
      Rows& rows = by_width[{record.cells.size(), delimiter}];
      ++rows.count;
      if (record.filled() > rows.filled)
        rows = {rows.count, record.filled(), {delimiter, record.row, NamesIn(record)}};
      return true;
    }).IgnoreError();
  }
  if (by_width.empty())
    return Refused("the file is empty; a table without rows still needs its header");
  return std::ranges::max_element(by_width, {},
                                  [](const auto& entry) {
                                    const Rows& rows = entry.second;
                                    return std::tuple(
                                        rows.filled > 1 && !AllNumbers(rows.header.names),
                                        rows.count, rows.filled);
                                  })
      ->second.header;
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
      const bool repeats_names =
          std::ranges::equal(record.cells.first(record.filled()), dialect.columns,
                             [](const Cell& cell, const std::string& name) {
                               return FoldName(cell.text) == FoldName(name);
                             });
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

}  // namespace

absl::StatusOr<Layout> FindLayout(std::string_view text, int64_t first_row, const Dialect& dialect,
                                  std::span<const Request> requests) {
  const std::string delimiters =
      dialect.delimiter ? std::string(1, *dialect.delimiter) : std::string(kDelimiters);
  if (!dialect.columns.empty()) return FitColumns(text, first_row, dialect, delimiters);
  std::vector<Request> naming;
  std::ranges::copy_if(requests, std::back_inserter(naming), [](const Request& request) {
    return request.role != Request::Role::kSurvey || request.field.name != "*";
  });
  return naming.empty() ? GuessHeader(text, first_row, delimiters)
                        : FindHeader(text, first_row, dialect, delimiters, naming);
}

}  // namespace tributary
