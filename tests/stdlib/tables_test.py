"""The same rows in every format. tests/data has CSV's dialects and the partitions."""

import bz2
import datetime
import decimal
import gzip
import json
import lzma
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fixture import Library

COLUMNS = {
    "age": [61, 45, 70, 38],
    "weight": [80.5, None, 66.25, 71.0],
    "ill": [True, False, True, False],
    "ward": ["b", "a", "b", "a"],
}
CSV = b"age,weight,ill,ward\n61,80.5,true,b\n45,,false,a\n70,66.25,true,b\n38,71,false,a\n"
FIELDS = "'age': int64[None], 'weight': float64[None], 'ill': tb.bool[None], 'ward': string[None]"
EXPECTED = [{**COLUMNS, "weight": [80.5, "NaN", 66.25, 71.0]}]


def json_lines(columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)


class TablesTest(Library):
    def words(self, keys, fields=FIELDS):
        source = f"@tb.computation\ndef main(d: Clients[{{{fields}}}]):\n    return d"
        return self.command(source, "--data", self.write("d.toml", "[d]\n" + keys))

    def read(self, keys, fields=FIELDS):
        """Also with no room for the rows in memory."""
        whole = self.lines(*self.words(keys, fields))[0]
        self.assertEqual(self.lines(*self.words(keys + "\nmemory = '1 B'", fields))[0], whole)
        return whole

    def save(self, columns, name="t"):
        pq.write_table(pa.table(columns), self.folder / f"{name}.parquet", row_group_size=3)
        self.write(f"{name}.jsonl", json_lines(columns))
        return [f"files = '{name}.parquet'\n", f"files = '{name}.jsonl'\n"]

    def test_every_format_gives_the_same_rows(self):
        self.save(COLUMNS)
        np.savez(self.folder / "t.npz", **{**COLUMNS, "weight": [80.5, np.nan, 66.25, 71]})
        np.savez_compressed(self.folder / "packed.npz", **np.load(self.folder / "t.npz"))
        self.write("t.csv", CSV)
        self.write("t.json", "[" + ",\n".join(json_lines(COLUMNS).splitlines()) + "]")
        self.write("t.csv.bz2", bz2.compress(CSV))
        self.write("t.csv.xz", lzma.compress(CSV))
        self.write("t.csv.zst", pa.compress(CSV, "zstd", asbytes=True))
        self.write("T.JSONL.GZ", gzip.compress(json_lines(COLUMNS).encode()))
        with zipfile.ZipFile(self.folder / "t.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("t.csv", CSV)
        for path in sorted(self.folder.iterdir()):
            with self.subTest(path.name):
                self.assertEqual(self.read(f"files = '{path.name}'"), EXPECTED)

    def test_sites_may_order_and_spell_their_columns_differently(self):
        self.save(COLUMNS, "north")
        self.save({f" {name.upper()}": COLUMNS[name] for name in reversed(COLUMNS)}, "south")
        self.assertEqual(self.read("files = ['north.jsonl', 'south.parquet']"), EXPECTED * 2)
        self.assertEqual(self.read("files = ['north.parquet', 'south.jsonl']"), EXPECTED * 2)

    def test_a_type_that_is_left_out_is_that_of_the_rows(self):
        source = "@tb.computation\ndef main(d):\n    return d"
        self.write("t.csv", b"Ward list\n\n" + CSV.replace(b",", b";").replace(b".", b","))
        for keys in [*self.save(COLUMNS), "files = 't.csv'"]:
            with self.subTest(keys):
                words = self.command(source, "--data", self.write("d.toml", "[d]\n" + keys))
                self.assertEqual(self.lines(*words)[0], EXPECTED)
                inferred = self.trib("check", *words[1:])
                self.assertEqual(inferred, self.trib("check", self.words(keys)[1]))

    def test_a_word_among_numbers_is_pointed_out(self):
        source = "@tb.computation\ndef main(d):\n    return analytics.mean(d.weight)"
        self.write("t.csv", CSV.replace(b"80.5", b"<5"))
        self.assert_stops(self.command(source, "--data", "d=t.csv"), "has text in 'weight'")

    def test_a_table_of_files_names_its_clients(self):
        self.save(COLUMNS, "a")
        self.save({name: cells[:1] for name, cells in COLUMNS.items()}, "b")
        keys = "files = { south = 'a.parquet', north = 'b.jsonl' }"
        self.assertEqual([len(client["age"]) for client in self.read(keys)], [1, 4])
        self.assertRegex(self.trib("data", "d.toml"), "(?s)north.*south")

    def test_parquet_types_of_pandas_and_others(self):
        columns = {
            "age": pa.array([61.0, 45, 70, 38], pa.float32()),
            "weight": pa.array(COLUMNS["weight"]).cast(pa.decimal128(6, 2)),
            "ill": pa.array([1, 0, 1, 0], pa.int8()),
            "ward": pa.array(COLUMNS["ward"]).dictionary_encode(),
            "unread": [{"a": 1}] * 4,
        }
        pq.write_table(pa.table(columns), self.folder / "t.parquet")
        self.assertEqual(self.read("files = 't.parquet'"), EXPECTED)

    def test_typed_numbers_take_markers_and_ignore_the_decimal_mark(self):
        columns = {
            "a": pa.array([-999.9, 1.5], pa.float32()),
            "b": pa.array([1.25, 72.5]).cast(pa.decimal128(6, 3)),
        }
        pq.write_table(pa.table(columns), self.folder / "t.parquet")
        keys = "files = 't.parquet'\ndecimal = ','\nmissing = ['-999,9']"
        rows = self.read(keys, "'a': float64[None], 'b': float64[None]")
        self.assertEqual(rows, [{"a": ["NaN", 1.5], "b": [1.25, 72.5]}])

    def test_times_read_alike_in_every_unit(self):
        stays = np.array([2 * 86400, -6 * 3600, "NaT"], "m8[s]")
        seen = np.array(["2020-09-13T18:00:00", "1969-12-31", "NaT"], "M8[s]")
        fields = "'stay': float64[None], 'seen': string[None], 'day': float64[None]"
        expected = {
            "stay": [2, -0.25, "NaN"],
            "seen": ["2020-09-13 18:00:00", "1969-12-31", ""],
            "day": [
                (datetime.date(2020, 9, 13) - datetime.date(1970, 1, 1)).days + 0.75,
                -1,
                "NaN",
            ],
        }
        for unit in ["s", "ms", "us", "ns"]:
            columns = {"stay": stays.astype(f"m8[{unit}]"), "seen": seen.astype(f"M8[{unit}]")}
            pq.write_table(pa.table(columns), self.folder / f"{unit}.parquet")
            np.savez(self.folder / f"{unit}.npz", **columns)
        keys = "files = ['*.parquet', '*.npz']\nfields = { day = 'seen' }"
        self.assertEqual(self.read(keys, fields), [expected] * 8)

    def test_equal_values_have_one_text(self):
        instant = datetime.datetime(2020, 9, 13, 12, 26, 40, 250_000, datetime.UTC)
        late = datetime.datetime(9999, 12, 31)
        for text, value, kinds in [
            ("2020-09-13 12:26:40.25Z", instant, [("ms", "UTC"), ("ns", "Europe/Paris")]),
            ("12:26:40.25", instant.time(), [pa.time32("ms"), pa.time64("ns")]),
            ("2020-09-13", instant.date(), [pa.date32(), pa.date64()]),
            ("9999-12-31", late, [("ms", None)]),
            ("70.5", decimal.Decimal("70.5"), [pa.decimal128(5, 1), pa.decimal128(9, 4)]),
            ("0", decimal.Decimal(0), [pa.decimal128(5, 0), pa.decimal128(20, 10)]),
            ("0.1", 0.1, [pa.float32(), pa.float64()]),
        ]:
            for kind in kinds:
                column = pa.array([value], pa.timestamp(*kind) if type(kind) is tuple else kind)
                pq.write_table(
                    pa.table({"x": column}),
                    self.folder / "t.parquet",
                    use_deprecated_int96_timestamps=value is late,
                )
                words = self.words("files = 't.parquet'", "'x': string[None]")
                self.assertEqual(self.lines(*words), [[{"x": [text]}]], kind)

    def test_wide_and_sparse_json_lines(self):
        """Time that grew with the square of the columns would be hours here."""
        columns = 200_000
        self.write("wide.jsonl", (json.dumps({f"c{i}": i for i in range(columns)}) + "\n") * 2)
        words = self.words("files = 'wide.jsonl'", "'c7': int64[None]")
        self.assertEqual(self.lines(*words), [[{"c7": [7, 7]}]])
        self.write("sparse.jsonl", "".join(f'{{"c{i}": 1}}\n' for i in range(columns)))
        (survey,) = self.lines("data", "sparse.jsonl", "--json")
        self.assertEqual([c["missing"] for c in survey["columns"]], [columns - 1] * columns)

    def test_a_key_that_an_object_repeats_is_refused(self):
        self.write("t.jsonl", '{"a": 1, "b": 2, "a": 3}')
        self.assert_stops(self.words("files = 't.jsonl'", "'a': int64[None]"), "two keys named 'a'")
        self.assertEqual(self.read("files = 't.jsonl'", "'b': int64[None]"), [{"b": [2]}])

    def test_a_long_text_is_not_copied_for_each_row_that_repeats_it(self):
        """The copies would take 500 GB."""
        rows = pa.array(np.zeros(10**6, np.int32))
        table = pa.table({"note": pa.DictionaryArray.from_arrays(rows, ["x" * 500_000])})
        for store_schema in [True, False]:
            path = self.folder / "t.parquet"
            pq.write_table(table, path, write_statistics=False, store_schema=store_schema)
            (survey,) = self.lines("data", path, "--json")
            self.assertEqual(survey["rows"], 10**6)
            self.assertEqual(survey["columns"], [{"name": "note", "holds": "text", "missing": 0}])

    def test_a_hive_folder_gives_its_columns(self):
        sites = ["St Mary's/2", None, "St Mary's/2", "b"]
        table = pa.table({**COLUMNS, "site": sites, "year": [2024, 2024, 2023, 2024]})
        pq.write_to_dataset(table, self.folder / "t", partition_cols=["site", "year"])
        self.write("t/_SUCCESS", "")
        fields = "'site': string[None], 'year': int64[None], 'age': int64[None]"
        expected = zip(
            [s or "" for s in sites], [2024, 2024, 2023, 2024], COLUMNS["age"], strict=True
        )
        expected = list(expected)
        for files in ["t", "t/site=*", "t/*/*/*.parquet"]:
            clients = self.read(f"files = '{files}'", fields)
            rows = [row for c in clients for row in zip(*c.values(), strict=True)]
            self.assertCountEqual(rows, expected)
        by_year = self.read("files = 't'\npartition = 'column:year'", "'year': int64[None]")
        self.assertEqual(by_year, [{"year": [2023]}, {"year": [2024] * 3}])

    def test_every_format_takes_a_column_from_its_folder(self):
        self.write("t/site=a/t.csv", CSV)
        self.write("t/site=b/t.jsonl", json_lines(COLUMNS))
        (self.folder / "t/site=c").mkdir()
        np.savez(self.folder / "t/site=c/t.npz", age=COLUMNS["age"])
        self.assertEqual(
            self.read("files = 't'", "'site': string[None]"), [{"site": [s] * 4} for s in "abc"]
        )

    def test_names_in_a_zip_need_not_be_ascii(self):
        np.savez(self.folder / "t.npz", größe=[170, 180])
        rows = self.read("files = 't.npz'\nfields = { x = 'größe' }", "'x': int64[None]")
        self.assertEqual(rows, [{"x": [170, 180]}])

    def test_an_encoding_keeps_its_last_letter(self):
        self.write("t.csv", "city\nHue".encode("cp1258"))
        rows = self.read("files = 't.csv'\nencoding = 'windows-1258'", "'city': string[None]")
        self.assertEqual(rows, [{"city": ["Hue"]}])

    def test_json_that_nests_without_end_is_refused(self):
        self.write("t.jsonl", '{"a": ' + "[" * 10**6 + "]" * 10**6 + ', "b": 1}')
        self.assert_stops(self.words("files = 't.jsonl'", "'b': int64[None]"), "nest too deeply")

    def test_fields_dropping_and_partitions(self):
        keys = "fields = { x = ['age', 'weight'] }\ndrop_missing = true\npartition = 'column:ward'"
        for files in self.save(COLUMNS):
            self.assertEqual(
                self.read(files + keys, "'x': float32[None, 2]"),
                [{"x": [[38, 71]]}, {"x": [[61, 80.5], [70, 66.25]]}],
            )

    def test_a_list_column_is_a_matrix_or_ragged(self):
        columns = {"pair": [[1, 2], [3, 4], [5, 6], [7, 8]], "words": [["a"], [], ["b", "c"], []]}
        for files in self.save(columns):
            fields = "'pair': int32[None, 2], 'words': Ragged[string[None]]"
            self.assertEqual(self.read(files, fields), [columns])
            self.assert_stops(self.words(files, "'words': string[None, None]"), "row 2", "words")

    def test_npy_in_every_layout(self):
        x = self.random.integers(0, 200, (6, 2, 3))
        for stored in [x, x.astype("u1"), x.astype(">f4"), x.astype("f2"), np.asfortranarray(x)]:
            np.save(self.folder / "x.npy", stored)
            found = self.read("fields = { x = 'x.npy' }", "'x': float32[None, 2, 3]")
            self.assertEqual(found, [{"x": x.tolist()}])
        clients = self.read("fields = { x = 'x.npy' }\npartition = 'iid:3'", "'x': int64[None, 6]")
        self.assertCountEqual([row for c in clients for row in c["x"]], x.reshape(6, 6).tolist())

    def test_three_parts_share_no_row(self):
        self.write("t.csv", "\n".join(["x", *map(str, range(50))]))

        def part(name, more=", validation = 0.1"):
            return f"files = 't.csv'\nsplit = {{ part = '{name}', test = 0.2{more} }}\n"

        def rows(*part_of):
            return self.read(part(*part_of), "'x': int64[None]")[0]["x"]

        parts = [rows(name) for name in ["train", "validation", "test"]]
        self.assertEqual(list(map(len, parts)), [35, 5, 10])
        self.assertCountEqual(sum(parts, []), range(50))
        self.assertEqual(rows("test", ""), parts[2])
        leaking = part("train") + "[test]\n" + part("test", ", seed = 1")
        self.assert_stops(self.words(leaking), "'test' would share rows with 'd'")

    def test_na_is_missing_only_among_numbers(self):
        self.write("t.csv", "dose,pain\nNA,none\n2,mild\n3,\n")
        (survey,) = self.lines("data", "t.csv", "--json")
        self.assertEqual([column["missing"] for column in survey["columns"]], [1, 1])

    def test_a_bad_cell_is_named(self):
        for files in self.save({"age": [61, 45, 70, 38.5]}):
            words = self.words(files, "'age': int64[None]")
            self.assert_stops(words, files.split("'")[1], "row 4", "age", "38.5")

    def test_pickles_and_cut_files_are_refused(self):
        np.savez(self.folder / "objects.npz", age=np.array([{}], object))
        self.assert_stops(self.words("files = 'objects.npz'", "'age': int64[None]"), "objects")
        self.save(COLUMNS)
        np.savez(self.folder / "t.npz", age=COLUMNS["age"])
        np.save(self.folder / "t.npy", COLUMNS["age"])
        self.write("t.csv.gz", gzip.compress(CSV))
        for name in ["t.parquet", "t.jsonl", "t.npz", "t.npy", "t.csv.gz"]:
            self.write(name, (self.folder / name).read_bytes()[:-9])
            keys = f"fields.age = '{name}'" if name == "t.npy" else f"files = '{name}'"
            self.assert_stops(self.words(keys, "'age': int64[None]"), name)

    def test_trib_data_counts_before_anything_runs(self):
        self.write("t.csv", CSV)
        for files in [*self.save(COLUMNS), "files = 't.csv'\n"]:
            self.write("d.toml", f"[d]\n{files}partition = 'column:ward'")
            (survey,) = self.lines("data", "d.toml", "--json")
            self.assertEqual(survey["clients"], [{"name": name, "rows": 2} for name in "ab"])
            missing = {column["name"]: column["missing"] for column in survey["columns"]}
            self.assertEqual(missing, {"age": 0, "weight": 1, "ill": 0, "ward": 0})
            self.assertIn("d: 2 clients, 4 rows", self.trib("data", "d.toml"))
