#include "data/formats/csv_records.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "arrow/csv/options.h"
#include "arrow/csv/parser.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

// Blocks start small because a search for the header stops early.
constexpr size_t kFirstBlockBytes = 1 << 12;
constexpr size_t kUsualBlockBytes = 1 << 18;
constexpr size_t kMaxRowBytes = 1 << 28;
constexpr int32_t kMaxBlockCells = 1 << 18;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

Cell MakeCell(std::string_view text, bool quoted) {
  if (quoted) return {text, true};
  text = Trim(text);
  // Arrow sees a quote only right after the delimiter, not in `1, "a"`.
  if (text.size() >= 2 && text.front() == '"' && text.find('"', 1) == text.size() - 1) {
    return {text.substr(1, text.size() - 2), true};
  }
  return {text, false};
}

// Returns the first `size` bytes of `text`, extended to the end of a line.
std::string_view WholeLines(std::string_view text, size_t size) {
  const size_t end = text.find_first_of("\r\n", size);
  if (end == std::string_view::npos) return text;
  return text.substr(0, end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
}

absl::Status UnclosedQuote(int64_t row) {
  return Refused("row ", row, ": a quote is opened and not closed; a quote that belongs to the ",
                 "text is doubled, in a cell that is itself in quotes");
}

// Arrow parses rows of one width at a time, and hands back the text of the others.
class Splitter {
 public:
  Splitter(char delimiter, int64_t first_row, absl::FunctionRef<bool(const Record&)> visit)
      : row_(first_row), visit_(visit) {
    options_.delimiter = delimiter;
    options_.newlines_in_values = true;
    options_.ignore_empty_lines = false;
  }

  absl::Status Run(std::string_view text) {
    size_t size = kFirstBlockBytes;
    while (!text.empty() && !stopped_) {
      const std::string_view block = WholeLines(text, size);
      if (block.size() > kMaxRowBytes) {
        return Refused("row ", row_, " is longer than the limit of ", kMaxRowBytes,
                       " bytes, or has a quote that is not closed");
      }
      TRIB_ASSIGN_OR_RETURN(const size_t used, VisitBlock(block));
      if (used == 0 && block.size() == text.size()) return UnclosedQuote(row_);
      text.remove_prefix(used);
      size = used == 0 ? 2 * block.size() : std::min(2 * size, kUsualBlockBytes);
    }
    return absl::OkStatus();
  }

 private:
  struct OddRow {
    int64_t row;
    int32_t width;
    std::string text;
  };

  // Returns how many bytes made whole rows.
  absl::StatusOr<size_t> VisitBlock(std::string_view block) {
    unchecked_ = block;
    std::vector<OddRow> odd_rows;
    arrow::csv::ParseOptions options = options_;
    options.invalid_row_handler = [&](const arrow::csv::InvalidRow& odd) {
      odd_rows.push_back({odd.number, odd.actual_columns, absl::StrCat(odd.text, "\n")});
      return arrow::csv::InvalidRowResult::Skip;
    };
    const int32_t width = width_;
    arrow::csv::BlockParser parser(options, width, row_, kMaxBlockCells / width + 1);
    std::vector<Cell> cells;
    TRIB_ASSIGN_OR_RETURN(const size_t used, Parse(parser, block, cells));
    std::span<const Cell> rest = cells;
    auto odd = odd_rows.begin();
    while (!stopped_ && (odd != odd_rows.end() || !rest.empty())) {
      if (odd != odd_rows.end() && (odd->row == row_ || rest.empty())) {
        TRIB_RETURN_IF_ERROR(VisitOddRow(*odd++));
      } else {
        TRIB_RETURN_IF_ERROR(Visit(rest.first(width)));
        rest = rest.subspan(width);
      }
    }
    if (odd_rows.size() > parser.num_rows() / 2) width_ = odd_rows.back().width;
    return used;
  }

  absl::Status VisitOddRow(const OddRow& odd) {
    arrow::csv::BlockParser parser(options_, odd.width, row_, 1);
    std::vector<Cell> cells;
    TRIB_RETURN_IF_ERROR(Parse(parser, odd.text, cells).status());
    return Visit(cells);
  }

  // `cells` come row by row, and point into `parser`.
  absl::StatusOr<size_t> Parse(arrow::csv::BlockParser& parser, std::string_view text,
                               std::vector<Cell>& cells) const {
    uint32_t used = 0;
    arrow::Status status = parser.Parse(text, &used);
    const size_t width = parser.num_cols();
    cells.resize(width * parser.num_rows());
    for (size_t column = 0; column < width && status.ok() && !cells.empty(); ++column) {
      size_t at = column;
      status = parser.VisitColumn(column, [&](const uint8_t* data, uint32_t size, bool quoted) {
        cells[at] = MakeCell({reinterpret_cast<const char*>(data), size}, quoted);
        at += width;
        return arrow::Status::OK();
      });
    }
    if (!status.ok()) return Refused("row ", row_, " or a later one: ", status.message());
    return used;
  }

  absl::Status Visit(std::span<const Cell> cells) {
    for (const Cell& cell : cells) {
      if (cell.quoted && SwallowsRows(cell.text)) return UnclosedQuote(row_);
    }
    stopped_ = !visit_({row_++, cells});
    return absl::OkStatus();
  }

  // Arrow lets the quote that opens a later cell close one that was left open. The cell that
  // results is not in the file as a writer would have quoted it.
  bool SwallowsRows(std::string_view text) {
    if (text.find_first_of("\r\n") == std::string_view::npos) return false;
    const size_t at =
        unchecked_.find(absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\""));
    if (at == std::string_view::npos) return true;
    unchecked_.remove_prefix(at + text.size());
    return false;
  }

  arrow::csv::ParseOptions options_;
  int64_t row_;
  int32_t width_ = 1;
  bool stopped_ = false;
  std::string_view unchecked_;
  absl::FunctionRef<bool(const Record&)> visit_;
};

}  // namespace

size_t Record::filled() const {
  size_t count = cells.size();
  while (count > 0 && Trim(cells[count - 1].text).empty()) --count;
  return count;
}

std::string_view Trim(std::string_view text) {
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) || absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

absl::Status ForEachRecord(std::string_view text, char delimiter, int64_t first_row,
                           absl::FunctionRef<bool(const Record&)> visit) {
  return Splitter(delimiter, first_row, visit).Run(text);
}

}  // namespace tributary
