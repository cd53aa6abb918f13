"""Flower's SecAgg+ workflow and client mod, on a process for each core and no network or Ray."""

import logging
import multiprocessing
import os
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace
from typing import Any

# Flower reports its use unless this is set before it is imported.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"

import numpy as np
from flwr.client import ClientApp, NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.common import Context, RecordDict, ndarrays_to_parameters
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow

CONTEXTS: dict[int, Any] = {}


class Client(NumPyClient):  # type: ignore[misc]
    def __init__(self, number: int) -> None:
        self.number = number

    def fit(self, parameters: Any, config: Any) -> Any:
        return [parameters[0] / 2 + np.float32(self.number / 100)], 1, {}


APP = ClientApp(lambda context: Client(context.node_id - 2).to_client(), mods=[secaggplus_mod])


def answer(message: Any) -> Any:
    node = message.metadata.dst_node_id
    return APP(message, CONTEXTS.setdefault(node, Context(1, node, {}, RecordDict(), {})))


class Grid:
    """A node stays with one process, which has its keys."""

    def __init__(self, clients: int, pools: list[ProcessPoolExecutor]) -> None:
        self.run = SimpleNamespace(run_id=1)
        self._nodes = range(2, 2 + clients)
        self._pools = pools

    def get_node_ids(self) -> Iterable[int]:
        return self._nodes

    def send_and_receive(self, messages: Iterable[Any], timeout: float | None = None) -> list[Any]:
        replies = [
            self._pools[message.metadata.dst_node_id % len(self._pools)].submit(answer, message)
            for message in messages
        ]
        return [reply.result(timeout) for reply in replies]


def run(clients: int, size: int, rounds: int, cores: int) -> tuple[list[float], float]:
    """The seconds of each round, and an element of the last model. All clients are neighbours."""
    logging.getLogger("flwr").setLevel(logging.ERROR)
    seconds = []
    secure = SecAggPlusWorkflow(1.0, clients * 11 // 20 + 1, max_weight=1)

    def timed(grid: Any, context: Any) -> None:
        start = time.perf_counter()
        secure(grid, context)
        seconds.append(time.perf_counter() - start)

    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=clients,
        min_available_clients=clients,
        initial_parameters=ndarrays_to_parameters([np.zeros(size, np.float32)]),
    )
    context = LegacyContext(Context(1, 1, {}, RecordDict(), {}), ServerConfig(rounds), strategy)
    pools = [ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in range(cores)]
    try:
        DefaultWorkflow(fit_workflow=timed)(Grid(clients, pools), context)
    finally:
        for pool in pools:
            pool.shutdown()
    return seconds, float(context.state.array_records["parameters"].to_numpy_ndarrays()[0][0])
