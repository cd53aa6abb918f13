#include "report/svg.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/escaping.h"
#include "base/files.h"

namespace tributary::report {
namespace {

constexpr std::string_view kDrawingStart =
    R"(<svg xmlns="http://www.w3.org/2000/svg" class="tributary" )";

// Okabe and Ito's, which readers with any common colour blindness can tell apart.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
constexpr std::array kDashes = {"none", "6 3", "2 3"};

}  // namespace

void Axis::Cover(double value) {
  if (std::isnan(value) || std::abs(value) >= kLargest) return;
  low = std::min(low, value);
  high = std::max(high, value);
}

void Axis::Round(double least_step) {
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

std::vector<double> Axis::Ticks() const {
  std::vector<double> ticks;
  for (int i = 0; i <= std::lround((high - low) / step); ++i)
    ticks.push_back((std::round(low / step) + i) * step);
  return ticks;
}

const char* Colour(size_t line) { return kColours[line % kColours.size()]; }

std::string Stroke(size_t line) {
  return absl::StrFormat(R"(fill="none" stroke="%s" stroke-width="1.8" stroke-dasharray="%s")",
                         Colour(line), kDashes[line / kColours.size() % kDashes.size()]);
}

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(
      WithoutControls(text, ""),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string Swatch(size_t line) {
  return absl::StrFormat(
      R"(<svg class="swatch" viewBox="0 0 22 8" aria-hidden="true"><path d="M0 4H22" %s/></svg>)",
      Stroke(line));
}

void AddToLegend(Drawing& drawing, double left, size_t line, std::string_view name) {
  absl::StrAppendFormat(
      &drawing.elements, R"(<path d="M%g %dh22" %s/><text x="%g" y="%d">%s</text>)", left,
      drawing.height + 6, Stroke(line), left + 28, drawing.height + 10, Escaped(name));
  drawing.height += 15;
}

std::string AsFile(const Drawing& drawing, std::string_view title, std::string_view caption) {
  constexpr int kHeading = 34;
  // Editors of figures ignore style sheets, so every style is an attribute.
  return absl::StrFormat(
      R"svg(%sviewBox="0 0 %d %d" width="%d" role="img" font-family="sans-serif" font-size="11" fill="#444" color="#444">)svg"
      R"svg(<rect width="100%%" height="100%%" fill="white"/>)svg"
      R"svg(<text x="8" y="16" font-size="13" font-weight="bold">%s</text><text x="8" y="31">%s</text>)svg"
      R"svg(<g transform="translate(0 %d)">%s</g></svg>)svg"
      "\n",
      kDrawingStart, drawing.width, drawing.height + kHeading + 6, drawing.width * 4 / 3,
      Escaped(title), Escaped(caption), kHeading, drawing.elements);
}

bool IsDrawing(const std::filesystem::path& file) {
  return ReadFile(file).value_or("").starts_with(kDrawingStart);
}

}  // namespace tributary::report
