"""A result says which sites it covers, and a job does not start without sites that are waiting."""

import json
import re
from pathlib import Path

from fixture import AGES, COMMANDS, ENDLESS, Deployment
from harness.cluster import Process, Word

TOTAL = """
@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    return tb.federated_sum(tb.federated_map(lambda p: tb.sum(p["age"]), heart))
"""
DRAWS = """
@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    return tb.federated_map(lambda p: tb.random.uniform(()), heart)
"""


def site_rows(folder: Path) -> list[list[str]]:
    table = (folder / "report.html").read_text().split("<h2>Sites</h2>")[1].split("</table>")[0]
    return [re.findall("<td>(.*?)</td>", row) for row in table.split("<tr>")[2:]]


class Coverage(Deployment):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.start_server()
        self.out = self.folder / "out"

    def test_the_result_of_a_main_is_stored_with_its_sites(self) -> None:
        self.hospital("a", [1])
        refusing = self.cluster.write("none.toml", 'unapproved = "refuse"')
        self.hospital("b", [10], "--policy", refusing)
        self.hospital("c", [100])
        job = self.detach(self.program(TOTAL), "--min-sites", 2)
        self.assertEqual(self.ask("logs", job, "--follow").finish(), [101])
        self.cluster.server.kill()
        self.cluster.start_server()
        self.ask("fetch", job, "-o", self.out).finish()
        sites = json.loads((self.out / "sites.json").read_text())
        self.assertEqual(sites, {"sites": ["a", "c"], "absent": ["b"]})
        self.assertEqual(site_rows(self.out), [["a", "yes"], ["b", "no, absent"], ["c", "yes"]])

    def test_each_round_names_its_sites(self) -> None:
        self.hospital("a", [1])
        self.hospital("b", [-2, 12])
        flags = ["--min-sites", 1, "--round-timeout", 3, "--rounds", 2, "--out", self.out]
        first, second = self.ask("run", AGES, *flags).finish()
        self.assertEqual((first["metrics"], first["sites"]), (11, ["a", "b"]))
        self.assertEqual((second["metrics"], second["sites"], second["absent"]), (1, ["a"], ["b"]))
        self.assertEqual(
            [row[:3] for row in site_rows(self.out)], [["a", "2", "0"], ["b", "1", "1"]]
        )

    def test_many_clients_of_one_site_do_not_make_a_quorum_of_sites(self) -> None:
        self.hospital("a", [1, 2, 3], "--partition", "iid:3")
        run = self.ask("run", AGES, "--min-sites", 2, *ENDLESS)
        run.await_text("waiting for 2 sites, with 1 so far")
        second = self.hospital("b", [10])
        run.await_results()
        second.kill()
        run.await_text("with 1 so far and without site b")
        self.assertEqual({line["metrics"] for line in run.results}, {16})

    def test_a_pool_has_no_sites(self) -> None:
        table = self.cluster.write("heart.csv", "age\n1\n")
        self.cluster.start_worker("pool/1", "--data", f"heart={table}")
        self.assert_refused(self.ask("run", AGES, "--min-sites", 1), "no site holds its data")

    def test_a_site_that_does_not_answer_is_not_passed_over_without_a_quorum(self) -> None:
        self.hospital("a", [1])
        self.hospital("b", [10]).pause()
        run = self.ask("run", self.program(TOTAL), "--wait", 1)
        self.assert_fails(run, "waiting for site b to read its data")

    def test_draws_do_not_depend_on_which_site_came_first(self) -> None:
        self.hospital("b", [1])
        program = self.program(DRAWS)
        run = self.ask("run", program, "--min-clients", 2)
        run.await_text("with 1 so far")
        self.hospital("a", [1])
        simulated = self.trib("run", program, "--data", f"heart={self.folder / 'data'}")
        self.assertEqual(run.finish(), simulated.finish())

    def test_a_site_without_a_state_folder_cannot_change_its_data_unseen(self) -> None:
        def start(age: int) -> Process:
            table = self.cluster.write("b.csv", f"age\n{age}\n")
            words: list[Word] = ["--server", self.cluster.address, "--data", f"heart={table}"]
            tls = self.cluster.credentials("b", "worker")
            return self.cluster.start(
                COMMANDS / "trib-worker", *words, "--tls", tls, "--unrestricted"
            )

        site = start(10)
        run = self.ask("run", AGES, "--min-clients", 1, *ENDLESS)
        run.await_results()
        site.kill()
        run.await_text("waiting for site b")
        site = start(10)
        run.await_results(3)
        site.kill()
        start(20)
        run.await_text("leaving out worker b: its data is not what the job started on")
        self.assertEqual({line["metrics"] for line in run.results}, {10})


class NewServer(Deployment):
    def test_a_job_has_all_the_sites_that_were_waiting(self) -> None:
        self.cluster.start_server()
        job = self.detach(self.program(TOTAL), "--min-clients", 1)
        self.cluster.server.kill()
        for i in range(4):
            table = self.cluster.write(f"s{i}.csv", f"age\n{10**i}\n")
            site = self.cluster.start_worker(f"s{i}", "--data", f"heart={table}")
            site.await_text("waiting for the server")
        self.cluster.start_server()
        self.assertEqual(self.ask("logs", job, "--follow").finish(), [1111])
