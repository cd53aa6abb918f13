"""Boosted trees, against XGBoost."""

import json
import os
import subprocess

import numpy as np
import xgboost
from fixture import ROOT, Library, floats

SIZE = 400
PROGRAM = """
@tb.computation
def main(d: Clients[{"x": float64[None, 4], "y": float64[None]}], new: Clients[float64[None, 4]]):
    model = analytics.boosted_trees(d["x"], d["y"], %s)
    return {"model": model, "predicted": analytics.predict_trees(model, new)}
"""


class TreesTest(Library):
    def setUp(self):
        super().setUp()
        # With so few distinct values, each has a bin of its own here and in XGBoost.
        self.x = self.random.integers(-8, 9, (SIZE, 4)) / 4
        signal = self.x[:, 0] * self.x[:, 1] + self.x[:, 2] + self.random.normal(size=SIZE)
        self.x[(signal > 1) & (self.random.random(SIZE) < 0.3), 2] = np.nan
        self.targets = {
            "reg:squarederror": 100 + signal,
            "binary:logistic": (signal > 0.3) * 1.0,
            "multi:softprob": np.searchsorted([-1, 1], signal) * 1.0,
        }

    def words(self, objective, options="", clients=4, *flags):
        order = np.random.default_rng(clients).permutation(SIZE)
        y = self.targets[objective]
        parts = [{"x": self.x[part], "y": y[part]} for part in np.array_split(order, clients)]
        new = [self.x] + [self.x[:0]] * (clients - 1)
        source = PROGRAM % f"'{objective}', trees=4, depth=3, {options}"
        return self.command(source, *flags, d=parts, new=new)

    def train(self, *arguments):
        return self.lines(*self.words(*arguments))[0]

    def test_they_are_xgboosts_and_it_loads_them(self):
        for objective, y in self.targets.items():
            with self.subTest(objective):
                found = self.train(objective, "", 4, "--out", objective[:3])
                predicted = floats(found["predicted"][0])
                settings = {"objective": objective, "max_depth": 3, "nthread": 1}
                if objective.startswith("multi"):
                    settings |= {"num_class": 3, "base_score": 0.5}
                matrix = xgboost.DMatrix(self.x, y)
                peer = xgboost.train(settings, matrix, 4)
                np.testing.assert_allclose(predicted, peer.predict(matrix), rtol=2e-5, atol=1e-6)

                self.trib("export", objective[:3], "-o", "trees.json")
                loaded = xgboost.Booster(model_file=self.folder / "trees.json")
                np.testing.assert_allclose(predicted, loaded.predict(matrix), rtol=2e-6, atol=1e-6)

    def test_they_do_not_depend_on_how_the_rows_are_divided(self):
        self.x += self.random.normal(size=self.x.shape)
        for objective in self.targets:
            models = {json.dumps(self.train(objective, "bins=32", n)["model"]) for n in (1, 4, 40)}
            self.assertEqual(len(models), 1)

    def test_secure_sums_give_the_same_trees(self):
        plain = self.train("binary:logistic")["model"]
        self.assertEqual(self.train("binary:logistic", "secure_bound=1")["model"], plain)
        words = self.words("reg:squarederror", "secure_bound=1e18")
        self.assert_stops(words, "would cost digits", status=1)

    def test_joined_bins_leave_no_small_leaf(self):
        options = "edges=[-1.5, -1, 0, 1, 1.5], min_count=25, secure_bound=200, l2=0, rate=1"
        found = self.train("reg:squarederror", options)
        self.assertEqual(found["model"], self.train("reg:squarederror", options, 7)["model"])
        cover = floats(found["model"]["cover"])
        self.assertGreaterEqual(cover[cover > 0].min(), 25)
        # The loss falls by exactly the gains only if the rows went where the joined bins said.
        y = self.targets["reg:squarederror"]
        fall = np.sum((y - y.mean()) ** 2) - np.sum((y - floats(found["predicted"][0])) ** 2)
        self.assert_close(fall, floats(found["model"]["gain"]).sum(), 1e-5)

    def test_memory_does_not_grow_with_the_trees(self):
        x = self.random.normal(size=(400_000, 2))
        np.savez(self.folder / "rows.npz", x=x, y=x[:, 0] * x[:, 1])
        call = "analytics.boosted_trees(d.x, d.y, 'regression', trees=%d)"
        source = f"@tb.computation\ndef main(d):\n    return {call}"

        def peak(trees):
            words = [ROOT / "cmd/trib", *self.command(source % trees, "--data", "d=rows.npz")]
            # AddressSanitizer would otherwise keep what is freed.
            env = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
            with subprocess.Popen(
                words, cwd=self.folder, env=env, stdout=subprocess.DEVNULL
            ) as process:
                _, status, usage = os.wait4(process.pid, 0)
            self.assertEqual(status, 0)
            return usage.ru_maxrss

        # Each tree makes over 30 MB of values at the client.
        self.assertLess(peak(22) - peak(2), 300_000)

    def test_bad_outcomes_fail(self):
        self.targets["binary:logistic"][7] = 2
        self.assert_stops(self.words("binary:logistic"), "y must be 0 or 1", status=1)
        self.assert_stops(self.words("multi:softprob", "classes=2"), "from 0 to 1", status=1)
