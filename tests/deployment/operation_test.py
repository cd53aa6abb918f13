import json
import signal

from fixture import AGES, ENDLESS, Deployment, scrape
from harness import personal


class Operation(Deployment):
    def test_logs_have_the_job_the_round_and_the_worker(self):
        tls = self.cluster.credentials("hub", "server")
        words = ["--listen", "127.0.0.1:0", "--tls", tls, "--log-format", "json"]
        server = self.cluster.start(self.cluster.commands / "trib-server", *words)
        self.cluster.address = server.await_text("listening on ").removesuffix('"}')
        self.hospital("a", [1])
        job = self.detach(AGES, "--min-clients", 1, "--rounds", 2)
        server.await_text('"done"')
        lines = [json.loads(line) for line in server.errors]
        commits = [(line["job"], line["round"]) for line in lines if line["message"] == "committed"]
        self.assertEqual(commits, [(job, "1"), (job, "2")])
        self.assertIn("a", [line.get("worker") for line in lines])

    def test_metrics(self):
        server = self.cluster.start_server("--metrics", "127.0.0.1:0")
        worker = self.hospital("a", [1], "--metrics", "127.0.0.1:0")
        self.ask("run", AGES, "--min-clients", 1, "--rounds", 3).finish()
        at_server, at_site = scrape(server), scrape(worker)
        self.assertEqual(at_server["tributary_workers"], 1)
        self.assertEqual(at_server["tributary_round_seconds_count"], 3)
        self.assertEqual(at_server['tributary_jobs_ended_total{status="done"}'], 1)
        self.assertEqual(at_server["tributary_received_bytes_total"], 3 * 12)
        self.assertEqual(at_site["tributary_released_bytes_total"], 3 * 12)

    def test_sigterm_pauses_the_jobs_of_a_server(self):
        server = self.cluster.start_server("--drain", 0.5)
        self.hospital("a", [-3])
        run = self.ask("run", AGES, "--min-clients", 1, "--rounds", 3)
        run.await_text("stalling")
        server.signal(signal.SIGTERM)
        self.assert_ends(server, 0, "round=2 paused")
        self.cluster.start_server()
        run.await_text("resuming after round 2")

    def test_workers_of_a_pool_come_and_go_without_losing_work(self):
        self.cluster.start_server()
        flags = ["--data", personal.write_rows(self.cluster, "all", 80, "iid:8")]
        leaving = self.cluster.start_worker("pool/0", *flags)
        run = self.ask("run", personal.PROGRAM, *ENDLESS)
        run.await_results()
        self.cluster.start_worker("pool/1", *flags).await_text("opened program")
        run.await_results(2)
        leaving.signal(signal.SIGTERM)
        self.assert_ends(leaving, 0, "draining")
        run.await_results(2)
        self.assertNotIn("lost the connection", run.log)
        for line in run.results:
            self.assertEqual(line["metrics"]["visits"], 8 * line["round"])
