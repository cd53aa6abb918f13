#include "data/formats/workbook/sheet.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/utf8.h"
#include "data/files/xml.h"
#include "data/formats/csv.h"
#include "data/table/times.h"

namespace tributary {
namespace {

// The first two are Excel's own limits.
constexpr int64_t kMaxRows = 1 << 20;
constexpr int64_t kMaxColumns = 1 << 14;
constexpr int64_t kMaxCells = 200'000'000;

int64_t IntegerOr(std::string_view text, int64_t otherwise) {
  int64_t value = 0;
  return absl::SimpleAtoi(text, &value) ? value : otherwise;
}

NumberFormat BuiltInFormat(int64_t id) {
  const auto is_in = [id](int first, int last) { return id >= first && id <= last; };
  if (is_in(18, 21) || id == 45 || id == 47) return NumberFormat::kTimeOfDay;
  return is_in(14, 22) || is_in(27, 36) || is_in(50, 58) ? NumberFormat::kDate
                                                         : NumberFormat::kNumber;
}

NumberFormat FormatOfCode(std::string_view code) {
  std::string letters;
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i] == '"' || code[i] == '[') {
      const size_t end = std::min(code.find(code[i] == '"' ? '"' : ']', i + 1), code.size());
      // A duration, as in [h]:mm, is a number of days already.
      if (code[i] == '[' && code.find_first_not_of("hmsHMS", i + 1) == end)
        return NumberFormat::kNumber;
      i = end;
    } else if (absl::StrContains("\\_*", code[i])) {
      ++i;
    } else {
      letters += absl::ascii_tolower(code[i]);
    }
  }
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  if (has("#?")) return NumberFormat::kNumber;
  if (has("yd")) return NumberFormat::kDate;
  return has("hs")  ? NumberFormat::kTimeOfDay
         : has("m") ? NumberFormat::kDate
                    : NumberFormat::kNumber;
}

// Joins the runs of a text, without its phonetic guide.
struct RichText {
  void Visit(const XmlTag& tag) {
    if (tag.name == "rPh") is_in_guide = tag.is_start;
    if (tag.name == "t" && !is_in_guide) text += tag.text;
  }
  std::string Take() {
    return absl::StrReplaceAll(std::exchange(text, ""), {{"_x000D_", "\r"}, {"_x005F_", "_"}});
  }

  std::string text;
  bool is_in_guide = false;
};

class SheetReader {
 public:
  SheetReader(const SharedParts& shared, int64_t skipped) : shared_(shared), skipped_(skipped) {}

  absl::Status Visit(const XmlTag& tag) {
    inline_.Visit(tag);
    if (tag.name == "c") return tag.is_start ? StartCell(tag) : EndCell();
    if (tag.name == "v") value_ = tag.text;
    if (tag.name == "f") has_formula_ = true;
    if (tag.name != "row" || !tag.is_start) return absl::OkStatus();
    const int64_t number = IntegerOr(tag["r"], row_ + 1);
    if (number > kMaxRows) return Refused("it has more than the limit of ", kMaxRows, " rows");
    if (number <= row_) return Refused("its rows are not in order, so it is damaged");
    row_ = number;
    column_ = 0;
    return absl::OkStatus();
  }

  std::string Text() const {
    std::string text;
    int64_t row = 1;
    for (const Row& each : rows_) {
      text.append(each.number - std::exchange(row, each.number + 1), '\n');
      text.append(each.text).append(width_ - each.width, kSheetDelimiter).push_back('\n');
    }
    return text;
  }

 private:
  struct Row {
    int64_t number;
    int64_t width = 1;
    std::string text;
  };

  absl::Status StartCell(const XmlTag& tag) {
    int64_t column = 0;
    for (const char letter : tag["r"].substr(0, 5)) {
      if (absl::ascii_isupper(letter)) column = 26 * column + letter - 'A' + 1;
    }
    if (column == 0) column = column_ + 1;
    if (column > kMaxColumns)
      return Refused("it has more than the limit of ", kMaxColumns, " columns");
    if (column <= column_)
      return Refused("the cells of row ", row_, " are not in order, so it is damaged");
    column_ = column;
    type_ = tag["t"];
    const auto style = static_cast<size_t>(IntegerOr(tag["s"], 0));
    format_ = style < shared_.formats.size() ? shared_.formats[style] : NumberFormat::kNumber;
    value_.clear();
    has_formula_ = false;
    return absl::OkStatus();
  }

