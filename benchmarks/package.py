"""Lets a benchmark's own Python import the wheel."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from harness.cluster import ROOT


@contextlib.contextmanager
def installed_package() -> Iterator[dict[str, str]]:
    """Gives the environment for a process that imports `tributary`."""
    subprocess.run([ROOT / "bazelw", "build", "//:wheel"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as folder:
        install = ["install", "--quiet", "--no-index", "--no-deps", "--target", folder]
        subprocess.run(
            [sys.executable, "-m", "pip", *install, *ROOT.glob("bazel-bin/*.whl")], check=True
        )
        yield {**os.environ, "PYTHONPATH": f"{folder}:{ROOT}/benchmarks"}
