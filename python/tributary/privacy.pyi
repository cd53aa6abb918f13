from collections.abc import Callable, Sequence
from typing import Any

def sum(
    x: Any,
    clip: Any,
    noise: float,
    rate: float = 1.0,
    each: Callable[[Any], Any] | None = None,
    secure: bool = False,
) -> Any: ...
def grad(
    loss: Callable[..., Any], clip: float, noise: float, rate: float, size: int | None = None
) -> Callable[..., Any]: ...
def count(x: Any, noise: float, max_rows: int = 1, secure: bool = False) -> Any: ...
def mean(
    x: Any, range: tuple[Any, Any], noise: float, max_rows: int = 1, secure: bool = False
) -> Any: ...
def histogram(
    x: Any,
    noise: float,
    bins: int | Sequence[float] = 10,
    range: tuple[float, float] | None = None,
    max_rows: int = 1,
    secure: bool = False,
) -> Any: ...
def dp_sgd(clip: float, noise: float, rate: float, size: int | None = None) -> Any: ...
def dp_fedavg(
    clip: float,
    noise: float,
    rate: float = 1.0,
    quantile: float | None = None,
    clip_rate: float | None = None,
) -> Any: ...
