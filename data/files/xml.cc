#include "data/files/xml.h"

#include <expat.h>

#include <memory>
#include <string>

#include "base/error.h"

namespace tributary {
namespace {

constexpr size_t kStep = 1 << 20;
constexpr int kMostDepth = 100;

std::string_view WithoutPrefix(std::string_view name) { return name.substr(name.find(':') + 1); }

struct Walk {
  void Visit(const XmlTag& tag) {
    depth += tag.is_start ? 1 : -1;
    if (status.ok())
      status = depth > kMostDepth ? Refused("its XML is nested too deeply") : visit(tag);
    if (!status.ok()) XML_StopParser(parser, XML_FALSE);
    text.clear();
  }

  XML_Parser parser;
  absl::FunctionRef<absl::Status(const XmlTag&)> visit;
  absl::Status status;
  std::string text;
  int depth = 0;
};

}  // namespace

std::string_view XmlTag::operator[](std::string_view attribute) const {
  for (const char* const* at = attributes; at != nullptr && *at != nullptr; at += 2) {
    if (WithoutPrefix(at[0]) == attribute) return at[1];
  }
  return "";
}

absl::Status ForEachTag(std::string_view xml,
                        absl::FunctionRef<absl::Status(const XmlTag&)> visit) {
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  Walk walk{parser.get(), visit};
  XML_SetUserData(walk.parser, &walk);
  XML_SetElementHandler(
      walk.parser,
      [](void* data, const char* name, const char** attributes) {
        static_cast<Walk*>(data)->Visit({WithoutPrefix(name), true, "", attributes});
      },
      [](void* data, const char* name) {
        Walk& own = *static_cast<Walk*>(data);
        own.Visit({WithoutPrefix(name), false, own.text});
      });
  XML_SetCharacterDataHandler(walk.parser, [](void* data, const char* text, int size) {
    static_cast<Walk*>(data)->text.append(text, size);
  });
  do {
    const std::string_view part = xml.substr(0, kStep);
    xml.remove_prefix(part.size());
    if (XML_Parse(walk.parser, part.data(), static_cast<int>(part.size()), xml.empty()) ==
        XML_STATUS_OK)
      continue;
    if (!walk.status.ok()) return walk.status;
    return Refused("its XML is damaged: ", XML_ErrorString(XML_GetErrorCode(walk.parser)));
  } while (!xml.empty());
  return absl::OkStatus();
}

}  // namespace tributary
