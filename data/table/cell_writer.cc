#include "data/table/cell_writer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/unicode.h"
#include "data/files/utf8.h"
#include "data/formats/csv_records.h"

namespace tributary {
namespace {

using Role = Request::Role;

constexpr size_t kExactDigits = std::numeric_limits<double>::digits10;
// A column with a longer text holds notes, and not levels.
constexpr size_t kLongestLevel = 200;
constexpr std::string_view kDropHint = "; drop_missing = true leaves such rows out";

template <typename Stored>
std::string TextOf(Stored value) {
  if constexpr (std::is_floating_point_v<Stored>) {
    return LabelText(value);
  } else {
    return absl::StrCat(+value);
  }
}

// The smallest dtype that holds the values of `Stored`, or else most of them.
template <typename Stored>
constexpr DType DTypeFor() {
  if constexpr (std::is_floating_point_v<Stored> || std::is_same_v<Stored, bool> ||
                std::is_same_v<Stored, uint8_t> || std::is_same_v<Stored, int32_t>) {
    return DTypeOf<Stored>();
  } else {
    return sizeof(Stored) < sizeof(int32_t) ? DType::kInt32 : DType::kInt64;
  }
}

// Whether T can hold `value`. A floating T may round it, but any other T must hold it exactly.
template <typename T, typename Stored>
bool Holds(Stored value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    return !std::isinf(static_cast<T>(value)) || std::isinf(value);
  } else if constexpr (std::is_floating_point_v<Stored>) {
    return value >= static_cast<double>(Limits::min()) &&
           value < static_cast<double>(Limits::max()) + 1 && std::trunc(value) == value;
  } else {
    return std::cmp_greater_equal(+value, +Limits::min()) &&
           std::cmp_less_equal(+value, +Limits::max());
  }
}

}  // namespace

