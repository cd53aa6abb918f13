#include "report/statistics.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>

#include "absl/strings/str_cat.h"
#include "report/plots.h"
#include "report/table_one.h"

namespace tributary::report {
namespace {

using Keys = std::initializer_list<const char*>;

bool Has(const Json& result, Keys keys) {
  return std::ranges::all_of(keys, [&](const char* key) { return result.contains(key); });
}

// Returns a list as numbers, and throws unless it has `size` of them.
std::vector<double> Column(const Json& list, size_t size) {
  std::vector<double> numbers(size);
  for (size_t i = 0; i < size; ++i) numbers[i] = NumberOf(list.at(i));
  return numbers;
}

// Adds a column for each of `keys` that the result has.
void AddColumns(const Json& result, Keys keys, Table& table) {
  for (const char* const key : keys) {
    if (!result.contains(key)) continue;
    table.header.emplace_back(key);
    for (size_t i = 0; i < table.rows.size(); ++i)
      table.rows[i].push_back(CellOf(result[key].at(i)));
  }
}

Table TableOf(const Json& result, Keys keys) {
  Table table;
  table.rows.resize(result.at(*keys.begin()).size());
  AddColumns(result, keys, table);
  return table;
}

std::string RowsUsed(const Json& result) {
  int64_t rows = 0;
  for (const Json& count : result.at("rows")) rows += count.get<int64_t>();
  return absl::StrCat(rows, " rows used, ", Shown(result.at("missing")), " dropped");
}

std::string TermAt(const Json& result, size_t i) {
  return result.contains("terms") ? Shown(result["terms"].at(i)) : absl::StrCat(i);
}

std::string MeasureOf(const Json& result) {
  if (!result.contains("ratios")) return "coefficient";
  const Json family = result.value("family", Json()), link = result.value("link", Json());
  if (family == "cox" || link == "cloglog") return "hazard ratio";
  if (link == "logit") return "odds ratio";
  return family == "poisson"    ? "rate ratio"
         : family == "binomial" ? "risk ratio"
                                : "ratio of means";
}

Exhibit Regression(const Json& result) {
  const size_t size = result["coefficients"].size();
  Exhibit exhibit{.caption = "95% intervals; " + RowsUsed(result), .table = {{"terms"}}};
  for (size_t i = 0; i < size; ++i) exhibit.table.rows.push_back({TermAt(result, i)});
  AddColumns(result,
             {"coefficients", "standard_errors", "p_values", "lower", "upper", "ratios",
              "ratio_lower", "ratio_upper"},
             exhibit.table);
  const bool has_ratios = Has(result, {"ratios", "ratio_lower", "ratio_upper"});
  std::vector<Effect> effects;
  for (size_t i = 0; i < size; ++i) {
    // The intercept compares nothing, and would squeeze the other terms.
    if (TermAt(result, i) == "intercept" && size > 1) continue;
    const auto at = [&](const char* key) { return NumberOf(result[key].at(i)); };
    effects.push_back({TermAt(result, i), at(has_ratios ? "ratios" : "coefficients"),
                       at(has_ratios ? "ratio_lower" : "lower"),
                       at(has_ratios ? "ratio_upper" : "upper"), at("p_values")});
  }
  exhibit.drawing = DrawForest(effects, MeasureOf(result), has_ratios);
  return exhibit;
}

Exhibit Survival(const Json& result) {
  const bool is_grouped = result.contains("groups");
  const Keys columns = {"times",    "at_risk",         "events", "censored",
                        "survival", "standard_errors", "lower",  "upper"};
  Exhibit exhibit{.caption = "Kaplan-Meier estimates with 95% bands; " + RowsUsed(result)};
  Table& summary = exhibit.summary.emplace();
  summary.header = {"group", "rows", "events", "median (95% interval)"};
  std::vector<SurvivalCurve> curves;
  const size_t size = result["times"].size();
  for (size_t i = 0; i < (is_grouped ? result["groups"].size() : 1); ++i) {
    Json own;
    for (const auto& [key, part] : result.items())
      own[key] = is_grouped && part.is_array() && key != "times" ? part.at(i) : part;
    const std::string name = is_grouped ? Shown(own["groups"]) : "all";
    Table table = TableOf(own, columns);
    exhibit.table.header = table.header;
    for (std::vector<Cell>& row : table.rows) {
      if (is_grouped) row.insert(row.begin(), name);
      exhibit.table.rows.push_back(std::move(row));
    }
    const auto column = [&](const char* key) { return Column(own.at(key), size); };
    curves.push_back({name, NumberOf(own.at("rows")), column("at_risk"), column("events"),
                      column("censored"), column("survival"), column("lower"), column("upper")});
    const auto time = [&](const char* key) {
      return std::isnan(NumberOf(own.at(key))) ? "not reached" : Shown(own[key]);
    };
    double events = 0;
    for (const double count : curves.back().events) events += count;
    summary.rows.push_back({name, CellOf(own["rows"]), events,
                            absl::StrCat(time("median"), " (", time("median_lower"), " to ",
                                         time("median_upper"), ")")});
  }
  if (is_grouped) exhibit.table.header.insert(exhibit.table.header.begin(), "groups");
  exhibit.drawing =
      DrawSurvival(Column(result["times"], size), curves, result.value("is_rounded", false));
  return exhibit;
}

Exhibit Roc(const Json& result) {
  const size_t size = result["thresholds"].size();
  const Table summary{
      {"auc", "lower", "upper"},
      {{CellOf(result["auc"]), CellOf(result.at("lower")), CellOf(result.at("upper"))}}};
  return {.caption = absl::StrCat("AUC ",
                                  WithInterval(NumberOf(result["auc"]), NumberOf(result["lower"]),
                                               NumberOf(result["upper"])),
                                  "; ", RowsUsed(result)),
          .table = TableOf(result, {"thresholds", "false_positive_rate", "true_positive_rate"}),
          .summary = summary,
          .drawing = DrawRoc(Column(result["false_positive_rate"], size),
                             Column(result["true_positive_rate"], size))};
}

Table BinsOf(const Json& edges, size_t size) {
  Table table{{"from", "to"}};
  for (size_t i = 0; i < size; ++i)
    table.rows.push_back({CellOf(edges.at(i)), CellOf(edges.at(i + 1))});
  return table;
}

Exhibit Calibration(const Json& result) {
  const size_t size = result["predicted"].size();
  Table table = BinsOf(result["edges"], size);
  AddColumns(result, {"count", "predicted", "observed", "lower", "upper"}, table);
  const auto column = [&](const char* key) { return Column(result.at(key), size); };
  return {.caption = "Calibration with 95% intervals; " + RowsUsed(result),
          .table = std::move(table),
          .drawing = DrawCalibration(column("predicted"), column("observed"), column("lower"),
                                     column("upper"))};
}

Exhibit Histogram(const Json& result) {
  const size_t size = result["counts"].size();
  Table table = BinsOf(result["edges"], size);
  AddColumns(result, {"counts"}, table);
  return {
      .table = std::move(table),
      .drawing = DrawHistogram(Column(result["edges"], size + 1), Column(result["counts"], size))};
}

Exhibit CrossTable(const Json& result) {
  Table table{{"levels"}};
  for (const Json& group : result["groups"]) table.header.push_back(Shown(group));
  for (size_t i = 0; i < result["levels"].size(); ++i) {
    std::vector<Cell>& row = table.rows.emplace_back(1, Shown(result["levels"].at(i)));
    for (size_t j = 0; j < result["groups"].size(); ++j)
      row.push_back(CellOf(result["counts"].at(i).at(j)));
  }
  return {.caption = absl::StrCat("Pearson's test: p ", FormatPValue(NumberOf(result["p_value"]))),
          .table = std::move(table)};
}

// A test has a row for each group, which repeats the test's own numbers.
Exhibit Test(const Json& result) {
  Table table = TableOf(result, {"groups", "rows", "mean", "std", "observed", "expected"});
  for (const char* const key : {"difference", "lower", "upper", "statistic", "df", "p_value"}) {
    if (!result.contains(key)) continue;
    table.header.emplace_back(key);
    for (std::vector<Cell>& row : table.rows) row.push_back(CellOf(result[key]));
  }
  return {.table = std::move(table)};
}

Exhibit Forest(const Json& result) {
  std::map<size_t, std::pair<int64_t, double>> uses;
  for (size_t tree = 0; tree < result["feature"].size(); ++tree) {
    const Json& features = result["feature"].at(tree);
    for (size_t node = 0; node < features.size(); ++node) {
      if (features.at(node).get<int64_t>() < 0) continue;
      auto& [splits, gain] = uses[features[node].get<size_t>()];
      ++splits;
      gain += NumberOf(result["gain"].at(tree).at(node));
    }
  }
  Table table{{"terms", "splits", "gain"}};
  for (const auto& [feature, use] : uses)
    table.rows.push_back({TermAt(result, feature), use.first, use.second});
  return {.caption = absl::StrCat(result["feature"].size(), " trees; ", RowsUsed(result)),
          .table = std::move(table)};
}

}  // namespace

bool IsForest(const Json& result) {
  return Has(result, {"objective", "base", "columns", "feature", "threshold", "missing_left",
                      "value", "gain", "cover"});
}

std::optional<Exhibit> ExhibitOfStatistic(const Json& result) {
  const auto is = [&](Keys keys) { return Has(result, keys); };
  if (is({"coefficients", "standard_errors", "p_values", "lower", "upper"}))
    return Regression(result);
  if (is({"times", "at_risk", "survival", "lower", "upper"})) return Survival(result);
  if (is({"thresholds", "false_positive_rate", "true_positive_rate", "auc"})) return Roc(result);
  if (is({"edges", "predicted", "observed", "brier"})) return Calibration(result);
  if (is({"edges", "counts"}) && result.size() == 2) return Histogram(result);
  if (is({"levels", "groups", "counts", "p_value"})) return CrossTable(result);
  if (is({"groups", "rows", "statistic", "df", "p_value"})) return Test(result);
  if (is({"groups", "rows", "variables"})) return TableOne(result);
  if (IsForest(result)) return Forest(result);
  return std::nullopt;
}

}  // namespace tributary::report
