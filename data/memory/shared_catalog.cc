#include "data/memory/shared_catalog.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <system_error>

#include "arrow/buffer.h"
#include "arrow/io/file.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "arrow/ipc/writer.h"
#include "arrow/table.h"
#include "base/status_macros.h"
#include "data/memory/arrow_status.h"
#include "data/memory/memory_table.h"
#include "nlohmann/json.hpp"

// The file has an Arrow stream for each table, then the recipe as CBOR, and then the position of
// the recipe in eight bytes.
namespace tributary {
namespace {

using Json = nlohmann::json;
using Tables = std::shared_ptr<const std::vector<MemoryTable>>;

absl::Status Write(const MemoryTable& table, arrow::io::OutputStream& file) {
  TRIB_RETURN_IF_ERROR(CountRows(table).status());
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  for (const auto& [name, column] : table.columns) {
    TRIB_ASSIGN_OR_RETURN(columns.emplace_back(), column.ToArrow());
    fields.push_back(arrow::field(name, columns.back()->type()));
  }
  const auto whole = arrow::Table::Make(arrow::schema(std::move(fields)), std::move(columns));
  arrow::ipc::IpcWriteOptions options;
  options.allow_64bit = true;
  TRIB_ASSIGN_OR_RETURN(const auto writer,
                        FromArrow(arrow::ipc::MakeStreamWriter(&file, whole->schema(), options)));
  TRIB_RETURN_IF_ERROR(FromArrow(writer->WriteTable(*whole)));
  return FromArrow(writer->Close());
}

// Returns each table's client and position.
absl::StatusOr<Json> Write(const std::vector<MemoryTable>& tables, arrow::io::OutputStream& file) {
  Json places = Json::array();
  for (const MemoryTable& table : tables) {
    TRIB_ASSIGN_OR_RETURN(const int64_t position, FromArrow(file.Tell()));
    places.push_back({{"client", table.client}, {"position", position}});
    TRIB_RETURN_IF_ERROR(Write(table, file));
  }
  return places;
}

absl::StatusOr<Tables> ReadTables(const std::shared_ptr<arrow::Buffer>& file, const Json& places) {
  std::vector<MemoryTable> tables;
  for (const Json& place : places) {
    const auto bytes =
        std::make_shared<arrow::io::BufferReader>(arrow::SliceBuffer(file, place.at("position")));
    TRIB_ASSIGN_OR_RETURN(const auto reader,
                          FromArrow(arrow::ipc::RecordBatchStreamReader::Open(bytes)));
    TRIB_ASSIGN_OR_RETURN(const auto whole, FromArrow(reader->ToTable()));
    MemoryTable& table = tables.emplace_back(place.at("client"));
    for (int i = 0; i < whole->num_columns(); ++i)
      table.columns.emplace_back(whole->field(i)->name(), MemoryColumn(whole->column(i)));
  }
  return std::make_shared<const std::vector<MemoryTable>>(std::move(tables));
}

absl::StatusOr<Catalog> ReadRecipe(const std::shared_ptr<arrow::Buffer>& file, const Json& stored) {
  Catalog::Recipe recipe{stored.at("sources"), stored.at("partition")};
  for (const Json& added : stored.at("added")) {
    DatasetSource source{added.at("keys"), added.at("file"), added.at("line"),
                         added.at("folder").get<std::string>()};
    if (added.contains("tables")) {
      TRIB_ASSIGN_OR_RETURN(source.tables, ReadTables(file, added["tables"]));
    }
    recipe.added.emplace_back(added.at("name"), std::move(source));
  }
  return Catalog::From(recipe);
}

}  // namespace

absl::StatusOr<SharedCatalog> SharedCatalog::Create(const Catalog& catalog) {
  const int descriptor = memfd_create("tributary-datasets", MFD_CLOEXEC);
  if (descriptor < 0)
    return Failed("cannot share the datasets: ", std::generic_category().message(errno));
  TRIB_ASSIGN_OR_RETURN(auto file, FromArrow(arrow::io::FileOutputStream::Open(descriptor)));
  const Catalog::Recipe& recipe = catalog.recipe();
  Json stored = {
      {"sources", recipe.sources}, {"partition", recipe.partition}, {"added", Json::array()}};
  std::map<Tables, Json> written;
  for (const auto& [name, source] : recipe.added) {
    Json added = {{"name", name},
                  {"keys", source.keys},
                  {"file", source.file},
                  {"line", source.line},
                  {"folder", source.folder.string()}};
    if (source.tables && !written.contains(source.tables)) {
      TRIB_ASSIGN_OR_RETURN(written[source.tables], Write(*source.tables, *file));
    }
    if (source.tables) added["tables"] = written[source.tables];
    stored["added"].push_back(std::move(added));
  }
  TRIB_ASSIGN_OR_RETURN(const int64_t position, FromArrow(file->Tell()));
  const std::vector<uint8_t> bytes = Json::to_cbor(stored);
  TRIB_RETURN_IF_ERROR(FromArrow(file->Write(bytes.data(), std::ssize(bytes))));
  TRIB_RETURN_IF_ERROR(FromArrow(file->Write(&position, sizeof(position))));
  return SharedCatalog(std::move(file));
}

std::filesystem::path SharedCatalog::path() const {
  return absl::StrCat("/proc/", getpid(), "/fd/", file_->file_descriptor());
}

absl::StatusOr<Catalog> SharedCatalog::Open(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(const auto mapped, FromArrow(arrow::io::MemoryMappedFile::Open(
                                               path, arrow::io::FileMode::READ)));
  TRIB_ASSIGN_OR_RETURN(const int64_t size, FromArrow(mapped->GetSize()));
  TRIB_ASSIGN_OR_RETURN(const auto file, FromArrow(mapped->ReadAt(0, size)));
  const int64_t end = size - int64_t{sizeof(int64_t)};
  int64_t position = -1;
  if (end >= 0) std::memcpy(&position, file->data() + end, sizeof(position));
  if (position < 0 || position > end)
    return Refused(path.string(), " does not hold shared datasets");
  try {
    return ReadRecipe(file, Json::from_cbor(file->data() + position, file->data() + end));
  } catch (const Json::exception& error) {
    return Refused(path.string(), " does not hold shared datasets: ", error.what());
  }
}

}  // namespace tributary
