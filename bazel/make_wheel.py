"""Makes the wheel of //:wheel."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from private_libraries import Tools, make_private

COMMANDS = ("trib", "trib-server", "trib-worker")
LARGEST_BYTES = 100_000_000
# Where the extras `cuda` and `cuda12` put NVIDIA's libraries, beside the package.
CUDA_FOLDERS = ("nvidia/cu13/lib", "nvidia/cublas/lib", "nvidia/cuda_nvrtc/lib")


def search_path(package: str) -> str:
    """The RPATH of a file from which `package` is the way to the package's folder."""
    return ":".join([f"{package}/lib", *(f"{package}/../{each}" for each in CUDA_FOLDERS)])


def metadata(version: str, licences: list[Path]) -> str:
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {needed}" for needed in project["dependencies"]),
    ]
    for extra, packages in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {needed}; extra == "{extra}"' for needed in packages]
    lines += [f"License-File: {path}" for path in licences]
    lines.append("Description-Content-Type: text/markdown")
    return "\n".join(lines) + "\n\n" + Path("README.md").read_text()


def describe(top: Path, wheel: Path) -> None:
    """Writes the folder of metadata, and moves the licences into it."""
    name, version, tag = wheel.stem.split("-", 2)
    reported = subprocess.check_output([top / "tributary/bin/trib", "--version"], text=True)
    if reported.split()[-1] != version:
        sys.exit(f"the wheel is named for release {version}, but it holds {reported}")
    info = top / f"{name}-{version}.dist-info"
    info.mkdir()
    folder = (top / "tributary/licenses").rename(info / "licenses")
    licences = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    (info / "METADATA").write_text(metadata(version, licences))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
    scripts = [f"{each} = _tributary_commands:{each.replace('-', '_')}\n" for each in COMMANDS]
    (info / "entry_points.txt").write_text("[console_scripts]\n" + "".join(scripts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--commands", type=Path, help="the result of commands.sh")
    parser.add_argument("--patchelf", type=Path)
    parser.add_argument("--protoc", type=Path, help="leads to the prefix of the libraries")
    parser.add_argument("--modules", type=Path, nargs="+")
    parser.add_argument("--sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    binutils = arguments.protoc.resolve().parent
    (nm,), (strip,) = binutils.glob("*-gnu-nm"), binutils.glob("*-gnu-strip")

    with tempfile.TemporaryDirectory() as work:
        top = Path(work)
        package = top / "tributary"
        with tarfile.open(arguments.commands) as commands:
            commands.extractall(package, filter="data")
        for source in arguments.sources:
            target = top / source.relative_to("python")
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, target)
        users = {package / "bin" / command: search_path("$ORIGIN/..") for command in COMMANDS}
        for module in arguments.modules:
            subprocess.run([strip, "-o", package / module.name, module], check=True)
            (package / module.name).chmod(0o755)
            # This also blanks the old RPATH, which is in the builder's home.
            users[package / module.name] = search_path("$ORIGIN")
        make_private(Tools(arguments.patchelf, nm), package / "lib", users)

        credit = 'source bazel/prefix.sh && credit "$@"'
        nanobind = "lib/python3.11/site-packages/nanobind/__init__.py"
        subprocess.run(
            ["bash", "-c", credit, "-", package / "licenses", sys.prefix, nanobind], check=True
        )
        describe(top, arguments.wheel)
        subprocess.run(
            [sys.executable, "-m", "wheel", "pack", top, "--dest-dir", arguments.wheel.parent],
            check=True,
            stdout=subprocess.DEVNULL,
            env={**os.environ, "SOURCE_DATE_EPOCH": "946684800"},
        )
    if arguments.wheel.stat().st_size > LARGEST_BYTES:
        sys.exit(f"the wheel has more than {LARGEST_BYTES:,} bytes")


if __name__ == "__main__":
    main()
