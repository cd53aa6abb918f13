#include "data/formats/array_file.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "arrow/util/float16.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/files/utf8.h"

namespace tributary {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr int64_t kMaxHeaderBytes = 1 << 16;

int64_t Unsigned(std::string_view bytes, bool is_big_endian) {
  int64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[is_big_endian ? i : bytes.size() - 1 - i]);
  return value;
}

// Returns the text after `key` in the Python dict at the head of a .npy file.
std::string_view After(std::string_view dict, std::string_view key) {
  const size_t colon = dict.find(':', dict.find(key));
  return colon == dict.npos ? "" : absl::StripLeadingAsciiWhitespace(dict.substr(colon + 1));
}

template <typename T>
std::span<const T> As(const char* row, int64_t count) {
  return {reinterpret_cast<const T*>(row), static_cast<size_t>(count)};
}

template <typename... Types>
void WriteSized(const char* row, int64_t count, int64_t bytes, CellWriter& writer) {
  ((sizeof(Types) == bytes ? writer.Numbers(As<Types>(row, count)) : void()), ...);
}

}  // namespace

absl::StatusOr<ArrayFile> ArrayFile::Open(std::unique_ptr<ByteSource> bytes) {
  std::string head(std::min(bytes->size(), kMaxHeaderBytes), '\0');
  TRIB_RETURN_IF_ERROR(bytes->Read(0, head));
  ArrayFile file;
  file.bytes_ = std::move(bytes);
  TRIB_RETURN_IF_ERROR(head.starts_with(kNpyMagic) ? file.ParseNpy(head) : file.ParseIdx(head));
  TRIB_RETURN_IF_ERROR(file.CheckSize());
  return file;
}

// An IDX header has two zero bytes, a type code, a rank, and 32 bits for each dimension.
absl::Status ArrayFile::ParseIdx(std::string_view head) {
  constexpr std::string_view kCodes = "\x08\x09\x0B\x0C\x0D\x0E";
  constexpr std::string_view kKinds = "uiiiff";
  constexpr std::array kBytes = {1, 1, 2, 4, 4, 8};
  if (head.size() < 4 || head[0] != 0 || head[1] != 0 || head[3] == 0 ||
      kCodes.find(head[2]) == kCodes.npos)
    return Refused("not an IDX file or a .npy file");
  kind_ = kKinds[kCodes.find(head[2])];
  element_bytes_ = kBytes[kCodes.find(head[2])];
  is_big_endian_ = true;
  start_ = 4 + 4 * Unsigned(head.substr(3, 1), true);
  if (std::ssize(head) < start_) return Refused("the file is cut short inside its header");
  for (int64_t at = 4; at < start_; at += 4) dims_.push_back(Unsigned(head.substr(at, 4), true));
  return absl::OkStatus();
}

// A .npy header has the magic string, a version, the length of a dict, and the dict.
absl::Status ArrayFile::ParseNpy(std::string_view head) {
  const int64_t dict_start = head.size() > 6 && head[6] == 1 ? 10 : 12;
  if (std::ssize(head) >= dict_start)
    start_ = dict_start + Unsigned(head.substr(8, dict_start - 8), false);
  if (start_ == 0 || std::ssize(head) < start_)
    return Refused("the file is cut short inside its header");
  const std::string_view dict = head.substr(dict_start, start_ - dict_start);

  std::string_view type = After(dict, "descr");
  type = type.substr(0, type.find_first_of("'\"", 1));
  if (type.size() < 4 || !absl::SimpleAtoi(type.substr(3), &element_bytes_)) element_bytes_ = 0;
  kind_ = type.size() > 2 ? type[2] : '\0';
  const bool is_time = kind_ == 'm' || kind_ == 'M';
  if (is_time) TRIB_RETURN_IF_ERROR(ParseTimeUnit(type));
  const bool is_number = std::string_view("biuf").find(kind_) != std::string_view::npos &&
                         std::has_single_bit<uint64_t>(element_bytes_) &&
                         element_bytes_ <= (kind_ == 'b' ? 1 : 8) &&
                         (kind_ != 'f' || element_bytes_ > 1);
  const bool is_text =
      (kind_ == 'S' || kind_ == 'U') && element_bytes_ > 0 && element_bytes_ < INT32_MAX;
  if (!is_number && !is_text && !is_time) {
    return Refused(
        kind_ == 'O' ? "it holds pickled Python objects" : "its dtype is not a number or a string",
        "; save arrays of numbers or strings, as astype(float) and astype(str) give");
  }
  if (kind_ == 'U') element_bytes_ *= 4;
  is_big_endian_ = type[1] == '>';

  const std::string_view shape = After(dict, "shape");
  for (const std::string_view size : absl::StrSplit(shape.substr(0, shape.find(')')),
                                                    absl::ByAnyChar("(, L"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &dims_.emplace_back()) || dims_.back() < 0)
      return Refused("its header is damaged");
  }
  if (dims_.empty()) return Refused("it holds one value, and no rows");
  is_column_major_ = dims_.size() > 1 && After(dict, "fortran_order").starts_with("True");
  return absl::OkStatus();
}

