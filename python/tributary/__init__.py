"""Tributary: federated computation, from a simulation in a notebook to a study across real sites.

The names of the program language, such as `tb.federated_mean` and `tb.learning`, come from the
compiler. `__init__.pyi` lists them.
"""

from . import _language
from ._api import *  # noqa: F403
from ._engine import native as _native

__version__ = _native.VERSION

_language.install(globals())
