#include "report/page.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "report/experiment.h"

namespace tributary::report {
namespace {

constexpr size_t kMostCharts = 200;
constexpr size_t kMostRows = 200;
constexpr size_t kLongestCell = 2000;

constexpr std::string_view kTitleEnd = " - Tributary</title></head><body>\n";
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --faint: #8884; --muted: #777 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1320px; margin: 0 auto; padding: 16px 24px 48px }
h1 { font-size: 24px; overflow-wrap: anywhere }
h2 { font-size: 18px; margin: 32px 0 10px; padding-bottom: 4px; border-bottom: 1px solid var(--faint) }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(360px, 100%), 1fr)); gap: 16px 24px }
figure { margin: 0; break-inside: avoid; display: grid; align-content: space-between }
figcaption { overflow-wrap: anywhere }
figcaption span, .note { color: var(--muted); font-size: 13px }
svg text { font-size: 11px; fill: var(--muted) }
.exhibit { max-width: 100%; display: block; margin-bottom: 12px }
.exhibit text { fill: CanvasText }
.grid { stroke: var(--faint) }
.swatch { width: 22px; margin-right: 6px; vertical-align: middle }
.legend { position: sticky; top: 0; background: Canvas; padding: 6px 0; overflow-wrap: anywhere }
.legend span { margin-right: 20px }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: 3px 24px 3px 0; border-bottom: 1px solid var(--faint) }
tbody th { font-weight: normal; color: var(--muted) }
td { overflow-wrap: anywhere; min-width: 5em; white-space: pre-wrap }
</style>
)";

using Records = std::vector<Record>;
using Experiments = std::vector<Experiment>;