  absl::Status EndCell() {
    TRIB_ASSIGN_OR_RETURN(const std::string text, CellText());
    if (text.empty() || row_ <= skipped_) return absl::OkStatus();
    if (rows_.empty() || rows_.back().number != row_) rows_.push_back({row_});
    Row& row = rows_.back();
    row.text.append(column_ - std::exchange(row.width, column_), kSheetDelimiter).append(text);
    width_ = std::max(width_, column_);
    bytes_ += std::ssize(text);
    if (width_ * std::ssize(rows_) > kMaxCells)
      return Refused("its rows and columns span more than the limit of ", kMaxCells, " cells");
    if (bytes_ > kMaxWorkbookBytes)
      return Refused("its text is longer than the limit of ", kMaxWorkbookBytes, " bytes");
    return absl::OkStatus();
  }

  static std::string InQuotes(std::string_view text) {
    return text.empty() ? ""
                        : absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
  }

  absl::StatusOr<std::string> CellText() {
    if (type_ == "inlineStr") return InQuotes(inline_.Take());
    if (type_ == "str") return InQuotes(value_);
    if (value_.empty()) return has_formula_ ? std::string(kUncalculated) : "";
    if (type_ == "b") return value_ == "0" ? "FALSE" : "TRUE";
    if (type_ == "e") return value_ == "#N/A" ? value_ : InQuotes(value_);
    if (type_ == "s") {
      const auto index = static_cast<size_t>(IntegerOr(value_, -1));
      if (index < shared_.strings.size()) return InQuotes(shared_.strings[index]);
    } else if (type_ == "d") {
      if (const auto time = TimeValue::Parse(value_)) return time->ToString();
    } else if (double number = 0; absl::SimpleAtod(value_, &number)) {
      return NumberText(number);
    }
    return Refused("row ", row_, " has the cell ", Quoted(value_), ", so it is damaged");
  }

  std::string NumberText(double number) const {
    constexpr double kLastDay = 2'958'466;  // In the year 9999.
    const bool is_in_range = number >= 0 && number < kLastDay;
    if (format_ == NumberFormat::kNumber || !is_in_range) return LabelText(number);
    // A spreadsheet's times are good to a millisecond.
    const absl::Duration elapsed = absl::Milliseconds(std::llround(number * 86'400'000));
    if (format_ == NumberFormat::kTimeOfDay && number < 1)
      return TimeValue{TimeValue::Kind::kTimeOfDay, elapsed}.ToString();
    // Counted from 1900, the days include a 29 February that this year did not have.
    const int before_1970 = shared_.counts_from_1904 ? 24'107 : number < 60 ? 25'568 : 25'569;
    return TimeValue{TimeValue::Kind::kLocal, elapsed - absl::Hours(24) * before_1970}.ToString();
  }

  const SharedParts& shared_;
  const int64_t skipped_;
  std::vector<Row> rows_;  // Those that have a value.
  int64_t width_ = 1;
  int64_t bytes_ = 0;

  // These describe the current cell. Rows and columns count from 1.
  int64_t row_ = 0;
  int64_t column_ = 0;
  std::string type_;
  NumberFormat format_ = NumberFormat::kNumber;
  std::string value_;
  RichText inline_;
  bool has_formula_ = false;
};

}  // namespace

absl::StatusOr<SharedParts> SharedParts::Parse(std::string_view strings, std::string_view styles) {
  SharedParts parts;
  RichText text;
  const auto add_string = [&](const XmlTag& tag) {
    text.Visit(tag);
    if (tag.name == "si" && !tag.is_start) parts.strings.push_back(text.Take());
    return absl::OkStatus();
  };
  std::map<int64_t, NumberFormat> custom;
  std::string list;  // Other lists have elements of the same names.
  const auto add_style = [&](const XmlTag& tag) {
    if (tag.name == "numFmts" || tag.name == "cellXfs") list = tag.is_start ? tag.name : "";
    const int64_t id = IntegerOr(tag["numFmtId"], 0);
    if (tag.is_start && tag.name == "numFmt" && list == "numFmts")
      custom[id] = FormatOfCode(tag["formatCode"]);
    if (tag.is_start && tag.name == "xf" && list == "cellXfs")
      parts.formats.push_back(custom.contains(id) ? custom[id] : BuiltInFormat(id));
    return absl::OkStatus();
  };
  if (!strings.empty()) TRIB_RETURN_IF_ERROR(ForEachTag(strings, add_string));
  if (!styles.empty()) TRIB_RETURN_IF_ERROR(ForEachTag(styles, add_style));
  return parts;
}

absl::StatusOr<std::string> SheetAsText(std::string_view xml, const SharedParts& shared,
                                        int64_t skipped) {
  SheetReader reader(shared, skipped);
  TRIB_RETURN_IF_ERROR(ForEachTag(xml, [&](const XmlTag& tag) { return reader.Visit(tag); }));
  return reader.Text();
}

}  // namespace tributary
