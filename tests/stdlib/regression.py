"""A linear model on five clients, as a program and in NumPy."""

import numpy as np
from fixture import Library, read_state

START = np.array([0.5, -0.3, 0.2])
RATE = 0.1
PROGRAM = """
Rows = {"x": float64[None, 2], "y": float64[None]}
START = {"slope": tb.asarray([0.5, -0.3], float64), "bias": tb.asarray([0.2], float64)}

def score(w, batch):
    return batch["x"] @ w["slope"] + w["bias"]

def loss(w, batch):
    return tb.mean((score(w, batch) - batch["y"]) ** 2) / 2

def metrics(w, batch):
    s, actual = score(w, batch), batch["y"] > 0
    return {
        "precision": learning.precision(s > 0, actual),
        "recall": learning.recall(s > 0, actual),
        "f1": learning.f1(s > 0, actual),
        "auc": learning.auc(s, actual),
        "accuracy": tb.mean(tb.astype((s > 0) == actual, float64)),
    }

initialize, step, evaluate = learning.%s(START, loss, Rows, %s)
"""
LOCAL = f"batch_size=None, epochs=2, client_optimizer=optim.sgd({RATE})"


def residuals(w, rows):
    return rows["x"] @ w[:2] + w[2] - rows["y"]


def gradient(w, rows):
    return np.append(residuals(w, rows) @ rows["x"], residuals(w, rows).sum()) / len(rows["y"])


def descend(w, rows, correction=lambda w: 0):
    for _ in range(2):
        w = w - RATE * (gradient(w, rows) + correction(w))
    return w


class Learning(Library):
    def setUp(self):
        super().setUp()
        self.sizes = [7, 3, 12, 5, 9]
        self.clients = [
            {"x": self.random.normal(i / 3, size=(n, 2)), "y": self.random.normal(i / 4, size=n)}
            for i, n in enumerate(self.sizes)
        ]
        self.all = {key: np.concatenate([c[key] for c in self.clients]) for key in "xy"}

    def words(self, algorithm, options, *flags):
        # A client without rows changes nothing.
        data = [*self.clients, {"x": [], "y": []}]
        source = PROGRAM % (algorithm, options)
        return self.command(source, "--out", "run", *flags, train=data, test=data)

    def train(self, algorithm, options, rounds=3):
        self.results = self.lines(*self.words(algorithm, options, "--rounds", rounds))
        return self.weights("state")

    def weights(self, file):
        state = read_state(self.folder / f"run/{file}.safetensors")
        return np.append(state.get("weights.slope", []), state.get("weights.bias", []))

    def average(self, values):
        return np.average(values, axis=0, weights=self.sizes)

    def updates(self, w):
        return np.array([w - descend(w, rows) for rows in self.clients])
