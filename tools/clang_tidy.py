"""Runs clang-tidy on the C++ files that have changed since it last found them clean.

tools/clean_files.txt records a hash for each clean file. The hash covers the file's content,
.clang-tidy, the compiler's flags and clang-tidy's release, so a change to any of them has the file
checked again. tools/lint installs the tools and runs this script.
"""

import argparse
import functools
import hashlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

RECORD = "tools/clean_files.txt"

FLAGS = [
    "-std=c++20",
    "-DNDEBUG",
    "-DONNX_ML=1",
    "-DONNX_NAMESPACE=onnx",
    "-DSPDLOG_COMPILED_LIB",
    "-DSPDLOG_FMT_EXTERNAL",
]

# Parsing the libraries' headers would take most of the time, so they are precompiled. Every source
# gets the first header, and each list if it includes a header that matches the pattern.
COMMON_HEADER = "bazel/precompiled/common.h"
LARGE_HEADERS = {
    r"g(test|mock)/.*": ["bazel/precompiled/testing.h"],
    r"grpcpp/.*|.*\.grpc\.pb\.h": ["grpcpp/grpcpp.h"],
    r"proto/.*|onnx/.*": ["google/protobuf/map_field.h", "google/protobuf/message.h"],
    r"CLI/.*": ["CLI/CLI.hpp"],
    r"nlohmann/json\.hpp": ["nlohmann/json.hpp"],
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Sources:
    """The project's C++ files, by path from the root, as they were when the run began."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts
        self._direct = {
            path: re.findall(r'^#include ["<](.+?)[">]', text, re.MULTILINE)
            for path, text in texts.items()
        }
        self.includes = functools.cache(self._includes)

    def _includes(self, path: str) -> set[str]:
        """Returns every header that `path` includes, directly or through the project's headers."""
        found: set[str] = set()
        pending = [path]
        while pending:
            new = set(self._direct.get(pending.pop(), [])) - found
            found |= new
            pending += new
        return found

    def units(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """Maps each file that must be compiled to those of `paths` that its verdict covers."""
        units: dict[str, list[str]] = {}
        for path in sorted(paths, key=lambda path: (path.endswith(".h"), path)):
            unit = self._unit_for(path, units) if path.endswith(".h") else path
            units.setdefault(unit, []).append(path)
        return units

    def _unit_for(self, header: str, planned: dict[str, list[str]]) -> str:
        """Picks the source through which `header` is checked.

        The header's own source is best, since some checks compare declarations with definitions.
        A header that no source includes is compiled alone.
        """
        own = header.removesuffix(".h") + ".cc"
        users = [
            path for path in self.texts if path.endswith(".cc") and header in self.includes(path)
        ]
        return min(
            users,
            key=lambda user: (
                user != own,
                user not in planned,
                header not in self._direct[user],
                user,
            ),
            default=header,
        )


class Record:
    """The file of clean files. It is saved after each verdict, so an interruption loses none."""

    def __init__(self, file: Path, sources: Sources, settings: str) -> None:
        self._file = file
        self._lines = {
            path: f"{path} {hashlib.sha256((settings + text).encode()).hexdigest()[:16]}\n"
            for path, text in sources.texts.items()
        }
        stored = set(file.read_text().splitlines(keepends=True)) if file.exists() else set()
        self.clean = {path for path, line in self._lines.items() if line in stored}

    def add(self, paths: Iterable[str]) -> None:
        self.clean.update(paths)
        draft = self._file.with_suffix(".new")
        draft.write_text("".join(sorted(self._lines[path] for path in self.clean)))
        draft.replace(self._file)


def check_changed(
    sources: Sources, record: Record, check: Callable[[str], str], within: list[str], jobs: int
) -> dict[str, str]:
    """Checks the files under `within` that are not in the record, and records those that pass.

    `check` returns a compiled file's findings, which are empty if it is clean. This function
    prints them as they come, and returns them by file.
    """
    units = sources.units(
        path
        for path in sources.texts.keys() - record.clean
        if any(Path(path).is_relative_to(folder) for folder in within)
    )
    # This drops the lines of files that are gone, even if nothing needs checking.
    record.add([])
    failed = {}
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(check, unit): unit for unit in units}
        for done in as_completed(running):
            if findings := done.result():
                print(findings, flush=True)
                failed[running[done]] = findings
            else:
                record.add(units[running[done]])
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"clang-tidy: {len(units)} checked, {len(failed)} with findings")
    return failed


