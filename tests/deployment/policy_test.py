from fixture import AGES, ENDLESS, Deployment, read_lines
from harness import personal

SECRET = 987654321
# These tables are tiny. disclosure_test.py covers the rule that would refuse them.
ANY = 'min_cell = 1\napproved = "*"\n'
REFUSE = 'min_cell = 1\nunapproved = "refuse"\n'


class Policies(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()

    def site(self, policy, ages=(SECRET, 1), *flags):
        return self.hospital("zurich", ages, "--policy", self.set_policy(policy), *flags)

    def set_policy(self, text):
        return self.cluster.write("policy.toml", text)

    def submit(self, program, *flags):
        return self.ask("run", program, "--min-clients", 1, *flags)

    def at_clients(self, body, result="tb.federated_sum(each)"):
        return self.program(f"""
def look(age):
    {body}
    return len(age)

@tb.computation
def main(heart: Clients[{{"age": int64[None]}}]):
    each = tb.federated_map(lambda p: look(p["age"]), heart)
    return {result}
""")

    def digest(self, program):
        explain = self.trib("explain", program)
        self.assert_ends(explain, 0)
        return explain.output[0].split()[-1]

    def assert_breaks(self, run, rule):
        self.assertNotEqual(run.wait(), 0)
        self.assertIn(rule, run.log)
        self.assertIn("zurich", run.log)

    def assert_kept(self, run, site):
        run.wait()
        site.await_text(str(SECRET))
        self.assertNotIn(str(SECRET), run.log + "".join(run.output) + self.cluster.server.log)

    def test_only_an_approved_digest_runs_and_all_is_audited(self):
        self.site(REFUSE)
        digest = self.digest(AGES)
        self.assert_refused(self.submit(AGES), "policy (approved)", digest, "on worker zurich")
        self.set_policy(REFUSE + f'approved = ["{digest}"]')
        self.submit(AGES, "--rounds", 2).finish()
        self.assert_refused(self.submit(self.at_clients("pass")), "policy (approved)")
        audit = read_lines(self.folder / "sites/zurich/audit.jsonl")
        self.assertEqual(
            [(line["event"], line["digest"] == digest, line.get("bytes")) for line in audit],
            [
                ("refused", True, None),
                ("opened", True, None),
                ("released", True, 12),
                ("released", True, 12),
                ("refused", False, None),
            ],
        )
        self.assertEqual({line["analyst"] for line in audit}, {"analyst"})

    def test_a_quorum_goes_on_without_a_site_that_refuses(self):
        self.site(REFUSE)
        self.hospital("basel", [3])
        run = self.submit(AGES)
        line = run.finish()[0]
        self.assertEqual((line["metrics"], line["absent"]), (3, ["zurich"]))
        self.assertIn("leaving out worker zurich: refused by the site's policy", run.log)
        run = self.submit(self.at_clients("pass"))
        self.assertEqual(run.finish(), [1])
        self.assertIn("the result is without site zurich", run.log)

    def test_a_quorum_goes_on_without_all_of_a_site_that_reaches_its_limit(self):
        self.site(ANY + "max_released = 24", [10, 20], "--partition", "iid:2")
        self.hospital("basel", [3])
        lines = self.submit(AGES, "--rounds", 3).finish()
        self.assertEqual(
            [(line["metrics"], line.get("absent")) for line in lines],
            [(33, None), (3, ["zurich"]), (3, ["zurich"])],
        )

    def test_an_approval_that_is_withdrawn_stops_a_running_job(self):
        self.site(ANY)
        run = self.submit(AGES, *ENDLESS)
        run.await_results()
        self.set_policy(REFUSE)
        self.assert_breaks(run, "policy (approved)")

    def test_min_rows_holds_for_what_client_state_has_kept(self):
        policy = self.set_policy(ANY + "min_rows = 3")
        visits = self.cluster.write("visits.csv", "day\n" + "1\n" * 12)
        ages = self.cluster.write("ages.csv", "age\n1\n2\n3\n4\n")
        data = ["--data", f"heart={ages}", "--data", f"visits={visits}", "--partition", "iid:4"]
        self.cluster.start_worker("zurich", *data, "--policy", policy)
        program = self.program("""
@tb.computation
def initialize(heart: Clients[{"age": int64[None]}]):
    return tb.federated_map(lambda p: tb.sum(p["age"]), heart)

@tb.computation
def step(state, visits: Clients[{"day": int64[None]}]):
    return state, tb.federated_sum(tb.federated_map(lambda s, v: s + len(v["day"]), state, visits))
""")
        self.assert_breaks(self.submit(program, "--subrounds", 1, "--cohort", 1), "rows of heart")

    def test_min_group_lets_only_large_groups_leave(self):
        self.site(ANY + "min_group = 2", [40, 40, SECRET])
        self.assert_refused(self.submit(AGES), "policy (min_group)")
        source = """
@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    return tb.analytics.group_by(heart, by="age", keys=[40, 987654321], min_count=%d, suppress="%s")
"""
        for allowed in [(1, "site"), (2, "merged")]:
            self.assert_refused(self.submit(self.program(source % allowed)), "policy (min_group)")
        self.assertEqual(
            self.submit(self.program(source % (2, "site"))).finish()[0]["count"], [2, 0]
        )

    def test_min_rows_of_the_dataset(self):
        self.site(ANY + "min_rows = 3")
        self.assert_refused(self.submit(AGES), "policy (min_rows)", "zurich")

    def test_min_rows_of_a_subround(self):
        self.site(ANY + "min_rows = 3", [1, 2, 3, 4], "--partition", "iid:4")
        self.assert_breaks(self.submit(AGES), "policy (min_rows)")
        self.assert_breaks(self.submit(AGES, "--subrounds", 1, "--cohort", 1), "policy (min_rows)")
        self.assertEqual(self.submit(AGES, "--subrounds", 1).finish()[0]["metrics"], 10)

    def test_max_seconds(self):
        self.site(ANY + "max_seconds = 0.5", [-1])
        self.assert_breaks(self.submit(AGES), "policy (max_seconds)")

    def test_max_memory(self):
        self.site(ANY + 'max_memory = "1 MB"')
        run = self.submit(self.at_clients("age = tb.sort(tb.arange(tb.sum(age)))"))
        self.assert_breaks(run, "max_memory")
        self.assertNotIn("GB", run.log)

    def test_max_released_counts_over_a_restart(self):
        policy = ANY + "max_released = 36"
        site = self.site(policy)
        run = self.submit(AGES, "--rounds", 2)
        run.finish()
        site.kill()
        self.site(policy)
        more = self.submit(AGES, "--rounds", 5, "--resume", "--job", run.await_text("trib: job "))
        self.assert_breaks(more, "policy (max_released)")
        self.assertEqual([line["round"] for line in more.results], [3])

    def test_a_result_for_each_client_needs_leave(self):
        self.site(ANY)
        program = self.at_clients("pass", result="each")
        self.assert_refused(self.submit(program), "policy (per_client_results)")
        self.set_policy(ANY + "per_client_results = true")
        self.assertEqual(self.submit(program).finish(), [[2]])

    def test_client_state_is_no_such_result(self):
        self.training_site("zurich", "--policy", self.set_policy(ANY))
        last = self.submit(personal.PROGRAM, "--rounds", 3).finish()[-1]
        self.assertEqual(last["state_sha256"], self.simulated_hash("--rounds", 3))

    def test_print_stays(self):
        site = self.site(ANY)
        self.assert_kept(self.submit(self.at_clients("print(age[0])")), site)

    def test_the_text_of_an_assertion_stays(self):
        site = self.site(ANY)
        run = self.submit(self.at_clients('assert age[0] < 0, f"{age[0]}"'))
        self.assert_kept(run, site)
        self.assert_fails(run, "program.py:5:", "zurich")

    def test_the_text_of_an_error_stays(self):
        site = self.site(ANY)
        self.assert_kept(self.submit(self.at_clients("age = age * age[age[0]]")), site)

    def test_a_cell_that_cannot_be_read_stays(self):
        site = self.site(ANY, [f"{SECRET}x"])
        run = self.submit(AGES)
        self.assert_kept(run, site)
        self.assert_refused(run, "cannot read its data")

    def test_the_name_of_a_client_stays(self):
        site = self.site(ANY, [SECRET], "--partition", "column:age")
        self.assert_kept(self.submit(self.at_clients("assert age[0] < 0")), site)
        for file in self.cluster.state.rglob("*.sqlite*"):
            self.assertNotIn(str(SECRET).encode(), file.read_bytes())

    def test_diagnostics_are_refused(self):
        self.site(ANY)
        for flag in ["--profile", "--check-numerics"]:
            self.assert_refused(self.submit(AGES, flag), flag)

    def test_a_mistake_in_a_policy_is_named_and_lets_nothing_run(self):
        for text, message in [
            ("min_row = 3", "min_rows"),
            ("approved = ['abc']", "a list of digests"),
            ("max_memory = 'lots'", "a size"),
            ("min_rows = 2\nMIN-ROWS = 3", "given twice"),
            ("approved = [", "policy.toml:1"),
        ]:
            worker = self.cluster.start_worker("basel", "--policy", self.set_policy(text))
            self.assert_refused(worker, message)
        self.site(ANY)
        self.set_policy(ANY + "min_row = 3")
        self.assert_refused(self.submit(AGES), "cannot read its policy")
