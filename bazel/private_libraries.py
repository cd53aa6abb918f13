"""Makes shared libraries private to the files that come with them.

A Python process may hold another protobuf, gRPC, Arrow, OpenMP or libstdc++. The loader takes a
library with the same name for the same one. It also binds a symbol to the first definition in the
process, and shares C++'s unique symbols even between libraries that were opened locally. So each of
our libraries gets a new name, and so does every symbol that one of them defines.
"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

# tributary/_engine.py opens one library and finds one symbol by these.
LIBRARY_PREFIX = "libtributary-"
SYMBOL_SUFFIX = ".tb"

# The linker defines these in every file.
MARKERS = {"_init", "_fini", "_end", "_edata", "__bss_start"}


class Tools(NamedTuple):
    patchelf: Path
    nm: Path


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _symbols(tools: Tools, file: Path, *flags: str) -> set[str]:
    """Returns the dynamic symbols, less the names of versions and what comes from the C library."""
    names = set()
    for line in _output(tools.nm, "--dynamic", "--portability", *flags, file).splitlines():
        versioned, kind = line.split()[:2]
        if kind != "A" and "@GLIBC_" not in versioned:
            names.add(versioned.partition("@")[0])
    return names - MARKERS


def _private_name(name: str) -> str:
    return LIBRARY_PREFIX + name.removeprefix("lib")


def make_private(tools: Tools, folder: Path, users: dict[Path, str]) -> None:
    """Renames the libraries in `folder`. `users` has the files that link them, with their RPATH."""
    libraries = sorted(folder.iterdir())
    names = {library.name for library in libraries}
    ours = set[str]().union(*(_symbols(tools, each, "--defined-only") for each in libraries))

    def patch(file: Path, rpath: str) -> None:
        changes = ["--force-rpath", "--set-rpath", rpath]
        for needed in names.intersection(_output(tools.patchelf, "--print-needed", file).split()):
            changes += ["--replace-needed", needed, _private_name(needed)]
        if file.parent == folder:
            changes += ["--set-soname", _private_name(file.name)]
        with tempfile.NamedTemporaryFile("w") as table:
            renamed = sorted(_symbols(tools, file) & ours)
            table.writelines(f"{name} {name}{SYMBOL_SUFFIX}\n" for name in renamed)
            table.flush()
            _output(tools.patchelf, *changes, "--rename-dynamic-symbols", table.name, file)
        if file.parent == folder:
            file.rename(folder / _private_name(file.name))

    everything = {**users, **dict.fromkeys(libraries, "$ORIGIN")}
    with ThreadPoolExecutor() as pool:
        list(pool.map(patch, everything, everything.values()))
