"""Gradient-boosted trees, with XGBoost's objectives and defaults."""

import tributary as tb
from tributary import (
    _cells,
    _factors,
    _moments,
    _quantiles,
    _regression,
    _tree_growth,
    float32,
    float64,
    int64,
    nn,
    uint8,
)

_OBJECTIVES = {
    "regression": "reg:squarederror",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}
_MOST_DEPTH = 12
# A float32 has this many fewer bits than a float64, and each stage of a search finds this many.
_ZERO_BITS, _BITS = 29, 5


def _matrix(x):
    """XGBoost compares in float32, so a model gives the same there."""
    return tb.column_stack([tb.astype(each, float32) for each in _factors.columns(x, skipped=0)])


def _add(x, bound):
    return tb.federated_sum(x) if bound is None else tb.ops.secure_sum(x)


def _quantile_cuts(x, bins, bound):
    """Returns for each column the pooled values at even ranks, up to its largest."""

    def ranks_for(sizes):
        return (tb.arange(1, bins - 1)[None, :] * (sizes[:, None] - 1) + (bins - 3)) // (bins - 2)

    x = _cells.row_level(x, "cuts")
    sizes = _add(tb.federated_map(_moments.count_present, x), bound)
    lines = tb.federated_map(lambda x: _moments.numbers(tb.sort(x.T, axis=1)), x)
    cuts = _quantiles.at_ranks(lines, tb.federated_map(ranks_for, sizes), bound, _BITS, _ZERO_BITS)
    return tb.federated_map(lambda cuts: tb.astype(cuts, float32), cuts)


def _given_cuts(edges, x, names):
    """Returns `edges` as a matrix with a line for each column. A level of a factor needs none."""
    if not isinstance(edges, dict):
        lines = [edges] * tb.ops.placeholder(tb.federated_map(_matrix, x)).shape[1]
    else:
        assert names is not None, "edges has names, so x must be a dict"
        parts, lines = _factors.parts_of(_factors.like(x)), []
        assert all(name in parts for name in edges), "edges has a name that is not in x"
        for name, part in parts.items():
            if isinstance(part, _factors.Factor):
                lines += [[0.5]] * len(part.levels)
                continue
            assert name in edges, f"edges has none for '{name}'"
            lines += [edges[name]] * (1 if part.ndim == 1 else part.shape[1])
    lines = [tb.asarray(line, float32) for line in lines]
    assert all(line.ndim == 1 and tb.all(line[:-1] < line[1:]) for line in lines), (
        "the edges of each column must rise"
    )
    most = max(len(line) for line in lines)
    assert 0 < most <= 254, "a column has from 1 to 254 edges"
    return tb.stack([tb.pad(x, (0, most - len(x)), constant_values=tb.inf) for x in lines])


def _bin(x, cuts):
    lines, binned = x.T, tb.zeros((x.shape[1], len(x)), uint8)
    for i in range(len(cuts)):
        place = tb.where(
            tb.isnan(lines[i]), 0, tb.searchsorted(cuts[i], lines[i], side="right") + 1
        )
        binned = binned.at[i].set(tb.astype(place, uint8))
    return binned.T


def _predicted(margin, objective):
    if objective == "multi:softprob":
        return nn.softmax(margin, dim=1)
    return nn.sigmoid(margin) if objective == "binary:logistic" else margin


def _units(largest, rows):
    """Returns the least powers of two in which no sum over the rows can overflow."""
    most = tb.maximum(tb.stack([4 * largest, float64(1)]), 1e-200) * tb.maximum(rows, 1)
    return (tb.nextafter(most, float64(tb.inf)) - most) / 2**9


def _gradients(target, margin, objective, units, largest):
    """Returns the pairs of integer gradient and curvature, for each row and class."""
    predicted = _predicted(margin, objective)
    curvature = tb.ones_like(predicted)
    if objective != "reg:squarederror":
        curvature = predicted * (1 - predicted) * (2 if objective == "multi:softprob" else 1)
    gradient = tb.clip(predicted - target, -4 * largest, 4 * largest)
    whole = [tb.round(gradient / units[0]), tb.ceil(curvature / units[1])]
    return tb.stack([tb.astype(each, int64) for each in whole], axis=-1)


