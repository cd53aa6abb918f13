"""Talks to the server with grpcio, as someone would who has only proto/."""

import queue
import sys
import threading

import grpc
from fixture import AGES, Deployment
from harness.cluster import ROOT
from protos import dial, jobs_pb2, jobs_pb2_grpc, unbatched, worker_pb2, worker_pb2_grpc

HEALTH = "/grpc.health.v1.Health/Check"
SERVING = b"\x08\x01"


class Api(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()

    def channel(self, folder=None):
        return self.enterContext(dial(self.cluster, folder))

    def analyst(self):
        return self.channel(self.cluster.credentials("analyst", "analyst"))

    def assert_status(self, code, call, *arguments):
        with self.assertRaises(grpc.RpcError) as raised:
            call(*arguments)
        self.assertEqual(raised.exception.code().name, code, raised.exception.details())

    def play_site(self, name, replies):
        """Holds one client, and answers each subround with these payloads."""
        stub = worker_pb2_grpc.WorkersStub(self.channel(self.cluster.certify(name, "worker")))
        Message = worker_pb2.FromWorker
        outbox = queue.SimpleQueue()
        outbox.put(Message(hello={"protocol_version": 5, "name": name.encode(), "threads": 1}))
        stream = stub.Connect(iter(outbox.get, None))
        self.addCleanup(outbox.put, None)
        requests = unbatched(stream)
        self.assertTrue(next(requests).HasField("welcome"))

        def answers(request):
            if request.HasField("ping"):
                yield {"pong": request.ping}
            if request.HasField("open_job"):
                yield {"job_opened": {"holdings": [{"clients": [b"only"]}]}}
            if request.HasField("run_range"):
                done = {"request": request.run_range.request, "subrounds_done": {"parts": [{}]}}
                for chunk, declared in replies:
                    yield {"reply": done, "chunk": chunk, "payload_bytes": declared}

        def serve():
            try:
                for request in requests:
                    for answer in answers(request):
                        outbox.put(Message(job=request.job, **answer))
            except grpc.RpcError:
                return

        threading.Thread(target=serve, daemon=True).start()

    def test_the_example_client(self):
        self.hospital("a", [30, 50])
        program = self.folder / "age.pb"
        self.trib("compile", ROOT / "examples/hospitals/age.py", "-o", program).finish()
        client = [sys.executable, ROOT / "examples/python_client/submit.py", self.cluster.address]
        client += ["hub", self.cluster.credentials("analyst", "analyst"), program]
        self.assertEqual(self.cluster.start(*client).finish()[0]["mean"], 40)
        given = self.cluster.start(*client, 'heart=[{"age": [1, 2]}, {"age": [6]}]')
        self.assertEqual(given.finish()[0]["mean"], 3)
        self.assert_fails(self.cluster.start(*client, "hart=1"), "INVALID_ARGUMENT", "hart")

    def test_health_and_reflection(self):
        channel = self.analyst()
        self.assertEqual(channel.unary_unary(HEALTH)(b""), SERVING)
        reflect = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        list_services = b"\x3a\x00"
        self.assertIn(b"tributary.v1.Jobs", next(reflect(iter([list_services]))))

    def test_the_server_itself_turns_away_a_client_that_checks_nothing(self):
        other = self.folder / "other"
        self.trib("cert", "ca", other).finish()
        foreign = self.cluster.certify("foreign", "analyst", authority=other)
        expired = self.cluster.certify("expired", "analyst", "--days", 1e-9)
        revoked = self.cluster.certify("revoked", "analyst")
        hub = ["--tls", self.cluster.credentials("hub", "server")]
        self.trib("cert", "revoke", "revoked", "--ca", self.cluster.authority, *hub).finish()
        self.cluster.server.kill()
        self.cluster.start_server()
        for folder in [None, foreign, expired, revoked]:
            channel = self.channel(folder)
            with self.assertRaises(grpc.RpcError, msg=folder):
                list(jobs_pb2_grpc.JobsStub(channel).List(jobs_pb2.ListRequest()))
            with self.assertRaises(grpc.RpcError, msg=folder):
                channel.unary_unary(HEALTH)(b"")
        self.assertEqual(
            list(jobs_pb2_grpc.JobsStub(self.analyst()).List(jobs_pb2.ListRequest())), []
        )

    def test_a_bad_request_has_the_documented_status(self):
        jobs = jobs_pb2_grpc.JobsStub(self.analyst())
        for code, request in [
            ("INVALID_ARGUMENT", {}),
            ("INVALID_ARGUMENT", {"program": b"not a program"}),
            ("INVALID_ARGUMENT", {"payload_bytes": 5}),
            ("RESOURCE_EXHAUSTED", {"payload_bytes": 2**60}),
        ]:
            self.assert_status(code, jobs.Submit, iter([jobs_pb2.SubmitRequest(**request)]))
        self.assert_status("NOT_FOUND", jobs.Cancel, jobs_pb2.JobName(id="../server.sqlite"))
        worker = jobs_pb2_grpc.JobsStub(self.channel(self.cluster.certify("a", "worker")))
        self.assert_status("PERMISSION_DENIED", worker.Cancel, jobs_pb2.JobName())

    def test_a_message_above_the_limit_is_not_read(self):
        submit = self.analyst().stream_unary("/tributary.v1.Jobs/Submit")
        request = jobs_pb2.SubmitRequest(program=bytes(513 << 20)).SerializeToString()
        self.assert_status("RESOURCE_EXHAUSTED", submit, iter([request]))

    def test_a_partial_of_the_wrong_size_is_rejected_and_its_worker_named(self):
        self.hospital("a", [5])
        self.play_site("short", [(b"1234", 4)])
        self.play_site("vast", [(b"1234", 2**50)])
        run = self.ask("run", AGES, "--min-clients", 1)
        (line,) = run.finish()
        self.assertEqual((line["metrics"], line["absent"]), (5, ["short", "vast"]))
        self.assertIn("worker short, which should be", run.log)
        self.assertIn(f"it has {2**50} bytes, not 12", run.log)
        self.assert_fails(self.ask("run", AGES, "--min-clients", 3), "worker short", "gave up")

    def test_a_partial_of_the_wrong_type_is_rejected(self):
        program = self.program("""
@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    join = lambda a, b: tb.concat([a, b])
    ages = tb.federated_map(lambda p: p["age"], heart)
    return tb.federated_aggregate(ages, tb.zeros(0, dtype=int64), join, join, lambda all_: all_)
""")
        self.play_site("b", [((3).to_bytes(8, "little") + bytes(12), 20)])
        run = self.ask("run", program, "--min-clients", 1)
        self.assert_fails(run, "rejected the partial of worker b", "int64[?]")

    def test_a_repeated_reply_counts_once(self):
        # An int64, and the int32 that counts its wraps.
        self.play_site("b", [(value.to_bytes(12, "little"), 12) for value in [7, 1000]])
        lines = self.ask("run", AGES, "--min-clients", 1, "--rounds", 3).finish()
        self.assertEqual([line["metrics"] for line in lines], [7, 7, 7])
