#include "data/parquet.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "arrow/array.h"
#include "arrow/extension_type.h"
#include "arrow/io/file.h"
#include "arrow/io/memory.h"
#include "arrow/memory_pool.h"
#include "arrow/record_batch.h"
#include "arrow/scalar.h"
#include "arrow/util/float16.h"
#include "arrow/visit_array_inline.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/csv_records.h"
#include "data/file_content.h"
#include "data/table_builder.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"
#include "parquet/file_reader.h"

namespace tributary {
namespace {

constexpr int64_t kBatchValues = 1 << 20;
constexpr int64_t kBufferBytes = 1 << 16;

void Write(const arrow::Array& array, int64_t begin, int64_t end, CellWriter& writer);

// Writes a run of elements, none of which is null.
struct Run {
  template <typename Array>
  arrow::Status Visit(const Array& array) {
    using Type = Array::TypeClass;
    if constexpr (arrow::is_number_type<Type>::value && !arrow::is_half_float_type<Type>::value) {
      writer.Numbers(std::span(array.raw_values() + begin, array.raw_values() + end));
    } else {
      for (int64_t i = begin; i < end; ++i) WriteOne(array, i);
    }
    return arrow::Status::OK();
  }

  template <typename Array>
  void WriteOne(const Array& array, int64_t i) {
    using Type = Array::TypeClass;
    if constexpr (arrow::is_boolean_type<Type>::value) {
      writer.Number(array.Value(i));
    } else if constexpr (arrow::is_half_float_type<Type>::value) {
      writer.Number(arrow::util::Float16::FromBits(array.Value(i)).ToFloat());
    } else if constexpr (arrow::is_decimal_type<Type>::value) {
      writer.Decimal(array.FormatValue(i));
    } else if constexpr (arrow::has_string_view<Type>::value) {
      writer.Text(array.GetView(i));
    } else if constexpr (arrow::is_list_type<Type>::value ||
                         arrow::is_list_view_type<Type>::value) {
      writer.InList();
      Write(*array.values(), array.value_offset(i), array.value_offset(i) + array.value_length(i),
            writer);
    } else if constexpr (arrow::is_dictionary_type<Type>::value) {
      // Arrow does not check it.
      const int64_t at = array.GetValueIndex(i);
      at >= 0 && at < array.dictionary()->length()
          ? Write(*array.dictionary(), at, at + 1, writer)
          : writer.Refuse("", "is none of the column's categories; the file is damaged");
    } else if constexpr (arrow::is_extension_type<Type>::value) {
      Write(*array.storage(), i, i + 1, writer);
    } else if constexpr (arrow::is_nested_type<Type>::value) {
      writer.Refuse(array.type()->name(), "is not a value or a list");
    } else {
      // Dates and times.
      const auto scalar = array.GetScalar(i);
      scalar.ok() ? writer.Text((*scalar)->ToString())
                  : writer.Refuse("", scalar.status().message());
    }
  }

  int64_t begin;
  int64_t end;
  CellWriter& writer;
};

void Write(const arrow::Array& array, int64_t begin, int64_t end, CellWriter& writer) {
  while (begin < end) {
    Run run{begin, array.null_count() == 0 ? end : begin, writer};
    while (run.end < end && array.IsValid(run.end)) ++run.end;
    if (!arrow::VisitArrayInline(array, &run).ok())
      writer.Refuse(array.type()->name(), "cannot be read");
    if (run.end < end) writer.Missing();
    begin = run.end + 1;
  }
}

absl::Status Check(const arrow::Status& status) {
  return status.ok() ? absl::OkStatus() : Refused("cannot be read as Parquet: ", status.message());
}

template <typename T>
absl::StatusOr<T> Checked(arrow::Result<T> result) {
  TRIB_RETURN_IF_ERROR(Check(result.status()));
  return std::move(result).ValueUnsafe();
}

absl::StatusOr<std::unique_ptr<parquet::arrow::FileReader>> Open(
    const std::filesystem::path& path) {
  std::shared_ptr<arrow::io::RandomAccessFile> file;
  if (IsPacked(path)) {
    TRIB_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(path));
    file = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  } else {
    TRIB_ASSIGN_OR_RETURN(file, Checked(arrow::io::ReadableFile::Open(path.string())));
  }
  // The defaults read each row group whole, and one may be larger than memory.
  parquet::ReaderProperties pages(arrow::system_memory_pool());
  pages.enable_buffered_stream();
  pages.set_buffer_size(kBufferBytes);
  pages.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrays;
  arrays.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  TRIB_RETURN_IF_ERROR(Check(builder.Open(file, pages)));
  return Checked(builder.memory_pool(arrow::system_memory_pool())->properties(arrays)->Build());
}

void AddLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) AddLeaves(child, leaves);
}

absl::Status Read(const std::filesystem::path& path, const Reading& reading) {
  TRIB_ASSIGN_OR_RETURN(const auto reader, Open(path));
  const std::vector<parquet::arrow::SchemaField>& fields = reader->manifest().schema_fields;
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const parquet::arrow::SchemaField& field : fields)
    names.emplace_back(Trim(field.field->name()));
  TableBuilder builder(reading, names);
  TRIB_RETURN_IF_ERROR(builder.Start());
  const std::vector<size_t> wanted = builder.Wanted();
  std::vector<int> leaves;
  for (const size_t column : wanted) AddLeaves(fields[column], leaves);

  int64_t number = 0;
  arrow::ArrayVector columns(names.size());
  for (int group = 0; group < reader->num_row_groups(); ++group) {
    const auto metadata = reader->parquet_reader()->metadata()->RowGroup(group);
    double values = 1;
    for (const int leaf : leaves)
      values += static_cast<double>(metadata->ColumnChunk(leaf)->num_values());
    const double rows = static_cast<double>(metadata->num_rows()) * kBatchValues / values;
    reader->set_batch_size(static_cast<int64_t>(std::clamp<double>(rows, 1, kBatchValues)));
    TRIB_ASSIGN_OR_RETURN(const auto batches,
                          Checked(reader->GetRecordBatchReader({group}, leaves)));
    for (auto next : *batches) {
      TRIB_ASSIGN_OR_RETURN(const auto batch, Checked(std::move(next)));
      TRIB_RETURN_IF_ERROR(Check(batch->Validate()));
      for (int i = 0; i < batch->num_columns(); ++i) columns[wanted[i]] = batch->column(i);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        TRIB_RETURN_IF_ERROR(builder
                                 .AddRow(++number,
                                         [&](size_t column, CellWriter& writer) {
                                           Write(*columns[column], row, row + 1, writer);
                                         })
                                 .status());
      }
    }
  }
  return builder.Finish();
}

}  // namespace

absl::Status ReadParquet(const std::filesystem::path& path, const Reading& reading) {
  try {
    return Annotate(Read(path, reading), path.string());
  } catch (const parquet::ParquetException& fault) {
    return Refused(path.string(), ": cannot be read as Parquet: ", fault.what());
  }
}

}  // namespace tributary
