"""What each part of a round declares about itself, and the one check of those declarations.

A fact is a phrase that follows "which", so that a refusal can quote it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

AGGREGATES = "has its own way to combine the updates"
CHANGES_UPDATES = "changes the updates that the clients send"
COUNTS_WITHOUT_NOISE = "releases what it counts in the rows without noise"
KEEPS_OPTIMIZER = "keeps the clients' optimisers between rounds"
KEEPS_STATE = "keeps a state at each client"
READS_UPDATES = "reads the updates as the clients have them"
SENDS_IN_CLEAR = "lets the server see what single clients send"
SENDS_TOTALS = "sends sums beside the update"
SHOWS_CLIENTS = "reports on each client"
TAKES_BATCHES = "divides the rows into batches of its own"
TAKES_NO_STEPS = "takes no steps at a client"
WEIGHS_BY_ROWS = "weighs the clients by their rows"


class Terms(NamedTuple):
    name: str
    does: Sequence[str]
    # Each maps a fact about the other parts to the reason.
    refuses: Mapping[str, str]
    needs: Mapping[str, str]


def declare(name, does=(), refuses=None, needs=None):
    """Returns the terms of a part. They are a tuple, so `+` joins those of several."""
    facts = [does] if isinstance(does, str) else list(does)
    return (Terms(name, facts, {} if refuses is None else refuses, {} if needs is None else needs),)


def check(terms):
    for own in terms:
        others = [other for other in terms if other.name != own.name]
        for fact, reason in own.refuses.items():
            for other in others:
                assert fact not in other.does, (
                    f"{own.name} cannot be combined with {other.name}, which {fact}: {reason}"
                )
        for fact, reason in own.needs.items():
            assert any(fact in other.does for other in others), (
                f"{own.name} needs a part which {fact}: {reason}"
            )
