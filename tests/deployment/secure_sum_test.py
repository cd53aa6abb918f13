"""Real sites, each of which talks to the server through one of the test's own."""

import contextlib
import sqlite3
import struct
from concurrent.futures import ThreadPoolExecutor

import grpc
from fixture import AGES, Deployment
from harness.cluster import Process
from protos import dial, secure_sum_pb2, unbatched, worker_pb2_grpc

STEPS = ["advertise", "share", "receive", "upload", "confirm", "unmask"]
SUM = """
@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    return tb.federated_secure_sum(tb.federated_map(lambda p: tb.sum(p["age"]), heart), 10**6)
"""
TWO_STAGES = SUM.replace("return", "first =") + (
    "    again = tb.federated_map(lambda p, n: n, heart, tb.federated_broadcast(first))\n"
    "    return tb.federated_secure_sum(again, 10**6)"
)
SAMPLED = """
def work(rows):
    print("working")
    return tb.sum(rows["age"])

@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    return tb.privacy.sum(heart, clip=8.0, noise=0.0, rate=%r, each=work, secure=True)
"""


class Between(worker_pb2_grpc.WorkersServicer):
    """`meddle(step, question)` may change the question. If it gives true, the site is killed."""

    def __init__(self, test, name):
        self.meddle = lambda step, question: False
        self.answers = {}
        self.site = None
        cluster = test.cluster
        self.upstream = test.enterContext(dial(cluster, cluster.credentials(name, "worker")))
        hub = cluster.credentials("hub", "server")
        key, certificate, authority = (
            (hub / f"{file}.pem").read_bytes() for file in ["key", "certificate", "authority"]
        )
        server = grpc.server(ThreadPoolExecutor(2))
        worker_pb2_grpc.add_WorkersServicer_to_server(self, server)
        credentials = grpc.ssl_server_credentials([(key, certificate)], authority, True)
        self.address = f"127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
        server.start()
        test.addCleanup(lambda: server.stop(0).wait())

    def Connect(self, from_site, context):
        steps = {}

        def recorded():
            for message in unbatched(from_site):
                if message.HasField("reply"):
                    self.answers[steps[message.reply.request]] = message
                yield message

        stream = worker_pb2_grpc.WorkersStub(self.upstream).Connect(recorded())
        context.add_callback(stream.cancel)
        try:
            for message in unbatched(stream):
                if self.intercept(message, steps):
                    return self.site.kill()
                yield message
        except grpc.RpcError:
            return None

    def intercept(self, message, steps):
        kind = message.WhichOneof("kind")
        if kind not in ["begin_sum", "continue_sum", "run_range"]:
            return False
        question = secure_sum_pb2.SumQuestion.FromString(message.chunk[8:])
        step = steps[getattr(message, kind).request] = question.WhichOneof("step") or "upload"
        is_fatal = self.meddle(step, question)
        if kind != "run_range":
            content = question.SerializeToString()
            message.chunk = struct.pack("<q", len(content)) + content
            message.payload_bytes = len(message.chunk)
        return is_fatal