def boosted_trees(
    x,
    y,
    objective,
    trees=100,
    depth=6,
    rate=0.3,
    bins=256,
    classes=None,
    l2=1.0,
    min_child_weight=1.0,
    min_gain=0.0,
    edges=None,
    min_count=1,
    secure_bound=None,
):
    """Trains trees that do not depend on how the rows are divided among the clients.

    With a `min_count`, neighbouring bins are joined until each has that many of a node's rows.
    """
    objective = _OBJECTIVES.get(objective, objective)
    assert objective in _OBJECTIVES.values(), f"objective is one of {', '.join(_OBJECTIVES)}"
    assert trees > 0 and 0 < depth <= _MOST_DEPTH, (
        f"there must be at least one tree, with a depth from 1 to {_MOST_DEPTH}"
    )
    assert 3 <= bins <= 256, "bins is from 3 to 256, of which one is for the missing values"
    assert rate > 0 and min(l2, min_child_weight, min_gain) >= 0 and min_count >= 1, (
        "rate must be positive, min_count at least 1, and no penalty or limit negative"
    )
    is_multiclass, is_regression = objective == "multi:softprob", objective == "reg:squarederror"
    assert classes is None or is_multiclass, "classes has no effect unless there are several"
    if isinstance(_factors.like(y), _factors.Factor):
        assert not is_regression, "a regression needs numbers as y, and not a factor"
        classes, y = len(_factors.like(y).levels) if is_multiclass else None, y.codes

    def keep_labelled(x, y):
        assert y.ndim == 1, "y must have one value for each row"
        x, y = _matrix(x), _moments.within(y, secure_bound if is_regression else None)
        x, lacking, y = x[~tb.isnan(y)], tb.sum(tb.isnan(y)), y[~tb.isnan(y)]
        assert not tb.any(tb.isinf(x)) and not tb.any(tb.isinf(y)), (
            "the rows have an infinite value"
        )
        if is_multiclass:
            assert tb.all((y >= 0) & (y % 1 == 0) & (y < (classes or 1000))), (
                f"y must be a class from 0 to {(classes or 1000) - 1}"
            )
        elif not is_regression:
            assert tb.all((y == 0) | (y == 1)), "y must be 0 or 1"
        return (x, y), lacking

    def add_outcomes(y, units):
        is_coarse = (y != 0) & (tb.abs(y) < 4096 * units[0])
        total = tb.sum(tb.astype(tb.round(y / units[0]), int64))
        return total, tb.sum(is_coarse & (secure_bound is not None)), tb.sum(y != 0)

    def first_margin(sums, size, units, largest):
        assert size >= min_count, f"there are {size} rows with a y"
        assert 2 * sums[1] <= sums[2], (
            f"the secure_bound of {secure_bound} is so large that it would cost digits; lower it"
        )
        if is_multiclass:
            return tb.zeros(int(largest) + 1, float32)
        mean = sums[0] * units[0] / size
        assert is_regression or 0 < mean < 1, "y must have both 0 and 1"
        return tb.astype(mean if is_regression else tb.logit(mean), float32)

    def begin(labelled, cuts, base):
        x, y = labelled
        target = _factors.one_hot(y, base.size) if is_multiclass else y[:, None]
        margin = tb.zeros((len(y), base.size), float64) + base
        starts = tb.arange(len(x))[:, None] * x.shape[1]
        return _bin(x, cuts), starts, _moments.numbers(target), margin

    def plant(target, margin, units, largest):
        nodes = tb.zeros(margin.shape, int64) + tb.arange(margin.shape[1])
        return nodes, _gradients(target, margin, objective, units, largest)

    def count(binned, nodes, slots):
        ones = tb.ones((*nodes.shape, 2), int64)
        return _tree_growth.add_up(binned, nodes, ones, slots, bins)[..., 0]

    def histograms_of(nodes, gradients, front):
        slots = tb.federated_broadcast(tb.federated_map(_tree_growth.slots_of, front))
        own = tb.federated_map(_tree_growth.add_up, binned, nodes, gradients, slots, bins)
        if min_count > 1:
            counts = _add(tb.federated_map(count, binned, nodes, slots), secure_bound)
            runs = tb.federated_map(_tree_growth.join_bins, counts, min_count)
            own = tb.federated_map(_tree_growth.move_to_runs, own, tb.federated_broadcast(runs))
        return _add(own, secure_bound)

    def grow(margin):
        nodes, gradients = tb.federated_map(plant, target, margin, *scale)
        front, levels, sums = roots, [], []
        for _ in range(depth):
            asked = histograms_of(nodes, gradients, front)
            level, of_level, front = tb.federated_map(
                lambda *parts: _tree_growth.split(*parts, min_count == 1), front, asked, rules
            )
            sent = tb.federated_broadcast(level)
            nodes = tb.federated_map(_tree_growth.descend, binned, starts, nodes, sent, bins)
            levels.append(level)
            sums.append(of_level)
        leaves = tb.federated_broadcast(tb.federated_map(_tree_growth.values_of, front.sums, rules))
        margin = tb.federated_map(lambda m, n, v: m + tb.take(v, n), margin, nodes, leaves)
        return margin, tb.federated_map(_describe, levels, [*sums, front.sums], cuts, rules)

    names = _factors.names_of(x, skipped=0)
    labelled, lacking = tb.federated_map(keep_labelled, x, y)
    # Only secure sums of joined bins have a least number of rows behind each cell.
    least = tb.federated_value(1 if secure_bound is None else min_count, tb.SERVER)
    labelled = _cells.pooled(labelled, "trees", least)
    labelled = _cells.guard(labelled, secure_bound, values=lambda labelled: len(labelled[1]))
    size, lacking = _add((tb.federated_map(len, labelled[1]), lacking), secure_bound)
    if edges is None:
        cuts = _quantile_cuts(labelled[0], bins, secure_bound)
    else:
        cuts = _given_cuts(edges, x, names)
        cuts, bins = tb.federated_value(cuts, tb.SERVER), cuts.shape[1] + 2

    known = secure_bound if is_regression else classes and classes - 1 if is_multiclass else 1
    if known is None:
        assert secure_bound is None, "secure trees need their number of classes; give classes="
        own = tb.federated_map(lambda y: tb.max(tb.pad(tb.abs(y), (0, 1))), labelled[1])
        largest = tb.federated_max(own)
    else:
        largest = tb.federated_value(float64(known), tb.SERVER)
    units = tb.federated_map(_units, largest, size)
    scale = tb.federated_broadcast((units, largest))
    sums = _add(tb.federated_map(add_outcomes, labelled[1], scale[0]), secure_bound)
    base = tb.federated_map(first_margin, sums, size, units, largest)
    settings = [float64(each) for each in (rate, l2, min_child_weight, min_gain)]
    rules = tb.federated_map(lambda units: _tree_growth.Rules(*settings, units), units)
    roots = tb.federated_map(lambda b, c: _tree_growth.roots(b.size, len(c), bins), base, cuts)
    binned, starts, target, margin = tb.federated_map(
        begin, labelled, *tb.federated_broadcast((cuts, base))
    )

    forest = []
    for _ in range(trees):
        margin, tree = grow(margin)
        forest.append(tree)

    def report(forest, base, cuts, size, lacking):
        return {
            **_regression.terms(names, False),
            "objective": objective,
            "columns": len(cuts),
            "base": base,
            **{name: tb.concat([tree[name] for tree in forest]) for name in forest[0]},
            "rows": size,
            "missing": lacking,
        }

    return tb.federated_map(report, forest, base, cuts, size, lacking)


