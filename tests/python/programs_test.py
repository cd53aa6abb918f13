"""Python's functions and values as programs, and ops at the top level."""

import collections
import functools
import math
import os
import pickle
import time
import types
from typing import NamedTuple

import numpy as np
import tributary as tb
from fixture import Case, blobs, final_hash, first_weights, linear_loss, linear_process, split_blobs
from tributary import Clients, Ragged, Server, float32, float64, int64, nn


class Point(NamedTuple):
    x: float32[None]
    label: int64 = 0

    @property
    def norm(self):
        return tb.sqrt(tb.sum(self.x**2))


def value_of(function):
    return tb.computation(lambda: function())()


class CallsTest(Case):
    def test_results_are_arrays_in_the_programs_containers(self):
        @tb.computation
        def main(p: Clients[Point], scale: Server[float]):
            mean = tb.federated_mean(tb.federated_map(lambda p: p.norm, p))
            return {3: [mean, scale], "own": p, "nothing": None, "pair": (1, "a")}

        result = main([Point([3, 4], 1), {"x": np.array([0.0]), "label": 2}], scale=2)
        self.assertEqual(result[3], [2.5, 2.0])
        self.assertIs(type(result[3][0]), np.ndarray)
        self.assertEqual([type(each) for each in result["own"]], [Point, Point])
        self.assertEqual(result["own"][0].x.dtype, np.float32)
        self.assertEqual((result["nothing"], result["pair"]), (None, (1, "a")))
        self.assertIn("{<x=float32[?],label=int64>}@CLIENTS", str(main))

    def test_ragged_values(self):
        @tb.computation
        def main(rows: Ragged[int64[None]]):
            return rows * 2

        self.assertEqual(
            [row.tolist() for row in main([[1, 2], [], np.array([3])])], [[2, 4], [], [6]]
        )

    def test_arguments_that_do_not_fit(self):
        @tb.computation
        def main(x: Clients[int64[2]]):
            return tb.federated_sum(x)

        for given, text in [
            ([[1, 2.5]], "x[0] has the value 2.5"),
            ([[1, 2, 3]], "int64[2], not int64[3]"),
            (3, "is a int"),
            ([["a", "b"]], "x[0] has elements"),
            ([[1, [2]]], "different lengths"),
            ([[2**70, 1]], "x[0] has elements"),
        ]:
            with self.subTest(given), self.refuses(text):
                main(x=given)
        with self.refuses("no parameter 'y'"):
            main(y=1)

    def test_a_failure_names_the_line(self):
        @tb.computation
        def main(n: int):
            assert n > 0, f"{n} is too small"
            return n

        with self.refuses("-1 is too small", kind=tb.Failed) as caught:
            main(-1)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.code, error.file), ("assert", __file__))
        with open(__file__) as source:
            self.assertIn("assert n > 0", source.readlines()[error.line - 1])


