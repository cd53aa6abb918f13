#include "data/formats/json_lines.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "data/files/text_file.h"
#include "data/files/utf8.h"
#include "data/formats/csv_records.h"
#include "data/table/column_names.h"
#include "data/table/table_builder.h"
#include "nlohmann/json.hpp"

namespace tributary {
namespace {

// The members of an object, in order. The parser adds each with operator[], which in ordered_json
// searches all those before it, and lets a repeated key silently replace the first.
template <typename Key, typename Value, typename... Others>
struct Members : nlohmann::ordered_map<Key, Value, Others...> {
  using nlohmann::ordered_map<Key, Value, Others...>::ordered_map;

  Value& operator[](const Key& key) { return this->emplace_back(key, Value()).second; }
};

using Json = nlohmann::basic_json<Members>;

// Python writes NaN and Infinity bare, which is not JSON. As strings they are read like any cell.
std::string QuoteNonFinite(std::string_view line) {
  std::string quoted;
  bool in_string = false;
  while (!line.empty()) {
    size_t length = in_string && line[0] == '\\' ? 2 : 1;
    in_string ^= line[0] == '"';
    const char* quote = "";
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !line.starts_with(word)) continue;
      length = word.size();
      quote = "\"";
    }
    absl::StrAppend(&quoted, quote, line.substr(0, length), quote);
    line.remove_prefix(std::min(length, line.size()));
  }
  return quoted;
}

// Takes a row's number and its object, and returns false to stop.
using Visit = absl::FunctionRef<absl::StatusOr<bool>(int64_t, const Json&)>;

// Visits the rows of a file that is one JSON list of objects.
absl::Status ForEachItem(std::string_view text, Visit visit) {
  const Json list = Json::parse(QuoteNonFinite(text), nullptr, false);
  if (!list.is_array()) return Refused("it is neither an object on each line nor one list of them");
  for (int64_t i = 0; i < std::ssize(list); ++i) {
    if (!list[i].is_object()) return Refused("item ", i + 1, " of its list is not an object");
    TRIB_ASSIGN_OR_RETURN(const bool goes_on, visit(i + 1, list[i]));
    if (!goes_on) break;
  }
  return absl::OkStatus();
}

absl::Status ForEachObject(std::string_view text, Visit visit) {
  if (absl::StripLeadingAsciiWhitespace(text).starts_with('[')) return ForEachItem(text, visit);
  int64_t number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    Json object = Json::parse(line, nullptr, false);
    if (object.is_discarded()) object = Json::parse(QuoteNonFinite(line), nullptr, false);
    if (!object.is_object()) {
      return Refused("row ", number, ", ", Quoted(line),
                     IsUtf8(line)
                         ? ", is not a JSON object; JSON Lines has a whole one on each line"
                         : ", is not UTF-8; set 'encoding'");
    }
    TRIB_ASSIGN_OR_RETURN(const bool goes_on, visit(number, object));
    if (!goes_on) break;
  }
  return absl::OkStatus();
}

void Write(const Json& value, CellWriter& writer, int depth = 0) {
  if (value.is_null()) return writer.Missing();
  if (value.is_string()) return writer.String(value.get_ref<const std::string&>());
  if (value.is_boolean()) return writer.Number(value.get<bool>());
  if (value.is_number_unsigned()) return writer.Number(value.get<uint64_t>());
  if (value.is_number_integer()) return writer.Number(value.get<int64_t>());
  if (value.is_number()) return writer.Number(value.get<double>());
  if (value.is_object()) {
    return writer.Refuse(
        "{...}", R"(is an object, and not a value or a list; in pandas, use orient="records")");
  }
  if (depth == kMaxRank) return writer.Refuse("[[...]]", "has lists that nest too deeply");
  writer.InList();
  for (const Json& item : value) Write(item, writer, depth + 1);
}

// The parser copies values recursively, so the depth is checked before parsing.
bool NestsTooDeeply(std::string_view text) {
  constexpr int kMaxDepth = 1000;
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    i += in_string && c == '\\';
    in_string = c != '\n' && in_string != (c == '"');
    if (!in_string)
      depth = std::max<int64_t>(depth + (c == '[' || c == '{') - (c == ']' || c == '}'), 0);
  }
  return depth > kMaxDepth;
}

absl::Status Parse(std::string_view text, const Reading& reading) {
  if (NestsTooDeeply(text)) return Refused("its lists or objects nest too deeply");
  std::vector<std::string> names;
  absl::flat_hash_map<std::string, size_t> positions;
  const auto is_found = [&](const std::string& source) {
    return positions.contains(FoldName(source));
  };
  const auto has_all = [&](const Request& request) {
    return std::ranges::all_of(request.sources, is_found);
  };
  const std::vector<Request> requests = RequestsOfFile(reading);
  TRIB_RETURN_IF_ERROR(ForEachObject(text, [&](int64_t, const Json& object) {
    const size_t known = names.size();
    for (const auto& [key, value] : object.items()) {
      if (positions.emplace(FoldName(key), names.size()).second) names.emplace_back(Trim(key));
    }
    return names.size() == known || !std::ranges::all_of(requests, has_all);
  }));
  // A file without lines is a client without rows.
  const bool is_empty = absl::StripAsciiWhitespace(text).empty();
  for (const Request& request : is_empty ? std::span(requests) : std::span<const Request>()) {
    for (const std::string& name : request.settled.empty() ? request.sources : request.settled) {
      if (positions.emplace(FoldName(name), names.size()).second) names.push_back(name);
    }
  }

  TableBuilder builder(reading, names);
  TRIB_RETURN_IF_ERROR(builder.Start());
  std::vector<bool> is_wanted(names.size());
  for (const size_t column : builder.Wanted()) is_wanted[column] = true;
  std::vector<const Json*> cells(names.size());
  std::vector<size_t> present;
  const auto write = [&cells](size_t column, CellWriter& writer) {
    cells[column] != nullptr ? Write(*cells[column], writer) : writer.Missing();
  };
  TRIB_RETURN_IF_ERROR(
      ForEachObject(text, [&](int64_t number, const Json& object) -> absl::StatusOr<bool> {
        for (const size_t column : present) cells[column] = nullptr;
        present.clear();
        for (const auto& [key, value] : object.items()) {
          const auto found = positions.find(FoldName(key));
          if (found == positions.end() || !is_wanted[found->second]) continue;
          if (std::exchange(cells[found->second], &value) != nullptr)
            return Refused("row ", number, " has two keys named ", Quoted(key), "; rename one");
          present.push_back(found->second);
        }
        TRIB_RETURN_IF_ERROR(builder.AddSparseRow(number, present, write).status());
        return true;
      }));
  return builder.Finish();
}

}  // namespace

absl::Status ReadJsonLines(const std::filesystem::path& path, const Reading& reading) {
  TRIB_ASSIGN_OR_RETURN(const std::string text,
                        ReadText(path, reading.description.dialect.encoding));
  return Annotate(Parse(text, reading), path.string());
}

}  // namespace tributary
