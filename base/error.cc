#include "base/error.h"

namespace tributary {

std::string Error::Render() const {
  const Location& place = location_.InProgram();
  std::string text = place.known() ? place.ToString() + ": " : "";
  absl::StrAppend(&text, "error[", code_, "]: ", message_);
  // A line of C++ comes without its text.
  if (place.known() && !place.line->text.empty() && marks_.empty())
    absl::StrAppend(&text, "\n", place.Excerpt());
  for (const auto& [location, label] : marks_) {
    if (location.known()) {
      absl::StrAppend(&text, "\n", location.ToString(), ":\n", location.Excerpt(label));
    } else {
      absl::StrAppend(&text, "\n  ", label);
    }
  }
  int shown = 0;
  for (const Location* call = place.caller.get(); call != nullptr && shown < kMaxCallsShown;
       call = call->caller.get(), ++shown) {
    if (call->known()) absl::StrAppend(&text, "\nnote: called from ", call->ToString());
  }
  if (!help_.empty()) absl::StrAppend(&text, "\nhelp: ", help_);
  return text;
}

absl::Status Annotate(const absl::Status& status, const std::string& context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace tributary
