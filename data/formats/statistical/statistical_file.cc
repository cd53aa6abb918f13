#include "data/formats/statistical/statistical_file.h"

#include <readstat.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "data/files/unpack.h"
#include "data/formats/statistical/clocks.h"
#include "data/table/table_builder.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

// ReadStat keeps 2.5 kB for each column.
constexpr int kMaxColumns = 120'000;

using ParseFunction = readstat_error_t (*)(readstat_parser_t*, const char*, void*);

struct Package {
  const char* name;
  ParseFunction parse;
  Clock (*clock_of)(std::string_view format);
};

// The first alternative is a missing value.
using Value = std::variant<std::monostate, double, std::string>;
using Labels = std::map<Value, std::string>;

Value ValueOf(const readstat_value_t& value) {
  if (readstat_value_type_class(value) == READSTAT_TYPE_CLASS_STRING)
    return std::string(
        absl::StripTrailingAsciiWhitespace(absl::NullSafeStringView(readstat_string_value(value))));
  const double number = readstat_double_value(value);
  return std::isnan(number) ? Value() : number;
}

// A parser of bytes in memory, so that a compressed file can be read too.
class Parser {
 public:
  Parser(std::string_view bytes, const std::string& encoding) : bytes_(bytes) {
    readstat_set_io_ctx(get(), this);
    readstat_set_open_handler(get(), [](const char*, void*) { return 0; });
    readstat_set_close_handler(get(), [](void*) { return 0; });
    readstat_set_update_handler(
        get(), [](long, readstat_progress_handler, void*, void*) { return READSTAT_OK; });
    readstat_set_seek_handler(get(),
                              [](readstat_off_t offset, readstat_io_flags_t whence, void* self) {
                                return static_cast<Parser*>(self)->Seek(offset, whence);
                              });
    readstat_set_read_handler(get(), [](void* to, size_t size, void* self) {
      Parser& own = *static_cast<Parser*>(self);
      const size_t count = own.bytes_.copy(static_cast<char*>(to), size, own.position_);
      own.position_ += count;
      return static_cast<ssize_t>(count);
    });
    if (!encoding.empty()) readstat_set_file_character_encoding(get(), encoding.c_str());
  }
  Parser(const Parser&) = delete;

  readstat_parser_t* get() const { return parser_.get(); }

 private:
  readstat_off_t Seek(readstat_off_t offset, readstat_io_flags_t whence) {
    const size_t base = whence == READSTAT_SEEK_SET   ? 0
                        : whence == READSTAT_SEEK_CUR ? position_
                                                      : bytes_.size();
    if (base + offset > bytes_.size()) return -1;
    position_ = base + offset;
    return static_cast<readstat_off_t>(position_);
  }

  const std::unique_ptr<readstat_parser_t, decltype(&readstat_parser_free)> parser_{
      readstat_parser_init(), readstat_parser_free};
  const std::string_view bytes_;
  size_t position_ = 0;
};

// Reads a file twice, since its labels may follow its rows.
class Reader {
 public:
  Reader(const Package& package, const Reading& reading) : package_(package), reading_(reading) {}

  absl::Status ReadCatalogue(std::string_view bytes) {
    const Parser parser(bytes, reading_.description.dialect.encoding);
    readstat_set_value_label_handler(parser.get(), OnLabel);
    return Run(readstat_parse_sas7bcat, parser);
  }

  absl::Status Read(std::string_view bytes) {
    const std::string& encoding = reading_.description.dialect.encoding;
    const Parser header(bytes, encoding);
    readstat_set_metadata_handler(header.get(), OnMetadata);
    readstat_set_variable_handler(header.get(), OnVariable);
    readstat_set_value_label_handler(header.get(), OnLabel);
    TRIB_RETURN_IF_ERROR(Run(package_.parse, header));
    if (names_.empty()) return Damaged("it has no columns");

    TableBuilder builder(reading_, names_);
    builder_ = &builder;
    TRIB_RETURN_IF_ERROR(builder.Start());
    // Without any column, the rows could not be counted.
    wanted_ = builder.Wanted().empty() ? std::vector<size_t>{0} : builder.Wanted();
    for (Column& column : columns_) column.labels = &labels_[column.label_set];
    const Parser rows(bytes, encoding);
    readstat_set_variable_handler(
        rows.get(), [](int index, readstat_variable_t*, const char*, void* self) -> int {
          const bool is_wanted =
              std::ranges::binary_search(Of(self).wanted_, static_cast<size_t>(index));
          return is_wanted ? READSTAT_HANDLER_OK : READSTAT_HANDLER_SKIP_VARIABLE;
        });
    readstat_set_value_handler(rows.get(), OnValue);
    TRIB_RETURN_IF_ERROR(Run(package_.parse, rows));
    if (rows_ < declared_rows_)
      return Damaged(absl::StrCat("it has ", rows_, " of its ", declared_rows_, " rows"));
    return builder.Finish();
  }

 private:
  struct Column {
    Clock clock;
    bool is_float32;
    std::string label_set;
    const Labels* labels = nullptr;
    Value value;  // In the current row.
  };

  static Reader& Of(void* self) { return *static_cast<Reader*>(self); }

  int Continue(absl::Status status) {
    status_ = std::move(status);
    return status_.ok() ? READSTAT_HANDLER_OK : READSTAT_HANDLER_ABORT;
  }

