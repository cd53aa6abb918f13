"""No command deletes or overwrites a file of the user's."""

import shutil
import signal
from pathlib import Path

from fixture import AGES, COUNTER, ENDLESS, Deployment, read_lines
from harness.cluster import Process, Word

RUN_FILES = [
    "metrics.jsonl",
    "state.safetensors",
    "clients.safetensors",
    "best.safetensors",
    "state.next",
    "settings.json",
    "report.html",
    "run.pb",
    "run.sqlite",
    "job.txt",
    "revealed/notes.txt",
    "revealed.earlier/notes.txt",
]


def contents(folder: Path) -> dict[Path, bytes]:
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    return {path.relative_to(folder): path.read_bytes() for path in files}


class Counting(Deployment):
    def setUp(self) -> None:
        super().setUp()
        self.out = self.folder / "out"
        self.table = self.cluster.write("heart.csv", "age\n1\n2\n")

    def count(self, *flags: Word) -> Process:
        data = ["--data", f"heart={self.table}", "--partition", "iid:2"]
        return self.trib("run", COUNTER, *data, *flags)


class OutFolder(Counting):
    def test_a_file_with_the_name_of_a_runs_is_refused_and_stays(self) -> None:
        for name in RUN_FILES:
            self.cluster.write(f"out/{name}", "mine")
            for flags in [[], ["--resume"]]:
                self.assert_refused(self.count("--out", self.out, *flags), name.split("/")[0])
                self.assertEqual(contents(self.out), {Path(name): b"mine"})
            shutil.rmtree(self.out)

    def test_other_files_stay_where_they_are(self) -> None:
        for name in ["notes.txt", "previous/report.html", "previous/revealed/a/main.json"]:
            self.cluster.write(f"out/{name}", name)
        mine = contents(self.out)
        first = self.count("--out", self.out, "--rounds", 3).finish()
        self.count("--out", self.out).finish()
        self.assertLessEqual(mine.items(), contents(self.out).items())
        self.assertEqual(read_lines(self.out / "previous.1/metrics.jsonl"), first)

    def test_every_earlier_run_is_kept_whole(self) -> None:
        runs = []
        for rounds in range(1, 5):
            self.count("--out", self.out, "--rounds", rounds).finish()
            runs.append(
                {name: text for name, text in contents(self.out).items() if not name.parent.name}
            )
        kept = [contents(self.out / name) for name in ["previous.1", "previous.2", "previous"]]
        self.assertEqual(kept, runs[:3])

    def test_notes_among_the_reveals_outlast_later_runs(self) -> None:
        self.count("--out", self.out).finish()
        self.cluster.write("out/revealed/notes.txt", "mine")
        for _ in range(3):
            self.count("--out", self.out).finish()
        self.assertIn(b"mine", contents(self.out).values())

    def test_resuming_spares_a_page_that_took_the_place_of_the_report(self) -> None:
        self.count("--out", self.out).finish()
        page = self.cluster.write("out/report.html", "mine")
        self.assert_refused(self.count("--out", self.out, "--resume", "--rounds", 2), "report.html")
        self.assertEqual(page.read_text(), "mine")


class Outputs(Counting):
    def test_an_output_replaces_only_an_earlier_one(self) -> None:
        other = self.folder / "other"
        for folder in [self.out, other]:
            self.count("--out", folder).finish()
        link = self.folder / "link"
        link.symlink_to(self.out / "run.pb")
        before = contents(self.folder)
        of_run = ["metrics.jsonl", "report.html", "run.pb", "best.safetensors"]
        for command in [["report", self.out, other], ["compile", COUNTER]]:
            for target in [self.table, link, *(self.out / name for name in of_run)]:
                self.assert_refused(self.trib(*command, "-o", target), str(target))
            self.assertEqual(contents(self.folder), before)
        for command, name in [(["report", self.out], "a.html"), (["compile", COUNTER], "a.pb")]:
            for _ in range(2):
                self.trib(*command, "-o", self.folder / name).finish()
        compiled = self.folder / "a.pb"
        self.assert_refused(self.trib("compile", compiled, "-o", compiled), "input")

    def test_a_certificate_replaces_none_of_another_holder_or_authority(self) -> None:
        hub, site = self.cluster.certify("hub", "server"), self.cluster.certify("a", "worker")
        web = self.cluster.write("web/certificate.pem", "mine").parent
        sign = ["cert", "sign", site, "--ca", self.cluster.authority, "--name", "a"]
        for folder in [hub, web]:
            before = contents(folder)
            self.assert_refused(self.trib(*sign, "--role", "worker", "--out", folder), "replaced")
            self.assertEqual(contents(folder), before)


