"""The statistics of a study, against SciPy and statsmodels on the pooled rows."""

import csv
import warnings
from xml.etree import ElementTree

import numpy as np
import statsmodels.api as sm
from fixture import Library, floats
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

SIZE = 240
CUTS = [0, 1, 60, 170]  # One client has no rows, and one has a single row.
GRADES = ["I", "II", "III"]
PROGRAM = """
@tb.computation
def main(d: Clients[{%s}]):
    grade = analytics.factor(d["grade"], ["I", "II", "III"])
    arm = analytics.factor(d["arm"], {0: "placebo", 1: "drug"})
    x, time, event = {"age": d["age"], "grade": grade}, d["time"], d["event"]
    return %s
"""


class Study(Library):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore"))
        draw = self.random
        grade, age = draw.integers(0, 3, SIZE), draw.normal(60, 10, SIZE)
        grade[:60] %= 2  # The first clients lack a level.
        risk = (age - 60) / 20 + grade / 3
        self.rows = {
            "age": np.where(np.arange(SIZE) % 19 == 3, np.nan, age),
            "grade": np.where(np.arange(SIZE) % 31 == 5, "", np.array(GRADES)[grade]),
            "arm": draw.integers(0, 2, SIZE).astype(float),
            "time": np.ceil(draw.exponential(12 / np.exp(risk))),
            "event": (draw.random(SIZE) < 0.7).astype(float),
            "ill": (draw.logistic(risk - 1.5) > 0).astype(float),
            "visits": draw.poisson(np.exp(1 + risk / 2)).astype(float),
            "cost": draw.gamma(4, np.exp(8 + risk / 4)),
            "weight": draw.integers(1, 4, SIZE).astype(float),
            "score": np.round(draw.random(SIZE), 2),
        }

    def words(self, expression, *flags):
        types = [f"'{k}': {'string' if k == 'grade' else 'float64'}[None]" for k in self.rows]
        parts = zip(*[np.split(x, CUTS) for x in self.rows.values()], strict=True)
        clients = [dict(zip(self.rows, part, strict=True)) for part in parts]
        return self.command(PROGRAM % (", ".join(types), expression), *flags, d=clients)

    def compute(self, expression, *flags):
        return self.lines(*self.words(expression, *flags))[0]

    def complete(self):
        """Returns the design without an intercept, and the other columns of its rows."""
        kept = ~np.isnan(self.rows["age"]) & (self.rows["grade"] != "")
        rows = {name: x[kept] for name, x in self.rows.items()}
        flags = [rows["grade"] == level for level in GRADES[1:]]
        return np.column_stack([rows["age"], *flags]), rows

    def assert_fit(self, found, fit, tolerance=1e-7):
        self.assert_close(found["coefficients"], fit.params, tolerance)
        self.assert_close(found["standard_errors"], fit.bse, tolerance)
        self.assert_close(found["p_values"], fit.pvalues, 100 * tolerance)


class Distributions(Library):
    def test_each_function_agrees_with_scipy_into_its_far_tails(self):
        points = np.array([-np.inf, -30, -3, -1e-3, 0, 0.5, 2, 9, 35, 400, np.inf, np.nan])
        shares = np.array([-1, 0, 1e-30, 1e-5, 0.2, 0.5, 0.975, 1 - 1e-9, 1])
        freedom = np.array([[0.5], [1], [3.5], [40], [1e3], [1e6], [1e9], [-1]])
        for name, peer in [("normal", stats.norm), ("t", stats.t), ("chi2", stats.chi2)]:
            df = [] if name == "normal" else [freedom[: 8 if name == "t" else 6]]
            calls = [
                f"tb.stats.{name}_{f}({x}{', df' * len(df)})"
                for f, x in [("cdf", "x"), ("sf", "x"), ("ppf", "p")]
            ]
            source = f"""
@tb.computation
def main(x: float64[None], p: float64[None], df: float64[None, 1]):
    return {", ".join(calls)}
"""
            found = self.last(source, x=points, p=shares, df=df[0] if df else freedom)
            expected = peer.cdf(points, *df), peer.sf(points, *df), peer.ppf(shares, *df)
            for actual, wanted in zip(found, expected, strict=True):
                np.testing.assert_allclose(floats(actual), wanted, rtol=1e-8, atol=1e-300)


