#include <algorithm>
#include <filesystem>
#include <memory>
#include <ranges>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/escaping.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/cli/text_table.h"
#include "data/catalog.h"
#include "data/files/utf8.h"
#include "nlohmann/json.hpp"

namespace tributary {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostClientsListed = 30;

struct Flags {
  std::vector<std::string> data;
  std::string partition;
  bool as_json = false;
};

std::vector<int64_t> SortedSizes(const Survey& survey) {
  std::vector<int64_t> sizes;
  sizes.reserve(survey.clients.size());
  for (const Survey::Client& client : survey.clients) sizes.push_back(client.rows);
  std::ranges::sort(sizes);
  return sizes;
}

int64_t RowsOf(const Survey& survey) {
  int64_t rows = 0;
  for (const Survey::Client& client : survey.clients) rows += client.rows;
  return rows;
}

std::string Summary(const Survey::Values& values) {
  if (values.levels.empty())
    return values.least.empty() ? "" : absl::StrCat(values.least, " to ", values.greatest);
  return absl::StrJoin(values.levels, ", ", [](std::string* out, const auto& level) {
    const bool needs_quotes = level.first.find_first_of(" ,\t") != std::string::npos;
    absl::StrAppend(out, needs_quotes ? Quoted(level.first) : level.first, " (", level.second, ")");
  });
}

std::string ColumnsAsText(const Survey& survey) {
  std::vector<std::vector<std::string>> lines = {
      {"column", "holds", RowsOf(survey) == survey.rows_read ? "missing" : "missing in its files",
       "values"}};
  std::string notes;
  for (const Survey::Column& column : survey.columns) {
    lines.push_back(
        {column.name, column.holds, absl::StrCat(column.all.missing), Summary(column.all)});
    for (const Survey::Values& values : column.by_file) {
      if (column.by_file.size() > kMostClientsListed) break;
      lines.push_back({"  " + values.file, "", absl::StrCat(values.missing), Summary(values)});
    }
    for (const std::vector<std::string>& levels :
         column.alike | std::views::take(kMostClientsListed)) {
      const auto quote = [](std::string* out, const std::string& level) { *out += Quoted(level); };
      absl::StrAppend(&notes, "note: in ", Quoted(column.name), ", ",
                      absl::StrJoin(levels, " and ", quote),
                      " differ only in case or spaces; 'recode' can join them\n");
    }
  }
  return absl::StrCat(TextTable(lines), notes.empty() ? "" : "\n", notes);
}

std::string AsText(const std::string& name, const Survey& survey) {
  const int64_t rows = RowsOf(survey);
  std::string text =
      absl::StrCat(WithoutControls(name, ""), ": ", Count(std::ssize(survey.clients), "client"),
                   ", ", Count(rows, "row"));
  if (rows != survey.rows_read)
    absl::StrAppend(&text, " of the ", survey.rows_read, " in its files");
  if (survey.rows_dropped > 0)
    absl::StrAppend(&text, "; ", survey.rows_dropped, " dropped for a missing value");

  std::vector<std::vector<std::string>> clients = {{"client", "rows"}};
  for (const Survey::Client& client :
       std::span(survey.clients).first(std::min(survey.clients.size(), kMostClientsListed)))
    clients.push_back({client.name, absl::StrCat(client.rows)});
  absl::StrAppend(&text, "\n\n", TextTable(clients));
  if (const std::vector<int64_t> sizes = SortedSizes(survey); sizes.size() > kMostClientsListed) {
    absl::StrAppend(&text, "  and ", sizes.size() - kMostClientsListed, " more; all have from ",
                    sizes.front(), " to ", sizes.back(), " rows, with a median of ",
                    sizes[sizes.size() / 2], "\n");
  }
  return absl::StrCat(text, "\n", ColumnsAsText(survey), "\n");
}

Json WithValues(Json column, const Survey::Values& values) {
  column["missing"] = values.missing;
  if (!values.least.empty()) column["range"] = Json::array({values.least, values.greatest});
  for (const auto& [level, count] : values.levels) column["levels"][level] = count;
  return column;
}

std::string AsJson(const std::string& name, const Survey& survey) {
  Json line = {{"dataset", name},
               {"rows", RowsOf(survey)},
               {"rows_read", survey.rows_read},
               {"rows_dropped", survey.rows_dropped},
               {"clients", Json::array()},
               {"columns", Json::array()}};
  for (const auto& [client, rows] : survey.clients)
    line["clients"].push_back({{"name", client}, {"rows", rows}});
  for (const Survey::Column& column : survey.columns) {
    Json& own = line["columns"].emplace_back(
        WithValues({{"name", column.name}, {"holds", column.holds}}, column.all));
    for (const Survey::Values& values : column.by_file)
      own["files"].push_back(WithValues({{"name", values.file}}, values));
    if (!column.alike.empty()) own["alike"] = column.alike;
  }
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

absl::Status Show(const Flags& flags) {
  std::vector<std::string> data = flags.data;
  for (std::string& path : data) {
    if (!absl::EndsWithIgnoreCase(path, ".toml") && !absl::StrContains(path, '='))
      path =
          absl::StrCat((std::filesystem::path(path) / "").parent_path().stem().string(), "=", path);
  }
  TRIB_ASSIGN_OR_RETURN(const Catalog catalog, Catalog::FromFlags(data, flags.partition));
  for (const std::string& name : catalog.names()) {
    TRIB_ASSIGN_OR_RETURN(const Survey survey, catalog.Inspect(name));
    TRIB_RETURN_IF_ERROR(WriteOutput(flags.as_json ? AsJson(name, survey) : AsText(name, survey)));
  }
  return absl::OkStatus();
}

}  // namespace

void AddDataCommand(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const command = AddCommand(
      app, "data", "Show each dataset's clients, rows, levels, ranges and missing values",
      "trib data visits=visits.csv --partition column:hospital");
  command->add_option("DATA", flags->data, "As for --data, or just a table or a folder of them")
      ->type_name("FILE.toml|NAME=PATH")
      ->required();
  command->add_option("--partition", flags->partition, "Divides each NAME=PATH")->type_name("RULE");
  command->add_flag("--json", flags->as_json, "Print a line of JSON for each, with every client");
  commands[command] = [flags] { return Show(*flags); };
}

}  // namespace tributary
