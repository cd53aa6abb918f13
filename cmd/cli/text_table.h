#ifndef TRIBUTARY_CMD_CLI_TEXT_TABLE_H_
#define TRIBUTARY_CMD_CLI_TEXT_TABLE_H_

#include <string>
#include <vector>

namespace tributary {

// Indented lines, with the cells of each column aligned. The first row has the headings.
std::string TextTable(const std::vector<std::vector<std::string>>& rows);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_TEXT_TABLE_H_
