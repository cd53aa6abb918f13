#include "report/record.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "report/exhibits.h"
#include "report/json_values.h"
#include "runtime/store/run_files.h"

namespace tributary::report {
namespace {

constexpr int kMaxDepth = 100;
constexpr const char* kEpsilon = "privacy.epsilon";

Json ParseJson(std::string_view text) {
  bool is_too_deep = false;
  Json parsed = Json::parse(
      text,
      [&](int depth, Json::parse_event_t, Json&) { return !(is_too_deep |= depth > kMaxDepth); },
      false);
  return is_too_deep ? Json(Json::value_t::discarded) : std::move(parsed);
}

Spread SpreadOf(double round, std::vector<double> values) {
  std::ranges::sort(values);
  Spread spread{round};
  for (int i = 0; i < 5; ++i) {
    const double place = static_cast<double>(values.size() - 1) * i / 4;
    const auto below = static_cast<size_t>(place);
    spread.marks[i] = std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                                std::fmod(place, 1));
  }
  return spread;
}

void AddMetrics(const Json& value, const std::string& path, double round, Record& record) {
  const bool is_new = !record.curves.contains(path) && !record.spreads.contains(path);
  if (IsNumber(value)) {
    record.curves[path].push_back({round, value.is_number() ? value.get<double>() : NAN});
  } else if (value.is_array() && std::ranges::all_of(value, IsNumber)) {
    std::vector<double> finite;
    for (const Json& item : value) {
      if (item.is_number()) finite.push_back(item.get<double>());
    }
    if (finite.empty()) return;
    record.spreads[path].push_back(SpreadOf(round, std::move(finite)));
  } else if (value.is_array() && std::ranges::all_of(value, &Json::is_object)) {
    // A struct for each client.
    Json columns;
    for (const Json& item : value) {
      for (const auto& [key, part] : item.items()) columns[key].push_back(part);
    }
    return AddMetrics(columns, path, round, record);
  } else {
    if (!value.is_structured() || (value.is_array() && value.size() > kMostListed)) return;
    for (const auto& [key, part] : value.items()) AddMetrics(part, Below(path, key), round, record);
    return;
  }
  if (is_new) record.paths.push_back(path);
}

void AddFacts(const Json& value, const std::string& path, Record::Facts& facts) {
  if (!value.is_object()) {
    const std::string text = value.is_number() ? Shown(CellOf(value), path) : Shown(value);
    return facts.push_back({path.empty() ? "result" : path, text});
  }
  for (const auto& [key, part] : value.items()) AddFacts(part, Below(path, key), facts);
}

void AddLast(Json line, Record& record) {
  if (!line.contains("round")) ExtractExhibits(line, "", Json::array(), record);
  for (const auto& [part, names] : {std::pair{"evaluation", "evaluated"}, {"metrics", "cohort"}}) {
    if (!line.contains("round") || !line.contains(part)) continue;
    const Json clients = line.value(names, Json());
    ExtractExhibits(line[part], part, clients.is_array() ? clients : Json::array(), record);
    line.erase(names);
  }
  AddFacts(line, "", record.last);
}

// A subround has as many clients as its slice happens to hold, so the totals over subrounds
// are drawn only for a line that has nothing better.
Json DrawnBytes(Json bytes) {
  if (!bytes.contains("each_client")) return bytes;
  bytes.erase("to_clients");
  bytes.erase("from_clients");
  return bytes;
}

double NumberAt(const Json& line, const char* pointer) {
  const Json::json_pointer place(pointer);
  return line.contains(place) && line[place].is_number() ? line[place].get<double>() : 0;
}

void AddCost(const Json& line, Record& record) {
  Cost cost = record.costs.empty() ? Cost() : record.costs.rbegin()->second;
  cost.seconds += NumberAt(line, "/seconds");
  cost.simulated_time = line.contains("simulated_time") ? NumberAt(line, "/simulated_time") : NAN;
  cost.bytes += line.contains(Json::json_pointer("/bytes/each_client"))
                    ? NumberAt(line, "/clients") * (NumberAt(line, "/bytes/each_client/down") +
                                                    NumberAt(line, "/bytes/each_client/up"))
                    : NumberAt(line, "/bytes/to_clients") + NumberAt(line, "/bytes/from_clients");
  record.costs[NumberAt(line, "/round")] = cost;
}

// Counts, for each site, the results that cover it and those that are without it.
class SiteTally {
 public:
  void AddRound(const Json& line) {
    for (size_t column = 0; column < kKeys.size(); ++column) {
      const auto sites = line.find(kKeys[column]);
      if (sites == line.end()) continue;
      for (const Json& site : *sites) ++counts_[Shown(site)][column];
    }
  }

