"""FedAvg in pfl-research, under torchrun with a process a core, as its own benchmarks run."""

import os
import sys
import time
from typing import Any

import numpy as np
import torch
import torch_models
from pfl.aggregate.simulate import SimulatedBackend
from pfl.aggregate.weighting import WeightByDatapoints
from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data.dataset import Dataset
from pfl.data.federated_dataset import FederatedDataset
from pfl.data.sampling import get_user_sampler
from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel
from workloads import Task, report

IS_FIRST = os.environ["RANK"] == "0"


class Stopwatch(TrainingProcessCallback):  # type: ignore[misc]
    last = time.perf_counter()

    def after_central_iteration(self, *_: Any, **__: Any) -> Any:
        before, self.last = self.last, time.perf_counter()
        if IS_FIRST:
            report(seconds=self.last - before)
        return False, Metrics()


def main(task: Task) -> None:
    torch.set_num_threads(1)
    np.random.seed(0)
    work, clients = task.workload, task.clients()
    images, labels = map(torch.from_numpy, task.examples("train"))
    network = torch_models.load(task)
    network.loss = lambda x, y, **_: torch.nn.functional.cross_entropy(network(x), y)
    network.metrics = lambda *_, **__: {}

    def dataset_of(client: int) -> Any:
        order = clients[client].start + torch.randperm(len(labels[clients[client]]))
        return Dataset((images[order], labels[order]), user_id=client)

    sizes = {client: rows.stop - rows.start for client, rows in enumerate(clients)}
    sampler = get_user_sampler("minimize_reuse", list(sizes))
    data = FederatedDataset(dataset_of, sampler, user_id_to_weight=sizes)
    model = PyTorchModel(
        network,
        lambda weights, lr: torch_models.make_optimizer(work, weights),
        torch.optim.SGD(network.parameters(), 1.0),
    )
    FederatedAveraging().run(
        NNAlgorithmParams(work.rounds, work.rounds + 1, work.cohort, None),
        SimulatedBackend(data, None, postprocessors=[WeightByDatapoints()]),
        model,
        NNTrainHyperParams(
            local_learning_rate=work.rate, local_num_epochs=1, local_batch_size=work.batch
        ),
        NNEvalHyperParams(None),
        [Stopwatch()],
        send_metrics_to_platform=False,
    )
    if IS_FIRST:
        torch_models.report_accuracy(network, task)


if __name__ == "__main__":
    main(Task.load(sys.argv[1]))
