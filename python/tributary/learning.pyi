from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from .optim import Optimizer

_Function: TypeAlias = Callable[..., Any]
_Process: TypeAlias = tuple[_Function, _Function, _Function]

class Preprocess(NamedTuple):
    fit: _Function | None
    apply: _Function

_Terms: TypeAlias = tuple[Any, ...]
_Clients: TypeAlias = int | Sequence[int]

class Send(NamedTuple):
    prepare: _Function
    init: _Function = ...
    terms: _Terms = ()

class Client(NamedTuple):
    train: _Function
    init: _Function = ...
    terms: _Terms = ()
    def extend(
        self,
        before: _Function | None = None,
        after: _Function | None = None,
        init: _Function = ...,
        terms: _Terms = (),
    ) -> Client: ...

class Aggregator(NamedTuple):
    combine: _Function
    init: _Function = ...
    terms: _Terms = ...
    statistics: _Function | None = None
    def __call__(self, updates: Any, rows: Any) -> Any: ...

class Server(NamedTuple):
    step: _Function
    init: _Function = ...
    terms: _Terms = ()
    fit: _Function | None = None
    def extend(self, before: _Function, init: _Function = ..., terms: _Terms = ()) -> Server: ...

class Compressor(NamedTuple):
    encode: _Function
    decode: _Function
    error_feedback: bool = False
    def __call__(self, updates: Any, rows: Any) -> Any: ...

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
        aggregator: Aggregator | _Function | None = None,
        augment: _Function | None = None,
        regularizer: _Function | None = None,
        client_state: Any = None,
        update_state: _Function | None = None,
        keep_optimizer: bool = False,
        personal: str | Sequence[str] | None = None,
        compress: Compressor | None = None,
        attack: Any = None,
        by_client: bool = False,
        cross_evaluate: bool = False,
        train_metrics: bool | None = None,
        secure_bound: float | None = None,
        privacy: Any = None,
        micro_batch_size: int | None = None,
    ) -> _Process: ...

fedavg: _Algorithm
scaffold: _Algorithm
fednova: _Algorithm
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
def feddyn(
    weights: Any,
    loss: _Function,
    data: Any = None,
    *arguments: Any,
    alpha: float = 0.01,
    **options: Any,
) -> _Process: ...
def ditto(
    weights: Any,
    loss: _Function,
    data: Any = None,
    *arguments: Any,
    pull: float = 0.1,
    **options: Any,
) -> _Process: ...
def diloco(
    weights: Any,
    loss: _Function,
    data: Any = None,
    metrics: _Function | None = None,
    preprocess: Any = None,
    batch_size: int | None = ...,
    **options: Any,
) -> _Process: ...
def process(
    weights: Any,
    loss: _Function,
    data: Any = None,
    send: Send | None = None,
    client: Client | None = None,
    aggregator: Aggregator | _Function | None = None,
    server: Server | None = None,
    **options: Any,
) -> _Process: ...
def send_state(*names: str) -> Send: ...
def local_training(
    batch_size: int | None = ...,
    epochs: int | None = None,
    steps: int | None = None,
    optimizer: Optimizer | None = None,
) -> Client: ...
def full_gradient(batch_size: int | None = ...) -> Client: ...
def server_step(optimizer: Optimizer | None = None) -> Server: ...
def declare(
    name: str,
    does: str | Sequence[str] = (),
    refuses: Mapping[str, str] | None = None,
    needs: Mapping[str, str] | None = None,
) -> _Terms: ...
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
def mean(weighted: bool = True) -> Aggregator: ...
def clipped_mean(norm: float, weighted: bool = True) -> Aggregator: ...
def median() -> Aggregator: ...
def trimmed_mean(fraction: float = 0.1) -> Aggregator: ...
def krum(f: int, keep: int = 1) -> Aggregator: ...
def bulyan(f: int) -> Aggregator: ...
def geometric_median() -> Aggregator: ...
def centered_clipping(radius: float, iterations: int = 1) -> Aggregator: ...
def quantized(bits: int = 8, error_feedback: bool = False) -> Compressor: ...
def top_k(fraction: float, error_feedback: bool = True) -> Compressor: ...
def sign_flip(clients: _Clients, scale: float = 1.0) -> Any: ...
def noise(clients: _Clients, scale: float = 1.0) -> Any: ...
def little_is_enough(clients: _Clients, z: float | None = None) -> Any: ...
def ratio(numerator: Any, denominator: Any) -> Any: ...
def precision(predicted: Any, actual: Any) -> Any: ...
def recall(predicted: Any, actual: Any) -> Any: ...
def f1(predicted: Any, actual: Any) -> Any: ...
def auc(score: Any, actual: Any, bins: int = 4096, min_count: int = 1) -> Any: ...
