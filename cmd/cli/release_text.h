#ifndef TRIBUTARY_CMD_CLI_RELEASE_TEXT_H_
#define TRIBUTARY_CMD_CLI_RELEASE_TEXT_H_

#include <string>

#include "site/audit_log.h"

namespace tributary {

// Describes one release for a steward, in lines that are safe for a terminal.
std::string ReleaseText(const AuditedRelease& release, bool is_rehearsal);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_RELEASE_TEXT_H_
