#ifndef TRIBUTARY_DATA_FILES_XML_H_
#define TRIBUTARY_DATA_FILES_XML_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tributary {

// The start or the end of an element. Names lack their prefixes.
struct XmlTag {
  // Returns an attribute of a start, or an empty text if it has none of that name.
  std::string_view operator[](std::string_view attribute) const;

  std::string_view name;
  bool is_start;
  // At an end, the text since the last tag.
  std::string_view text;
  const char* const* attributes = nullptr;
};

// Calls `visit` for each tag in order, and stops at its first failure.
absl::Status ForEachTag(std::string_view xml, absl::FunctionRef<absl::Status(const XmlTag&)> visit);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_XML_H_
