"""FedAvg with no framework: a single-threaded process a core, shared memory and fused updates.

With `compile`, the loss and its gradient go through torch.compile.
"""

import sys
from multiprocessing.connection import Connection
from typing import Any

import torch
import torch_models
from workloads import Task


def serve(pipe: Connection, task: Task, data: Any, state: list[Any], total: list[Any]) -> None:
    """For each list of clients that arrives, puts the weighted sum of their models in `total`."""
    # After a fork, two of PyTorch's threads would otherwise race to make its pool again.
    torch.set_num_threads(1)
    model = torch_models.load(task)
    if task.workload.model in ("cnn", "convolutional", "unet", "mobile"):
        is_volume = len(task.workload.shape) == 4
        model.to(memory_format=torch.channels_last_3d if is_volume else torch.channels_last)
    is_compiled = sys.argv[2] == "compile"
    if task.workload.model == "bag":
        # torch.compile takes no sparse gradients.
        model[0].sparse = not is_compiled
    loss = torch.compile(torch_models.loss) if is_compiled else torch_models.loss
    weights = [part.detach() for part in model.parameters()]
    while (clients := pipe.recv()) is not None:
        torch._foreach_zero_(total)
        for rows in clients:
            torch._foreach_copy_(weights, state)
            torch_models.train_client(model, task.workload, data[0][rows], data[1][rows], loss)
            torch._foreach_add_(total, weights, alpha=size(rows))
        pipe.send(True)


def size(rows: slice) -> int:
    return int(rows.stop - rows.start)


def share_out(clients: list[slice], cores: int) -> list[list[slice]]:
    """The largest go first, each to the core that has the least."""
    shares: list[list[slice]] = [[] for _ in range(cores)]
    loads = [0] * cores
    for rows in sorted(clients, key=size, reverse=True):
        core = loads.index(min(loads))
        shares[core].append(rows)
        loads[core] += size(rows)
    return shares


def main(task: Task) -> None:
    torch.set_num_threads(1)
    data = [torch.from_numpy(x) for x in task.examples("train")]
    clients = task.clients()
    model = torch_models.load(task).share_memory()
    state = [part.detach() for part in model.parameters()]

    context = torch.multiprocessing.get_context("fork")
    pipes, totals = [], []
    for _ in range(task.cores):
        ours, theirs = context.Pipe()
        pipes.append(ours)
        totals.append([torch.zeros_like(part).share_memory_() for part in state])
        arguments = (theirs, task, data, state, totals[-1])
        context.Process(target=serve, args=arguments, daemon=True).start()
        theirs.close()

    for cohort in task.cohorts():
        chosen = [clients[i] for i in cohort]
        for pipe, share in zip(pipes, share_out(chosen, task.cores), strict=True):
            pipe.send(share)
        for pipe in pipes:
            pipe.recv()
        torch._foreach_zero_(state)
        for total in totals:
            torch._foreach_add_(state, total, alpha=1 / sum(map(size, chosen)))
    for pipe in pipes:
        pipe.send(None)
    torch_models.report_accuracy(model, task)


if __name__ == "__main__":
    main(Task.load(sys.argv[1]))
