#ifndef TRIBUTARY_REPORT_SVG_H_
#define TRIBUTARY_REPORT_SVG_H_

#include <cmath>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// What all figures share: axes, colours, legends, and text that is safe in them.
namespace tributary::report {

// Larger values are not drawn, so that the width of a range is finite.
inline constexpr double kLargest = 1e300;

// A range that starts and ends on round numbers.
struct Axis {
  void Cover(double value);
  // Call this once all values are covered.
  void Round(double least_step);
  std::vector<double> Ticks() const;
  double Place(double value, double from, double to) const {
    return std::lerp(from, to, (value - low) / (high - low));
  }

  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double step = 1;
};

// The elements of a figure, without its title.
struct Drawing {
  int width = 0;
  int height = 0;
  std::string elements;
};

// The colour of the line at a position among a figure's lines, and all its attributes.
const char* Colour(size_t line);
std::string Stroke(size_t line);
// A sample of a line, for a legend in a page.
std::string Swatch(size_t line);
// Adds a row to the bottom of `drawing`.
void AddToLegend(Drawing& drawing, double left, size_t line, std::string_view name);

std::string AsFile(const Drawing& drawing, std::string_view title, std::string_view caption);
bool IsDrawing(const std::filesystem::path& file);

// Safe in an element and in a quoted attribute. Line breaks and tabs become escapes, since they
// would start another cell in a spreadsheet.
std::string Escaped(std::string_view text);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_SVG_H_
