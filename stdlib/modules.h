#ifndef TRIBUTARY_STDLIB_MODULES_H_
#define TRIBUTARY_STDLIB_MODULES_H_

#include <map>
#include <string>
#include <string_view>

namespace tributary {

// The source of each .py file of this folder, by the name of its module.
const std::map<std::string, std::string_view>& StandardLibrary();

}  // namespace tributary

#endif  // TRIBUTARY_STDLIB_MODULES_H_
