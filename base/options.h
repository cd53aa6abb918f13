#ifndef TRIBUTARY_BASE_OPTIONS_H_
#define TRIBUTARY_BASE_OPTIONS_H_

#include <string>
#include <string_view>

namespace tributary {

// How a message refers to an option, such as "min_sites", and to a value for it if one is given.
// The libraries know an option only by this name, which is that of its field. Each front spells
// it as its users write it. Without a front, the result is `min_sites` or `min_sites=3`.
std::string Option(std::string_view name, std::string_view value = "");

// Sets the spelling for the whole process. A front calls this before it starts any thread.
using OptionSpeller = std::string (*)(std::string_view name, std::string_view value);
void SetOptionSpeller(OptionSpeller speller);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_OPTIONS_H_
