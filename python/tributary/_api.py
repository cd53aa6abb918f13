"""The names of the package that only Python has, and programs do not."""

from ._datasets import Dataset, dataset
from ._errors import Error, Failed, Refused
from ._models import Model, TorchModel, from_torch
from ._programs import Program, compile
from ._results import Figure, Run, open_run
from ._running import Rounds, rounds, run
from ._servers import Job, ServerConnection, connect
from ._sweeps import Sweep, sweep

__all__ = [
    "Dataset",
    "Error",
    "Failed",
    "Figure",
    "Job",
    "Model",
    "Program",
    "Refused",
    "Rounds",
    "Run",
    "ServerConnection",
    "Sweep",
    "TorchModel",
    "compile",
    "connect",
    "dataset",
    "from_torch",
    "open_run",
    "rounds",
    "run",
    "sweep",
]
