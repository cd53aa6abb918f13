#include "data/description.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/files/toml_file.h"
#include "data/table/table.h"
#include "data/table/written_dates.h"

namespace tributary {
namespace {

std::string Where(const toml::source_region& source) {
  return absl::StrCat(source.path ? *source.path : "", ":", source.begin.line);
}

// One `key = value`, which knows how to refuse itself.
class Entry {
 public:
  Entry(std::string key, const toml::node& value) : key_(std::move(key)), value_(value) {}

  template <typename... Parts>
  absl::Status Refuse(const Parts&... message) const {
    return Refused(Where(value_.source()), ": ", message...);
  }
  absl::Status MustBe(std::string_view what) const { return Refuse("'", key_, "' must be ", what); }
  absl::Status Unknown(std::string_view name, const std::vector<std::string>& known) const {
    return Refuse("unknown key '", key_, "'", DidYouMean(name, known));
  }

  const toml::node& value() const { return value_; }

  absl::StatusOr<std::string> Text() const {
    if (!value_.is_string() || value_.as_string()->get().empty()) {
      return MustBe("a string that is not empty");
    }
    return value_.as_string()->get();
  }

  // One string stands for a list of one.
  absl::StatusOr<std::vector<std::string>> Texts() const {
    if (value_.is_string()) return std::vector{value_.as_string()->get()};
    constexpr std::string_view kExpected = "a string or a list of strings, in quotes";
    if (!value_.is_array()) return MustBe(kExpected);
    std::vector<std::string> texts;
    for (const toml::node& item : *value_.as_array()) {
      if (!item.is_string()) return MustBe(kExpected);
      texts.push_back(item.as_string()->get());
    }
    return texts;
  }

  absl::StatusOr<std::vector<std::string>> Names() const {
    TRIB_ASSIGN_OR_RETURN(std::vector<std::string> names, Texts());
    if (names.empty() || std::ranges::any_of(names, &std::string::empty)) {
      return MustBe("one or more names that are not empty");
    }
    return names;
  }

  absl::StatusOr<int64_t> Natural() const {
    if (!value_.is_integer() || value_.as_integer()->get() < 0) {
      return MustBe("a whole number, 0 or more");
    }
    return value_.as_integer()->get();
  }

