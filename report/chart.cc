#include "report/chart.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/error.h"

namespace tributary::report {
namespace {

constexpr double kLeft = 62;
constexpr double kRight = 426;
constexpr double kTop = 10;
constexpr double kBottom = 216;
constexpr size_t kMostPoints = 800;
constexpr size_t kMostDots = 40;

constexpr std::array kAcrossNames = {"rounds", "seconds", "bytes", "simulated_time"};
constexpr std::array kAxisTitles = {"round", "seconds of training", "bytes to and from clients",
                                    "simulated time"};
bool IsDrawn(const Point& point) {
  return std::abs(point.value) < kLargest && std::abs(point.round) < kLargest;
}

// Keeps the lowest and the highest of each stretch, so that no spike goes.
std::vector<Point> Thinned(const std::vector<Point>& points) {
  if (points.size() <= kMostPoints) return points;
  std::vector<Point> kept = {points.front()};
  const size_t stride = 2 * points.size() / kMostPoints + 1;
  for (size_t i = 0; i < points.size(); i += stride) {
    const auto stretch = std::span(points).subspan(i, std::min(stride, points.size() - i));
    const auto [low, high] = std::ranges::minmax_element(stretch, {}, &Point::value);
    kept.insert(kept.end(), {*std::min(low, high), *std::max(low, high)});
  }
  kept.push_back(points.back());
  return kept;
}

class Plot {
 public:
  explicit Plot(const Chart& chart) : chart_(chart) {
    for (const Series& series : chart.series) {
      Cover(series.line);
      for (const Band& band : series.bands) {
        Cover(band.low);
        Cover(band.high);
      }
    }
    if (chart.is_from_zero) values_.Cover(0);
    rounds_.Round(chart.across == Across::kRounds || chart.across == Across::kBytes ? 1 : 0);
    values_.Round(chart.is_in_bytes ? 1 : 0);
  }

  std::string Grid() const {
    std::string svg;
    for (const double tick : values_.Ticks()) {
      absl::StrAppendFormat(
          &svg,
          R"(<path class="grid" stroke="#ddd" d="M%g %.1fH%g"/><text x="%g" y="%.1f" text-anchor="end">%s</text>)",
          kLeft, Y(tick), kRight, kLeft - 6, Y(tick) + 4, Label(tick));
    }
    for (const double tick : rounds_.Ticks()) {
      absl::StrAppendFormat(&svg, R"(<text x="%.1f" y="%g" text-anchor="middle">%s</text>)",
                            X(tick), kBottom + 16, Position(tick));
    }
    return svg + absl::StrFormat(R"(<text x="%g" y="%g" text-anchor="middle">%s</text>)",
                                 (kLeft + kRight) / 2, kBottom + 31, axis_title());
  }

  const char* axis_title() const { return kAxisTitles[static_cast<size_t>(chart_.across)]; }

  std::string Lines() const {
    std::string svg;
    for (const Series& series : chart_.series) svg += Draw(series);
    return svg;
  }

 private:
  std::string Draw(const Series& series) const {
    std::string svg;
    for (const Band& band : series.bands) {
      std::vector<Point> outline = Thinned(band.low);
      std::ranges::copy(Thinned(band.high) | std::views::reverse, std::back_inserter(outline));
      std::erase_if(outline, std::not_fn(IsDrawn));
      // A band over one round has no area, so it is drawn as a bar.
      absl::StrAppendFormat(
          &svg, R"(<path d="%s" fill="%s" stroke="%s" stroke-width="%d" opacity="0.16"/>)",
          Path(outline), Colour(series.run), Colour(series.run), band.low.size() == 1 ? 14 : 0);
    }
    absl::StrAppendFormat(&svg, R"(<path d="%s" %s/>)", Path(Thinned(series.line)),
                          Stroke(series.run));
    for (const Point& point :
         std::span(series.line).last(series.line.size() > kMostDots ? 1 : series.line.size())) {
      if (!IsDrawn(point)) continue;
      absl::StrAppendFormat(
          &svg,
          R"(<circle cx="%.1f" cy="%.1f" r="2.4" fill="%s"><title>%s %s: %s</title></circle>)",
          X(point.round), Y(point.value), Colour(series.run), axis_title(), Position(point.round),
          Label(point.value));
    }
    return svg;
  }

  void Cover(const std::vector<Point>& points) {
    for (const Point& point : points | std::views::filter(IsDrawn)) {
      rounds_.Cover(point.round);
      values_.Cover(point.value);
    }
  }

  double X(double round) const { return rounds_.Place(round, kLeft, kRight); }
  double Y(double value) const { return values_.Place(value, kBottom, kTop); }

  std::string Position(double place) const {
    const bool is_size = chart_.across == Across::kBytes && std::abs(place) < 1e18;
    return is_size ? FormatBytes(std::llround(place)) : FormatNumber(place);
  }

  std::string Label(double value) const {
    if (chart_.is_in_bytes && std::abs(value) < 1e18) return FormatBytes(std::llround(value));
    return absl::StrFormat("%.6g", value + 0.0);
  }

  // A value that is not finite leaves a gap.
  std::string Path(const std::vector<Point>& points) const {
    std::string path;
    char command = 'M';
    for (const Point& point : points) {
      if (IsDrawn(point))
        absl::StrAppendFormat(&path, "%c%.1f %.1f", command, X(point.round), Y(point.value));
      command = IsDrawn(point) ? 'L' : 'M';
    }
    return path;
  }

  const Chart& chart_;
  Axis rounds_;
  Axis values_;
};

}  // namespace

absl::StatusOr<Across> ParseAcross(std::string_view name) {
  const auto* const found = std::ranges::find(kAcrossNames, name);
  if (found != kAcrossNames.end()) return static_cast<Across>(found - kAcrossNames.begin());
  return Refused("a chart's horizontal axis is rounds, seconds, bytes or simulated_time, and not '",
                 name, "'");
}

std::string Draw(const Chart& chart) {
  const Plot plot(chart);
  return absl::StrCat("<figure><figcaption><b>", Escaped(chart.title), "</b> <span>",
                      Escaped(chart.caption),
                      R"(</span></figcaption><svg viewBox="0 0 440 252" role="img" aria-label=")",
                      Escaped(chart.title), " by ", plot.axis_title(), R"(">)", plot.Grid(),
                      plot.Lines(), "</svg></figure>\n");
}

std::string DrawAlone(const Chart& chart, const std::vector<std::string>& names) {
  const Plot plot(chart);
  Drawing drawing{450, 256, plot.Grid() + plot.Lines()};
  for (const Series& series : chart.series)
    AddToLegend(drawing, kLeft, series.run, names.at(series.run));
  return AsFile(drawing, chart.title, chart.caption);
}

}  // namespace tributary::report
