#ifndef TRIBUTARY_BASE_UNIQUE_ID_H_
#define TRIBUTARY_BASE_UNIQUE_ID_H_

#include <string>
#include <string_view>

namespace tributary {

// Returns sixteen hexadecimal digits, drawn from the operating system's random source.
std::string NewUniqueId();

// Whether `text` has the form of such an id, and is therefore safe to use as a file name.
bool IsUniqueId(std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_UNIQUE_ID_H_
