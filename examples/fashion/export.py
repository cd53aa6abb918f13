"""Step 1, in Python with PyTorch: writes lenet.onnx beside this file, or to the path given."""

import sys
from pathlib import Path

import torch
import tributary as tb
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
path = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("lenet.onnx")
tb.from_torch(model, torch.zeros(2, 1, 28, 28)).save(path)
