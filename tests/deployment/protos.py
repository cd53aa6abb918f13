"""The modules of proto/, generated as someone would who has only that folder."""

import atexit
import os
import subprocess
import sys
import tempfile

import grpc

GENERATED = tempfile.TemporaryDirectory()
atexit.register(GENERATED.cleanup)
PROGRAMS = os.path.dirname(sys.executable)
subprocess.run(
    [f"{PROGRAMS}/protoc", "-I.", f"--plugin=protoc-gen-grpc_python={PROGRAMS}/grpc_python_plugin"]
    + [f"--{kind}_out={GENERATED.name}" for kind in ["python", "grpc_python"]]
    + [f"proto/{name}" for name in os.listdir("proto") if name.endswith(".proto")],
    check=True,
)
os.environ["PYTHONPATH"] = GENERATED.name
sys.path.insert(0, GENERATED.name)

from proto import jobs_pb2, jobs_pb2_grpc, secure_sum_pb2, worker_pb2, worker_pb2_grpc  # noqa: E402

__all__ = [
    "dial",
    "jobs_pb2",
    "jobs_pb2_grpc",
    "secure_sum_pb2",
    "unbatched",
    "worker_pb2",
    "worker_pb2_grpc",
]


def dial(cluster, folder=None):
    """A channel that trusts the server, whatever its own certificate is."""
    files = [cluster.credentials("hub", "server") / "authority.pem"]
    files += [folder / "key.pem", folder / "certificate.pem"] if folder else []
    credentials = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
    options = [("grpc.ssl_target_name_override", "hub"), ("grpc.enable_http_proxy", 0)]
    return grpc.secure_channel(cluster.address, credentials, options)


def unbatched(stream):
    """The messages of a worker's stream, one at a time."""
    for batch in stream:
        following = list(batch.following)
        batch.ClearField("following")
        yield batch
        yield from following
