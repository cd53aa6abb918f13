#include "data/files/unpack.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "arrow/buffer.h"
#include "arrow/io/compressed.h"
#include "arrow/io/memory.h"
#include "arrow/util/compression.h"
#include "base/error.h"
#include "base/files.h"
#include "base/huge_pages.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

constexpr int64_t kUnpackStep = 1 << 16;

// Each ending has its codec in Arrow. Where Arrow has none, libarchive unpacks the file.
constexpr std::pair<std::string_view, std::optional<arrow::Compression::type>> kPackings[] = {
    {".gz", arrow::Compression::GZIP},
    {".bz2", arrow::Compression::BZ2},
    {".zst", arrow::Compression::ZSTD},
    {".lz4", arrow::Compression::LZ4_FRAME},
    {".xz", std::nullopt},
    {".zip", std::nullopt}};

const auto* PackingOf(const std::filesystem::path& path) {
  return std::ranges::find_if(kPackings, [ending = path.extension().string()](const auto& packing) {
    return absl::EqualsIgnoreCase(ending, packing.first);
  });
}

absl::StatusOr<std::vector<ZipMember>> Extract(std::string_view packed, bool is_zip,
                                               int64_t limit) {
  // libarchive converts names to the thread's locale, and drops those that it cannot.
  static const auto kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const absl::Cleanup restore = [before = uselocale(kUtf8)] { uselocale(before); };
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  const auto failure = [&] {
    return Refused(absl::NullSafeStringView(archive_error_string(reader.get())),
                   "; it is damaged or cut short");
  };
  const auto too_long = [limit] {
    return Refused("it is longer than the limit of ", limit, " bytes");
  };
  is_zip ? archive_read_support_format_zip_seekable(reader.get())
         : archive_read_support_format_raw(reader.get());
  archive_read_support_filter_xz(reader.get());
  if (archive_read_open_memory(reader.get(), packed.data(), packed.size()) != ARCHIVE_OK)
    return failure();
  std::vector<ZipMember> members;
  int64_t total = 0;
  archive_entry* entry = nullptr;
  for (int result = 0; (result = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (result < ARCHIVE_WARN) return failure();
    ZipMember member{std::string(absl::NullSafeStringView(archive_entry_pathname(entry)))};
    // The Finder adds a folder of its own to each archive.
    if (member.name.ends_with('/') || member.name.starts_with("__MACOSX/")) continue;
    if (archive_entry_is_encrypted(entry)) return Refused("it has a password; unpack it first");
    const int64_t promised = archive_entry_size(entry);
    if (promised > limit - total) return too_long();
    // A damaged header may promise anything, so it is believed only as far as the archive is long.
    member.bytes.reserve(std::clamp<int64_t>(promised, 0, std::ssize(packed)));
    AskForHugePages(member.bytes.data(), member.bytes.capacity());
    std::array<char, kUnpackStep> step;
    while (const la_ssize_t count = archive_read_data(reader.get(), step.data(), step.size())) {
      if (count < 0) return failure();
      total += count;
      if (total > limit) return too_long();
      member.bytes.append(step.data(), count);
    }
    members.push_back(std::move(member));
  }
  return members;
}

arrow::Result<std::string> Decompress(std::string packed, arrow::Compression::type compression) {
  ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(compression));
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

absl::StatusOr<std::string> Unpack(std::string packed, const std::filesystem::path& path) {
  const auto [ending, compression] = *PackingOf(path);
  if (compression) {
    arrow::Result<std::string> bytes = Decompress(std::move(packed), *compression);
    if (!bytes.ok()) return Refused(bytes.status().message());
    return std::move(bytes).ValueUnsafe();
  }
  TRIB_ASSIGN_OR_RETURN(std::vector<ZipMember> members,
                        Extract(packed, ending == ".zip", kMaxFileBytes));
  if (members.size() != 1)
    return Refused("it holds ", members.size(), " files, and not one; unpack it first");
  return std::move(members[0].bytes);
}

}  // namespace

std::filesystem::path UnpackedName(const std::filesystem::path& path) {
  return PackingOf(path) == std::end(kPackings) ? path : path.parent_path() / path.stem();
}

absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, kMaxFileBytes));
  if (!IsPacked(path)) return bytes;
  absl::StatusOr<std::string> unpacked = Unpack(std::move(bytes), path);
  if (!unpacked.ok()) return Annotate(unpacked.status(), "cannot unpack " + path.string());
  return unpacked;
}

absl::StatusOr<std::vector<ZipMember>> ReadZip(const std::filesystem::path& path, int64_t limit) {
  TRIB_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path));
  return Extract(bytes, true, limit);
}

}  // namespace tributary
