#ifndef TRIBUTARY_REPORT_PLOTS_H_
#define TRIBUTARY_REPORT_PLOTS_H_

#include <span>
#include <string>
#include <vector>

#include "report/svg.h"

// The figures of a study. The lists that one function takes have the same length, unless it says
// otherwise. A value that is not finite is not drawn.
namespace tributary::report {

using Numbers = std::span<const double>;

struct Effect {
  std::string term;
  double estimate, lower, upper, p_value;
};

// Ratios are drawn on a logarithmic axis. `measure` names the estimates, as "odds ratio" does.
Drawing DrawForest(std::span<const Effect> effects, const std::string& measure, bool are_ratios);

struct SurvivalCurve {
  std::string name;
  double rows;
  std::vector<double> at_risk, events, censored, survival, lower, upper;
};

// Draws steps with their bands, marks for censored rows, and the numbers at risk below. If
// the times are a grid, the axis shows some of them.
Drawing DrawSurvival(Numbers times, std::span<const SurvivalCurve> curves, bool is_grid);

Drawing DrawRoc(Numbers false_positives, Numbers true_positives);
Drawing DrawCalibration(Numbers predicted, Numbers observed, Numbers lower, Numbers upper);
// There is one more edge than there are counts.
Drawing DrawHistogram(Numbers edges, Numbers counts);

// As in "1.25 (0.980 to 1.59)".
std::string WithInterval(double estimate, double lower, double upper);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_PLOTS_H_