  absl::Status Damaged(std::string_view cause) const {
    return Refused("cannot be read as a file of ", package_.name,
                   ", so it may be damaged or cut short: ", cause);
  }

  absl::Status Run(ParseFunction parse, const Parser& parser) {
    const readstat_error_t error = parse(parser.get(), "", this);
    if (error == READSTAT_OK || !status_.ok()) return status_;
    if (error == READSTAT_ERROR_UNSUPPORTED_CHARSET ||
        (error >= READSTAT_ERROR_CONVERT && error <= READSTAT_ERROR_CONVERT_LONG_STRING))
      return Refused(
          R"(its text is not in the encoding that it names; set 'encoding', as in encoding = "windows-1252")");
    return Damaged(readstat_error_message(error));
  }

  static int OnMetadata(readstat_metadata_t* metadata, void* self) {
    Of(self).declared_rows_ = readstat_get_row_count(metadata);
    if (readstat_get_var_count(metadata) <= kMaxColumns) return READSTAT_HANDLER_OK;
    return Of(self).Continue(Refused("it has more than the limit of ", kMaxColumns, " columns"));
  }

  static int OnVariable(int /*index*/, readstat_variable_t* variable, const char* labels,
                        void* self) {
    Reader& own = Of(self);
    own.names_.emplace_back(absl::NullSafeStringView(readstat_variable_get_name(variable)));
    own.columns_.push_back(
        {own.package_.clock_of(absl::NullSafeStringView(readstat_variable_get_format(variable))),
         readstat_variable_get_type(variable) == READSTAT_TYPE_FLOAT,
         std::string(absl::NullSafeStringView(labels))});
    return READSTAT_HANDLER_OK;
  }

  static int OnLabel(const char* set, readstat_value_t value, const char* label, void* self) {
    if (set != nullptr && *set != '\0' && label != nullptr)
      Of(self).labels_[set][ValueOf(value)] = label;
    return READSTAT_HANDLER_OK;
  }

  static int OnValue(int /*row*/, readstat_variable_t* variable, readstat_value_t value,
                     void* self) {
    Reader& own = Of(self);
    const size_t index = readstat_variable_get_index(variable);
    own.columns_[index].value =
        readstat_value_is_missing(value, variable) ? Value() : ValueOf(value);
    if (index != own.wanted_.back()) return READSTAT_HANDLER_OK;
    const auto write = [&own](size_t column, CellWriter& writer) {
      Write(own.columns_[column], writer);
    };
    return own.Continue(own.builder_->AddRow(++own.rows_, write).status());
  }

  static void Write(const Column& column, CellWriter& writer) {
    if (std::holds_alternative<std::monostate>(column.value)) return writer.Missing();
    const auto label = column.labels->find(column.value);
    const bool has_label = label != column.labels->end();
    if (const auto* const text = std::get_if<std::string>(&column.value))
      return has_label ? writer.Labelled(*text, label->second) : writer.String(*text);
    const double number = std::get<double>(column.value);
    if (column.clock != nullptr) return writer.Time(column.clock(number));
    if (has_label) return writer.Labelled(number, label->second);
    column.is_float32 ? writer.Number(static_cast<float>(number)) : writer.Number(number);
  }

  const Package& package_;
  const Reading& reading_;
  std::vector<std::string> names_;
  std::vector<Column> columns_;
  std::map<std::string, Labels> labels_;
  int64_t declared_rows_ = 0;  // It is negative if the file does not say.

  TableBuilder* builder_ = nullptr;
  std::vector<size_t> wanted_;
  int64_t rows_ = 0;
  absl::Status status_;
};

absl::Status ReadWith(const Package& package, const fs::path& path, const Reading& reading,
                      const fs::path& catalogue = {}) {
  Reader reader(package, reading);
  if (!catalogue.empty()) {
    TRIB_ASSIGN_OR_RETURN(const std::string labels, ReadBytes(catalogue));
    TRIB_RETURN_IF_ERROR(Annotate(reader.ReadCatalogue(labels), catalogue.string()));
  }
  TRIB_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path));
  // A transport file does not give its number of rows, but it consists of whole cards.
  if (package.parse == readstat_parse_xport && bytes.size() % 80 != 0)
    return Refused(path.string(), " is cut short, or is no transport file of SAS");
  return Annotate(reader.Read(bytes), path.string());
}

}  // namespace

absl::Status ReadSpss(const fs::path& path, const Reading& reading) {
  return ReadWith({"SPSS", readstat_parse_sav, SpssClock}, path, reading);
}

absl::Status ReadStata(const fs::path& path, const Reading& reading) {
  return ReadWith({"Stata", readstat_parse_dta, StataClock}, path, reading);
}

absl::Status ReadSas(const fs::path& path, const Reading& reading) {
  fs::path catalogue = UnpackedName(path).replace_extension(".sas7bcat");
  if (!FileExists(catalogue)) catalogue.replace_filename("formats.sas7bcat");
  return ReadWith({"SAS", readstat_parse_sas7bdat, SasClock}, path, reading,
                  FileExists(catalogue) ? catalogue : "");
}

absl::Status ReadSasTransport(const fs::path& path, const Reading& reading) {
  return ReadWith({"SAS", readstat_parse_xport, SasClock}, path, reading);
}

}  // namespace tributary
