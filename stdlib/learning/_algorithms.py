"""The standard algorithms. Each is a choice of the four parts.

The default `batch_size` is `...` and not None, because None means all of a client's rows.
"""

import tributary as tb
from tributary import (
    _aggregators,
    _clients,
    _entry_points,
    _metrics,
    _parts,
    _process,
    _terms,
    _trees,
    float64,
    optim,
)

_COMMON = ("batch_size", "epochs", "steps", "client_optimizer", "server_optimizer", "aggregator")


def _algorithm(parts, *own_names):
    """Makes an algorithm of `parts(client, server)`, which changes some parts of FedAvg."""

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
        _entry_points.check_names(options, (*_COMMON, *own_names))
        client = _clients.local_training(batch_size, epochs, steps, client_optimizer)
        server = _parts.server_step(server_optimizer)
        chosen = {"client": client, "server": server, **parts(client, server)}
        given = {name: x for name, x in options.items() if x is not None}
        return _entry_points.process(
            weights, loss, data, metrics=metrics, preprocess=preprocess, **{**chosen, **given}
        )

    return algorithm


# McMahan et al. (2017). With a server optimiser it is FedAvgM, FedAdam or FedYogi.
fedavg = _algorithm(lambda client, server: {})


def _pulled(task, toward, strength):
    return task.corrected(lambda name, x: strength * (x - toward[name]), personal=True)


def fedprox(weights, loss, data=None, *arguments, mu=0.01, **options):
    """Li et al. (2020): a client's loss gains mu / 2 times its squared distance from the start."""

    def parts(client, _):
        return {"client": client.extend(lambda task: _pulled(task, task.start, mu))}

    return _algorithm(parts, "mu")(weights, loss, data, *arguments, **options)


def _scaffold(client, server):
    """Karimireddy et al. (2020). A client's control variate is its mean gradient of the round.

    The server's is the mean of the clients', by rows, so that the objective is that of FedAvg.
    """

    def init(w):
        return {"control": _parts.zeros(w)}

    def before(task):
        drift = tb.tree_map(tb.subtract, task.sent["control"], task.own["control"])
        return task.corrected(lambda name, _: drift[name])

    def after(task, work):
        old, gradient = task.own["control"], work.trained.mean_gradient
        new = {name: tb.where(work.rows > 0, gradient.get(name, x), x) for name, x in old.items()}
        change = tb.tree_map(lambda a, b: (a - b) * work.rows, new, old)
        return work.keeping(control=new).adding(control=change)

    def move(state, update, totals):
        rows = max(int(state["rows"]), 1)
        control = tb.tree_map(
            lambda c, total: c + total / rows, state["control"], totals["control"]
        )
        return update, {"control": control}

    def fit(train, sums):
        return {"rows": sums.total(tb.federated_map(_trees.count_rows, train), 1)}

    terms = _terms.declare(
        "scaffold's control variate",
        [_terms.COUNTS_WITHOUT_NOISE, _terms.KEEPS_STATE, _terms.SENDS_TOTALS],
    )
    return {
        "send": _parts.send_state("control"),
        "client": client.extend(before, after, init, terms),
        "server": server.extend(move, init)._replace(fit=fit),
    }


scaffold = _algorithm(_scaffold)


def _effective_steps(optimizer, name, steps):
    """How far `optimizer` goes along a constant gradient, in units of its first step."""
    origin, gradient = {name: float64(0)}, {name: float64(1)}
    state = optimizer.init(origin)
    first = total = float64(0)
    for step in range(steps):
        moved, state = optimizer.update(origin, gradient, state)
        total += moved[name]
        first = tb.where(step == 0, total, first)
    return float(tb.where(first != 0, total / first, 1))


def _fednova(client, server):
    """Wang et al. (2020): each update is divided by its steps, and their mean by the mean steps."""

    def after(task, work):
        steps = _effective_steps(client.optimizer, list(task.start)[0], work.trained.steps)
        update = tb.tree_map(lambda x: x / steps, work.update)
        return work._replace(update=update).adding(steps=float64(steps) * work.rows)

    def scale(_, update, totals):
        steps = float(totals["steps"] / totals["rows"])
        return tb.tree_map(lambda x: x * steps, update), {}

    refuses = {_terms.KEEPS_OPTIMIZER: "an update would also hold the steps of earlier rounds"}
    terms = _terms.declare("fednova", _terms.SENDS_TOTALS, refuses)
    return {"client": client.extend(after=after, terms=terms), "server": server.extend(scale)}


