from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

_Schedule: TypeAlias = Callable[[int], float]

class _ByStep(NamedTuple):
    schedule: _Schedule

_Rate: TypeAlias = float | _Schedule | _ByStep

class Optimizer(NamedTuple):
    init: Callable[[Any], Any]
    update: Callable[[Any, Any, Any], tuple[Any, Any]]

def sgd(
    rate: _Rate,
    momentum: float | None = None,
    weight_decay: float | None = None,
    nesterov: bool = False,
) -> Optimizer: ...
def adam(
    rate: _Rate = 0.001,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float | None = None,
    bias_correction: bool = True,
) -> Optimizer: ...
def adamw(
    rate: _Rate = 0.001,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float | None = 0.01,
) -> Optimizer: ...
def adagrad(
    rate: _Rate = 0.01, eps: float = 1e-10, initial: float = 0.0, weight_decay: float | None = None
) -> Optimizer: ...
def yogi(
    rate: _Rate = 0.01,
    b1: float = 0.9,
    b2: float = 0.99,
    eps: float = 1e-3,
    initial: float | None = None,
) -> Optimizer: ...
def clip_by_norm(tree: Any, limit: float) -> Any: ...
def clipped(
    optimizer: Optimizer, norm: float | None = None, value: float | None = None
) -> Optimizer: ...
def exponential_decay(rate: float, factor: float, every: int = 1) -> _Schedule: ...
def linear_decay(rate: float, rounds: int, final: float = 0.0) -> _Schedule: ...
def cosine_decay(rate: float, rounds: int, final: float = 0.0) -> _Schedule: ...
def warmup(rate: float | _Schedule, rounds: int) -> _Schedule: ...
def by_step(schedule: _Schedule) -> _ByStep: ...
