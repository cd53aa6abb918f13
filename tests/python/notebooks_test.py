"""Notebooks, in a real Jupyter kernel."""

import csv
import xml.etree.ElementTree as ElementTree

import nbclient
import nbformat
from fixture import ROOT, Case


class NotebooksTest(Case):
    def execute(self, notebook):
        """Returns the outputs of all cells."""
        nbclient.NotebookClient(notebook, timeout=600, kernel_name="python3").execute()
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    def printed(self, outputs):
        return "".join(each.text for each in outputs if each.get("name") == "stdout")

    def shown(self, outputs, kind):
        return [each.data[kind] for each in outputs if kind in each.get("data", {})]

    def test_a_cnn_with_a_sweep(self):
        outputs = self.execute(nbformat.read(ROOT / "examples/digits/sweep.ipynb", 4))
        theirs, ours = (float(part.split(": ")[1]) for part in self.printed(outputs).split(", "))
        self.assertEqual(theirs, ours)
        self.assertGreater(ours, 0.88)
        (figure,) = self.shown(outputs, "image/svg+xml")
        self.assertIn("rate=0.1 (3 seeds)", "".join(ElementTree.fromstring(figure).itertext()))
        pages = "".join(self.shown(outputs, "text/html"))
        self.assertIn('<progress value="40" max="40">', pages)
        self.assertIn('<progress value="240" max="240">', pages)
        self.assertIn("&lt;h2&gt;Evaluation", pages)
        with open("accuracy.csv") as table:
            self.assertEqual(len(list(csv.DictReader(table))), 2 * 20)

    def test_four_hospitals_over_tls(self):
        printed = self.printed(
            self.execute(nbformat.read(ROOT / "examples/hospitals/four_sites.ipynb", 4))
        )
        self.assertIn("sites: ['aarau', 'basel', 'chur', 'davos']", printed)
        self.assertIn("same bits: True", printed)

    def test_a_later_cell_redefines_a_function(self):
        cells = [
            "import tributary as tb\nfrom typing import NamedTuple\n%precision 3",
            "class Pair(NamedTuple):\n    a: int\n    b: int\n    def total(self): return self.a "
            "+ self.b",
            "scale = 2\ndef f(x): return x * scale",
            "%config Completer.greedy = False\nmain = tb.computation(lambda: Pair(f(1), "
            "10).total())",
            "print(main())",
            "def f(x): return -x * scale",
            "scale = 3\nprint(main())",
            "import numpy as np\n\ndef f(x):\n    return np.exp(x)",
            "try:\n    main()\nexcept tb.Refused as error:\n    print(error.line, "
            "str(error).splitlines()[-1])",
        ]
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        self.assertEqual(
            self.printed(self.execute(notebook)), "12\n7\n4 help: write tb.exp instead\n"
        )
