#include "tensor/storage/format.h"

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

// It prints the double that has the same shortest digits, since the fixed layout of a large float32
// would spell out its binary value.
std::string Shortest(float value) {
  std::array<char, 64> buffer;
  const char* const end =
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::scientific).ptr;
  double widened = value;
  std::from_chars(buffer.data(), end, widened);
  return Shortest(widened);
}

// As "%g" is, but a number without an exponent has a digit after its point, which counts.
std::string Significant(double magnitude, int digits) {
  std::string text = absl::StrFormat("%.*e", digits - 1, magnitude);
  const size_t mark = text.find('e');
  if (mark == std::string::npos) return text;
  if (const int exponent = std::stoi(text.substr(mark + 1));
      exponent >= -4 && exponent < digits - 1) {
    text = absl::StrFormat("%.*g", digits, magnitude);
    return text.find('.') == std::string::npos ? text + ".0" : text;
  }
  const size_t last = std::max<size_t>(text.find_last_not_of("0.", mark - 1) + 1, 1);
  return text.erase(last, mark - last);
}

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

// Python's format spec: [[fill]align][sign][#][0][width][,][.precision][type].
class FormatSpec {
 public:
  explicit FormatSpec(std::string_view text) : whole_(text), rest_(text) {
    if (rest_.size() > 1 && std::string_view("<>^=").find(rest_[1]) != std::string_view::npos) {
      fill_ = rest_[0];
      rest_.remove_prefix(1);
    }
    align_ = Take("<>^=");
    sign_ = Take("+- ");
    prefixed_ = Take("#");
    zeros_ = Take("0");
    width_ = std::max(Number(), 0);
    grouping_ = Take(",_");
    if (Take(".")) {
      precision_ = Number();
      if (precision_ < 0) Reject();
    }
    type_ = Take("dboxXfFeEgG%s");
    if (!rest_.empty() || (Bits() > 0 ? grouping_ == ',' : prefixed_)) Reject();
  }

  std::string Write(const std::string& text) const {
    if ((type_ && type_ != 's') || sign_ || grouping_ || align_ == '=') Reject();
    size_t end = precision_ < 0 ? text.size() : 0;
    for (int kept = 0; end < text.size() && (!StartsCharacter(text[end]) || kept < precision_);
         ++end)
      kept += StartsCharacter(text[end]);
    return Pad("", text.substr(0, end), '<');
  }

  std::string Write(bool value) const {
    return whole_.empty() ? (value ? "True" : "False") : Write(int64_t{value});
  }

  template <std::integral T>
  std::string Write(T value) const {
    if (type_ && type_ != 'd' && Bits() == 0) return Write(static_cast<double>(value));
    if (precision_ >= 0) Reject();
    const uint64_t magnitude = value < T{0} ? -static_cast<uint64_t>(value) : value;
    std::array<char, 64> buffer;
    return Signed(
        value < T{0},
        {buffer.data(),
         std::to_chars(buffer.begin(), buffer.end(), magnitude, Bits() ? 1 << Bits() : 10).ptr});
  }

  template <Float16Bits T>
  std::string Write(T value) const {
    return Write(static_cast<float>(value));
  }

  template <std::floating_point T>
  std::string Write(T value) const {
    const int digits = precision_ < 0 ? 6 : precision_;
    const double magnitude = std::abs(value);
    const bool negative = std::signbit(value) && !std::isnan(value);
    switch (absl::ascii_tolower(type_)) {
      case 'f':
        return Signed(negative, absl::StrFormat("%.*f", digits, magnitude));
      case '%':
        return Signed(negative, absl::StrFormat("%.*f%%", digits, magnitude * 100));
      case 'e':
        return Signed(negative, absl::StrFormat("%.*e", digits, magnitude));
      case 'g':
        return Signed(negative, absl::StrFormat("%.*g", digits, magnitude));
      default:
        if (type_) Reject();
        return Signed(negative, precision_ < 0 ? Shortest(std::abs(value))
                                               : Significant(magnitude, std::max(precision_, 1)));
    }
  }

