#ifndef TRIBUTARY_STDLIB_MODULES_H_
#define TRIBUTARY_STDLIB_MODULES_H_

#include <map>
#include <string>
#include <string_view>

namespace tributary {

// Returns the source of each .py file below this folder, by the name of its module. The folders are
// not part of that name: learning/optim.py is the module "optim", which programs see as `tb.optim`.
const std::map<std::string, std::string_view>& StandardLibrary();

}  // namespace tributary

#endif  // TRIBUTARY_STDLIB_MODULES_H_