class FunctionsTest(Case):
    def test_closures_lambdas_and_named_values(self):
        table = {"a": [1, (2.5, "three")], "b": np.arange(3, dtype=np.int16), "c": np.float64(2)}
        first, second = (lambda x: x + 1), (lambda x, by=math.pi: (lambda y: y * by)(x))
        halve = functools.partial(pow, exp=-1) if table else None
        Pair = collections.namedtuple("Pair", "left right")

        def everything():
            pair = Pair(first(1), second(2))
            return (
                pair.left,
                pair.right,
                table["a"][1][0],
                table["b"][2] * table["c"],
                np.pi,
                halve is None,
            )

        np.testing.assert_allclose(value_of(everything), (2, 2 * math.pi, 2.5, 4, math.pi, False))

    def test_values_are_taken_when_the_program_is_compiled(self):
        offsets = np.zeros(2)
        main = tb.computation(lambda: offsets + 1)
        offsets[0] = 5
        compiled = tb.compile(main)
        offsets[0] = 7
        np.testing.assert_array_equal(tb.run(compiled).result, [6, 1])
        np.testing.assert_array_equal(main(), [8, 1])

    def test_programs_that_a_loop_makes(self):
        def make(decay):
            return tb.learning.fedavg(first_weights(), lambda w, b: linear_loss(w, b) + decay)

        data, late = split_blobs(), {}
        for decay in (0, 1):
            loss = lambda w, b: linear_loss(w, b) + decay  # noqa: B023, E731
            late[decay] = tb.learning.fedavg(first_weights(), loss)
        with self.refuses("an earlier value of 'decay'"):
            tb.sweep(late, data=data)
        digests = [tb.compile(each, data).digest for each in [make(k) for k in (0, 1)]]
        self.assertNotEqual(*digests)
        self.assertEqual(tb.compile(late[1], data).digest, digests[1])

    def test_parts_of_a_round_are_made_in_python(self):
        learning, data = tb.learning, split_blobs()
        process = learning.process(
            first_weights(),
            linear_loss,
            send=learning.Send(lambda state: ({}, {})),
            client=learning.local_training(8),
            aggregator=learning.Aggregator(lambda cohort, state: (cohort.mean(), {})),
            server=learning.server_step(tb.optim.Optimizer(*tb.optim.sgd(1.0))),
        )
        self.assertEqual(*[final_hash(tb.run(each, data)) for each in (process, linear_process())])

    def test_a_step_that_has_run_a_function_keeps_what_it_saw(self):
        pullbacks = []
        for power in (2, 3):
            pullbacks.append(tb.vjp(lambda x: x**power, 2.0)[1])  # noqa: B023
        self.assertEqual([each(1.0) for each in pullbacks], [(4.0,), (12.0,)])

    def test_a_function_changes_its_variables_in_python_too(self):
        sizes = []
        tb.tree_map(lambda x: sizes.append(x.size), first_weights())
        self.assertEqual(sizes, [12, 3])

    def test_a_custom_rule(self):
        f = tb.custom_vjp(lambda x: x)
        f.defvjp(lambda x: (f(x), None), lambda _, g: (-g,))
        self.assertEqual(tb.grad(f)(1.0), -1)

    def test_what_is_refused_says_what_to_write(self):
        import torch
        from torch.nn import functional
        from torch.nn.functional import relu

        layer, settings, seen = torch.nn.Linear(1, 1), types.SimpleNamespace(rate=1), {1}
        criterion = torch.nn.CrossEntropyLoss()
        for function, text in [
            (lambda: np.exp(1.0), "write tb.exp instead"),
            (lambda: np.linalg.solve(1, 1), "write tb.linalg.solve instead"),
            (lambda: torch.zeros(3), "write tb.zeros instead"),
            (lambda: functional.cross_entropy(1, 1), "write tb.nn.cross_entropy instead"),
            (lambda: relu(1.0), "'relu' is from PyTorch"),
            (lambda: layer(1.0), "tb.from_torch(module, example)"),
            (lambda: criterion(1.0), "nn.cross_entropy(scores, y)"),
            (lambda: settings.rate, "'settings' is a SimpleNamespace"),
            (lambda: 1 in seen, "use a tuple or a dict"),
            (lambda: time.time(), "'time' is from time"),
            (lambda: tb.run(1), "has no attribute 'run'"),
        ]:
            with self.subTest(text), self.refuses(text) as caught:
                value_of(function)
            self.assertEqual(caught.exception.line, function.__code__.co_firstlineno)

    def test_what_is_named_but_not_reached_does_no_harm(self):
        def unsupported():
            with open("x"):
                return np.load("x")

        verbose = False
        self.assertEqual(value_of(lambda: unsupported() if verbose else 1), 1)
        with self.refuses("'with'", "called from"):
            value_of(lambda: unsupported())

    def test_a_function_without_its_source(self):
        with self.refuses("source Python has not kept"):
            tb.computation(eval("lambda: 1"))
        module = self.load("def f():\n    return 1 + 2 * len('a')\n")
        self.write(module.__file__, "def f():\n    return 1 + 2 - len('a')\n")
        os.utime(module.__file__, (time.time() + 5,) * 2)
        with self.refuses("no longer in", "reload"):
            tb.computation(module.f)

    def test_values_that_nest_without_end(self):
        endless = []
        endless.append(endless)
        with self.refuses("contains itself"):
            tb.tree_leaves(endless)

        def forever(n):
            return forever(n + 1)

        with self.refuses("calls nest"):
            value_of(lambda: forever(0))


