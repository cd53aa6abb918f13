"""Large constants: beside a compiled program, at a server and at sites."""

import hashlib
import re
import shutil

import numpy as np
from fixture import Deployment
from harness.cluster import eventually
from harness.relay import Relay

COUNT = 1_000_000
PROGRAM = f"""
shift = tb.param("shift", 0)
table = tb.arange({COUNT}) + shift
of_server = tb.arange({COUNT // 10}) * 2

@tb.computation
def main(heart: Clients[{{"age": int64[None]}}]):
    total = tb.federated_sum(tb.federated_map(lambda rows: tb.sum(table[rows["age"]]), heart))
    return tb.federated_map(lambda total: of_server[total], total)
"""
AGES = [30, 40, 50, 60, 70]


def content(shift=0):
    return (np.arange(COUNT) + shift).tobytes()


def hash_of(shift=0):
    return hashlib.sha256(content(shift)).hexdigest()


def expected(shift=0, sites=1):
    return 2 * sites * (sum(AGES) + shift * len(AGES))


class Case(Deployment):
    def setUp(self):
        super().setUp()
        self.source = self.program(PROGRAM)

    def kept_at(self, site):
        return {path.name for path in (self.folder / "sites" / site / "assets").glob("*")}

    def submit(self, shift=0, **options):
        return self.ask("run", self.source, "--set", f"shift={shift}", **options)


class Files(Case):
    def setUp(self):
        super().setUp()
        self.compiled = self.folder / "program.pb"
        self.trib("compile", self.source, "-o", self.compiled).finish()
        self.asset = self.folder / "assets" / hash_of()
        rows = self.cluster.write("heart.csv", "\n".join(map(str, ["age", *AGES])))
        self.data = ["--data", f"heart={rows}"]

    def test_a_program_holds_only_hashes_and_runs_as_its_source_does(self):
        self.assertLess(self.compiled.stat().st_size, 20_000)
        self.assertEqual(self.asset.read_bytes(), content())
        for words in [[self.source], [self.compiled], [self.compiled, "--workers", 2]]:
            self.assertEqual(self.trib("run", *words, *self.data).finish(), [expected()])

    def test_the_digest_covers_an_asset_and_needs_no_file(self):
        def digest(*words):
            explain = self.trib("explain", *words)
            self.assertEqual(explain.wait(), 0, explain.log)
            return explain.output[0]

        shutil.rmtree(self.asset.parent)
        self.assertEqual(digest(self.compiled), digest(self.source))
        self.assertNotEqual(digest(self.compiled), digest(self.source, "--set", "shift=1"))

    def test_a_missing_or_damaged_asset_is_refused_and_compiling_mends_it(self):
        self.asset.write_bytes(content(1))
        self.assert_refused(self.trib("run", self.compiled, *self.data), hash_of(), "is damaged")
        self.trib("compile", self.source, "-o", self.compiled).finish()
        self.assertEqual(self.asset.read_bytes(), content())
        self.asset.unlink()
        self.assert_refused(
            self.trib("run", self.compiled, *self.data), "lacks its asset", hash_of()
        )

    def test_a_program_with_few_large_constants_is_one_file(self):
        small = self.cluster.write(
            "small/program.py", self.source.read_text().replace(str(COUNT), "10000")
        )
        self.trib("compile", small, "-o", small.with_suffix(".pb")).finish()
        self.assertEqual(
            {path.name for path in small.parent.iterdir()}, {"program.py", "program.pb"}
        )


