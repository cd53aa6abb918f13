"""Step 1, in Python with PyTorch: writes lenet.onnx beside this file, or to the path given."""

import sys
from pathlib import Path

import torch
from torch import nn

model = nn.Sequential(
    nn.Conv2d(1, 6, 5),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(6, 16, 5),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(256, 120),
    nn.ReLU(),
    nn.Linear(120, 84),
    nn.ReLU(),
    nn.Linear(84, 10),
)
torch.onnx.export(
    model.train(),
    (torch.zeros(2, 1, 28, 28),),
    sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("lenet.onnx"),
    dynamic_shapes=({0: "batch"},),
    optimize=False,  # Keeps each parameter apart, under its own name.
)
