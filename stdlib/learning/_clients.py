"""The two kinds of a client's work, and the options that extend either."""

from tributary import _local, _parts, _terms, _trees, optim


def _batches(given, default):
    """The size of a batch and its terms, where `...` stands for an argument that was left out."""
    if given is ...:
        return default, ()
    return given, () if given is None else _terms.declare("batch_size", _terms.TAKES_BATCHES)


def local_training(batch_size=..., epochs=None, steps=None, optimizer=None):
    """A client that takes steps from the weights that it was sent. Its update is start - end."""
    assert epochs is None or steps is None, "give epochs or steps, and not both"
    for name, count in [("epochs", epochs), ("steps", steps)]:
        assert count is None or count >= 0, f"{name} cannot be negative"
    size, terms = _batches(batch_size, 32)
    schedule = _local.Schedule(size, 1 if epochs is None else epochs, steps)
    chosen = optim.sgd(0.05) if optimizer is None else optimizer
    _parts.check_optimizer(chosen, "client_optimizer")

    def train(task):
        kept = task.optimizer_state is not None
        trained = task.method.descend(
            task, schedule, _over_all(chosen, task.start) if kept else chosen
        )
        update = {name: task.start[name] - x for name, x in trained.weights.items()}
        return _parts.Work(task.as_update(update), trained, {}, {})

    return _parts.Client(train, terms=terms, optimizer=chosen)


def _over_all(optimizer, weights):
    """Lets a state that was made before the loss was seen have entries for running statistics."""

    def update(w, gradient, state):
        moved, state = optimizer.update(
            _parts.padded(w, weights), _parts.padded(gradient, weights), state
        )
        return {name: moved[name] for name in w}, state

    return optim.Optimizer(optimizer.init, update)


def full_gradient(batch_size=...):
    """A client whose update is the gradient of all its rows."""
    size, terms = _batches(batch_size, 256)

    def train(task):
        trained = task.method.differentiate(task, _local.Schedule(size, 1, None))
        gradient = task.correct(trained.mean_gradient, trained.weights)
        return _parts.Work(task.as_update(gradient), trained, {}, {})

    return _parts.Client(train, terms=terms + _terms.declare("fedsgd", _terms.TAKES_NO_STEPS))


def _needs_steps(name, *facts):
    return _terms.declare(
        name, [_terms.KEEPS_STATE, *facts], {_terms.TAKES_NO_STEPS: "it would have no effect"}
    )


def with_personal(client, patterns):
    """The client keeps these weights for itself, in the field "weights" of its state."""

    def init(weights):
        flat = _trees.flatten(weights)
        for pattern in patterns:
            assert any(_trees.matches(name, pattern) for name in flat), (
                f"personal has '{pattern}', but the weights are {', '.join(flat)}"
            )
        return {"weights": {k: x for k, x in flat.items() if _trees.matches_any(k, patterns)}}

    def after(task, work):
        return work.keeping(weights={name: work.end[name] for name in task.own["weights"]})

    extended = client.extend(after=after, terms=_needs_steps("personal")).with_whole(init)
    return extended._replace(
        personal=patterns, tested=lambda own: {**own["weights"], **client.tested(own)}
    )


def with_kept_optimizer(client):
    assert client.optimizer is not None, (
        "keep_optimizer needs a client that has an optimiser, as Client(..., optimizer=) names it"
    )
    return client.extend(
        lambda task: task._replace(optimizer_state=task.own["optimizer"]),
        lambda task, work: work.keeping(optimizer=work.trained.optimizer_state),
        terms=_needs_steps("keep_optimizer", _terms.KEEPS_OPTIMIZER),
    ).with_whole(lambda w: {"optimizer": client.optimizer.init(_trees.flatten(w))})


def with_state(client, first, update):
    """The client has a state of the user's, in the field "state". It changes only with rows."""

    def init(weights):
        return {"state": first(weights) if callable(first) else first}

    def after(task, work):
        own = task.own["state"]
        if work.rows > 0:
            own = update(own, task.unflatten(task.start), task.unflatten(work.end))
        return work.keeping(state=own)

    if update is None:
        terms = _terms.declare("client_state", _terms.KEEPS_STATE)
        return client.extend(terms=terms).with_whole(init)
    return client.extend(after=after, terms=_needs_steps("update_state")).with_whole(init)


def with_regularizer(client, regularizer):
    def before(task):
        start, own = task.unflatten(task.start), task.own.get("state")
        return task._replace(
            objective=task.objective._replace(
                penalty=lambda w, batch: regularizer(w, start, own, batch)
            )
        )

    return client.extend(before)


def with_augmentation(client, augment):
    def before(task):
        first = task.objective.augment
        return task._replace(
            objective=task.objective._replace(augment=lambda batch: augment(first(batch)))
        )

    return client.extend(before)
