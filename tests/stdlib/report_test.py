import csv
import html.parser
import shlex
from xml.etree import ElementTree

from fixture import Library

MARKUP = "<img src=x onerror=alert(1)>"
PROGRAM = f"""
DECAY = tb.param("decay", 0.5)

@tb.computation
def initialize():
    return tb.federated_value(1.0, tb.SERVER)

@tb.computation
def step(state, x: Clients[float]):
    metrics = {{"loss": state, "own": x, "{MARKUP}": state, "note": "</td>{MARKUP}"}}
    return tb.federated_map(lambda s: s * DECAY, state), metrics
"""


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= set(dict(attributes))

    def handle_data(self, data):
        self.texts.append(data.strip())


class ReportTest(Library):
    def train(self, name, *flags):
        words = self.command(PROGRAM, "--rounds", 4, "--out", name, *flags, x=[1, 2, 7])
        return self.lines(*words)[-1], Page(self.folder / name / "report.html")

    def test_a_run_has_curves_spread_and_costs(self):
        _, page = self.train("run")
        for text in ["loss", "metrics.own", "seconds", "bytes from each client", "0.125"]:
            self.assertIn(text, page.texts)

    def test_its_command_repeats_the_run(self):
        last, page = self.train("it's $mine", "--set", "decay=0.25", "--seed", 7)
        command = next(text for text in page.texts if text.startswith("trib run"))
        again = self.lines(*shlex.split(command)[1:])[-1]
        self.assertEqual(again["state_sha256"], last["state_sha256"])
        self.assertTrue((self.folder / "it's $mine/previous").exists())

    def test_users_text_stays_text_and_nothing_is_fetched(self):
        _, page = self.train(MARKUP)
        self.assertIn(MARKUP, page.texts)
        self.assertFalse({"img", "script", "link"} & set(page.tags))
        self.assertFalse({"src", "href", "onerror"} & page.attributes)

    def test_runs_share_their_charts(self):
        _, single = self.train("fast")
        self.train("slow", "--set", "decay=0.9")
        self.trib("report", "fast", "slow", "-o", "both.html")
        both = Page(self.folder / "both.html")
        self.assertEqual(both.tags.count("figure"), single.tags.count("figure"))
        for text in ["fast", "slow", "0.125", "0.729"]:
            self.assertIn(text, both.texts)

    def test_a_figure_and_its_table(self):
        self.train("a", "--seed", 1)
        self.train("b", "--seed", 2)
        self.train("=c<", "--set", "decay=0.9")
        runs = ["report", "a", "b", "=c<"]
        self.trib(*runs, "--metric", "loss", "--x-axis", "seconds", "-o", "loss.svg")
        texts = set(ElementTree.parse(self.folder / "loss.svg").getroot().itertext())
        self.assertLessEqual({"seconds of training", "a, b (2 seeds)", "=c<"}, texts)
        self.trib(*runs, "--metric", "loss", "-o", "loss.csv")
        rows = list(csv.DictReader((self.folder / "loss.csv").read_text().splitlines()))
        self.assertEqual([row["seeds"] for row in rows], ["2"] * 4 + ["1"] * 4)
        self.assertEqual([float(row["mean"]) for row in rows[:4]], [1, 0.5, 0.25, 0.125])
        self.assertEqual(rows[-1]["run"], "'=c<")
        self.assert_stops([*runs, "--metric", "los", "-o", "loss.svg"], "metrics.loss")

    def test_lists_of_one_length_make_a_table(self):
        source = f"""
@tb.computation
def main():
    return {{"ward": tb.asarray(["{MARKUP}", "b"]), "count": tb.asarray([7, 8])}}
"""
        self.last(source, "--out", "run")
        texts = [text for text in Page(self.folder / "run/report.html").texts if text]
        start = texts.index("ward")
        self.assertEqual(texts[start : start + 6], ["ward", "count", MARKUP, "7", "b", "8"])

    def test_no_cell_is_a_formula_or_breaks_its_row(self) -> None:
        names = ["=1+1", "+1", "-a", "@b", " =c", "d\n=e", "f\t=g"]
        numbers = [-1.5, *range(6)]
        source = f"""
@tb.computation
def main():
    return {{"=ward": tb.asarray({names}), "change": tb.asarray({numbers}), "note": "=h"}}
"""
        self.last(source, "--out", "run")
        texts = [text for text in Page(self.folder / "run/report.html").texts if text]
        start = texts.index("'=ward")
        cells = ["'=1+1", "'+1", "'-a", "'@b", "' =c", r"d\n=e", r"f\t=g"]
        self.assertEqual(texts[start + 2 : start + 16 : 2], cells)
        self.assertEqual(texts[start + 3], "-1.5")
        self.assertIn("'=h", texts)

    def test_a_folder_without_a_run_is_refused(self):
        self.assert_stops(["report", "nowhere"], "nowhere")
