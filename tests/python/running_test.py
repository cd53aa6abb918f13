"""Runs, sweeps and jobs from Python."""

import csv
import io
import os
import pty
import signal
import subprocess
import sys
import threading
import xml.etree.ElementTree as ElementTree

import numpy as np
import tributary as tb
from fixture import COMMANDS, Case, blobs, final_hash, linear_process, split_blobs
from harness.cluster import Cluster, eventually
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

FILE = """
    import tributary as tb
    from tributary import nn

    def loss(w, batch):
        return nn.cross_entropy(batch.x @ w["w"] + w["b"], batch.y)

    initialize, step, evaluate = tb.learning.fedavg(
        {"w": tb.zeros((4, 3)), "b": tb.zeros(3)},
        loss,
        batch_size=8,
        client_optimizer=tb.optim.sgd(tb.param("rate", 0.05)),
    )
    """


def with_rate():
    return linear_process(client_optimizer=tb.optim.sgd(tb.param("rate", 0.05)))


def rounds_of(run):
    return [line["round"] for line in run.history]


class RunTest(Case):
    def test_python_and_trib_give_the_same_bits_and_resume_each_other(self):
        np.savez("train.npz", **blobs())
        module = self.load(FILE)
        flags = "--data train=train.npz --data test=train.npz"
        flags += " --partition iid:6 --cohort 3 --seed 4 --set rate=0.2"
        expected = self.trib("run", module.__file__, *flags.split(), "--rounds", 6)[-1]
        options = dict(
            data={"train": "train.npz", "test": blobs()},
            partition="iid:6",
            cohort=3,
            seed=4,
            params={"rate": 0.2},
        )
        for program in (module, module.__file__, with_rate()):
            last = tb.run(program, rounds=6, **options).history[-1]
            self.assertEqual({**last, "seconds": 0}, {**expected, "seconds": 0})
        self.trib("run", module.__file__, *flags.split(), "--rounds", 2, "--out", "run")
        resumed = tb.run(module, rounds=6, out="run", resume=True, **options)
        self.assertEqual(rounds_of(resumed), [1, 2, 3, 4, 5, 6])
        self.assertEqual(final_hash(resumed), expected["state_sha256"])
        np.testing.assert_equal(tb.open_run("run").state["weights"], resumed.state["weights"])
        self.assertEqual(
            tb.run(module, rounds=6, out="run", resume=True, **options).history, resumed.history
        )

    def test_a_studys_results_become_tables_figures_and_models(self):
        @tb.computation
        def study(d):
            x = {"=age": d.age, "arm": tb.analytics.factor(d.arm, ["a", "b"])}
            trees = tb.analytics.boosted_trees(d.age, d.ill, "binary", trees=2, depth=2)
            fit = tb.analytics.glm(x, d.ill, "binomial")
            return {"fit": fit, "roc": tb.analytics.roc(d.age, d.ill), "trees": trees}

        random = np.random.default_rng(0)
        age = random.normal(size=90)
        rows = {"age": age, "arm": np.array(["A", "b"] * 45), "ill": random.logistic(age) > 0}
        run = tb.run(
            study, data={"d": tb.dataset(rows, recode={"arm": {"A": "a"}}, partition="iid:3")}
        )
        table = run.to_pandas("fit")
        self.assertEqual(list(table.terms), ["intercept", "=age", "arm[b]"])
        np.testing.assert_array_equal(table.ratios, run.result["fit"]["ratios"])
        self.assertEqual(run.to_pandas("roc").thresholds[0], np.inf)
        self.assertIn("odds ratio", run.plot("fit").svg)
        run.save_trees("trees.json")
        self.assertIn("binary:logistic", (self.folder / "trees.json").read_text())
        low, high = tb.analytics.predict_trees(run.result["trees"], np.array([-2.0, 2.0]))
        self.assertLess(low, high)
        self.assertAlmostEqual(float(tb.stats.t_ppf(0.975, 1)), np.tan(0.475 * np.pi))

    def test_rounds_one_at_a_time(self):
        data = split_blobs()
        rounds = tb.rounds(linear_process(), data, rounds=9, out="run")
        for line in rounds:
            if line["round"] == 3:
                break
        np.testing.assert_equal(rounds.state, tb.run(linear_process(), data, rounds=3).state)
        rest = [
            line["round"]
            for line in tb.rounds(linear_process(), data, rounds=5, out="run", resume=True)
        ]
        self.assertEqual(rest, [4, 5])
        self.assertEqual(len(list(tb.rounds(linear_process(), data, rounds=2, workers=1))), 2)

    def test_a_run_starts_from_another(self):
        data, process = split_blobs(), linear_process()
        first = tb.run(process, data, rounds=3, maximize="loss")
        scored = tb.run(process, data, rounds=0, init=first)
        self.assertEqual(scored.history[0]["evaluation"], first.history[-1]["evaluation"])
        kept = tb.run(process, data, rounds=3, maximize="loss", out="run")
        np.testing.assert_equal(kept.best_state, tb.run(process, data, rounds=1).state)

    def test_a_failure_keeps_the_rounds_before_it(self):
        @tb.computation
        def step(state):
            assert tb.round_number() < 3, "too late"
            return tb.federated_map(lambda n: n + 1, state), {"x": tb.nan}

        process = tb.computation(lambda: tb.federated_value(0, tb.SERVER)), step
        with self.refuses("too late", kind=tb.Failed) as caught:
            tb.run(process, rounds=5, clients=1)
        run = caught.exception.run
        self.assertEqual((rounds_of(run), run.state), ([1, 2], 2))
        self.assertTrue(np.isnan(run.to_pandas()["metrics.x"]).all())

    def test_options_are_checked(self):
        for options, text in [
            ({"num_rounds": 3}, "did you mean 'rounds'"),
            ({"cohort": 0.1}, "cohort= must be a whole number"),
            ({"rounds": True}, "rounds= must be"),
            ({"seed": -1}, "seed= must be"),
            ({"threads": 0}, "threads= must be from 1"),
            ({"resume": True}, "needs the run's folder"),
            ({"tensorboard": True}, "tensorboard= can have no effect without out="),
            ({"wait": 3}, "without server= or workers="),
            ({"server": "127.0.0.1:1"}, "either a certificate or insecure=True"),
        ]:
            with self.subTest(text), self.refuses(text):
                tb.run(linear_process(), split_blobs(), **options)
        with self.refuses("needs the dataset test"):
            tb.run(linear_process(), {"train": blobs(), "tset": blobs()})
        self.assertNotIn("evaluation", tb.run(linear_process(), {"train": blobs()}).history[0])

    def test_other_threads_run_meanwhile(self):
        rounds = tb.rounds(linear_process(epochs=2000), split_blobs("iid:1"), rounds=1, threads=1)
        thread = threading.Thread(target=list, args=[rounds])
        thread.start()
        turns = 0
        while thread.is_alive():
            turns += 1
        self.assertGreater(turns, 10_000)

    def test_tensorboard_reads_the_events(self):
        options = dict(data=split_blobs(), eval_every=2, out="run")
        tb.run(linear_process(), rounds=4, tensorboard=True, **options)
        run = tb.run(linear_process(), rounds=6, resume=True, **options)
        events = EventAccumulator("run").Reload()
        for tag, part in [("metrics/loss", "metrics"), ("evaluation/loss", "evaluation")]:
            expected = [
                (line["round"], np.float32(line[part]["loss"]))
                for line in run.history
                if part in line
            ]
            self.assertEqual([(each.step, each.value) for each in events.Scalars(tag)], expected)
        tb.run(linear_process(), rounds=1, **options)
        self.assertEqual(EventAccumulator("run").Reload().Tags()["scalars"], [])
        self.assertEqual(len(EventAccumulator("run/previous").Reload().Scalars("seconds")), 6)


