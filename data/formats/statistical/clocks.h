#ifndef TRIBUTARY_DATA_FORMATS_STATISTICAL_CLOCKS_H_
#define TRIBUTARY_DATA_FORMATS_STATISTICAL_CLOCKS_H_

#include <string_view>

#include "data/table/times.h"

// A statistical package stores a date as a number, and only the variable's display format says what
// that counts.
namespace tributary {

using Clock = TimeValue (*)(double stored);

// Each returns null for the format of a plain number.
Clock SpssClock(std::string_view format);
Clock StataClock(std::string_view format);
Clock SasClock(std::string_view format);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_STATISTICAL_CLOCKS_H_
