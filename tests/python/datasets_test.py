"""Rows in memory, against the same rows in files."""

import datetime
import decimal
import sys
from typing import NamedTuple
from unittest import mock

import jax.numpy
import numpy as np
import pandas
import pyarrow
import torch
import tributary as tb
from fixture import Case, blobs, final_hash, linear_process
from tributary import Clients, float32, int64


@tb.computation
def main(rows):
    return rows


def read(source=None, **keys):
    """Returns the rows of each client, with inferred types."""
    return tb.run(main, data={"rows": tb.dataset(source, **keys)}).result


def table():
    return pandas.DataFrame(
        {
            "Age": pandas.array([50, None, 70], "Int64"),
            "ill": [True, False, True],
            "site": pandas.Categorical(["north", "süd", "north"]),
            "note": ["a", None, "c"],
            "seen": pandas.to_datetime(["1970-01-02", "1970-01-12", None]),
            "dose": np.array([1.5, np.nan, 2], np.float16),
            "visits": [[1, 2], [], [3]],
        }
    )


class Pairs(torch.utils.data.Dataset):
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows["y"])

    def __getitem__(self, i):
        return torch.tensor(self.rows["x"][i]), int(self.rows["y"][i])


class SourcesTest(Case):
    def test_every_source_trains_as_the_file_does(self):
        rows = blobs()
        frame = pandas.DataFrame(rows["x"]).add_prefix("p").assign(y=rows["y"], unused="text")
        frame.to_csv("rows.csv", index=False)
        arrow = pyarrow.Table.from_pandas(frame)
        tensors = {name: torch.tensor(each) for name, each in rows.items()}
        lists = pyarrow.FixedSizeListArray.from_arrays(rows["x"].ravel(), 4)
        columns = {"fields": {"x": "p*"}}
        sources = {
            "file": ("rows.csv", columns),
            "pandas": (frame, columns),
            "arrow": (arrow, columns),
            "chunks": (pyarrow.concat_tables([arrow[:100], arrow[100:100], arrow[100:]]), columns),
            "fixed lists": (pyarrow.table({"x": lists, "y": rows["y"]}), {}),
            "numpy": (rows, {}),
            "columns first": (
                {"x": np.asfortranarray(rows["x"].astype(">f8")), "y": rows["y"]},
                {},
            ),
            "lists": ({name: each.tolist() for name, each in rows.items()}, {}),
            "torch": (tensors, {}),
            "jax": ({"x": jax.numpy.asarray(rows["x"]), "y": rows["y"]}, {}),
            "tensor dataset": (torch.utils.data.TensorDataset(*tensors.values()), {}),
            "pairs": (Pairs(rows), {}),
            "read in place": (rows, {"memory": "1 kB"}),
        }
        hashes = {}
        for name, (source, keys) in sources.items():
            keys = {"partition": "dirichlet:5:0.5:y", **keys}
            data = {
                part: tb.dataset(source, split={"part": part, "test": 0.2}, **keys)
                for part in ("train", "test")
            }
            hashes[name] = final_hash(tb.run(linear_process(), data, rounds=2))
            if name in ("pandas", "fixed lists", "file"):
                hashes[f"{name} on workers"] = final_hash(
                    tb.run(linear_process(), data, rounds=2, workers=2)
                )
        self.assertEqual(hashes, dict.fromkeys(hashes, hashes["file"]))

    def test_a_table_has_the_types_and_values_of_its_parquet_file(self):
        table().to_parquet("rows.parquet")
        (expected,) = read("rows.parquet")
        np.testing.assert_equal(expected["Age"], [50, np.nan, 70])
        np.testing.assert_equal(expected["seen"], [1, 11, np.nan])
        self.assertEqual(expected["note"].tolist(), ["a", "", "c"])
        self.assertEqual([row.tolist() for row in expected["visits"]], [[1, 2], [], [3]])
        np.testing.assert_equal(read(table()), [expected])
        np.testing.assert_equal(read(pyarrow.Table.from_pandas(table())), [expected])
        on_workers = tb.run(main, data={"rows": table()}, workers=1).result
        np.testing.assert_equal(on_workers, [expected])

    def test_pandas_needs_no_pyarrow(self):
        frame = table()
        expected = read(frame)
        with mock.patch.dict(sys.modules, pyarrow=None):
            dataset = tb.dataset(frame)
        np.testing.assert_equal(tb.run(main, data={"rows": dataset}).result, expected)

    def test_clients_by_name(self):
        frames = {"b/2": table()[:1], "a": table()[1:]}
        self.assertEqual(tb.dataset(clients=frames).sizes(), {"a": 2, "b/2": 1})
        for number, frame in enumerate(frames.values()):
            frame[["Age"]].to_parquet(f"{number}.parquet")
        self.assertEqual(
            tb.dataset(clients={"z": "0.parquet", "y": "1.parquet"}).sizes(), {"y": 2, "z": 1}
        )
        self.assertEqual(
            tb.dataset(table().set_index("site"), partition="column:site").sizes(),
            {"north": 2, "süd": 1},
        )

    def test_gaps(self):
        source = {"a": np.ma.masked_equal([1, 2, 3], 2), "b": [5, 6, -999]}
        np.testing.assert_equal(
            read(source, missing=[-999]), [{"a": [1, np.nan, 3], "b": [5, 6, np.nan]}]
        )
        np.testing.assert_equal(
            read(source, missing=[-999], drop_missing=True), [{"a": [1], "b": [5]}]
        )

    def test_only_the_fields_that_are_read_are_in_the_program(self):
        rows = {
            "id": np.arange(240),
            "X": blobs()["x"].astype(float),
            "gaps": np.full(240, np.nan),
            "y": blobs()["y"],
        }

        class Rows(NamedTuple):
            x: float32[None, 4]
            y: int64[None]

        inferred = tb.compile(linear_process(), {"train": rows})
        self.assertEqual(inferred.digest, tb.compile(linear_process(data=Rows)).digest)
        run = tb.run(inferred, {"train": tb.dataset(rows, drop_missing=True)})
        self.assertGreater(run.history[0]["metrics"]["loss"], 0)

    def test_fields_that_are_taken_by_position_all_stay(self):
        def loss(w, batch):
            return tb.mean((batch[1] * w - batch.c) ** 2)

        rows = {"a": np.zeros(4), "b": np.ones(4), "c": np.full(4, 3.0)}
        run = tb.run(tb.learning.fedavg(tb.float32(1), loss), {"train": rows})
        self.assertEqual(run.history[0]["metrics"]["loss"], 4)

    def test_a_computation_keeps_the_fields_that_it_uses(self):
        frame = {"a": [1.0, 2, 30], "g": ["p", "q", "q"], "notes": ["x", "y", None]}
        rows = tb.dataset(frame, drop_missing=True)

        def through(use):
            @tb.computation
            def main(v):
                return tb.analytics.mean(v.a), use(v)

            return main(rows)

        for use in [
            lambda v: None,
            lambda v: tb.analytics.group_by(v, by="g", stats="a"),
            lambda v: tb.federated_map(lambda each: each.a * 2, v),
        ]:
            self.assertEqual(through(use)[0], 11)
        for use in [
            lambda v: v,
            lambda v: {"deep": [tb.federated_map(lambda each: (1, each), v)]},
            lambda v: tb.federated_map(lambda each: len(tb.tree_leaves([each])), v),
            lambda v: tb.federated_map(lambda each: each[-1], v),
            lambda v: tb.federated_map(lambda each: each._asdict(), v),
            lambda v: v[0],
        ]:
            self.assertEqual(through(use)[0], 1.5)

    def test_stored_text_stays_text(self):
        codes = ["250.1", "250.10", "008", "None"]
        frame = pandas.DataFrame({"a": codes, "b": pandas.Categorical(codes), "c": ["yes"] * 4})
        frame.to_parquet("codes.parquet")
        frame.to_json("codes.jsonl", orient="records", lines=True)
        for source in (frame, frame.astype(object), "codes.parquet", "codes.jsonl"):
            np.testing.assert_equal(read(source), [{"a": codes, "b": codes, "c": ["yes"] * 4}])

    def test_long_keys_do_not_merge(self):
        source = pandas.DataFrame({"id": pandas.array([2**53, 2**53 + 1, None], "Int64")})
        with self.refuses("row 3", "drop_missing"):
            read(source)
        self.assertEqual(read(source, drop_missing=True)[0]["id"].tolist(), [2**53, 2**53 + 1])

    def test_cells_that_are_python_objects(self):
        source = {
            "number": [1.234, pandas.NA, decimal.Decimal("120")],
            "day": [datetime.date(1970, 1, 3), pandas.NaT, pandas.Timestamp("1970-01-02 12:00")],
            "month": pandas.Series(pandas.period_range("1970-01", periods=3, freq="M")),
            "word": ["a", pandas.NA, "b"],
        }
        expected = {
            "number": [1.234, np.nan, 120],
            "day": [2, np.nan, 1.5],
            "month": [0, 31, 59],
            "word": ["a", "", "b"],
        }
        np.testing.assert_equal(read(source), [expected])

    def test_a_change_between_runs_reaches_every_column(self):
        x, y = np.arange(3.0), np.arange(3, dtype=np.int16)
        rows = tb.dataset({"x": x, "y": y})
        x[:], y[:] = 7, 7
        np.testing.assert_equal(main(rows)[0], {"x": [7] * 3, "y": [7] * 3})

    def test_a_large_array_is_not_copied_and_not_written(self):
        script = """
            import resource
            import numpy as np
            import tributary as tb

            x = np.ones((50_000, 2_000), np.float32)
            x.flags.writeable = False
            peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            before = peak()
            process = tb.learning.fedavg(tb.zeros(2_000), lambda w, b: tb.mean(b.x @ w))
            for partition in ["iid:100", "column:site"]:
                rows = tb.dataset({"x": x, "site": np.arange(len(x)) // 500}, partition=partition)
                tb.run(process, {"train": rows, "test": rows})
            print((peak() - before) / x.nbytes)
            """
        self.assertLess(float(self.python(script)), 0.3)


