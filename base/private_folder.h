#ifndef TRIBUTARY_BASE_PRIVATE_FOLDER_H_
#define TRIBUTARY_BASE_PRIVATE_FOLDER_H_

#include <filesystem>

namespace tributary {

// Lets only its owner into a folder. Logs a warning if it stays open to all users, because it is
// another user's or is meant to be shared, as /tmp is.
void MakePrivate(const std::filesystem::path& folder);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_PRIVATE_FOLDER_H_
