"""Each example, on made-up data of the right form, simulated and on workers."""

import json
import shutil
import struct
import subprocess
import sys

import numpy as np
from fixture import ROOT, Library, parse_model

SMALL_CNN = """g (float[batch, 1, 28, 28] x) => (float[batch, 10] y) {
    filtered = Conv(x, filters)
    pooled = MaxPool <kernel_shape = [4, 4], strides = [4, 4]> (filtered)
    flat = Flatten(pooled)
    y = MatMul(flat, dense)
}"""


class ExamplesTest(Library):
    def use(self, example):
        shutil.copytree(ROOT / "examples" / example, self.folder, dirs_exist_ok=True)

    def write_table(self, name, rows, header=""):
        np.savetxt(self.folder / name, rows, "%g", ",", header=header, comments="")

    def both_ways(self, *words):
        simulated, deployed = [self.lines("run", *words, *more) for more in [(), ("--workers", 2)]]
        for line in simulated + deployed:
            line.pop("seconds", None)
        self.assertEqual(simulated, deployed)
        return simulated

    def assert_learns(self, *words):
        first, *_, last = self.both_ways(*words, "--rounds", 3, "--eval-every", 1)
        self.assertLess(last["evaluation"]["loss"], first["evaluation"]["loss"])

    def test_digits(self):
        self.use("digits")
        digits = self.random.integers(0, 10, 300)
        rows = np.column_stack([self.random.integers(0, 17, (10, 64))[digits], digits])
        self.write_table("digits.csv", rows, ",".join([*(f"p{i}" for i in range(64)), "digit"]))
        for program in ["fedavg.py", "by_hand.py"]:
            self.assert_learns(program, "--data", "digits.toml")

    def write_clothes(self, rows):
        labels = self.random.integers(0, 10, rows, "u1")
        images = self.random.integers(0, 256, (10, 28, 28), "u1")[labels]
        description = (self.folder / "fashion.toml").read_text()
        for old, new in [("/usr/share/datasets/fashion-mnist/", ""), (".gz", "")]:
            description = description.replace(old, new)
        self.write("here.toml", description)
        for name, x in [("images-idx3-ubyte", images), ("labels-idx1-ubyte", labels)]:
            header = struct.pack(f">{x.ndim + 1}i", 0x800 + x.ndim, *x.shape)
            for part in ["train", "t10k"]:
                self.write(f"{part}-{name}", header + x.tobytes())

    def test_attacks(self):
        self.use("attacks")
        self.write_clothes(1000)

        def accuracy(attack, rule):
            settings = "--set", f"attack={attack}", "--set", f"rule={rule}", "--rounds", 3
            lines = self.both_ways("train.py", "--data", "here.toml", *settings)
            return lines[-1]["evaluation"]["accuracy"]

        self.assertLess(accuracy("sign_flip", "mean"), 0.7)
        self.assertGreater(accuracy("sign_flip", "geometric_median"), 0.9)
        self.assertGreater(accuracy("little_is_enough", "centered_clipping"), 0.5)

    def test_fashion(self):
        self.use("fashion")
        filters = self.random.normal(size=(2, 1, 5, 5)).astype("f4") / 5
        model = parse_model(SMALL_CNN, filters=filters, dense=np.zeros((72, 10), "f4"))
        self.write("lenet.onnx", model.SerializeToString())
        self.write_clothes(200)
        for algorithm in ["fedavg", "fedprox", "scaffold", "fednova"]:
            settings = ["--set", f"algorithm={algorithm}", "--set", "epochs=2"]
            self.assert_learns("train.py", "--data", "here.toml", *settings)
        flags = "--data", "here.toml", "--rounds", 100, "--epsilon", 1
        lines = self.lines("run", "private.py", *flags)
        self.assertLess(len(lines), 100)
        self.assertTrue(0.8 < lines[-1]["privacy"]["epsilon"] <= 1)
        self.assertIn("accuracy", lines[-1]["evaluation"])

    def test_hospitals(self):
        self.use("hospitals")
        rows = self.random.integers(0, 5, (160, 14))
        rows[:, 0], rows[:, 1] = self.random.integers(20, 80, 160), rows[:, 1] % 2
        rows[:, 13] = rows[:, 0] + self.random.normal(0, 10, 160) > 50
        for name, part in zip("abcd", np.split(rows, [50, 90, 110]), strict=True):
            self.write_table(f"processed.{name}.data", part)
        (table,) = self.both_ways("statistics.py", "--data", "heart.toml")
        self.assertEqual(table["median_age"], np.median(rows[:, 0]))
        (ages,) = self.both_ways("age.py", "--data", "heart.toml")
        self.assert_close(ages["deviation"], table["age"]["std"])
        for algorithm in ["fedavg", "fedyogi", "pooled", "local_only"]:
            self.assert_learns(
                "train.py", "--data", "heart.toml", "--set", f"algorithm={algorithm}"
            )

    def test_secret_regression(self):
        self.use("secret")
        rows = self.random.integers(0, 5, (300, 14))
        rows[:, 13] = rows[:, 0] + rows[:, 4] + self.random.normal(0, 1, 300) > 4
        self.write_table("processed.a.data", rows)
        subprocess.check_call([sys.executable, "divide.py", "processed.a.data"], cwd=self.folder)
        run = "run", "regression.py", "--data", "columns.toml", "--rounds", 2
        plain, *secret = [
            self.lines(*run, *more)[-1]["evaluation"]["accuracy"]
            for more in [("--set", "opened=true"), (), ("--workers", 2)]
        ]
        self.assertGreater(plain, 0.75)
        np.testing.assert_allclose(secret, plain, atol=0.01)

    def test_secret_predictions(self):
        self.use("secret")
        filters = self.random.normal(size=(2, 1, 5, 5)).astype("f4") / 5
        dense = self.random.normal(size=(72, 10)).astype("f4")
        for name, scale in [("lenet.onnx", 0), ("trained.onnx", 1)]:
            model = parse_model(SMALL_CNN, filters=filters, dense=(dense - dense.mean(0)) * scale)
            self.write(name, model.SerializeToString())
        np.save(self.folder / "images.npy", self.random.integers(0, 256, (250, 28, 28), "u1"))
        self.write("here.py", (self.folder / "predict.py").read_text().replace("../fashion/", ""))
        self.write("here.toml", '[shop]\nfields.image = "images.npy"')

        def classes(out, *more):
            data = "--data", "here.toml", "--data", "vendor=trained.onnx"
            self.lines("run", "here.py", *data, "--out", out, *more)
            return np.array(json.loads((self.folder / out / "revealed/shop/main.json").read_text()))

        plain = classes("plain", "--set", "opened=true")
        self.assertGreater(len(set(plain)), 1)
        self.assertGreaterEqual(np.mean(classes("simulated") == plain), 0.99)
        self.assertGreaterEqual(np.mean(classes("deployed", "--workers", 2) == plain), 0.99)

    def test_shakespeare(self):
        self.use("shakespeare")
        speeches = ["First Lord:\nThe king, the king!\n", "KING:\nThe lords are\nhere.\n", "ALL:\n"]
        play = self.write("input.txt", "\n".join(speeches * 10))
        prepare = [sys.executable, self.folder / "prepare.py", play]
        self.write("speeches.jsonl", subprocess.check_output(prepare))
        (found,) = self.both_ways("words.py", "--data", "speeches.toml")
        self.assertEqual(found["speakers"], 3)
        self.assertEqual([column[0] for column in found["words"].values()], ["the", 30, 2])
        self.assert_learns("train.py", "--data", "speeches.toml")
