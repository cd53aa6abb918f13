"""Step 3: predicts each character from the four before it. Speeches are ragged, and never padded.

trib run train.py --data speeches.toml --rounds 100 --cohort 10 --eval-every 20 --out run
"""

from typing import NamedTuple

import tributary as tb
from tributary import Ragged, int64, nn

ALPHABET = 128
CONTEXT = 4
WIDTH = 16
HIDDEN = 128


class Speeches(NamedTuple):
    characters: Ragged[int64[None]]


def first_weights():
    return {
        "table": tb.random.normal((ALPHABET, WIDTH)),
        "hidden": 0.1 * tb.random.normal((HIDDEN, CONTEXT * WIDTH)),
        "hidden_bias": tb.zeros(HIDDEN),
        "output": tb.zeros((ALPHABET, HIDDEN)),
        "output_bias": tb.zeros(ALPHABET),
    }


def predict(w, batch):
    """The scores and the truth for every character that has a context. A slice cuts each speech."""
    x = nn.embedding(batch.characters, w["table"])
    context = tb.concat([x[:, i : i - CONTEXT] for i in range(CONTEXT)], axis=2)
    hidden = nn.relu(nn.linear(context, w["hidden"], w["hidden_bias"]))
    scores = nn.linear(hidden, w["output"], w["output_bias"])
    return tb.ragged.values(scores), tb.ragged.values(batch.characters[:, CONTEXT:])


def loss(w, batch):
    scores, truth = predict(w, batch)
    return nn.cross_entropy(scores, truth, reduction="sum") / max(len(truth), 1)


def metrics(w, batch):
    """A ratio counts characters, where a plain mean would count speeches."""
    scores, truth = predict(w, batch)
    return {"accuracy": tb.learning.ratio(tb.argmax(scores, axis=1) == truth, len(truth))}


initialize, step, evaluate = tb.learning.fedavg(
    first_weights,
    loss,
    data=Speeches,
    metrics=metrics,
    batch_size=4,
    client_optimizer=tb.optim.sgd(0.5),
)