class RefusalsTest(Case):
    def test_sources_and_keys(self):
        rows = blobs(10)
        for source, keys, text in [
            ({"x": rows["x"], "y": rows["y"][:5]}, {}, "'x' has 10 rows, but 'y' has 5"),
            (rows["x"], {}, '{"x": x, "y": y}'),
            ({"x": rows["x"] * 1j}, {}, "column 'x' has elements of the type complex64"),
            ({"x": 3}, {}, "column 'x' must be"),
            ({}, {}, "no column"),
            (object(), {}, "not a source of rows"),
            (torch.utils.data.DataLoader(Pairs(rows)), {}, "give its .dataset"),
            (rows, {"partiton": "iid:2"}, "did you mean 'partition'"),
            (rows, {"partition": "iid"}, "iid:"),
            (rows, {"delimiter": ";"}, "no effect on rows in memory"),
            (rows, {"seed": object()}, "cannot hold a object"),
            ("data.toml", {}, "names its own datasets"),
        ]:
            with self.subTest(text), self.refuses(text):
                tb.dataset(source, **keys)

    def test_a_key_is_refused_at_its_line(self):
        with self.refuses("'seed' must be a whole number") as caught:
            tb.dataset(blobs(), seed=-1)
        line = sys._getframe().f_lineno - 1
        self.assertEqual((caught.exception.file, caught.exception.line), (__file__, line))

    def test_a_cell_that_does_not_fit(self):
        ages = {"Age": int64[None]}

        @tb.computation
        def total(rows: Clients[ages]):
            return tb.federated_sum(tb.federated_map(lambda rows: rows["Age"].sum(), rows))

        with self.refuses("row 2", "drop_missing"):
            total(tb.dataset(table()))
        self.assertEqual(total(rows=tb.dataset(table(), drop_missing=True)), 120)

    def test_splits_that_would_share_rows(self):
        data = {
            part: tb.dataset(
                pandas.DataFrame({"y": np.arange(20)}),
                split={"part": part, "test": 0.2, "seed": seed},
            )
            for seed, part in enumerate(["train", "test"])
        }
        with self.refuses("'test' would share rows with 'train'"):
            tb.run(linear_process(), data)

    def test_a_field_that_is_missing(self):
        with self.refuses("no field 'x'", "'fields'"):
            tb.run(linear_process(), {"train": table()})
        with self.refuses("no dataset 'train'"):
            tb.compile(linear_process())


