"""Step 1, in plain Python: writes model.onnx, and a folder of rows for each of three sites.

python3 prepare.py input.txt

input.txt is Tiny Shakespeare, which Andrej Karpathy assembled for char-rnn. Each speaker is a
client. A row is a window of that speaker's tokens, and the last fifth of the rows is held out.
"""

import argparse
import collections
import json
import re
from pathlib import Path

import torch
import transformers
import tributary as tb
from adapted import DEFAULT, adapted

SITES = ["north", "south", "west"]
LENGTH = 64
DESCRIPTION = '[{0}]\nfiles = "{1}{0}.jsonl"\npartition = "column:speaker"\n'

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("plays", type=Path)
parser.add_argument("--model", default=DEFAULT, help="its name at Hugging Face, or its folder")
parser.add_argument("--precision", help="bfloat16 halves the frozen weights")
parser.add_argument("--speakers", type=int, default=12, help="those who say the most")
parser.add_argument("--rows", type=int, default=40, help="the most for each speaker")
options = parser.parse_args()

said: dict[str, str] = collections.defaultdict(str)
for speech in re.split(r"\n\n+", options.plays.read_text().strip()):
    said[speech.partition(":")[0]] += speech + "\n\n"
speakers = sorted(said, key=lambda name: -len(said[name]))[: options.speakers]

tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
lines = collections.defaultdict(list)
for i, speaker in enumerate(speakers):
    tokens = tokenizer(said[speaker], verbose=False)["input_ids"]
    count = min(len(tokens) // LENGTH, options.rows)
    for row in range(count):
        part = "train" if row < count - count // 5 else "test"
        window = tokens[row * LENGTH : (row + 1) * LENGTH]
        lines[SITES[i % len(SITES)], part].append(
            json.dumps({"speaker": speaker, "tokens": window})
        )


def describe(path, folder):
    path.write_text("\n".join(DESCRIPTION.format(part, folder) for part in ["train", "test"]))


for (site, part), rows in lines.items():
    Path(site).mkdir(exist_ok=True)
    Path(site, f"{part}.jsonl").write_text("\n".join(rows) + "\n")
    describe(Path(site, "data.toml"), "")
describe(Path("all.toml"), "*/")

example = {"input_ids": torch.tensor([tokens[:8], tokens[8:16]])}
tb.from_torch(adapted(options.model), example, options.precision).save("model.onnx")
