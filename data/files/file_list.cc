#include "data/files/file_list.h"

#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <span>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/name_order.h"
#include "base/status_macros.h"
#include "data/files/folder_listing.h"
#include "data/files/unpack.h"
#include "data/files/utf8.h"
#include "data/formats/formats.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

// Returns the files and folders that match. A folder's path ends with a slash. Wildcards count only
// in `pattern`, and not in the name of `folder`.
absl::StatusOr<std::vector<fs::path>> Glob(const fs::path& folder, const std::string& pattern) {
  const fs::path literal = absl::StrReplaceAll(
      folder.string(), {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"~", "\\~"}});
  glob_t found{};
  const absl::Cleanup release = [&found] { globfree(&found); };
  // Passing over a folder that cannot be read would silently lose its clients.
  const auto stops = [](const char*, int error) -> int {
    return error != ENOENT && error != ENOTDIR;
  };
  const int result = glob((literal / pattern).c_str(), GLOB_MARK | GLOB_TILDE, stops, &found);
  if (result != 0 && result != GLOB_NOMATCH) {
    return Refused("cannot list a folder of ", (folder / pattern).string());
  }
  std::vector<fs::path> paths;
  for (const fs::path path : std::span(found.gl_pathv, found.gl_pathc)) {
    // Office keeps a lock file with this prefix beside an open document.
    if (!path.filename().string().starts_with("~$")) paths.push_back(path);
  }
  return paths;
}

// A glob that matches only folders stands for their tables. Beside files, a folder is read only if
// it is named like a table, as those that Spark writes are.
absl::StatusOr<std::vector<fs::path>> TablesAmong(const std::vector<fs::path>& matches) {
  const bool has_files = std::ranges::any_of(matches, &fs::path::has_filename);
  std::vector<fs::path> tables;
  std::set<fs::path> checked;
  for (const fs::path& match : matches) {
    const fs::path folder = match.parent_path();
    if (match.has_filename()) {
      if (checked.insert(folder).second) TRIB_RETURN_IF_ERROR(CheckHasNoLog(folder));
      tables.push_back(match);
    } else if (!has_files || IsNamedLikeTable(folder)) {
      TRIB_ASSIGN_OR_RETURN(const std::vector<fs::path> inside, ListFolder(folder));
      tables.insert(tables.end(), inside.begin(), inside.end());
    } else {
      TRIB_RETURN_IF_ERROR(CheckHasNoLog(folder.parent_path()));
      TRIB_RETURN_IF_ERROR(CheckHoldsNoRows(folder));
    }
  }
  return tables;
}

absl::StatusOr<std::vector<fs::path>> Expand(const fs::path& folder, const std::string& pattern) {
  const fs::path path = folder / pattern;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return ListFolder(path);
  if (fs::exists(path, ignored)) return std::vector{path};
  TRIB_ASSIGN_OR_RETURN(const std::vector<fs::path> matches, Glob(folder, pattern));
  if (matches.empty()) return Refused("no file matches ", path.string());
  return TablesAmong(matches);
}

fs::path CommonFolder(const std::vector<fs::path>& paths) {
  fs::path folder = paths.front().parent_path();
  for (const fs::path& path : paths) {
    while (std::ranges::mismatch(folder, path).in1 != folder.end()) folder = folder.parent_path();
  }
  return folder;
}

// Requires distinct, absolute `paths`.
std::vector<std::string> ClientNames(const std::vector<fs::path>& paths) {
  std::vector<std::string> names(paths.size());
  std::ranges::transform(paths, names.begin(),
                         [](const fs::path& path) { return UnpackedName(path).stem().string(); });
  if (std::set(names.begin(), names.end()).size() == names.size()) return names;
  const fs::path folder = CommonFolder(paths);
  const bool same_file_name = std::ranges::all_of(
      paths, [&](const fs::path& path) { return path.filename() == paths.front().filename(); });
  std::ranges::transform(paths, names.begin(), [&](const fs::path& path) {
    return (same_file_name ? path.parent_path() : path).lexically_relative(folder).string();
  });
  return names;
}

}  // namespace

absl::StatusOr<std::vector<ClientFile>> ListFiles(const Description& description) {
  std::vector<ClientFile> files;
  std::vector<fs::path> absolute;
  std::set<std::string> seen;
  for (const std::string& pattern : description.files) {
    TRIB_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, Expand(description.folder, pattern));
    if (!description.clients.empty() && paths.size() != 1)
      return Refused("a client that is named has one file, but ", pattern, " stands for ",
                     paths.size());
    for (const fs::path& path : paths) {
      std::error_code error;
      absolute.push_back(fs::absolute(path, error).lexically_normal());
      if (error) return Refused("cannot find ", path.string(), ": ", error.message());
      if (!seen.insert(absolute.back().string()).second) {
        return Refused("'files' names ", path.string(), " twice");
      }
      files.push_back({.path = path, .folder_columns = FolderColumnsOf(absolute.back())});
    }
  }
  const std::vector<std::string> names =
      description.clients.empty() ? ClientNames(absolute) : description.clients;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!IsUtf8(names[i])) return Refused("the file name ", Quoted(names[i]), " is not UTF-8");
    files[i].client = names[i];
  }
  std::ranges::sort(files, NameLess, &ClientFile::client);
  return files;
}

}  // namespace tributary
