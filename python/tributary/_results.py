"""What a run has given, and its figures."""

import functools
import html
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._datasets import Datasets
from ._engine import native
from ._frames import refuse
from ._programs import Program, compile_with

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
# The files of a run that a Run is made from, under their names in its folder.
LINES, STATE, BEST, SITES, SETTINGS = (
    "metrics.jsonl",
    "state.safetensors",
    "best.safetensors",
    "sites.json",
    "settings.json",
)


def _with_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    return float(value) if value in _NOT_FINITE else value


def parse_line(line: str) -> Any:
    value = json.loads(line)
    return _with_floats(value) if 'NaN"' in line or 'Infinity"' in line else value


def as_frame(page: str) -> str:
    """Keeps the styles of a report away from the notebook that shows it."""
    style = "width:100%;height:640px;border:0"
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="{style}"></iframe>'


def _cell(value: Any) -> Any:
    return float("nan") if value is None else float(value[0]) if isinstance(value, list) else value


class Figure:
    """One metric of one or more runs. A notebook shows it."""

    __module__ = "tributary"

    def __init__(self, records: list[native.Record], metric: str, x: str) -> None:
        self._records, self._metric, self._x = records, metric, x
        self.svg: str = native.render_svg(records, metric, x)

    def _repr_svg_(self) -> str:
        return self.svg

    @property
    def csv(self) -> str:
        """The numbers behind the figure."""
        return native.render_csv(self._records, self._metric)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the figure if the name ends in `.svg`, and its numbers if it ends in `.csv`."""
        native.save_report(self._records, Path(path), self._metric, self._x)


class Run:
    """The outcome of a run. A notebook shows its report."""

    __module__ = "tributary"

    def __init__(
        self,
        lines: list[str],
        program: Program | None,
        folder: Path | None = None,
        files: Mapping[str, bytes] | None = None,
        state: native.Value | None = None,
        result: native.Value | None = None,
        settings: Callable[[], str] = str,
    ) -> None:
        self.folder = folder
        # What a sweep's grid has set for this run.
        self.settings: dict[str, Any] = {}
        self._given_lines, self._program, self._files = lines, program, dict(files or {})
        self._state, self._result, self._settings_text = state, result, settings

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self._given_lines if self._result is None else [self._result.to_json()]

    def __repr__(self) -> str:
        return f"<run: {self._lines[-1][:400] if self._lines else 'no result'}>"

    def _repr_html_(self) -> str:
        return as_frame(native.render_page([self._record()]))

    @functools.cached_property
    def history(self) -> list[Any]:
        """The line of each round, as `trib run` prints it."""
        return [parse_line(line) for line in self._lines]

    @functools.cached_property
    def state(self) -> Any:
        """The state of a process after its last round. What the clients keep is None in it."""
        if self._state is not None and self._program is not None:
            return self._program._in_containers("initialize", self._state)
        return self._decode(STATE)

    @functools.cached_property
    def best_state(self) -> Any:
        """The state that `maximize=` or `minimize=` has kept, in a folder or at a server."""
        return self._decode(BEST)

    @functools.cached_property
    def result(self) -> Any:
        """The result of a `main`."""
        program = self._program
        if program is not None and self._result is not None:
            return program._in_containers("main", self._result)
        if not self._lines or (program._compiled.is_process if program else STATE in self._files):
            return None
        if program is None:
            return self.history[-1]
        return program._in_containers("main", program._compiled.decode_result(self._lines[-1]))

    def to_pandas(self, part: str | None = None) -> Any:
        """Returns a row for each round, with columns such as `evaluation.accuracy`.

        With `part`, it returns the table at that path of the result, such as a regression's.
        """
        import pandas

        if part is not None:
            table = json.loads(native.render_table([self._record()], part))
            rows = [[_cell(each) for each in row] for row in table["rows"]]
            return pandas.DataFrame(rows, columns=table["header"])
        return pandas.json_normalize(
            [each if isinstance(each, dict) else {"result": each} for each in self.history]
        )

    def plot(self, metric: str = "", x: str = "rounds") -> Figure:
        """Draws a part of the result, or a metric against the axis `x` of `trib report`."""
        return Figure([self._record()], metric, x)

    def save_trees(self, path: str | os.PathLike[str], part: str = "") -> None:
        """Writes the result's boosted trees, or those at `part` of it, for XGBoost."""
        native.save_trees(self._record(), Path(path), part)

    def _record(self, name: str | None = None) -> native.Record:
        """Runs that are given the same `name` are taken to differ only in their seed."""
        settings = (
            self._files[SETTINGS].decode() if SETTINGS in self._files else self._settings_text()
        )
        sites = self._files.get(SITES, b"").decode()
        return native.Record.parse(
            name or str(self.folder or "run"), "\n".join(self._lines), settings, sites, name
        )

    def _decode(self, file: str) -> Any:
        if not self._files.get(file):
            return None
        if self._program is not None:
            return self._program._in_containers(
                "initialize", self._program._compiled.decode_state(self._files[file])
            )
        # Without the program, only the first part of a name is known to be a key of the state.
        state: dict[str, Any] = {}
        for name, array in native.decode_tensors(self._files[file]).items():
            part, _, rest = name.partition(".")
            if rest:
                state.setdefault(part, {})[rest] = array
            else:
                state[part] = array
        return state


def run_from_files(
    files: Mapping[str, bytes], program: Program | None, folder: Path | None = None
) -> Run:
    # A run that is under way may be writing its last line.
    lines = files.get(LINES, b"").decode(errors="replace").split("\n")[:-1]
    return Run([line for line in lines if line.strip()], program, folder, files)


def read_run(folder: Path, program: Program | None) -> Run:
    names = (LINES, STATE, BEST, SITES, SETTINGS)
    return run_from_files(
        {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()},
        program,
        folder,
    )


def open_run(folder: str | os.PathLike[str]) -> Run:
    """Reads a run back from the folder that was its `out=`, or the `--out` of `trib run`."""
    path = Path(folder)
    if not (path / LINES).is_file():
        raise refuse("python", f"{path} has no {LINES}", "name the out= folder of a run")
    has_program = (path / "run.pb").is_file()
    run = read_run(path, compile_with(path / "run.pb", Datasets(None), {}) if has_program else None)
    run._record()  # This refuses a line that is damaged.
    return run
