from fixture import AGES, COMMANDS, Deployment
from harness.cluster import Process, Word

DRAW = """
@tb.computation
def main():
    return tb.federated_eval(lambda: tb.random.uniform(()), tb.SERVER)
"""
ROWS = ["--arg", 'heart=[{"age": [1]}]']
# Nothing listens there, and every command is refused before it dials.
NOWHERE = ["--server", "127.0.0.1:1", "--insecure"]


class Flags(Deployment):
    def worker(self, *flags: Word) -> Process:
        return self.cluster.start(COMMANDS / "trib-worker", *NOWHERE, "--name", "a", *flags)

    def server(self, *flags: Word) -> Process:
        words = ["--listen", "127.0.0.1:0", "--insecure", *flags]
        return self.cluster.start(COMMANDS / "trib-server", *words)

    def test_a_leading_zero_is_not_octal(self) -> None:
        self.assert_rounds(self.trib("run", AGES, *ROWS, "--rounds", "010").finish(), 10)
        program = self.program(DRAW)
        draws = [self.trib("run", program, "--seed", n).finish() for n in ["010", "10", "8"]]
        self.assertEqual([draws[0] == draw for draw in draws], [True, True, False])

    def test_a_count_is_one_whole_decimal_number(self) -> None:
        for text in ["1,2,3", "1_0", "1'0", "0x10", "0b1", "1e1", "true", "1 ", ""]:
            for flag in ["--seed", "--rounds", "--cohort"]:
                self.assert_refused(self.trib("run", AGES, *ROWS, flag, text), flag)
        self.assert_refused(self.trib("privacy", "--noise", 1, "--steps", "1,000"), "--steps")
        self.assert_refused(self.worker("--threads", "1,0"), "--threads")
        self.assert_refused(self.server("--max-queued", "0x10"), "--max-queued")

    def test_a_fraction_is_one_decimal_number(self) -> None:
        for text in ["1,5", "0x1p1", "nan"]:
            self.assert_refused(self.trib("privacy", "--noise", text), "--noise")
            self.assert_refused(self.server("--drain", text), "--drain")
            self.assert_refused(self.worker("--job-memory", f"{text}GB"), "--job-memory")
            self.assert_refused(
                self.trib("cert", "ca", self.folder / "a", "--days", text), "--days"
            )

    def test_an_empty_value_is_not_taken_for_none(self) -> None:
        for flag in ["--out", "--init", "--server"]:
            self.assert_refused(self.trib("run", AGES, *ROWS, flag, ""), flag, "empty")
        self.assert_refused(self.worker("--policy", ""), "--policy")
        self.assert_refused(self.server("--state", ""), "--state")

    def test_a_flag_of_run_that_can_have_no_effect_is_refused(self) -> None:
        table = self.cluster.write("a.csv", "age\n1\n")
        for flags in [
            ["--threads", 2, *NOWHERE],
            ["--data", f"haert={table}", *NOWHERE],
            ["--insecure"],
            ["--proxy", "http://127.0.0.1:1"],
            ["--min-sites", 2],
            ["--wait", 1],
            ["--round-timeout", 1],
            ["--eval-every", 1],
            ["--fraction-bits", 16],
            ["--quick-secure"],
        ]:
            self.assert_refused(self.trib("run", AGES, *ROWS, *flags), flags[0], "no effect")
        for flags in [["--rounds", 2], ["--cohort", 1], ["--data", f"heart={table}"]]:
            self.assert_refused(self.trib("run", self.program(DRAW), *flags), flags[0], "no effect")

    def test_a_flag_of_a_worker_that_can_have_no_effect_is_refused(self) -> None:
        for flags in [
            ["--pool", "--state", self.folder / "pool"],
            ["--pool", "--unrestricted"],
            ["--unrestricted", "--policy", self.folder / "policy.toml"],
            ["--dealer", "--threads", 2],
            ["--quiet", "--log-format", "json"],
        ]:
            self.assert_refused(self.worker(*flags), flags[0], flags[1])
