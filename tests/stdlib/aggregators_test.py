"""The robust aggregators, compression and attacks, on updates that the test chooses."""

import itertools
import statistics

import numpy as np
from fixture import Library, read_state

# A client's update is the mean of its rows, whatever the weights.
PROGRAM = """
def loss(w, batch):
    return tb.sum(tb.concat([w["a"], tb.flatten(w["b"])]) * tb.mean(batch["u"], axis=0))

initialize, step, _ = learning.fedavg(
    {"a": tb.zeros(%d - 6, float64), "b": tb.zeros((2, 3), float64)}, loss,
    {"u": float64[None, %d]}, batch_size=None, client_optimizer=optim.sgd(1.0), %s)
"""


def krum_scores(u, neighbours):
    squares = np.nan_to_num(((u[:, None] - u) ** 2).sum(axis=2), nan=np.inf, posinf=np.inf)
    return [np.sort(np.delete(row, i))[:neighbours].sum() for i, row in enumerate(squares)]


def bulyan(u, f):
    left, picked = list(u), []
    while len(picked) < len(u) - 2 * f:
        scores = krum_scores(np.array(left), max(len(left) - f - 2, 1))
        picked.append(left.pop(np.argmin(scores)))
    x = np.array(picked)
    nearest = np.argsort(abs(x - np.median(x, axis=0)), axis=0)[: len(u) - 4 * f]
    return np.take_along_axis(x, nearest, axis=0).mean(axis=0)


def top_k(x, count):
    kept = np.argsort(-abs(x), kind="stable")[:count]
    return np.where(np.isin(np.arange(len(x)), kept), x, 0)


class Updates(Library):
    def setUp(self):
        super().setUp()
        self.u = self.random.normal(size=(11, 40))
        self.rows = np.arange(11) % 3 + 1

    def words(self, options, u=None, rounds=1):
        u = self.u if u is None else np.array(u)
        data = [{"u": [x] * rows} for x, rows in zip(u, self.rows, strict=False)]
        source = PROGRAM % (u.shape[1], u.shape[1], options)
        flags = "--out", "run", "--rounds", rounds
        return self.command(source, *flags, train=[*data, {"u": []}])

    def moved(self, options, u=None, rounds=1):
        self.line = self.lines(*self.words(options, u, rounds))[-1]
        state = read_state(self.folder / "run/state.safetensors")
        return -np.append(state["weights.a"], state["weights.b"])

    def combined(self, aggregator, u=None, rounds=1):
        return self.moved(f"aggregator=learning.{aggregator}", u, rounds)


