#include "data/formats.h"

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "base/error.h"
#include "data/csv.h"
#include "data/file_content.h"
#include "data/idx.h"

namespace tributary {
namespace {

// One without a reader is listed so that it is refused by name instead of misread or passed over.
struct Format {
  std::string_view ending;
  std::string_view name;
  decltype(&ReadTableFile) read_table = nullptr;
  decltype(&ReadArrayFile) read_array = nullptr;
};

constexpr Format kFormats[] = {
    {".csv", "CSV", ReadCsv},
    {".tsv", "CSV", ReadCsv},
    {".data", "CSV", ReadCsv},
    {".idx", "IDX", nullptr, ReadIdx},
    {"-ubyte", "IDX", nullptr, ReadIdx},
    {".parquet", "Parquet"},
    {".jsonl", "JSON Lines"},
    {".ndjson", "JSON Lines"},
    {".npy", "NumPy .npy"},
    {".npz", "NumPy .npz"},
    {".xls", "Excel"},
    {".xlsx", "Excel"},
};

const Format* FormatOf(const std::filesystem::path& path) {
  const std::string name = WithoutGz(path).string();
  for (const Format& format : kFormats) {
    if (absl::EndsWithIgnoreCase(name, format.ending)) return &format;
  }
  return nullptr;
}

absl::Status CannotRead(const std::filesystem::path& path, const Format& format) {
  std::string_view reason = "are not supported; this version reads CSV and IDX";
  if (format.read_table != nullptr) reason = "are tables; name them in 'files'";
  if (format.read_array != nullptr) {
    reason = "hold one array each; name them in a TOML file's 'fields', without 'files'";
  }
  return Refused(path.string(), ": ", format.name, " files ", reason);
}

}  // namespace

bool IsNamedLikeTable(const std::filesystem::path& path) { return FormatOf(path) != nullptr; }

absl::StatusOr<Table> ReadTableFile(const std::filesystem::path& path,
                                    const Description& description,
                                    std::span<const Request> requests) {
  const Format* format = FormatOf(path);
  if (format == nullptr) return ReadCsv(path, description, requests);
  if (format->read_table == nullptr) return CannotRead(path, *format);
  return format->read_table(path, description, requests);
}

absl::StatusOr<Tensor> ReadArrayFile(const std::filesystem::path& path, const Field& field) {
  const Format* format = FormatOf(path);
  if (format == nullptr) return ReadIdx(path, field);
  if (format->read_array == nullptr) return CannotRead(path, *format);
  return format->read_array(path, field);
}

}  // namespace tributary
