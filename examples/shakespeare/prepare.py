"""Step 1, in plain Python: turns the plays into speeches.jsonl, with a line for each speech.

python3 prepare.py input.txt > speeches.jsonl

input.txt is Tiny Shakespeare, which Andrej Karpathy assembled for char-rnn. Blank lines separate
its speeches, and each opens with `NAME:`.
"""

import json
import re
import sys
from pathlib import Path

for speech in re.split(r"\n\n+", Path(sys.argv[1]).read_text().strip()):
    heading, _, text = speech.partition("\n")
    row = {
        "speaker": heading.removesuffix(":"),
        "characters": list(text.encode("ascii", "replace")),
        "words": re.findall("[a-z]+", text.lower()),
    }
    print(json.dumps(row))
