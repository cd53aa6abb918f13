#include "data/table/table_builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/files/utf8.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

using Role = Request::Role;

constexpr int64_t kBatchElements = 1 << 20;
constexpr int64_t kBatchTextBytes = 64 << 20;

}  // namespace

TableBuilder::TableBuilder(const Reading& reading, std::vector<std::string> names, char delimiter,
                           int64_t header_row)
    : reading_(reading),
      names_(std::move(names)),
      own_columns_(names_.size()),
      header_row_(header_row),
      parser_(reading.description.dialect, delimiter) {
  if (!reading.folder_columns.empty() || !reading.description.dialect.optional.empty())
    AddAbsentColumns();
}

// A folder's column is added only if a request names it, so that moving a file cannot change what
// `*` matches.
void TableBuilder::AddAbsentColumns() {
  std::vector<FolderColumn> columns(reading_.folder_columns.begin(), reading_.folder_columns.end());
  for (const std::string& name : reading_.description.dialect.optional) columns.push_back({name});
  for (const FolderColumn& column : columns) {
    const auto names_it = [&](const Request& request) {
      return (request.role == Role::kSurvey && request.field.name == "*") ||
             std::ranges::count(request.sources, FoldName(column.name), FoldName) > 0;
    };
    if (std::ranges::count(names_, FoldName(column.name), FoldName) > 0 ||
        std::ranges::none_of(reading_.requests, names_it))
      continue;
    names_.push_back(column.name);
    folder_texts_.push_back(column.text);
  }
}

absl::Status TableBuilder::FindRules() {
  rules_.resize(names_.size());
  const Description& description = reading_.description;
  const Dialect& dialect = description.dialect;
  if (dialect.recode.empty() && dialect.date_formats.empty()) return absl::OkStatus();
  const NameIndex index(names_);
  const auto for_columns = [&](const std::string& name, const char* key, const auto& set) {
    const auto field = description.fields.find(name);
    const bool is_field = field != description.fields.end() && index.Named(name).empty();
    for (const std::string& source : is_field ? field->second : std::vector{name}) {
      const std::vector<size_t> found = index.Matching(source);
      if (found.empty() && std::ranges::count(dialect.optional, FoldName(source), FoldName) == 0)
        return Refused("'", key, "' names ", Quoted(source), ", which is no column",
                       DidYouMean(source, names_));
      for (const size_t column : found) {
        if (rules_[column] == nullptr) rules_[column] = std::make_unique<ColumnRules>();
        set(*rules_[column]);
      }
    }
    return absl::OkStatus();
  };
  for (const auto& [name, table] : dialect.recode)
    TRIB_RETURN_IF_ERROR(
        for_columns(name, "recode", [&](ColumnRules& rules) { rules.recoding.emplace(table); }));
  for (const auto& [name, format] : dialect.date_formats) {
    if (name.empty()) continue;
    TRIB_RETURN_IF_ERROR(
        for_columns(name, "date_format", [&](ColumnRules& rules) { rules.date_format = format; }));
  }
  return absl::OkStatus();
}

absl::Status TableBuilder::Start(std::vector<std::optional<Dims>> shapes) {
  shapes_ = std::move(shapes);
  shapes_.resize(names_.size());
  for (const Request& request : reading_.requests) {
    CellWriter& writer = writers_.emplace_back(CellWriter(request, parser_));
    TRIB_ASSIGN_OR_RETURN(writer.columns_, FindColumns(names_, request, header_row_));
    for (const size_t column : writer.columns_) {
      const bool is_lacking =
          column >= own_columns_ &&
          std::ranges::count(reading_.description.dialect.optional, names_[column]) > 0 &&
          folder_texts_[column - own_columns_].empty();
      if (is_lacking && reading_.description.drop_missing)
        return Refused("it lacks the optional column ", Quoted(names_[column]),
                       ", so drop_missing would drop every row");
    }
    const int64_t width = std::ssize(writer.columns_);
    const Field& field = request.field;
    if (writer.is_survey()) writer.tallies_.resize(names_.size());
    if (writer.is_survey() || field.spec.ragged_depth > 0) {
      writer.spec_ = writer.is_survey() ? field.spec.With({0, 0}) : field.spec;
      continue;
    }
    if (request.role != Role::kField && width > 1)
      return Refused(request.purpose, " needs one column, but '", field.name, "' has ", width);
    const std::optional<Dims>& shape = shapes_[writer.columns_[0]];
    if (width > 1 || !shape) continue;
    TRIB_ASSIGN_OR_RETURN(Dims dims, FitRows(field, 0, *shape));
    writer.spec_ = field.spec.With(std::move(dims));
  }
  return FindRules();
}

