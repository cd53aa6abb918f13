"""The parts of a round, and the values that pass between them. _aggregators.py has the fourth.

Weights and updates are flat dicts here, as _trees.flatten gives. Each part's `init(weights)` gives
the fields that it adds to the state, and its other function returns the fields that it changes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tributary as tb
from tributary import _local, _terms, _trees, optim


def nothing(*_):
    return {}


def merged(*fields):
    """Joins the fields of several parts, none of which may take another's name."""
    together = {}
    for own in fields:
        for name in own:
            assert name not in together, f"two parts of the round both keep a state named '{name}'"
        together.update(own)
    return together


def conformed(given, like, what, needed=None):
    """Checks flat arrays from a part against the weights `like`, and gives them those dtypes."""
    assert isinstance(given, dict), f"{what} must be a flat dict of arrays"
    for name, x in given.items():
        assert name in like, f"{what} has '{name}', but must be a flat dict of {', '.join(like)}"
        shape = tb.asarray(x).shape
        assert shape == like[name].shape, (
            f"'{name}' of {what} has the shape {shape}, but the weight has {like[name].shape}"
        )
    for name in like if needed is None else needed:
        assert name in given, f"{what} lacks '{name}'"
    return {name: tb.astype(tb.asarray(x), like[name].dtype) for name, x in given.items()}


def with_fields(result, what):
    """Checks the result of a part's function that gives a value and the changed fields."""
    assert isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict), (
        f"{what} must return two values, the second a dict of the fields that it changes"
    )
    return result


class Send(NamedTuple):
    """`prepare(state)` gives what the clients get beside the weights, and its changed fields."""

    prepare: Callable
    init: Callable = nothing
    terms: Sequence[_terms.Terms] = ()


class Task(NamedTuple):
    """What a client trains from."""

    start: Mapping[str, Any]  # All of its weights.
    sent: Mapping[str, Any]
    own: Mapping[str, Any]
    rows: Any
    objective: _local.Objective
    # The names of the weights that stay at the client.
    personal: Sequence[str]
    # How it takes its steps: _local.PLAIN, or DP-SGD.
    method: Any = _local.PLAIN
    # Maps a gradient and the present weights to the direction of a step.
    correct: Callable = _local.uncorrected
    # None stands for the optimiser's first state.
    optimizer_state: Any = None

    def corrected(self, term, personal=False):
        """Returns the task, with `term(name, x)` added to the gradient of each weight `x`."""

        def correct(gradient, w):
            return {
                name: g + term(name, w[name]) if personal or name not in self.personal else g
                for name, g in self.correct(gradient, w).items()
            }

        return self._replace(correct=correct)

    def as_update(self, changes):
        """Returns an array for each of the server's weights, with zeros for running statistics."""
        return padded(changes, {k: x for k, x in self.start.items() if k not in self.personal})

    def unflatten(self, w):
        """Returns flat weights in the containers that the loss takes."""
        return _trees.refill(self.objective.like, w)


class Work(NamedTuple):
    """What a client's training gives."""

    update: Mapping[str, Any]
    trained: _local.Trained
    # The client's changed fields, and the values that the server gets as sums over the cohort.
    own: Mapping[str, Any]
    totals: Mapping[str, Any]

    @property
    def end(self):
        return {**self.trained.weights, **self.trained.statistics}

    @property
    def rows(self):
        return self.trained.rows

    def keeping(self, **fields):
        return self._replace(own={**self.own, **fields})

    def adding(self, **totals):
        return self._replace(totals=merged(self.totals, totals))


class Client(NamedTuple):
    """`train(task)` gives a Work."""

    train: Callable
    init: Callable = nothing
    terms: Sequence[_terms.Terms] = ()
    # The library's own options set the remaining fields.
    # Like `init`, from the weights as the loss takes them, which include the personal ones.
    init_whole: Callable = nothing
    # The patterns of the weights that stay at the client.
    personal: Sequence[str] = ()
    # `tested(own)` gives weights that evaluation takes in place of the server's.
    tested: Callable = nothing
    # `finish(done, own)` changes the placed results of the whole cohort, before they are sent.
    finish: Callable = lambda done, _: done
    # If `finish` encodes the updates, `decode(message, like)` undoes that.
    decode: Any = None
    # The optimiser of local training, for the parts that keep or measure its state.
    optimizer: Any = None

    def work(self, task):
        done = self.train(task)
        assert isinstance(done, Work), "a client's `train` and `after` must return the work"
        return done

    def extend(self, before=None, after=None, init=nothing, terms=()):
        """Returns a client that trains on `before(task)`, and gives `after(task, work)`."""

        def train(task):
            given = task if before is None else before(task)
            assert isinstance(given, Task), "a client's `before` must return the task"
            work = self.work(given)
            return work if after is None else after(task, work)

        return self._replace(
            train=train,
            init=lambda w: merged(self.init(w), init(w)),
            terms=(*self.terms, *terms),
        )

    def with_whole(self, init):
        return self._replace(init_whole=lambda w: merged(self.init_whole(w), init(w)))


class Server(NamedTuple):
    """`step(state, update, totals)` gives the changed fields, with "weights" among them."""

    step: Callable
    init: Callable = nothing
    terms: Sequence[_terms.Terms] = ()
    # `fit(train, sums)` gives fields that come from the clients' rows, before the first round.
    fit: Any = None

    def extend(self, before, init=nothing, terms=()):
        """Returns a server that steps along the update of `before(state, update, totals)`.

        That function also returns the fields that it changes.
        """

        def step(state, update, totals):
            update, fields = with_fields(before(state, update, totals), "a server's `before`")
            update = conformed(update, state["weights"], "the update of a server's `before`")
            return merged(self.step(state, update, totals), fields)

        return self._replace(
            step=step, init=lambda w: merged(self.init(w), init(w)), terms=(*self.terms, *terms)
        )


def check_optimizer(optimizer, name):
    assert hasattr(optimizer, "update"), f"{name} must be an optimiser, such as tb.optim.adam(0.01)"
    return optimizer


def send_state(*names):
    """Sends the weights, and these fields of the server's state."""
    return Send(lambda state: ({name: state[name] for name in names}, {}))


def server_step(optimizer=None):
    """Gives the update to an optimiser as its gradient. The default subtracts it."""
    chosen = check_optimizer(optim.sgd(1.0) if optimizer is None else optimizer, "server_optimizer")

    def step(state, update, _):
        weights, moved = chosen.update(state["weights"], update, state["optimizer"])
        return {"weights": weights, "optimizer": moved}

    return Server(step, lambda w: {"optimizer": chosen.init(w)})


def zeros(w):
    return tb.tree_map(tb.zeros_like, w)


def padded(part, w):
    """Returns `part` with zeros for those of the weights `w` that it lacks."""
    return {name: part[name] if name in part else tb.zeros_like(x) for name, x in w.items()}
