#include "report/table_one.h"

#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tributary::report {
namespace {

// Gives a variable's numbers the decimals that show two digits of its `spread`, and at least one.
std::string Rounded(const Json& value, double spread) {
  const double number = NumberOf(value);
  if (!std::isfinite(number)) return "";
  const int decimals =
      std::isnormal(spread) ? 1 - static_cast<int>(std::floor(std::log10(spread))) : 1;
  return absl::StrFormat("%.*f", std::clamp(decimals, 1, 12), number);
}

class Layout {
 public:
  explicit Layout(const Json& result) : groups_(result["groups"].size()) {
    whole_.header = {"variable", "level", "statistic"};
    printed_.header = {""};
    for (size_t i = 0; i < groups_; ++i) {
      whole_.header.push_back(Shown(result["groups"].at(i)));
      printed_.header.push_back(
          absl::StrCat(whole_.header.back(), " (n = ", Shown(result["rows"].at(i)), ")"));
    }
    printed_.header.emplace_back("missing");
    if (groups_ > 1) {
      whole_.header.insert(whole_.header.end(), {"smd", "p_value", "test"});
      printed_.header.insert(printed_.header.end(), {"SMD", "p", "test"});
    }
    AddNumbers("", "", "rows", result["rows"], Json::object());
    for (const auto& [name, variable] : result["variables"].items()) Add(name, variable);
  }

  Exhibit Finish(std::string caption) && {
    return {
        .caption = std::move(caption), .table = std::move(whole_), .summary = std::move(printed_)};
  }

 private:
  void AddNumbers(const std::string& name, const std::string& level, const std::string& statistic,
                  const Json& values, const Json& variable) {
    std::vector<Cell> row = {name, level, statistic};
    for (size_t i = 0; i < groups_; ++i) row.push_back(CellOf(values.at(i)));
    if (groups_ > 1) {
      row.insert(row.end(),
                 {NumberOf(variable.value("smd", Json())),
                  NumberOf(variable.value("p_value", Json())), variable.value("test", "")});
    }
    whole_.rows.push_back(std::move(row));
  }

  // Only a variable's first line has its test, for which `variable` is not null.
  void AddLine(const std::string& label, absl::FunctionRef<std::string(size_t)> text_of,
               const Json* variable) {
    std::vector<Cell>& row = printed_.rows.emplace_back(1, label);
    for (size_t i = 0; i < groups_; ++i) row.emplace_back(text_of(i));
    if (variable != nullptr) row.push_back(CellOf(variable->at("missing").at(0)));
    if (variable != nullptr && groups_ > 1) {
      row.insert(row.end(),
                 {Rounded(variable->at("smd"), 0.01),
                  FormatPValue(NumberOf(variable->at("p_value"))), Shown(variable->at("test"))});
    }
    row.resize(printed_.header.size(), "");
  }

  void AddCategorical(const std::string& name, const Json& variable) {
    AddLine(name + ", n (%)", [](size_t) { return ""; }, &variable);
    for (size_t level = 0; level < variable["levels"].size(); ++level) {
      const std::string label = Shown(variable["levels"].at(level));
      const Json& counts = variable.at("counts").at(level);
      const Json& percent = variable.at("percent").at(level);
      AddNumbers(name, label, "count", counts, variable);
      AddNumbers(name, label, "percent", percent, variable);
      const auto text = [&](size_t i) {
        return absl::StrCat(Shown(counts[i]), " (", Rounded(percent[i], 1), ")");
      };
      AddLine("    " + label, text, nullptr);
    }
  }

  void Add(const std::string& name, const Json& variable) {
    for (const char* const key : {"mean", "std", "median", "lower_quartile", "upper_quartile"}) {
      if (variable.contains(key)) AddNumbers(name, "", key, variable[key], variable);
    }
    if (variable.contains("levels")) {
      AddCategorical(name, variable);
    } else if (variable.contains("mean")) {
      const double spread = NumberOf(variable.at("std").at(0));
      const auto text = [&](size_t i) {
        return absl::StrCat(Rounded(variable["mean"][i], spread), " (",
                            Rounded(variable["std"][i], spread), ")");
      };
      AddLine(name + ", mean (SD)", text, &variable);
    } else {
      const Json &low = variable.at("lower_quartile"), &high = variable.at("upper_quartile");
      const double spread = NumberOf(high.at(0)) - NumberOf(low.at(0));
      const auto text = [&](size_t i) {
        return absl::StrCat(Rounded(variable.at("median")[i], spread), " [",
                            Rounded(low[i], spread), ", ", Rounded(high[i], spread), "]");
      };
      AddLine(name + ", median [quartiles]", text, &variable);
    }
    AddNumbers(name, "", "missing", variable.at("missing"), variable);
  }

  const size_t groups_;
  Table whole_;
  Table printed_;
};

}  // namespace

Exhibit TableOne(const Json& result) {
  const bool has_all = result.at("missing") == 0;
  return Layout(result).Finish(absl::StrCat(
      "Percentages are of the rows that have a value.",
      has_all
          ? ""
          : absl::StrCat(" Rows without a group are left out: ", Shown(result["missing"]), ".")));
}

}  // namespace tributary::report
