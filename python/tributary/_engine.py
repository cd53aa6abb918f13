"""Loads the engine, and waits for its work in a way that Ctrl-C can end."""

import ctypes
import signal
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")

FOLDER = Path(__file__).parent
_OPENSSL_INIT_NO_ATEXIT = 0x80000
_TICK_SECONDS = 0.1
_PARTING_SECONDS = 0.6

# gRPC does not join its threads, so one may still use OpenSSL while that library's exit handler
# frees it. The handler can be turned off only before the other libraries are loaded. This OpenSSL
# is the package's own, with the names that bazel/private_libraries.py gives it.
ctypes.CDLL(str(FOLDER / "lib/libtributary-crypto.so.3"))["OPENSSL_init_crypto.tb"](
    ctypes.c_uint64(_OPENSSL_INIT_NO_ATEXIT), None
)

from . import _native as native  # noqa: E402

__all__ = ["FOLDER", "Background", "in_background", "native"]

# Work that was cancelled, but had not ended when its caller left. It may still hold a folder.
_ending: list[futures.Future[object]] = []


class Background:
    """A thread for one piece of work after another, with the inbox that they report to."""

    def __init__(self) -> None:
        self.inbox = native.Inbox()
        self.is_busy = False
        # The engine's threads inherit the mask, so Ctrl-C interrupts none of their system calls.
        self._thread = futures.ThreadPoolExecutor(
            1, "tributary", signal.pthread_sigmask, (signal.SIG_BLOCK, {signal.SIGINT})
        )

    def wait(self, work: Callable[[], _T], on_event: Callable[[str, str], None]) -> _T:
        """Returns what `work` does. If the wait is interrupted, it cancels the work.

        `on_event` gets the kind and the text of each event in the inbox, and a "tick" now and then.
        """
        while _ending:
            if futures.wait(_ending[-1:], _TICK_SECONDS).done:
                _ending.pop()
        future = self._thread.submit(work)
        try:
            while not futures.wait([future], _TICK_SECONDS).done:
                self._deliver(on_event)
                on_event("tick", "")
        except BaseException:
            self.inbox.cancel()
            self.is_busy = True
            _ending.append(future)  # type: ignore[arg-type]
            self.is_busy = not futures.wait([future], _PARTING_SECONDS).done
            raise
        finally:
            self._deliver(on_event)
        return future.result()

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _deliver(self, on_event: Callable[[str, str], None]) -> None:
        for kind, line in self.inbox.take():
            on_event(kind, line)


def in_background(work: Callable[[native.Inbox], _T], on_event: Callable[[str, str], None]) -> _T:
    background = Background()
    try:
        return background.wait(lambda: work(background.inbox), on_event)
    finally:
        background.close()
