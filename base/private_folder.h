#ifndef TRIBUTARY_BASE_PRIVATE_FOLDER_H_
#define TRIBUTARY_BASE_PRIVATE_FOLDER_H_

#include <filesystem>

namespace tributary {

// Restricts a folder to its owner. Logs a warning if the folder stays open to all users, either
// because another user owns it or because it is meant to be shared, as /tmp is.
void MakePrivate(const std::filesystem::path& folder);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_PRIVATE_FOLDER_H_