class Factors(Study):
    def test_an_unknown_level_fails(self):
        self.rows["grade"][100] = "ii"
        self.assert_stops(self.words("analytics.cox(x, time, event)"), "'ii' is none of", status=1)

    def test_text_and_plain_groups_are_refused_with_the_remedy(self):
        for call in ["glm(d['grade'], time, 'poisson')", "t_test(time, d['arm'])"]:
            self.assert_stops(self.words("analytics." + call), "analytics.factor")

    def test_an_indicator_keeps_a_missing_value_missing(self):
        ways = [
            "analytics.indicator(lambda age: age > 60, d['age'])",
            "tb.federated_map(lambda age: analytics.indicator(age > 60, age), d['age'])",
        ]
        known = self.rows["age"][~np.isnan(self.rows["age"])]
        for way in ways:
            self.assert_close(self.compute(f"analytics.mean({way})"), np.mean(known > 60))

    def test_levels_with_one_name_are_joined(self):
        joined = "analytics.factor(d['grade'], {'I': 'low', 'II': 'high', 'III': 'high'})"
        found = self.compute(f"analytics.t_test(time, {joined})")
        self.assertEqual(found["rows"][1], np.isin(self.rows["grade"], GRADES[1:]).sum())

    def test_a_factor_may_be_made_at_the_clients(self):
        made = (
            "tb.federated_map(lambda g: {'g': analytics.factor(g, ['II', 'I', 'III'])}, d['grade'])"
        )
        found = self.compute(f"analytics.linear_regression({made}, time)")
        self.assertEqual(found["terms"], ["intercept", "g[I]", "g[III]"])
        self.assertEqual(found["missing"], np.sum(self.rows["grade"] == ""))


class Models(Study):
    def test_each_family_and_link(self):
        design, rows = self.complete()
        families, links = sm.families, sm.families.links
        for y, options, family in [
            ("cost", "'gaussian'", families.Gaussian()),
            ("cost", "'gaussian', link='log'", families.Gaussian(links.Log())),
            ("ill", "'binomial'", families.Binomial()),
            ("ill", "'binomial', link='probit'", families.Binomial(links.Probit())),
            ("ill", "'binomial', link='cloglog'", families.Binomial(links.CLogLog())),
            ("visits", "'poisson'", families.Poisson()),
            ("visits", "'poisson', link='sqrt'", families.Poisson(links.Sqrt())),
            ("cost", "'gamma'", families.Gamma()),
            ("cost", "'gamma', link='log', secure_bound=1e6", families.Gamma(links.Log())),
        ]:
            with self.subTest(options):
                found = self.compute(f"analytics.glm(x, d['{y}'], {options})")
                model = sm.GLM(rows[y], sm.add_constant(design), family)
                fit = model.fit(tol=1e-14, tol_criterion="params", use_t=y == "cost")
                self.assert_fit(found, fit, 1e-6)
                self.assert_close(found["deviance"], fit.deviance)
                if y != "cost":
                    self.assert_close(found["log_likelihood"], fit.llf)

    def test_offsets_weights_robust_errors_and_predictions(self):
        design, rows = self.complete()
        offset = "offset=tb.federated_map(tb.log, time)"
        fit = (
            f"analytics.glm(x, d['visits'], 'poisson', {offset}, weights=d['weight'], robust=True)"
        )
        found, mean = self.compute(
            f"(lambda fit: (fit, analytics.mean(analytics.predict(fit, x, {offset}))))({fit})"
        )
        model = sm.GLM(
            rows["visits"],
            sm.add_constant(design),
            sm.families.Poisson(),
            offset=np.log(rows["time"]),
            var_weights=rows["weight"],
        )
        fit = model.fit(tol=1e-14, cov_type="HC0")
        self.assert_fit(found, fit)
        self.assertEqual(found["terms"], ["intercept", "age", "grade[II]", "grade[III]"])
        self.assert_close(found["ratio_upper"], np.exp(fit.conf_int()[:, 1]), 1e-7)
        self.assert_close(mean, fit.fittedvalues.mean(), 1e-7)

    def test_a_prediction_matches_its_columns_by_name(self):
        for fit, predict in [
            ("glm(x, event, 'binomial')", "predict"),
            ("boosted_trees(x, event, 'binary', trees=2)", "predict_trees"),
        ]:
            call = f"analytics.mean(analytics.{predict}(analytics.{fit}, %s))"
            same, swapped = self.compute(
                f"{call % 'x'}, {call % 'dict(grade=grade, age=x[AGE])'}".replace("AGE", "'age'")
            )
            self.assertEqual(same, swapped)
            words = self.words(call % "dict(grade=grade, years=time)")
            self.assert_stops(words, "lacks the model's term 'age'", status=1)
        call = (
            "analytics.mean(analytics.predict(analytics.glm(x, event, 'poisson', d['score']), x))"
        )
        self.assert_stops(self.words(call), "has an offset", status=1)

    def test_a_model_without_an_intercept_finds_a_start(self):
        found = self.compute("analytics.glm(d['weight'], d['cost'], 'gamma', intercept=False)")
        fit = sm.GLM(self.rows["cost"], self.rows["weight"], sm.families.Gamma()).fit(tol=1e-14)
        self.assert_close(found["coefficients"], fit.params, 1e-7)

    def test_each_client_may_show_its_rows(self):
        found = self.compute("analytics.glm(x, d['ill'], 'binomial', by_client=True)")
        is_used = ~np.isnan(self.rows["age"]) & (self.rows["grade"] != "")
        self.assertEqual(found["by_client"]["rows"], [x.sum() for x in np.split(is_used, CUTS)])
        self.assertEqual((found["rows"], found["missing"]), (is_used.sum(), (~is_used).sum()))

    def test_a_term_that_runs_to_infinity_is_named(self):
        for name in ["event", "visits"]:
            self.rows[name][self.rows["grade"] == "III"] = 0
        for call in [
            "cox(x, time, event)",
            "cox(x, time, event, strata='site')",
            "glm(x, d['visits'], 'poisson')",
            "glm(x, event, 'binomial')",
            "glm(x, event, 'binomial', link='probit')",
        ]:
            with self.subTest(call):
                words = self.words("analytics." + call)
                self.assert_stops(words, "no best fit exists", "'grade[III]'", status=1)

    def test_outcomes_that_a_family_cannot_have_fail(self):
        for family, text in [("binomial", "0 or 1"), ("gamma", "above 0")]:
            words = self.words(f"analytics.glm(x, d['visits'], '{family}')")
            self.assert_stops(words, text, status=1)


