"""The usual summaries of a table, for uses.py."""

import tributary as tb


@tb.computation
def main(train):
    x = tb.federated_map(lambda rows: rows.x, train)
    first = tb.federated_map(lambda rows: rows.x[:, 0], train)
    return {
        "columns": tb.analytics.describe(x),
        "correlation": tb.analytics.correlation(x),
        "histogram": tb.analytics.histogram(first, 50),
        "quartiles": tb.analytics.quantiles(first, [0.25, 0.5, 0.75]),
    }
