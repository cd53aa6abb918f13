"""Faulty clients, for simulations. An attack is a function from a client part to another."""

from collections.abc import Callable
from typing import NamedTuple

import tributary as tb
from tributary import _terms, float64


class Attack(NamedTuple):
    corrupt: Callable


def _membership(clients):
    """Returns a function that says, at a client, whether it is among `clients`."""
    if isinstance(clients, (list, tuple, range)):
        return lambda: tb.any(tb.asarray(list(clients), tb.int64) == tb.client_index())
    assert isinstance(clients, int) and clients >= 0, (
        "clients is how many attack, from the first in the roster on, or a list of their indices"
    )
    return lambda: tb.client_index() < clients


def _alone(name, clients, forge):
    """An attack in which each of `clients` sends `forge(x)` for each array of its update."""
    is_attacker = _membership(clients)

    def after(_, work):
        update = work.update
        if is_attacker():
            update = tb.tree_map(forge, update)
        return work._replace(update=update)

    terms = _terms.declare(name, _terms.CHANGES_UPDATES)
    return Attack(lambda client: client.extend(after=after, terms=terms))


def sign_flip(clients, scale=1.0):
    """Each attacker sends its update times -`scale`."""
    return _alone("sign_flip", clients, lambda x: -scale * x)


def noise(clients, scale=1.0):
    """Each attacker sends normal noise with a deviation of `scale`, in place of its update."""
    return _alone("noise", clients, lambda x: scale * tb.random.normal(x.shape, x.dtype))


def _largest_unnoticed(honest, attackers):
    """How many deviations the attackers can move before they lose the majority's support."""
    supporters = max((honest + attackers) // 2 + 1 - attackers, 1)
    return float(tb.stats.normal_ppf(float64(max(1 - supporters / max(honest, 1), 0.5))))


def little_is_enough(clients, z=None):
    """Baruch et al. (2019): all send the honest updates' mean, moved by `z` of their deviations."""
    is_attacker = _membership(clients)

    def powers(done):
        takes_part = done["rows"] > 0
        is_honest = takes_part and not is_attacker()
        update = tb.tree_map(
            lambda x: tb.where(is_honest, tb.astype(x, float64), 0), done["update"]
        )
        counts = int(is_honest), int(takes_part and not is_honest)
        return counts, update, tb.tree_map(tb.square, update)

    def plan(sums):
        (honest, attackers), totals, squares = sums
        deviations = _largest_unnoticed(int(honest), int(attackers)) if z is None else z
        count = max(int(honest), 1)

        def forged(total, square):
            mean = total / count
            return mean - deviations * tb.sqrt(tb.maximum(square / count - mean * mean, 0))

        return tb.tree_map(forged, totals, squares)

    def replace(done, forged):
        update = done["update"]
        if is_attacker():
            update = tb.tree_map(lambda x, y: tb.astype(y, x.dtype), update, forged)
        return {**done, "update": update}

    def corrupt(client):
        def finish(done, own):
            done = client.finish(done, own)
            forged = tb.federated_map(plan, tb.federated_sum(tb.federated_map(powers, done)))
            return tb.federated_map(replace, done, tb.federated_broadcast(forged))

        terms = _terms.declare("little_is_enough", [_terms.CHANGES_UPDATES, _terms.SENDS_IN_CLEAR])
        return client.extend(terms=terms)._replace(finish=finish)

    return Attack(corrupt)
