#include "data/formats/workbook/workbook.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/unpack.h"
#include "data/files/utf8.h"
#include "data/files/xml.h"
#include "data/formats/csv.h"
#include "data/formats/workbook/sheet.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

struct Sheet {
  std::string name;
  std::string_view xml;
  bool is_visible;
};

class Package {
 public:
  // A part of the package, as another part refers to it.
  struct Link {
    std::string id;
    std::string type;  // The last word of it.
    fs::path target;
  };

  explicit Package(std::vector<ZipMember> members) {
    for (ZipMember& member : members) parts_[FoldName(member.name)] = std::move(member.bytes);
  }

  // A part that is not there is empty.
  std::string_view Part(const fs::path& name) const {
    const auto found = parts_.find(FoldName(name.lexically_normal().relative_path().string()));
    return found == parts_.end() ? std::string_view() : found->second;
  }

  absl::StatusOr<std::vector<Link>> LinksOf(const fs::path& part) const {
    const std::string_view xml = Part(part.parent_path() / "_rels" / (part.filename() += ".rels"));
    if (xml.empty()) return Refused("it is a zip file, but no workbook of this format");
    std::vector<Link> links;
    TRIB_RETURN_IF_ERROR(ForEachTag(xml, [&](const XmlTag& tag) {
      if (tag.name == "Relationship" && tag.is_start)
        links.push_back({std::string(tag["Id"]), fs::path(tag["Type"]).filename(),
                         part.parent_path() / tag["Target"]});
      return absl::OkStatus();
    }));
    return links;
  }

 private:
  std::map<std::string, std::string> parts_;
};

fs::path TargetOf(const std::vector<Package::Link>& links, std::string Package::Link::* key,
                  std::string_view value) {
  const auto found = std::ranges::find(links, value, key);
  return found == links.end() ? fs::path() : found->target;
}

struct Book {
  std::vector<Sheet> sheets;
  SharedParts shared;
};

absl::StatusOr<Book> OpenBook(const Package& package) {
  using Link = Package::Link;
  TRIB_ASSIGN_OR_RETURN(const std::vector<Link> roots, package.LinksOf("/"));
  const fs::path main = TargetOf(roots, &Link::type, "officeDocument");
  TRIB_ASSIGN_OR_RETURN(const std::vector<Link> links, package.LinksOf(main));
  Book book;
  TRIB_ASSIGN_OR_RETURN(
      book.shared, SharedParts::Parse(package.Part(TargetOf(links, &Link::type, "sharedStrings")),
                                      package.Part(TargetOf(links, &Link::type, "styles"))));
  constexpr size_t kMaxSheets = 1000;
  TRIB_RETURN_IF_ERROR(ForEachTag(package.Part(main), [&](const XmlTag& tag) {
    if (tag["date1904"] == "1" || tag["date1904"] == "true") book.shared.counts_from_1904 = true;
    if (tag.name != "sheet" || !tag.is_start) return absl::OkStatus();
    if (book.sheets.size() == kMaxSheets)
      return Refused("it has more than the limit of ", kMaxSheets, " sheets");
    book.sheets.push_back({std::string(tag["name"]),
                           package.Part(TargetOf(links, &Link::id, tag["id"])),
                           tag["state"].empty() || tag["state"] == "visible"});
    return absl::OkStatus();
  }));
  return book;
}

std::string Listed(const std::vector<Sheet>& sheets) {
  return absl::StrJoin(sheets, ", ",
                       [](std::string* out, const Sheet& sheet) { *out += Quoted(sheet.name); });
}

// Without the key `sheet`, this is the only visible one that has any cells, or else the only one
// that has the columns.
absl::Status ReadOneSheet(const Book& book, const Reading& reading) {
  const Dialect& dialect = reading.description.dialect;
  std::vector<Sheet> filled, fitting;
  std::string chosen;
  for (const Sheet& sheet : book.sheets) {
    if (dialect.sheet.empty() ? !sheet.is_visible : FoldName(sheet.name) != FoldName(dialect.sheet))
      continue;
    absl::StatusOr<std::string> text =
        SheetAsText(sheet.xml, book.shared, dialect.skip_rows.value_or(0));
    if (!text.ok()) return Annotate(text.status(), "sheet " + Quoted(sheet.name));
    if (text->empty()) continue;
    filled.push_back(sheet);
    const bool fits = SheetHasColumns(*text, reading);
    if (fits) fitting.push_back(sheet);
    if (fits || filled.size() == 1) chosen = *std::move(text);
  }
  if (filled.empty() && !dialect.sheet.empty())
    return Refused("it has no 'sheet' ", Quoted(dialect.sheet), " with any cells; its sheets are ",
                   Listed(book.sheets));
  if (filled.empty())
    return Refused("it has no cells; a table without rows still needs its header");
  if (filled.size() > 1 && fitting.size() != 1) {
    return Refused(fitting.empty() ? "none of its sheets has all the columns"
                                   : "several of its sheets could be the table",
                   "; set 'sheet' to one of ", Listed(fitting.empty() ? filled : fitting));
  }
  return Annotate(ReadSheetText(chosen, reading),
                  "sheet " + Quoted((fitting.empty() ? filled : fitting)[0].name));
}

absl::Status Read(const fs::path& path, const Reading& reading) {
  absl::StatusOr<std::vector<ZipMember>> members = ReadZip(path, kMaxWorkbookBytes);
  if (!members.ok())
    return Annotate(members.status(), "cannot be read as a workbook without a password");
  const Package package(*std::move(members));
  TRIB_ASSIGN_OR_RETURN(const Book book, OpenBook(package));
  return ReadOneSheet(book, reading);
}

}  // namespace

absl::Status ReadWorkbook(const fs::path& path, const Reading& reading) {
  return Annotate(Read(path, reading), path.string());
}

}  // namespace tributary
