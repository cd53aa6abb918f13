#include "data/table/cell_parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <type_traits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/utf8.h"
#include "data/formats/csv_records.h"
#include "data/table/table.h"
#include "data/table/times.h"
#include "tensor/storage/dtype.h"

namespace tributary {
namespace {

constexpr std::string_view kMissingNumbers[] = {"NA", "N/A", "#N/A", "NaN", "-NaN", "NULL", "None"};
constexpr std::string_view kMinusSign = "\xE2\x88\x92";
constexpr std::string_view kSetDecimal = R"(set decimal = "." or decimal = ",")";
// The exact decimal form of a double has at most 1,077 characters.
constexpr size_t kLongestNumber = 1100;
constexpr size_t kNone = std::string_view::npos;

bool AllDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

// Whether unsigned `text` is digits that `mark` divides into thousands.
bool IsGrouped(std::string_view text, char mark) {
  const size_t first = text.find(mark);
  if (first < 1 || first > 3 || text[0] == '0' || (text.size() - first) % 4 != 0) return false;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool at_mark = i >= first && (i - first) % 4 == 0;
    if (at_mark ? text[i] != mark : !absl::ascii_isdigit(text[i])) return false;
  }
  return true;
}

std::string_view Unsigned(std::string_view text) {
  for (const std::string_view sign : {std::string_view("+"), std::string_view("-"), kMinusSign}) {
    if (absl::ConsumePrefix(&text, sign)) break;
  }
  return text;
}

bool LooksLikeDate(std::string_view text) {
  return std::ranges::any_of(std::string_view("/-."), [text](char mark) {
    return absl::ascii_isdigit(text[0]) && std::ranges::count(text, mark) == 2;
  });
}

// Spaces and apostrophes are never decimal marks, so they may group thousands in any file.
std::string WithoutSpacedGroups(std::string_view digits) {
  const auto is_mark = [](char c) { return c == ' ' || c == '\'' || !absl::ascii_isascii(c); };
  if (std::ranges::none_of(digits, is_mark)) return std::string(digits);
  std::string number =
      absl::StrReplaceAll(digits, {{"\u00A0", " "}, {"\u202F", " "}, {"\u2019", " "}, {"'", " "}});
  const std::string_view whole = std::string_view(number).substr(0, number.find_first_of(".,"));
  if (IsGrouped(whole, ' ') && number.rfind(' ') < whole.size()) std::erase(number, ' ');
  return number;
}

std::optional<bool> TruthOf(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true") || absl::EqualsIgnoreCase(text, "yes")) return true;
  if (absl::EqualsIgnoreCase(text, "false") || absl::EqualsIgnoreCase(text, "no")) return false;
  return std::nullopt;
}

template <typename T>
absl::Status OutOfRange() {
  return Refused("is outside the range of ", DTypeOf<T>());
}

// The functions below take normalized text.

absl::StatusOr<double> ParseDouble(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size() ||
      std::isnan(value)) {
    return Refused("is not a number");
  }
  const bool underflows = absl::StrContainsIgnoreCase(text, "e-");
  if (error == std::errc::result_out_of_range && !underflows) return OutOfRange<double>();
  return value;
}

template <typename T>
absl::StatusOr<T> ParseInteger(std::string_view text) {
  // This does not go through a double, which would round long integers.
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  const bool whole = rest.empty() || (rest[0] == '.' && rest.find_first_not_of('0', 1) == kNone);
  if (error == std::errc::invalid_argument || !whole) {
    TRIB_ASSIGN_OR_RETURN(const double number, ParseDouble(text));
    const bool has_fraction = rest.starts_with('.') && AllDigits(rest.substr(1)) && !whole;
    if (has_fraction || number != std::trunc(number)) return Refused("is not a whole number");
    if (std::abs(number) >= 0x1p63) return OutOfRange<T>();
    if (std::abs(number) > 0x1p53) return Refused("is too large to be exact with an exponent");
    value = static_cast<int64_t>(number);
  }
  if (error == std::errc::result_out_of_range || !std::in_range<T>(value)) return OutOfRange<T>();
  return static_cast<T>(value);
}

template <typename T>
absl::StatusOr<T> ParseNormalized(std::string_view text) {
  if constexpr (std::is_same_v<T, bool>) {
    const absl::StatusOr<uint8_t> value = ParseInteger<uint8_t>(text);
    if (!value.ok() || *value > 1) return Refused("is not true, false, yes, no, 1 or 0");
    return *value == 1;
  } else if constexpr (std::is_integral_v<T>) {
    return ParseInteger<T>(text);
  } else {
    TRIB_ASSIGN_OR_RETURN(const double value, ParseDouble(text));
    if (std::isinf(static_cast<T>(value)) && !std::isinf(value)) return OutOfRange<T>();
    return static_cast<T>(value);
  }
}

}  // namespace

