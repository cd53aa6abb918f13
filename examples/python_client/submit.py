"""Submits a compiled program to a server, and prints its results. docs/api.md explains the calls.

    python -m grpc_tools.protoc -I . --python_out=. --grpc_python_out=. proto/*.proto
    ./trib compile spread.py -o spread.pb
    PYTHONPATH=. python examples/python_client/submit.py HOST:PORT NAME TLS_DIR spread.pb 'x=[2,4]'

NAME is the one in the server's certificate.
"""

import sys
import uuid
from pathlib import Path

import grpc
from proto import jobs_pb2, jobs_pb2_grpc


def connect(address: str, server_name: str, tls: Path) -> grpc.Channel:
    credentials = grpc.ssl_channel_credentials(
        root_certificates=(tls / "authority.pem").read_bytes(),
        private_key=(tls / "key.pem").read_bytes(),
        certificate_chain=(tls / "certificate.pem").read_bytes(),
    )
    options = [("grpc.ssl_target_name_override", server_name)]
    return grpc.secure_channel(address, credentials, options)


def run(channel: grpc.Channel, program: bytes, arguments: dict[str, bytes]) -> None:
    jobs = jobs_pb2_grpc.JobsStub(channel)
    request = jobs_pb2.SubmitRequest(
        request_id=uuid.uuid4().hex, program=program, arguments=arguments
    )
    job = jobs.Submit(iter([request])).job
    for event in jobs.Watch(jobs_pb2.WatchRequest(id=job.id)):
        if event.kind == event.END:
            job = event.job
        else:
            stream = sys.stdout if event.kind == event.RESULT else sys.stderr
            stream.buffer.write(event.text if event.more else event.text + b"\n")
            stream.buffer.flush()
    if job.status != job.DONE:
        sys.exit(job.failure.message.decode(errors="replace") or "the job was cancelled")


def main() -> None:
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    address, server_name, tls, program, *assignments = sys.argv[1:]
    pairs = (assignment.partition("=") for assignment in assignments)
    arguments = {name: value.encode() for name, _, value in pairs}
    try:
        with connect(address, server_name, Path(tls)) as channel:
            run(channel, Path(program).read_bytes(), arguments)
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
