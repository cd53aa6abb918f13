"""FedAvg in JAX, with a thread a core that runs compiled clients on a device of its own.

`scan` takes a client's batches. With `vmap`, a thread takes its clients side by side.
"""

import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from workloads import Task, report

TASK = Task.load(sys.argv[1])
WORK = TASK.workload
os.environ["XLA_FLAGS"] = (
    f"--xla_force_host_platform_device_count={TASK.cores} --xla_cpu_multi_thread_eigen=false"
)

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import jax_layers  # noqa: E402
import jax_models  # noqa: E402
import numpy as np  # noqa: E402
import optax  # noqa: E402
import torch_models  # noqa: E402
from family_models import LAYERS  # noqa: E402

if WORK.model in LAYERS:
    MODULE = torch_models.load(TASK)
    FIRST, logits = jax_layers.arrange(MODULE), functools.partial(jax_layers.logits, MODULE)
else:
    FIRST, logits = jax_models.arrange(TASK.weights()), functools.partial(jax_models.logits, WORK)
# XLA's convolutions are far slower inside a loop.
UNROLLS = WORK.model in ("cnn", "convolutional", "signals", "unet", "mobile")
OPTIMIZER = optax.adam(WORK.rate) if WORK.optimizer == "adam" else optax.sgd(WORK.rate)
# More would no longer fit in a core's cache.
SIDE_BY_SIDE = 10


def loss(w: Any, x: Any, y: Any, mask: Any) -> Any:
    losses = optax.softmax_cross_entropy_with_integer_labels(logits(w, x).reshape(*y.shape, -1), y)
    return jnp.sum(losses.reshape(len(y), -1).mean(1) * mask) / jnp.sum(mask)


def train(w: Any, batches: Any, steps: Any = None) -> Any:
    """With `steps`, the batches after those are padding."""

    def step(state: Any, batch: Any) -> Any:
        updates, memory = OPTIMIZER.update(jax.grad(loss)(state[0], *batch), state[1])
        return (optax.apply_updates(state[0], updates), memory), None

    start = w, OPTIMIZER.init(w)
    if steps is not None:
        return jax.lax.fori_loop(0, steps, lambda i, s: step(s, [x[i] for x in batches])[0], start)[
            0
        ]
    return jax.lax.scan(step, start, batches, unroll=UNROLLS)[0][0]


@functools.partial(jax.jit, donate_argnums=0)
def add_client(total: Any, w: Any, batches: Any, steps: Any = None) -> Any:
    rows = jnp.sum(batches[2])
    return jax.tree.map(lambda t, x: t + rows * x, total, train(w, batches, steps))


@functools.partial(jax.jit, donate_argnums=0)
def add_side_by_side(total: Any, w: Any, batches: Any) -> Any:
    trained = jax.vmap(train, (None, 0))(w, batches)
    rows = jnp.sum(batches[2], (1, 2))
    return jax.tree.map(lambda t, x: t + jnp.tensordot(rows, x, 1), total, trained)


def main(way: str) -> None:
    images, labels = TASK.examples("train")
    clients = TASK.clients()
    random = np.random.default_rng(1)

    def count_steps(rows: slice) -> int:
        return int(-((rows.start - rows.stop) // WORK.batch))

    def batches_of(rows: slice) -> Any:
        """Unequal clients are padded to a power of eight, so that few shapes are compiled."""
        steps = count_steps(rows)
        room = 8 ** -(-(steps - 1).bit_length() // 3) if WORK.spread else steps
        order = rows.start + random.permutation(rows.stop - rows.start)
        mask = np.arange(room * WORK.batch).reshape(room, -1) < len(order)
        picked = np.resize(order, mask.shape)
        return images[picked], labels[picked], mask.astype(np.float32)

    def run_share(device: Any, w: Any, share: list[slice]) -> Any:
        w = jax.device_put(w, device)
        total = jax.tree.map(jnp.zeros_like, w)
        if way == "vmap":
            for first in range(0, len(share), SIDE_BY_SIDE):
                group = zip(*map(batches_of, share[first : first + SIDE_BY_SIDE]), strict=True)
                total = add_side_by_side(total, w, [np.stack(each) for each in group])
        else:
            for rows in share:
                steps = count_steps(rows) if WORK.spread else None
                total = add_client(total, w, batches_of(rows), steps)
        return jax.device_get(total)

    w = FIRST
    with ThreadPoolExecutor(TASK.cores) as pool:
        for cohort in TASK.cohorts():
            chosen = sorted((clients[i] for i in cohort), key=count_steps)
            shares = [chosen[core :: TASK.cores] for core in range(TASK.cores)]
            totals = list(pool.map(run_share, jax.devices(), [w] * TASK.cores, shares))
            rows = sum(each.stop - each.start for each in chosen)
            w = {name: sum(total[name] for total in totals) / rows for name in w}
    images, labels = TASK.examples("test")
    classify = jax.jit(lambda w, x: logits(w, x).argmax(-1))
    classes = np.concatenate([classify(w, x) for x in np.split(images, 50)])
    report(evaluation={"accuracy": float(np.mean(classes.ravel() == labels.ravel()))})


if __name__ == "__main__":
    main(sys.argv[2])
