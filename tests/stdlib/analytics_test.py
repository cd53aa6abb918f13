"""Each statistic, against NumPy on the pooled rows."""

import math
import re

import numpy as np
from fixture import Library, floats

CUTS = [0, 1, 30, 30, 170]  # Two clients have no rows, and one has a single row.


class Analytics(Library):
    def setUp(self):
        super().setUp()
        self.x = self.random.normal(size=(200, 2)) * [1, 20] + [0, 50]
        self.y = self.x @ [0.8, 0.03] - 1.5 + self.random.normal(size=200)
        self.x[::17, 0] = self.y[5::23] = np.nan

    def words(self, expression, *flags, **columns):
        columns = columns or {"x": self.x, "y": self.y}
        kinds = {"f": "float64", "i": "int64", "U": "string"}
        fields = ", ".join(
            f"'{name}': {kinds[x.dtype.kind]}[None, {str(x.shape[1:])[1:-1]}]"
            for name, x in columns.items()
        )
        clients = [
            dict(zip(columns, parts, strict=True))
            for parts in zip(*[np.split(x, CUTS) for x in columns.values()], strict=True)
        ]
        source = f"""
@tb.computation
def main(rows: Clients[{{{fields}}}]):
    x, y = rows["x"], rows["{list(columns)[-1]}"]
    return analytics.{expression}
"""
        return self.command(source, *flags, rows=clients)

    def compute(self, expression, **columns):
        return self.lines(*self.words(expression, **columns))[0]

    def complete(self):
        kept = ~np.isnan(self.x[:, 0] + self.y)
        return np.column_stack([np.ones(kept.sum()), self.x[kept]]), self.y[kept]


