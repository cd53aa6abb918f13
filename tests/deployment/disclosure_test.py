"""How a site counts the rows behind a release. library_disclosure_test.py covers each function."""

from fixture import Deployment

HEADER = """from tributary import analytics, string
@tb.computation
def main(visits: Clients[{"ward": string[None], "days": int64[None]}]):
    each = lambda f: tb.federated_map(f, visits)
"""
TOTAL = 'tb.federated_sum(each(lambda v: tb.sum(v["days"])))'
WARDS = 'analytics.group_by(visits, "ward")["count"]'


class Disclosure(Deployment):
    def site(self, rows, settings="", rules=""):
        """Each row has a patient, a ward and a number of days."""
        self.cluster.start_server()
        lines = ["patient,ward,days", *[",".join(map(str, row)) for row in rows]]
        self.cluster.write("visits.csv", "\n".join(lines))
        data = self.cluster.write("visits.toml", f"[visits]\nfiles = 'visits.csv'\n{settings}")
        self.worker = self.cluster.start_worker(
            "east", "--data", data, "--policy", self.rule(rules)
        )

    def rule(self, rules):
        return self.cluster.write("policy.toml", f'approved = "*"\n{rules}')

    def compute(self, result, *flags):
        program = self.program(f"{HEADER}    return {result}\n")
        return self.ask("run", program, *flags)

    def test_a_hand_written_sum_needs_enough_rows(self):
        self.site([(i, "a", i) for i in range(4)])
        self.assert_refused(self.compute(TOTAL), "(min_cell)", "fewer than 5 rows", "program.py:7")
        self.rule("min_cell = 4")
        self.assertEqual(self.compute(TOTAL).finish(), [6])

    def test_a_picked_value_needs_row_level(self):
        self.site([(i, "a", i) for i in range(9)])
        largest = 'tb.federated_sum(each(lambda v: tb.max(v["days"])))'
        self.assert_refused(self.compute(largest), "(row_level)", "`days` of a SINGLE ROW", "help:")
        self.rule("row_level = true")
        self.assertEqual(self.compute(largest).finish(), [8])

    def test_small_clients_count_together_only_if_they_are_added_up(self):
        self.site([(f"id{7001 + i}", "a", i) for i in range(12)], "partition = 'column:patient'")
        mean = 'analytics.mean(each(lambda v: v["days"]))'
        self.assertEqual(self.compute(mean, "--subrounds", 2).finish(), [5.5])
        for run in [
            self.compute(mean, "--subrounds", 3),
            self.compute(TOTAL.replace("federated_sum", "federated_max"), "--subrounds", 1),
        ]:
            self.assert_refused(run, "(min_cell)")
        run = self.compute(WARDS, "--subrounds", 1)
        self.assert_refused(run, "(min_cell)", "a group")
        self.assertNotIn("id70", run.log + self.cluster.server.log)

    def test_a_cell_of_many_rows_needs_enough_units(self):
        rows = [(i, "a", 1) for i in range(30)] + [(99, "b", 1)] * 8
        self.site(rows, "unit = 'patient'")
        self.assert_refused(self.compute(WARDS), "fewer than 5 units", "16 rows are enough")
        large = WARDS.replace('"ward"', '"ward", min_count=16, suppress="site"')
        self.assertEqual(self.compute(large).finish(), [[30]])
        self.assertEqual(self.compute(TOTAL).finish(), [38])

    def test_under_a_budget_no_refusal_depends_on_the_rows(self):
        self.site([(1, "a", 3)], rules="epsilon = 5")
        count = 'tb.privacy.count(each(lambda v: v["days"]), noise=5)'
        self.assertEqual(len(self.compute(count).finish()), 1)
        probe = 'tb.ops.cells(each(lambda v: v["days"]), lambda x: (x, int64(9)), "values", False)'
        self.compute(f"tb.privacy.count({probe}, noise=5)").finish()