class RobustTest(Updates):
    def with_faults(self):
        """The updates as they are, and with two clients that send the worst."""
        for first, second in [self.u[:2], (np.nan, 1e200), (np.inf, -1e30)]:
            u = self.u.copy()
            u[0], u[1] = first, second
            with np.errstate(all="ignore"):
                yield u

    def test_krum(self):
        for u, keep in itertools.product(self.with_faults(), [1, 4]):
            with np.errstate(all="ignore"):
                chosen = np.argsort(krum_scores(u, 11 - 2 - 2))[:keep]
            self.assert_close(self.combined(f"krum(2, {keep})", u), u[chosen].mean(axis=0))

    def test_a_tie_in_krum_goes_to_the_earlier_client(self):
        for points in [[9, 3, 1], [9, 1, 3]]:
            u = np.repeat(points, 7).reshape(3, 7)
            self.assert_close(self.combined("krum(0)", u), u[1])

    def test_bulyan(self):
        for u in self.with_faults():
            self.assert_close(self.combined("bulyan(2)", u), bulyan(u, 2))
        self.assert_close(self.combined("bulyan(1)", self.u[:8]), bulyan(self.u[:8], 1))

    def test_too_few_clients_are_named(self):
        for aggregator, text in [
            ("krum(5)", "krum(5) needs at least 13 clients with rows in a round, but has 11"),
            ("bulyan(3)", "bulyan(3) needs at least 15"),
            ("krum(2, 10)", "at most 9 of 11"),
        ]:
            self.assert_stops(self.words(f"aggregator=learning.{aggregator}"), text, status=1)

    def test_medians_of_any_number_of_clients_put_nan_last(self):
        self.rows = [1] * 40
        for clients in [1, 2, 3, 16, 17, 40]:
            u = self.random.normal(size=(clients, 70))
            u[: (clients - 1) // 2, ::3] = np.nan
            expected = np.sort(u, axis=0)[(clients - 1) // 2 : clients // 2 + 1].mean(axis=0)
            self.assert_close(self.combined("median()", u), expected)

    def test_the_pulls_on_the_geometric_median_cancel(self):
        for u in self.with_faults():
            away = u[(abs(u) < 1e100).all(axis=1)] - self.combined("geometric_median()", u)
            pulls = away / np.linalg.norm(away, axis=1, keepdims=True)
            self.assertLess(np.linalg.norm(pulls.sum(axis=0)), 1e-6)

    def test_the_geometric_median_of_a_majority_is_that_point(self):
        self.u[:6] = self.u[0]
        self.assert_close(self.combined("geometric_median()"), self.u[0], 1e-5)

    def test_centered_clipping_starts_from_the_last_result(self):
        for u in self.with_faults():
            center, total = np.zeros(40), 0
            for _ in range(3):
                for _ in range(2):
                    away = u - center
                    lengths = np.linalg.norm(away, axis=1, keepdims=True)
                    clipped = np.where(np.isfinite(lengths), away * np.minimum(1, 6 / lengths), 0)
                    center = center + clipped.mean(axis=0)
                total += center
            self.assert_close(self.combined("centered_clipping(6.0, 2)", u, rounds=3), total)

    def test_a_cohort_without_rows_changes_nothing(self):
        self.rows = [0] * 11
        for name in ["krum(1)", "bulyan(1)", "geometric_median()", "centered_clipping(1.0)"]:
            self.assert_close(self.combined(name), np.zeros(40))
        self.assert_close(self.moved("compress=learning.top_k(0.1)"), np.zeros(40))


class CompressionTest(Updates):
    def test_top_k_sends_the_largest_and_owes_the_rest(self):
        for (fraction, count), feedback in itertools.product([(0.025, 1), (0.3, 12)], [1, 0]):
            owed, total = 0 * self.u, 0
            for _ in range(3):
                owed = owed * feedback + self.u
                sent = np.array([top_k(x, count) for x in owed])
                owed, total = owed - sent, total + np.average(sent, 0, self.rows)
            ours = self.moved(f"compress=learning.top_k({fraction}, {bool(feedback)})", rounds=3)
            self.assert_close(ours, total)

    def test_of_equal_elements_top_k_sends_the_earlier(self):
        u = np.array([[1, -3, 2, -2, 0, 2, 2, 1]])
        self.assert_close(self.moved("compress=learning.top_k(0.375)", u), top_k(u[0], 3))

    def test_a_robust_rule_gets_the_decoded_updates(self):
        sent = np.array([top_k(x, 24) for x in self.u])
        ours = self.moved("compress=learning.top_k(0.6), aggregator=learning.median()")
        self.assert_close(ours, np.median(sent, axis=0))
        ours = self.moved("compress=learning.top_k(0.6), aggregator=learning.clipped_mean(1.0)")
        units = sent / np.linalg.norm(sent, axis=1, keepdims=True)
        self.assert_close(ours, np.average(units, 0, self.rows))

    def test_quantising_is_the_same_as_an_aggregator(self):
        ours = self.moved("compress=learning.quantized(4)")
        self.assert_close(ours, self.combined("quantized(4)"), 0)
        self.assertLess(abs(ours - np.average(self.u, 0, self.rows)).max(), 0.2)

    def test_feedback_keeps_the_error_of_quantising_from_growing(self):
        exact = 50 * np.average(self.u, 0, self.rows)
        ours = self.moved("compress=learning.quantized(2, error_feedback=True)", rounds=50)
        self.assertLess(abs(ours - exact).max(), 1.5)

    def test_messages_are_as_small_as_their_contents(self):
        u = self.random.normal(size=(3, 8000))
        for compressor, size in [
            ("top_k(0.01)", 80 * (8 + 4)),
            ("top_k(0.25)", 2000 * 8 + 1000),
            ("quantized(2)", 2000),
        ]:
            self.moved(f"compress=learning.{compressor}", u)
            # The client without rows sends no message.
            self.assertIn(self.line["bytes"]["each_client"]["up"] - size * 3 // 4, range(120))


class AttackTest(Updates):
    def test_sign_flip(self):
        for clients, chosen in [("3", [0, 1, 2]), ("[4, 9]", [4, 9]), ("0", [])]:
            u = self.u.copy()
            u[chosen] *= -2
            ours = self.moved(f"attack=learning.sign_flip({clients}, 2)")
            self.assert_close(ours, np.average(u, 0, self.rows))

    def test_noise_takes_the_place_of_an_update(self):
        self.rows = [1, 1, 2]
        ours = self.moved("attack=learning.noise(2, 8.0)", np.ones((3, 4000)))
        self.assertAlmostEqual(ours.mean(), 0.5, delta=0.2)
        self.assertAlmostEqual(ours.std(), 8 * 2**0.5 / 4, delta=0.15)

    def test_little_is_enough(self):
        # Of 11 clients, 4 attackers need 2 more for a majority, from among the 7 honest.
        for given, z in [("4", statistics.NormalDist().inv_cdf(5 / 7)), ("4, z=1.5", 1.5)]:
            u = self.u.copy()
            u[:4] = u[4:].mean(axis=0) - z * u[4:].std(axis=0)
            ours = self.moved(f"attack=learning.little_is_enough({given})")
            self.assert_close(ours, np.average(u, 0, self.rows))
