"""The works in PyTorch: `loop` trains one client after another, and `vmap` all in one graph.

python torch_peer.py loop|vmap FOLDER
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional as f
from works import Work

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LOOP_ROUNDS = 5

# The weights that are trained, and the loss as a function of those and a batch.
Model = tuple[list[Any], Callable[[list[Any], Any, Any], Any]]


def drawn(*shape: int) -> Any:
    return torch.randn(shape, device=DEVICE) / torch.Size(shape[1:]).numel() ** 0.5


def layers(*shapes: tuple[int, ...]) -> list[Any]:
    return [x for shape in shapes for x in (drawn(*shape), torch.zeros(shape[0], device=DEVICE))]


def mlp(work: Work) -> Model:
    def loss(w: list[Any], x: Any, y: Any) -> Any:
        x = f.relu(f.linear(f.relu(f.linear(x.flatten(1) / 255, *w[:2])), *w[2:4]))
        return f.cross_entropy(f.linear(x, *w[4:]), y)

    return layers((work.width, 784), (work.width, work.width), (10, work.width)), loss


def cifar(work: Work) -> Model:
    def loss(w: list[Any], x: Any, y: Any) -> Any:
        x = f.relu(f.conv2d(f.relu(f.conv2d(x / 255, *w[:2])), *w[2:4]))
        x = f.relu(f.linear(f.dropout(f.max_pool2d(x, 2), 0.25).flatten(1), *w[4:6]))
        return f.cross_entropy(f.linear(f.dropout(x, 0.5), *w[6:]), y)

    n = work.width
    return layers((n, 3, 3, 3), (2 * n, n, 3, 3), (4 * n, 2 * n * 196), (10, 4 * n)), loss


def resnet(work: Work) -> Model:
    widths = [work.width * n for n in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    blocks = list(zip(widths, widths[1:], strict=False))
    shapes = [(work.width, 3, 3, 3)]
    for a, b in blocks:
        shapes += [(b, a, 3, 3), (b, b, 3, 3), *([(b, a, 1, 1)] if a != b else [])]

    def loss(w: list[Any], x: Any, y: Any) -> Any:
        rest = iter(w)

        def convolve(x: Any, stride: int = 1) -> Any:
            filters, bias, scale = next(rest), next(rest), next(rest)
            x = f.conv2d(x, filters, stride=stride, padding=filters.shape[2] // 2)
            return f.group_norm(x, 2, scale, bias)

        x = f.relu(convolve(x / 255))
        for a, b in blocks:
            x = f.relu(convolve(f.relu(convolve(x, b // a))) + (convolve(x, 2) if a != b else x))
        return f.cross_entropy(f.linear(x.mean((2, 3)), *rest), y)

    units = [[*layers(shape), torch.ones(shape[0], device=DEVICE)] for shape in shapes]
    return [x for unit in units for x in unit] + layers((10, widths[-1])), loss


def lora(work: Work) -> Model:
    """Under autocast, as PyTorch's users train in bfloat16."""
    n = work.width
    words, places = drawn(work.classes, n).bfloat16(), drawn(work.shape[0], n).bfloat16()
    shapes = [(3 * n, n), (n, n), (4 * n, n), (n, 4 * n)]
    base = [[drawn(*shape).bfloat16() for shape in shapes] for _ in range(n // 64)]

    def loss(adapters: list[Any], tokens: Any, labels: Any) -> Any:
        x = (f.embedding(tokens, words) + places).float()
        with torch.autocast(DEVICE, torch.bfloat16):
            for w, down, up in zip(base, adapters[::2], adapters[1::2], strict=True):
                y = f.layer_norm(x, (n,))
                y = f.linear(y, w[0]) + f.linear(f.linear(y, down), up)
                heads = y.unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
                y = f.scaled_dot_product_attention(*heads, is_causal=True)
                x = x + f.linear(y.transpose(1, 2).flatten(2), w[1])
                y = f.gelu(f.linear(f.layer_norm(x, (n,)), w[2]), approximate="tanh")
                x = x + f.linear(y, w[3])
            scores = f.linear(f.layer_norm(x, (n,)), words)
            return f.cross_entropy(scores.flatten(0, 1), labels.flatten())

    return [x for _ in base for x in (drawn(8, n), 0 * drawn(3 * n, 8))], loss


def wait() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def loop(work: Work, model: Model, inputs: Any, labels: Any) -> None:
    start, loss = model
    own = [x.clone().requires_grad_() for x in start]
    kind = torch.optim.Adam if work.model == "lora" else torch.optim.SGD

    def run_round(cohort: Any) -> None:
        total = [torch.zeros_like(x) for x in start]
        for client in cohort.tolist():
            with torch.no_grad():
                torch._foreach_copy_(own, start)
            optimizer = kind(own, lr=work.rate, fused=True)
            order = torch.randperm(work.rows, device=DEVICE)
            batches = (x[client][order].split(work.batch) for x in (inputs, labels))
            for x, y in zip(*batches, strict=True):
                optimizer.zero_grad()
                loss(own, x, y).backward()
                optimizer.step()
            with torch.no_grad():
                torch._foreach_add_(total, own, alpha=1 / work.cohort)
        torch._foreach_copy_(start, total)
        wait()

    work.time_rounds(run_round, LOOP_ROUNDS if work.cohort > 1 else None)


def vmap(work: Work, model: Model, inputs: Any, labels: Any) -> None:
    start, loss = model
    gradients = torch.func.vmap(torch.func.grad(loss), randomness="different")
    chosen = torch.zeros(work.cohort, dtype=torch.int64, device=DEVICE)

    def train() -> None:
        own = [x.expand(work.cohort, *x.shape).clone() for x in start]
        order = torch.rand(work.cohort, work.rows, device=DEVICE).argsort(1)
        for rows in order.split(work.batch, 1):
            steps = gradients(own, inputs[chosen[:, None], rows], labels[chosen[:, None], rows])
            torch._foreach_add_(own, steps, alpha=-work.rate)
        torch._foreach_copy_(start, [x.mean(0) for x in own])

    replay = train
    if DEVICE == "cuda":
        # cuDNN must have chosen its algorithms before the capture, and on another stream.
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(2):
                wait()
                train()
        wait()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            train()
        replay = graph.replay

    def run_round(cohort: Any) -> None:
        chosen.copy_(torch.from_numpy(cohort))
        replay()
        wait()

    work.time_rounds(run_round)


def main() -> None:
    # TF32 would be a lower precision than ours.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    work, *arrays = Work.load(Path(sys.argv[2]))
    model = {"mlp": mlp, "cifar": cifar, "resnet": resnet, "lora": lora}[work.model](work)
    inputs, labels = (torch.from_numpy(x).to(DEVICE) for x in arrays)
    {"loop": loop, "vmap": vmap}[sys.argv[1]](work, model, inputs, labels)


if __name__ == "__main__":
    main()