bool MightBeGrouped(std::string_view text) {
  text = Unsigned(text);
  return IsGrouped(text.substr(0, text.find('.')), ',') ||
         IsGrouped(text.substr(0, text.find(',')), '.');
}

void DecimalMarks::Add(std::string_view cell) {
  if (cell.find_first_of(".,") == kNone) return;
  static const auto* const kWithPoint = new CellParser({.decimal = '.'}, ',');
  static const auto* const kWithComma = new CellParser({.decimal = ','}, ',');
  const bool fits_point = kWithPoint->ToDouble(cell).has_value();
  const bool fits_comma = kWithComma->ToDouble(cell).has_value();
  has_point |= fits_point && !fits_comma;
  has_comma |= fits_comma && !fits_point;
}

std::string CellParser::Place::Describe(std::string_view text) const {
  return absl::StrCat("row ", row, ", column ", Quoted(column), ": ", Quoted(text));
}

CellParser::CellParser(const Dialect& dialect, char delimiter)
    : decimal_(dialect.decimal), delimiter_(delimiter) {
  if (dialect.date_formats.contains("")) date_format_ = dialect.date_formats.at("");
  for (const std::string& marker : dialect.missing) {
    markers_.emplace_back(Trim(marker));
    if (const auto value = ToDouble(markers_.back())) numeric_markers_.push_back(*value);
  }
}

bool CellParser::IsMissingText(std::string_view text) const {
  return text.empty() || std::ranges::find(markers_, text) != markers_.end();
}

bool CellParser::IsWordForMissing(std::string_view text) {
  const auto same = [text](std::string_view word) { return absl::EqualsIgnoreCase(text, word); };
  return !text.empty() && !absl::ascii_isdigit(text.back()) &&
         std::ranges::any_of(kMissingNumbers, same);
}

bool CellParser::IsMissingNumber(std::string_view text) const {
  if (IsMissingText(text) || IsWordForMissing(text)) return true;
  return !numeric_markers_.empty() &&
         std::ranges::find(numeric_markers_, ToDouble(text)) != numeric_markers_.end();
}

std::optional<std::string> CellParser::Normalize(std::string_view text) const {
  const std::string_view digits = Unsigned(text);
  if (text.size() > kLongestNumber || Unsigned(digits) != digits) return std::nullopt;
  std::string number = WithoutSpacedGroups(digits);
  if (decimal_) {
    const char group = *decimal_ == '.' ? ',' : '.';
    if (const size_t last = digits.rfind(group); last != kNone) {
      const std::string_view whole = digits.substr(0, digits.find(*decimal_));
      if (last >= whole.size() || !IsGrouped(whole, group)) return std::nullopt;
      std::erase(number, group);
    }
  }
  std::ranges::replace(number, ',', '.');
  if (digits.size() < text.size() && text[0] != '+') number.insert(0, 1, '-');
  return number;
}

std::optional<double> CellParser::ToDouble(std::string_view text) const {
  const absl::StatusOr<double> value = ParseDouble(Normalize(text).value_or(""));
  return value.ok() ? std::optional(*value) : std::nullopt;
}

absl::StatusOr<std::optional<TimeValue>> CellParser::ParseTime(std::string_view text,
                                                               const Place& place) const {
  // A date in another order than the format's is a mistake, and must not be read in that order.
  if (!date_format_.empty()) {
    const std::optional<TimeValue> date = ParseDate(date_format_, text);
    return date ? date : TimeValue::Parse(text);
  }
  const WrittenDate date = WrittenDate::Parse(text);
  if (!date.is_ambiguous()) return date.day_first ? date.day_first : date.month_first;
  const auto [known, is_new] = orders_.try_emplace(place.column_index);
  if (is_new && find_order_) known->second = find_order_(place.column_index);
  const DayOrder& order = known->second;
  if (order.has_day_first != order.has_month_first)
    return order.has_day_first ? date.day_first : date.month_first;
  return Refused(place.Describe(text), " could have its day or its month first; ",
                 R"(set date_format = "%d/%m/%Y" or date_format = "%m/%d/%Y")");
}

absl::Status CellParser::NoteKind(std::string_view text, const Place& place, Contents kind) const {
  if (place.column_index >= kinds_.size()) kinds_.resize(place.column_index + 1);
  kinds_[place.column_index] |= kind;
  if (kinds_[place.column_index] == kind) return absl::OkStatus();
  return Refused(place.Describe(text), " is in a column that has both plain numbers and dates or ",
                 "times; correct the odd cells, or list them in 'missing' or 'recode'");
}

