#ifndef TRIBUTARY_CMD_FLAGS_COMPLETION_H_
#define TRIBUTARY_CMD_FLAGS_COMPLETION_H_

#include <span>
#include <string>
#include <vector>

#include "cmd/flags/command_line.h"

namespace tributary {

// The subcommands or flags that the last of `words` may become. None where a shell should offer
// the names of files.
std::vector<std::string> Complete(const CLI::App& app, std::span<char* const> words);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_COMPLETION_H_
