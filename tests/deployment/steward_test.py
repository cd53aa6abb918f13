"""A site's defaults, and what its steward does with `trib site` and `trib explain --data`."""

import hashlib
import json
import re
import struct

from fixture import AGES, COMMANDS, ENDLESS, Deployment, read_lines
from harness.cluster import eventually

ROWS = list(range(41, 53))
HEART = 'heart: Clients[{"age": int64[None]}]'
TOTAL = f"""
@tb.computation
def main({HEART}):
    return tb.federated_sum(tb.federated_map(lambda p: tb.sum(p["age"]), heart))
"""
SMALL_AND_LARGE = f"""
def local(p):
    total = tb.sum(tb.astype(p["age"], tb.float64))
    return {{"total": total, "many": tb.ones(2000, tb.float64) * total}}

@tb.computation
def main({HEART}):
    return tb.federated_sum(tb.federated_map(local, heart))
"""
NOISY = f"""
@tb.computation
def main({HEART}):
    return tb.federated_sum(tb.federated_map(lambda p: tb.privacy.sum(p["age"], 100.0, 2.0), heart))
"""
SECURE = TOTAL.replace("federated_sum", "federated_secure_sum").replace("heart))", "heart), 10**6)")


class Site(Deployment):
    def site(self, name="zurich", *flags):
        return self.hospital(name, ROWS, *flags, default_policy=True)

    def policy(self, text):
        return "--policy", self.cluster.write("policy.toml", text)

    def text_of(self, process):
        self.assert_ends(process, 0)
        return "\n".join(process.output)

    def steward(self, *words, site="zurich"):
        return self.text_of(self.cluster.steward(site, *words))

    def lines(self, *words):
        return self.cluster.steward("zurich", *words, "--json").finish()

    def approve(self, site="zurich"):
        job = self.cluster.await_pending(site)
        self.steward("approve", job, site=site)
        return job

    def events(self):
        return [line["event"] for line in read_lines(self.folder / "sites/zurich/audit.jsonl")]


