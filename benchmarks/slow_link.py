"""Times rounds of sites that share one slow link to the server, against plain TCP on that link."""

import argparse
import asyncio
import contextlib
import socket
import tempfile
import threading
import time
from pathlib import Path

import sites
from harness.cluster import Cluster

SLICE_BYTES = 1 << 15
# Sites, the model's bytes, and timed rounds.
TRIALS = [(32, 1_000_000, 5), (32, 100_000, 20), (4, 20_000_000, 3)]


class SlowLink:
    """Forwards connections to `target`. All their bytes, in both directions, share one rate."""

    def __init__(self, target: str, bytes_per_second: float, round_trip: float) -> None:
        self._target = target.rsplit(":", 1)
        self._rate = bytes_per_second
        self._delay = round_trip / 2
        self._free_at = 0.0
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=asyncio.run, args=[self._listen(listener)], daemon=True).start()

    async def _listen(self, listener: socket.socket) -> None:
        await (await asyncio.start_server(self._serve, sock=listener)).serve_forever()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            answers, onward = await asyncio.open_connection(self._target[0], int(self._target[1]))
            await asyncio.gather(self._carry(reader, onward), self._carry(answers, writer))

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        """Each connection has one slice waiting for the link, so they take turns."""
        loop = asyncio.get_running_loop()
        while data := await source.read(SLICE_BYTES):
            start = max(loop.time(), self._free_at)
            self._free_at = start + len(data) / self._rate
            loop.call_at(self._free_at + self._delay, _write_if_open, sink, data)
            await asyncio.sleep(start - loop.time())
        loop.call_at(max(loop.time(), self._free_at) + 2 * self._delay, sink.close)


def _write_if_open(sink: asyncio.StreamWriter, data: bytes) -> None:
    if not sink.is_closing():
        sink.write(data)


def plain_tcp(rate: float, round_trip: float, streams: int = 8, seconds: float = 4) -> float:
    """The bytes a second that several plain connections carry through such a link."""
    each = int(rate * seconds / streams)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = SlowLink(f"127.0.0.1:{listener.getsockname()[1]}", rate, round_trip)
        host, port = link.address.rsplit(":", 1)

        def send() -> None:
            with socket.create_connection((host, int(port))) as connection:
                connection.sendall(bytes(each))

        def receive() -> None:
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                if len(stream.read(each)) != each:
                    raise RuntimeError("the link lost bytes")

        threads = [threading.Thread(target=work) for work in [send, receive] * streams]
        start = time.perf_counter()
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return streams * each / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=Path, help="bazel-bin/cmd, once many_sites is built too")
    parser.add_argument("--megabits", type=float, default=200)
    parser.add_argument("--milliseconds", type=float, default=30, help="of a round trip")
    options = parser.parse_args()
    commands = options.commands or sites.build_with_sites()
    rate, round_trip = options.megabits * 1e6 / 8, options.milliseconds / 1000
    plain = plain_tcp(rate, round_trip)
    print(f"Plain TCP carries {plain * 8 / 1e6:.1f} Mbit/s.\n")
    print("| Sites | Model | Seconds a round | Mbit/s | Of plain TCP |\n|---|---|---|---|---|")
    for count, size, rounds in TRIALS:
        with tempfile.TemporaryDirectory() as folder, Cluster(commands, Path(folder)) as cluster:
            cluster.start_server()
            link = SlowLink(cluster.address, rate, round_trip)
            sites.start_sites(cluster, 0, count, via=link.address)
            job = sites.start_job(cluster, count, size, rounds + 2)
            sites.check(job, count)
        seconds = job.seconds_between_lines(0, rounds)
        carried = 2 * count * size / seconds
        cells = f"{seconds:.3g} | {carried * 8 / 1e6:.1f} | {carried / plain:.0%}"
        print(f"| {count} | {size / 1e6:g} MB | {cells} |", flush=True)


if __name__ == "__main__":
    main()