class CodesTest(Case):
    """A CSV file does not say whether 250.1 and 250.10 are two codes or one number."""

    def run_on(self, cells, function):
        @tb.computation
        def main(rows):
            return function(rows)

        text = "".join(f"{cell},{i}\n" for i, cell in enumerate(cells))
        return main(rows=tb.dataset(self.write("rows.csv", "code,age\n" + text)))

    def test_a_program_that_could_mean_either_is_refused(self):
        for cells in [("250.1", "250.10"), ("008", "8"), ("250", "250.0")]:
            with self.refuses("'code'", f"has both {cells[0]} and {cells[1]}", "string[None]"):
                self.run_on(cells, lambda rows: tb.analytics.group_by(rows, by="code"))

    def test_any_other_reads_numbers(self):
        def total(rows):
            return tb.federated_sum(tb.federated_map(lambda own: tb.sum(own.code), rows))

        def keys(rows):
            return tb.federated_map(lambda own: own.code, rows)

        def ages(rows):
            return tb.federated_map(lambda own: own.age, rows)

        self.assertEqual(self.run_on(["1.5", "1.50"], total), 3)
        self.assertEqual(self.run_on(["1.5", "1.50"], ages)[0].tolist(), [0, 1])
        self.assertEqual(self.run_on(["1.50", "2.25", "1.50"], keys)[0].tolist(), [1.5, 2.25, 1.5])
