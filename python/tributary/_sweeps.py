"""tb.sweep: a run for each point of a grid."""

import itertools
import os
import urllib.parse
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._datasets import Datasets
from ._engine import native
from ._errors import Error, Failed, Refused
from ._frames import refuse
from ._parameters import as_settings
from ._programs import Program, compile_with
from ._progress import Progress
from ._requests import OPTIONS, Request, checked
from ._results import Figure, Run, as_frame
from ._running import simulate
from ._servers import run_on_server

_MOST_RUNS = 10_000
_WHOLE_INPUTS = ("program", "data", "args")
_PARAM_PREFIX = "params."


def _name(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={label}" for key, label in settings.items())


class Sweep:
    """The runs of a grid, in its order. A notebook shows their report."""

    __module__ = "tributary"

    def __init__(self, runs: list[Run], failures: list[Error]) -> None:
        self.runs = runs
        # The errors of the runs that were refused, or failed after the rounds in their `run`.
        self.failures = failures

    def __repr__(self) -> str:
        return f"<sweep of {len(self.runs)} runs>"

    def _repr_html_(self) -> str:
        return as_frame(native.render_page(self._records()))

    def to_pandas(self) -> Any:
        """Returns a row for each round of each run, with a column for each key of the grid."""
        import pandas

        frames = []
        for run in self.runs:
            rounds = run.to_pandas().drop(columns=list(run.settings), errors="ignore")
            frames.append(pandas.DataFrame([run.settings] * len(rounds)).join(rounds))
        return pandas.concat(frames, ignore_index=True)

    def plot(self, metric: str, x: str = "rounds") -> Figure:
        """Draws a metric as `Run.plot` does. The seeds become a mean with a band."""
        return Figure(self._records(), metric, x)

    def _records(self) -> list[native.Record]:
        return [
            run._record(
                _name({key: each for key, each in run.settings.items() if key != "seed"}) or "mean"
            )
            for run in self.runs
        ]


def _axis(key: str, values: Any) -> dict[Any, Any]:
    """Returns the values of one key of the grid, by their labels."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise refuse("python", f"the grid needs a list of values for '{key}'")
    if isinstance(values, Mapping):
        pairs = list(values.items())
    else:
        plain = [each.item() if isinstance(each, np.generic) else each for each in values]
        if not all(
            isinstance(each, bool | int | float | str | os.PathLike | None) for each in plain
        ):
            raise refuse(
                "python",
                f"the values of '{key}' need names",
                'give a dict, as in {"first": ..., "second": ...}',
            )
        pairs = [(each, each) for each in plain]
    if (
        not pairs
        or len({str(label) for label, _ in pairs}) < len(pairs)
        or len(dict(pairs)) < len(pairs)
    ):
        raise refuse("python", f"the grid needs one or more values for '{key}', and each only once")
    return dict(pairs)


class _Planner:
    """Makes the request for each point, and compiles each program only once."""

    def __init__(
        self, base: Mapping[str, Any], params: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        self._base, self._params, self._options = base, params, options
        self._datasets: dict[tuple[int, Any], Datasets] = {}
        self._programs: dict[tuple[int, int, str], Program] = {}

    def request(self, point: Mapping[str, Any], folder: Path | None) -> Request:
        inputs = {**self._base, **{key: point[key] for key in _WHOLE_INPUTS if key in point}}
        options = {
            **self._options,
            **{key: point[key] for key in OPTIONS if key in point},
            "out": folder,
        }
        own = {
            key.removeprefix(_PARAM_PREFIX): each
            for key, each in point.items()
            if key not in (*_WHOLE_INPUTS, *OPTIONS)
        }
        params = {**self._params, **own}
        source = id(inputs["data"]), options.get("partition")
        if source not in self._datasets:
            self._datasets[source] = Datasets(inputs["data"], checked(options).get("partition"))
        data, program = self._datasets[source], inputs["program"]
        if isinstance(program, Program):
            return Request(program, data, inputs["args"], params, options)
        settings = as_settings(params)
        key = id(program), id(data), repr(settings)
        if key not in self._programs:
            if not self._programs:
                _refuse_ambiguous(program, data, point)
            self._programs[key] = compile_with(program, data, settings)
        return Request(self._programs[key], data, inputs["args"], None, options)


def _refuse_ambiguous(program: Any, data: Datasets, point: Mapping[str, Any]) -> None:
    for key in (point.keys() & OPTIONS.keys()) - {"seed"}:
        try:
            compile_with(program, data, as_settings({key: point[key]}))
        except Refused:
            continue
        raise refuse(
            "param",
            f"'{key}' in the grid is both an option and a tb.param",
            f'write "{_PARAM_PREFIX}{key}" for the parameter, or rename it',
        )


def _points(axes: Mapping[str, Mapping[Any, Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, labels, strict=True)) for labels in itertools.product(*axes.values()))


def sweep(
    program: Any,
    grid: Mapping[str, Any] | None = None,
    data: Any = None,
    args: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Sweep:
    """Runs every combination of the values in `grid`, and takes what `tb.run` does besides.

    A key of the grid is an option such as "seed", the name of a tb.param, "data" or "args".
    `program` may be a dict of programs by name. With `out=`, each run has a folder there, and the
    same call later carries on where the sweep stopped.
    """
    if not isinstance(grid, Mapping | None) or "out" in (grid or {}):
        raise refuse(
            "python",
            "grid= is a dict from the name of an option or a tb.param to its values, and has no "
            "'out'",
        )
    given = {**({"program": program} if isinstance(program, Mapping) else {}), **(grid or {})}
    axes = {str(key): _axis(key, values) for key, values in given.items()}
    if twice := axes.keys() & {*options, *(params or {})}:
        raise refuse("python", f"'{min(twice)}' is both in the grid and given beside it")
    if not axes or np.prod([float(len(axis)) for axis in axes.values()]) > _MOST_RUNS:
        raise refuse("limit", f"a sweep has a grid of 1 to {_MOST_RUNS:,} points")
    top: Path | None = checked(options).get("out")
    if top is not None:
        options = {"resume": True, **options}

    # Every point is checked before the first one runs.
    planner = _Planner({"program": program, "data": data, "args": args}, params or {}, options)
    plans = []
    for labels in _points(axes):
        name = ",".join(f"{key}={label}" for key, label in sorted(labels.items()))
        folder = top / urllib.parse.quote(name, safe="=,") if top else None
        plans.append(
            (
                labels,
                planner.request({key: axes[key][label] for key, label in labels.items()}, folder),
            )
        )
    return _run_all(plans, options.get("progress", True))


def _run_all(plans: list[tuple[dict[str, Any], Request]], wants_progress: bool) -> Sweep:
    """A simulation that fails, as by diverging, does not stop the others."""
    done = Sweep([], [])
    is_here = all("server" not in request.options for _, request in plans)
    progress = Progress(sum(request.rounds for _, request in plans), wants_progress and is_here)
    try:
        for number, (labels, request) in enumerate(plans):
            progress.label = f"run {number + 1}/{len(plans)}, "
            try:
                done.runs.append(simulate(request, progress) if is_here else run_on_server(request))
                done.runs[-1].settings = labels
            except Error as error:
                error.add_note(f"This was the run with {_name(labels)}.")
                if error.run is not None:
                    error.run.settings = labels
                elif isinstance(error, Failed) or not done.runs:
                    raise
                done.failures.append(error)
                progress.on_event("notice", f"the run with {_name(labels)} failed: {error}")
    finally:
        progress.close()
    if not done.runs:
        raise done.failures[0]
    return done
