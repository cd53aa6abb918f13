#ifndef TRIBUTARY_BASE_UNICODE_H_
#define TRIBUTARY_BASE_UNICODE_H_

#include <string>
#include <string_view>

namespace tributary {

// Returns `text` in Unicode's form NFC, in which an accented letter has one spelling.
std::string Composed(std::string_view text);
// Returns one text for all that differ only in case, in spaces or in their Unicode form.
std::string WithoutCaseOrSpaces(std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_UNICODE_H_