class TerminalTest(Case):
    SCRIPT = """
        import sys
        from fixture import *

        # The third round has no end.
        def loss(w, batch):
            n = 0
            while tb.round_number() == 3 and n >= 0:
                n += 1
            return linear_loss(w, batch) + n

        process = tb.learning.fedavg(first_weights(), loss)
        kept = dict(out=f"run{sys.argv[1]}", resume=True)
        try:
            tb.run(process, split_blobs(), rounds=5, workers=int(sys.argv[1]) or None, **kept)
        except KeyboardInterrupt as error:
            print(len(error.run.history), error.__notes__[0])
            print(tb.run(process, split_blobs(), rounds=2, **kept).history[-1]["round"])
        """

    def test_ctrl_c_stops_a_round_that_has_no_end(self):
        for workers in ("0", "1"):
            with self.subTest(workers):
                terminal, errors = pty.openpty()
                words = [sys.executable, self.write("script.py", self.SCRIPT), workers]
                child = self.enterContext(
                    subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True)
                )
                self.addCleanup(child.kill)
                os.close(errors)
                shown = b""
                while b"round 2/5" not in shown:
                    shown += os.read(terminal, 1000)
                child.send_signal(signal.SIGINT)
                printed = child.communicate(timeout=60)[0]
                os.close(terminal)
                self.assertIn(b"[============    ", shown)
                self.assertEqual(
                    printed,
                    "2 The run has stopped after 2 rounds. The same call with resume=True carries "
                    "on.\n2\n",
                )


