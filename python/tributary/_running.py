"""tb.run and tb.rounds."""

import weakref
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from ._datasets import Dataset, Datasets
from ._engine import Background, native
from ._errors import Error
from ._frames import refuse
from ._programs import Computation, compile_with
from ._progress import Progress
from ._requests import Request
from ._results import Run, parse_line, read_run
from ._servers import run_on_server

_ALL_ROUNDS = 2**63 - 1

# A loop over rounds that was left early holds its folder, until another run wants that.
_holders: weakref.WeakValueDictionary[Path, "Rounds"] = weakref.WeakValueDictionary()


def _end(background: Background, simulation: list[native.Simulation]) -> None:
    # A run that was cancelled ends by itself.
    if simulation and not background.is_busy:
        simulation[0].close()
    background.close()


class Rounds:
    """An iterator over the lines of a run's rounds. Each round runs when its line is asked for."""

    __module__ = "tributary"

    def __init__(self, request: Request, progress: Progress) -> None:
        self._request, self._progress = request, progress
        self._folder: Path | None = request.options.get("out")
        self._lines: list[str] = []
        self._unread: deque[str] = deque()
        self._is_running = False
        if self._folder is not None:
            holder = _holders.get(self._folder)
            if holder is not None and not holder._is_running:
                holder.close()
        self._background = background = Background()
        opened: list[native.Simulation] = []
        self._end = weakref.finalize(self, _end, background, opened)
        self._simulation = background.wait(
            lambda: native.Simulation(request.native, background.inbox), self._on_event
        )
        opened.append(self._simulation)
        if self._folder is not None:
            _holders[self._folder] = self
        progress.skip(self._simulation.first_round or 0)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if not self._unread and self._end.alive:
            self._advance(1)
        if not self._unread:
            self._progress.close()
            raise StopIteration
        return parse_line(self._unread.popleft())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def state(self) -> Any:
        """The state after the last round so far."""
        return self._in_memory().state

    @property
    def run(self) -> Run:
        """The rounds so far. With a folder, that includes those from before it was resumed."""
        has_own_run = self._lines or self._has_result or self._simulation.first_round is not None
        if self._folder is None or not has_own_run:
            return self._in_memory()
        return read_run(self._folder, self._request.program)

    def close(self) -> None:
        """Stops here. A run with a folder can be resumed."""
        self._end()
        self._progress.close()

    @property
    def _has_result(self) -> bool:
        return not self._background.is_busy and self._simulation.result is not None

    def _in_memory(self) -> Run:
        program, simulation = self._request.program, self._simulation
        has_state = (
            not self._background.is_busy
            and program._compiled.is_process
            and bool(self._lines or simulation.first_round)
        )
        return Run(
            self._lines[:],
            program,
            state=simulation.state if has_state else None,
            result=simulation.result if self._has_result else None,
            settings=self._request.native.settings_text,
        )

    def _on_event(self, kind: str, line: str) -> None:
        if kind == "result":
            self._lines.append(line)
            self._unread.append(line)
        self._progress.on_event(kind, line)

    def _advance(self, rounds: int) -> None:
        self._is_running = True
        try:
            if self._background.wait(lambda: self._simulation.advance(rounds), self._on_event):
                self._end()
        except (Error, KeyboardInterrupt) as error:
            self._end()
            error.run = so_far = self.run  # type: ignore[union-attr]
            if isinstance(error, KeyboardInterrupt):
                error.add_note(
                    f"The run has stopped after {len(so_far._lines)} rounds. "
                    + (
                        "The same call with resume=True carries on."
                        if self._folder
                        else "With out=, it could be resumed."
                    )
                )
            raise error.with_traceback(None) from None
        finally:
            self._is_running = False

    def _finish(self) -> Run:
        self._advance(_ALL_ROUNDS)
        return self.run


def simulate(request: Request, progress: Progress | None = None) -> Run:
    """Runs all rounds. A sweep gives the `progress` that its runs share."""
    shown = progress or Progress(request.rounds, request.options.get("progress", True))
    try:
        return Rounds(request, shown)._finish()
    finally:
        if progress is None:
            shown.close()


def run(
    program: Any,
    data: Any = None,
    args: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Run:
    """Runs a computation, a process, a compiled program or a file.

    `data` has datasets by name, `args` the values of other parameters, and `params` those of
    tb.param. Each flag of `trib run` is an option, as in `rounds=50, cohort=10, out="first"`.
    """
    request = Request(program, data, args, params, options)
    return run_on_server(request) if "server" in request.options else simulate(request)


def rounds(
    program: Any,
    data: Any = None,
    args: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Rounds:
    """Takes what `run` does, and gives the line of each round in turn."""
    request = Request(program, data, args, params, options)
    if not request.program._compiled.is_process:
        raise refuse("python", "a main has no rounds", "use tb.run")
    if "server" in request.options:
        raise refuse(
            "python", "a server does not wait between rounds", "use tb.connect(...).submit(...)"
        )
    return Rounds(request, Progress(request.rounds, request.options.get("progress", False)))


def call_main(main: Computation, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """A parameter takes a value or a dataset."""
    names = main._parameters
    if len(arguments) > len(names) or keywords.keys() & names[: len(arguments)]:
        raise refuse(
            "call", f"the computation takes one value for each of: {', '.join(names) or 'nothing'}"
        )
    given = dict(zip(names, arguments, strict=False)) | keywords
    data = Datasets({name: each for name, each in given.items() if isinstance(each, Dataset)})
    values = {name: each for name, each in given.items() if not isinstance(each, Dataset)}
    return simulate(Request(compile_with(main, data, {}), data, values, None, {})).result
