#ifndef TRIBUTARY_BASE_ESCAPING_H_
#define TRIBUTARY_BASE_ESCAPING_H_

#include <string>
#include <string_view>

// Text from users and other processes, made safe to write where it could be taken for more.
namespace tributary {

// In quotes. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);

// With each control character that is not in `kept` written as an escape, for a log or a terminal.
std::string WithoutControls(std::string_view text, std::string_view kept = "\n\t");

}  // namespace tributary

#endif  // TRIBUTARY_BASE_ESCAPING_H_