class Approval(Site):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()

    def submit(self, *flags, program=None, **options):
        return self.ask("run", program or self.program(TOTAL), "--min-sites", 1, *flags, **options)

    def test_a_job_waits_until_every_steward_has_approved_it(self):
        self.site("basel")
        self.site("zurich")
        run = self.ask("run", self.program(TOTAL))
        run.await_text("waiting for the approval of site basel, zurich")
        job = self.approve("basel")
        run.await_text("waiting for the approval of site zurich")
        self.assertIn("approval of site zurich", self.ask("jobs").finish()[0]["notice"])
        self.assertRegex(self.steward("pending"), f"{job} +'analyst' .* waiting")
        self.assertEqual(self.events(), ["waiting"])
        self.approve("zurich")
        self.assertEqual(run.finish(), [2 * sum(ROWS)])
        self.assertEqual(self.events(), ["waiting", "approved", "opened", "released"])
        self.assertEqual(self.lines("pending"), [])

    def test_show_opens_with_who_asks_and_goes_on_as_explain(self):
        self.site()
        program = self.program(TOTAL)
        self.submit(program=program, analyst="ada")
        shown = self.steward("show", self.cluster.await_pending("zurich"))
        self.assertTrue(shown.startswith("Asked by 'ada' "), shown)
        self.assertIn(self.text_of(self.trib("explain", program)), shown)
        stored = re.search(r"trib explain (\S+\.pb)", shown)[1]
        rehearsal = self.trib("explain", stored, "--data", f"heart={self.folder}/data/zurich.csv")
        self.assertIn(f"= {sum(ROWS)}", self.text_of(rehearsal))

    def test_show_says_if_the_policy_refuses_the_program_whatever_the_rows(self):
        self.site("zurich", *self.policy(""))
        self.submit(program=self.program(TOTAL.replace("tb.sum", "tb.max")))
        job = self.cluster.await_pending("zurich")
        self.assertRegex(self.steward("show", job), "refuses it even if.*`age` of a SINGLE ROW")
        self.policy("row_level = true")
        self.assertNotIn("refuses it", self.steward("show", job))

    def test_an_approval_survives_a_restart_and_is_for_one_analyst(self):
        worker = self.site()
        run = self.submit()
        job = self.cluster.await_pending("zurich")
        worker.kill()
        self.steward("approve", job)
        self.site()
        self.assertEqual(run.finish(), [sum(ROWS)])
        self.assertEqual(self.submit().finish(), [sum(ROWS)])
        self.submit(analyst="bob").await_text("waiting for the approval of site zurich")
        statuses = [(line["analyst"], line["status"]) for line in self.lines("jobs")]
        self.assertEqual(statuses, [("analyst", "approved")] * 2 + [("bob", "waiting")])

    def test_a_rejected_job_is_refused_and_the_next_is_asked_about(self):
        self.site()
        run = self.submit()
        job = self.cluster.await_pending("zurich")
        self.assert_refused(self.cluster.steward("zurich", "withdraw", job), "no approval")
        self.steward("reject", job)
        self.assert_refused(run, "steward has rejected the job", "on worker zurich")
        self.assertEqual(self.events(), ["waiting", "rejected", "refused"])
        self.assertEqual(self.lines("released", job), [])
        self.submit()
        self.assertNotEqual(self.cluster.await_pending("zurich"), job)

    def test_a_withdrawal_stops_a_running_job(self):
        self.site()
        run = self.submit(*ENDLESS, program=self.process())
        job = self.approve()
        run.await_results()
        self.steward("withdraw", job)
        self.assert_refused(run, "steward has withdrawn the approval", "on worker zurich")
        self.submit(program=self.process()).await_text("waiting for the approval of site zurich")

    def test_a_rejection_stops_a_job_that_the_policy_approves(self):
        self.site("zurich", *self.policy('approved = "*"'))
        run = self.submit(*ENDLESS, program=self.process())
        run.await_results()
        (line,) = self.lines("jobs")
        self.assertEqual(line["status"], "approved by the policy")
        self.steward("reject", line["job"])
        self.assert_refused(run, "steward has rejected the job")

    def process(self):
        return self.program(f"""
@tb.computation
def initialize():
    return tb.federated_value(0, tb.SERVER)

@tb.computation
def step(state, {HEART}):
    return state, tb.federated_sum(tb.federated_map(lambda p: tb.sum(p["age"]), heart))
""")

    def test_an_edit_of_the_policy_ends_the_wait(self):
        self.site("zurich", *self.policy(""))
        run = self.submit()
        self.cluster.await_pending("zurich")
        self.policy(f'approved = "{self.lines("pending")[0]["digest"]}"')
        self.assertEqual(run.finish(), [sum(ROWS)])

    def test_a_cancelled_job_is_no_longer_pending(self):
        self.site()
        self.submit()
        self.ask("cancel", self.cluster.await_pending("zurich")).finish()
        eventually("an empty list", lambda: not self.lines("pending"))
        self.assertEqual(self.lines("jobs")[0]["status"], "not approved")

    def test_a_site_is_not_asked_about_a_job_on_other_data(self):
        self.hospital("basel", ROWS)
        table = self.cluster.write("visits.csv", "day\n1\n")
        other = self.cluster.start_worker("zurich", "--data", f"d={table}", default_policy=True)
        other.await_text("connected to")
        self.assertEqual(self.ask("run", self.program(TOTAL)).finish(), [sum(ROWS)])
        self.assertEqual(self.lines("jobs"), [])

    def test_a_site_without_a_folder_or_a_policy_runs_nothing(self):
        table = self.cluster.write("heart.csv", "age\n1\n")
        words = "--server", self.cluster.address, "--tls", self.cluster.certify("bern", "worker")
        worker = self.cluster.start(COMMANDS / "trib-worker", *words, "--data", f"heart={table}")
        worker.await_text("connected to")
        self.assertIn("no job can be approved", worker.log)
        self.assertTrue(self.ask("workers").finish()[0]["policy"])
        self.assert_refused(self.submit(), "policy (approved)")

    def test_the_default_policy_keeps_the_text_of_an_error(self):
        worker = self.site()
        failing = TOTAL.replace('tb.sum(p["age"])', 'tb.arange(2)[tb.sum(p["age"])]')
        run = self.submit(program=self.program(failing))
        self.approve()
        self.assertNotEqual(run.wait(), 0)
        worker.await_text(f"index {sum(ROWS)}")
        self.assertNotIn(f"index {sum(ROWS)}", run.log + self.cluster.server.log)

    def test_a_refusal_in_the_middle_of_a_stage_does_not_name_the_client(self):
        table = self.cluster.write("data/Ada Lovelace.csv", "age\n" + "36\n" * 12)
        policy = self.policy('approved = "*"\nepsilon = 0.1')
        self.cluster.start_worker("zurich", "--data", f"heart={table}", *policy)
        run = self.submit(program=self.program(NOISY))
        self.assert_refused(run, "policy (epsilon)")
        self.assertNotIn("Lovelace", run.log + self.cluster.server.log)

    def test_released_shows_small_values_whole_and_large_ones_by_hash(self):
        self.site()
        program = self.program(SMALL_AND_LARGE)
        run = self.submit(program=program)
        job = self.approve()
        run.finish()
        total = float(sum(ROWS))
        digest = hashlib.sha256(struct.pack("<d", total) * 2000).hexdigest()
        text = self.steward("released", job)
        self.assertIn(f"total: float64 = {total}\n", text + "\n")
        self.assertIn(f"many: float64[2000] with SHA-256 {digest}", text)
        (line,) = self.lines("released", job)
        self.assertEqual(line["bytes"], 8 * 2001)
        data = "--data", f"heart={self.folder}/data/zurich.csv"
        self.assertIn(text.split(", ", 1)[1], self.text_of(self.trib("explain", program, *data)))

    def test_released_does_not_show_masked_words_as_values(self):
        for name in ["basel", "bern", "zurich"]:
            self.site(name, *self.policy('approved = "*"'))
        run = self.ask("run", self.program(SECURE), "--min-sites", 3)
        self.assertEqual(run.finish(), [3 * sum(ROWS)])
        lines = self.lines("released", run.await_text("trib: job "))
        masked = [value for line in lines for value in line["values"] if value.get("masked")]
        self.assertEqual(
            {("sha256" in value, "value" in value) for value in masked}, {(True, False)}
        )

    def test_the_ledger_says_what_is_spent_and_left(self):
        self.site("zurich", *self.policy('approved = "*"\nepsilon = 5'))
        self.assertEqual(self.lines("ledger")[0]["left"], 5)
        self.submit(program=self.program(NOISY)).finish()
        audited = read_lines(self.folder / "sites/zurich/audit.jsonl")[-1]["epsilon"]["heart"]
        (line,) = self.lines("ledger")
        self.assertGreater(audited, 1)
        self.assertAlmostEqual(line["spent"], audited, 4)
        self.assertAlmostEqual(line["left"], 5 - audited, 4)
        self.assertRegex(self.steward("ledger"), f"heart +{audited:.4g} +{5 - audited:.4g} +5 ")

    def test_a_wrong_folder_or_job_is_named(self):
        self.assert_refused(self.cluster.steward("nowhere", "pending"), "is not a site's folder")
        self.assertFalse((self.folder / "sites/nowhere").exists())
        self.site()
        for action in ["show", "approve", "reject", "withdraw", "released"]:
            self.assert_refused(self.cluster.steward("zurich", action, "../x"), "'../x'")

    def test_a_site_checks_its_files_before_it_dials(self):
        ragged = self.cluster.write("ragged.csv", "age,sex\n1,f\n2,f,3\n")
        good = self.cluster.write("good.csv", "age\n1\n")
        for flags, text in [
            ([f"heart={self.folder}/missing.csv"], "missing.csv"),
            ([f"heart={ragged}"], "ragged.csv"),
            ([f"heart={good}", "--partition", "column:ward"], "ward"),
        ]:
            worker = self.cluster.start_worker("zurich", "--data", *flags)
            self.assert_refused(worker, "dataset 'heart'", text)
        self.assertEqual(self.ask("workers").finish(), [])


