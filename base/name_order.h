#ifndef TRIBUTARY_BASE_NAME_ORDER_H_
#define TRIBUTARY_BASE_NAME_ORDER_H_

#include <string_view>

namespace tributary {

// Orders the names of clients and sites. Names made only of digits come first, in numeric order.
// The others follow in byte order.
bool NameLess(std::string_view a, std::string_view b);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_NAME_ORDER_H_
