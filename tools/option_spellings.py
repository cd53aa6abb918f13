"""Fails if a library spells an option as the command line does.

The libraries name an option through base/options.h, so that each front can spell it its own way.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARIES = "base compiler data executors launch report runtime secure site stdlib tensor transport"
# This starts a command.
EXEMPT = Path("launch/worker_command.cc")

# The style sheet of a report has variables, which look like options.
OPTION = re.compile(r"(?<![-\w])(?<!var\()--[a-z]{2}[a-z-]*(?![a-z-]|: #)")
# These are the comments and literals of C++. Anywhere else, two hyphens are a decrement.
CPP_TEXT = re.compile(
    r"""//[^\n]*|R"(\w*)\(.*?\)\1"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'""", re.DOTALL
)


def spellings(text: str, is_cpp: bool) -> Iterator[tuple[int, str]]:
    """Yields the line number and the spelling of each option in a source file."""
    spans = [part.span() for part in CPP_TEXT.finditer(text)] if is_cpp else [(0, len(text))]
    for span in spans:
        for option in OPTION.finditer(text, *span):
            yield text.count("\n", 0, option.start()) + 1, option[0]


def main() -> int:
    findings = [
        f"{path}:{line}: error: a library spells {option}; use Option() of base/options.h"
        for folder in LIBRARIES.split()
        for path in sorted(Path(folder).rglob("*"))
        if path.suffix in (".cc", ".h", ".py") and path != EXEMPT
        for line, option in spellings(path.read_text(), path.suffix != ".py")
    ]
    for finding in findings:
        print(finding)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