  void AddTable(bool is_of_main, Record& record) const {
    if (counts_.empty()) return;
    Table& table = record.exhibits.emplace_back("Sites").table;
    table.header = {"site", "took part"};
    if (!is_of_main) {
      table.header = {"site", "rounds", "absent from rounds", "evaluations",
                      "absent from evaluations"};
    }
    for (const auto& [site, counts] : counts_) {
      std::vector<Cell>& row = table.rows.emplace_back(1, site);
      if (is_of_main) {
        row.emplace_back(counts[0] > 0 ? "yes" : "no, absent");
      } else {
        for (const int64_t count : counts) row.emplace_back(count);
      }
    }
  }

 private:
  static constexpr std::array kKeys = {"sites", "absent", "evaluation_sites",
                                       "absent_from_evaluation"};

  std::map<std::string, std::array<int64_t, kKeys.size()>> counts_;
};

}  // namespace

absl::StatusOr<RunTexts> RunTexts::Read(const std::filesystem::path& folder) {
  if (!FileExists(folder / run_files::kLines))
    return Refused(folder.string(), " has no ", run_files::kLines, "; name the ", Option("out"),
                   " folder of a run");
  TRIB_ASSIGN_OR_RETURN(std::string lines, ReadFile(folder / run_files::kLines));
  return RunTexts{std::move(lines), ReadFile(folder / run_files::kSettings).value_or(""),
                  ReadFile(folder / run_files::kSites).value_or("")};
}

absl::StatusOr<Record> Record::Read(const std::filesystem::path& folder) {
  TRIB_ASSIGN_OR_RETURN(const RunTexts texts, RunTexts::Read(folder));
  return Parse((folder / "").parent_path().string(), texts);
}

absl::StatusOr<Record> Record::Parse(std::string name, const RunTexts& texts) {
  Record record{.name = std::move(name)};
  Json last = Json::object();
  SiteTally sites;
  const Json of_main = ParseJson(texts.sites);
  sites.AddRound(of_main);
  const std::vector<std::string_view> lines = absl::StrSplit(texts.lines, '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    Json line = ParseJson(lines[i]);
    // A run that is under way may be writing its last line.
    if (line.is_discarded() &&
        (i + 1 == lines.size() || absl::StripAsciiWhitespace(lines[i]).empty()))
      continue;
    if (line.is_discarded())
      return Refused(record.name, "/", run_files::kLines, ":", i + 1, ": this line is not JSON");
    last = std::move(line);
    if (!last.is_object() || !last.value("round", Json()).is_number()) continue;
    for (const char* const part : {"evaluation", "metrics", "seconds"}) {
      if (last.contains(part)) AddMetrics(last[part], part, last["round"].get<double>(), record);
    }
    if (last.contains("bytes"))
      AddMetrics(DrawnBytes(last["bytes"]), "bytes", last["round"].get<double>(), record);
    AddCost(last, record);
    if (!of_main.is_object()) sites.AddRound(last);
    if (const Json privacy = last.value("privacy", Json()); privacy.contains("epsilon"))
      AddMetrics(privacy["epsilon"], kEpsilon, last["round"].get<double>(), record);
  }
  // No epsilon holds for such a run, even if its first rounds did not know that.
  if (last.contains("round") && last.contains("released_without_noise")) {
    record.curves.erase(kEpsilon);
    std::erase(record.paths, kEpsilon);
  }
  AddLast(std::move(last), record);
  sites.AddTable(of_main.is_object(), record);
  if (Json settings = ParseJson(texts.settings); settings.is_object()) {
    record.experiment = Shown(settings.value(kExperimentKey, Json("")));
    record.seed = Shown(settings.value("seed", Json("")));
    settings.erase(kExperimentKey);
    AddFacts(settings, "", record.settings);
  }
  return record;
}

}  // namespace tributary::report