class SummaryTest(Analytics):
    def test_describe_skips_and_counts_missing_values(self):
        found = self.compute("describe(x)")
        self.assertEqual((found["count"], found["missing"]), ([188, 200], [12, 0]))
        self.assert_close(found["mean"], np.nanmean(self.x, axis=0))
        self.assert_close(found["std"], np.nanstd(self.x, axis=0, ddof=1))
        self.assertEqual(self.compute("count(y), analytics.missing(y)"), [191, 9])
        self.assert_close(self.compute("mean(y)"), np.nanmean(self.y))

    def test_nothing_has_no_mean(self):
        nothing = np.full(200, np.nan)
        found = self.compute("mean(x), analytics.std(x), analytics.median(x)", x=nothing)
        self.assertEqual(found, ["NaN"] * 3)

    def test_a_large_offset_costs_no_digits(self):
        small = self.random.integers(0, 8, (200, 2)) / 4
        self.assert_close(self.compute("variance(x)", x=small + 1e9), small.var(0, ddof=1), 1e-6)
        self.assert_close(self.compute("covariance(x)", x=small + 1e9), np.cov(small.T), 1e-5)

    def test_covariance_and_correlation_use_complete_rows(self):
        design, y = self.complete()
        self.assert_close(self.compute("covariance(x, y)"), np.cov(design[:, 1:].T, y))
        pair = self.compute("correlation(x, y)", x=self.x[:, 0], y=self.y)
        self.assert_close(pair, np.corrcoef(design[:, 1], y)[0, 1])

    def test_histogram(self):
        for options in [{"bins": 7}, {"bins": 4, "range": (-1, 1)}, {"bins": [-9, 0, 0.5, 2]}]:
            counts, edges = np.histogram(self.y[~np.isnan(self.y)], **options)
            found = self.compute(f"histogram(y, **{options})")
            self.assertEqual(found["counts"], counts.tolist())
            self.assert_close(found["edges"], edges)

    def test_a_histogram_of_values_too_close_for_its_bins(self):
        for values in [[1e17], [-1e300], [1.7e18, 1.7e18 + 256], [1, 1 + 2**-52], [-1e308, 1e308]]:
            x = np.resize(np.array(values, float), 200)
            found = self.compute("histogram(x)", x=x)
            self.assertEqual(found["counts"], np.histogram(x, found["edges"])[0].tolist())
            self.assertEqual(sum(found["counts"]), 200)

    def test_an_infinity_is_a_value(self):
        x = np.array([-np.inf] * 10 + list(range(120)) + [np.inf] * 70)
        found = self.compute("quantiles(x, [0, 0.5, 1])", x=x)
        self.assertEqual(found, ["-Infinity", np.median(x), "Infinity"])
        self.assert_stops(self.words("histogram(x)", x=x), "must be finite", status=1)

    def test_an_argument_without_an_effect_is_refused(self):
        self.assert_stops(self.words("histogram(y, [0, 1], range=(0, 5))"), "range has no effect")

    def test_none_is_accepted_where_it_is_the_default(self):
        calls = """histogram(y, 3@range, @secure_bound), analytics.covariance(x@y, @secure_bound),
        analytics.group_by(rows, lambda r: r['y'] > 0@keys), analytics.median(y@secure_bound),
        analytics.logistic_regression(x, tb.federated_map(lambda y: y > 0, y)@iterations)"""
        calls = calls.replace(", @", "@").replace("\n", "")
        explicit = self.compute(re.sub(r"@(\w+)", r", \1=None", calls))
        self.assertEqual(explicit, self.compute(re.sub(r"@\w+", "", calls)))

    def test_quantiles(self):
        q = [0, 0.1, 0.5, 0.975, 1]
        for x in [self.y, self.y.round(), np.exp(20 * self.y), np.arange(200), self.y * 1e-310]:
            self.assert_close(self.compute(f"quantiles(x, {q})", x=x), np.nanquantile(x, q), 1e-13)

    def test_quantiles_go_by_column(self):
        self.assert_close(self.compute("median(x)"), np.nanmedian(self.x, axis=0))

    def test_frequent_strings(self):
        x = np.array(["a", "a"] + ["b"] * 28 + ["a"] + [""] * 139 + ["c"] * 29 + ["a"])
        self.assertEqual(
            self.compute("frequent_strings(x, top=2)", x=x),
            {"strings": ["c", "b"], "count": [29, 28], "clients": [1, 1]},
        )
        shared = self.compute("frequent_strings(x, by='clients', min_count=2)", x=x)
        self.assertEqual(shared, {"strings": ["a"], "count": [4], "clients": [4]})


