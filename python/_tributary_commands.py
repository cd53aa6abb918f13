"""Starts the commands that the wheel holds, without the time that importing the package takes."""

import os
import sys
from typing import NoReturn


def _become(command: str) -> NoReturn:
    program = os.path.join(os.path.dirname(__file__), "tributary", "bin", command)
    os.execv(program, [program, *sys.argv[1:]])


def trib() -> NoReturn:
    _become("trib")


def trib_server() -> NoReturn:
    _become("trib-server")


def trib_worker() -> NoReturn:
    _become("trib-worker")
