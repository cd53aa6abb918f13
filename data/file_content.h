#ifndef TRIBUTARY_DATA_FILE_CONTENT_H_
#define TRIBUTARY_DATA_FILE_CONTENT_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tributary {

std::filesystem::path WithoutGz(const std::filesystem::path& path);

// A file's bytes, unpacked if its name ends in .gz.
absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& path);

// The same, converted to UTF-8 unless `encoding` is empty, without a byte-order mark.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path,
                                     const std::string& encoding);

bool IsUtf8(std::string_view text);

// A piece of a file as a message shows it: in quotes, short, and on one line.
std::string Quoted(std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILE_CONTENT_H_
