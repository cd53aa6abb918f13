#include "tensor/format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"

namespace tributary {
namespace {

constexpr int kMaxWidth = 1000;

std::string Shortest(double value) {
  if (std::isnan(value)) return "nan";
  const bool fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  std::array<char, 64> buffer;
  char* const end = std::to_chars(buffer.begin(), buffer.end(), value,
                                  fixed ? std::chars_format::fixed : std::chars_format::scientific)
                        .ptr;
  std::string text(buffer.data(), end);
  return fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

// Through the double with the same shortest digits, since the fixed layout of a large float32
// would spell out its binary value.
std::string Shortest(float value) {
  std::array<char, 64> buffer;
  const char* const end =
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::scientific).ptr;
  double widened = value;
  std::from_chars(buffer.data(), end, widened);
  return Shortest(widened);
}

// Python's format spec: [[fill]align][sign][0][width][,][.precision][type].
class FormatSpec {
 public:
  explicit FormatSpec(std::string_view text) : whole_(text), rest_(text) {
    if (rest_.size() > 1 && std::string_view("<>^=").find(rest_[1]) != std::string_view::npos) {
      fill_ = rest_[0];
      rest_.remove_prefix(1);
    }
    align_ = Take("<>^=");
    sign_ = Take("+- ");
    zeros_ = Take("0");
    width_ = std::max(Number(), 0);
    grouping_ = Take(",_");
    if (Take(".")) {
      precision_ = Number();
      if (precision_ < 0) Reject();
    }
    type_ = Take("dfeEg%xs");
    if (!rest_.empty() || (zeros_ && grouping_) || (type_ == 'x' && grouping_ == ',')) Reject();
  }

  std::string Write(const std::string& text) const {
    if ((type_ && type_ != 's') || sign_ || grouping_ || precision_ >= 0 || align_ == '=') Reject();
    return Pad("", text, '<');
  }

  std::string Write(bool value) const {
    return whole_.empty() ? (value ? "True" : "False") : Write(int64_t{value});
  }

  template <std::integral T>
  std::string Write(T value) const {
    if (type_ && type_ != 'd' && type_ != 'x') return Write(static_cast<double>(value));
    if (precision_ >= 0) Reject();
    const uint64_t magnitude = value < T{0} ? -static_cast<uint64_t>(value) : value;
    return Signed(value < T{0},
                  type_ == 'x' ? absl::StrFormat("%x", magnitude) : absl::StrCat(magnitude));
  }

  template <std::floating_point T>
  std::string Write(T value) const {
    const int digits = precision_ < 0 ? 6 : precision_;
    const double magnitude = std::abs(value);
    const bool negative = std::signbit(value) && !std::isnan(value);
    switch (type_) {
      case 'f':
        return Signed(negative, absl::StrFormat("%.*f", digits, magnitude));
      case '%':
        return Signed(negative, absl::StrFormat("%.*f%%", digits, magnitude * 100));
      case 'e':
        return Signed(negative, absl::StrFormat("%.*e", digits, magnitude));
      case 'E':
        return Signed(negative, absl::StrFormat("%.*E", digits, magnitude));
      case 'g':
        return Signed(negative, absl::StrFormat("%.*g", digits, magnitude));
      default:
        if (type_ || precision_ >= 0) Reject();
        return Signed(negative, Shortest(std::abs(value)));
    }
  }

 private:
  [[noreturn]] void Reject() const {
    throw Error("format", "the format '", whole_, "' does not apply to this value")
        .Help("a format is [[fill]align][sign][0][width][,][.precision] and one of d x f e g % s");
  }

  char Take(std::string_view choices) {
    if (rest_.empty() || choices.find(rest_[0]) == std::string_view::npos) return 0;
    const char taken = rest_[0];
    rest_.remove_prefix(1);
    return taken;
  }

  int Number() {
    int number = -1;
    while (const char digit = Take("0123456789")) {
      number = std::max(number, 0) * 10 + (digit - '0');
      if (number > kMaxWidth) Reject();
    }
    return number;
  }

  std::string Signed(bool negative, std::string digits) const {
    const bool hex = type_ == 'x';
    auto whole = hex ? std::ssize(digits)
                     : std::ranges::find_if_not(digits, absl::ascii_isdigit) - digits.begin();
    while (grouping_ && (whole -= hex ? 4 : 3) > 0) digits.insert(whole, 1, grouping_);
    const std::string sign = negative ? "-" : sign_ && sign_ != '-' ? std::string(1, sign_) : "";
    return Pad(sign, digits, zeros_ ? '=' : '>');
  }

  std::string Pad(const std::string& sign, const std::string& text, char usual) const {
    const auto characters = std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
    const int64_t missing = std::max<int64_t>(width_ - characters - std::ssize(sign), 0);
    const char align = align_ ? align_ : usual;
    const char fill = fill_ ? fill_ : zeros_ ? '0' : ' ';
    const int64_t left = align == '<' ? 0 : align == '^' ? missing / 2 : missing;
    const std::string before(left, fill);
    return (align == '=' ? sign + before : before + sign) + text +
           std::string(missing - left, fill);
  }

  std::string_view whole_;
  std::string_view rest_;
  char fill_ = 0, align_ = 0, sign_ = 0, grouping_ = 0, type_ = 0;
  bool zeros_ = false;
  int width_ = 0;
  int precision_ = -1;
};

template <typename T>
void AppendNested(std::span<const int64_t> dims, const T*& next, const FormatSpec& format,
                  std::string& text) {
  if (dims.empty()) {
    const char* const quote = std::is_same_v<T, std::string> ? "'" : "";
    absl::StrAppend(&text, quote, format.Write(*next++), quote);
    return;
  }
  text += '[';
  for (int64_t i = 0; i < dims[0]; ++i) {
    if (i > 0) text += ", ";
    AppendNested(dims.subspan(1), next, format, text);
  }
  text += ']';
}

}  // namespace

std::string FloatRepr(double value) { return Shortest(value); }
std::string FloatRepr(float value) { return Shortest(value); }

std::string FormatElements(const TensorSpec& spec, const void* elements, std::string_view format) {
  const FormatSpec parsed(format);
  return VisitDType(spec.dtype, [&]<typename T>() {
    const T* next = static_cast<const T*>(elements);
    if (spec.is_scalar()) return parsed.Write(*next);
    std::string text;
    AppendNested<T>(spec.dims, next, parsed, text);
    return text;
  });
}

}  // namespace tributary