class GroupTest(Analytics):
    def setUp(self):
        super().setUp()
        self.ward = np.array(["north", "south"] * 100)
        self.ward[[0, 10, 40, 41, 42, 180]] = "burns"
        self.ward[7] = "x-ray"

    def group(self, options):
        return self.compute(f"group_by(rows, by='x', {options})", x=self.ward, y=self.y)

    def test_statistics_of_each_group(self):
        found = self.group("stats={'y': ['count', 'mean', 'std', 'min', 'max']}, min_count=2")
        self.assertEqual(found["x"], ["burns", "north", "south"])
        groups = [self.y[self.ward == ward] for ward in found["x"]]
        self.assertEqual(found["count"], list(map(len, groups)))
        groups = [y[~np.isnan(y)] for y in groups]
        for name, of in [("count", len), ("mean", np.mean), ("min", min), ("max", max)]:
            self.assert_close(found[f"y_{name}"], list(map(of, groups)))
        self.assert_close(found["y_std"], [y.std(ddof=1) for y in groups])

    def test_a_hidden_group_looks_like_an_absent_one(self):
        found = self.group("stats='y', keys=['x-ray', 'nowhere', 'burns'], min_count=3")
        self.assertEqual((found["count"], found["hidden"]), ([0, 0, 6], [True, True, False]))
        self.assertEqual(found["y_mean"][:2], ["NaN", "NaN"])

    def test_a_site_leaves_out_its_own_small_groups(self):
        found = self.group("stats='y', keys=['burns'], min_count=3, suppress='site'")
        self.assertEqual(found["count"], [3])
        self.assert_close(found["y_mean"], [self.y[40:43].mean()])

    def test_a_group_that_may_lack_a_sites_rows_says_so(self):
        found = self.group("min_count=3, suppress='site'")
        # The client with a single row has left out "burns", which the others cannot know.
        self.assertEqual((found["x"], found["hidden"]), (["burns", "north", "south"], [True] * 3))
        self.ward[0], self.y[0] = "", 0
        found = self.group("stats='y', min_count=3, suppress='site'")
        self.assertEqual(found["hidden"], [True, False, False])
        options = "min_count=3, suppress='site'"
        words = self.compute(f"frequent_strings(x, {options})", x=self.ward)
        hidden = dict(zip(words["strings"], words["hidden"], strict=True))
        self.assertEqual(hidden, {"burns": True, "north": False, "south": False})
        self.assertEqual(words["count"], sorted(found["count"], reverse=True))

    def test_a_secure_table_equals_a_plain_one(self):
        options = "stats={'y': ['count', 'sum', 'mean', 'std']}, min_count=3"
        options += ", keys=['south', 'x-ray', 'nowhere', 'burns']"
        plain, secure = self.group(options), self.group(options + ", secure_bound=100")
        self.assertEqual(secure["count"], [98, 0, 0, 6])
        self.assertEqual((list(secure), secure["x"]), (list(plain), plain["x"]))
        for name in list(plain)[1:]:
            self.assert_close(secure[name], floats(plain[name]))

    def test_keys_keep_their_digits(self):
        doses = np.resize([0.1, 0.1, 1 / 3, 16_777_217.0], 200)
        found = self.compute(f"group_by(rows, 'x', keys=[0.1, {1 / 3}, 16_777_217.0, 7])", x=doses)
        self.assertEqual(found["count"], [100, 50, 50, 0])
        self.assertEqual(found["x"], [0.1, 1 / 3, 16_777_217, 7])
        narrow = "lambda r: tb.astype(r['x'], float32)"
        found = self.compute(f"group_by(rows, {narrow}, keys=[0.1])", x=doses)
        self.assertEqual(found["count"], [100])
        ids = np.resize([16_777_216, 16_777_217], 200)
        found = self.compute("group_by(rows, 'x', keys=[16_777_217.0, 0.5])", x=ids)
        self.assertEqual(found["count"], [100, 0])

    def test_categories_keep_their_digits(self):
        source = "@tb.computation\ndef main(x: float64[None]):\n"
        source += "    return learning.category_index(x, [0.1, 0.3])"
        self.assertEqual(self.last(source, x=[0.3, 0.1]), [1, 0])

    def test_many_groups_over_many_clients(self):
        """Regrouping all that came before for each client would take many minutes."""
        keys = self.random.integers(0, 150_000, 300_000)
        np.savez(self.folder / "t.npz", key=keys, y=keys % 7 + np.arange(len(keys)) % 3)
        source = """
@tb.computation
def main(d: Clients[{"key": string[None], "y": float64[None]}]):
    return analytics.group_by(d, "key", {"y": "sum"}), analytics.frequent_strings(d["key"], top=1)
"""
        flags = ["--data", "d=t.npz", "--partition", "iid:20000", "--subrounds", 3]
        table, frequent = self.last(source, *flags)
        found = np.array(table["key"], int)
        self.assertEqual(table["key"], sorted(map(str, set(keys.tolist()))))
        self.assertEqual(table["count"], np.bincount(keys)[found].tolist())
        sums = np.bincount(keys, np.load(self.folder / "t.npz")["y"])
        self.assertEqual(table["y_sum"], sums[found].tolist())
        self.assertEqual(frequent["count"], [np.bincount(keys).max()])

    def test_several_keys_and_functions(self):
        by = "{'ward': lambda r: r['x'], 'high': lambda r: r['y'] > 0}"
        found = self.compute(f"group_by(rows, by={by})", x=self.ward, y=self.y)
        self.assertEqual(sum(found["count"]), 200)
        for ward, high, count in zip(*found.values(), strict=True):
            self.assertEqual(count, np.sum((self.ward == ward) & ((self.y > 0) == high)))


