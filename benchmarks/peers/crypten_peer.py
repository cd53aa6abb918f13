"""programs/secret.py in CrypTen: two parties and its dealer, as processes on loopback."""

import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable
from typing import Any

import crypten
import torch

Tensors = dict[str, Any]
RATE = 0.1
PARTIES = 2
PATIENCE_SECONDS = 1800


def logits(w: Tensors, x: Any) -> Any:
    hidden = (x.matmul(w["w1"].t()) + w["b1"]).relu()
    hidden = (hidden.matmul(w["w2"].t()) + w["b2"]).relu()
    return hidden.matmul(w["w3"].t()) + w["b3"]


def train(batch: Tensors, w: Tensors) -> Tensors:
    for x in w.values():
        x.requires_grad = True
    scores = logits(w, batch["x"])
    if crypten.is_encrypted_tensor(scores):
        # The loss itself is not needed, and its logarithm is costly.
        scores.cross_entropy(batch["labels"], skip_forward=True).backward()
    else:
        torch.nn.functional.cross_entropy(scores, batch["labels"]).backward()
    return {name: x.detach() - x.grad * RATE for name, x in w.items()}


def compute(workload: str, repeats: int, fixed: Tensors, carried: Tensors) -> Any:
    """Gives the sample, from plain tensors or from CrypTen's."""
    operations: dict[str, Callable[[Tensors, Tensors], Tensors]] = {
        "multiply": lambda a, b: {"x": a["x"] * b["x"]},
        "matmul": lambda a, b: {"x": a["x"].matmul(b["x"])},
        "relu": lambda a, b: {"x": (a["x"] - b["x"]).relu()},
        "training": train,
    }
    for _ in range(repeats):
        carried = operations[workload](fixed, carried)
    return carried["w3" if workload == "training" else "x"].flatten()[:100]


def party(workload: str, repeats: int, rounds: int, owned: list[Tensors]) -> Any:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        fixed, carried = [
            {name: crypten.cryptensor(x, src=owner) for name, x in tensors.items()}
            for owner, tensors in enumerate(owned)
        ]
        sample = compute(workload, repeats, fixed, carried).get_plain_text()
        seconds.append(time.perf_counter() - start)
    return seconds, sample.tolist()


def member(rank: int, meeting: str, results: Any, *job: Any) -> None:
    os.environ.update(
        WORLD_SIZE=str(PARTIES), RANK=str(rank), RENDEZVOUS=meeting, GLOO_SOCKET_IFNAME="lo"
    )
    # By default, the first party deals, and so can unmask everything.
    crypten.cfg.mpc.provider = "TTP"
    if rank == PARTIES:
        crypten.mpc.provider.TTPServer()
    else:
        crypten.init()
        results.put(party(*job))
    signal.pause()


def run(workload: str, repeats: int, rounds: int, owned: list[Tensors]) -> Any:
    """Gives the seconds of each round, from sharing to revealing, and the sample."""
    results: Any = multiprocessing.Queue()
    with tempfile.TemporaryDirectory() as folder:
        arguments = (f"file://{folder}/meeting", results, workload, repeats, rounds, owned)
        members = [
            multiprocessing.Process(target=member, args=(rank, *arguments), daemon=True)
            for rank in range(PARTIES + 1)
        ]
        for process in members:
            process.start()
        outcomes = [results.get(timeout=PATIENCE_SECONDS) for _ in range(PARTIES)]
        # CrypTen's own launcher sometimes hangs as it shuts down.
        for process in members:
            process.kill()
            process.join()
    return outcomes[0]
