"""Step 2: trains the adapters of the model that prepare.py has written.

trib run train.py --data all.toml --rounds 5 --out run
"""

from typing import NamedTuple

import tributary as tb
from tributary import int64, nn

model = tb.load_onnx("model.onnx")
noise = tb.param("noise", 0.0)


class Rows(NamedTuple):
    tokens: int64[None, 64]


def loss(w, batch):
    scores, w = model.train(w, batch.tokens[:, :-1])
    return nn.cross_entropy(tb.moveaxis(scores, -1, 1), batch.tokens[:, 1:]), w


private = {"privacy": tb.privacy.dp_sgd(clip=1.0, noise=noise, rate=0.25)}

initialize, step, evaluate = tb.learning.fedavg(
    model.weights,
    loss,
    Rows,
    steps=2,
    client_optimizer=tb.optim.adam(0.002),
    micro_batch_size=8,
    secure_bound=1.0 if tb.param("secure", False) else None,
    **(private if noise > 0 else {"batch_size": 8}),
)
