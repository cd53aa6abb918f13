"""Tests a process's model, and each client's model on the rows of every other."""

import tributary as tb
from tributary import _cells, _metrics, _trees


def _sent(state):
    return tb.federated_broadcast(_trees.pick(state, "weights", "preprocess"))


def _measure(process, sent, rows, weights):
    """Returns the counts of the server's model, with `weights` in place of some of its own."""
    task = process.testing.task(sent, {}, rows, weights)
    return tb.inference(task.objective.evaluate)(task.start, task.rows)


def evaluate(process, state, test):
    def measure(sent, own, rows):
        return _measure(process, sent, rows, process.client.tested(own))

    counts = tb.federated_map(measure, _sent(state), state.get("own", {}), test)
    return process.reporter.of_evaluation(counts)


def check_tested_clients(process, test, train):
    """Fails unless some client has rows in both datasets.

    Otherwise the test would see only the initial personal weights.
    """

    def count(test, train):
        is_tested = _trees.count_rows(test) > 0
        return int(is_tested), int(is_tested and _trees.count_rows(train) > 0)

    def check(counts):
        assert counts[0] == 0 or counts[1] > 0, (
            "no client of test has rows in train, so none has trained its personal weights; "
            "make train and test a split of the same clients"
        )

    tb.federated_map(check, process.reporter.sums.total(tb.federated_map(count, test, train), 1))


def _models(process, state, train):
    """Returns the weights that each client keeps, or else those that one more round gives it."""
    own = state.get("own", {})
    if "own" in state and process.client.tested(tb.ops.placeholder(own)):
        return tb.federated_map(process.client.tested, own)

    def trained(sent, own, rows):
        return process.work(sent, own, rows)[1].end

    at_server = {name: x for name, x in state.items() if name != "own"}
    sent = tb.federated_broadcast(tb.federated_map(process.prepare, at_server)[0])
    return tb.federated_map(tb.training(trained), sent, own, train)


def _checked(counts):
    """Returns the counts of all the models, after each site has checked their cells."""
    counts = _cells.own(counts, "values", lambda counts: counts["loss"].denominator)
    counters = _metrics.counters(tb.ops.placeholder(counts))
    return _cells.guard(counts, None, **{kind: tb.vmap(f) for kind, f in counters.items()})


def cross_evaluate(process, state, test, train):
    """Adds a matrix for each metric, with a row for each model and a column for each client."""
    # Results by client make the run's line name the clients, in the order of the matrix.
    by_client = process._replace(reporter=process.reporter._replace(by_client=True))
    models = tb.federated_collect(_models(process, state, train))

    def measure_all(sent, models, rows):
        def measure(i):
            return _metrics.coarsen(
                _measure(process, sent, rows, tb.tree_map(lambda x: x[i], models))
            )

        return _trees.stack([measure(i) for i in range(_trees.count_rows(models))])

    counts = tb.federated_map(measure_all, _sent(state), tb.federated_broadcast(models), test)
    values = tb.federated_map(tb.vmap(_metrics.finish), _checked(counts))
    columns = tb.federated_collect(values)
    matrices = tb.federated_map(lambda x: tb.tree_map(tb.matrix_transpose, x), columns)
    return {**evaluate(by_client, state, test), "cross": _trees.unzip(matrices)}
