"""A server, workers and analysts as real processes on loopback, each with its own certificate."""

import json
import os
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, Self, TypeVar

ROOT = Path(__file__).absolute().parents[2]
# Reached only if something hangs. A build under a sanitizer needs more.
PATIENCE_SECONDS = int(os.environ.get("TRIBUTARY_PATIENCE", "120"))

T = TypeVar("T")
Word = str | int | float | Path


def eventually(what: str, find: Callable[[], T | None], patience: float = PATIENCE_SECONDS) -> T:
    """Polls until `find` gives something true."""
    limit = time.monotonic() + patience
    while not (found := find()):
        if time.monotonic() > limit:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return found


def build(*more: str) -> Path:
    """Builds the three commands and `more` targets, and returns the folder of the commands."""
    subprocess.run([ROOT / "bazelw", "build", "//cmd:all", *more], cwd=ROOT, check=True)
    return ROOT / "bazel-bin/cmd"


class Process:
    """A running command, and the lines that it has written so far."""

    def __init__(self, *words: Word, on_sanitizer: Callable[[], None] = lambda: None) -> None:
        self._on_sanitizer = on_sanitizer
        self.words = [str(word) for word in words]
        self.output: list[str] = []
        self.errors: list[str] = []
        # When each line of the output came.
        self.times: list[float] = []
        self._child = subprocess.Popen(
            self.words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.pid = self._child.pid
        self._readers = [
            threading.Thread(target=self._collect, args=pair, daemon=True)
            for pair in [(self._child.stdout, self.output), (self._child.stderr, self.errors)]
        ]
        for reader in self._readers:
            reader.start()

    def _collect(self, stream: IO[str], lines: list[str]) -> None:
        with stream:
            for line in stream:
                if lines is self.output:
                    self.times.append(time.perf_counter())
                lines.append(line.rstrip("\n"))
                if line.startswith("SUMMARY: ") and "Sanitizer:" in line:
                    self._on_sanitizer()

    @property
    def log(self) -> str:
        return "\n".join(self.errors)

    @property
    def results(self) -> list[Any]:
        return [json.loads(line) for line in self.output]

    def until(
        self, what: str, find: Callable[[], T | None], patience: float = PATIENCE_SECONDS
    ) -> T:
        """As `eventually`, but fails at once if the process ends first."""

        def poll() -> T | None:
            has_ended = not any(reader.is_alive() for reader in self._readers)
            found = find()
            if has_ended and not found:
                raise RuntimeError(f"{self.words} ended before {what}:\n{self.log}")
            return found

        try:
            return eventually(what, poll, patience)
        except TimeoutError as error:
            error.add_note(self.log[-4000:])
            raise

    def await_text(self, text: str, times: int = 1) -> str:
        """Returns the rest of the line on which `text` comes for the `times`-th time."""

        def find() -> list[str]:
            return [line for line in self.errors + self.output if text in line][times - 1 :]

        return self.until(f"'{text}'", find)[0].split(text, 1)[1]

    def await_results(self, more: int = 1) -> None:
        count = len(self.output) + more
        self.until(f"result {count}", lambda: len(self.output) >= count)

    def seconds_between_lines(self, first: int, last: int) -> float:
        """The median of up to five stretches of the output, since lines may come in bursts."""
        step = -((first - last) // 5)
        marks = self.times[first : last + 1 : step]
        return statistics.median(after - before for before, after in pairwise(marks)) / step

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def pause(self) -> None:
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self) -> None:
        self.signal(signal.SIGCONT)

    def kill(self) -> None:
        self._child.kill()
        self.wait()

    def wait(self, seconds: float = PATIENCE_SECONDS) -> int:
        status = self._child.wait(seconds)
        for reader in self._readers:
            reader.join()
        return status

    def finish(self, seconds: float = PATIENCE_SECONDS) -> list[Any]:
        """Returns its results, once it has succeeded."""
        if status := self.wait(seconds):
            raise RuntimeError(f"{self.words} exited with {status}:\n{self.log}")
        return self.results

    def megabytes(self, field: str = "VmRSS") -> float:
        """Its resident memory now, or with VmHWM at its most."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


class Cluster:
    """Keeps its files in `folder`, and kills its processes on leaving a `with`."""

    server: Process

    def __init__(self, commands: Path, folder: Path) -> None:
        self.commands = commands
        self.folder = folder
        self.state = folder / "state"
        self.authority = folder / "authority"
        self.address = "127.0.0.1:0"
        self._processes: list[Process] = []
        self.trib("cert", "ca", self.authority).finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            if "Sanitizer:" in process.log or "runtime error:" in process.log:
                raise RuntimeError(f"a sanitizer stopped {process.words}:\n{process.log}")

    def start(self, *words: Word) -> Process:
        self._processes.append(Process(*words, on_sanitizer=self._abandon))
        return self._processes[-1]

    def _abandon(self) -> None:
        """Spares a test the wait for a process that a sanitizer has stopped."""
        for process in self._processes:
            process.signal(signal.SIGKILL)

    def trib(self, *words: Word) -> Process:
        return self.start(self.commands / "trib", *words)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def certify(self, name: str, role: str, *flags: Word, authority: Path | None = None) -> Path:
        """Issues or renews a certificate, and returns the folder for --tls."""
        folder = self.folder / "tls" / name
        holder: list[Word] = [folder, "--name", name, "--role", role]
        self.trib("cert", "request", *holder).finish()
        self.trib("cert", "sign", *holder, "--ca", authority or self.authority, *flags).finish()
        return folder

    def credentials(self, name: str, role: str) -> Path:
        folder = self.folder / "tls" / name
        return folder if folder.exists() else self.certify(name, role)

    def start_server(self, *flags: Word) -> Process:
        """A later one has the same address and state."""
        place: list[Word] = ["--listen", self.address, "--state", self.state]
        tls = self.credentials("hub", "server")
        self.server = self.start(self.commands / "trib-server", *place, "--tls", tls, *flags)
        self.address = self.server.await_text("listening on ")
        return self.server

    def start_worker(
        self, name: str, *flags: Word, via: str | None = None, default_policy: bool = False
    ) -> Process:
        """A name with a slash is of a pool. A site that is given no policy is unrestricted."""
        holder, slash, _ = name.partition("/")
        words: list[Word] = ["--server", via or self.address, "--name", name, "--threads", 1]
        words += ["--pool"] if slash else ["--state", self.folder / "sites" / name]
        if not (slash or default_policy or "--policy" in flags):
            words.append("--unrestricted")
        tls = self.credentials(holder, "worker")
        return self.start(self.commands / "trib-worker", *words, "--tls", tls, *flags)

    def steward(self, site: str, *words: Word) -> Process:
        """Starts a command of `trib site` on that site's folder."""
        return self.trib("site", *words, "--state", self.folder / "sites" / site)

    def await_pending(self, site: str) -> str:
        """Returns the id of the latest job that waits for that site's steward, once one does."""

        def pending() -> list[Any]:
            return self.steward(site, "pending", "--json").finish()

        return str(eventually(f"a job at {site}", pending)[-1]["job"])

    def start_dealer(self, name: str = "dealer") -> Process:
        words: list[Word] = ["--dealer", "--server", self.address, "--name", name]
        tls = self.credentials(name, "dealer")
        return self.start(self.commands / "trib-worker", *words, "--tls", tls)

    def ask(self, *words: Word, analyst: str = "analyst", via: str | None = None) -> Process:
        """Starts a command of trib that talks to the server."""
        tls = self.credentials(analyst, "analyst")
        return self.trib(*words, "--server", via or self.address, "--tls", tls)
