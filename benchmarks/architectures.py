"""Gives tb.from_torch the architectures of public libraries, and compares a round of each."""

import argparse
import subprocess
import sys

from harness.cluster import ROOT
from package import installed_package


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run architectures", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'timm/*'")
    patterns = parser.parse_args().patterns
    with installed_package() as environment:
        script = ROOT / "benchmarks/peers/public_architectures.py"
        # Every model is built from its configuration, so nothing is fetched or reported.
        offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        subprocess.run([sys.executable, script, *patterns], env=environment | offline, check=True)


if __name__ == "__main__":
    main()