class SecureSums(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()
        self.between = {}

    def start(self, numbers, *flags):
        """Site number i holds 10 to the i."""
        for i in numbers:
            between = self.between[i] = Between(self, f"s{i}")
            between.site = self.hospital(f"s{i}", [10**i], *flags, via=between.address)

    def submit(self, present, *flags, source=SUM):
        """Any two sites are enough for the job."""
        self.ask("run", self.program(SUM), "--min-clients", present).finish()
        return lambda: self.ask("run", self.program(source), "--min-clients", 2, *flags)

    def policy(self, *rules):
        text = "\n".join(['approved = "*"', *rules])
        return "--policy", self.cluster.write("policy.toml", text)

    def drop(self, numbers, when):
        for i in numbers:
            self.between[i].meddle = lambda step, question: step == when

    def test_dropouts_at_each_step_leave_the_exact_sum_of_those_counted(self):
        self.start([0, 2, 4])
        for when in STEPS:
            self.start([1, 3])
            run = self.submit(5)
            self.drop([1, 3], when)
            is_counted = STEPS.index(when) > STEPS.index("upload")
            self.assertEqual(run().finish(), [11111 if is_counted else 10101], when)

    def test_too_many_dropouts_leave_the_sum_masked_and_the_job_waits_for_them(self):
        self.start(range(4))
        run = self.submit(4)
        for when in STEPS:
            self.drop([1, 3], when)
            self.between[0].answers.clear()
            job = run()
            job.await_text("below its threshold of 3")
            self.assertEqual("unmask" in self.between[0].answers, when == "unmask")
            self.start([1, 3])
            self.assertEqual(job.finish(), [1111], when)

    def test_a_quorum_goes_on_if_they_stay_away(self) -> None:
        self.start(range(4))
        run = self.submit(4, "--wait", 1)
        self.drop([1, 3], "upload")
        job = run()
        self.assertEqual(job.finish(), [101])
        self.assertIn("the result is without site s1, s3", job.log)

    def test_one_of_two_sites_is_waited_for(self) -> None:
        self.start(range(2))
        self.drop([1], "upload")
        job = self.ask("run", self.program(SUM), "--min-clients", 1)
        job.await_text("waiting for a second site")
        self.start([1])
        self.assertEqual(job.finish(), [11])

    def test_a_site_that_hangs_is_left_out(self):
        self.start(range(3))
        run = self.submit(3, "--round-timeout", 2)
        slow = self.between[1]
        slow.meddle = lambda step, question: step == "share" and slow.site.pause()
        self.assertEqual(run().finish(), [101])

    def test_different_lists_of_survivors_get_no_share(self):
        self.start(range(4))
        run = self.submit(4)

        def hide_the_first(step, question):
            if step == "confirm":
                del question.confirm.survivors[0]

        for i, between in self.between.items():
            between.answers.clear()
            if i >= 2:
                between.meddle = hide_the_first
        self.assert_refused(run(), "did not confirm the same list")
        for between in self.between.values():
            self.assertEqual(between.answers["unmask"].chunk, b"")

    def test_a_server_cannot_ask_again_for_the_other_share(self):
        self.start(range(4))
        run = self.submit(4)

        def confirm_again(step, question):
            if step == "unmask":
                question.confirm.survivors.extend([1, 2, 3])

        for between in self.between.values():
            between.meddle = confirm_again
        self.assert_refused(run(), "out of its turn")

    def test_an_upload_is_masked_anew_each_time(self):
        self.start(range(2))
        run = self.submit(2)
        first = self.between[1].answers["upload"].chunk
        self.assertEqual(run().finish(), [11])
        second = self.between[1].answers["upload"].chunk
        self.assertEqual(len({first[:8], second[:8], struct.pack("<q", 10)}), 3)

    def lose_a_site_after_the_first_sum(self) -> Process:
        self.start(range(3))
        run = self.submit(3, source=TWO_STAGES)
        steps = []
        self.between[2].meddle = lambda step, _: steps.append(step) or steps.count("share") == 2
        job = run()
        job.await_text("waiting for site s2")
        return job

    def test_a_call_waits_for_the_sites_that_it_was_unmasked_with_and_takes_no_other(self) -> None:
        job = self.lose_a_site_after_the_first_sum()
        self.start([3, 2])
        self.assertEqual(job.finish(), [3 * 111])

    def test_it_does_so_over_a_restart_of_the_server(self) -> None:
        job = self.lose_a_site_after_the_first_sum()
        self.cluster.server.kill()
        self.cluster.start_server()
        self.start([3])
        job.await_text("waiting for site s2", times=2)
        self.start([2])
        self.assertEqual(job.finish(), [3 * 111])

    def test_it_does_so_with_the_short_digest_that_release_1_0_recorded(self) -> None:
        job = self.lose_a_site_after_the_first_sum()
        for record in self.folder.glob("sites/*/jobs/*.sqlite"):
            with contextlib.closing(sqlite3.connect(record)) as database, database:
                database.execute("UPDATE unmasked SET survivors = substr(survivors, 1, 64)")
        self.start([2])
        self.assertEqual(job.finish(), [3 * 111])

    def test_a_round_is_not_unmasked_for_two_cohorts(self):
        job = self.lose_a_site_after_the_first_sum()
        self.cluster.server.kill()
        (attendees,) = self.cluster.state.glob("jobs/*/attendees.next")
        attendees.unlink()
        self.cluster.start_server()
        self.assert_refused(job, "two sums would show their difference")

    def test_a_policy_requires_sums_of_enough_pinned_sites(self):
        keys = []
        for i in range(3):
            folder = self.cluster.credentials(f"s{i}", "worker")
            holder = [folder, "--name", f"s{i}", "--role", "worker", "--ca", self.cluster.authority]
            keys.append(self.trib("cert", "sign", *holder).finish()[0]["fingerprint"])
        self.start(range(3), *self.policy("min_cell = 3", "min_sites = 3", f"peers = {keys}"))
        run = self.submit(3, "--wait", 1)
        self.assert_refused(self.ask("run", AGES), "(min_sites)", "ages.py:")
        self.drop([2], "upload")
        self.assert_refused(run(), "the roster has 2 sites", "asks for 3")
        self.start([3])
        self.assert_refused(
            self.ask("run", self.program(SUM), "--min-clients", 3), "policy's peers"
        )

    def test_one_site_with_a_policy_makes_all_refuse_a_sum_of_two(self):
        sites = [self.hospital("a", [1] * 5, *self.policy()), self.hospital("b", [10] * 5)]
        run = self.ask("run", self.program(SUM), "--min-clients", 2)
        self.assert_refused(run, "the roster has 2 sites", "(min_sites) asks for 3")
        sites[1].await_text("another site's policy (min_sites) asks for 3")
        self.hospital("c", [100] * 5)
        self.assertEqual(self.ask("run", self.program(SUM), "--min-clients", 3).finish(), [555])

    def test_small_parts_pass_once_the_sites_together_have_min_cell_rows(self):
        self.hospital("a", [1], *self.policy())
        self.hospital("b", [10, 10])
        self.hospital("c", [100])
        run = self.ask("run", self.program(SUM), "--min-clients", 3)
        self.assert_refused(run, "fewer than 5 rows", "(min_cell)")
        self.assertNotIn("is in the sum already", run.log)
        self.hospital("d", [1000])
        self.assertEqual(self.ask("run", self.program(SUM), "--min-clients", 4).finish(), [1121])

    def test_the_rows_of_one_unit_count_once(self):
        def start(name, patients):
            self.cluster.write(f"{name}.csv", "id,age\n" + "".join(f"{p},1\n" for p in patients))
            data = self.cluster.write(f"{name}.toml", f'[heart]\nfiles = "{name}.csv"\nunit = "id"')
            site = self.cluster.start_worker(name, "--data", data, *self.policy())
            site.await_text("connected to")

        for name, patients in {"a": "xxxxxx", "b": "yyyyyy", "c": "zzzwww"}.items():
            start(name, patients)
        self.assert_refused(self.ask("run", self.program(SUM), "--min-clients", 3), "(min_cell)")
        start("d", "v")
        self.assertEqual(self.ask("run", self.program(SUM), "--min-clients", 4).finish(), [19])

    def test_clients_outside_the_sample_work_at_sites_but_add_nothing(self):
        for name in "ab":
            self.hospital(name, [7])
        work = []
        for rate, total in [(1.0, 14), (1e-15, 0)]:
            program = self.program(SAMPLED % rate)
            at_sites = self.ask("run", program, "--min-clients", 2)
            simulated = self.trib("run", program, "--arg", 'heart=[{"age":[7]},{"age":[7]}]')
            self.assertEqual(at_sites.finish(), simulated.finish())
            self.assertAlmostEqual(at_sites.results[0], total)
            work.append([run.log.count("working\n") for run in (at_sites, simulated)])
        (all_at_sites, all_simulated), (none_at_sites, none_simulated) = work
        self.assertEqual([none_at_sites, all_simulated], [all_at_sites] * 2)
        self.assertEqual(none_simulated, all_simulated - 2)

    def test_one_site_is_too_few(self):
        self.hospital("alone", [1, 2], "--partition", "iid:2")
        self.assert_fails(self.ask("run", self.program(SUM)), "a secure sum of one site")
