#include "data/files/folder_listing.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "arrow/util/uri.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/unpack.h"
#include "data/formats/formats.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

// A link may lead back to a folder above it.
constexpr int kMaxDepth = 32;
constexpr std::string_view kHiveNull = "__HIVE_DEFAULT_PARTITION__";

// These are the endings of documents, pictures, code, models and checksums.
constexpr std::string_view kEndingsWithoutRows[] = {
    ".bib",  ".crc",      ".do",  ".doc", ".docx",   ".gif",   ".html",  ".ini",  ".ipynb",
    ".jpeg", ".jpg",      ".log", ".md",  ".md5",    ".names", ".onnx",  ".pb",   ".pdf",
    ".png",  ".pptx",     ".py",  ".pyc", ".r",      ".rmd",   ".rproj", ".rst",  ".safetensors",
    ".sas",  ".sas7bcat", ".sps", ".sh",  ".sha256", ".svg",   ".toml",  ".yaml", ".yml"};
// These are the names, without an ending, of notes and of what Spark and others add to a table.
constexpr std::string_view kNamesWithoutRows[] = {
    "_common_metadata", "_metadata",        "_success",     "changelog", "citation",   "copying",
    "datapackage",      "dataset-metadata", "dataset_info", "licence",   "license",    "makefile",
    "md5sums",          "metadata",         "readme",       "schema",    "sha256sums", "thumbs"};

constexpr std::pair<std::string_view, std::string_view> kLogs[] = {{"_delta_log", "a Delta"},
                                                                   {".hoodie", "a Hudi"}};

bool IsPartition(const fs::path& folder) {
  const std::string name = folder.filename().string();
  return name.find('=') != std::string::npos && name[0] != '=';
}

// Office, LibreOffice and the Finder keep files with these prefixes beside a user's own.
bool IsSidecar(std::string_view name) {
  return name.starts_with("~$") || name.starts_with(".~") || name.starts_with("._");
}

bool CouldHoldRows(const fs::path& file) {
  const fs::path name = absl::AsciiStrToLower(UnpackedName(file).filename().string());
  if (IsSidecar(name.native())) return false;
  if (IsNamedLikeTable(file)) return true;
  std::error_code ignored;
  return !name.native().starts_with('.') && !name.native().starts_with("_committed_") &&
         std::ranges::count(kEndingsWithoutRows, name.extension().string()) == 0 &&
         std::ranges::count(kNamesWithoutRows, name.stem().string()) == 0 &&
         fs::file_size(file, ignored) != 0;
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// Returns the sorted entries, without the folders in which programs keep their own copies of files.
absl::StatusOr<std::vector<fs::path>> Entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    const bool is_private = name.starts_with('.') || name == "__MACOSX" || name == "lost+found";
    if (!is_private || !IsFolder(entry->path())) entries.push_back(entry->path());
  }
  if (error) return Refused("cannot list the folder ", folder.string(), ": ", error.message());
  std::ranges::sort(entries);
  return entries;
}

absl::Status NotRead(const fs::path& file) {
  return Refused(file.string(), " could hold rows, but would be left out; move it away, or say ",
                 "which files are meant with a glob such as ", (file.parent_path() / "*").string(),
                 file.extension().string(), ", or with a list in 'files'");
}

// Adds the tables below `folder`. If `tables` is null, there must be none.
absl::Status Walk(const fs::path& folder, int depth, std::vector<fs::path>* tables) {
  if (depth > kMaxDepth)
    return Refused(folder.string(), " is more than the limit of ", kMaxDepth, " folders deep");
  TRIB_ASSIGN_OR_RETURN(const std::vector<fs::path> entries, Entries(folder));
  for (const fs::path& entry : entries) {
    if (IsFolder(entry)) {
      const bool is_read = tables != nullptr && IsPartition(entry);
      if (is_read) TRIB_RETURN_IF_ERROR(CheckHasNoLog(entry));
      TRIB_RETURN_IF_ERROR(Walk(entry, depth + 1, is_read ? tables : nullptr));
    } else if (CouldHoldRows(entry)) {
      const bool is_hidden = entry.filename().native().starts_with('.');
      if (tables == nullptr || is_hidden || !IsNamedLikeTable(entry)) return NotRead(entry);
      tables->push_back(entry);
    }
  }
  return absl::OkStatus();
}

bool HasIcebergMetadata(const fs::path& folder) {
  if (!IsFolder(folder / "metadata")) return false;
  return std::ranges::any_of(
      Entries(folder / "metadata").value_or(std::vector<fs::path>()),
      [](const fs::path& file) { return file.native().ends_with(".metadata.json"); });
}

absl::Status HasLog(const fs::path& folder, std::string_view kind) {
  return Refused(folder.string(), " is ", kind, " table, whose files also hold deleted and ",
                 "replaced rows; export its current rows as plain Parquet");
}

}  // namespace

absl::StatusOr<std::vector<fs::path>> ListFolder(const fs::path& folder) {
  TRIB_RETURN_IF_ERROR(CheckHasNoLog(folder));
  std::vector<fs::path> tables;
  TRIB_RETURN_IF_ERROR(Walk(folder, 0, &tables));
  if (tables.empty()) return Refused("the folder ", folder.string(), " holds no table");
  return tables;
}

absl::Status CheckHoldsNoRows(const fs::path& folder) { return Walk(folder, 0, nullptr); }

absl::Status CheckHasNoLog(fs::path folder) {
  std::error_code ignored;
  folder = (fs::absolute(folder / ".", ignored) / "").lexically_normal().parent_path();
  for (;; folder = folder.parent_path()) {
    for (const auto& [log, kind] : kLogs) {
      if (IsFolder(folder / log)) return HasLog(folder, kind);
    }
    const fs::path root = folder.filename() == "data" ? folder.parent_path() : folder;
    if (HasIcebergMetadata(root)) return HasLog(root, "an Iceberg");
    if (!IsPartition(folder)) return absl::OkStatus();
  }
}

std::vector<FolderColumn> FolderColumnsOf(const fs::path& file) {
  std::vector<FolderColumn> columns;
  for (fs::path folder = file.parent_path(); IsPartition(folder); folder = folder.parent_path()) {
    const std::string name = folder.filename().string();
    const std::string value = name.substr(name.find('=') + 1);
    columns.push_back({arrow::util::UriUnescape(name.substr(0, name.find('='))),
                       value == kHiveNull ? "" : arrow::util::UriUnescape(value)});
  }
  std::ranges::reverse(columns);
  return columns;
}

}  // namespace tributary
