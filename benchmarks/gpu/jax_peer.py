"""The works with many clients in JAX: a round is one compiled vmap over a scan.

python jax_peer.py FOLDER
"""

import math
import sys
from pathlib import Path
from typing import Any

import jax
from jax import numpy as jnp
from works import Work


def dense(x: Any, layer: Any) -> Any:
    return x @ layer[0].T + layer[1]


def convolve(x: Any, layer: Any) -> Any:
    return jax.nn.relu(jax.lax.conv(x, layer[0], (1, 1), "VALID") + layer[1][:, None, None])


def dropout(x: Any, share: float, key: Any) -> Any:
    return jnp.where(jax.random.bernoulli(key, 1 - share, x.shape), x / (1 - share), 0)


def mlp(w: Any, x: Any, _: Any) -> Any:
    return dense(jax.nn.relu(dense(jax.nn.relu(dense(x.reshape(len(x), -1), w[0])), w[1])), w[2])


def cifar(w: Any, x: Any, key: Any) -> Any:
    first, second = jax.random.split(key)
    x = convolve(convolve(x, w[0]), w[1])
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    x = jax.nn.relu(dense(dropout(x, 0.25, first).reshape(len(x), -1), w[2]))
    return dense(dropout(x, 0.5, second), w[3])


def main() -> None:
    # TF32 would be a lower precision than ours.
    jax.config.update("jax_default_matmul_precision", "highest")
    work, *arrays = Work.load(Path(sys.argv[1]))
    data, n = [jnp.asarray(x) for x in arrays], work.width
    scores = mlp if work.model == "mlp" else cifar
    shapes: list[tuple[int, ...]] = [(n, 784), (n, n), (10, n)]
    if work.model == "cifar":
        shapes = [(n, 3, 3, 3), (2 * n, n, 3, 3), (4 * n, 2 * n * 196), (10, 4 * n)]
    key = jax.random.key(0)
    weights = [
        (jax.random.normal(key, shape) / math.prod(shape[1:]) ** 0.5, jnp.zeros(shape[0]))
        for shape in shapes
    ]

    def loss(w: Any, x: Any, y: Any, key: Any) -> Any:
        return -jax.nn.log_softmax(scores(w, x / 255, key))[jnp.arange(len(y)), y].mean()

    def train(w: Any, x: Any, y: Any, key: Any) -> Any:
        def step(w: Any, given: Any) -> Any:
            rows, key = given
            gradient = jax.grad(loss)(w, x[rows], y[rows], key)
            return jax.tree.map(lambda p, g: p - work.rate * g, w, gradient), None

        order = jax.random.permutation(key, work.rows).reshape(-1, work.batch)
        return jax.lax.scan(step, w, (order, jax.random.split(key, len(order))))[0]

    def average(w: Any, x: Any, y: Any, cohort: Any, key: Any) -> Any:
        key, now = jax.random.split(key)
        own = jax.random.split(now, work.cohort)
        trained = jax.vmap(train, (None, 0, 0, 0))(w, x[cohort], y[cohort], own)
        return jax.tree.map(lambda each: each.mean(0), trained), key

    compiled = jax.jit(average)

    def run_round(cohort: Any) -> None:
        nonlocal weights, key
        weights, key = jax.block_until_ready(compiled(weights, *data, cohort, key))

    work.time_rounds(run_round)


if __name__ == "__main__":
    main()
