#include "base/error.h"

namespace tributary {
namespace {

// Writes a note for each of the program's calls that led to `innermost`, except `shown`, with which
// the error begins. All calls inside the library share one note, which names the innermost of them.
std::string CallNotes(const Location& innermost, const Location& shown) {
  std::string notes;
  bool has_named_library = false;
  int calls = 0;
  for (const Location* at = &innermost; at != nullptr && calls < kMaxCallsShown;
       at = at->caller.get()) {
    if (at == &shown || !at->known()) continue;
    if (at->is_layer()) {
      absl::StrAppend(&notes, "\nnote: in the layer ", at->ToString());
    } else if (!at->line->file.starts_with(kLibraryFolder)) {
      absl::StrAppend(&notes, "\nnote: called from ", at->ToString());
      ++calls;
    } else if (!std::exchange(has_named_library, true)) {
      absl::StrAppend(&notes, "\nnote: by way of the library, at ", at->ToString());
    }
  }
  return notes;
}

}  // namespace

std::string Error::Render() const {
  const Location& place = location_.InProgram();
  std::string text = place.known() ? place.ToString() + ": " : "";
  absl::StrAppend(&text, "error[", code_, "]: ", message_);
  // A location in C++ code has no source text.
  if (place.known() && !place.line->text.empty() && marks_.empty())
    absl::StrAppend(&text, "\n", place.Excerpt());
  for (const auto& [location, label] : marks_) {
    if (location.known()) {
      absl::StrAppend(&text, "\n", location.ToString(), ":\n", location.Excerpt(label));
    } else {
      absl::StrAppend(&text, "\n  ", label);
    }
  }
  absl::StrAppend(&text, CallNotes(location_, place));
  if (!help_.empty()) absl::StrAppend(&text, "\nhelp: ", help_);
  return text;
}

absl::Status Annotate(const absl::Status& status, const std::string& context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace tributary