class Survival(Study):
    def test_cox_in_each_form(self):
        design, rows = self.complete()
        is_used = ~np.isnan(self.rows["age"]) & (self.rows["grade"] != "")
        sites = np.searchsorted(CUTS, np.arange(SIZE), side="right")[is_used]
        time, event = rows["time"], rows["event"]
        rounded, in_time = np.minimum(np.ceil(time / 5), 4), event * (time <= 20)
        for options, peer in [
            ("", {}),
            ("ties='breslow'", {"ties": "breslow"}),
            ("strata=arm", {"strata": rows["arm"]}),
            ("strata='site'", {"strata": sites}),
            ("strata='site', secure_bound=200", {"strata": sites}),
            ("times=[5, 10, 15, 20]", {"endog": rounded, "status": in_time}),
            ("times=[5, 10, 15, 20], secure_bound=200", {"endog": rounded, "status": in_time}),
        ]:
            with self.subTest(options):
                found = self.compute(f"analytics.cox(x, time, event, {options})")
                given = {"endog": time, "exog": design, "status": event, "ties": "efron", **peer}
                fit = sm.PHReg(**given).fit()
                self.assert_fit(found, fit)
                self.assert_close(found["log_likelihood"], fit.llf)
                gain = fit.llf - fit.model.loglike(np.zeros(3))
                self.assert_close(found["likelihood_ratio"]["statistic"], 2 * gain)

    def test_rounding_does_not_break_ties(self):
        calls = [
            "cox(x, time, event)",
            "cox(x, time, event, strata='site')",
            "cox(x, time, event, times=[0.3, 0.9])",
        ]
        call = ", ".join(f"analytics.{each}['coefficients']" for each in calls)
        self.rows["time"] /= 10
        expected, entry = self.compute(call), self.random.uniform(40, 80, SIZE)
        self.rows["time"] = (entry + self.rows["time"]) - entry
        self.assert_close(self.compute(call), expected)

    def test_a_predictor_that_the_strata_decide_is_named(self):
        words = self.words("analytics.cox({'age': d['age'], 'arm': arm}, time, event, strata=arm)")
        self.assert_stops(words, "does not vary", "'arm[drug]'", status=1)

    def test_curves_by_group_and_their_test(self):
        curves, test = self.compute(
            "analytics.kaplan_meier(time, event, by=grade), analytics.log_rank(time, event, grade)"
        )
        time, event, grade = [self.rows[name] for name in ("time", "event", "grade")]
        self.assertEqual(curves["groups"], GRADES)
        for i, level in enumerate(GRADES):
            peer = sm.SurvfuncRight(time[grade == level], event[grade == level])
            at = np.searchsorted(curves["times"], peer.surv_times[:-1])
            survival, errors = peer.surv_prob[:-1], peer.surv_prob_se[:-1]
            self.assert_close(floats(curves["survival"][i])[at], survival)
            lower = survival * np.exp(-stats.norm.ppf(0.975) * errors / survival)
            self.assert_close(floats(curves["lower"][i])[at], lower)
            self.assertEqual(curves["median"][i], peer.quantile(0.5))
        known = grade != ""
        statistic, p_value = sm.duration.survdiff(time[known], event[known], grade[known])
        self.assert_close([test["statistic"], test["df"], test["p_value"]], [statistic, 2, p_value])

    def test_a_median_lies_in_the_middle_of_a_stretch_at_a_half(self):
        self.rows["time"], self.rows["event"] = np.arange(SIZE) % 4 + 1.0, np.ones(SIZE)
        self.assertEqual(self.compute("analytics.kaplan_meier(time, event)")["median"], 2.5)
        self.rows["event"] = (self.rows["time"] == 1).astype(float)
        self.assertEqual(self.compute("analytics.kaplan_meier(time, event)")["median"], "NaN")


