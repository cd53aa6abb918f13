"""A network between two processes on loopback, whose connections can be cut."""

import contextlib
import socket
import threading
from typing import Self


class Relay:
    """Forwards every connection to `target`. As a proxy, it first answers an HTTP CONNECT."""

    def __init__(self, target: str, is_proxy: bool = False) -> None:
        host, port = target.rsplit(":", 1)
        self._target = (host, int(port))
        self._is_proxy = is_proxy
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open: set[socket.socket] = set()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        # The first line of each CONNECT.
        self.requests: list[str] = []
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
            self._copy(caller, target)
            back.join()
            self._open.discard(caller)

    @staticmethod
    def _copy(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
