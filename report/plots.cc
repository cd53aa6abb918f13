#include "report/plots.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "report/table.h"

namespace tributary::report {
namespace {

constexpr double kLetterWidth = 6.2;
constexpr double kTop = 10;
constexpr int kLineHeight = 15;
constexpr size_t kMostTicks = 10;

std::string Text(double x, double y, std::string_view text, const char* anchor = "middle") {
  return absl::StrFormat(R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", x, y, anchor,
                         Escaped(text));
}

std::string GridLine(const std::string& path) {
  return absl::StrFormat(R"(<path class="grid" stroke="#ddd" d="%s"/>)", path);
}

std::string DashedLine(const std::string& path) {
  return absl::StrFormat(R"(<path stroke="#888" stroke-dasharray="3 3" d="%s"/>)", path);
}

Axis AxisOver(Numbers values, double least_step = 0) {
  Axis axis;
  for (const double value : values) axis.Cover(value);
  axis.Round(least_step);
  return axis;
}

Axis UnitAxis() { return {0, 1, 0.2}; }

// A rectangle with two axes.
struct Frame {
  double X(double value) const {
    return std::clamp(x.Place(value, left, left + width), left, left + width);
  }
  double Y(double value) const {
    return std::clamp(y.Place(value, bottom(), kTop), kTop, bottom());
  }
  double bottom() const { return kTop + height; }
  std::string At(double across, double up) const {
    return absl::StrFormat("%.1f %.1f", X(across), Y(up));
  }

  Drawing Grid(std::string_view across, std::string_view up, Numbers ticks) const {
    Drawing drawing{static_cast<int>(left + width + 24), static_cast<int>(bottom() + 38)};
    for (const double tick : y.Ticks()) {
      absl::StrAppend(&drawing.elements, GridLine(absl::StrCat("M", At(x.low, tick), "h", width)),
                      Text(left - 6, Y(tick) + 4, FormatNumber(tick), "end"));
    }
    for (const double tick : ticks) {
      absl::StrAppend(&drawing.elements, GridLine(absl::StrCat("M", At(tick, y.low), "v4")),
                      Text(X(tick), bottom() + 16, FormatNumber(tick)));
    }
    absl::StrAppend(&drawing.elements, Text(left + width / 2, bottom() + 31, across),
                    R"svg(<g transform="rotate(-90)">)svg", Text(-kTop - height / 2, left - 48, up),
                    "</g>");
    return drawing;
  }

  double left, width, height;
  Axis x, y;
};

// The corners of a curve. One that would be drawn on the last is left out, which bounds the size of
// a figure by its resolution.
class Corners {
 public:
  explicit Corners(const Frame& frame) : frame_(frame) {}

  void Add(double x, double y) {
    if (!std::isfinite(x) || !std::isfinite(y)) return;
    std::string corner = frame_.At(x, y);
    if (corners_.empty() || corner != corners_.back()) corners_.push_back(std::move(corner));
  }

  // A path that is not new goes on from where another ended.
  std::string Path(bool is_new = true, bool is_backward = false) const {
    std::string path;
    for (size_t i = 0; i < corners_.size(); ++i)
      absl::StrAppend(&path, i == 0 && is_new ? "M" : "L",
                      corners_[is_backward ? corners_.size() - 1 - i : i]);
    return path;
  }

 private:
  const Frame& frame_;
  std::vector<std::string> corners_;
};

Corners Steps(const Frame& frame, Numbers times, Numbers values) {
  Corners corners(frame);
  double level = 1;
  corners.Add(0, level);
  for (size_t i = 0; i < times.size(); ++i) {
    corners.Add(times[i], level);
    corners.Add(times[i], level = values[i]);
  }
  return corners;
}

std::string DrawCurve(const Frame& frame, Numbers times, const SurvivalCurve& curve, size_t line,
                      bool marks_censored) {
  // A group's curve ends with its last row.
  times = times.first(std::ranges::count_if(curve.at_risk, [](double rows) { return rows > 0; }));
  std::string marks, last;
  for (size_t i = 0; i < times.size() && marks_censored; ++i) {
    if (curve.censored[i] == 0 || std::isnan(times[i] + curve.survival[i])) continue;
    const std::string place = frame.At(times[i], curve.survival[i]);
    if (place != std::exchange(last, place)) absl::StrAppend(&marks, "M", place, "m0 -3v6");
  }
  return absl::StrFormat(
      R"(<path d="%s%s" fill="%s" opacity="0.16"/><path d="%s" %s/><path d="%s" stroke="%s"/>)",
      Steps(frame, times, curve.lower).Path(), Steps(frame, times, curve.upper).Path(false, true),
      Colour(line), Steps(frame, times, curve.survival).Path(), Stroke(line), marks, Colour(line));
}

// On a grid, a time's own count has the rows that left since the time before it.
double AtRisk(Numbers times, const SurvivalCurve& curve, double time, bool is_grid) {
  if (time <= 0 || times.empty()) return curve.rows;
  const size_t next = std::ranges::lower_bound(times, time) - times.begin();
  if (next < times.size() && !is_grid) return curve.at_risk[next];
  const size_t last = std::min(next, times.size() - 1);
  return curve.at_risk[last] - curve.events[last] - curve.censored[last];
}

// The numbers 1, 2 and 5 times the powers of ten, or fewer of them on a long axis.
std::vector<double> RatioTicks(const Axis& logs) {
  std::vector<double> ticks;
  const double decades = (logs.high - logs.low) / std::log(10);
  if (decades < 0.7) {
    const std::array ends = {std::exp(logs.low), std::exp(logs.high)};
    ticks = AxisOver(ends).Ticks();
  }
  const int stride = static_cast<int>(decades / 6) + 1;
  for (int power = -300 / stride * stride; decades >= 0.7 && power <= 300; power += stride) {
    for (const int digit : {1, 2, 5}) {
      if (digit == 1 || decades < 2.5) ticks.push_back(digit * std::pow(10, power));
    }
  }
  std::erase_if(ticks, [&](double tick) {
    return tick <= 0 || std::log(tick) < logs.low || std::log(tick) > logs.high;
  });
  return ticks;
}

Drawing DrawSquare(const Frame& frame, std::string_view across, std::string_view up) {
  Drawing drawing = frame.Grid(across, up, frame.x.Ticks());
  drawing.elements += DashedLine(absl::StrCat("M", frame.At(0, 0), "L", frame.At(1, 1)));
  drawing.width = 450;
  return drawing;
}

}  // namespace

std::string WithInterval(double estimate, double lower, double upper) {
  // A narrow interval needs more digits to tell its ends apart.
  const double narrowness = std::log10(std::abs(estimate) / (upper - lower));
  const int digits =
      std::isfinite(narrowness) ? std::clamp(static_cast<int>(narrowness) + 2, 3, 8) : 3;
  const auto text = [digits](double x) {
    return std::abs(x) >= std::pow(10, digits - 1) && std::abs(x) < 1e7
               ? absl::StrFormat("%.0f", x)
               : absl::StrFormat("%#.*g", digits, x);
  };
  return absl::StrCat(text(estimate), " (", text(lower), " to ", text(upper), ")");
}

Drawing DrawForest(std::span<const Effect> effects, const std::string& measure, bool are_ratios) {
  constexpr double kRow = 20, kFirst = 38;
  const auto position = [are_ratios](double value) { return are_ratios ? std::log(value) : value; };
  Frame frame{.width = 240, .height = kFirst - kTop - 10 + kRow * effects.size()};
  frame.x.Cover(0);
  size_t longest_term = 4, longest_numbers = measure.size() + 9;
  for (const Effect& effect : effects) {
    for (const double value : {effect.estimate, effect.lower, effect.upper})
      frame.x.Cover(position(value));
    longest_term = std::max(longest_term, effect.term.size());
    longest_numbers =
        std::max(longest_numbers, WithInterval(effect.estimate, effect.lower, effect.upper).size());
  }
  const double margin = std::max((frame.x.high - frame.x.low) / 20, 1e-6);
  frame.x = {frame.x.low - margin, frame.x.high + margin};
  if (!are_ratios) frame.x.Round(0);
  frame.left = 24 + kLetterWidth * longest_term;
  const double numbers = frame.left + frame.width + 20,
               p = numbers + kLetterWidth * longest_numbers + 8;

  Drawing drawing{static_cast<int>(std::max(p + 60, 450.0)), static_cast<int>(frame.bottom() + 38)};
  std::string& svg = drawing.elements;
  absl::StrAppend(&svg, R"(<g font-weight="bold">)", Text(8, 16, "term", "start"),
                  Text(numbers, 16, measure + " (95% CI)", "start"), Text(p, 16, "p", "start"),
                  "</g>", Text(frame.left + frame.width / 2, frame.bottom() + 31, measure));
  const auto upright = [&](double x) {
    return absl::StrFormat("M%.1f 24V%.1f", frame.X(x), frame.bottom());
  };
  for (const double tick : are_ratios ? RatioTicks(frame.x) : frame.x.Ticks()) {
    absl::StrAppend(&svg, GridLine(upright(position(tick))),
                    Text(frame.X(position(tick)), frame.bottom() + 16, FormatNumber(tick)));
  }
  svg += DashedLine(upright(0));
  double y = kFirst;
  for (const auto& [term, estimate, lower, upper, p_value] : effects) {
    absl::StrAppend(&svg, Text(8, y + 4, term, "start"),
                    Text(numbers, y + 4, WithInterval(estimate, lower, upper), "start"),
                    Text(p, y + 4, FormatPValue(p_value), "start"));
    if (!std::isnan(position(estimate)) && !std::isnan(position(lower)) &&
        !std::isnan(position(upper))) {
      absl::StrAppendFormat(
          &svg,
          R"(<path d="M%.1f %gH%.1f" %s/><rect x="%.1f" y="%g" width="7" height="7" fill="%s"/>)",
          frame.X(position(lower)), y, frame.X(position(upper)), Stroke(0),
          frame.X(position(estimate)) - 3.5, y - 3.5, Colour(0));
    }
    y += kRow;
  }
  return drawing;
}

Drawing DrawSurvival(Numbers times, std::span<const SurvivalCurve> curves, bool is_grid) {
  size_t longest = 0;
  for (const SurvivalCurve& curve : curves) longest = std::max(longest, curve.name.size());
  Frame frame{std::max(66.0, 56 + kLetterWidth * longest), 400, 220, {}, UnitAxis()};
  frame.x.Cover(0);
  for (const double time : times) frame.x.Cover(time);
  frame.x.Round(0);
  std::vector<double> ticks = frame.x.Ticks();
  if (is_grid) {
    ticks = {0};
    const size_t stride = (times.size() + kMostTicks - 1) / kMostTicks;
    const size_t first = std::ranges::upper_bound(times, 0) - times.begin();
    for (size_t i = first + stride - 1; i < times.size(); i += stride) {
      if (times[i] < kLargest) ticks.push_back(times[i]);
    }
  }
  Drawing drawing = frame.Grid("time", "survival", ticks);
  absl::StrAppend(&drawing.elements, R"(<g font-weight="bold">)",
                  Text(8, drawing.height + 8, "Number at risk", "start"), "</g>");
  drawing.height += kLineHeight;
  for (size_t i = 0; i < curves.size(); ++i) {
    drawing.elements += DrawCurve(frame, times, curves[i], i, !is_grid);
    for (const double tick : ticks)
      drawing.elements += Text(frame.X(tick), drawing.height + 10,
                               FormatNumber(AtRisk(times, curves[i], tick, is_grid)));
    AddToLegend(drawing, 8, i, curves[i].name);
  }
  return drawing;
}

Drawing DrawRoc(Numbers false_positives, Numbers true_positives) {
  const Frame frame{66, 260, 260, UnitAxis(), UnitAxis()};
  Drawing drawing = DrawSquare(frame, "1 − specificity", "sensitivity");
  Corners corners(frame);
  for (size_t i = 0; i < false_positives.size(); ++i)
    corners.Add(false_positives[i], true_positives[i]);
  absl::StrAppendFormat(&drawing.elements, R"(<path d="%s" %s/>)", corners.Path(), Stroke(0));
  return drawing;
}

Drawing DrawCalibration(Numbers predicted, Numbers observed, Numbers lower, Numbers upper) {
  const Frame frame{66, 260, 260, UnitAxis(), UnitAxis()};
  Drawing drawing = DrawSquare(frame, "predicted probability", "observed share");
  Corners corners(frame);
  for (size_t i = 0; i < predicted.size(); ++i) {
    if (!std::isfinite(predicted[i] + observed[i] + lower[i] + upper[i])) continue;
    corners.Add(predicted[i], observed[i]);
    absl::StrAppendFormat(
        &drawing.elements,
        R"(<path d="M%sV%.1f" stroke="%s"/><circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>)",
        frame.At(predicted[i], lower[i]), frame.Y(upper[i]), Colour(0), frame.X(predicted[i]),
        frame.Y(observed[i]), Colour(0));
  }
  absl::StrAppendFormat(&drawing.elements, R"(<path d="%s" %s/>)", corners.Path(), Stroke(0));
  return drawing;
}

Drawing DrawHistogram(Numbers edges, Numbers counts) {
  Frame frame{66, 360, 200, AxisOver(edges)};
  frame.y.Cover(0);
  for (const double count : counts) frame.y.Cover(count);
  frame.y.Round(1);
  Drawing drawing = frame.Grid("value", "count", frame.x.Ticks());
  std::string bars;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0 || std::isnan(counts[i]) || std::isnan(edges[i]) || std::isnan(edges[i + 1]))
      continue;
    absl::StrAppendFormat(&bars, "M%sV%.1fH%.1fV%.1fZ", frame.At(edges[i], 0), frame.Y(counts[i]),
                          frame.X(edges[i + 1]), frame.Y(0));
  }
  absl::StrAppendFormat(
      &drawing.elements,
      R"(<path d="%s" fill="%s" fill-opacity="0.5" stroke="%s" stroke-width="0.6"/>)", bars,
      Colour(0), Colour(0));
  return drawing;
}

}  // namespace tributary::report
