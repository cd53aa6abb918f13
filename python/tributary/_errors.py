"""The exceptions of the package."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Run

_START = re.compile(
    r"(?:(?P<file>[^\n]+?):(?P<line>\d+)(?::\d+)?: )?(?:error\[(?P<code>[\w-]+)\]: )?"
)
_CODE = re.compile(r"[^\n]*?error\[([\w-]+)\]: ")


class Error(Exception):
    """The base of `Refused` and `Failed`.

    `code` is the word in `error[code]`, which docs/errors.md explains, or else "refused" or
    "failed". `file` and `line` are the place in your code, if the error has one.
    """

    __module__ = "tributary"
    _plain_code = "error"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        start, code = _START.match(message), _CODE.match(message)
        assert start is not None
        self.code: str = code[1] if code else self._plain_code
        self.file: str | None = start["file"]
        self.line: int | None = int(start["line"]) if start["line"] else None
        # The rounds that a run had finished before it failed.
        self.run: Run | None = None

    def __reduce__(self) -> tuple[type["Error"], tuple[object, ...]]:
        return type(self), self.args


class Refused(Error):
    """A program, an option or an input was rejected before anything ran on it."""

    __module__ = "tributary"
    _plain_code = "refused"


class Failed(Error):
    """A run, or a call to a server, failed while it was under way."""

    __module__ = "tributary"
    _plain_code = "failed"


class NoSuchAttribute(Refused, AttributeError):
    """Lets `hasattr` and `from tributary import` work on the compiler's values."""