class ModelTest(Analytics):
    def test_linear_regression(self):
        design, y = self.complete()
        fitted, (squares,), *_ = np.linalg.lstsq(design, y)
        errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (len(y) - 3))
        found = self.compute("linear_regression(x, y)")
        self.assert_close(found["coefficients"], fitted)
        self.assert_close(found["standard_errors"], errors)
        self.assert_close(found["r_squared"], 1 - squares / (len(y) * y.var()))
        self.assertEqual((found["rows"], found["missing"]), (len(y), 200 - len(y)))
        named = self.compute("linear_regression({'dose': x}, y)")
        self.assertEqual(named, {"terms": ["intercept", "dose[0]", "dose[1]"], **found})
        through_zero = self.compute("linear_regression(x, y, intercept=False)")
        self.assert_close(through_zero["coefficients"], np.linalg.lstsq(design[:, 1:], y)[0])

    def test_students_t_with_two_degrees_has_a_closed_form(self):
        found = self.compute(
            "linear_regression(x, y)", x=np.arange(4.0), y=np.array([1.0, 0, 4, 5])
        )
        fitted, errors = floats(found["coefficients"]), floats(found["standard_errors"])
        t = np.abs(fitted / errors)
        self.assert_close(found["p_values"], 1 - t / np.sqrt(t * t + 2))
        self.assert_close(found["upper"], fitted + errors * 0.95 * math.sqrt(2 / (1 - 0.95**2)))

    def test_logistic_regression_solves_the_score_equations(self):
        self.y = np.heaviside(self.y, 0)
        design, y = self.complete()
        found = self.compute("logistic_regression(x, y)")
        p = 1 / (1 + np.exp(-design @ found["coefficients"]))
        self.assert_close(design.T @ p, design.T @ y)
        information = design.T @ (design * (p * (1 - p))[:, None])
        self.assert_close(found["standard_errors"], np.sqrt(np.diag(np.linalg.inv(information))))

    def test_fits_that_do_not_exist_fail_with_the_cause(self):
        x = np.arange(200.0)
        for expression, columns, text in [
            ("linear", {"x": np.column_stack([x, 2 * x]), "y": self.y}, "combination"),
            ("linear", {"x": np.column_stack([x, x * 0]), "y": self.y}, "column 1"),
            ("logistic", {"x": x, "y": 1.0 * (x > 99)}, "separate"),
            ("logistic", {"x": x, "y": x}, "0 or 1"),
        ]:
            words = self.words(f"{expression}_regression(x, y)", **columns)
            self.assert_stops(words, text, status=1)

    def assert_is_best_fit(self, found, design, y):
        """One more of Newton's steps moves nothing, and the errors are the information's."""
        logit = design @ floats(found["coefficients"])
        miss = np.exp(-np.logaddexp(0, (2 * y - 1) * logit))
        root = np.linalg.inv(np.linalg.qr(design * np.sqrt(miss * (1 - miss))[:, None], "r"))
        errors = np.linalg.norm(root, axis=1)
        self.assert_close(found["standard_errors"], errors, 1e-6)
        step = root @ root.T @ design.T @ ((2 * y - 1) * miss)
        np.testing.assert_array_less(np.abs(step), 1e-7 * errors)
        self.assert_close(found["log_likelihood"], np.log1p(-miss).sum(), 1e-8)

    def test_a_logistic_fit_converges_past_far_values(self):
        x = self.random.normal(size=200)
        y = 1.0 * (x + self.random.logistic(size=200) > 0)
        y[-3:] = 1
        for far in [[1e5], [1e12], [-1e7], [1e3, 1e6, 1e9]]:
            moved = np.concatenate([x[: -len(far)], far])
            for more in ["", ", secure_bound=1e12"]:
                with self.subTest(far=far, more=more):
                    found = self.compute(f"logistic_regression(x, y{more})", x=moved, y=y)
                    self.assert_is_best_fit(found, np.column_stack([np.ones(200), moved]), y)
        found = self.compute("logistic_regression(x, y, intercept=False)", x=moved, y=y)
        self.assert_is_best_fit(found, moved[:, None], y)

    def test_outcomes_that_barely_overlap_have_a_fit(self):
        x = np.arange(200.0)
        x[99:101] = 99.501, 99.5
        y = 1.0 * (np.arange(200) > 99)
        found = self.compute("logistic_regression(x, y)", x=x, y=y)
        self.assert_is_best_fit(found, np.column_stack([np.ones(200), x]), y)

    def test_separation_names_its_term(self):
        age = self.random.normal(60, 10, 200)
        mixed = self.random.integers(0, 2, 200)
        rare, grade = np.arange(200) % 40 == 0, np.arange(200) % 5
        call = "logistic_regression({'age': rows['age'], 'dose': x}, y)"
        for x, y in [
            (grade, grade > 2),
            (grade, np.where(grade == 2, mixed, grade > 2)),
            (rare, mixed | rare),
            (~rare, mixed & ~rare),
        ]:
            done = self.call(*self.words(call, age=age, x=1.0 * x, y=1.0 * y))
            self.assertEqual(done.returncode, 1)
            self.assertIn("separated, chiefly by 'dose'\n", done.stderr)

    def test_too_few_iterations_are_not_called_separation(self):
        words = self.words("logistic_regression(x, y, iterations=2)", x=self.x, y=1 * (self.y > 0))
        self.assert_stops(words, "needs more than iterations=2", status=1)

    def test_a_predictor_without_a_coefficient_is_named(self):
        call = "linear_regression({'a': rows['a'], 'b': rows['b'], 'c': x}, y@)"
        a, b = self.random.normal(size=(2, 200))
        for x, text in [(np.full(200, 0.1), "constant: 'c'"), (3 * a + 1, "among 'a', 'c'")]:
            for more in ["", ", secure_bound=1e6"]:
                words = self.words(call.replace("@", more), a=a, b=b, x=x, y=self.y)
                self.assert_stops(words, text, status=1)

    def test_a_negative_survival_time_fails(self):
        words = self.words("kaplan_meier(x, y)", x=np.arange(-1, 199), y=np.ones(200))
        self.assert_stops(words, "negative", status=1)

    def test_kaplan_meier(self):
        time, event = self.random.integers(1, 30, 200), self.random.integers(0, 2, 200)
        found = self.compute("kaplan_meier(x, y)", x=time, y=event)
        self.assertEqual(found["times"], sorted(set(time)))
        survival, greenwood = 1, 0
        for i, t in enumerate(found["times"]):
            at_risk, deaths = np.sum(time >= t), np.sum(event[time == t])
            survival *= 1 - deaths / at_risk
            greenwood += deaths / (at_risk * (at_risk - deaths))
            self.assert_close(found["survival"][i], survival)
            self.assert_close(found["standard_errors"][i], survival * math.sqrt(greenwood))

    def test_kaplan_meier_on_a_grid_rounds_each_time_up(self):
        time, event = self.random.uniform(0, 30, 200), self.random.integers(0, 2, 200)
        rounded = self.compute("kaplan_meier(x, y)", x=np.ceil(time / 5) * 5, y=event)
        for bound in [None, 100]:
            call = f"kaplan_meier(x, y, times=[5, 10, 15, 20], secure_bound={bound})"
            found = self.compute(call, x=time, y=event)
            self.assertEqual(found["rows"], 200)
            for name in ["times", "at_risk", "events", "censored", "survival", "standard_errors"]:
                self.assert_close(found[name], rounded[name][:4])