template <typename T>
absl::StatusOr<T> CellParser::Parse(std::string_view text, const Place& place) const {
  if (const std::optional<bool> truth = TruthOf(text)) return static_cast<T>(*truth);
  const std::optional<std::string> number = Normalize(text);
  absl::StatusOr<T> value = ParseNormalized<T>(number.value_or(""));
  if constexpr (!std::is_floating_point_v<T>) {
    if (value.ok()) return value;
  } else if (value.ok()) {
    TRIB_RETURN_IF_ERROR(NoteKind(text, place, kFraction));
    return value;
  } else {
    TRIB_ASSIGN_OR_RETURN(const std::optional<TimeValue> time, ParseTime(text, place));
    if (time && time->kind != TimeValue::Kind::kDuration)
      TRIB_RETURN_IF_ERROR(NoteKind(text, place, kTime));
    if (time) return static_cast<T>(time->days());
  }
  std::string hint;
  if (!decimal_ && MightBeGrouped(text)) {
    hint = absl::StrCat("; if it has a thousands separator, ", kSetDecimal);
  } else if (LooksLikeDate(text)) {
    hint =
        "; a float field reads a date that is written as 2024-12-31 or 31.12.2024, or as its "
        "'date_format' says";
  } else if (decimal_ && !number && text.size() <= kLongestNumber) {
    hint = absl::StrCat(" when decimal = \"", std::string(1, *decimal_), "\"");
  } else if (text.starts_with('#') || std::ranges::none_of(text, absl::ascii_isdigit)) {
    hint = "; if it stands for no value, list it in 'missing', or give it one with 'recode'";
  } else if (text.starts_with('<') || text.starts_with('>')) {
    hint = "; give it a number with 'recode'";
  }
  return Refused(place.Describe(text), " ", value.status().message(), hint);
}

template absl::StatusOr<bool> CellParser::Parse(std::string_view, const Place&) const;
template absl::StatusOr<uint8_t> CellParser::Parse(std::string_view, const Place&) const;
template absl::StatusOr<int32_t> CellParser::Parse(std::string_view, const Place&) const;
template absl::StatusOr<int64_t> CellParser::Parse(std::string_view, const Place&) const;
template absl::StatusOr<float> CellParser::Parse(std::string_view, const Place&) const;
template absl::StatusOr<double> CellParser::Parse(std::string_view, const Place&) const;

Contents CellParser::Classify(std::string_view text) const {
  if (TruthOf(text)) return kTruth;
  if (ParseInteger<int64_t>(Normalize(text).value_or("")).ok()) return kInteger;
  if (ToDouble(text)) return kFraction;
  const bool fits_format = !date_format_.empty() && ParseDate(date_format_, text);
  return fits_format || WrittenDate::Parse(text).is_date() ? kTime : kText;
}

std::string CellParser::Label(std::string_view text) const {
  if (IsMissingNumber(text)) return "";
  if (const std::optional<bool> truth = TruthOf(text)) return *truth ? "1" : "0";
  const absl::StatusOr<int64_t> integer = ParseInteger<int64_t>(Normalize(text).value_or(""));
  if (integer.ok()) return absl::StrCat(*integer);
  const std::optional<double> number = ToDouble(text);
  return number ? LabelText(*number) : std::string(text);
}

void CellParser::Witness(std::string_view text, const Place& place) {
  if (decimal_) return;
  const auto mark = std::ranges::find_if(text, [](char c) { return c == '.' || c == ','; });
  if (!point_.proven) {
    if (place.column_index >= columns_.size()) columns_.resize(place.column_index + 1);
    ColumnEvidence& column = columns_[place.column_index];
    column.has_points |= mark != text.end();
    // A single digit may be a decimal number without its zeros, and a negative number may be a
    // code.
    column.has_small_integers |= (text.size() == 2 || text.size() == 3) && AllDigits(text);
  }
  if (mark == text.end()) return;
  Evidence& evidence = *mark == '.' ? point_ : comma_;
  // The marks in a date or a time say nothing of how numbers are written.
  if (evidence.proven || !(MightBeGrouped(text) || ToDouble(text))) return;
  if (evidence.first.empty()) evidence.first = place.Describe(text);
  evidence.proven = !MightBeGrouped(text);
}

absl::Status CellParser::CheckDecimalMark(absl::FunctionRef<DecimalMarks()> in_all_columns) const {
  if (!point_.first.empty() && !comma_.first.empty()) {
    return Refused(comma_.first, " has a comma, but ", point_.first, " has a point; ", kSetDecimal,
                   " if the other mark separates thousands");
  }
  const Evidence& seen = comma_.first.empty() ? point_ : comma_;
  if (seen.first.empty() || seen.proven) return absl::OkStatus();
  // Those who separate cells with semicolons mostly group thousands with a point, and those who
  // separate them with commas seldom do.
  if (&seen == &point_ && delimiter_ != ';') {
    const bool looks_grouped = std::ranges::any_of(columns_, [](const ColumnEvidence& column) {
      return column.has_points && column.has_small_integers;
    });
    const DecimalMarks marks = in_all_columns();
    if (!marks.has_comma && (marks.has_point || (delimiter_ == ',' && !looks_grouped)))
      return absl::OkStatus();
  }
  return Refused(seen.first, " could have a decimal mark or a thousands separator; ", kSetDecimal);
}

}  // namespace tributary
