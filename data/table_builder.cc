#include "data/table_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/column_names.h"
#include "data/csv_records.h"
#include "data/utf8.h"

namespace tributary {
namespace {

using Role = Request::Role;

constexpr std::string_view kDropHint = "; drop_missing = true leaves such rows out";
constexpr int64_t kBatchElements = 1 << 20;

template <typename Stored>
std::string TextOf(Stored value) {
  if constexpr (std::is_floating_point_v<Stored>) {
    return LabelText(value);
  } else {
    return absl::StrCat(+value);
  }
}

// A float is rounded to a narrower one. Any other value must stay the same.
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

void CellWriter::Missing() { Absent(""); }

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
  if (request_.role == Role::kLabel) return buffer_.strings.push_back(parser_.Label(Trim(text)));
  if (!IsUtf8(text))
    Refuse(text, R"(is not UTF-8; set 'encoding', as in encoding = "windows-1252")");
  buffer_.strings.emplace_back(request_.role == Role::kField ? text : Trim(text));
}

void CellWriter::Decimal(std::string text) {
  if (!wants_text() || request_.role == Role::kLabel)
    std::ranges::replace(text, '.', parser_.decimal_mark());
  Text(text);
}

void CellWriter::Text(std::string_view text) {
  const std::string_view trimmed = Trim(text);
  if (wants_text()) return parser_.IsMissingText(trimmed) ? Absent(text) : AddString(text);
  if (parser_.IsMissingNumber(trimmed)) {
    if (!parser_.IsMissingText(trimmed)) contents_ |= kNoNumber;
    return Absent(trimmed);
  }
  if (request_.role == Role::kSurvey) {
    contents_ |= parser_.Classify(trimmed);
    return;
  }
  VisitDType(buffer_.dtype, [&]<typename T>() {
    if constexpr (std::is_arithmetic_v<T>) {
      const absl::StatusOr<T> value = parser_.Parse<T>(trimmed, place_);
      value.ok() ? Add(*value) : fault_.Update(value.status());
    }
  });
}

template <typename Stored>
void CellWriter::AddNumber(Stored value) {
  if (std::isnan(value)) return Absent("NaN");
  if (parser_.IsMarker(value)) return Absent(TextOf(value));
  if (request_.role == Role::kSurvey) {
    contents_ |= std::is_same_v<Stored, bool> ? kTruth
                 : Holds<int64_t>(value)      ? kInteger
                                              : kFraction;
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
  // Most long lists need no look at each value but one for NaN.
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

TableBuilder::TableBuilder(const Reading& reading, std::vector<std::string> names, char delimiter,
                           int64_t header_row)
    : reading_(reading),
      names_(std::move(names)),
      header_row_(header_row),
      parser_(reading.description.dialect, delimiter) {}

absl::Status TableBuilder::Start(std::span<const Dims> shapes) {
  for (const Request& request : reading_.requests) {
    CellWriter& writer = writers_.emplace_back(CellWriter(request, parser_));
    TRIB_ASSIGN_OR_RETURN(writer.columns_, FindColumns(names_, request, header_row_));
    const int64_t width = std::ssize(writer.columns_);
    const Field& field = request.field;
    if (request.role == Role::kSurvey || field.spec.ragged_depth > 0) {
      writer.spec_ = request.role == Role::kSurvey ? field.spec.With({0, width}) : field.spec;
      continue;
    }
    if (request.role != Role::kField && width > 1)
      return Refused(request.purpose, " needs one column, but '", field.name, "' has ", width);
    if (width > 1 || shapes.empty()) continue;
    TRIB_ASSIGN_OR_RETURN(Dims dims, FitRows(field, 0, shapes[writer.columns_[0]]));
    writer.spec_ = field.spec.With(std::move(dims));
  }
  return absl::OkStatus();
}

std::vector<size_t> TableBuilder::Wanted() const {
  std::vector<size_t> wanted;
  for (const CellWriter& writer : writers_)
    wanted.insert(wanted.end(), writer.columns_.begin(), writer.columns_.end());
  std::ranges::sort(wanted);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  return wanted;
}

absl::Status TableBuilder::EndRow(CellWriter& writer, int64_t number) const {
  TRIB_RETURN_IF_ERROR(writer.fault_);
  RowBuffer& buffer = writer.buffer_;
  const Field& field = writer.request_.field;
  const int64_t before = buffer.ends.empty() ? 0 : buffer.ends.back();
  const bool is_ragged = field.spec.ragged_depth > 0;
  // A cell that lacks its whole list is an empty row.
  if (is_ragged && writer.columns_.size() == 1 && writer.contents_ == kMissing)
    buffer.Truncate(before);
  const int64_t count = buffer.size() - before;
  if (!writer.spec_) {
    const absl::StatusOr<Dims> dims = FitRows(field, 0, {count});
    if (!dims.ok()) {
      return Refused("row ", number, ": ", dims.status().message(),
                     " for it; 'fields' lists its columns");
    }
    writer.spec_ = field.spec.With(*dims);
  }
  const int64_t width = Product(std::span(writer.spec_->dims).subspan(is_ragged ? 2 : 1));
  if (is_ragged ? count % width != 0 : count != width) {
    return Refused("row ", number, ", column ", Quoted(names_[writer.columns_[0]]), " has ",
                   Count(count, "value"), ", but field '", field.name, "' takes ",
                   is_ragged ? "a multiple of " : "", width,
                   is_ragged ? "" : "; lists of different lengths need a Ragged field");
  }
  buffer.EndRow();
  return absl::OkStatus();
}

absl::StatusOr<bool> TableBuilder::AddRow(int64_t number,
                                          absl::FunctionRef<void(size_t, CellWriter&)> write) {
  bool is_incomplete = false;
  for (CellWriter& writer : writers_) {
    writer.is_incomplete_ = false;
    writer.fault_ = absl::OkStatus();
    for (const size_t column : writer.columns_) {
      writer.place_ = {number, names_[column]};
      writer.contents_ = 0;
      write(column, writer);
      if (writer.request_.role == Role::kSurvey) writer.Add(writer.contents_);
    }
    if (writer.spec_ && writer.spec_->ragged_depth > 0 && writer.contents_ == kMissing &&
        writer.columns_.size() == 1) {
      writer.fault_ = absl::OkStatus();
    }
    is_incomplete |= writer.is_incomplete_;
  }
  if (is_incomplete && reading_.description.drop_missing) {
    for (CellWriter& writer : writers_)
      writer.buffer_.Truncate(writer.buffer_.ends.empty() ? 0 : writer.buffer_.ends.back());
    return false;
  }
  row_numbers_.push_back(number);
  int64_t elements = std::ssize(row_numbers_);
  for (CellWriter& writer : writers_) {
    TRIB_RETURN_IF_ERROR(EndRow(writer, number));
    elements += writer.buffer_.size();
  }
  if (elements >= kBatchElements) TRIB_RETURN_IF_ERROR(Flush());
  return true;
}

absl::Status TableBuilder::Flush() {
  Batch batch{.row_numbers = std::exchange(row_numbers_, {})};
  for (CellWriter& writer : writers_) {
    std::vector<std::string>& names = batch.columns.emplace_back();
    for (const size_t column : writer.columns_) names.push_back(names_[column]);
    const Field& field = writer.request_.field;
    if (!writer.spec_) {
      Dims dims = FitRows(field, 0, {std::ssize(names)}).value_or(field.spec.dims);
      std::ranges::replace(dims, kUnknown, 0);
      writer.spec_ = field.spec.With(std::move(dims));
    }
    batch.arrays.push_back(writer.buffer_.Release(*writer.spec_));
  }
  return reading_.sink(std::move(batch));
}

absl::Status TableBuilder::Finish() {
  TRIB_RETURN_IF_ERROR(parser_.CheckDecimalMark());
  return Flush();
}

}  // namespace tributary