class SweepTest(Case):
    def test_seeds_become_a_mean_with_a_deviation(self):
        data, grid = split_blobs(), {"rate": [0.01, 0.2], "seed": range(3)}
        options = dict(rounds=4, cohort=2, eval_every=2, out="sweep")
        sweep = tb.sweep(with_rate(), grid, data, **options)
        alone = tb.run(with_rate(), data, params={"rate": 0.2}, seed=1, **{**options, "out": None})
        self.assertEqual(sweep.runs[4].settings, {"rate": 0.2, "seed": 1})
        self.assertEqual(final_hash(sweep.runs[4]), final_hash(alone))

        figure = sweep.plot("loss", x="bytes")
        last = list(csv.DictReader(io.StringIO(figure.csv)))[-1]
        losses = sweep.to_pandas().query("rate == 0.2 and round == 4")["evaluation.loss"]
        self.assertEqual(
            (last["run"], last["round"], last["seeds"]), ("rate=0.2 (3 seeds)", "4", "3")
        )
        self.assertAlmostEqual(float(last["mean"]), losses.mean(), places=12)
        self.assertAlmostEqual(float(last["deviation"]), losses.std(), places=12)
        each = alone.history[0]["bytes"]["each_client"]
        self.assertEqual(int(last["bytes"]), 4 * 2 * (each["down"] + each["up"]))
        drawn = ElementTree.fromstring(figure.svg)
        self.assertEqual(len([each for each in drawn.iter() if each.get("opacity")]), 2)

        folders = [run.folder for run in sweep.runs]
        self.output(COMMANDS / "trib", "report", *folders, "--metric", "loss", "-o", "all.csv")
        with open("all.csv") as table:
            self.assertEqual(list(csv.DictReader(table))[-1]["deviation"], last["deviation"])

    def test_it_resumes(self):
        data, grid = split_blobs(), {"seed": [0, 1]}
        first = tb.sweep(linear_process(), {"seed": [0]}, data, rounds=2, out="sweep")
        again = tb.sweep(linear_process(), grid, data, rounds=3, out="sweep")
        fresh = tb.sweep(linear_process(), grid, data, rounds=3)
        self.assertEqual(again.runs[0].history[0], first.runs[0].history[0])
        self.assertEqual(list(map(final_hash, again.runs)), list(map(final_hash, fresh.runs)))

    def test_programs_and_datasets_by_name(self):
        programs = {"=sum": linear_process(), "<b>": linear_process(epochs=2)}
        sweep = tb.sweep(
            programs,
            {"data": {"even": split_blobs(), "../skewed": split_blobs("dirichlet:6:0.1:y")}},
            out="sweep",
        )
        self.assertEqual(len(set(map(final_hash, sweep.runs))), 4)
        self.assertEqual({run.folder.parent.name for run in sweep.runs}, {"sweep"})
        self.assertIn(
            "program=<b>, data=even",
            "".join(ElementTree.fromstring(sweep.plot("loss").svg).itertext()),
        )

    def test_a_run_that_fails_does_not_stop_the_others(self):
        sweep = tb.sweep(with_rate(), {"rate": [float("nan"), 0.1]}, split_blobs())
        self.assertEqual([run.settings for run in sweep.runs], [{"rate": 0.1}])
        self.assertIn("NaN", str(sweep.failures[0]))
        self.assertIn("the run with rate=nan failed", self.errors.getvalue())

    def test_a_point_that_the_data_does_not_suit(self):
        sweep = tb.sweep(linear_process(), {"cohort": [2, 9, 3]}, split_blobs())
        self.assertEqual([run.settings["cohort"] for run in sweep.runs], [2, 3])
        self.assertIsInstance(sweep.failures[0], tb.Refused)

    def test_every_point_is_checked_first(self):
        process = linear_process(epochs=tb.param("rounds", 1))
        for grid, text in [
            ({"cohort": [2, 0.5]}, "cohort= must be"),
            ({"seed": [1, 1]}, "each only once"),
            ({"rat": [1]}, "no tb.param of that name"),
            ({"rounds": [1]}, "both an option and a tb.param"),
        ]:
            with self.subTest(text), self.refuses(text):
                tb.sweep(process, grid, split_blobs(), out="sweep")
        self.assertFalse(os.path.exists("sweep"))

    def test_a_figure_replaces_no_other_file(self):
        figure = tb.run(linear_process(), split_blobs()).plot("loss")
        for _ in range(2):
            figure.save("loss.csv")
        with self.refuses("would replace a file"):
            figure.save(self.write("patients.csv", "age\n50\n"))
        with self.refuses("no run has the metric 'accuracy'", "evaluation.loss"):
            tb.run(linear_process(), split_blobs()).plot("accuracy")


