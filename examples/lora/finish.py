"""Step 3, in plain Python: saves a run's adapters in PEFT's own format.

python3 finish.py run adapter
"""

import argparse
from pathlib import Path

import safetensors.torch
from adapted import DEFAULT, adapted

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("run", type=Path)
parser.add_argument("adapter", help="the folder to write")
parser.add_argument("--model", default=DEFAULT)
options = parser.parse_args()

state = safetensors.torch.load_file(options.run / "state.safetensors")
module = adapted(options.model)
for name, parameter in module.named_parameters():
    if parameter.requires_grad:
        parameter.data = state[f"weights.{name}"]
module.save_pretrained(options.adapter)
