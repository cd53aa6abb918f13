"""Checks the arguments of a learning algorithm, and builds the entry points of its process."""

import tributary as tb
from tributary import Clients, _aggregators, _preprocessing, _private_learning, _process, _trees


def check_optimizer(optimizer, name):
    assert hasattr(optimizer, "update"), f"{name} must be an optimiser, such as tb.optim.adam(0.01)"
    return optimizer


def is_left_out(option):
    return option is None or (isinstance(option, (list, tuple)) and len(option) == 0)


def _check_effects(process):
    """Refuses the arguments that the algorithm would ignore, or would get around."""
    assert not process.algorithm.pools_rows or (
        process.aggregator is None and len(process.personal) == 0
    ), "aggregator and personal have no effect in pooled, which trains one model at the server"
    assert not process.algorithm.has_control or not _aggregators.is_robust(process.aggregator), (
        "scaffold's control variate is a plain mean, through which one client could get around "
        "this aggregator; use fedavg or fedprox"
    )
    assert process.privacy is None or not process.train_metrics, (
        "train_metrics has no effect with privacy, since they would have no noise"
    )


def _check_protections(process):
    """Refuses the arguments that would release data around `secure_bound` or `privacy`."""
    if process.secure_bound is not None:
        assert not process.algorithm.pools_rows, "pooled sends the rows, so it has no secure_bound"
        assert not process.by_client, "by_client would show what secure_bound hides"
    if process.privacy is None:
        return
    is_by_client = process.is_private(_private_learning.DpFedavg)
    assert is_by_client or process.is_private(_private_learning.DpSgd), (
        "privacy must be tb.privacy.dp_sgd(...) or tb.privacy.dp_fedavg(...)"
    )
    assert not process.algorithm.pools_rows and not process.algorithm.has_control, (
        "pooled and scaffold release rows or their number without noise, so they have no privacy"
    )
    assert process.preprocess.fit is None, (
        "a fitted preprocess releases statistics without noise; with privacy, give a function that "
        "scales the rows by known numbers"
    )
    assert not is_by_client or (process.aggregator is None and len(process.personal) == 0), (
        "dp_fedavg has its own mean, of all the weights: it takes no aggregator and no personal"
    )


OPTIONS = (
    "aggregator",
    "personal",
    "by_client",
    "train_metrics",
    "secure_bound",
    "privacy",
    "micro_batch_size",
)


def build(algorithm, weights, loss, data, metrics, preprocess, options, own_names):
    """Returns a process's three entry points. `own_names` are the algorithm's other arguments."""
    for name in options:
        assert name in OPTIONS, (
            f"there is no argument '{name}'; it takes weights, loss, data, metrics, preprocess, "
            + ", ".join([*own_names, *OPTIONS])
        )
    return _build(algorithm, weights, loss, data, metrics, preprocess, **options)


def _build(
    algorithm,
    weights,
    loss,
    data,
    metrics,
    preprocess,
    aggregator=None,
    personal=None,
    by_client=False,
    train_metrics=None,
    secure_bound=None,
    privacy=None,
    micro_batch_size=None,
):
    assert micro_batch_size is None or micro_batch_size >= 1, "micro_batch_size must be 1 or more"
    assert not any(aggregator is maker for maker in _aggregators.MAKERS), (
        "call the aggregator, as in aggregator=tb.learning.median()"
    )
    check_optimizer(algorithm.server_optimizer, "server_optimizer")
    assert aggregator is None or secure_bound is None, (
        "secure_bound takes the mean, and no aggregator"
    )
    process = _process.Process(
        algorithm,
        weights,
        loss,
        metrics,
        privacy is None if train_metrics is None else train_metrics,
        _preprocessing.as_preprocess(preprocess),
        aggregator,
        [] if personal is None else _trees.one_or_many(personal),
        by_client,
        secure_bound,
        privacy,
        micro_batch_size,
    )
    _check_protections(process)
    _check_effects(process)

    # An annotation is evaluated only when its computation is compiled, and the datasets are known.
    def rows():
        return tb.ops.rows_of("train", weights) if data is None else data

    @tb.computation
    def initialize():
        return process.initialize(None)

    @tb.computation
    def fit(train: Clients[rows()]):
        return process.initialize(train)

    @tb.computation
    def step(state, train: Clients[rows()]):
        return process.step(state, train)

    @tb.computation
    def evaluate(state, test: Clients[rows()]):
        return process.evaluate(state, test)

    @tb.computation
    def evaluate_own(state, test: Clients[rows()], train: Clients[rows()]):
        process.check_tested_clients(test, train)
        return process.evaluate(state, test)

    reads_rows = process.preprocess.fit is not None or algorithm.has_control
    # With privacy, not even whether a client has training rows may leave it.
    is_personal = len(process.personal) > 0 and privacy is None
    return fit if reads_rows else initialize, step, evaluate_own if is_personal else evaluate