class TopLevelTest(Case):
    def test_a_loss_on_one_batch(self):
        batch = tb.dataset(blobs()).batch(10)
        value, gradient = tb.value_and_grad(linear_loss)(first_weights(), batch)
        self.assertAlmostEqual(float(linear_loss(first_weights(), batch)), math.log(3), places=6)
        self.assertAlmostEqual(float(value), math.log(3), places=6)
        np.testing.assert_allclose(gradient["b"], 1 / 3 - np.eye(3)[batch.y].mean(0), atol=1e-6)

    def test_arrays_are_numpys_with_the_languages_methods(self):
        given = np.arange(6, dtype=np.float32)
        x = tb.reshape(given, (2, 3))
        given[0] = 9
        self.assertIsInstance(x, np.ndarray)
        self.assertEqual(x.dtype, float32)
        np.testing.assert_array_equal(x.at[0, 1].set(7)[0], [0, 7, 2])
        self.assertEqual((x * np.arange(3)).dtype, np.float32)
        self.assertEqual(np.median(x), 2.5)
        self.assertEqual(pickle.loads(pickle.dumps(x)).sum(), 15)
        with self.refuses("x.at[i].set(v)"):
            x[0] = 1

    def test_loops_and_draws(self):
        def power(x):
            y = x
            while y < 100:
                y = y * x
            return y

        self.assertEqual(tb.grad(power)(float64(3)), 5 * 3**4)
        first, second = tb.random.normal((1000,)), tb.random.normal((1000,))
        self.assertAlmostEqual(float(first.std()), 1, delta=0.1)
        self.assertFalse(np.array_equal(first, second))
        sizes = [len(batch["y"]) for batch in tb.batches(blobs(10), 4, shuffle=True)]
        self.assertEqual(sizes, [4, 4, 2])

    def test_an_error_names_the_line(self):
        with self.refuses("float32[2]", "tb.ones(2) @") as caught:
            tb.ones(2) @ tb.ones(3)
        self.assertEqual((caught.exception.code, caught.exception.file), ("shape", __file__))
        self.assertFalse(hasattr(nn, "rellu"))


class ParametersTest(Case):
    def test_a_run_sets_what_was_computed_from_a_parameter(self):
        rate, batch = tb.param("rate", 0.1), tb.param("width", 4)
        weights = {"w": tb.zeros((batch, 3)), "b": tb.zeros(3) + rate}
        process = tb.learning.fedavg(
            weights, linear_loss, batch_size=8, client_optimizer=tb.optim.sgd(rate * 2)
        )
        float(linear_loss(weights, tb.dataset(blobs()).batch()))
        by_hand = tb.learning.fedavg(
            {"w": tb.zeros((4, 3)), "b": tb.zeros(3) + 0.25},
            linear_loss,
            batch_size=8,
            client_optimizer=tb.optim.sgd(0.5),
        )
        data = split_blobs()
        self.assertEqual(
            tb.compile(process, data, {"rate": 0.25}).digest, tb.compile(by_hand, data).digest
        )
        with self.refuses("no tb.param of that name", "did you mean 'rate'"):
            tb.compile(process, data, {"rate": 0.25, "ratte": 1})

    def test_a_parameter_with_a_range_is_set_in_a_compiled_program(self):
        process = linear_process(client_optimizer=tb.optim.sgd(tb.param("rate", 0.1, range=(0, 1))))
        data = split_blobs()
        compiled = tb.compile(process, data)
        hashes = [
            final_hash(tb.run(each, data, params={"rate": 0.3})) for each in (compiled, process)
        ]
        self.assertEqual(hashes[0], hashes[1])
        self.assertNotEqual(hashes[0], final_hash(tb.run(compiled, data)))

    def test_what_python_has_used_cannot_change(self):
        depth, name = tb.param("depth", 2), tb.param("name", "sgd")
        layers = [tb.zeros(1) for _ in range(depth)]
        optimizer = getattr(tb.optim, name)(0.1)
        parts = tb.split(tb.zeros(12), tb.param("parts", 2))
        sign = 1 if depth > 0 else -1
        main = tb.computation(lambda: (len(layers), depth, name, optimizer is None, parts[0], sign))
        self.assertEqual(tb.run(main, params={"depth": 2}).result[:3], (2, 2, "sgd"))
        for params, line in [
            ({"depth": 3}, "range(depth)"),
            ({"name": "adam"}, "getattr"),
            ({"parts": 3}, "tb.split"),
        ]:
            with self.subTest(line), self.refuses("Python has used its default", line):
                tb.run(main, params=params)

    def test_a_parameter_in_text(self):
        epochs = tb.param("passes", 1)
        process = linear_process(epochs=epochs)
        print(f"{epochs} passes", file=self.errors)
        tb.run(process, split_blobs(), params={"passes": 2})
        with self.refuses("did you mean 'passes'"):
            tb.run(process, split_blobs(), params={"pases": 2})
        data = split_blobs(f"iid:{epochs}")
        with self.refuses("Python has used its default"):
            tb.run(process, data, params={"passes": 2})

    def test_a_file_that_is_a_whole_program_can_have_any_setting(self):
        module = self.load(
            """
            import tributary as tb

            SIZE = {"small": 1, "large": 3}[tb.param("size", "small")]
            main = tb.computation(lambda: SIZE)
            """
        )
        self.assertEqual(tb.run(module, params={"size": "large"}).result, 3)