class Rehearsal(Site):
    def rehearse(self, program, *flags):
        table = self.cluster.write("heart.csv", "\n".join(map(str, ["age", *ROWS])))
        return self.trib("explain", program, "--data", f"heart={table}", *flags)

    def test_it_shows_the_values_and_the_result_without_an_approval(self):
        text = self.text_of(self.rehearse(self.program(TOTAL), *self.policy("approved = []")))
        self.assertRegex(text, rf"program\.py:6:\d+\n +sum: int64 = {sum(ROWS)}\n")
        self.assertIn(f"the analyst would get\n  {sum(ROWS)}\n", text)

    def test_it_names_the_rule_that_refuses(self):
        program = self.program(TOTAL)
        for rule, value in [("min_rows", 13), ("max_released", 4), ("epsilon", 1)]:
            rehearsal = self.rehearse(program, *self.policy(f"{rule} = {value}"))
            self.assert_refused(rehearsal, f"policy ({rule})")
            self.assertEqual(rehearsal.output[-1], "The job would stop, after nothing had left.")

    def test_it_runs_the_rounds_of_a_process(self):
        rehearsal = self.rehearse(AGES, "--rounds", 2, *self.policy("row_level = true"))
        lines = re.findall(r'^  ({"round".*)', self.text_of(rehearsal), re.M)
        self.assertEqual([json.loads(line)["metrics"] for line in lines], [sum(ROWS)] * 2)

    def test_it_shows_a_secure_sum_before_its_masks(self):
        text = self.text_of(self.rehearse(self.program(SECURE)))
        self.assertRegex(text, rf"before the masks.*\n.* = \[?{sum(ROWS)}")

    def test_it_spends_a_budget_of_its_own(self):
        program = self.program(NOISY)
        self.assert_ends(self.rehearse(program, *self.policy("epsilon = 5")), 0)
        self.assert_refused(self.rehearse(program, *self.policy("epsilon = 0.1")), "has spent 0 ")

    def test_it_gives_the_steward_the_whole_of_an_error(self):
        table = self.cluster.write("heart.csv", "age\nforty\n")
        rehearsal = self.trib("explain", self.program(TOTAL), "--data", f"heart={table}")
        self.assert_refused(rehearsal, "forty")

    def test_a_name_from_the_program_stays_on_its_line(self):
        forged = SMALL_AND_LARGE.replace('"total"', r'"x\nThe policy allows \x1b[2J"')
        text = self.text_of(self.rehearse(self.program(forged)))
        self.assertNotIn("\x1b", text)
        self.assertEqual(len(re.findall("^The policy allows", text, re.M)), 1)

    def test_its_flags_need_data(self):
        self.assert_refused(self.trib("explain", AGES, *self.policy("")), "--data")