class Comparisons(Study):
    def by(self, name, group="arm", levels=(0, 1)):
        x = self.rows[name]
        return [x[(self.rows[group] == level) & ~np.isnan(x)] for level in levels]

    def test_welch_and_pearson(self):
        welch, pearson = self.compute(
            "analytics.t_test(d['age'], arm), analytics.chi_squared(grade, arm, secure_bound=9)"
        )
        peer = stats.ttest_ind(*self.by("age"), equal_var=False)
        found = [welch[key] for key in ("statistic", "df", "p_value", "lower", "upper")]
        self.assert_close(
            found, [peer.statistic, peer.df, peer.pvalue, *peer.confidence_interval()]
        )
        counts = [[len(x) for x in self.by("time", "grade", GRADES)]]
        self.assertEqual(np.sum(pearson["counts"], axis=1).tolist(), counts[0])
        peer = stats.chi2_contingency(pearson["counts"], correction=False)
        self.assert_close([pearson["statistic"], pearson["p_value"]], [peer.statistic, peer.pvalue])

    def test_table_one(self):
        found = self.compute(
            "analytics.table_one(d, by=grade, continuous=['age'], skewed=['time'], "
            "categorical={'arm': [0, 1]})"
        )
        self.assertEqual(found["groups"], ["all", *GRADES])
        age, time, arm = found["variables"].values()
        ages, times, arms = [self.by(name, "grade", GRADES) for name in ("age", "time", "arm")]
        self.assert_close(age["std"], [np.std(x, ddof=1) for x in [np.concatenate(ages), *ages]])
        self.assertEqual(
            age["missing"][1:], [len(t) - len(a) for t, a in zip(times, ages, strict=True)]
        )
        self.assert_close(age["p_value"], anova_oneway(ages, use_var="unequal").pvalue)
        pairs = [(0, 1), (0, 2), (1, 2)]

        def smd(groups, ddof):
            means, spreads = [x.mean() for x in groups], [x.var(ddof=ddof) for x in groups]
            gaps = [
                abs(means[i] - means[j]) / np.sqrt((spreads[i] + spreads[j]) / 2) for i, j in pairs
            ]
            return np.mean(gaps)

        self.assert_close([age["smd"], arm["smd"]], [smd(ages, 1), smd(arms, 0)])
        quartiles = [np.quantile(x, [0.25, 0.5, 0.75]) for x in [np.concatenate(times), *times]]
        keys = ("lower_quartile", "median", "upper_quartile")
        self.assert_close([time[key] for key in keys], np.transpose(quartiles))
        self.assert_close(time["p_value"], stats.kruskal(*times).pvalue)
        self.assert_close(arm["percent"][1][1:], [100 * x.mean() for x in arms])

    def test_a_secure_table_ranks_by_quarters(self):
        options = "skewed='time', grids={'time': tb.arange(200)}, secure_bound=200"
        call = f"analytics.table_one(d, %s {options})"
        time = self.compute(call % "by=arm,")["variables"]["time"]
        cuts = np.quantile(self.rows["time"], [0.25, 0.5, 0.75], method="inverted_cdf")
        self.assertEqual(time["median"][0], cuts[1])
        quarters = [np.searchsorted(cuts, x) for x in self.by("time")]
        self.assert_close(time["p_value"], stats.kruskal(*quarters).pvalue)
        self.assertEqual(self.compute(call % "")["variables"]["time"]["median"], [cuts[1]])

    def test_roc_and_calibration(self):
        score, ill = self.rows["score"], self.rows["ill"]
        roc, coarse, calibration = self.compute(
            "analytics.roc(d['score'], d['ill']), analytics.auc(d['score'], d['ill'], [0.3, 0.6]), "
            "analytics.calibration(d['score'], d['ill'], 4)"
        )

        def wins(x):
            return (np.sign(x[ill == 1][:, None] - x[ill == 0]) + 1) / 2

        self.assert_close(coarse, wins(np.searchsorted([0.3, 0.6], score, side="right")).mean())
        pairs = wins(score)
        variance = sum(pairs.mean(axis).var(ddof=1) / pairs.shape[1 - axis] for axis in (0, 1))
        upper = pairs.mean() + stats.norm.ppf(0.975) * np.sqrt(variance)
        self.assert_close([roc["auc"], roc["upper"]], [pairs.mean(), upper])
        places = np.searchsorted([0.25, 0.5, 0.75], score)
        self.assert_close(calibration["observed"], [ill[places == i].mean() for i in range(4)])
        self.assert_close(calibration["brier"], np.mean((score - ill) ** 2))


