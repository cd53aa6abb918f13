#include "data/file_content.h"

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "arrow/buffer.h"
#include "arrow/io/compressed.h"
#include "arrow/io/memory.h"
#include "arrow/util/compression.h"
#include "arrow/util/utf8.h"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

constexpr int64_t kMaxFileBytes = int64_t{16} << 30;
constexpr int64_t kUnpackStep = 1 << 16;
constexpr size_t kLongestQuoted = 60;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

arrow::Result<std::string> Gunzip(std::string packed) {
  ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(arrow::Compression::GZIP));
  const auto source =
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(packed)));
  ARROW_ASSIGN_OR_RAISE(const auto stream,
                        arrow::io::CompressedInputStream::Make(codec.get(), source));
  std::string bytes;
  while (bytes.size() <= kMaxFileBytes) {
    const size_t size = bytes.size();
    bytes.resize(size + kUnpackStep);
    ARROW_ASSIGN_OR_RAISE(const int64_t count, stream->Read(kUnpackStep, bytes.data() + size));
    bytes.resize(size + count);
    if (count == 0) return bytes;
  }
  return arrow::Status::Invalid("it is longer than the limit of ", kMaxFileBytes, " bytes");
}

absl::StatusOr<std::string> ToUtf8(std::string bytes, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Refused("unknown 'encoding' ", Quoted(encoding),
                   "; names are like windows-1252 and utf-16");
  }
  const absl::Cleanup close = [converter] { iconv_close(converter); };
  // No character takes more than four bytes in UTF-8.
  std::string text(4 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  if (iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    return Refused("byte ", in - bytes.data() + 1, " is not ", encoding, "; check 'encoding'");
  }
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

std::filesystem::path WithoutGz(const std::filesystem::path& path) {
  if (!absl::EqualsIgnoreCase(path.extension().string(), ".gz")) return path;
  return path.parent_path() / path.stem();
}

absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, kMaxFileBytes));
  if (WithoutGz(path) == path) return bytes;
  arrow::Result<std::string> unpacked = Gunzip(std::move(bytes));
  if (!unpacked.ok()) {
    return Refused("cannot unpack ", path.string(), ": ", unpacked.status().message());
  }
  return std::move(unpacked).ValueUnsafe();
}

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path,
                                     const std::string& encoding) {
  TRIB_ASSIGN_OR_RETURN(std::string text, ReadBytes(path));
  if (!encoding.empty()) {
    absl::StatusOr<std::string> converted = ToUtf8(std::move(text), encoding);
    if (!converted.ok()) return Annotate(converted.status(), path.string());
    text = *std::move(converted);
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

bool IsUtf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

std::string Quoted(std::string_view text) {
  std::string_view shown = text.substr(0, kLongestQuoted);
  if (!IsUtf8(text)) {
    return absl::StrCat("'", absl::CHexEscape(shown), shown == text ? "'" : "...'");
  }
  while (!IsUtf8(shown)) shown.remove_suffix(1);
  return absl::StrCat("'", absl::Utf8SafeCEscape(shown), shown == text ? "'" : "...'");
}

}  // namespace tributary
