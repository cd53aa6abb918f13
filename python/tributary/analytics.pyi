from collections.abc import Mapping, Sequence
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
def factor(x: Any, levels: Sequence[Any] | Mapping[Any, str]) -> Any: ...
def indicator(condition: Any, x: Any) -> Any: ...
def table_one(
    rows: Any,
    by: Any = None,
    continuous: Any = (),
    skewed: Any = (),
    categorical: Any = (),
    grids: Mapping[str, Any] | None = None,
    secure_bound: float | None = None,
) -> Any: ...
def t_test(x: Any, group: Any, secure_bound: float | None = None) -> Any: ...
def chi_squared(a: Any, b: Any, secure_bound: float | None = None) -> Any: ...
def glm(
    x: Any,
    y: Any,
    family: Literal["gaussian", "binomial", "poisson", "gamma"],
    offset: Any = None,
    weights: Any = None,
    robust: bool = False,
    link: str | None = None,
    intercept: bool = True,
    iterations: int | None = None,
    by_client: bool = False,
    secure_bound: float | None = None,
) -> Any: ...
def predict(model: Any, x: Any, offset: Any = None) -> Any: ...
def kaplan_meier(
    time: Any, event: Any, by: Any = None, times: Any = None, secure_bound: float | None = None
) -> Any: ...
def log_rank(
    time: Any, event: Any, group: Any, times: Any = None, secure_bound: float | None = None
) -> Any: ...
def cox(
    x: Any,
    time: Any,
    event: Any,
    ties: Literal["efron", "breslow"] = "efron",
    strata: Any = None,
    times: Any = None,
    iterations: int | None = None,
    by_client: bool = False,
    secure_bound: float | None = None,
) -> Any: ...
def roc(score: Any, y: Any, thresholds: Any = None, secure_bound: float | None = None) -> Any: ...
def auc(score: Any, y: Any, thresholds: Any = None, secure_bound: float | None = None) -> Any: ...
def calibration(
    score: Any, y: Any, bins: int | Sequence[float] = 10, secure_bound: float | None = None
) -> Any: ...
def boosted_trees(
    x: Any,
    y: Any,
    objective: str,
    trees: int = 100,
    depth: int = 6,
    rate: float = 0.3,
    bins: int = 256,
    classes: int | None = None,
    l2: float = 1.0,
    min_child_weight: float = 1.0,
    min_gain: float = 0.0,
    edges: Any = None,
    min_count: int = 1,
    secure_bound: float | None = None,
) -> Any: ...
def predict_trees(model: Any, x: Any) -> Any: ...
