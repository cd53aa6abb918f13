"""Tests that compare the groups of a factor."""

import tributary as tb
from tributary import _counts, _factors, _moments, _special, float64, stats


def by_group(x, group, size):
    """Returns a column for each of `size` groups, which is NaN in the rows of the others."""
    assert x.ndim == 1, "x must have one value for each row"
    is_member = _factors.one_hot(group.codes, size) == 1
    return tb.where(is_member, _moments.numbers(x)[:, None], tb.nan)


def welch(count, mean, variance):
    """The p-value of Welch's (1951) test of equal means. For two groups it is his t test's."""
    is_used = count > 0
    count, mean, weight = count[is_used], mean[is_used], (count / variance)[is_used]
    share, others = weight / tb.sum(weight), float64(len(count) - 1)
    doubt = tb.sum((1 - share) ** 2 / (count - 1)) / (others * (others + 2))
    statistic = weight @ (mean - share @ mean) ** 2 / (others * (1 + 2 * (others - 1) * doubt))
    freedom = 1 / (3 * doubt)
    return _special.beta_tail(others * statistic / freedom, others / 2, freedom / 2)


def t_test(x, group, secure_bound=None):
    """Welch's test. The difference is the first group's mean minus the second's, as in R."""

    def report(m, rows):
        assert tb.all(m.count > 1), f"each group needs two values, but they have {m.count}"
        variance = _moments.variance(m.squares, m.count, 1)
        errors = variance / m.count
        difference, error = m.mean[0] - m.mean[1], tb.sqrt(tb.sum(errors))
        freedom = tb.sum(errors) ** 2 / tb.sum(errors**2 / (m.count - 1))
        reach = stats.t_ppf(0.975, freedom) * error
        return {
            "statistic": difference / error,
            "df": freedom,
            "p_value": 2 * stats.t_sf(tb.abs(difference / error), freedom),
            "difference": difference,
            "lower": difference - reach,
            "upper": difference + reach,
            "groups": tb.asarray(names),
            "rows": m.count,
            "mean": m.mean,
            "std": tb.sqrt(variance),
            "missing": rows - tb.sum(m.count),
        }

    names = _factors.levels_of(group, "group")
    assert len(names) == 2, f"a t test compares two groups, but the factor has {len(names)} levels"
    moments = _moments.by_column(tb.federated_map(by_group, x, group, 2), secure_bound)
    return tb.federated_map(lambda m: report(m, m.count[0] + m.missing[0]), moments)


def pearson(counts):
    """Pearson's test of a table. A row or a column without any count is left out."""
    rows, columns = tb.sum(counts, axis=1), tb.sum(counts, axis=0)
    expected = tb.outer(rows, columns / tb.maximum(tb.sum(rows), 1))
    statistic = tb.sum(tb.where(expected > 0, (counts - expected) ** 2 / expected, 0))
    freedom = tb.maximum(tb.sum(rows > 0) - 1, 0) * (tb.sum(columns > 0) - 1)
    return {
        "statistic": statistic,
        "df": freedom,
        "p_value": stats.chi2_sf(statistic, freedom),
        "expected": expected,
    }


def cross_table(a, b, shape, bound):
    """Counts the rows at each pair of two factors' levels, and those that lack one."""
    rows, lacking = _counts.complete_rows({"a": a.codes, "b": b.codes}, bound)
    pairs = tb.federated_map(lambda rows: (rows[:, 0], rows[:, 1]), rows)
    return _counts.by_place(pairs, *shape, "table", bound), lacking


def chi_squared(a, b, secure_bound=None):
    """Pearson's test that two factors are independent, without a correction for continuity."""

    def report(counts, lacking):
        return {
            **pearson(counts),
            "counts": counts,
            "levels": tb.asarray(levels),
            "groups": tb.asarray(groups),
            "rows": tb.sum(counts),
            "missing": lacking,
        }

    levels, groups = _factors.levels_of(a, "a"), _factors.levels_of(b, "b")
    return tb.federated_map(report, *cross_table(a, b, (len(levels), len(groups)), secure_bound))


def kruskal_wallis(counts):
    """The p-value for a table with a row for each value, in order, and a column for each group."""
    tied, sizes = _moments.numbers(tb.sum(counts, axis=1)), tb.sum(counts, axis=0)
    total = tb.sum(tied)
    ranks = tb.cumsum(tied) - (tied + total) / 2
    between = tb.sum((ranks @ _moments.numbers(counts)) ** 2 / tb.maximum(sizes, 1))
    return stats.chi2_sf((total - 1) * between / (tied @ ranks**2), tb.sum(sizes > 0) - 1)
