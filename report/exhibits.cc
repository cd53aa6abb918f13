#include "report/exhibits.h"

#include <algorithm>
#include <map>
#include <utility>

#include "report/statistics.h"

namespace tributary::report {
namespace {

std::string NameOf(const std::string& path) { return path.empty() ? "result" : path; }

// A program may return any keys, so what only looks like a statistic is shown as plain tables.
void ExtractStatistic(Json& value, const std::string& path, Record& record) {
  std::optional<Exhibit> exhibit;
  try {
    exhibit = ExhibitOfStatistic(value);
  } catch (const Json::exception&) {
    return;
  }
  if (!exhibit) return;
  exhibit->path = NameOf(path);
  record.exhibits.push_back(*std::move(exhibit));
  if (IsForest(value)) record.forests[NameOf(path)] = value.dump();
  Json rest = Json::object();
  for (const auto& [key, part] : value.items()) {
    if (!part.is_array() && key != "variables") rest[key] = part;
  }
  value = std::move(rest);
}

// Each metric of a cross evaluation has a row for each client's model, and a column for its rows.
void ExtractMatrices(Json& value, const std::string& path, const Json& clients, Record& record) {
  const auto has_all = [&](const Json& list) {
    return list.is_array() && !list.empty() && list.size() == clients.size();
  };
  Json rest = Json::object();
  for (const auto& [key, matrix] : value.items()) {
    if (!has_all(matrix) || !std::ranges::all_of(matrix, has_all)) {
      rest[key] = matrix;
      continue;
    }
    Table table{{"model of"}};
    for (size_t row = 0; row < clients.size(); ++row) {
      table.header.push_back("on " + Shown(clients[row]));
      table.rows.emplace_back().emplace_back(Shown(clients[row]));
      for (const Json& cell : matrix[row]) table.rows.back().push_back(CellOf(cell));
    }
    record.exhibits.push_back({.path = Below(path, key), .table = std::move(table)});
  }
  value = std::move(rest);
}

void ExtractTables(Json& value, const std::string& path, const Json& clients, Record& record) {
  std::map<size_t, std::vector<std::string>> lists;
  for (const auto& [key, part] : value.items()) {
    if (part.is_array() && !part.empty()) lists[part.size()].push_back(key);
  }
  int tables = 0;
  for (const auto& [length, keys] : lists) {
    const bool is_by_client = path.ends_with("by_client") && length == clients.size();
    if (keys.size() < 2 && !is_by_client) continue;
    Table table{keys, std::vector<std::vector<Cell>>(length)};
    if (is_by_client) table.header.insert(table.header.begin(), "client");
    for (size_t row = 0; row < length; ++row) {
      if (is_by_client) table.rows[row].emplace_back(Shown(clients[row]));
      for (const std::string& key : keys) table.rows[row].push_back(CellOf(value[key][row]));
    }
    // Each table needs a path of its own, by which it can be exported.
    const std::string name = tables++ == 0 ? NameOf(path) : Below(path, keys[0]);
    record.exhibits.push_back({.path = name, .table = std::move(table)});
    for (const std::string& key : keys) value.erase(key);
  }
}

}  // namespace

void ExtractExhibits(Json& value, const std::string& path, const Json& clients, Record& record) {
  const bool is_tuple = value.is_array() && value.size() <= kMostListed && path.empty();
  if (!value.is_object() && !is_tuple) return;
  if (value.is_object()) ExtractStatistic(value, path, record);
  if (value.is_object() && path.ends_with("cross")) ExtractMatrices(value, path, clients, record);
  for (const auto& [key, part] : value.items())
    ExtractExhibits(part, Below(path, key), clients, record);
  if (value.is_object()) ExtractTables(value, path, clients, record);
}

}  // namespace tributary::report
