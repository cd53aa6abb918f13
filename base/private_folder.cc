#include "base/private_folder.h"

#include <system_error>

#include "base/log.h"

namespace tributary {

void MakePrivate(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto has = [&](fs::perms bits) {
    return (fs::status(folder, ignored).permissions() & bits) != fs::perms::none;
  };
  if (!has(fs::perms::sticky_bit)) {
    fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                    ignored);
  }
  if (has(fs::perms::others_all))
    Log().Warning("other users can enter the state folder ", folder.string());
}

}  // namespace tributary
