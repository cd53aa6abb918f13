#include "report/chart.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/escaping.h"
#include "base/files.h"

namespace tributary::report {
namespace {

constexpr double kLeft = 62;
constexpr double kRight = 426;
constexpr double kTop = 10;
constexpr double kBottom = 216;
constexpr size_t kMostPoints = 800;
constexpr size_t kMostDots = 40;
// So that the width of a range is finite.
constexpr double kLargest = 1e300;

constexpr std::array kAcrossNames = {"rounds", "seconds", "bytes"};
constexpr std::array kAxisTitles = {"round", "seconds of training", "bytes to and from clients"};
constexpr std::string_view kDrawingStart =
    R"(<svg xmlns="http://www.w3.org/2000/svg" class="tributary" )";

// Okabe and Ito's, which readers with any common colour blindness can tell apart.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
constexpr std::array kDashes = {"none", "6 3", "2 3"};

const char* Colour(size_t run) { return kColours[run % kColours.size()]; }

std::string Stroke(size_t run) {
  return absl::StrFormat(R"(fill="none" stroke="%s" stroke-width="1.8" stroke-dasharray="%s")",
                         Colour(run), kDashes[run / kColours.size() % kDashes.size()]);
}

bool IsDrawn(const Point& point) {
  return std::abs(point.value) < kLargest && std::abs(point.round) < kLargest;
}

// A range that starts and ends on round numbers.
struct Axis {
  void Cover(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  void Round(double least_step) {
    if (low > high) low = high = 0;
    if (high - low <= std::max(std::abs(high) * 1e-9, 1 / kLargest)) {
      const double margin =
          std::max(std::abs(high) < 1 / kLargest ? 1 : std::abs(high) / 10, least_step);
      low -= low > 0 ? margin : 0;
      high += margin;
    }
    const double rough = (high - low) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = std::max(power * (rough > 5 * power   ? 10
                             : rough > 2 * power ? 5
                             : rough > power     ? 2
                                                 : 1),
                    least_step);
    low = std::floor(low / step) * step;
    high = std::ceil(high / step) * step;
  }

  std::vector<double> Ticks() const {
    std::vector<double> ticks;
    for (int i = 0; i <= std::lround((high - low) / step); ++i)
      ticks.push_back((std::round(low / step) + i) * step);
    return ticks;
  }

  double Place(double value, double from, double to) const {
    return std::lerp(from, to, (value - low) / (high - low));
  }

  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double step = 1;
};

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
    rounds_.Round(chart.across == Across::kSeconds ? 0 : 1);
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

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(
      WithoutControls(text, ""),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string Swatch(size_t run) {
  return absl::StrFormat(
      R"(<svg class="swatch" viewBox="0 0 22 8" aria-hidden="true"><path d="M0 4H22" %s/></svg>)",
      Stroke(run));
}

std::string AsSpreadsheetText(std::string_view text) {
  const std::string_view bare = absl::StripLeadingAsciiWhitespace(text);
  double number = 0;
  const bool is_number =
      text.starts_with('-') && absl::SimpleAtod(text, &number) && std::isfinite(number);
  const bool is_formula = !is_number && !bare.empty() && absl::StrContains("=+-@\"", bare[0]);
  return absl::StrCat(is_formula ? "'" : "", text);
}

absl::StatusOr<Across> ParseAcross(std::string_view name) {
  const auto* const found = std::ranges::find(kAcrossNames, name);
  if (found != kAcrossNames.end()) return static_cast<Across>(found - kAcrossNames.begin());
  return Refused("a chart's horizontal axis is rounds, seconds or bytes, and not '", name, "'");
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
  constexpr int kWidth = 450, kHeading = 34, kPlotHeight = 256, kLegendRow = 15;
  std::string legend;
  int height = kHeading + kPlotHeight;
  for (const Series& series : chart.series) {
    absl::StrAppendFormat(&legend, R"(<path d="M%g %dh22" %s/><text x="%g" y="%d">%s</text>)",
                          kLeft, height + 6, Stroke(series.run), kLeft + 28, height + 10,
                          Escaped(names.at(series.run)));
    height += kLegendRow;
  }
  const Plot plot(chart);
  // Editors of figures ignore style sheets, so every style is an attribute.
  return absl::StrFormat(
      R"svg(%sviewBox="0 0 %d %d" width="%d" role="img" font-family="sans-serif" font-size="11" fill="#444">)svg"
      R"svg(<rect width="100%%" height="100%%" fill="white"/>)svg"
      R"svg(<text x="%g" y="16" font-size="13" font-weight="bold">%s</text><text x="%g" y="31">%s</text>)svg"
      R"svg(<g transform="translate(0 %d)">%s%s</g>%s</svg>)svg"
      "\n",
      kDrawingStart, kWidth, height + 6, kWidth * 4 / 3, kLeft, Escaped(chart.title), kLeft,
      Escaped(chart.caption), kHeading, plot.Grid(), plot.Lines(), legend);
}

bool IsDrawing(const std::filesystem::path& file) {
  return ReadFile(file).value_or("").starts_with(kDrawingStart);
}

}  // namespace tributary::report
