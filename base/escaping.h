#ifndef TRIBUTARY_BASE_ESCAPING_H_
#define TRIBUTARY_BASE_ESCAPING_H_

#include <string>
#include <string_view>

// These functions escape text from users and other processes, so that it cannot break out of a JSON
// string, forge a line of a log or control a terminal.
namespace tributary {

// Returns `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);

// Returns `text` with every control character escaped, except those in `kept`.
std::string WithoutControls(std::string_view text, std::string_view kept = "\n\t");

}  // namespace tributary

#endif  // TRIBUTARY_BASE_ESCAPING_H_
