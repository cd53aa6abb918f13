#include "data/formats/formats.h"

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "base/error.h"
#include "data/files/unpack.h"
#include "data/formats/array_table.h"
#include "data/formats/csv.h"
#include "data/formats/json_lines.h"
#include "data/formats/parquet.h"
#include "data/formats/statistical/statistical_file.h"
#include "data/formats/workbook/workbook.h"

namespace tributary {
namespace {

constexpr std::string_view kOneArray =
    "holds one array; name it in a TOML file's 'fields', without 'files'";
constexpr std::string_view kExcel = "is in a workbook format that is not read; save it as .xlsx";
constexpr std::string_view kOther = "is in a format that is not read; save it as Parquet or CSV";

// A format without a reader is listed so that its files are refused, and not misread or skipped.
struct Format {
  std::string_view ending;
  decltype(&ReadTableFile) read = nullptr;
  std::string_view refusal;
};

constexpr Format kFormats[] = {
    {".csv", ReadCsv},
    {".tsv", ReadCsv},
    {".data", ReadCsv},
    {".parquet", ReadParquet},
    {".parquet.gzip", ReadParquet},
    {".pq", ReadParquet},
    {".jsonl", ReadJsonLines},
    {".ndjson", ReadJsonLines},
    {".npz", ReadNpz},
    {".xlsx", ReadWorkbook},
    {".xlsm", ReadWorkbook},
    {".sav", ReadSpss},
    {".zsav", ReadSpss},
    {".dta", ReadStata},
    {".sas7bdat", ReadSas},
    {".xpt", ReadSasTransport},
    {".npy", nullptr, kOneArray},
    {".idx", nullptr, kOneArray},
    {"-ubyte", nullptr, kOneArray},
    {".xls", nullptr, kExcel},
    {".xlsb", nullptr, kExcel},
    {".ods", nullptr, kExcel},
    {".pkl", nullptr, kOther},
    {".feather", nullptr, kOther},
    {".arrow", nullptr, kOther},
    {".avro", nullptr, kOther},
    {".orc", nullptr, kOther},
    {".h5", nullptr, kOther},
    {".hdf5", nullptr, kOther},
    {".mat", nullptr, kOther},
    {".rds", nullptr, kOther},
    {".rdata", nullptr, kOther},
    {".por", nullptr, kOther},
    {".sqlite", nullptr, kOther},
};

const Format* FormatOf(const std::filesystem::path& path) {
  const std::string name = UnpackedName(path).string();
  for (const Format& format : kFormats) {
    if (absl::EndsWithIgnoreCase(name, format.ending)) return &format;
  }
  return nullptr;
}

}  // namespace

bool IsNamedLikeTable(const std::filesystem::path& path) { return FormatOf(path) != nullptr; }

bool HoldsOneArray(const std::filesystem::path& path) {
  return FormatOf(path) != nullptr && FormatOf(path)->refusal == kOneArray;
}

bool IsQuickToRead(const std::filesystem::path& path) {
  return !IsPacked(path) && FormatOf(path) != nullptr && FormatOf(path)->read == ReadParquet;
}

absl::Status ReadTableFile(const std::filesystem::path& path, const Reading& reading) {
  const Format* format = FormatOf(path);
  if (format != nullptr)
    return format->read ? format->read(path, reading)
                        : Refused(path.string(), " ", format->refusal);
  // A .json file in a folder may describe the tables beside it, so it is not among the formats.
  const bool is_json = absl::EndsWithIgnoreCase(UnpackedName(path).string(), ".json");
  return is_json ? ReadJsonLines(path, reading) : ReadCsv(path, reading);
}

}  // namespace tributary
