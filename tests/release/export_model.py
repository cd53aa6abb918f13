"""Writes a checked model into a folder, with what PyTorch gives for it. See tools/release."""

import json
import sys
from pathlib import Path

import torch
import tributary as tb

folder = Path(sys.argv[1])
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 1))
x = torch.tensor([[1.0, 2.0], [-3.0, 0.5], [4.0, -1.0]])
tb.from_torch(net, x).save(folder / "model.onnx")

known = {"x": x.tolist(), "eval": net.eval()(x).tolist(), "train": net.train()(x).tolist()}
(folder / "model.json").write_text(json.dumps(known) + "\n")
