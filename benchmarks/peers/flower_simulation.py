"""FedAvg in Flower's simulator, with a Ray actor a core."""

import functools
import sys
import time
from typing import Any

import torch
import torch_models
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation
from workloads import CLIENTS, Task, report


@functools.cache
def held_by_actor(task_folder: str) -> Any:
    torch.set_num_threads(1)
    task = Task.load(task_folder)
    data = [torch.from_numpy(x) for x in task.examples("train")]
    return task.workload, torch_models.load(task), data, task.clients()


def train(task_folder: str, message: Any, context: Any) -> Any:
    workload, model, data, clients = held_by_actor(task_folder)
    images, labels = (x[clients[context.node_config["partition-id"]]] for x in data)
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    torch_models.train_client(model, workload, images, labels)
    size = MetricRecord({"num-examples": len(labels)})
    content = RecordDict({"arrays": ArrayRecord(model.state_dict()), "metrics": size})
    return Message(content, reply_to=message)


def serve(task: Task, grid: Any, context: Any) -> None:
    model, ends = torch_models.load(task), []

    def after_round(number: int, weights: Any) -> None:
        ends.append(time.perf_counter())
        if number > 0:
            report(seconds=ends[-1] - ends[-2])

    strategy = FedAvg(task.workload.cohort / CLIENTS, 0.0, min_available_nodes=CLIENTS)
    start = ArrayRecord(model.state_dict())
    result = strategy.start(grid, start, task.workload.rounds, evaluate_fn=after_round)
    model.load_state_dict(result.arrays.to_torch_state_dict())
    torch_models.report_accuracy(model, task)


def main(task_folder: str) -> None:
    task = Task.load(task_folder)
    client, server = ClientApp(), ServerApp()
    client.train()(functools.partial(train, task_folder))
    server.main()(functools.partial(serve, task))
    ray = {"num_cpus": task.cores, "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    resources = {"num_cpus": 1, "num_gpus": 0}
    run_simulation(
        server, client, CLIENTS, backend_config={"init_args": ray, "client_resources": resources}
    )


if __name__ == "__main__":
    # Under its own name, so that an actor imports this module once and keeps its cache.
    import flower_simulation

    flower_simulation.main(sys.argv[1])
