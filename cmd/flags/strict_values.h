#ifndef TRIBUTARY_CMD_FLAGS_STRICT_VALUES_H_
#define TRIBUTARY_CMD_FLAGS_STRICT_VALUES_H_

#include "cmd/flags/command_line.h"

// Left to itself, CLI11 reads 1,2,3 as 123 and 010 as 8, and takes an empty value for none at all.
namespace tributary {

// Makes `option` take only a whole number in decimal digits. Its other checks see that number.
CLI::Option* TakeWholeNumber(CLI::Option* option);

// Makes every option of `app` and its subcommands refuse an empty value, and makes each of the
// types INT, UINT, FLOAT and SECONDS take only a decimal number.
void TakeStrictValues(CLI::App& app);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_STRICT_VALUES_H_
