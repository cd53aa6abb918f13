#include "cmd/cli/release_text.h"

#include "base/byte_count.h"
#include "base/escaping.h"

namespace tributary {
namespace {

// Nearly every part of a line comes from the program or the data.
template <typename... Parts>
std::string Line(const Parts&... parts) {
  return WithoutControls(absl::StrCat(parts...), "") + "\n";
}

}  // namespace

std::string ReleaseText(const AuditedRelease& release, bool is_rehearsal) {
  std::string text = Line(is_rehearsal ? "" : release.time + ", ", release.entry_point,
                          release.round > 0 ? absl::StrCat(", round ", release.round) : "",
                          ", stage ", release.stage, ": ", FormatBytes(release.bytes), " to ",
                          release.to.empty() ? "the server" : release.to);
  if (!release.to.empty()) return text + "  a secret, whose value this site does not learn\n";
  if (!release.values) return text + "  the worker of that time did not record the values\n";
  const char* const masked =
      is_rehearsal ? ", before the masks that let the server see only the sites' total"
                   : ", masked so that the server sees only the sites' total";
  std::string last_heading;
  for (const ReleasedValue& value : *release.values) {
    const std::string heading = Line("  ", value.from, value.is_masked ? masked : "");
    if (heading != last_heading) text += last_heading = heading;
    text += Line("    ", value.part, value.part.empty() ? "" : ": ", value.shape,
                 value.json.empty() ? " with SHA-256 " + value.sha256 : " = " + value.json);
  }
  return text;
}

}  // namespace tributary
