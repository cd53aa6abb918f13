#include "compiler/disclosure/summary.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/escaping.h"
#include "base/spelling.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/cells.h"
#include "compiler/ir/group_totals.h"

namespace tributary::ir {
namespace {

constexpr size_t kLongestName = 60;

std::string Untrusted(std::string_view text) {
  return absl::StrCat(
      WithoutControls(absl::StrReplaceAll(text.substr(0, kLongestName), {{"`", "'"}}), ""),
      text.size() > kLongestName ? "..." : "");
}

std::string Quoted(std::string_view name) { return absl::StrCat("`", Untrusted(name), "`"); }

std::string Listed(std::vector<std::string> items) {
  if (items.size() < 2) return absl::StrJoin(items, "");
  const std::string last = items.back();
  items.pop_back();
  return absl::StrCat(absl::StrJoin(items, ", "), " and ", last);
}

// Lists the columns of `wanted` that `said` lacks.
std::string Columns(const Releases& all, const NumberSet& wanted, const NumberSet& said = {}) {
  std::vector<std::string> names;
  for (const int column : wanted.ToVector()) {
    const std::string name = Quoted(all.columns[column].name);
    if (!said.Has(column) && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return Listed(std::move(names));
}

std::string Datasets(const Releases& all, const NumberSet& datasets) {
  std::vector<std::string> names;
  for (const int dataset : datasets.ToVector()) names.push_back(Quoted(all.datasets[dataset]));
  return Listed(std::move(names));
}

std::string Subject(const Releases& all, const Exposure& x) {
  const std::string columns = Columns(all, x.columns);
  const std::string computed = x.is_computed ? "a value computed from " : "";
  if (x.IsRowLevel() && x.row_axes != 0) return absl::StrCat(computed, columns, " for EVERY ROW");
  if (x.IsRowLevel()) return absl::StrCat(computed, columns, " of a SINGLE ROW");
  if (!x.keys.empty()) {
    return absl::StrCat(
        "a count", columns.empty() ? "" : absl::StrCat(" and the mean and spread of ", columns),
        " for each distinct ", x.has_computed_keys ? "value computed from " : "",
        Columns(all, x.keys));
  }
  if (columns.empty()) return "the number of rows";
  if (!x.has_values) return "counts of rows, by " + columns;
  return absl::StrCat("totals over the rows, computed from ", columns,
                      x.bins.empty() ? "" : ", and split up by ", Columns(all, x.bins));
}

std::string Protection(const Release& release) {
  const std::string to =
      release.party.empty() ? "the server" : "the party " + Quoted(release.party);
  switch (release.exposure.cover) {
    case Cover::kNoisy:
      return absl::StrCat(
          "to ", to,
          ", with noise added at the site; only a privacy budget makes sure that it is enough");
    case Cover::kMasked:
      return "in a secure sum, so the server sees only the total of all sites";
    case Cover::kSecret:
      return absl::StrCat("revealed to ", to, ", after computing on secret shares");
    case Cover::kGrouped:
      return absl::StrCat("to ", to, ", with each group's totals in the clear");
    default:
      return absl::StrCat("to ", to, ", in the clear",
                          release.shows_each_client ? ", for each of the site's clients" : "");
  }
}

std::string When(const Entry& entry) {
  if (entry.name() == kStep) return " in each round";
  if (entry.name() == kEvaluate) return " in each evaluation";
  return entry.name() == kInitialize ? " before the first round" : "";
}

// A site whose clients are cut into several subrounds sends this much for each.
std::string Amount(const Release& line) {
  const std::string when = When(*line.entry);
  if (line.size) return absl::StrCat(Count(*line.size, "number"), when.empty() ? " in all" : when);
  return "a list that grows with the data" + when;
}

std::string Where(const Location& location) {
  if (!location.known()) return "";
  const SourceLine& line = *location.InProgram().line;
  const std::string_view file = std::string_view(line.file).substr(line.file.rfind('/') + 1);
  return absl::StrCat(" (", Untrusted(file), ", line ", line.number, ")");
}

// Joins the arrays that one line of the program releases in one way, in any stage.
std::vector<Release> ByLine(const Releases& all) {
  std::vector<Release> lines;
  std::map<std::tuple<std::string, std::string, std::vector<int>, int>, size_t> positions;
  for (const Release& release : all.releases) {
    const Exposure& x = release.exposure;
    const int level = x.IsRowLevel() ? 1 + (x.row_axes != 0) : 0;
    const auto [known, is_new] = positions.try_emplace(
        {Where(release.location) + Datasets(all, x.datasets) + When(*release.entry),
         Protection(release), x.keys.ToVector(), level},
        lines.size());
    Release& line = is_new ? lines.emplace_back(release) : lines[known->second];
    if (!is_new)
      line.size =
          line.size && release.size ? std::optional(*line.size + *release.size) : std::nullopt;
    line.exposure.Join(x);
    if (level == 0)
      std::tie(line.exposure.row_axes, line.exposure.pick) = std::tuple(0, Pick::kNone);
  }
  return lines;
}

// What the intrinsics that count add to the words.
std::vector<std::string> Remarks(const Releases& all) {
  std::vector<std::string> remarks;
  for (const CountedCall& counted : all.counted) {
    const Expr& argument = ArgumentOf(counted.call);
    std::string remark;
    if (CalledIntrinsic(counted.call) == IntrinsicId::kCells) {
      if (!KindOfCells(argument).is_row_level) continue;
      remark = absl::StrCat(KindOfCells(argument).subject, " shows the value of a SINGLE ROW");
    } else {
      if (MinCountOf(argument) < 2) continue;
      remark =
          absl::StrCat("groups of fewer than ", MinCountOf(argument), " rows stay at the site");
    }
    remark += Where(counted.call.location());
    if (std::ranges::count(remarks, remark) == 0) remarks.push_back(std::move(remark));
  }
  return remarks;
}

}  // namespace

std::string InWords(const Releases& all, const Exposure& exposure) {
  NumberSet said = exposure.columns;
  said.Add(exposure.keys);
  const std::string filters = Columns(all, exposure.filters, said);
  return absl::StrCat(Subject(all, exposure), filters.empty() ? "" : ", in rows chosen by ",
                      filters);
}

std::string Summarize(const Releases& all) {
  std::string text;
  for (int dataset = 0; dataset < std::ssize(all.datasets); ++dataset) {
    NumberSet columns;
    for (int i = 0; i < std::ssize(all.columns); ++i) {
      if (all.columns[i].dataset == dataset) columns.Add(i);
    }
    absl::StrAppend(&text, "It reads the dataset ", Quoted(all.datasets[dataset]), ": ",
                    Columns(all, columns), ".\n");
  }
  if (all.releases.empty()) return text + "Nothing that is computed from rows leaves a site.\n";
  text += "What leaves a site:\n";
  for (const Release& line : ByLine(all)) {
    const bool names_dataset = all.datasets.size() > 1;
    absl::StrAppend(&text, "  - ",
                    names_dataset ? "of " + Datasets(all, line.exposure.datasets) + ": " : "",
                    InWords(all, line.exposure), Where(line.location), "\n      ", Amount(line),
                    ", ", Protection(line), "\n");
  }
  for (const std::string& remark : Remarks(all)) absl::StrAppend(&text, "  Note: ", remark, "\n");
  return text;
}

}  // namespace tributary::ir
