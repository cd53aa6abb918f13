"""Flower's server, or one of its clients, which adds 1 to the model."""

import sys
import time
from typing import Any

import flwr
import numpy as np
from workloads import report


class Client(flwr.client.NumPyClient):  # type: ignore[misc]
    def fit(self, parameters: Any, config: Any) -> Any:
        return [parameters[0] + 1], 1, {}


def serve(address: str, clients: int, size: int, rounds: int) -> None:
    ends = []

    def after_round(number: int, model: Any, config: Any) -> None:
        ends.append(time.perf_counter())
        if number > 0:
            report(seconds=ends[-1] - ends[-2], metrics={"last": float(model[0][-1])})

    strategy = flwr.server.strategy.FedAvg(
        fraction_evaluate=0,
        min_fit_clients=clients,
        min_available_clients=clients,
        evaluate_fn=after_round,
        initial_parameters=flwr.common.ndarrays_to_parameters([np.zeros(size, np.float32)]),
    )
    config = flwr.server.ServerConfig(rounds)
    flwr.server.start_server(server_address=address, config=config, strategy=strategy)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        serve(sys.argv[1], *map(int, sys.argv[2:]))
    else:
        flwr.client.start_client(server_address=sys.argv[1], client=Client().to_client())