def _describe(levels, sums, cuts, rules):
    """Returns a line for each class's tree, in which node n has the children 2n + 1 and 2n + 2."""
    classes, leaves = len(sums[0]), len(sums[-1])

    def in_lines(parts):
        return tb.concat([tb.reshape(x, (classes, 2**i)) for i, x in enumerate(parts)], axis=1)

    def of_splits(name, of_leaf):
        parts = [getattr(level, name) for level in levels]
        return in_lines([*parts, tb.full(leaves, of_leaf, parts[0].dtype)])

    feature, last_left = of_splits("feature", -1), of_splits("last_left", 0)
    points = tb.pad(
        tb.pad(cuts, ((0, 0), (1, 0)), "constant", -tb.inf), ((0, 0), (0, 2)), "constant", tb.inf
    )
    return {
        "feature": feature,
        "threshold": tb.where(feature < 0, 0, points[feature, last_left]),
        "missing_left": of_splits("missing_left", True),
        "value": in_lines([_tree_growth.values_of(x, rules) for x in sums]),
        "gain": tb.astype(of_splits("gain", 0), float32),
        "cover": tb.astype(in_lines([x[:, 1] for x in sums]) * rules.units[1], float32),
    }


def predict_trees(model, x):
    """Returns for each row its value, its probability of a 1, or its probability of each class."""

    def predict(model, x):
        x = _factors.in_order_of(model, x, _matrix(x), skipped=0)
        base = tb.asarray(model["base"])
        starts = tb.arange(len(x)) * x.shape[1]
        margin = tb.zeros((base.size, len(x)), float64) + tb.reshape(base, (-1, 1))
        for i in range(len(model["feature"])):
            feature, node = model["feature"][i], tb.zeros(len(x), int64)
            # Below a node that is not split, the left children repeat its value.
            threshold = tb.where(feature < 0, tb.nan, tb.astype(model["threshold"][i], float32))
            reached = 1
            while reached < len(feature):
                value = tb.take(x, starts + tb.take(tb.maximum(feature, 0), node))
                goes_right = tb.where(
                    tb.isnan(value), ~model["missing_left"][i][node], value >= threshold[node]
                )
                node, reached = 2 * node + 1 + tb.astype(goes_right, int64), 2 * reached + 1
            margin = margin.at[i % base.size].add(_moments.numbers(model["value"][i][node]))
        if base.ndim == 1:
            return nn.softmax(margin.T, dim=1)
        return nn.sigmoid(margin[0]) if model["objective"] == "binary:logistic" else margin[0]

    return _factors.apply_model(predict, model, x)