fednova = _algorithm(_fednova)


def feddyn(weights, loss, data=None, *arguments, alpha=0.01, **options):
    """Acar et al. (2021): each client's penalty moves until its optimum is the common one."""
    assert alpha > 0, "alpha must be above 0"

    def init(w):
        return {"gradient": _parts.zeros(w)}

    def before(task):
        own = task.own["gradient"]
        return _pulled(task, task.start, alpha).corrected(lambda name, _: -own[name])

    def after(task, work):
        own = {k: g + alpha * work.update[k] for k, g in task.own["gradient"].items()}
        return work.keeping(gradient=own).adding(clients=int(work.rows > 0))

    def correct(state, update, totals):
        share = int(totals["clients"]) / tb.population_size()
        mean = tb.tree_map(lambda h, x: h + alpha * share * x, state["gradient"], update)
        return tb.tree_map(lambda x, h: x + h / alpha, update, mean), {"gradient": mean}

    def parts(client, server):
        refuses = {_terms.WEIGHS_BY_ROWS: "its clients count equally"}
        terms = _terms.declare("feddyn", [_terms.KEEPS_STATE, _terms.SENDS_TOTALS], refuses)
        return {
            "client": client.extend(before, after, init, terms),
            "aggregator": _aggregators.mean(weighted=False),
            "server": server.extend(correct, init),
        }

    return _algorithm(parts, "alpha")(weights, loss, data, *arguments, **options)


def ditto(weights, loss, data=None, *arguments, pull=0.1, **options):
    """Li et al. (2021): beside FedAvg, each client trains its own model, pulled to the server's."""
    assert pull >= 0, "pull cannot be negative"

    def parts(client, _):
        def after(task, work):
            own = task._replace(start=task.own["model"], optimizer_state=None)
            return work.keeping(model=client.train(_pulled(own, task.start, pull)).end)

        extended = client.extend(after=after, terms=_terms.declare("ditto", _terms.KEEPS_STATE))
        extended = extended.with_whole(lambda w: {"model": _trees.flatten(w)})
        return {"client": extended._replace(tested=lambda own: own["model"])}

    return _algorithm(parts, "pull")(weights, loss, data, *arguments, **options)


def diloco(weights, loss, data=None, metrics=None, preprocess=None, batch_size=..., **options):
    """Douillard et al. (2023): many steps of AdamW at the clients, and Nesterov's at the server."""
    defaults = {
        "steps": 500 if options.get("epochs") is None else None,
        "client_optimizer": optim.adamw(4e-4, weight_decay=0.1),
        "server_optimizer": optim.sgd(0.7, momentum=0.9, nesterov=True),
        "keep_optimizer": True,
    }
    given = {name: x for name, x in options.items() if x is not None}
    return fedavg(weights, loss, data, metrics, preprocess, batch_size, **{**defaults, **given})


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
    _entry_points.check_names(options, ("batch_size", "server_optimizer", "aggregator"))
    return _entry_points.process(
        weights,
        loss,
        data,
        client=_clients.full_gradient(batch_size),
        server=_parts.server_step(optim.sgd(0.1) if server_optimizer is None else server_optimizer),
        metrics=metrics,
        preprocess=preprocess,
        **options,
    )


def _train_at_server(process, _, sent, own, train):
    rows = _trees.reduce_rows(train, _trees.join, lambda rows: rows)
    done = tb.federated_map(process.train, sent, own, rows)
    metrics = tb.federated_map(_metrics.finish, done["counts"])
    return _process.Outcome(done["update"], done["statistics"], {"rows": done["rows"]}, {}, metrics)


def pooled(weights, loss, data=None, *arguments, **options):
    """A baseline for simulations: the clients send their rows, and the server trains on them."""
    reason = "that has no effect in pooled, which trains one model at the server"
    assert options.get("aggregator") is None, f"it takes no aggregator: {reason}"
    terms = _terms.declare(
        "pooled",
        [_terms.COUNTS_WITHOUT_NOISE, _terms.SENDS_IN_CLEAR],
        {_terms.KEEPS_STATE: reason, _terms.CHANGES_UPDATES: reason},
    )
    gathers = _aggregators.Aggregator(None, terms=terms, run=_train_at_server)
    return _algorithm(lambda *_: {"aggregator": gathers})(
        weights, loss, data, *arguments, **options
    )
