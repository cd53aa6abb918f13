"""The workloads' models in PyTorch, with what its peers share."""

import itertools
from typing import Any

import family_models
import torch
from torch import nn
from workloads import Task, Workload, report

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}


class RowReader(nn.Module):  # type: ignore[misc]
    """Takes an image as a sequence of its rows."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(28, 128, batch_first=True), nn.Linear(128, 10)

    def forward(self, x: Any) -> Any:
        return self.head(self.lstm(x)[0][:, -1])


def build(workload: Workload) -> Any:
    if workload.model in family_models.LAYERS:
        return nn.Sequential(*family_models.LAYERS[workload.model](workload))
    if workload.model == "lstm":
        return RowReader()
    as_channel = nn.Unflatten(1, (1, 28))
    if workload.model == "resnet":
        import torchvision

        body = torchvision.models.resnet18(num_classes=10, norm_layer=lambda n: nn.GroupNorm(2, n))
        body.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
        return nn.Sequential(as_channel, body)
    layers, widths = [], [784, *workload.widths, 10]
    if workload.model == "cnn":
        layers, widths = [as_channel], [3136, 512, 10]
        for channels in [(1, 32), (32, 64)]:
            layers += [nn.Conv2d(*channels, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
    layers.append(nn.Flatten())
    for sides in itertools.pairwise(widths):
        layers += [nn.Linear(*sides), ACTIVATIONS[workload.activation]()]
    return nn.Sequential(*layers[:-1])


def load(task: Task) -> Any:
    model = build(task.workload)
    model.load_state_dict({name: torch.from_numpy(x) for name, x in task.weights().items()})
    return model


def make_optimizer(workload: Workload, weights: Any) -> Any:
    kind = torch.optim.Adam if workload.optimizer == "adam" else torch.optim.SGD
    return kind(weights, lr=workload.rate, fused=True)


def loss(model: Any, x: Any, y: Any) -> Any:
    scores = model(x)
    return nn.functional.cross_entropy(scores, y.reshape(-1, *scores.shape[2:]))


def train_client(
    model: Any, workload: Workload, images: Any, labels: Any, loss: Any = loss
) -> None:
    weights = list(model.parameters())
    adam = make_optimizer(workload, weights) if workload.optimizer == "adam" else None
    order = torch.randperm(len(labels))
    batches = images[order].split(workload.batch), labels[order].split(workload.batch)
    for x, y in zip(*batches, strict=True):
        gradients = torch.autograd.grad(loss(model, x, y), weights)
        if adam is None:
            with torch.no_grad():
                torch._foreach_add_(weights, gradients, alpha=-workload.rate)
        else:
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.grad = gradient
            adam.step()


def report_accuracy(model: Any, task: Task) -> None:
    images, labels = map(torch.from_numpy, task.examples("test"))
    with torch.no_grad():
        classes = torch.cat([model(x).argmax(1) for x in images.split(200)])
    report(evaluation={"accuracy": (classes.flatten() == labels.flatten()).float().mean().item()})
