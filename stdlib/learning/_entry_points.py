"""Applies a process's options to its four parts, and builds its entry points."""

import tributary as tb
from tributary import (
    Clients,
    _aggregators,
    _clients,
    _compression,
    _evaluation,
    _parts,
    _preprocessing,
    _process,
    _reports,
    _robust,
    _terms,
    _trees,
)

OPTIONS = {
    "metrics": None,
    "preprocess": None,
    "augment": None,
    "regularizer": None,
    "client_state": None,
    "update_state": None,
    "keep_optimizer": False,
    "personal": None,
    "compress": None,
    "attack": None,
    "by_client": False,
    "cross_evaluate": False,
    "train_metrics": None,
    "secure_bound": None,
    "privacy": None,
    "micro_batch_size": None,
}


# A function is an aggregator too, so one of these that was not called must be told from it.
_MAKERS = (
    _aggregators.mean,
    _aggregators.clipped_mean,
    _compression.quantized,
    _robust.bulyan,
    _robust.centered_clipping,
    _robust.geometric_median,
    _robust.krum,
    _robust.median,
    _robust.trimmed_mean,
)


def check_names(options, own_names):
    """`own_names` are the other arguments of the function that was called."""
    for name in options:
        assert name in OPTIONS or name in own_names, (
            f"there is no argument '{name}'; it takes weights, loss, data, "
            + ", ".join([*own_names, *OPTIONS])
        )


def is_left_out(option):
    return option is None or (isinstance(option, (list, tuple)) and len(option) == 0)


def _with_hooks(client, given):
    """Each option wraps those before it, so the later ones see their updates."""
    assert given["update_state"] is None or given["client_state"] is not None, (
        "update_state needs client_state, the state that a client starts with"
    )
    if given["augment"] is not None:
        client = _clients.with_augmentation(client, given["augment"])
    if given["regularizer"] is not None:
        client = _clients.with_regularizer(client, given["regularizer"])
    if given["client_state"] is not None:
        client = _clients.with_state(client, given["client_state"], given["update_state"])
    if given["keep_optimizer"]:
        client = _clients.with_kept_optimizer(client)
    if not is_left_out(given["personal"]):
        client = _clients.with_personal(client, _trees.one_or_many(given["personal"]))
    if given["attack"] is not None:
        assert hasattr(given["attack"], "corrupt"), (
            "attack must be one such as tb.learning.sign_flip(2)"
        )
        client = given["attack"].corrupt(client)
    if given["compress"] is not None:
        client = _compression.with_compression(client, given["compress"])
    return client


def _as_aggregator(given):
    if given is None:
        return _aggregators.mean()
    assert not any(given is maker for maker in _MAKERS), (
        "call the aggregator, as in aggregator=tb.learning.median()"
    )
    made = given if isinstance(given, _aggregators.Aggregator) else _aggregators.of_function(given)
    return made._replace(terms=(*made.terms, *_terms.declare("aggregator", _terms.AGGREGATES)))


def _terms_of(given, preprocess):
    reason = "the server may see only the sum of all"
    hides = {_terms.SENDS_IN_CLEAR: reason, _terms.SHOWS_CLIENTS: reason}
    needs_steps = {_terms.TAKES_NO_STEPS: "no client has a model of its own"}
    declared = [
        (given["secure_bound"] is not None, "secure_bound", [], hides),
        (given["by_client"], "by_client", [_terms.SHOWS_CLIENTS], {}),
        (
            given["cross_evaluate"],
            "cross_evaluate",
            [_terms.SENDS_IN_CLEAR, _terms.COUNTS_WITHOUT_NOISE],
            needs_steps,
        ),
        (given["train_metrics"], "train_metrics", [_terms.COUNTS_WITHOUT_NOISE], {}),
        (preprocess.fit is not None, "a fitted preprocess", [_terms.COUNTS_WITHOUT_NOISE], {}),
    ]
    return tuple(_terms.declare(*terms)[0] for applies, *terms in declared if applies)


def _assemble(weights, loss, send, client, aggregator, server, given):
    size = given["micro_batch_size"]
    assert size is None or size >= 1, "micro_batch_size must be 1 or more"
    preprocess = _preprocessing.as_preprocess(given["preprocess"])
    model = _process.Model(loss, given["metrics"], preprocess, size)
    has_metrics = given["train_metrics"] is None or given["train_metrics"]
    assembled = _process.Process(
        weights,
        model if has_metrics else model._replace(metrics=None),
        model,
        send,
        _with_hooks(client, given),
        _as_aggregator(aggregator),
        server,
        _reports.Reporter(_aggregators.Sums(given["secure_bound"]), given["by_client"]),
        _terms_of(given, preprocess),
    )
    if given["privacy"] is None:
        return assembled
    assert hasattr(given["privacy"], "protect"), (
        "privacy must be tb.privacy.dp_sgd(...) or tb.privacy.dp_fedavg(...)"
    )
    return given["privacy"].protect(assembled)


def _part(given, kind, default, advice):
    assert given is None or isinstance(given, kind), advice
    return default() if given is None else given


def process(
    weights, loss, data=None, send=None, client=None, aggregator=None, server=None, **options
):
    """Returns the entry points `initialize, step, evaluate` of a round that has these parts."""
    check_names(options, ("send", "client", "aggregator", "server"))
    if isinstance(aggregator, _compression.Compressor):
        assert options.get("compress") is None, "give compress, or a compressing aggregator"
        aggregator, options = _aggregators.mean(), {**options, "compress": aggregator}
    given = {**OPTIONS, **options}
    assembled = _assemble(
        weights,
        loss,
        _part(send, _parts.Send, _parts.send_state, "send must be a Send, as send_state() gives"),
        _part(
            client,
            _parts.Client,
            _clients.local_training,
            "client must be a Client, as local_training() gives",
        ),
        aggregator,
        _part(
            server,
            _parts.Server,
            _parts.server_step,
            "server must be a Server, as server_step() gives",
        ),
        given,
    )
    assembled.check()
    return _entry_points(assembled, data, given["cross_evaluate"])


def _entry_points(process, data, has_matrix):
    # An annotation is evaluated only when its computation is compiled, and the datasets are known.
    def rows():
        return tb.ops.rows_of("train", process.weights) if data is None else data

    # With privacy, not even whether a client has training rows may leave it.
    checks_clients = process.client.tested is not _parts.nothing and process.counts_rows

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
        return _evaluation.evaluate(process, state, test)

    @tb.computation
    def evaluate_own(state, test: Clients[rows()], train: Clients[rows()]):
        if checks_clients:
            _evaluation.check_tested_clients(process, test, train)
        if has_matrix:
            return _evaluation.cross_evaluate(process, state, test, train)
        return _evaluation.evaluate(process, state, test)

    reads_rows = process.testing.preprocess.fit is not None or process.server.fit is not None
    return (
        fit if reads_rows else initialize,
        step,
        evaluate_own if checks_clients or has_matrix else evaluate,
    )
