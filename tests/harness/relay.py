"""A network between two processes on loopback, whose connections can be cut."""

import contextlib
import queue
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Self


class Relay:
    """Forwards every connection to `target`. As a proxy, it first answers an HTTP CONNECT.

    With a `rate`, it takes all that it is sent at once, and passes on that many bytes a second.
    """

    def __init__(self, target: str, is_proxy: bool = False, rate: float | None = None) -> None:
        host, port = target.rsplit(":", 1)
        self._target = (host, int(port))
        self._is_proxy = is_proxy
        self._rate = rate
        # While this is set, nothing gets through and no connection ends.
        self.is_frozen = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open: set[socket.socket] = set()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        # The first line of each CONNECT.
        self.requests: list[str] = []
        # Unless this is None, it gains the bytes that callers send.
        self.sent: bytearray | None = None
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self) -> int:
        """Ends the open connections, and returns how many there were."""
        connections = list(self._open)
        for connection in connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        return len(connections)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(caller,), daemon=True).start()

    def _serve(self, caller: socket.socket) -> None:
        with contextlib.suppress(OSError), caller, socket.create_connection(self._target) as target:
            if self._is_proxy:
                with caller.makefile("rb", buffering=0) as request:
                    self.requests.append(request.readline().decode().strip())
                    while request.readline().strip():
                        pass
                caller.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            self._open.add(caller)
            back = threading.Thread(target=self._copy, args=(target, caller), daemon=True)
            back.start()
            self._copy(caller, target, is_from_caller=True)
            back.join()
            self._open.discard(caller)

    def _copy(
        self, source: socket.socket, sink: socket.socket, is_from_caller: bool = False
    ) -> None:
        pieces = _received(source)
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for data in _paced(pieces, self._rate) if self._rate else pieces:
                if is_from_caller and self.sent is not None:
                    self.sent += data
                if not self.is_frozen:
                    sink.sendall(data)
        if not self.is_frozen:
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)


def _received(source: socket.socket) -> Iterator[bytes]:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 18):
            yield data


def _paced(pieces: Iterable[bytes], rate: float) -> Iterator[bytes]:
    buffer: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def fill() -> None:
        for data in pieces:
            buffer.put(data)
        buffer.put(b"")

    threading.Thread(target=fill, daemon=True).start()
    step = 1 << 14
    while data := buffer.get():
        for start in range(0, len(data), step):
            time.sleep(min(step, len(data) - start) / rate)
            yield data[start : start + step]