template <typename Map>
const Map::mapped_type* Find(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

// A table may be pasted into a spreadsheet.
std::string Text(std::string_view text) { return Escaped(AsSpreadsheetText(text)); }

// Each once, in the order of the runs.
template <typename Names>
std::vector<std::string> Union(const Records& records, const Names& names_of) {
  std::vector<std::string> all;
  std::set<std::string> seen;
  for (const Record& record : records) {
    for (const std::string& name : names_of(record)) {
      if (seen.insert(name).second) all.push_back(name);
    }
  }
  return all;
}

std::vector<Point> Marks(const Record& record, const std::vector<Spread>& spreads, int mark,
                         Across across) {
  std::vector<Point> points;
  points.reserve(spreads.size());
  for (const auto& [round, marks] : spreads)
    points.push_back({PlaceOf({round, record.costs.at(round)}, across), marks[mark]});
  return points;
}

Chart SpreadChart(const Experiments& experiments, const std::string& path, Across across) {
  Chart chart{.title = path, .caption = "median, middle half and range", .across = across};
  for (size_t i = 0; i < experiments.size(); ++i) {
    for (const Record* const run : experiments[i].runs) {
      const auto* const spreads = Find(run->spreads, path);
      if (spreads == nullptr) continue;
      const auto marks = [&](int mark) { return Marks(*run, *spreads, mark, across); };
      chart.series.push_back({i, marks(2), {{marks(0), marks(4)}, {marks(1), marks(3)}}});
    }
  }
  return chart;
}

std::string Section(std::string_view heading, const std::vector<Chart>& charts,
                    std::string_view note = "") {
  if (charts.empty()) return "";
  std::string html = absl::StrCat("<h2>", heading, "</h2>\n");
  if (!note.empty()) absl::StrAppend(&html, "<p class=\"note\">", note, "</p>\n");
  html += "<div class=\"charts\">\n";
  for (size_t i = 0; i < std::min(charts.size(), kMostCharts); ++i) html += Draw(charts[i]);
  html += "</div>\n";
  if (charts.size() > kMostCharts)
    absl::StrAppend(&html, "<p class=\"note\">metrics.jsonl has ", charts.size() - kMostCharts,
                    " more.</p>\n");
  return html;
}

std::string Charts(const Records& records, const Experiments& experiments, Across across) {
  std::vector<Chart> evaluation, training, spread, privacy, cost;
  const std::vector<std::string> paths =
      Union(records, [](const Record& record) { return record.paths; });
  for (const std::string& path : paths) {
    if (Chart chart = SpreadChart(experiments, path, across); !chart.series.empty())
      spread.push_back(std::move(chart));
    if (path.ends_with(kDeviation) &&
        std::ranges::count(paths, absl::StripSuffix(path, kDeviation)) > 0)
      continue;
    if (Chart chart = CurveChart(experiments, path, across); !chart.series.empty())
      (path.starts_with("evaluation") ? evaluation
       : path.starts_with("metrics")  ? training
       : path.starts_with("privacy")  ? privacy
                                      : cost)
          .push_back(std::move(chart));
  }
  return Section("Evaluation", evaluation) + Section("Training", training) +
         Section("Privacy spent", privacy, "By all rounds so far.") +
         Section("Spread across clients", spread,
                 "Of each metric that is a list, as one with a value for each client is.") +
         Section("Time and bytes a round", cost, "Without evaluation.");
}

std::string Compare(std::string_view heading, const Records& records,
                    const Experiments& experiments, Record::Facts Record::* facts) {
  const std::vector<std::string> names =
      Union(records, [facts](const Record& record) { return record.*facts | std::views::keys; });
  if (names.empty()) return "";
  std::string html = absl::StrCat("<h2>", heading, "</h2>\n<div class=\"table\"><table>\n");
  std::vector<std::map<std::string, std::string>> columns;
  std::string header;
  for (size_t i = 0; i < experiments.size(); ++i) {
    for (const Record* const run : experiments[i].runs) {
      absl::StrAppend(&header, "<th>", Swatch(i), Text(run->name), "</th>");
      columns.emplace_back((run->*facts).begin(), (run->*facts).end());
    }
  }
  if (records.size() > 1) absl::StrAppend(&html, "<thead><tr><td></td>", header, "</tr></thead>\n");
  html += "<tbody>\n";
  for (const std::string& name : names) {
    absl::StrAppend(&html, "<tr><th>", Text(name), "</th>");
    for (auto& column : columns) absl::StrAppend(&html, "<td>", Text(column[name]), "</td>");
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string Rows(const Table& table) {
  std::string html = "<div class=\"table\"><table><thead><tr>";
  for (const std::string& name : table.header) absl::StrAppend(&html, "<th>", Text(name), "</th>");
  html += "</tr>\n</thead><tbody>\n";
  for (const std::vector<Cell>& row : table.rows | std::views::take(kMostRows)) {
    html += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string text = Shown(row[i], table.header[i]);
      absl::StrAppend(&html, "<td>", Text(text.substr(0, kLongestCell)),
                      text.size() > kLongestCell ? "…" : "", "</td>");
    }
    html += "</tr>\n";
  }
  html += "</tbody></table></div>\n";
  if (table.rows.size() > kMostRows)
    absl::StrAppend(&html, "<p class=\"note\">metrics.jsonl has ", table.rows.size() - kMostRows,
                    " more, and so has the table's export as CSV.</p>\n");
  return html;
}

std::string Exhibits(const Records& records) {
  std::string html;
  for (const Record& record : records) {
    for (const Exhibit& exhibit : record.exhibits) {
      const std::string name = exhibit.path == "result" ? "Result" : exhibit.path;
      absl::StrAppend(&html, "<h2>", Text(records.size() > 1 ? record.name + ": " + name : name),
                      "</h2>\n");
      if (!exhibit.caption.empty())
        absl::StrAppend(&html, "<p class=\"note\">", Escaped(exhibit.caption), "</p>\n");
      if (const std::optional<Drawing>& drawing = exhibit.drawing) {
        absl::StrAppendFormat(
            &html,
            R"(<svg class="exhibit" viewBox="0 0 %d %d" width="%d" role="img" aria-label="%s">%s</svg>)",
            drawing->width, drawing->height + 6, drawing->width * 4 / 3, Escaped(name),
            drawing->elements);
      }
      html += Rows(exhibit.summary ? *exhibit.summary : exhibit.table);
    }
  }
  return html;
}

}  // namespace

std::string RenderPage(const Records& records, Across across) {
  const Experiments experiments = GroupBySeed(records);
  const std::string title =
      records.size() == 1 ? Text(records[0].name) : absl::StrCat(records.size(), " runs");
  std::string html = absl::StrCat(kHead, "<title>", title, kTitleEnd, "<h1>", title, "</h1>\n");
  if (records.size() > 1) {
    html += "<div class=\"legend\">";
    for (size_t i = 0; i < experiments.size(); ++i)
      absl::StrAppend(&html, "<span>", Swatch(i), Text(experiments[i].name), "</span> ");
    html += "</div>\n";
  }
  return absl::StrCat(html, Charts(records, experiments, across), Exhibits(records),
                      Compare("Last result", records, experiments, &Record::last),
                      Compare("Settings", records, experiments, &Record::settings),
                      "</body></html>\n");
}

bool IsPage(const std::filesystem::path& file) {
  const std::string page = ReadFile(file).value_or("");
  return page.starts_with("<!DOCTYPE html>") && absl::StrContains(page, kTitleEnd);
}

}  // namespace tributary::report
