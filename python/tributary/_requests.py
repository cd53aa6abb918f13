"""Checks the options of a run, and puts all that it asks for into one request."""

import math
import numbers
import operator
import os
import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._arguments import to_value
from ._datasets import Datasets
from ._engine import FOLDER, native
from ._frames import refuse, users_line
from ._parameters import as_settings
from ._programs import Program, compile_with
from ._progress import show
from ._results import Run

_LONGEST_SECONDS = 1e7


def _whole(lowest: int, bits: int) -> tuple[str, Callable[[Any], Any]]:
    def convert(value: Any) -> int:
        if isinstance(value, bool) or not lowest <= operator.index(value) < 2**bits:
            raise ValueError
        return operator.index(value)

    return f"a whole number from {lowest} to below 2**{bits}", convert


def _of_type(kind: type) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        if not isinstance(value, kind) or (kind is str and not value):
            raise ValueError
        return value

    return convert


def _number(value: Any) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError
    return float(value)


def _seconds(value: Any) -> float:
    if not 0 <= _number(value) <= _LONGEST_SECONDS:
        raise ValueError
    return float(value)


def _device(value: Any) -> str:
    """Also takes a torch.device, whose text is its name."""
    if not isinstance(value, str) and type(value).__name__ != "device":
        raise ValueError
    return str(value)


def _path(value: Any) -> Path:
    if not os.fspath(value) or "\0" in os.fspath(value):
        raise ValueError
    return Path(value).expanduser().absolute()


def _folder(value: Any) -> Path:
    return _path(value.folder if isinstance(value, Run) else value)


# What each option must be, and how it is converted. Those of a job have a field of the same name
# in the engine.
_KINDS: list[tuple[str, tuple[str, Callable[[Any], Any]]]] = [
    ("seed", _whole(0, 64)),
    ("rounds cohort eval_every min_clients clients patience", _whole(0, 63)),
    ("buffer concurrency max_staleness", _whole(0, 63)),
    ("subrounds fraction_bits threads workers lanes", _whole(0, 31)),
    ("min_sites", _whole(1, 31)),
    ("epsilon delta", ("a number", _number)),
    ("wait round_timeout", (f"a number of seconds from 0 to {_LONGEST_SECONDS:,.0f}", _seconds)),
    (
        "profile check_numerics quick_secure resume tensorboard insecure progress",
        ("True or False", _of_type(bool)),
    ),
    (
        "maximize minimize partition server server_name proxy request_id job speeds",
        ("a text", _of_type(str)),
    ),
    ("device", ('"cpu", "cuda" or "cuda:N"', _device)),
    ("out tls", ("a path", _path)),
    ("replay", ("a run that has a folder, or a path", _folder)),
    ("init", ("a run or a path", lambda value: value if isinstance(value, Run) else _path(value))),
]
OPTIONS = {name: kind for names, kind in _KINDS for name in names.split()}


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that are given, which None and a flag that is off are not."""
    given = {}
    for name, value in options.items():
        if name not in OPTIONS:
            plain = name.removeprefix("num_").removeprefix("n_")
            guess = (
                f"; did you mean '{plain}'?"
                if plain in OPTIONS
                else native.did_you_mean(name, list(OPTIONS))
            )
            raise refuse(
                "python",
                f"there is no option '{name}'{guess}",
                "a tb.param is set with params={...}, and an algorithm where you make it",
            )
        what, convert = OPTIONS[name]
        try:
            if value is not None and (convert(value) is not False or name == "progress"):
                given[name] = convert(value)
        except (TypeError, ValueError):
            raise refuse(
                "python", f"{name}= must be {what}, and not {reprlib.repr(value)}"
            ) from None
    return given


class Request:
    """A program, its inputs and its options, all checked."""

    def __init__(
        self,
        program: Any,
        data: Any,
        args: Mapping[str, Any] | None,
        params: Mapping[str, Any] | None,
        options: Mapping[str, Any],
    ) -> None:
        self.options = given = checked(options)
        self.data = data if isinstance(data, Datasets) else Datasets(data, given.get("partition"))
        settings = as_settings(params)
        is_compiled = isinstance(program, Program)
        self.program: Program = (
            program if is_compiled else compile_with(program, self.data, settings)
        )
        if not isinstance(args, Mapping | None):
            raise refuse("python", "args= is a dict, from the name of a parameter to its value")
        self.native = native.Request(self._runnable(args or {}), self.data.catalog)
        if is_compiled and settings:
            self.native.set_params(settings)
        self._set_options()
        self._set_arguments(args or {})
        self._set_first_state(given.get("init"))
        listed = [f"{name}={value}" for name, value in (self.program._settings | settings).items()]
        self.native.set_origin(
            users_line().text.strip(), self.program._name, listed, self.data.descriptions
        )

    @property
    def rounds(self) -> int:
        return self.native.options.rounds if self.program._compiled.is_process else 0

    def _runnable(self, args: Mapping[str, Any]) -> native.Program:
        """Leaves out the evaluation of a simulation that has just what its training needs."""
        compiled = self.program._compiled
        parameters = compiled.parameters
        for_training = {*parameters.get("initialize", ()), *parameters.get("step", ())}
        is_untested = "test" in parameters.get("evaluate", ()) and "test" not in for_training
        if (
            not is_untested
            or "server" in self.options
            or {*self.data.catalog.names, *args} != for_training
        ):
            return compiled
        if "eval_every" in self.options or self.options.get("rounds") == 0:
            return compiled
        show("notice", "there is no dataset 'test', so the run evaluates nothing")
        return compiled.without_evaluate()

    def _set_options(self) -> None:
        given = self.options
        for name, value in given.items():
            if hasattr(native.Options, name):
                setattr(self.native.options, name, value)
        if "replay" in given:
            self.native.read_replay(given["replay"], "rounds" in given)
        if "resume" in given and "out" not in given and "job" not in given:
            raise refuse("python", "resume= needs the run's folder in out=")
        if "job" in given and "resume" not in given:
            raise refuse("python", "job= names the job for resume=True")
        self.native.check_options({*given, *(["data"] if self.data.catalog.names else [])})
        self.native.set_place(
            given.get("threads"),
            given.get("workers"),
            FOLDER / "bin/trib-worker",
            given.get("device", "cpu"),
            given.get("lanes"),
        )
        self.native.set_job(given.get("request_id"), given.get("job", ""))
        self.native.set_output(given.get("out"), "resume" in given, "tensorboard" in given)

    def _set_arguments(self, args: Mapping[str, Any]) -> None:
        types = {
            name: each
            for entry in self.program._compiled.parameters.values()
            for name, each in entry.items()
        }
        for name, value in args.items():
            if name not in types:
                guess = native.did_you_mean(str(name), list(types))
                raise refuse("value", f"the program has no parameter '{name}'{guess}")
            self.native.set_argument(name, to_value(value, types[name], name))

    def _set_first_state(self, init: Run | Path | None) -> None:
        if not isinstance(init, Run):
            return self.native.read_init(init) if init else None
        if init.folder is not None:
            return self.native.read_init(init.folder)
        if init._state is None or self.program._compiled.has_client_state:
            raise refuse(
                "python",
                "init= needs a run with a folder, to take all of its state",
                "give that run out=",
            )
        return self.native.start_from(init._state)
