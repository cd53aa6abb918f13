"""Compares imported models with PyTorch, then trains and exports each, and asks ONNX Runtime.

It then tries the modules of torch_patterns.py with each of the exporter's settings.
"""

import argparse
import contextlib
import functools
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torch_patterns
import torchvision
from harness.cluster import Process, build
from safetensors.torch import load_file
from torch import nn

TOLERANCE = 1e-4
CLASSES = 10
ROWS = 48
HEAD = """
import tributary as tb
from tributary import Clients, float32, int64, nn

model = tb.load_onnx("model.onnx")
Rows = {"x": %s[None, %s], "y": int64[None]}

def loss(w, batch):
    scores, w = model.train(w, batch["x"])
    return nn.cross_entropy(scores, batch["y"]), w
"""
COMPARE = """
def local(rows):
    gradient, moved = tb.grad(loss, has_aux=True)(model.weights, rows)
    return {"output": model(model.weights, rows["x"]), "gradient": gradient, "moved": moved}

@tb.computation
def initialize(train: Clients[{"x": %s[6, %s], "y": int64[6]}]):
    return tb.federated_sum(tb.federated_map(local, train))

@tb.computation
def step(state):
    return state, {}
"""
TRAIN = """
def metrics(w, batch):
    return {"accuracy": tb.mean(tb.argmax(model(w, batch["x"]), axis=1) == batch["y"])}

initialize, step, evaluate = tb.learning.fedavg(
    model.weights, loss, Rows, metrics, batch_size=8, client_optimizer=tb.optim.adam(0.002),
    train_metrics=False)
"""


class Reader(nn.Module):  # type: ignore[misc]
    """Classifies a sequence of tokens."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.embedding, self.body, self.head = nn.Embedding(50, 32), body, nn.Linear(32, CLASSES)

    def forward(self, tokens: Any) -> Any:
        x = self.body(self.embedding(tokens))
        return self.head(x[0][:, -1] if isinstance(x, tuple) else x.mean(1))


def lenet() -> Any:
    filters = [nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)]
    filters += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    dense = [nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, CLASSES)]
    return nn.Sequential(*filters, *dense)


def transformer() -> Any:
    layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, activation="gelu", batch_first=True)
    return Reader(nn.TransformerEncoder(layer, 2, enable_nested_tensor=False))


resnet = functools.partial(torchvision.models.resnet18, num_classes=CLASSES)
# With the shape of an input, which is tokens if it has one dimension.
MODELS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "lenet": (lenet, (1, 28, 28)),
    "resnet18": (resnet, (3, 64, 64)),
    "resnet18-groupnorm": (lambda: resnet(norm_layer=lambda n: nn.GroupNorm(2, n)), (3, 32, 32)),
    "lstm": (lambda: Reader(nn.LSTM(32, 32, 2, batch_first=True)), (12,)),
    "gru": (lambda: Reader(nn.GRU(32, 32, 2, batch_first=True)), (12,)),
    "transformer": (transformer, (12,)),
}


def error(ours: list[Any], theirs: list[Any]) -> float:
    """The largest difference, over the largest of their values."""
    gap = max((a - b).abs().max().item() for a, b in zip(ours, theirs, strict=True))
    return float(gap / max(b.abs().max().item() for b in theirs))


def check(trib: Path, name: str) -> bool:
    torch.manual_seed(0)
    make, shape = MODELS[name]
    model, has_tokens = make().eval(), len(shape) == 1
    x = torch.randint(50, (ROWS, *shape)) if has_tokens else torch.randn(ROWS, *shape)
    y = x[:, -1] % CLASSES if has_tokens else torch.randint(CLASSES, (ROWS,))
    torch.onnx.export(
        model, (x[:2],), "model.onnx", dynamic_shapes=({0: "batch"},), optimize=False, verbose=False
    )
    kind = ("int64" if has_tokens else "float32", ", ".join(map(str, shape)))

    def run(source: str, rows: int, *flags: str) -> Any:
        shutil.rmtree("run", ignore_errors=True)
        Path("program.py").write_text(HEAD % kind + source)
        np.savez("rows.npz", x=x[:rows], y=y[:rows])
        data = ["--data", "train=rows.npz", "--out", "run"]
        return Process(trib, "run", "program.py", *data, *flags).finish(600)[-1]

    run(COMPARE % kind, 6, "--rounds", "0")
    ours = load_file("run/state.safetensors")
    output_error = error([ours["output"]], [model(x[:6])])
    nn.functional.cross_entropy(model.train()(x[:6]), y[:6]).backward()
    gradients = {key: p.grad for key, p in model.named_parameters()}
    gradient_error = error([ours[f"gradient.{key}"] for key in gradients], [*gradients.values()])
    kept = {key: b for key, b in model.state_dict().items() if b.is_floating_point()}
    statistics_error = error([ours[f"moved.{key}"] for key in kept], [*kept.values()])

    last = run(TRAIN, ROWS, "--data", "test=rows.npz", "--partition", "iid:2", "--rounds", "15")
    Process(trib, "export", "run", "--model", "model.onnx", "-o", "trained.onnx").finish()
    session = onnxruntime.InferenceSession("trained.onnx")
    state = load_file("run/state.safetensors")
    model.load_state_dict({key: state[f"weights.{key}"] for key in kept}, strict=False)
    scores = [session.run(None, {session.get_inputs()[0].name: x.numpy()})[0], model.eval()(x)]
    right = [round(last["evaluation"]["accuracy"] * ROWS)]
    right += [int((torch.as_tensor(each).argmax(1) == y).sum()) for each in scores]

    errors = [output_error, gradient_error, statistics_error]
    print("|", " | ".join([name, *(f"{e:.1e}" for e in errors), *map(str, right)]), "|", flush=True)
    return max(errors) <= TOLERANCE and len(set(right)) == 1


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run models", description=__doc__)
    known = [*MODELS, *torch_patterns.PATTERNS]
    parser.add_argument("names", nargs="*", default=known, help=", ".join(known))
    parser.add_argument("--commands", type=Path, help="a folder with trib and its kin, built")
    options = parser.parse_args()
    names = options.names
    if unknown := set(names) - set(known):
        parser.error(f"there is no model {', '.join(unknown)}")
    trib = (options.commands or build()).absolute() / "trib"
    onnxruntime.disable_telemetry_events()
    print(
        f"| Model | Outputs | Gradients | Statistics | Right of {ROWS} | ONNX Runtime | PyTorch |"
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        failed = [name for name in names if name in MODELS and not check(trib, name)]
        print("\n| Pattern |", " | ".join(torch_patterns.EXPORTS), "|")
        patterns = [name for name in names if name not in MODELS]
        failed += [name for name in patterns if not torch_patterns.check(trib, name)]
    sys.exit(f"these differ: {failed}" if failed else 0)


if __name__ == "__main__":
    main()
