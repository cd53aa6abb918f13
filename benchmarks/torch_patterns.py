"""Small modules that do what ONNX cannot say. Each must train as in PyTorch, or be refused."""

import contextlib
import copy
import io
import shutil
import subprocess
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

TOLERANCE = 1e-4
ROUNDS = 3
RATE = 0.1
WIDTH = 6
CLASSES = 3
EXPORTS: dict[str, dict[str, Any]] = {
    "optimize=False": {"dynamic_shapes": ({0: "batch"},), "optimize": False},
    "Default": {"dynamic_shapes": ({0: "batch"},)},
    "dynamo=False": {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}},
}
PROGRAM = f"""
import tributary as tb
from tributary import float32, int64, nn

model = tb.load_onnx("model.onnx")

def loss(w, batch):
    scores, w = model.train(w, batch["x"])
    return nn.cross_entropy(scores, batch["y"]), w

initialize, step, _ = tb.learning.fedavg(
    model.weights, loss, dict(x=%s[None, {WIDTH}], y=int64[None]), batch_size=None, epochs=2,
    client_optimizer=tb.optim.sgd({RATE}))
"""


class Net(nn.Module):  # type: ignore[misc]
    """A dense layer, `middle(net, its output)` and another dense layer."""

    def __init__(self, middle: Callable[[Any, Any], Any], **parts: Any) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, CLASSES)
        self.middle = middle
        for name, part in parts.items():
            if type(part) is torch.Tensor:
                self.register_buffer(name, part)
            else:
                setattr(self, name, part)

    def forward(self, x: Any) -> Any:
        return self.last(self.middle(self, self.first(x)))


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.before, self.between = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        inner = 4 * width
        self.mlp = nn.Sequential(nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width))
        self.register_buffer("mask", torch.ones(WIDTH, WIDTH).tril())

    def forward(self, x: Any) -> Any:
        rows, length, width = x.shape
        parts = self.qkv(self.before(x)).split(width, 2)
        q, k, v = (part.view(rows, length, self.heads, -1).transpose(1, 2) for part in parts)
        scores = q @ k.transpose(2, 3) / k.shape[-1] ** 0.5
        shares = scores.masked_fill(self.mask[:length, :length] == 0, -torch.inf).softmax(-1)
        x = x + self.out((shares @ v).transpose(1, 2).reshape(rows, length, width))
        return x + self.mlp(self.between(x))


class Decoder(nn.Module):  # type: ignore[misc]
    """As GPT-2, with a head that is tied to the table of tokens."""

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(CLASSES, width), nn.Embedding(WIDTH, width)
        self.blocks = nn.Sequential(Block(width, 2), Block(width, 2), nn.LayerNorm(width))
        self.head = nn.Linear(width, CLASSES, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, tokens: Any) -> Any:
        x = self.tokens(tokens) + self.places(torch.arange(tokens.shape[1]))
        return self.head(self.blocks(x))[:, -1]


def through(*layers: Any) -> Any:
    return Net(lambda net, h: net.layers(h), layers=nn.Sequential(*layers))


def embedded(**options: Any) -> Any:
    table = nn.Embedding(CLASSES, 2, **options)
    return nn.Sequential(table, nn.Flatten(), nn.Linear(2 * WIDTH, CLASSES))


def without_gradient(net: Any, h: Any) -> Any:
    with torch.no_grad():
        gate = h.tanh()
    return h * gate


