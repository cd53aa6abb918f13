import shutil
import stat
import time

from fixture import AGES, ENDLESS, Deployment
from harness.cluster import eventually
from harness.relay import Relay

SECOND = 1 / 86400


class Certificates(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()
        self.hub = self.cluster.credentials("hub", "server")

    def revoke(self, name, holder=None):
        flags = ["--ca", self.cluster.authority, "--tls", holder or self.hub]
        self.trib("cert", "revoke", name, *flags).finish()

    def worker(self, *flags):
        command = self.cluster.commands / "trib-worker"
        return self.cluster.start(command, "--server", self.cluster.address, *flags)

    def start_job(self):
        run = self.ask("run", AGES, "--min-clients", 1, *ENDLESS)
        run.await_results()
        return run

    def start_before_expiry(self, holders, start):
        """Calls `start` under certificates that are about to expire, and gives its result and a
        time by which they have. A machine that is too slow for them begins again with longer ones.
        """
        for seconds in [6, 24, 96]:
            # A certificate counts whole seconds.
            earliest = time.time() + seconds - 1
            try:
                for name, role in holders.items():
                    self.cluster.certify(name, role, "--days", seconds * SECOND)
                latest = time.time() + seconds + 1
                started = start()
                if time.time() < earliest:
                    return started, latest
            except (RuntimeError, TimeoutError):
                if time.time() < earliest:
                    raise
            self.doCleanups()
            self.setUp()
        raise AssertionError(f"it did not start within {seconds} seconds")

    def test_no_side_starts_without_a_choice(self):
        self.assert_refused(self.cluster.start(self.cluster.commands / "trib-server"), "--tls")
        self.assert_refused(self.worker("--name", "a"), "--tls")
        self.assert_refused(self.trib("jobs", "--server", self.cluster.address), "--tls")

    def test_no_certificate(self):
        plain = self.trib("jobs", "--server", self.cluster.address, "--insecure")
        worker = self.worker("--name", "a", "--insecure")
        self.assert_refused(plain, "it may want a certificate")
        worker.await_text("it may want a certificate")
        self.assertEqual(self.ask("workers").finish(), [])

    def test_the_certificate_of_another_authority(self):
        other = self.folder / "other"
        self.trib("cert", "ca", other).finish()
        self.cluster.certify("stranger", "analyst", authority=other)
        self.assert_refused(self.ask("jobs", analyst="stranger"), "another authority")
        site = self.cluster.certify("site", "worker", authority=other)
        self.assert_refused(self.worker("--tls", site), "another authority")

    def test_a_certificate_that_expires_loses_its_call_and_gets_no_other(self):
        def start():
            self.hospital("a", [1])
            return self.start_job()

        run, _ = self.start_before_expiry({"analyst": "analyst"}, start)
        self.assert_refused(run, "expired")
        self.cluster.server.await_text("ending a call")
        self.assert_refused(self.ask("jobs"), "expired")

    def test_a_new_worker_waits_for_a_server_whose_certificate_has_lapsed(self) -> None:
        _, expiry = self.start_before_expiry(
            {"hub": "server"}, lambda: self.cluster.server.await_text("now using the certificate")
        )
        eventually("it to expire", lambda: time.time() > expiry)
        worker = self.cluster.start_worker("a")
        self.assertIn("certificate has expired", worker.await_text("waiting for the server"))
        self.cluster.certify("hub", "server")
        worker.await_text("connected to")

    def test_both_sides_warn_a_month_before_a_certificate_expires(self) -> None:
        self.cluster.certify("hub", "server", "--days", 29)
        self.cluster.server.await_text("now using the certificate")
        self.cluster.certify("soon", "worker", "--days", 29)
        self.cluster.certify("later", "worker", "--days", 31)
        later, soon = self.hospital("later", [1]), self.hospital("soon", [1])
        for process in [self.cluster.server, soon]:
            process.await_text("the certificate of server hub expires at")
            process.await_text("the certificate of worker soon expires at")
        self.assertNotIn("worker later expires", later.log + self.cluster.server.log)

    def test_revocation_ends_the_streams_of_a_worker_and_an_analyst(self):
        worker = self.hospital("a", [1])
        run = self.start_job()
        self.revoke("a")
        self.assert_refused(worker, "is revoked")
        self.revoke("analyst")
        self.assert_refused(run, "is revoked")
        self.assert_refused(self.ask("jobs"), "is revoked")
        self.assertEqual(self.ask("workers", analyst="other").finish(), [])

    def test_an_older_list_takes_no_revocation_back(self):
        worker = self.hospital("a", [1])
        listed = self.cluster.credentials("hub", "server") / "revoked.pem"
        older = listed.read_text()
        self.revoke("a")
        self.assert_refused(worker, "is revoked")
        listed.write_text(older)
        self.cluster.certify("hub", "server")
        listed.write_text(older)
        self.cluster.server.await_text("now using the certificate")
        folder = self.cluster.credentials("a", "worker")
        self.assert_refused(self.worker("--tls", folder), "is revoked")

    def test_a_restart_with_an_older_list_takes_none_back_either(self):
        listed = self.hub / "revoked.pem"
        older = listed.read_text()
        job = self.detach(AGES, "--min-clients", 1, *ENDLESS)
        self.revoke("analyst")
        self.cluster.certify("root", "administrator")
        eventually("its end", lambda: self.statuses(analyst="root")[job] == "failed")
        self.cluster.server.kill()
        listed.write_text(older)
        self.cluster.start_server()
        self.assert_refused(self.ask("jobs"), "is revoked")

    def test_a_revoked_analysts_jobs_stop_and_an_administrator_can_resume_them(self):
        self.cluster.server.kill()
        self.cluster.start_server("--max-running", 2)
        self.hospital("a", [1])
        self.cluster.certify("root", "administrator")
        words = [AGES, "--min-clients", 1, *ENDLESS]
        running, others = self.detach(*words), self.detach(*words, analyst="other")
        queued = self.detach(*words)

        def await_statuses(statuses):
            eventually(f"{statuses}", lambda: self.statuses(analyst="root") == statuses)

        await_statuses({running: "running", others: "running", queued: "queued"})
        self.revoke("analyst")
        await_statuses({running: "failed", others: "running", queued: "failed"})
        self.ask("logs", running, analyst="root").await_text("submitted with is revoked")
        self.detach(*words, "--resume", "--job", running, analyst="root")
        self.revoke("other")
        await_statuses({running: "running", others: "failed", queued: "failed"})

    def test_a_job_whose_analyst_was_revoked_while_the_server_was_down_does_not_resume(self):
        job = self.detach(AGES, "--min-clients", 1, *ENDLESS)
        self.cluster.server.kill()
        self.revoke("analyst")
        self.cluster.certify("root", "administrator")
        server = self.cluster.start_server()
        self.assertEqual(self.statuses(analyst="root"), {job: "failed"})
        self.assertNotIn("running program", server.log)

    def test_a_revoked_key_is_not_signed_again(self):
        folder = self.cluster.certify("a", "worker")
        self.revoke("a")
        flags = ["--ca", self.cluster.authority, "--name", "a", "--role", "worker"]
        self.assert_refused(self.trib("cert", "sign", folder, *flags), "revoked")

    def test_a_site_leaves_a_server_that_is_revoked(self):
        worker = self.hospital("a", [1])
        self.revoke("hub", holder=self.cluster.credentials("a", "worker"))
        self.assert_refused(worker, "hub", "is revoked")

    def test_the_wrong_role(self):
        self.cluster.certify("a", "worker")
        for command in [["run", AGES], ["jobs"], ["workers"], ["cancel", "0" * 16]]:
            self.assert_refused(self.ask(*command, analyst="a"), "has the role worker")
        analyst = self.cluster.certify("analyst", "analyst")
        self.assert_refused(self.worker("--tls", analyst), "has the role analyst")
        server = self.cluster.start(self.cluster.commands / "trib-server", "--tls", analyst)
        self.assert_refused(server, "not of a server")

    def test_a_worker_cannot_pose_as_another(self):
        tls = ["--tls", self.cluster.certify("a", "worker")]
        for name in [["b"], ["a/1"], ["ab/1", "--pool"]]:
            self.assert_refused(self.worker(*tls, "--name", *name), "has the name a, not")

    def test_a_request_gets_only_the_name_and_role_that_the_signer_says(self):
        folder = self.folder / "request"
        self.trib("cert", "request", folder, "--name", "a", "--role", "administrator").finish()
        flags = ["--ca", self.cluster.authority, "--name", "a", "--role", "worker"]
        self.assert_refused(self.trib("cert", "sign", folder, *flags), "administrator")

    def test_a_private_key_stays_at_its_site(self):
        site, mail = self.folder / "site", self.folder / "mail"
        who = ["--name", "a", "--role", "worker"]
        self.trib("cert", "request", site, *who).finish()
        mail.mkdir()
        shutil.copy(site / "request.pem", mail)
        self.trib(
            "cert", "sign", mail / "request.pem", "--ca", self.cluster.authority, *who
        ).finish()
        for file in mail.iterdir():
            self.assertNotIn("PRIVATE KEY", file.read_text())
            shutil.copy(file, site)
        self.assertEqual(stat.S_IMODE((site / "key.pem").stat().st_mode), 0o600)
        self.assertTrue(self.worker("--tls", site).await_text("connected to").endswith(" as a"))

    def test_a_job_outlives_every_certificate_that_it_started_with(self):
        holders = {"hub": "server", "a": "worker", "analyst": "analyst"}

        def start_and_renew():
            self.cluster.server.await_text("now using the certificate")
            started = self.hospital("a", [1]), self.start_job()
            for name, role in holders.items():
                self.cluster.certify(name, role)
            self.cluster.server.await_text("now using the certificate", times=2)
            return started

        (worker, run), expiry = self.start_before_expiry(holders, start_and_renew)
        eventually("them to expire", lambda: time.time() > expiry)
        worker.await_text("connected to", times=2)
        run.await_results(3)
        lines = run.results
        self.assert_rounds(lines, len(lines))

    def test_the_dialled_address_and_the_name_are_independent(self):
        with Relay(self.cluster.address) as gateway:
            self.hospital("a", [5], "--server-name", "hub", via=gateway.address)
            self.assertEqual(self.ask("run", AGES, "--min-clients", 1).finish()[0]["metrics"], 5)
        self.assert_refused(self.ask("jobs", "--server-name", "other"), "names hub")

    def test_a_site_dials_through_a_proxy(self):
        with Relay(self.cluster.address, is_proxy=True) as proxy:
            self.hospital("a", [5], "--proxy", f"http://{proxy.address}")
            self.assertEqual(self.ask("run", AGES, "--min-clients", 1).finish()[0]["metrics"], 5)
            self.assertTrue(proxy.requests[0].startswith(f"CONNECT {self.cluster.address} "))
