"""Shows a run's progress and messages in a terminal or a notebook."""

import html
import sys
import time
from typing import Any

_BAR_WIDTH = 30
_REDRAW_SECONDS = 0.1


def show(kind: str, line: str) -> None:
    """Writes a notice, or what the program printed, to standard error."""
    if kind in ("notice", "print"):
        text = "".join(
            each if each.isprintable() or each in "\n\t" else repr(each)[1:-1] for each in line
        )
        print(f"tributary: {text}" if kind == "notice" else text, file=sys.stderr)


def _notebook() -> Any:
    """Returns IPython's module for displays, if this is a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return sys.modules.get("IPython.display") if hasattr(shell, "kernel") else None


def _clock(seconds: float) -> str:
    return f"{seconds // 60:.0f}:{int(seconds % 60):02}"


class Progress:
    """A bar over `total` rounds. It shows nothing unless a person can see it."""

    def __init__(self, total: int, is_wanted: bool = True) -> None:
        self.label = ""
        self._total, self._done, self._first = total, 0, 0
        self._started = self._drawn = time.monotonic()
        self._notebook = _notebook() if is_wanted and total else None
        self._in_terminal = is_wanted and total > 0 and not self._notebook and sys.stderr.isatty()
        self._display: Any = None
        self._text = ""

    def skip(self, rounds: int) -> None:
        """Counts rounds that take no time here, as those of a resumed run."""
        self._done += rounds
        self._first += rounds
        self._draw()

    def on_event(self, kind: str, line: str) -> None:
        if kind == "result":
            self._done += 1
        elif kind != "tick":
            self._erase()
            show(kind, line)
        if kind != "result" or time.monotonic() - self._drawn > _REDRAW_SECONDS:
            self._draw()

    def close(self) -> None:
        if self._display is not None:
            self._draw(has_ended=True)
        self._erase()
        self._in_terminal, self._notebook, self._display = False, None, None

    def _erase(self) -> None:
        if self._in_terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def _draw(self, has_ended: bool = False) -> None:
        self._drawn = time.monotonic()
        done, elapsed = min(self._done, self._total), self._drawn - self._started
        text = f"{self.label}round {done}/{self._total}, {_clock(elapsed)}"
        if self._done > self._first and not has_ended:
            text += f", {_clock(elapsed * (self._total - done) / (self._done - self._first))} left"
        if self._in_terminal:
            bar = ("=" * (_BAR_WIDTH * done // self._total)).ljust(_BAR_WIDTH)
            print(f"\r[{bar}] {text}\033[K", end="", file=sys.stderr, flush=True)
        elif self._notebook is not None and text != self._text:
            self._text = text
            bar = f'<progress value="{done}" max="{self._total}"></progress> {html.escape(text)}'
            shown = {"text/html": bar, "text/plain": text}
            if self._display is None:
                self._display = self._notebook.display(shown, raw=True, display_id=True)
            else:
                self._display.update(shown, raw=True)