class Reversed(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return -gradient


def halves(net: Any, h: Any) -> Any:
    return torch.cat(h.chunk(2, 1)[::-1], 1) * torch.cat(h.split([2, 4], 1)[::-1], 1)


PATTERNS: dict[str, Callable[[], Any]] = {
    "perceptron": lambda: through(nn.ReLU()),
    "decoder": Decoder,
    "buffer": lambda: Net(lambda net, h: h + net.shift, shift=torch.rand(WIDTH)),
    "scale": lambda: Net(lambda net, h: h * net.scale, scale=nn.Parameter(torch.tensor(1.0))),
    "split": lambda: Net(halves),
    "detach": lambda: Net(lambda net, h: h + (h.round() - h).detach()),
    "detach-clone": lambda: Net(lambda net, h: h * h.detach().clone()),
    "no-grad": lambda: Net(without_gradient),
    "own-backward": lambda: Net(lambda net, h: Reversed.apply(h)),
    "padding-idx": lambda: embedded(padding_idx=0),
    "by-frequency": lambda: embedded(scale_grad_by_freq=True),
    "equal-norms": lambda: through(nn.LayerNorm(WIDTH), nn.Tanh(), nn.LayerNorm(WIDTH)),
    "batchnorm": lambda: through(nn.BatchNorm1d(WIDTH)),
    "batchnorm-fixed": lambda: through(nn.BatchNorm1d(WIDTH), nn.BatchNorm1d(WIDTH).eval()),
    "batchnorm-twice": lambda: Net(lambda net, h: net.n(net.n(h).tanh()), n=nn.BatchNorm1d(WIDTH)),
    "batchnorm-untracked": lambda: through(nn.BatchNorm1d(WIDTH, track_running_stats=False)),
    "spectral-norm": lambda: through(nn.utils.spectral_norm(nn.Linear(WIDTH, WIDTH))),
}
# The file lacks what these need, however it is exported.
ALWAYS_REFUSED = ("no-grad", "own-backward", "spectral-norm")


def federated_average(model: Any, clients: list[tuple[Any, Any]]) -> dict[str, Any]:
    """The clients have equally many rows."""
    for _ in range(ROUNDS):
        states = []
        for x, y in clients:
            own = copy.deepcopy(model)
            for _ in range(2):
                own.zero_grad()
                nn.functional.cross_entropy(own(x), y).backward()
                torch.optim.SGD(own.parameters(), RATE).step()
            states.append(own.state_dict())
        mean = {key: sum(state[key] for state in states) / len(states) for key in states[0]}
        model.load_state_dict(mean)
    return {key: x for key, x in model.state_dict().items() if x.is_floating_point()}


def train(trib: Path, make: Callable[[], Any], options: dict[str, Any]) -> float | None:
    """The largest difference from PyTorch's tensors after training, or None for a refusal."""
    torch.manual_seed(0)
    model = make()
    has_tokens = any(isinstance(part, nn.Embedding) for part in model.modules())
    x = torch.randint(CLASSES, (16, WIDTH)) if has_tokens else torch.randn(16, WIDTH)
    y = torch.arange(16) % CLASSES
    reference = copy.deepcopy(model)
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (x[:3],), "model.onnx", **options)
    Path("program.py").write_text(PROGRAM % ("int64" if has_tokens else "float32"))
    np.savez("rows.npz", x=x, y=y, client=np.arange(16) // 8)
    shutil.rmtree("run", ignore_errors=True)
    flags = f"--data train=rows.npz --partition column:client --rounds {ROUNDS} --workers 2"
    command = [str(trib), "run", "program.py", *flags.split(), "--out", "run"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 2 and "would not train as its module does" in done.stderr:
        return None
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    state = load_file("run/state.safetensors")
    model.load_state_dict({k.removeprefix("weights."): w for k, w in state.items()}, strict=False)
    expected = federated_average(reference, [(x[:8], y[:8]), (x[8:], y[8:])])
    return max(float((model.state_dict()[k] - w).abs().max()) for k, w in expected.items())


def check(trib: Path, name: str) -> bool:
    """Prints a row of the table. The documented export must train, unless none can."""
    # The older exporter cannot write a BatchNorm without running statistics.
    settings = list(EXPORTS.values())[: 2 if name == "batchnorm-untracked" else None]
    errors = [train(trib, PATTERNS[name], options) for options in settings]
    cells = ["refused" if error is None else f"{error:.1e}" for error in errors]
    print("|", " | ".join([name, *cells]), "|", flush=True)
    is_right = all(error is None or error <= TOLERANCE for error in errors)
    return is_right and (errors[0] is None) == (name in ALWAYS_REFUSED)
