from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from .optim import Optimizer

_Function: TypeAlias = Callable[..., Any]
_Process: TypeAlias = tuple[_Function, _Function, _Function]

class Preprocess(NamedTuple):
    fit: _Function | None
    apply: _Function

class _Algorithm(Protocol):
    def __call__(
        self,
        weights: Any,
        loss: _Function,
        data: Any = None,
        metrics: _Function | None = None,
        preprocess: Preprocess | _Function | Sequence[Preprocess | _Function] | None = None,
        batch_size: int | None = ...,
        epochs: int | None = None,
        steps: int | None = None,
        client_optimizer: Optimizer | None = None,
        server_optimizer: Optimizer | None = None,
        *,
        aggregator: _Function | None = None,
        personal: str | Sequence[str] | None = None,
        by_client: bool = False,
        train_metrics: bool | None = None,
        secure_bound: float | None = None,
        privacy: Any = None,
        micro_batch_size: int | None = None,
    ) -> _Process: ...

fedavg: _Algorithm
scaffold: _Algorithm
pooled: _Algorithm
local_only: _Algorithm

def fedprox(
    weights: Any,
    loss: _Function,
    data: Any = None,
    *arguments: Any,
    mu: float = 0.01,
    **options: Any,
) -> _Process: ...
def fedsgd(
    weights: Any,
    loss: _Function,
    data: Any = None,
    metrics: _Function | None = None,
    preprocess: Any = None,
    batch_size: int | None = ...,
    *,
    server_optimizer: Optimizer | None = None,
    **options: Any,
) -> _Process: ...
def category_index(x: Any, categories: Sequence[Any]) -> Any: ...
def standardize(
    *fields: str | Sequence[str], fill_missing: bool = False, secure_bound: float | None = None
) -> Preprocess: ...
def mean(weighted: bool = True) -> _Function: ...
def clipped_mean(norm: float, weighted: bool = True) -> _Function: ...
def median() -> _Function: ...
def trimmed_mean(fraction: float = 0.1) -> _Function: ...
def quantized(bits: int = 8) -> _Function: ...
def ratio(numerator: Any, denominator: Any) -> Any: ...
def precision(predicted: Any, actual: Any) -> Any: ...
def recall(predicted: Any, actual: Any) -> Any: ...
def f1(predicted: Any, actual: Any) -> Any: ...
def auc(score: Any, actual: Any, bins: int = 4096, min_count: int = 1) -> Any: ...