 private:
  [[noreturn]] void Reject() const {
    throw Error("format", "the format '", whole_, "' does not apply to this value")
        .Help(
            "a format is [[fill]align][sign][#][0][width][,][.precision] and one of d b o x f e g "
            "% s");
  }

  // The bits of one digit if the base is a power of two, and otherwise zero.
  int Bits() const {
    return type_ == 'b' ? 1 : type_ == 'o' ? 3 : type_ == 'x' || type_ == 'X' ? 4 : 0;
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
    std::string sign = negative ? "-" : sign_ && sign_ != '-' ? std::string(1, sign_) : "";
    if (prefixed_) sign += {'0', type_};
    const int group = Bits() > 0 ? 4 : 3;
    int64_t whole = Bits() > 0
                        ? std::ssize(digits)
                        : std::ranges::find_if_not(digits, absl::ascii_isdigit) - digits.begin();
    // Zeros that pad a number are grouped with its digits.
    const bool pads_digits = (fill_ ? fill_ == '0' : zeros_) && (align_ ? align_ == '=' : zeros_);
    while (grouping_ && pads_digits && whole > 0 &&
           std::ssize(sign) + std::ssize(digits) + (whole - 1) / group < width_) {
      digits.insert(0, 1, '0');
      ++whole;
    }
    for (whole -= group; grouping_ && whole > 0; whole -= group) digits.insert(whole, 1, grouping_);
    if (absl::ascii_isupper(type_)) absl::AsciiStrToUpper(&digits);
    return Pad(sign, digits, zeros_ ? '=' : '>');
  }

  std::string Pad(const std::string& sign, const std::string& text, char usual) const {
    const auto characters = std::ranges::count_if(text, StartsCharacter);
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
  bool prefixed_ = false;
  bool zeros_ = false;
  int width_ = 0;
  int precision_ = -1;
};

template <typename T>
void AppendNested(std::span<const int64_t> dims, const T*& next, const FormatSpec& format,
                  std::string& text) {
  if (dims.empty()) {
    const std::string element = format.Write(*next++);
    text += std::is_same_v<T, std::string> ? QuoteText(element) : element;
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

std::string QuoteText(std::string_view text) {
  const char quote = text.find('\'') != text.npos && text.find('"') == text.npos ? '"' : '\'';
  std::string quoted(1, quote);
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const auto next = static_cast<uint8_t>(i + 1 < text.size() ? text[i + 1] : 0);
    if (const size_t short_form = std::string_view("\n\r\t").find(text[i]);
        short_form != text.npos) {
      quoted += {'\\', "nrt"[short_form]};
    } else if (byte < ' ' || byte == 0x7F) {
      absl::StrAppendFormat(&quoted, "\\x%02x", byte);
    } else if (byte == 0xC2 && ((next >= 0x80 && next <= 0xA0) || next == 0xAD)) {
      absl::StrAppendFormat(&quoted, "\\x%02x", next);
      ++i;
    } else {
      if (text[i] == quote || text[i] == '\\') quoted += '\\';
      quoted += text[i];
    }
  }
  return quoted + quote;
}

double RoundToDigits(double value, int64_t digits) {
  constexpr int64_t kAllDigits = 330;
  if (!std::isfinite(value) || digits > kAllDigits) return value;
  if (digits < -kAllDigits) return 0 * value;
  // Printing rounds exactly, but only after the point.
  std::string text =
      absl::StrFormat("%.*f", static_cast<int>(std::max<int64_t>(digits, 0)), std::abs(value));
  if (digits < 0) {
    text = std::string(1 - digits, '0') + absl::StrFormat("%.0f", std::floor(std::abs(value)));
    const std::string dropped = text.substr(text.size() + digits);
    text.resize(text.size() + digits);
    const int order = dropped.compare("5" + std::string(-digits - 1, '0'));
    const bool up =
        order > 0 || (order == 0 && (value != std::floor(value) || text.back() % 2 == 1));
    for (auto digit = text.rbegin(); up && (*digit)++ == '9'; ++digit) *digit = '0';
    absl::StrAppend(&text, "e", -digits);
  }
  return std::copysign(std::strtod(text.c_str(), nullptr), value);
}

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
