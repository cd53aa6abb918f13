#include "compiler/ir/cells.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "compiler/ir/blocks.h"

namespace tributary::ir {
namespace {

constexpr auto kKinds = std::to_array<CellKind>({
    {"values", "a statistic",
     "select more rows, or leave out a column that has so few values. With secure_bound=, the rows "
     "of three or more sites count together"},
    {"bins", "a bin of the histogram",
     "give wider bins, or a range without the sparse ends. With secure_bound=, the rows of three "
     "or more sites count together"},
    {"times", "the events or the censored rows between two times, or the rows after the last time,",
     "give times that are further apart, and end them sooner. With secure_bound=, the rows of "
     "three or more sites count together"},
    {"scores", "a bin of the scores behind the AUC",
     "give tb.learning.auc a min_count of at least that many rows, which joins neighbouring "
     "scores. If a site has fewer rows than that of one class, give the algorithm secure_bound= "
     "too"},
    {"shares", "a precision, recall or F1 score",
     "give the algorithm secure_bound=, with which the rows of three or more sites count together. "
     "With train_metrics=False, only evaluations are checked"},
    {"noisy", "a private statistic with a noise below 0.5", "give more noise"},
    {"groups", "a group's statistic",
     "give a min_count of at least that many rows, which hides the small groups"},
    {"rare", "the rows that differ from a column's usual value",
     "leave out the rare term, or join it to another. With secure_bound=, the rows of three or "
     "more sites count together"},
    {"levels", "a reference category, or a combination of categories that the terms single out,",
     "join the rare category to another, or leave out the interaction. With secure_bound=, the "
     "rows of three or more sites count together"},
    {"terms", "the model",
     "give fewer terms, since each needs three rows. With secure_bound=, the rows of three or more "
     "sites count together"},
    {"ranks", "the rows on one side of a quantile",
     "ask for fewer quantiles, and for none near 0 or 1, and give a min_count of at least that "
     "many rows"},
    {"batches", "an update of the model", "give a larger batch_size, or more steps"},
    {"quantiles", "an exact quantile",
     "give a public grid to count on, as in grid=tb.arange(0, 120)", true},
    {"range", "the range of a histogram's values",
     "give a public range=, or the edges as bins=", true},
    {"extremes", "a group's min or max", "ask for the mean and std instead", true},
    {"table", "a cell of the table",
     "join the rare level to another. With secure_bound=, the rows of three or more sites count "
     "together"},
    {"thresholds", "the rows of one class between two thresholds",
     "give fewer thresholds. With secure_bound=, the rows of three or more sites count together"},
    {"events", "the events of the Cox model",
     "with secure_bound=, the events of three or more sites count together"},
    {"trees", "a bin of the trees' histograms",
     "give boosted_trees secure_bound=, and a min_count of at least that many rows"},
    {"weights", "the rows that have nearly all of the weight", "cap the largest weights"},
    {"cuts", "an edge of the trees' bins", "give boosted_trees public edges=", true},
    {"collected", "this collects a value from each client",
     "aggregate it, as tb.federated_sum and the aggregators of tb.learning do", false, true},
});

const Tensor& LiteralPart(const Expr& argument, int index) {
  const Expr part = Select(argument, index);
  if (const auto* literal = part.As<Literal>()) return literal->value;
  throw Error("type", "the kind of cells, and whether they are pooled, must be constants");
}

}  // namespace

int64_t CellKindOf(const Expr& argument) {
  LiteralPart(argument, 3);
  const std::string_view name = *LiteralPart(argument, 2).data<std::string>();
  const auto* const found = std::ranges::find(kKinds, name, &CellKind::name);
  if (found == kKinds.end()) throw Error("type", "there is no kind of cells '", name, "'");
  return found - kKinds.begin();
}

const CellKind& KindOfCells(const Expr& argument) { return kKinds[CellKindOf(argument)]; }

bool ArePooled(const Expr& argument) { return *LiteralPart(argument, 3).data<bool>(); }

}  // namespace tributary::ir
