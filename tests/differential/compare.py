"""Runs generated programs in CPython and in Tributary, and prints where they disagree."""

import argparse
import functools
import io
import json
import re
import subprocess
import sys
import tempfile
import time
import types
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from generate import Arguments, argument_sets, program

_TIMEOUT_SECONDS = 60
_ERROR_CODES = {ZeroDivisionError: "arithmetic", AssertionError: "assert", IndexError: "index"}
_DIAGNOSTIC = re.compile(r"^\S+:\d+:\d+: error\[([\w-]+)\]", re.MULTILINE)


class Outcome(NamedTuple):
    ending: str  # "returned" or "failed" in a run that went as it should.
    value: str  # The result as JSON, or the error's code.
    printed: list[str]
    detail: str = ""  # For the reader, and not compared.

    def agrees_with(self, expected: "Outcome") -> bool:
        """The compiler may report a failure that every run would meet. Then nothing is printed."""
        if (self.ending, expected.ending) == ("refused", "failed"):
            return self.value == expected.value
        return self[:3] == expected[:3]


class Run(NamedTuple):
    arguments: Arguments
    expected: Outcome
    actual: Outcome
    seconds: float


def _plain(value: Any) -> Any:
    """A result in the shape that Tributary gives it in JSON."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value


def run_cpython(source: str, arguments: Arguments) -> Outcome:
    stand_in = types.ModuleType("tributary")
    vars(stand_in)["computation"] = lambda function: function
    sys.modules.setdefault("tributary", stand_in)
    output = io.StringIO()
    names: dict[str, Any] = {"__name__": "case", "print": functools.partial(print, file=output)}
    try:
        exec(compile(source, "case.py", "exec", optimize=0), names)
        # As text, 1, 1.0 and true differ, and so do any two floats with different bits.
        result = json.dumps(_plain(names["main"](**arguments)))
    except Exception as error:
        # Any other exception is the generator's fault, and agrees with nothing.
        code = _ERROR_CODES.get(type(error), "a fault in the generator")
        return Outcome("failed", code, output.getvalue().splitlines(), repr(error))
    return Outcome("returned", result, output.getvalue().splitlines())


def run_tributary(trib: Path, file: Path, arguments: Arguments) -> Outcome:
    command = [str(trib), "run", file.name]
    for name, value in arguments.items():
        command += ["--arg", f"{name}={json.dumps(value)}"]
    try:
        done = subprocess.run(
            command,
            cwd=file.parent,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Outcome("timed out", f"after {_TIMEOUT_SECONDS} s", [])
    if done.returncode == 0:
        try:
            result = json.dumps(json.loads(done.stdout))
        except ValueError:
            result = repr(done.stdout)
        return Outcome("returned", result, done.stderr.splitlines())
    error = _DIAGNOSTIC.search(done.stderr)
    if done.returncode not in (1, 2) or not error:
        return Outcome("crashed", f"status {done.returncode}", [], done.stderr[-2000:])
    printed, diagnostic = done.stderr[: error.start()], done.stderr[error.start() :]
    ending = "failed" if done.returncode == 1 else "refused"
    return Outcome(ending, error[1], printed.splitlines(), diagnostic)


def run_seed(trib: Path, seed: int) -> list[Run]:
    """Stops at the first disagreement, since the rest would most likely repeat it."""
    source = program(seed)
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "case.py")
        file.write_text(source)
        for arguments in argument_sets(seed):
            expected = run_cpython(source, arguments)
            start = time.monotonic()
            actual = run_tributary(trib, file, arguments)
            runs.append(Run(arguments, expected, actual, time.monotonic() - start))
            if not actual.agrees_with(expected):
                break
    return runs


def describe(seed: int, run: Run) -> str:
    flags = " ".join(f"--arg {name}={json.dumps(value)}" for name, value in run.arguments.items())
    lines = [f"=== seed {seed}: {flags}"]
    same = 0
    for expected, actual in zip(run.expected.printed, run.actual.printed, strict=False):
        if expected != actual:
            break
        same += 1
    for side, outcome in (("CPython", run.expected), ("Tributary", run.actual)):
        lines.append(f"{side} {outcome.ending}: {outcome.value}")
        lines.append(f"  printed, after {same} lines in common: {outcome.printed[same:][:5]}")
        lines += [f"  {line}" for line in outcome.detail.splitlines()]
    return "\n".join([*lines, "--- case.py", program(seed)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trib", type=Path, required=True, help="the binary to test")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many seeds to run at once")
    options = parser.parse_args()
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be at least 1")
    if not options.trib.is_file():
        parser.error(f"there is no file {options.trib}")

    seeds = range(options.first, options.first + options.count)
    tally: Counter[str] = Counter()
    slowest = (0.0, options.first)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(functools.partial(run_seed, options.trib.absolute()), seeds)
        for seed, runs in zip(seeds, results, strict=True):
            for run in runs:
                slowest = max(slowest, (run.seconds, seed))
                if run.actual.agrees_with(run.expected):
                    tally[run.actual.ending] += 1
                else:
                    tally["disagreed"] += 1
                    print(describe(seed, run), flush=True)
    print(
        f"{len(seeds)} programs, {tally.total()} runs: {tally['returned']} returned alike, "
        f"{tally['failed']} failed alike, {tally['refused']} were refused with CPython's error, "
        f"{tally['disagreed']} disagreed; the slowest took {slowest[0]:.2f} s (seed {slowest[1]})"
    )
    return 1 if tally["disagreed"] else 0


if __name__ == "__main__":
    sys.exit(main())
