"""LoRA with Adam on a GPT-2 of random weights in bfloat16. The server's state holds those too."""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, bfloat16, float32, int64, nn

WIDTH = tb.param("width", 768)
WORDS = tb.param("words", 50257)
HEAD, RANK, LAYERS = 64, 8, WIDTH // 64
OPTIMIZER = tb.optim.adam(tb.param("rate", 0.001))


class Texts(NamedTuple):
    image: int64[None, None]
    label: int64[None, None]


def frozen(*shape):
    return tb.astype(0.02 * tb.random.normal(shape), bfloat16)


def first_state():
    shapes = [(3 * WIDTH, WIDTH), (WIDTH, WIDTH), (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)]
    base = {
        "words": frozen(WORDS, WIDTH),
        "places": frozen(1024, WIDTH),
        "layers": [[frozen(*shape) for shape in shapes] for _ in range(LAYERS)],
    }
    down, up = (RANK, WIDTH), (3 * WIDTH, RANK)
    return base, [[0.02 * tb.random.normal(down), tb.zeros(up)] for _ in range(LAYERS)]


def dense(x, weight):
    return tb.astype(nn.linear(tb.astype(x, bfloat16), weight), float32)


def attend(x):
    rows, length = x.shape[0], x.shape[1]
    parts = tb.permute_dims(x.reshape(rows, length, 3, WIDTH // HEAD, HEAD), (2, 0, 3, 1, 4))
    mixed = nn.scaled_dot_product_attention(parts[0], parts[1], parts[2], is_causal=True)
    return tb.swapaxes(mixed, 1, 2).reshape(rows, length, WIDTH)


def loss(adapters, base, batch):
    places = base["places"][: batch.image.shape[1]]
    x = tb.astype(nn.embedding(batch.image, base["words"]) + places, float32)
    for w, (down, up) in zip(base["layers"], adapters, strict=True):
        y = nn.layer_norm(x, (WIDTH,))
        x = x + dense(attend(dense(y, w[0]) + nn.linear(nn.linear(y, down), up)), w[1])
        x = x + dense(nn.gelu(dense(nn.layer_norm(x, (WIDTH,)), w[2]), "tanh"), w[3])
    scores = dense(nn.layer_norm(x, (WIDTH,)), base["words"])
    return nn.cross_entropy(scores.reshape(-1, WORDS), batch.label.reshape(-1))


def train_locally(state, rows):
    base, adapters = state
    moments = OPTIMIZER.init(adapters)
    for batch in tb.batches(rows, tb.param("batch", 8), shuffle=True):
        gradient = tb.grad(loss)(adapters, base, batch)
        adapters, moments = OPTIMIZER.update(adapters, gradient, moments)
    return adapters


@tb.computation
def initialize():
    return tb.federated_value(first_state(), tb.SERVER)


@tb.computation
def step(state, train: Clients[Texts]):
    trained = tb.federated_mean(
        tb.federated_map(train_locally, tb.federated_broadcast(state), train)
    )
    return tb.federated_map(lambda old, new: (old[0], new), state, trained), {}
