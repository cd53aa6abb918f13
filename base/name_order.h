#ifndef TRIBUTARY_BASE_NAME_ORDER_H_
#define TRIBUTARY_BASE_NAME_ORDER_H_

#include <string_view>

namespace tributary {

// The order of clients and sites: names made of digits first, by value, then the rest by bytes.
bool NameLess(std::string_view a, std::string_view b);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_NAME_ORDER_H_
