#ifndef TRIBUTARY_BASE_UNIQUE_ID_H_
#define TRIBUTARY_BASE_UNIQUE_ID_H_

#include <string>
#include <string_view>

namespace tributary {

// Sixteen hexadecimal digits from the operating system's randomness.
std::string NewUniqueId();

// Whether `text` has that form, and so is safe as a file's name.
bool IsUniqueId(std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_UNIQUE_ID_H_