 private:
  std::string key_;
  const toml::node& value_;
};

absl::Status ReadFields(const Entry& entry, Description& description) {
  if (!entry.value().is_table()) {
    return entry.MustBe(R"(a table such as { x = ["age", "sex"], y = "ill" })");
  }
  const toml::table& table = *entry.value().as_table();
  for (const auto& [name, value] : table) {
    TRIB_ASSIGN_OR_RETURN(description.fields[description.field_order.emplace_back(name.str())],
                          Entry(absl::StrCat("fields.", name.str()), value).Names());
  }
  std::ranges::sort(description.field_order, std::less<>(),
                    [&](const std::string& name) { return table.get(name)->source().begin; });
  return absl::OkStatus();
}

absl::Status ReadFiles(const Entry& entry, Description& description) {
  const toml::table* const by_client = entry.value().as_table();
  if (by_client == nullptr || by_client->empty()) {
    TRIB_ASSIGN_OR_RETURN(description.files, entry.Names());
    return absl::OkStatus();
  }
  for (const auto& [client, file] : *by_client) {
    if (client.empty()) return entry.Refuse("'files' has a client without a name");
    description.clients.emplace_back(client.str());
    TRIB_ASSIGN_OR_RETURN(description.files.emplace_back(),
                          Entry(absl::StrCat("files.", client.str()), file).Text());
  }
  return absl::OkStatus();
}

// The key may stand among a dataset's keys or in its split, and means the same in both places.
absl::Status ReadBy(const Entry& entry, Description& description) {
  TRIB_ASSIGN_OR_RETURN(const std::string column, entry.Text());
  if (!description.by.empty() && description.by != column)
    return entry.Refuse("'by' and 'split.by' name different columns; give only one of them");
  description.by = column;
  return absl::OkStatus();
}

absl::Status ReadSplit(const Entry& entry, Description& description) {
  constexpr std::string_view kExpected = R"(a table such as { part = "train", test = 0.2 })";
  const toml::table* table = entry.value().as_table();
  if (table == nullptr) return entry.MustBe(kExpected);
  Split& split = description.split.emplace();
  for (const auto& [key, value] : *table) {
    const Entry item(absl::StrCat("split.", key.str()), value);
    if (key.str() == "part") {
      constexpr std::array<std::string_view, 3> kParts = {"train", "validation", "test"};
      const auto* const part = std::ranges::find(kParts, value.value_or(std::string()));
      if (part == kParts.end()) return item.MustBe(R"("train", "validation" or "test")");
      split.part = static_cast<Split::Part>(part - kParts.begin());
    } else if (key.str() == "test" || key.str() == "validation") {
      const double fraction = value.value_or(0.0);
      const bool is_inside = fraction > 0 && fraction < 1;
      if (!is_inside) return item.MustBe("a fraction above 0 and below 1");
      (key.str() == "test" ? split.test_fraction : split.validation_fraction) = fraction;
    } else if (key.str() == "seed") {
      TRIB_ASSIGN_OR_RETURN(split.seed, item.Natural());
    } else if (key.str() == "by") {
      TRIB_RETURN_IF_ERROR(ReadBy(item, description));
    } else {
      return item.Unknown(key.str(), {"part", "test", "validation", "seed", "by"});
    }
  }
  if (!table->contains("part") || !table->contains("test")) return entry.MustBe(kExpected);
  if (split.part == Split::Part::kValidation && split.validation_fraction == 0)
    return entry.Refuse("'split' needs a fraction for that part, as in validation = 0.1");
  if (split.test_fraction + split.validation_fraction >= 1)
    return entry.Refuse("'split' leaves no rows for training");
  return absl::OkStatus();
}

absl::Status ReadDelimiter(const Entry& entry, Description& description) {
  const std::string text = entry.value().value_or(std::string());
  if (text.size() != 1 || absl::ascii_isalnum(text[0]) ||
      text.find_first_of("\"\r\n") != std::string::npos) {
    return entry.MustBe(R"(one separating character, such as ";" or "\t")");
  }
  description.dialect.delimiter = text[0];
  return absl::OkStatus();
}

absl::Status ReadDecimal(const Entry& entry, Description& description) {
  const std::string text = entry.value().value_or(std::string());
  if (text != "." && text != ",") return entry.MustBe(R"("." or ",")");
  description.dialect.decimal = text[0];
  return absl::OkStatus();
}

absl::Status ReadDateFormat(const Entry& entry, Description& description) {
  const auto read = [&description](const std::string& column, const Entry& own) -> absl::Status {
    TRIB_ASSIGN_OR_RETURN(const std::string text, own.Text());
    const absl::StatusOr<std::string> format = ParseDateFormat(text);
    if (!format.ok()) return own.MustBe(format.status().message());
    if (column.empty() && (ParseDate(*format, "20121212") || ParseDate(*format, "12122012")))
      return own.Refuse("this 'date_format' also fits numbers, so give it as date_format.COLUMN");
    description.dialect.date_formats[column] = *format;
    return absl::OkStatus();
  };
  if (!entry.value().is_table()) return read("", entry);
  for (const auto& [column, format] : *entry.value().as_table())
    TRIB_RETURN_IF_ERROR(
        read(std::string(column.str()), Entry(absl::StrCat("date_format.", column.str()), format)));
  return absl::OkStatus();
}

absl::Status ReadRecode(const Entry& entry, Description& description) {
  constexpr std::string_view kExpected =
      R"(given for each column, as in recode.smoker = { ja = "yes", "<5" = 2.5 })";
  if (!entry.value().is_table()) return entry.MustBe(kExpected);
  for (const auto& [column, table] : *entry.value().as_table()) {
    if (!table.is_table()) return Entry("recode", table).MustBe(kExpected);
    for (const auto& [from, to] : *table.as_table()) {
      std::string& text =
          description.dialect.recode[std::string(column.str())][std::string(from.str())];
      if (to.is_string()) {
        text = to.as_string()->get();
      } else if (to.is_boolean()) {
        text = to.as_boolean()->get() ? "true" : "false";
      } else if (to.is_integer()) {
        text = absl::StrCat(to.as_integer()->get());
      } else if (to.is_floating_point()) {
        text = std::isnan(to.as_floating_point()->get()) ? ""
                                                         : LabelText(to.as_floating_point()->get());
      } else {
        return Entry(absl::StrCat("recode.", column.str(), ".", from.str()), to)
            .MustBe("a string or a number; a key with a point needs quotes");
      }
    }
  }
  return absl::OkStatus();
}

// A field among the optional names stands for its columns.
void ResolveOptional(Description& description) {
  for (const std::string& name : std::exchange(description.dialect.optional, {})) {
    const auto field = description.fields.find(name);
    std::ranges::copy(field == description.fields.end() ? std::vector{name} : field->second,
                      std::back_inserter(description.dialect.optional));
  }
}

absl::Status ReadDropMissing(const Entry& entry, Description& description) {
  if (!entry.value().is_boolean()) return entry.MustBe("true or false");
  description.drop_missing = entry.value().as_boolean()->get();
  return absl::OkStatus();
}

absl::Status ReadPartition(const Entry& entry, Description& description) {
  TRIB_ASSIGN_OR_RETURN(const std::string text, entry.Text());
  absl::StatusOr<Partition> partition = ParsePartition(text);
  if (!partition.ok()) return entry.Refuse(partition.status().message());
  description.partition = *std::move(partition);
  return absl::OkStatus();
}

absl::Status ReadMemory(const Entry& entry, Description& description) {
  TRIB_ASSIGN_OR_RETURN(const std::string text, entry.Text());
  const std::optional<int64_t> bytes = ParseBytes(text);
  if (!bytes) return entry.MustBe(R"(a size, such as "2 GB")");
  description.memory = *bytes;
  return absl::OkStatus();
}

template <typename Target, typename Value>
absl::Status Set(Target& target, absl::StatusOr<Value> value) {
  TRIB_ASSIGN_OR_RETURN(target, std::move(value));
  return absl::OkStatus();
}

struct Key {
  std::string_view name;
  absl::Status (*read)(const Entry&, Description&);
  bool needs_files = false;
};

constexpr Key kKeys[] = {
    {"files", ReadFiles, true},
    {"fields", ReadFields},
    {"columns", [](const Entry& e, Description& d) { return Set(d.dialect.columns, e.Names()); },
     true},
    {"missing", [](const Entry& e, Description& d) { return Set(d.dialect.missing, e.Texts()); }},
    {"delimiter", ReadDelimiter, true},
    {"decimal", ReadDecimal, true},
    {"encoding", [](const Entry& e, Description& d) { return Set(d.dialect.encoding, e.Text()); },
     true},
    {"skip_rows",
     [](const Entry& e, Description& d) { return Set(d.dialect.skip_rows, e.Natural()); }, true},
    {"sheet", [](const Entry& e, Description& d) { return Set(d.dialect.sheet, e.Text()); }, true},
    {"date_format", ReadDateFormat},
    {"recode", ReadRecode},
    {"optional", [](const Entry& e, Description& d) { return Set(d.dialect.optional, e.Texts()); }},
    {"drop_missing", ReadDropMissing},
    {"partition", ReadPartition},
    {"seed", [](const Entry& e, Description& d) { return Set(d.seed, e.Natural()); }},
    {"split", ReadSplit},
    {"by", ReadBy},
    {"memory", ReadMemory},
    {"unit", [](const Entry& e, Description& d) { return Set(d.unit, e.Text()); }},
    {"key", [](const Entry& e, Description& d) { return Set(d.key, e.Text()); }},
};

absl::Status ReadTable(const toml::table& table, Description& description) {
  const Key* needs_files = nullptr;
  for (const auto& [name, value] : table) {
    const Entry entry(std::string(name.str()), value);
    const Key* key = std::ranges::find(kKeys, name.str(), &Key::name);
    if (key == std::end(kKeys)) {
      std::vector<std::string> known;
      for (const Key& candidate : kKeys) known.emplace_back(candidate.name);
      return entry.Unknown(name.str(), known);
    }
    TRIB_RETURN_IF_ERROR(key->read(entry, description));
    if (key->needs_files) needs_files = key;
  }
  if (!description.by.empty() && !description.split &&
      description.partition.kind != Partition::Kind::kIid) {
    return Refused(description.origin, ": 'by' has no effect in dataset '", description.name,
                   "', which has neither a 'split' nor the partition iid");
  }
  if (description.tables != nullptr && needs_files != nullptr)
    return Refused(description.origin, ": '", needs_files->name,
                   "' has no effect on rows in memory");
  ResolveOptional(description);
  if (!description.has_array_files()) return absl::OkStatus();
  const std::string lacks =
      absl::StrCat(description.origin, ": dataset '", description.name, "' has no 'files'");
  if (description.fields.empty()) return Refused(lacks, ", and no 'fields' that name array files");
  if (const Dialect& d = description.dialect;
      !d.recode.empty() || !d.optional.empty() || !d.date_formats.empty())
    return Refused(lacks, " for 'recode', 'optional' or 'date_format' to apply to");
  if (needs_files != nullptr) return Refused(lacks, " for '", needs_files->name, "' to apply to");
  for (const auto& [field, sources] : description.fields) {
    if (sources.size() > 1) return Refused(lacks, ", so field '", field, "' must name one file");
  }
  return absl::OkStatus();
}

// Held-out rows are no such thing if every training part of their files is cut in another way.
absl::Status CheckHeldOut(const Description& held, const std::vector<Description>& all) {
  if (!held.split || held.split->part == Split::Part::kTrain) return absl::OkStatus();
  const auto cut = [&held](const Description& d) {
    const bool is_test = held.split->part == Split::Part::kTest;
    // Where the ids decide, it does not matter which rows a client has.
    const auto rows = std::tuple(d.seed, d.partition, d.drop_missing, d.key, d.unit);
    return std::tuple(d.split->seed, d.split->test_fraction,
                      is_test ? 0 : d.split->validation_fraction, d.by,
                      d.by.empty() ? std::optional(rows) : std::nullopt);
  };
  const Description* overlapping = nullptr;
  for (const Description& other : all) {
    if (!other.split || other.split->part != Split::Part::kTrain || !HaveSameRows(other, held))
      continue;
    if (cut(other) == cut(held)) return absl::OkStatus();
    overlapping = &other;
  }
  if (overlapping == nullptr) return absl::OkStatus();
  return Refused(held.origin, ": '", held.name, "' would share rows with '", overlapping->name,
                 "'; give both the same ",
                 held.by.empty() && overlapping->by.empty()
                     ? "partition, seeds, fractions, key, unit and drop_missing"
                     : "'by', and the same seed and fractions in 'split'");
}

}  // namespace

bool Description::is_divided_at_random() const {
  using enum Partition::Kind;
  if (partition.kind != kFiles && partition.kind != kColumn && partition.kind != kIid) return true;
  return by.empty() && (split || partition.kind == kIid);
}

bool HaveSameRows(const Description& a, const Description& b) {
  return a.folder == b.folder && a.files == b.files && a.tables == b.tables &&
         (!a.has_array_files() || a.fields == b.fields);
}

absl::StatusOr<std::vector<Description>> ReadDescriptions(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(const toml::table root, ReadTomlFile(path));
  std::vector<Description> descriptions;
  for (const auto& [name, value] : root) {
    if (!value.is_table()) {
      return Refused(Where(value.source()), ": '", name.str(),
                     "' is not a dataset; a dataset's keys go under a line such as [train]");
    }
    descriptions.push_back({.name = std::string(name.str()),
                            .origin = Where(name.source()),
                            .folder = path.parent_path()});
    TRIB_RETURN_IF_ERROR(ReadTable(*value.as_table(), descriptions.back()));
  }
  if (descriptions.empty()) return Refused(path.string(), " describes no dataset");
  TRIB_RETURN_IF_ERROR(CheckHeldOut(descriptions));
  return descriptions;
}

absl::StatusOr<Description> ReadDescription(const std::string& name, const DatasetSource& source) {
  // The empty lines put the keys on the caller's line.
  const std::string text =
      std::string(std::max(source.line - 1, 0), '\n') + "keys = " + source.keys;
  TRIB_ASSIGN_OR_RETURN(const toml::table root, ParseToml(text, source.file));
  Description description{.name = name,
                          .origin = absl::StrCat(source.file, ":", source.line),
                          .folder = source.tables ? "" : source.folder,
                          .tables = source.tables};
  const toml::table* const keys = root["keys"].as_table();
  if (keys == nullptr) return Refused(description.origin, ": the keys of a dataset are a table");
  TRIB_RETURN_IF_ERROR(ReadTable(*keys, description));
  return description;
}

absl::Status CheckHeldOut(const std::vector<Description>& all) {
  for (const Description& each : all) TRIB_RETURN_IF_ERROR(CheckHeldOut(each, all));
  return absl::OkStatus();
}

}  // namespace tributary