class GridTest(Analytics):
    GRID = np.arange(-20, 120) / 2

    def expected(self, x, q):
        # For NumPy, 0.07 of 200 values is a little more than 14.
        exact = np.nanquantile(x, np.multiply(q, 1 - 1e-12), axis=0, method="inverted_cdf")
        return np.append(self.GRID, np.inf)[np.searchsorted(self.GRID, exact)]

    def test_a_quantile_is_the_first_point_that_reaches_its_share(self):
        q = [0, 0.07, 0.25, 0.5, 0.9, 1]
        for option in ["min_count=1", "secure_bound=1000"]:
            found = self.compute(f"quantiles(x, {q}, grid=tb.arange(-20, 120) / 2, {option})")
            self.assert_close(found, self.expected(self.x, q))

    def test_moving_a_clients_few_values_shifts_the_rank_by_no_more_than_those(self):
        found = self.compute("median(y, grid=tb.arange(-2000, 2000) / 100)")
        self.assertLessEqual(abs(np.sum(self.y <= found) - np.sum(self.y > found)), 4)

    def test_no_values_have_no_quantile(self):
        self.assertEqual(self.compute("median(x, grid=[1, 2])", x=np.full(200, np.nan)), "NaN")

    def test_a_float32_is_on_the_point_that_it_was_typed_as(self):
        narrow = "tb.federated_map(lambda x: tb.astype(x, float32), x)"
        found = self.compute(f"median({narrow}, grid=[0.1, 0.2])", x=np.full(200, 0.1))
        self.assertEqual(found, 0.1)


