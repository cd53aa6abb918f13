"""The process of library.py, with one hook, algorithm or aggregator more."""

import mlp
import tributary as tb
from tributary import learning

SGD = tb.optim.sgd(mlp.RATE)
MOMENTUM = tb.optim.sgd(mlp.RATE, momentum=0.5)


def pull(w, start, own, batch):
    pairs = zip(tb.tree_leaves(w), tb.tree_leaves(start), strict=True)
    return 0.005 * sum(tb.sum((x - y) ** 2) for x, y in pairs)


def crop(batch):
    return batch._replace(image=tb.image.random_crop(batch.image, 28, padding=2))


def flip(batch):
    return batch._replace(image=tb.image.random_flip(batch.image))


OPTIONS = {
    "plain": {},
    "random_crop": {"augment": crop},
    "random_flip": {"augment": flip},
    "regularizer": {"regularizer": pull},
    "update_state": {"client_state": lambda w: w, "update_state": lambda own, start, end: end},
    "momentum": {"client_optimizer": MOMENTUM},
    "keep_optimizer": {"client_optimizer": MOMENTUM, "keep_optimizer": True},
    "by_step": {"client_optimizer": tb.optim.sgd(tb.optim.by_step(tb.optim.warmup(mlp.RATE, 3)))},
    "top_k(0.01)": {"compress": learning.top_k(0.01)},
    "top_k(0.1)": {"compress": learning.top_k(0.1)},
    "quantized(8)": {"compress": learning.quantized(8)},
    "quantized(2)": {"compress": learning.quantized(2)},
    "sign_flip": {"attack": learning.sign_flip(20)},
    "noise": {"attack": learning.noise(20, 0.01)},
    "little_is_enough": {"attack": learning.little_is_enough(20)},
    "median": {"aggregator": learning.median()},
    "trimmed_mean": {"aggregator": learning.trimmed_mean()},
    "krum": {"aggregator": learning.krum(20)},
    "bulyan": {"aggregator": learning.bulyan(20)},
    "geometric_median": {"aggregator": learning.geometric_median()},
    "centered_clipping": {"aggregator": learning.centered_clipping(1.0)},
}
NAME = tb.param("hook", "plain")

initialize, step, _ = getattr(learning, "fedavg" if NAME in OPTIONS else NAME)(
    mlp.first_layers,
    mlp.loss,
    mlp.Examples,
    batch_size=mlp.BATCH,
    **{"client_optimizer": SGD, **OPTIONS.get(NAME, {})},
)
