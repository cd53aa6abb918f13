#include "data/formats/parquet.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "arrow/array.h"
#include "arrow/io/file.h"
#include "arrow/io/memory.h"
#include "arrow/memory_pool.h"
#include "arrow/record_batch.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/unpack.h"
#include "data/formats/arrow_cells.h"
#include "data/formats/csv_records.h"
#include "data/table/table_builder.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"
#include "parquet/file_reader.h"

namespace tributary {
namespace {

constexpr int64_t kBatchValues = 1 << 20;
constexpr int64_t kBatchBytes = 64 << 20;
constexpr int64_t kBufferBytes = 1 << 16;

absl::Status Check(const arrow::Status& status) {
  return status.ok() ? absl::OkStatus() : Refused("cannot be read as Parquet: ", status.message());
}

template <typename T>
absl::StatusOr<T> Checked(arrow::Result<T> result) {
  TRIB_RETURN_IF_ERROR(Check(result.status()));
  return std::move(result).ValueUnsafe();
}

// Whether a column stores each of its texts once, and only refers to them in its rows. Decoding
// such a column in full would copy a text for every row that repeats it.
bool IsDictionaryOfTexts(const parquet::FileMetaData& file, int column) {
  const parquet::ColumnDescriptor& type = *file.schema()->Column(column);
  if (type.physical_type() != parquet::Type::BYTE_ARRAY ||
      !(type.logical_type()->is_string() || type.logical_type()->is_none()))
    return false;
  const auto has_own_values = [](const parquet::PageEncodingStats& pages) {
    return pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
           pages.encoding != parquet::Encoding::RLE_DICTIONARY &&
           pages.encoding != parquet::Encoding::PLAIN_DICTIONARY;
  };
  for (int group = 0; group < file.num_row_groups(); ++group) {
    const auto chunk = file.RowGroup(group)->ColumnChunk(column);
    if (!chunk->has_dictionary_page() ||
        std::ranges::any_of(chunk->encoding_stats(), has_own_values))
      return false;
  }
  return true;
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
  // In nanoseconds, the dates of Spark's files wrap around after the year 2262.
  arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  parquet::arrow::FileReaderBuilder builder;
  TRIB_RETURN_IF_ERROR(Check(builder.Open(file, pages)));
  const auto metadata = builder.raw_reader()->metadata();
  for (int column = 0; column < metadata->num_columns(); ++column)
    arrays.set_read_dictionary(column, IsDictionaryOfTexts(*metadata, column));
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
    double bytes = 1;
    for (const int leaf : leaves) {
      const auto chunk = metadata->ColumnChunk(leaf);
      values += static_cast<double>(chunk->num_values());
      bytes += static_cast<double>(chunk->total_uncompressed_size());
    }
    const double rows = static_cast<double>(metadata->num_rows()) *
                        std::min(kBatchValues / values, kBatchBytes / bytes);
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
                                           WriteCells(*columns[column], row, row + 1, writer);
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