// `type` ends with the unit in brackets, as <M8[ns] does.
absl::Status ArrayFile::ParseTimeUnit(std::string_view type) {
  static constexpr std::pair<std::string_view, absl::Duration> kUnits[] = {
      {"8[W]", absl::Hours(7 * 24)},    {"8[D]", absl::Hours(24)},
      {"8[h]", absl::Hours(1)},         {"8[m]", absl::Minutes(1)},
      {"8[s]", absl::Seconds(1)},       {"8[ms]", absl::Milliseconds(1)},
      {"8[us]", absl::Microseconds(1)}, {"8[ns]", absl::Nanoseconds(1)}};
  for (const auto& [name, unit] : kUnits) {
    if (type.substr(3) != name) continue;
    time_unit_ = unit;
    element_bytes_ = sizeof(int64_t);
    return absl::OkStatus();
  }
  return Refused("its times are not in a unit from weeks to nanoseconds; convert them with astype");
}

absl::Status ArrayFile::CheckSize() {
  int64_t bytes = element_bytes_;
  const bool overflows = std::ranges::any_of(
      dims_, [&](int64_t dim) { return __builtin_mul_overflow(bytes, dim, &bytes); });
  if (overflows || bytes != bytes_->size() - start_) {
    return Refused("the header promises ", ToString(dims_), " values of ",
                   Count(element_bytes_, "byte"), ", but ", Count(bytes_->size() - start_, "byte"),
                   " follow it; the file is cut short or damaged");
  }
  for (const int64_t dim : row_dims()) {
    if (dim == 0 || __builtin_mul_overflow(width_, dim, &width_) ||
        width_ > kMaxElements / element_bytes_)
      return Refused("the header gives a row the impossible shape ", ToString(row_dims()));
  }
  return absl::OkStatus();
}

absl::Status ArrayFile::ReadColumns(int64_t first, int64_t count, std::string& out) const {
  std::string column(count * element_bytes_, '\0');
  for (int64_t place = 0; place < width_; ++place) {
    int64_t stored = 0;
    for (int64_t axis = std::ssize(dims_) - 1, rest = place; axis > 0; rest /= dims_[axis--])
      stored = stored * dims_[axis] + rest % dims_[axis];
    TRIB_RETURN_IF_ERROR(bytes_->Read(start_ + (stored * rows() + first) * element_bytes_, column));
    for (int64_t row = 0; row < count; ++row)
      column.copy(&out[(row * width_ + place) * element_bytes_], element_bytes_,
                  row * element_bytes_);
  }
  return absl::OkStatus();
}

absl::Status ArrayFile::Read(int64_t first, int64_t count, std::string& out) const {
  // Memory from the heap is aligned for any element, and that inside a short string is not.
  out.reserve(sizeof(std::string));
  out.resize(count * row_bytes());
  TRIB_RETURN_IF_ERROR(is_column_major_ ? ReadColumns(first, count, out)
                                        : bytes_->Read(start_ + first * row_bytes(), out));
  const int64_t word = kind_ == 'U' ? 4 : kind_ == 'S' ? 1 : element_bytes_;
  for (auto at = out.begin(); is_big_endian_ && word > 1 && at != out.end(); at += word)
    std::reverse(at, at + word);
  if (kind_ == 'b') std::ranges::transform(out, out.begin(), [](char byte) { return byte != 0; });
  return absl::OkStatus();
}

void ArrayFile::Write(const char* row, CellWriter& writer) const {
  if (dims_.size() > 1) writer.InList();
  if (kind_ == 'b') return writer.Numbers(As<bool>(row, width_));
  if (kind_ == 'i')
    return WriteSized<int8_t, int16_t, int32_t, int64_t>(row, width_, element_bytes_, writer);
  if (kind_ == 'u')
    return WriteSized<uint8_t, uint16_t, uint32_t, uint64_t>(row, width_, element_bytes_, writer);
  if (kind_ == 'f' && element_bytes_ > 2)
    return WriteSized<float, double>(row, width_, element_bytes_, writer);
  for (const char* at = row; at < row + row_bytes(); at += element_bytes_) {
    if (kind_ == 'f') {
      writer.Number(arrow::util::Float16::FromBits(As<uint16_t>(at, 1)[0]).ToFloat());
      continue;
    }
    if (kind_ == 'm' || kind_ == 'M') {
      using enum TimeValue::Kind;
      const int64_t count = As<int64_t>(at, 1)[0];
      // NumPy stores "not a time" as the smallest integer.
      count == INT64_MIN ? writer.Missing()
                         : writer.Time({kind_ == 'm' ? kDuration : kLocal, time_unit_ * count});
      continue;
    }
    absl::StatusOr<std::string> text = std::string(at, element_bytes_);
    if (kind_ == 'U') text = ToUtf8(*std::move(text), "UTF-32LE");
    // Short strings are padded with zeros.
    text.ok() ? writer.String(text->substr(0, text->find_last_not_of('\0') + 1))
              : writer.Refuse("", "is not text");
  }
}

}  // namespace tributary