class ClangTidy:
    """Checks single files against GCC's headers. It keeps what it generates in `scratch`."""

    def __init__(
        self,
        linters: Path,
        libraries: Path,
        bindings: Path,
        cuda: Path,
        sources: Sources,
        scratch: Path,
    ) -> None:
        self._clang_tidy = linters / "bin/clang-tidy"
        self.release = re.findall(r"version (\d+)", output_of(self._clang_tidy, "--version"))[0]
        self._clang = linters / f"bin/clang-{self.release}"
        self._sources = sources
        self._scratch = scratch
        self._precompiled: dict[str, Path] = {}
        self._lock = threading.Lock()

        gcc = libraries / "bin/gcc"
        triple = output_of(gcc, "-dumpmachine")
        gcc_folder = Path(output_of(gcc, "-print-libgcc-file-name")).parent
        self._flags = [
            *FLAGS,
            f"--target={triple}",
            f"--sysroot={libraries / triple}/sysroot",
            f"--gcc-install-dir={gcc_folder}",
            "-iquote.",
            f"-isystem{scratch}",
            f"-isystem{libraries}/include",
            f"-isystem{bindings}/include/python3.11",
            f"-isystem{bindings}/lib/python3.11/site-packages/nanobind/include",
            f"-isystem{cuda}/targets/x86_64-linux/include",
            f"-idirafter{gcc_folder}/include",
        ]
        output_of(
            libraries / "bin/protoc",
            f"--cpp_out={scratch}",
            f"--grpc_out={scratch}",
            f"--plugin=protoc-gen-grpc={libraries}/bin/grpc_cpp_plugin",
            *Path("proto").glob("*.proto"),
        )

    def check(self, path: str) -> str:
        flags = [*self._flags, "-xc++", "-include-pch", str(self._precompiled_for(path))]
        command = [str(self._clang_tidy), "--quiet", path, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode == 0:
            return ""
        return f"{result.stdout}{result.stderr}{path}: clang-tidy exited with {result.returncode}"

    def _precompiled_for(self, path: str) -> Path:
        headers = [COMMON_HEADER]
        for pattern, large in LARGE_HEADERS.items():
            if any(re.fullmatch(pattern, header) for header in self._sources.includes(path)):
                headers += large
        text = "".join(f'#include "{header}"\n' for header in headers)
        with self._lock:
            if text not in self._precompiled:
                header = self._scratch / f"libraries{len(self._precompiled)}.h"
                header.write_text(text)
                result = header.with_suffix(".pch")
                # Nothing is reported inside the libraries, so their functions need no bodies.
                options = ["-Xclang", "-skip-function-bodies", "-fpch-instantiate-templates", "-w"]
                output_of(self._clang, *self._flags, *options, "-xc++-header", header, "-o", result)
                self._precompiled[text] = result
            return self._precompiled[text]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", default=["."], help="check only these files or folders")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--linters", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--libraries", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--bindings", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cuda", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for path in arguments.paths:
        if os.path.isabs(path) or not os.path.exists(path):
            parser.error(f"{path} is not a path from the repository's root")
    # Leaving through an exception removes the scratch folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    listed = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", "*.cc", "*.h")
    sources = Sources(
        {path: Path(path).read_text() for path in listed.split("\0") if os.path.exists(path)}
    )
    with tempfile.TemporaryDirectory() as scratch:
        tidy = ClangTidy(
            arguments.linters,
            arguments.libraries,
            arguments.bindings,
            arguments.cuda,
            sources,
            Path(scratch),
        )
        settings = "\n".join([tidy.release, *FLAGS, Path(".clang-tidy").read_text()])
        record = Record(Path(RECORD), sources, settings)
        failed = check_changed(sources, record, tidy.check, arguments.paths, arguments.jobs)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
