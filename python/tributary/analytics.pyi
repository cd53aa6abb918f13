from collections.abc import Sequence
from typing import Any, Literal

def count(x: Any, secure_bound: float | None = None) -> Any: ...
def missing(x: Any, secure_bound: float | None = None) -> Any: ...
def describe(x: Any, correction: int = 1, secure_bound: float | None = None) -> Any: ...
def mean(x: Any, secure_bound: float | None = None) -> Any: ...
def variance(x: Any, correction: int = 1, secure_bound: float | None = None) -> Any: ...
def std(x: Any, correction: int = 1, secure_bound: float | None = None) -> Any: ...
def covariance(
    x: Any, y: Any = None, correction: int = 1, secure_bound: float | None = None
) -> Any: ...
def correlation(x: Any, y: Any = None, secure_bound: float | None = None) -> Any: ...
def histogram(
    x: Any,
    bins: int | Sequence[float] = 10,
    range: tuple[float, float] | None = None,
    secure_bound: float | None = None,
) -> Any: ...
def quantiles(
    x: Any,
    q: float | Sequence[float],
    secure_bound: float | None = None,
    grid: Any = None,
    min_count: int | None = None,
) -> Any: ...
def median(
    x: Any, secure_bound: float | None = None, grid: Any = None, min_count: int | None = None
) -> Any: ...
def frequent_strings(
    x: Any,
    top: int = 10,
    by: Literal["count", "clients"] = "count",
    min_count: int = 1,
    suppress: Literal["merged", "site"] = "merged",
) -> Any: ...
def group_by(
    rows: Any,
    by: Any,
    stats: Any = (),
    keys: Sequence[Any] | None = None,
    min_count: int = 1,
    suppress: Literal["merged", "site"] = "merged",
    secure_bound: float | None = None,
) -> Any: ...
def linear_regression(
    x: Any, y: Any, intercept: bool = True, secure_bound: float | None = None
) -> Any: ...
def logistic_regression(
    x: Any,
    y: Any,
    intercept: bool = True,
    iterations: int | None = None,
    secure_bound: float | None = None,
) -> Any: ...
def kaplan_meier(
    time: Any, event: Any, *, times: Any = None, secure_bound: float | None = None
) -> Any: ...