std::vector<size_t> TableBuilder::Wanted() const {
  std::vector<size_t> wanted;
  for (const CellWriter& writer : writers_)
    wanted.insert(wanted.end(), writer.columns_.begin(), writer.columns_.end());
  std::erase_if(wanted, [this](size_t column) { return column >= own_columns_; });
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

void TableBuilder::WriteCells(CellWriter& writer, int64_t number, std::span<const size_t> columns,
                              Write write) {
  writer.is_incomplete_ = false;
  writer.fault_ = absl::OkStatus();
  for (const size_t column : columns) {
    writer.place_ = {number, names_[column], column};
    writer.rules_ = rules_[column].get();
    writer.contents_ = 0;
    writer.values_ = 0;
    if (column < own_columns_) {
      write(column, writer);
    } else if (const std::string& text = folder_texts_[column - own_columns_];
               writer.wants_text()) {
      writer.Text(text);
    } else {
      writer.Decimal(text);
    }
    if (!writer.is_survey()) continue;
    const bool is_absent = (writer.contents_ & (kMissing | kList)) == kMissing;
    writer.tallies_[column].Add({.contents = writer.contents_,
                                 .present = (writer.contents_ & kMissing) == 0,
                                 .words = (writer.contents_ & kNoNumber) != 0,
                                 .shortest = is_absent ? INT64_MAX : writer.values_,
                                 .longest = is_absent ? 0 : writer.values_,
                                 .stored = std::exchange(writer.stored_, {})});
  }
  if (writer.spec_ && writer.spec_->ragged_depth > 0 && writer.contents_ == kMissing &&
      writer.columns_.size() == 1) {
    writer.fault_ = absl::OkStatus();
  }
}

absl::StatusOr<bool> TableBuilder::AddRow(int64_t number, Write write) {
  for (CellWriter& writer : writers_) WriteCells(writer, number, writer.columns_, write);
  return KeepRow(number);
}

absl::StatusOr<bool> TableBuilder::AddSparseRow(int64_t number, std::span<const size_t> present,
                                                Write write) {
  for (CellWriter& writer : writers_) {
    if (!writer.is_survey() || writer.columns_.size() <= present.size() + folder_texts_.size()) {
      WriteCells(writer, number, writer.columns_, write);
      continue;
    }
    std::vector<size_t> columns(present.begin(), present.end());
    for (size_t column = own_columns_; column < names_.size(); ++column) columns.push_back(column);
    WriteCells(writer, number, columns, write);
    writer.is_incomplete_ = true;
  }
  return KeepRow(number);
}

absl::StatusOr<bool> TableBuilder::KeepRow(int64_t number) {
  const bool is_incomplete = std::ranges::any_of(writers_, &CellWriter::is_incomplete_);
  if (is_incomplete && reading_.description.drop_missing) {
    for (CellWriter& writer : writers_)
      writer.buffer_.Truncate(writer.buffer_.ends.empty() ? 0 : writer.buffer_.ends.back());
    return false;
  }
  row_numbers_.push_back(number);
  int64_t elements = std::ssize(row_numbers_);
  int64_t text_bytes = 0;
  for (CellWriter& writer : writers_) {
    TRIB_RETURN_IF_ERROR(EndRow(writer, number));
    elements += writer.buffer_.size();
    text_bytes += writer.text_bytes_;
  }
  if (elements >= kBatchElements || text_bytes >= kBatchTextBytes) TRIB_RETURN_IF_ERROR(Flush());
  return true;
}

absl::Status TableBuilder::Flush() {
  Batch batch{.row_numbers = std::exchange(row_numbers_, {})};
  for (CellWriter& writer : writers_) {
    std::vector<std::string>& names = batch.columns.emplace_back();
    for (const size_t column : writer.columns_) names.push_back(names_[column]);
    std::vector<Tally>& tallies = batch.tallies.emplace_back();
    for (size_t i = 0; writer.is_survey() && i < names.size(); ++i)
      tallies.emplace_back(writer.tallies_[writer.columns_[i]]).shape = shapes_[writer.columns_[i]];
    std::ranges::fill(writer.tallies_, Tally());
    writer.text_bytes_ = 0;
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

absl::Status TableBuilder::Finish(absl::FunctionRef<DecimalMarks()> in_all_columns) {
  TRIB_RETURN_IF_ERROR(parser_.CheckDecimalMark(in_all_columns));
  return Flush();
}

}  // namespace tributary
