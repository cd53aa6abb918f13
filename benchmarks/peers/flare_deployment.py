"""NVIDIA FLARE's FedAvg, as its local deployment with TLS. Each client adds 1 to the model.

FLARE polls, by default every 0.2 to 2 seconds. Here it does so every 10 milliseconds. Its simulator
is slower than this, since it sleeps for half a second after each task.
"""

import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from nvflare import FedJob
from nvflare.apis.executor import Executor
from nvflare.app_common.abstract.fl_model import FLModel, ParamsType
from nvflare.app_common.utils.fl_model_utils import FLModelUtils
from nvflare.app_common.workflows.fedavg import FedAvg
from nvflare.recipe import PocEnv

POLL_SECONDS = 0.01


class AddOne(Executor):  # type: ignore[misc]
    def execute(self, task_name: str, shareable: Any, fl_ctx: Any, abort_signal: Any) -> Any:
        model = FLModelUtils.from_shareable(shareable).params["w"]
        return FLModelUtils.to_shareable(
            FLModel(params_type=ParamsType.FULL, params={"w": model + 1})
        )


class Timed(FedAvg):  # type: ignore[misc]
    """Writes a line for each round in place of the model."""

    def __init__(self, size: int, lines: str, clients: int, rounds: int) -> None:
        super().__init__(
            num_clients=clients, num_rounds=rounds, persistor_id="", task_check_period=POLL_SECONDS
        )
        self.size, self.lines, self.clients, self.rounds = size, lines, clients, rounds
        self.last_end = time.perf_counter()

    def load_model(self) -> Any:
        # The controller's own argument does not reach this one.
        self.communicator._task_check_period = POLL_SECONDS
        return FLModel(params={"w": np.zeros(self.size, np.float32)})

    def save_model(self, model: Any) -> None:
        start, self.last_end = self.last_end, time.perf_counter()
        line = {
            "seconds": self.last_end - start,
            "metrics": {"last": float(model.params["w"][-1])},
            "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        }
        with Path(self.lines).open("a") as file:
            print(json.dumps(line), file=file)


def main(clients: int, size: int, rounds: int) -> None:
    # FLARE's processes find these classes by the name of their module.
    import flare_deployment as named

    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder, "lines")
        job = FedJob(name="add", min_clients=clients)
        job.to_server(named.Timed(size, str(lines), clients, rounds))
        job.to_server({"server": {"task_request_interval": POLL_SECONDS}})
        job.to_clients(named.AddOne(), tasks=["train"])
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        os.environ.update(HOME=folder, NVFLARE_POC_WORKSPACE=f"{folder}/poc", PATH=path)
        # FLARE logs to standard output.
        results = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        deployment = PocEnv(num_clients=clients)
        try:
            deployment.get_job_result(deployment.deploy(job))
        finally:
            deployment.stop()
        print(lines.read_text(), end="", file=results, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
