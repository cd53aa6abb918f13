"""Lets pip build the wheel from a clone or a git URL, as PEP 517 describes."""

import shutil
import subprocess
import tempfile
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    # pip removes its clone afterwards, so no server and no output may be left behind. What is
    # compiled stays in the cache that all checkouts share.
    with tempfile.TemporaryDirectory() as work:
        bazel = ["./bazelw", "--batch", f"--output_base={work}/output"]
        subprocess.run([*bazel, "build", f"--symlink_prefix={work}/", "//:wheel"], check=True)
        (wheel,) = Path(work, "bin").glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