class Sites(Case):
    def test_a_site_gets_what_its_clients_read_once_and_only_after_approval(self):
        self.cluster.start_server()
        site = self.hospital("a", AGES, default_policy=True)
        run = self.submit()
        job = self.cluster.await_pending("a")
        shown = self.cluster.steward("a", "show", job)
        self.assertEqual(shown.wait(), 0, shown.log)
        self.assertIn(f"  {hash_of()}  8.0 MB  int64[{COUNT}]", shown.output)
        self.assertEqual(self.kept_at("a"), set())
        self.cluster.steward("a", "approve", job).wait()
        self.assertEqual(run.finish(), [expected()])
        self.assertIn("sending 8.8 MB of assets to the server", run.log)
        self.assertEqual(self.kept_at("a"), {hash_of()})

        again = self.submit()
        self.assertEqual(again.finish(), [expected()])
        self.assertNotIn("assets", again.log)
        self.assertEqual(site.log.count("received 8.0 MB of assets"), 1)
        self.assertEqual(list(self.cluster.state.glob("jobs/*/assets")), [])

    def test_a_transfer_goes_on_from_where_a_crash_left_it(self):
        self.cluster.start_server()
        with Relay(self.cluster.address, rate=2e6) as slow:
            site = self.hospital("a", AGES, via=slow.address)
            run = self.submit()
            parts = (self.folder / "sites/a/assets").glob
            eventually("a part", lambda: any(part.stat().st_size for part in parts("*.part")))
            site.kill()
        site = self.hospital("a", AGES)
        self.assertEqual(run.finish(), [expected()])
        resumed = int(re.search(r"resuming the asset \w+ at byte (\d+)", site.log)[1])
        self.assertIn(f"received {(8 * COUNT - resumed) / 1e6:.1f} MB", site.log)

    def test_damaged_copies_are_fetched_again(self):
        self.cluster.start_server()
        self.hospital("a", AGES)
        folder = self.folder / "sites/a/assets"
        folder.mkdir()
        (folder / hash_of()).write_bytes(content(1))
        (folder / f"{hash_of()}.{8 * COUNT}.part").write_bytes(b"wrong")
        self.assertEqual(self.submit().finish(), [expected()])
        self.assertEqual(self.kept_at("a"), {hash_of()})

    def test_the_cache_drops_what_was_used_longest_ago(self):
        self.cluster.start_server()
        self.hospital("a", AGES, "--asset-cache", "20MB")
        self.cluster.write("sites/a/assets/notes.txt", "not an asset")
        for shift in [0, 1, 0, 2]:
            self.assertEqual(self.submit(shift).finish(), [expected(shift)])
        self.assertEqual(self.kept_at("a"), {hash_of(0), hash_of(2), "notes.txt"})

    def test_assets_above_a_limit_are_refused(self):
        self.cluster.start_server("--asset-cache", "5MB")
        self.assert_refused(self.submit(), "have 8.8 MB", "--asset-cache of the server is 5.0 MB")
        self.cluster.server.kill()
        self.cluster.start_server()
        self.hospital("a", AGES, "--asset-cache", "5MB")
        self.assert_refused(self.submit(), "have 8.0 MB", "--asset-cache of this worker is 5.0 MB")

    def test_a_waiting_job_keeps_its_assets_over_a_restart_and_a_full_cache(self):
        self.cluster.start_server("--asset-cache", "10MB", "--max-running", 1)
        blocker = self.detach(
            self.program("@tb.computation\ndef main(x: Clients[{'x': int64[None]}]):\n    return 0")
        )
        self.source = self.program(PROGRAM)
        first = self.detach(self.source)
        self.detach(self.source, "--set", "shift=1")
        self.assertEqual(list(self.cluster.state.glob(f"assets/*{hash_of()}")), [])
        self.cluster.server.kill()
        self.cluster.start_server("--max-running", 1)
        self.hospital("a", AGES)
        self.ask("cancel", blocker).wait()
        self.assertEqual(self.ask("logs", first, "--follow").finish(), [expected()])

    def test_each_analyst_must_send_an_asset(self):
        self.cluster.start_server()
        self.hospital("a", AGES)
        for analyst in ["first", "second"]:
            run = self.submit(analyst=analyst)
            self.assertEqual(run.finish(), [expected()])
            self.assertIn("sending 8.8 MB", run.log)

    def test_the_server_goes_on_from_the_part_that_it_has(self):
        self.cluster.start_server()
        self.hospital("a", AGES)
        self.submit().finish()
        (whole,) = self.cluster.state.glob(f"assets/*{hash_of()}")
        whole.unlink()
        whole.with_name(f"{whole.name}.{8 * COUNT}.part").write_bytes(content()[:3_000_001])
        run = self.submit()
        self.assertEqual(run.finish(), [expected()])
        self.assertIn("sending 5.0 MB", run.log)