class Report(Study):
    RESULT = """{
        "one": analytics.table_one(d, arm, "age", "time", {"=grade": grade}),
        "curves": analytics.kaplan_meier(time, event, by=arm),
        "cox": analytics.cox({"<age>": d["age"]}, time, event),
        "sure": analytics.linear_regression(
            time, tb.federated_map(lambda t, a: t + a / 1e6, time, d["age"])
        ),
        "test": analytics.log_rank(time, event, arm),
        "roc": analytics.roc(d["score"], d["ill"]),
        "calibration": analytics.calibration(d["score"], d["ill"]),
        "ages": analytics.histogram(d["age"]),
        "many": analytics.group_by(d, "cost", "age"),
    }"""

    def export(self, part, ending):
        self.trib("report", "run", "--metric", part, "-o", part + ending)
        return (self.folder / (part + ending)).read_text()

    def test_it_draws_and_exports_each_part(self):
        result = self.compute(self.RESULT, "--out", "run")
        page = (self.folder / "run/report.html").read_text()
        self.assertEqual(page.count("<svg"), 6)
        self.assertEqual(result["sure"]["p_values"][1], 0)
        for text in ["&lt; 1e-300", "&lt;age&gt;", "age, mean (SD)", "hazard ratio"]:
            self.assertIn(text, page)
        for part in ["cox", "roc", "calibration", "ages"]:
            ElementTree.fromstring(self.export(part, ".svg"))

        texts = list(ElementTree.fromstring(self.export("curves", ".svg")).itertext())
        ticks = texts[texts.index("1") + 1 : texts.index("time")]
        at_risk = texts[texts.index("Number at risk") + 1 : texts.index("placebo")]
        time = self.rows["time"][self.rows["arm"] == 0]
        self.assertEqual(at_risk, [str(np.sum(time >= float(tick))) for tick in ticks])

        def table(part):
            return list(csv.DictReader(self.export(part, ".csv").splitlines()))

        self.assertEqual(len(table("many")), SIZE)
        self.assertEqual(len(table("curves")), 2 * len(result["curves"]["times"]))
        self.assertEqual(float(table("cox")[0]["ratios"]), result["cox"]["ratios"][0])
        self.assertEqual(float(table("test")[0]["p_value"]), result["test"]["p_value"])
        self.assertIn("'=grade", [row["variable"] for row in table("one")])
        self.assert_stops(["report", "run", "-o", "x.svg"], "--metric", "curves, cox")
        self.assert_stops(["report", "run", "--metric", "roc", "-o", "cox.csv"], "cox.csv")