class Init(Counting):
    def test_a_live_run_gives_the_clients_of_the_same_round(self) -> None:
        self.count("--out", self.out, *ENDLESS).await_results(3)
        for _ in range(5):
            (line,) = self.count("--init", self.out).finish()
            self.assertGreater(line["metrics"]["server"], 3)
            self.assertEqual(line["metrics"]["client"], line["metrics"]["server"])

    def test_a_killed_run_gives_its_clients_and_is_not_written_to(self) -> None:
        run = self.count("--out", self.out, *ENDLESS)
        run.await_results(3)
        run.kill()
        # A claim on the folder now fails, even for a user who may write anywhere.
        (self.out / ".lock").unlink()
        (self.out / ".lock").mkdir()
        self.out.chmod(0o500)
        self.addCleanup(self.out.chmod, 0o700)
        database = (self.out / "run.sqlite").read_bytes()
        (line,) = self.count("--init", self.out).finish()
        self.assertGreater(line["metrics"]["server"], 3)
        self.assertEqual(line["metrics"]["client"], line["metrics"]["server"])
        self.assertEqual((self.out / "run.sqlite").read_bytes(), database)

    def test_a_finished_run_is_left_as_it_is(self) -> None:
        self.count("--out", self.out, "--rounds", 3).finish()
        before = contents(self.out)
        (line,) = self.count("--init", self.out).finish()
        self.assertEqual(line["metrics"], {"server": 4, "client": 4})
        self.assertEqual(contents(self.out), before)

    def test_clients_begin_afresh_only_from_a_file(self) -> None:
        self.count("--out", self.out, "--rounds", 3).finish()
        others = self.trib("run", COUNTER, "--data", f"heart={self.table}", "--init", self.out)
        self.assert_refused(others, "state would be lost")
        state = self.out / "state.safetensors"
        self.assert_refused(self.count("--init", state, "--rounds", 0), "lacks the clients' state")
        (line,) = self.count("--init", state).finish()
        self.assertEqual(line["metrics"], {"server": 4, "client": 1})


class FromServer(Counting):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.start_server()
        self.hospital("a", [7])

    def test_ctrl_c_copies_the_last_checkpoint(self) -> None:
        run = self.ask("run", AGES, *ENDLESS, "--out", self.out)
        run.await_results(2)
        run.signal(signal.SIGINT)
        self.assert_fails(run, "is cancelled")
        rounds = self.ask("jobs").finish()[0]["round"]
        self.assert_rounds(read_lines(self.out / "metrics.jsonl"), rounds)
        state = (self.out / "state.safetensors").read_bytes()
        self.assertEqual(int.from_bytes(state[-8:], "little"), 7 * rounds)

    def test_a_copy_replaces_nothing(self) -> None:
        run = self.ask("run", AGES)
        run.finish()
        job = run.await_text("trib: job ")
        mine = self.cluster.write("out/report.html", "mine")
        self.assert_refused(self.ask("fetch", job, "-o", self.out), "report.html")
        self.assert_refused(self.ask("run", AGES, "--out", self.out), "report.html")
        self.assertEqual(contents(self.out), {Path("report.html"): b"mine"})
        self.assertEqual(list(self.statuses()), [job])
        mine.unlink()
        earlier = [self.count("--out", self.out, "--rounds", n).finish() for n in [1, 2]]
        self.ask("fetch", job, "-o", self.out).finish()
        kept = [
            read_lines(self.out / name / "metrics.jsonl") for name in ["previous.1", "previous"]
        ]
        self.assertEqual(kept, earlier)

    def test_init_does_not_drop_the_state_of_clients_at_sites(self) -> None:
        self.ask("run", COUNTER, "--out", self.out).finish()
        self.assert_refused(self.ask("run", COUNTER, "--init", self.out), "never leaves a site")
        self.count("--out", self.out).finish()
        self.assert_refused(self.ask("run", COUNTER, "--init", self.out), "state would be lost")

    def test_state_folders_are_private(self) -> None:
        earlier = self.folder / "sites/b"
        earlier.mkdir()
        earlier.chmod(0o755)
        self.hospital("b", [1])
        for folder in [self.cluster.state, self.folder / "sites/a", earlier]:
            self.assertEqual(folder.stat().st_mode & 0o777, 0o700, folder)