class SecureTest(Analytics):
    def test_a_generous_bound_costs_no_digits(self):
        self.x = self.x * [1e-3, 1e-9] + [0.05, 0]
        design, y = self.complete()
        fitted, (squares,), *_ = np.linalg.lstsq(design * [1, 1, 1e6], y)
        for bound in ["1e6", "1e15"]:
            calls = "mean(x@), analytics.describe(x@), analytics.covariance(x, y@), "
            calls += "analytics.linear_regression(x, y@)"
            mean, summary, covariance, fit = self.compute(
                calls.replace("@", f", secure_bound={bound}")
            )
            for found, expected in [
                (mean, np.nanmean(self.x, axis=0)),
                (summary["std"], np.nanstd(self.x, axis=0, ddof=1)),
                (covariance, np.cov(design[:, 1:].T, y)),
                (fit["coefficients"], fitted * [1, 1, 1e6]),
                (fit["r_squared"], 1 - squares / (len(y) * y.var())),
            ]:
                np.testing.assert_allclose(found, expected, rtol=1e-9)

    def test_a_constant_has_no_deviation(self):
        x = np.tile([0.1, 0, -1e6 / 3], (200, 1))
        self.assertEqual(self.compute("std(x, secure_bound=1e9)", x=x), [0, 0, 0])

    def test_a_bound_that_would_cost_digits_fails(self):
        for call in ["mean(x, secure_bound=1e100)", "std(x, secure_bound=1e40)"]:
            self.assert_stops(self.words(call), "would cost digits", status=1)


class SortingTest(Library):
    def test_long_arrays_sort_stably_and_are_searched(self):
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
        x = self.random.permutation([*np.round(self.random.normal(size=900) * 50, 1), *special * 9])
        for dtype in ["float64", "float32", "int64", "int32"]:
            own = x if "float" in dtype else x[np.isfinite(x)].astype(int)
            source = f"""
@tb.computation
def main(x: {dtype}[None]):
    places = [tb.searchsorted(tb.sort(x), x, side=side) for side in ("left", "right")]
    return tb.argsort(x), tb.argsort(x, descending=True), *places
"""
            ranks = np.searchsorted(np.sort(own), own)
            expected = [np.argsort(ranks, stable=True), np.argsort(-ranks, stable=True), ranks]
            expected.append(np.searchsorted(np.sort(own), own, side="right"))
            np.testing.assert_array_equal(self.last(source, x=own), expected)