template <typename T>
void CellWriter::Add(T value) {
  buffer_.numbers.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void CellWriter::Refuse(std::string_view text, std::string_view fault) {
  contents_ |= kText;
  if (fault_.ok() && request_.role != Role::kSurvey)
    fault_ = Refused(place_.Describe(text), " ", fault);
}

void CellWriter::Missing() {
  ++values_;
  Absent("");
}

void CellWriter::Absent(std::string_view text) {
  is_incomplete_ = true;
  contents_ |= kMissing;
  if (request_.role == Role::kSurvey) return;
  if (request_.role == Role::kClient) {
    Refuse(text, absl::StrCat("is a missing value, so the row has no client", kDropHint));
  } else if (wants_text()) {
    buffer_.strings.emplace_back(request_.role == Role::kField && Trim(text).empty() ? text : "");
  } else if (buffer_.dtype == DType::kFloat32) {
    Add(std::numeric_limits<float>::quiet_NaN());
  } else if (buffer_.dtype == DType::kFloat64) {
    Add(std::numeric_limits<double>::quiet_NaN());
  } else if (fault_.ok()) {
    Refuse(text, absl::StrCat("is a missing value, which the ", buffer_.dtype, " of field '",
                              request_.field.name, "' cannot hold", kDropHint,
                              ", and a float field reads it as NaN"));
  }
}

void CellWriter::AddString(std::string_view text) {
  text_bytes_ += std::ssize(text);
  if (request_.role == Role::kLabel)
    return buffer_.strings.push_back(Composed(parser_.Label(Trim(text))));
  if (!IsUtf8(text))
    Refuse(text, R"(is not UTF-8; set 'encoding', as in encoding = "windows-1252")");
  buffer_.strings.push_back(Composed(request_.role == Role::kField ? text : Trim(text)));
}

bool CellWriter::AddRecoded(const std::string* text) {
  if (text == nullptr) return false;
  double number = 0;
  if (!wants_text() && absl::SimpleAtod(*text, &number)) {
    AddDecimal(*text);
  } else {
    AddText(*text);
  }
  stored_.reset();
  return true;
}

bool CellWriter::AddByRules(std::string_view text) {
  if (rules_ == nullptr) return false;
  if (rules_->recoding && AddRecoded(rules_->recoding->OfText(text, parser_, wants_text())))
    return true;
  if (rules_->date_format.empty() || wants_text() || parser_.IsMissingNumber(Trim(text)))
    return false;
  std::optional<TimeValue> time = ParseDate(rules_->date_format, Trim(text));
  if (!time) time = TimeValue::Parse(Trim(text));
  if (time) {
    AddTime(*time);
  } else {
    Refuse(text, "does not fit its column's 'date_format'");
    Missing();
  }
  return true;
}

void CellWriter::NoteValue(std::string_view level, std::optional<double> number) {
  Tally& tally = tallies_[place_.column_index];
  tally.AddLevel(level, 1);
  if (!number) return;
  tally.low = std::min(tally.low, *number);
  tally.high = std::max(tally.high, *number);
}

void CellWriter::Labelled(double code, std::string_view label) {
  const Recoding* const recoding =
      rules_ != nullptr && rules_->recoding ? &*rules_->recoding : nullptr;
  if (recoding != nullptr &&
      (AddRecoded(recoding->OfText(label, parser_)) || AddRecoded(recoding->OfNumber(code))))
    return;
  if (parser_.IsMarker(code) || parser_.IsMissingText(Trim(label))) return Missing();
  if (wants_text()) {
    AddText(label);
    return;
  }
  if (!is_survey()) return Number(code);
  ++values_;
  contents_ |= kLabelled;
  if (request_.lists_values) NoteValue(Composed(label), code);
}

void CellWriter::Labelled(std::string_view code, std::string_view label) {
  const bool is_recoded =
      rules_ != nullptr && rules_->recoding && rules_->recoding->OfText(code, parser_) != nullptr;
  String(is_recoded || parser_.IsMissingText(code) || !(wants_text() || is_survey()) ? code
                                                                                     : label);
}

void CellWriter::Decimal(std::string text) {
  if (double number = 0; rules_ != nullptr && absl::SimpleAtod(text, &number)) {
    if (rules_->recoding && AddRecoded(rules_->recoding->OfNumber(number))) return;
    if (AddByRules(text)) return;
  }
  AddDecimal(std::move(text));
}

void CellWriter::AddDecimal(std::string text) {
  if (wants_text()) {
    // Files store equal decimals with different numbers of places.
    double small = 0;
    if (absl::StrContains(text, 'E') && absl::SimpleAtod(text, &small)) text = LabelText(small);
    if (absl::StrContains(text, '.')) text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
  }
  if (!wants_text() || request_.role == Role::kLabel)
    std::ranges::replace(text, '.', parser_.decimal_mark());
  AddText(text);
}

void CellWriter::Time(const TimeValue& time) {
  if (rules_ != nullptr && rules_->recoding &&
      AddRecoded(rules_->recoding->OfText(time.ToString(), parser_)))
    return;
  AddTime(time);
}

void CellWriter::AddTime(const TimeValue& time) {
  ++values_;
  if (time.kind == TimeValue::Kind::kDuration) {
    if (is_survey()) contents_ |= kTime;
    return AddNumber(time.days());
  }
  if (wants_text()) {
    AddText(time.ToString());
    return;
  }
  if (parser_.has_text_markers() && parser_.IsMissingText(time.ToString()))
    return Absent(time.ToString());
  if (is_survey()) {
    contents_ |= kTime;
    if (request_.lists_values) NoteValue(time.ToString(), time.days());
  } else if (buffer_.dtype == DType::kFloat64) {
    Add(time.days());
  } else if (buffer_.dtype == DType::kFloat32) {
    Add(static_cast<float>(time.days()));
  } else {
    Refuse(time.ToString(), "is a date or a time; a float field reads it as days");
  }
}

void CellWriter::Text(std::string_view text) {
  if (!AddByRules(text) && AddText(text)) parser_.Witness(Trim(text), place_);
}

void CellWriter::String(std::string_view text) {
  if (AddByRules(text)) return;
  if (AddText(text)) parser_.Witness(Trim(text), place_);
  if (is_survey() && (contents_ & (kMissing | kNoNumber)) != kMissing) contents_ |= kString;
}

bool CellWriter::AddText(std::string_view text) {
  ++values_;
  const std::string_view trimmed = Trim(text);
  if (wants_text()) {
    const bool is_missing = parser_.IsMissingText(trimmed);
    is_missing ? Absent(text) : AddString(text);
    // The label 1,000 is either 1 or 1000.
    return !is_missing && request_.role == Role::kLabel && MightBeGrouped(trimmed);
  }
  if (parser_.IsMissingNumber(trimmed)) {
    if (!parser_.IsMissingText(trimmed)) contents_ |= kNoNumber;
    Absent(trimmed);
  } else if (is_survey()) {
    const int kind = parser_.Classify(trimmed);
    contents_ |= kind | (kind == kInteger && trimmed.size() > kExactDigits ? kLong : 0);
    if (kind == kInteger || kind == kFraction) NoteSpelling(trimmed);
    if (request_.lists_values && text.size() > kLongestLevel) {
      tallies_[place_.column_index].Add({.has_too_many_levels = true});
    } else if (request_.lists_values) {
      const auto time =
          kind == kTime ? parser_.ParseTime(trimmed, place_).value_or(std::nullopt) : std::nullopt;
      NoteValue(time ? time->ToString() : Composed(text),
                time ? time->days() : parser_.ToDouble(trimmed));
    }
  } else {
    return VisitDType(buffer_.dtype, [&]<typename T>() {
      if constexpr (std::is_arithmetic_v<T>) {
        const absl::StatusOr<T> value = parser_.Parse<T>(trimmed, place_);
        value.ok() ? Add(*value) : fault_.Update(value.status());
        return value.ok();
      }
      return false;
    });
  }
  return false;
}

// Codes are short, and a column has only so many. The limits keep measurements from costing much.
void CellWriter::NoteSpelling(std::string_view number) {
  constexpr size_t kLongestCode = 12;
  constexpr size_t kMostCodes = 20'000;
  std::string& twins = tallies_[place_.column_index].twins;
  spellings_.resize(tallies_.size());
  auto& known = spellings_[place_.column_index];
  if (number.size() > kLongestCode || known.size() == kMostCodes || !twins.empty()) return;
  const std::optional<double> value = parser_.ToDouble(number);
  if (!value) return;
  const std::string& first = known.try_emplace(*value, number).first->second;
  if (first != number) twins = absl::StrCat(first, " and ", number);
}

template <typename Stored>
void CellWriter::AddNumber(Stored value) {
  if (std::isnan(value)) return Absent("NaN");
  if (parser_.IsMarker(value)) return Absent(TextOf(value));
  if (request_.role == Role::kSurvey) {
    contents_ |= std::is_same_v<Stored, bool> ? kTruth
                 : Holds<int64_t>(value)      ? kInteger
                                              : kFraction;
    if (std::is_integral_v<Stored> && std::abs(static_cast<double>(value)) >= 0x1p53)
      contents_ |= kLong;
    if (request_.lists_values) NoteValue(TextOf(value), static_cast<double>(value));
    return;
  }
  VisitDType(buffer_.dtype, [&]<typename T>() {
    if constexpr (!std::is_arithmetic_v<T>) {
      const bool is_word = std::is_same_v<Stored, bool> && request_.role != Role::kLabel;
      buffer_.strings.push_back(is_word ? (value != 0 ? "true" : "false") : TextOf(value));
    } else if (Holds<T>(value)) {
      Add(static_cast<T>(value));
    } else {
      Refuse(TextOf(value), absl::StrCat("is a value that the ", buffer_.dtype, " of field '",
                                         request_.field.name, "' cannot hold"));
    }
  });
}

template <typename Stored>
void CellWriter::Numbers(std::span<const Stored> values) {
  if (rules_ != nullptr) {
    for (const Stored value : values) {
      const Recoding* const recoding = rules_->recoding ? &*rules_->recoding : nullptr;
      if (recoding != nullptr &&
          AddRecoded(std::is_same_v<Stored, bool> ? recoding->OfTruth(value != 0)
                                                  : recoding->OfNumber(static_cast<double>(value))))
        continue;
      if (!std::isnan(value) && AddByRules(TextOf(value))) continue;
      ++values_;
      AddNumber(value);
    }
    return;
  }
  values_ += std::ssize(values);
  stored_ = DTypeFor<Stored>();
  // Most long lists have no NaN and no value out of range, and can be converted in one pass.
  const bool is_done =
      values.size() > 1 && request_.role == Role::kField && !parser_.has_markers() &&
      VisitDType(buffer_.dtype, [&]<typename T>() {
        if constexpr (std::is_arithmetic_v<T>) {
          int faults = 0;
          for (const Stored value : values) faults |= std::isnan(value) | !Holds<T>(value);
          if (faults != 0) return false;
          const size_t before = buffer_.numbers.size();
          buffer_.numbers.resize(before + values.size() * sizeof(T));
          std::ranges::transform(values, reinterpret_cast<T*>(buffer_.numbers.data() + before),
                                 [](Stored value) { return static_cast<T>(value); });
        }
        return std::is_arithmetic_v<T>;
      });
  if (is_done) return;
  for (const Stored value : values) AddNumber(value);
}

template void CellWriter::Numbers(std::span<const bool>);
template void CellWriter::Numbers(std::span<const int8_t>);
template void CellWriter::Numbers(std::span<const uint8_t>);
template void CellWriter::Numbers(std::span<const int16_t>);
template void CellWriter::Numbers(std::span<const uint16_t>);
template void CellWriter::Numbers(std::span<const int32_t>);
template void CellWriter::Numbers(std::span<const uint32_t>);
template void CellWriter::Numbers(std::span<const int64_t>);
template void CellWriter::Numbers(std::span<const uint64_t>);
template void CellWriter::Numbers(std::span<const float>);
template void CellWriter::Numbers(std::span<const double>);

}  // namespace tributary
