"""The wheel: what it holds, and how it gets on with other packages."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import tributary as tb
from fixture import ROOT, Case

(WHEEL,) = ROOT.glob("*.whl")
PACKAGE = Path(tb.__file__).parent
OTHERS = ["torch", "pandas", "pyarrow.parquet", "grpc", "onnx", "jax"]

TOGETHER = """
    import importlib, os, signal, sys

    def state():
        return dict(os.environ), signal.getsignal(signal.SIGINT), sys.getdlopenflags()

    for name in sys.argv[1:]:
        before = state()
        importlib.import_module(name)
        assert name != "tributary" or state() == before
    import grpc, jax, onnx, pandas, pyarrow.parquet, torch
    from fixture import *

    torch.set_num_threads(3)
    pyarrow.set_cpu_count(5)
    torch.set_flush_denormal(True)
    rows = blobs()
    pandas.DataFrame(rows["x"]).assign(y=rows["y"]).to_parquet("rows.parquet")
    data = {"train": tb.dataset("rows.parquet", fields={"x": [0, 1, 2, 3]}, partition="iid:3")}
    hashes = {final_hash(tb.run(linear_process(), data, workers=each)) for each in (None, 1)}
    assert tb.nn.conv2d(tb.ones((9, 32, 20, 20)), tb.ones((32, 32, 5, 5))).max().round() == 800
    assert any(tb.multiply(np.full(1, 1e-30, "f"), np.full(1, 1e-10, "f")).tobytes())

    assert (torch.get_num_threads(), pyarrow.cpu_count()) == (3, 5)
    images, filters = torch.ones(9, 32, 20, 20), torch.ones(32, 32, 5, 5)
    assert torch.nn.functional.conv2d(images, filters).max() == 800
    assert (torch.tensor(1e-30) * 1e-10).item() == 0
    assert len(pyarrow.parquet.read_table("rows.parquet")) == jax.numpy.ones(240).sum()
    onnx.checker.check_model(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [])))
    grpc.insecure_channel("127.0.0.1:1").close()
    print(*hashes)
    """

MYPY = """
    [mypy]
    check_untyped_defs = True
    [mypy-torch.*,sklearn.*,pandas.*,onnx.*,onnxscript.*,transformers.*,adapted]
    follow_imports = skip
    ignore_missing_imports = True
    """


def first_example(page):
    return re.search(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)[1]


class WheelTest(Case):
    def test_what_it_holds(self):
        with zipfile.ZipFile(WHEEL) as wheel:
            names = wheel.namelist()
            (metadata,) = (
                wheel.read(name).decode() for name in names if name.endswith("/METADATA")
            )
            search_path = re.compile(rb"/libraries-\w+/lib[:\0]")
            self.assertFalse([name for name in names if search_path.search(wheel.read(name))])
        self.assertEqual(
            re.findall(r"(?m)^Requires-Dist: ([a-z_]+)[^;\n]*$", metadata), ["numpy", "ml_dtypes"]
        )
        for wanted in [
            "/py.typed",
            "/nn.pyi",
            "/licenses/nanobind/LICENSE",
            "/licenses/libgrpc/",
            "/licenses/eigen/",
        ]:
            self.assertTrue(any(wanted in name for name in names), wanted)
        for command in ("trib", "trib-server", "trib-worker"):
            self.assertEqual(
                self.output(PACKAGE.parent / "bin" / command, "--version"),
                f"{command} {tb.__version__}\n",
            )

    def test_it_shares_no_symbol_and_no_library(self):
        for file in [*PACKAGE.glob("*.so"), *PACKAGE.glob("lib/*")]:
            lines = self.output(
                "nm", "--dynamic", "--defined-only", "--portability", file
            ).splitlines()
            names = {line.split()[0].split("@")[0] for line in lines if line.split()[1] != "A"}
            shared = {name for name in names if not name.endswith(".tb")}
            self.assertLessEqual(
                shared, {"PyInit__native", "_init", "_fini", "_end", "_edata", "__bss_start"}, file
            )
        needed = self.output("ldd", *PACKAGE.glob("*.so"))
        others = set(re.findall(r"\t(\S+) => ", needed)) - {
            each.name for each in PACKAGE.glob("lib/libtributary-*")
        }
        self.assertTrue(
            all(re.match(r"lib(c|m|dl|rt|pthread|resolv|util)\.so", name) for name in others),
            others,
        )

    def test_beside_other_packages_in_either_order(self):
        script = self.write("together.py", TOGETHER)
        printed = {
            self.output(sys.executable, script, *order)
            for order in (["tributary", *OTHERS], [*OTHERS, "tributary"])
        }
        self.assertRegex("".join(printed), r"^[0-9a-f]{64}\n\Z")

    def test_python_3_11_with_nothing_but_numpy(self):
        script = """
            import sys
            import tributary as tb

            @tb.computation
            def main(x: tb.Clients[float]):
                return tb.federated_sum(x)

            print(sys.version_info[:2], tb.run(main, args={"x": [1, 2]}, workers=1).result)
            print(*sorted({"onnx", "grpc", "pyarrow"} & sys.modules.keys()))
            """
        self.assertEqual(
            self.python(script, interpreter=os.environ["TRIBUTARY_PYTHON"]), "(3, 11) 3.0\n\n"
        )

    def test_a_script_on_the_command_line(self):
        script = "import tributary as tb; print(tb.computation(lambda: 1 + 1)())"
        self.assertEqual(self.output(sys.executable, "-c", script, "argument"), "2\n")


class ManualTest(Case):
    def test_the_readme_trains_the_digits(self):
        printed = self.python(first_example("README.md"))
        self.assertGreater(json.loads(printed.replace("'", '"'))["accuracy"], 0.85)

    def test_the_examples_of_the_manual(self):
        for page in ("python.md", "models.md", "switching.md"):
            blocks = re.findall(
                r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M
            )
            with self.subTest(page):
                self.assertTrue(self.python("\n".join(blocks)))

    def test_mypy_passes_on_the_examples(self):
        self.write("mypy.ini", MYPY)
        for notebook in ROOT.glob("examples/*/*.ipynb"):
            cells = json.loads(notebook.read_text())["cells"]
            self.write(
                f"{notebook.stem}.py",
                "\n".join("".join(each["source"]) for each in cells if each["cell_type"] == "code"),
            )
        self.write("readme.py", first_example("README.md"))
        for example in ROOT.glob("examples/*/*.py"):
            if "import tributary" in example.read_text():
                self.write(f"{example.parent.name}_{example.name}", example.read_text())
        self.output(sys.executable, "-m", "mypy", ".")
        self.write("wrong.py", "import tributary as tb\n\ntb.run(1).histroy\ntb.nn.relu(1, 2)\n")
        found = subprocess.run(
            [sys.executable, "-m", "mypy", "wrong.py"], capture_output=True, text=True
        )
        self.assertIn("Found 2 errors", found.stdout)
