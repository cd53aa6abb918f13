"""Step 2: the words that the most speakers use.

trib run words.py --data speeches.toml
"""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, Ragged, string


class Speeches(NamedTuple):
    words: Ragged[string[None]]


@tb.computation
def main(speeches: Clients[Speeches]):
    words = tb.federated_map(lambda s: tb.ragged.values(s.words), speeches)
    return {
        "speakers": tb.population_size(),
        "words": tb.analytics.frequent_strings(words, top=5, by="clients"),
    }