class ServerTest(Case):
    def setUp(self):
        super().setUp()
        self.cluster = self.enterContext(Cluster(COMMANDS, self.folder))
        self.cluster.start_server()
        self.sites = {"north": blobs(50, 1), "south": blobs(70, 2)}
        for name, rows in self.sites.items():
            np.savez(f"{name}.npz", **rows)
            self.cluster.start_worker(name, f"--data=train={name}.npz", f"--data=test={name}.npz")
        self.server = tb.connect(
            self.cluster.address, tls=self.cluster.credentials("analyst", "analyst")
        )
        eventually("the sites", lambda: len(self.server.workers()) == 2)
        self.data = dict.fromkeys(["train", "test"], tb.dataset(clients=self.sites))
        self.program = tb.compile(linear_process(), self.data)

    def test_a_job_gives_what_its_simulation_does(self):
        simulated = tb.run(self.program, self.data, rounds=3)
        job = self.server.submit(self.program, rounds=3, out="job", tensorboard=True)
        for run in (job.wait(), job.fetch(), self.server.job(job.id).wait(), tb.open_run("job")):
            self.assertEqual(final_hash(run), final_hash(simulated))
            np.testing.assert_equal(run.state["weights"], simulated.state["weights"])
        self.assertEqual(len(EventAccumulator("job").Reload().Scalars("metrics/loss")), 3)
        self.assertEqual(
            [(each.id, each.info["status"]) for each in self.server.jobs()], [(job.id, "done")]
        )
        self.assertEqual(self.server.submit(tb.computation(lambda: [1.5])).wait().result, [1.5])

    def test_a_job_is_cancelled_and_resumed(self):
        job = self.server.submit(self.program, rounds=10**6)
        eventually("a round", lambda: job.fetch().history)
        job.cancel()
        with self.refuses("cancelled", kind=tb.Failed):
            job.wait()
        rounds = job.info["round"] + 2
        resumed = self.server.submit(self.program, rounds=rounds, resume=True, job=job.id).wait()
        self.assertEqual(
            final_hash(resumed), final_hash(tb.run(self.program, self.data, rounds=rounds))
        )

    def test_refusals(self):
        with self.refuses("type of the rows is not given") as caught:
            self.server.submit(linear_process())
        self.assertIn("tb.compile(program, data=", caught.exception.__notes__[0])
        with self.refuses('data={"trian": ...} can have no effect'):
            self.server.submit(self.program, {"trian": blobs()})
        with self.refuses("threads= can have no effect"):
            self.server.submit(self.program, threads=1)
