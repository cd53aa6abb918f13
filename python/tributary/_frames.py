"""Tells the user's code from that of libraries, and finds the user's line."""

import linecache
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from ._errors import Refused

_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
_foreign: dict[str, bool] = {}


class Line(NamedTuple):
    """The line of the user's code that called into the package."""

    file: str
    number: int
    text: str
    code: CodeType
    variables: Mapping[str, Any]  # Those of its module.

    @property
    def folder(self) -> Path:
        """The folder of the file, or the working folder for a notebook's cell."""
        return Path(self.file).parent if os.path.isfile(self.file) else Path()

    def refusal(self, code: str, message: str, help: str = "") -> Refused:
        """Returns an error at this line, laid out as the compiler's are."""
        column = len(self.text) - len(self.text.lstrip()) + 1
        lines = [f"{self.file}:{self.number}:{column}: error[{code}]: {message}"]
        if self.text:
            lines.append("    " + self.text.strip())
        return Refused("\n".join([*lines, f"help: {help}"] if help else lines))


def _is_ours(name: object) -> bool:
    return isinstance(name, str) and name.partition(".")[0] == "tributary"


def users_line() -> Line:
    frame = sys._getframe(1)
    while frame.f_back is not None and _is_ours(frame.f_globals.get("__name__")):
        frame = frame.f_back
    file, number = frame.f_code.co_filename, frame.f_lineno or 0
    return Line(
        file, number, linecache.getline(file, number).rstrip(), frame.f_code, frame.f_globals
    )


def refuse(code: str, message: str, help: str = "") -> Refused:
    return users_line().refusal(code, message, help)


def is_foreign(variables: Mapping[str, Any]) -> bool:
    """Whether a module with these variables is a library that was not written for Tributary."""
    name = str(variables.get("__name__"))
    if name not in _foreign:
        file = str(variables.get("__file__"))
        is_installed = name in sys.builtin_module_names or (
            name != "__main__"
            and (file.startswith(_STANDARD_FOLDER) or "-packages" + os.sep in file)
        )
        _foreign[name] = is_installed and not any(
            _is_ours(
                vars(value).get("__name__") if type(value) is ModuleType else type(value).__module__
            )
            for value in list(variables.values())
        )
    return _foreign[name] or _is_ours(name)
