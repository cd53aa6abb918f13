"""The standard learning algorithms.

Each returns the entry points `initialize, step, evaluate`, which read the datasets `train` and
`test`. `options` may have the keys in _entry_points.OPTIONS. The default `batch_size` is `...` and
not None, because None means all of a client's rows.
"""

from tributary import (
    _aggregators,
    _entry_points,
    _local,
    _metrics,
    _preprocessing,
    _private_learning,
    _process,
    optim,
)

Preprocess = _preprocessing.Preprocess
standardize = _preprocessing.standardize
category_index = _preprocessing.category_index

mean = _aggregators.mean
clipped_mean = _aggregators.clipped_mean
median = _aggregators.median
trimmed_mean = _aggregators.trimmed_mean
quantized = _aggregators.quantized

ratio = _metrics.ratio
precision = _metrics.precision
recall = _metrics.recall
f1 = _metrics.f1
auc = _metrics.auc


def _descending(correction, has_control=False, pools_rows=False, more_names=()):
    """An algorithm whose clients descend along `correction(gradient, moved, drift)`."""

    def algorithm(
        weights,
        loss,
        data=None,
        metrics=None,
        preprocess=None,
        batch_size=...,
        epochs=None,
        steps=None,
        client_optimizer=None,
        server_optimizer=None,
        **options,
    ):
        assert epochs is None or steps is None, "give epochs or steps, and not both"
        for name, count in [("epochs", epochs), ("steps", steps)]:
            assert count is None or count >= 0, f"{name} cannot be negative"
        size = _private_learning.batch_size(batch_size, 32, options.get("privacy"))
        schedule = _local.Schedule(size, 1 if epochs is None else epochs, steps)
        optimizer = optim.sgd(0.05) if client_optimizer is None else client_optimizer
        _entry_points.check_optimizer(optimizer, "client_optimizer")

        def train(objective, start, rows, drift, private):
            def correct(gradient, w):
                return {k: correction(gradient[k], w[k] - start[k], drift.get(k)) for k in w}

            descend = _local.descend if private is None else private.descend
            return descend(objective, start, rows, schedule, optimizer, correct)

        server = optim.sgd(1.0) if server_optimizer is None else server_optimizer
        chosen = _process.Algorithm(train, server, has_control, pools_rows=pools_rows)
        names = (
            "batch_size",
            "epochs",
            "steps",
            "client_optimizer",
            "server_optimizer",
            *more_names,
        )
        return _entry_points.build(chosen, weights, loss, data, metrics, preprocess, options, names)

    return algorithm


def _uncorrected(gradient, moved, drift):
    return gradient


# McMahan et al. (2017). With a server optimiser it is FedAvgM, FedAdam or FedYogi.
fedavg = _descending(_uncorrected)

# Karimireddy et al. (2020). A client's control variate is its mean gradient of the round.
scaffold = _descending(lambda g, moved, drift: g if drift is None else g + drift, has_control=True)

# A baseline for simulations: the clients send their rows, and the server trains on them.
pooled = _descending(_uncorrected, pools_rows=True)


def fedprox(weights, loss, data=None, *arguments, mu=0.01, **options):
    """Li et al. (2020): a client's loss gains mu / 2 times its squared distance from the start."""
    return _descending(lambda g, moved, drift: g + mu * moved, more_names=("mu",))(
        weights, loss, data, *arguments, **options
    )


def local_only(weights, loss, data=None, *arguments, **options):
    """A baseline: each client trains and is tested on a model of its own."""
    # The seventh argument after `data` is the server's optimiser.
    given = {"server_optimizer": arguments[6] if len(arguments) > 6 else None, **options}
    for name in ["personal", "aggregator", "server_optimizer"]:
        assert _entry_points.is_left_out(given.get(name)), (
            f"{name} has no effect in local_only, whose clients keep all the weights"
        )
    return fedavg(weights, loss, data, *arguments, **{**options, "personal": "*"})


def fedsgd(
    weights,
    loss,
    data=None,
    metrics=None,
    preprocess=None,
    batch_size=...,
    *,
    server_optimizer=None,
    **options,
):
    """Each round is one step along the gradient of all the cohort's rows."""
    size = _private_learning.batch_size(batch_size, 256, options.get("privacy"))
    schedule = _local.Schedule(size, 1, None)
    assert _entry_points.is_left_out(options.get("personal")), (
        "fedsgd takes no steps at a client, so it has no personal"
    )

    def train(objective, start, rows, drift, private):
        if private is None:
            return _local.differentiate(objective, start, rows, schedule)
        one_step = _local.Schedule(None, None, 1)
        return private.descend(objective, start, rows, one_step, optim.sgd(0.0), lambda g, w: g)

    chosen = _process.Algorithm(
        train,
        optim.sgd(0.1) if server_optimizer is None else server_optimizer,
        sends_gradient=True,
    )
    names = ("batch_size", "server_optimizer")
    return _entry_points.build(chosen, weights, loss, data, metrics, preprocess, options, names)
