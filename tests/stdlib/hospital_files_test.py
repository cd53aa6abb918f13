"""Workbooks and the files of statistical packages, dates, and each site's own spellings."""

import datetime
import struct
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
from fixture import Library

DAY = datetime.datetime(2020, 12, 31)
DAYS = (DAY - datetime.datetime(1970, 1, 1)).days
FIELDS = "'age': float64[None], 'sex': string[None], 'seen': float64[None]"
EXPECTED = [{"age": [61.5, "NaN", 70], "sex": ["male", "female", ""], "seen": [DAYS, -1, "NaN"]}]
LABELS = {1: "male", 2: "female"}
DATES = [DAY, datetime.datetime(1969, 12, 31), None]


class Files(Library):
    def words(self, keys, fields=FIELDS):
        kind = f": Clients[{{{fields}}}]" if fields else ""
        source = f"@tb.computation\ndef main(d{kind}):\n    return d"
        return self.command(source, "--data", self.write("d.toml", "[d]\n" + keys))

    def read(self, keys, fields=FIELDS):
        return self.lines(*self.words(keys, fields))[0]

    def column(self, cells, keys="", dtype="float64"):
        self.write("t.csv", "x;y\n" + "".join(f'"{cell}";1\n' for cell in cells))
        return self.words("files = 't.csv'\n" + keys, f"'x': {dtype}[None]")

    def read_column(self, *arguments):
        return self.lines(*self.column(*arguments))[0][0]["x"]

    def workbook(self, epoch=None, **sheets):
        book = openpyxl.Workbook()
        book.epoch = epoch or book.epoch
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(self.folder / "t.xlsx")
        return "files = 't.xlsx'\n"

    def save_packages(self, repeats=1):
        table = pd.DataFrame({"age": [61.5, np.nan, 70], "sex": [1, 2, np.nan], "seen": DATES})
        table = pd.concat([table] * repeats, ignore_index=True)
        coded = {"variable_value_labels": {"sex": LABELS}, "missing_ranges": {"age": [-9]}}
        for name, packed in [("t.sav", False), ("t.zsav", True)]:
            marked = table.fillna({"age": -9})
            pyreadstat.write_sav(marked, str(self.folder / name), compress=packed, **coded)
        table.to_stata(
            self.folder / "t.dta",
            write_index=False,
            convert_dates={"seen": "td"},
            value_labels={"sex": LABELS},
        )
        named = table.assign(sex=table.sex.map(LABELS).fillna(""))
        pyreadstat.write_xport(named, str(self.folder / "t.xpt"))
        return ["t.sav", "t.zsav", "t.dta", "t.xpt"]


ROWS = [["Age", "sex", "seen"], [61.5, "male", DATES[0]], ["#N/A", "female", DATES[1]], [70]]


class Workbooks(Files):
    def test_a_title_and_empty_rows_make_no_difference(self):
        rows = [["Register; 2020"], [], *ROWS[:2], [], *ROWS[2:], [], []]
        for epoch in [None, openpyxl.utils.datetime.CALENDAR_MAC_1904]:
            self.assertEqual(self.read(self.workbook(epoch, data=rows)), EXPECTED)

    def test_types_are_inferred(self):
        rows = [["n", "x", "text", "truth"], [1, 1.234, 'a "b"\nc', True], [2, "2,5", "7", False]]
        expected = {
            "n": [1, 2],
            "x": [1.234, 2.5],
            "text": ['a "b"\nc', "7"],
            "truth": [True, False],
        }
        self.assertEqual(self.read(self.workbook(data=rows), ""), [expected])

    def test_a_row_of_totals_is_refused(self):
        keys = self.workbook(data=[*ROWS, [None, "Total"]])
        self.assert_stops(self.words(keys), "sheet 'data'", "row 5", "totals")

    def test_the_sheet_is_the_one_with_the_columns_or_must_be_named(self):
        self.assertEqual(self.read(self.workbook(notes=[["age"], [1]], data=ROWS)), EXPECTED)
        keys = self.workbook(old=ROWS[:2], new=ROWS)
        self.assert_stops(self.words(keys), "set 'sheet'", "'old', 'new'")
        self.assertEqual(self.read(keys + "sheet = 'New'"), EXPECTED)
        self.assert_stops(self.words(keys + "sheet = 'neu'"), "'neu'", "'old', 'new'")

    def test_a_formula_without_its_value_is_refused(self):
        keys = self.workbook(data=[*ROWS, ["=A2+1", "male"]])
        self.assert_stops(self.words(keys), "row 5", "formula")

    def test_one_past_a_limit_is_refused(self):
        keys = self.workbook(data=ROWS)
        path = self.folder / "t.xlsx"
        with zipfile.ZipFile(path) as book:
            parts = {name: book.read(name) for name in book.namelist()}
        wide = "".join(f'<row r="{i}"><c r="XFD{i}"><v>1</v></c></row>' for i in range(9, 20_000))
        for rows, text in [(wide, "200000000 cells"), ('<row r="1048577"/>', "1048576 rows")]:
            with zipfile.ZipFile(path, "w") as book:
                for name, part in parts.items():
                    book.writestr(
                        name, part.replace(b"</sheetData>", f"{rows}</sheetData>".encode())
                    )
            self.assert_stops(self.words(keys), "limit of " + text)


class Packages(Files):
    def test_dates_labels_and_missing_codes(self):
        for name in self.save_packages():
            with self.subTest(name):
                self.assertEqual(self.read(f"files = '{name}'"), EXPECTED)
                self.assertEqual(self.read(f"files = '{name}'", ""), EXPECTED)

    def test_a_number_field_gets_the_codes_and_recode_takes_either(self):
        self.save_packages()
        self.assertEqual(
            self.read("files = 't.sav'", "'sex': float64[None]"), [{"sex": [1, 2, "NaN"]}]
        )
        keys = "files = 't.dta'\nrecode.sex = { 1 = 'm', female = 'f' }"
        self.assertEqual(self.read(keys, "'sex': string[None]"), [{"sex": ["m", "f", ""]}])

    def test_a_file_that_is_cut_short_is_refused(self):
        self.workbook(data=ROWS)
        for name in [*self.save_packages(100), "t.xlsx"]:
            whole = (self.folder / name).read_bytes()
            for size in [0, 30, len(whole) // 2 + 1, len(whole) - 250]:
                with self.subTest(name, size=size):
                    self.write(name, whole[:size])
                    self.assert_stops(self.words(f"files = '{name}'"), name, "cut short")

    def test_one_with_too_many_columns_is_refused(self):
        header = b"$FL2" + b" " * 60 + struct.pack("<5id", 2, -1, 0, 0, 0, 100)
        header += b"01 Jan 2012:00:00" + b" " * 67
        variables = [
            struct.pack("<6i8s", 2, 0, 0, 0, 0x50802, 0x50802, b"V%-7d" % i) for i in range(120_001)
        ]
        self.write("t.sav", header + b"".join(variables) + struct.pack("<2i", 999, 0))
        self.assert_stops(self.words("files = 't.sav'"), "limit of 120000 columns")


class Dates(Files):
    def test_clear_spellings(self):
        cells = [
            "2020-12-31",
            "31.12.2020",
            "2020/12/31",
            "31-Dec-2020",
            "31DEC2020",
            "Dec 31, 2020",
        ]
        self.assertEqual(self.read_column(cells), [DAYS] * 6)
        cells = ["31.12.2020 06:00", "12/31/2020 6:00 PM", "12:00:00", "1.2.1970"]
        self.assertEqual(self.read_column(cells), [DAYS + 0.25, DAYS + 0.75, 0.5, 31])
        for cells in [["31.12.2020", "2020"], ["2,5", "2024-05-01"]]:
            self.assert_stops(self.column(cells), "row 3", "both plain numbers and dates")

    def test_a_column_may_show_whether_its_days_come_first(self):
        self.assertEqual(self.read_column(["02/01/1970", "13/01/1970"]), [1, 12])
        self.assertEqual(self.read_column(["02/01/1970", "01/13/1970"]), [31, 12])
        for cells in [["02/01/1970"], ["02/01/1970", "13/01/1970", "01/13/1970"], ["31.12.20"]]:
            self.assert_stops(self.column(cells), "row 2", "date_format")
        self.assert_stops(self.column(["30.02.2020"]), "row 2")

    def test_a_format_decides(self):
        for spelling in ["%m/%d/%Y", "MM/DD/YYYY"]:
            keys = f"date_format = '{spelling}'"
            self.assertEqual(self.read_column(["02/01/1970", "1970-01-03"], keys), [31, 2])
            self.assert_stops(self.column(["13/01/1970"], keys), "date_format")
        self.assertEqual(self.read_column([19700105, ""], "date_format.x = '%Y%m%d'"), [4, "NaN"])
        self.assert_stops(self.column([1], "date_format = '%Y%m%d'"), "date_format.COLUMN")


class Spellings(Files):
    def test_recode_serves_numbers_and_texts(self):
        keys = "recode.x = { WAHR = true, '<5' = 2.5, 9 = '' }\ndecimal = ','"
        self.assertEqual(
            self.read_column(["WAHR", " <5", "9,0", "7,5"], keys), [1, 2.5, "NaN", 7.5]
        )
        self.assertEqual(
            self.read_column(["99,90", "1,5"], "recode.x = { '99.9' = '' }"), ["NaN", 1.5]
        )
        keys = "recode.x = { ja = 'yes', yes = 'no' }"
        self.assertEqual(self.read_column(["ja", "yes", "Ja"], keys, "string"), ["yes", "no", "Ja"])
        self.assert_stops(self.column(["<5"]), "recode")
        self.assert_stops(self.column([1], "recode.xx = { a = 1 }"), "'xx', which is no column")

    def test_texts_are_compared_in_one_form(self):
        apart = unicodedata.normalize("NFD", "Zürich")
        self.assertEqual(self.read_column([apart, "Zürich"], "", "string"), ["Zürich"] * 2)
        self.assertEqual(self.read_column([apart], "recode.x = { 'Zürich' = 1 }"), [1])
        source = f"""
@tb.computation
def main(x: Clients[string[None]]):
    return analytics.mean(analytics.factor(x, ["Bern", "{apart}"]).codes)
"""
        self.assertEqual(self.last(source, x=[["Zürich"], [apart, "Bern", "Bern"]]), 0.5)

    def test_a_file_may_lack_an_optional_column(self):
        self.write("a.csv", "Export\nage,bmi\n50,20\n")
        self.write("b.csv", "Export\nage\n60\n")
        keys, fields = "files = '*.csv'\n", "'age': int64[None], 'bmi': float64[None]"
        self.assert_stops(self.words(keys, fields), "b.csv", "'optional'")
        keys += "optional = ['bmi']\n"
        expected = [{"age": [50], "bmi": [20]}, {"age": [60], "bmi": ["NaN"]}]
        self.assertEqual(self.read(keys, fields), expected)
        self.assert_stops(self.words(keys + "drop_missing = true", fields), "every row")

    def test_trib_data_shows_each_files_values(self):
        self.write("s/a.csv", "arm,age,seen\nDrug,50,31.12.2020\nplacebo,,01.01.2019\n")
        self.write("s/b.csv", 'arm,age,seen\n"drug ",70,2018-05-06\n')
        [survey] = self.lines("data", "s", "--json")
        arm, age, seen = survey["columns"]
        self.assertEqual(arm["files"][0]["levels"], {"Drug": 1, "placebo": 1})
        self.assertEqual(arm["alike"], [["Drug", "drug "]])
        self.assertEqual([(x["name"], x["missing"]) for x in age["files"]], [("a", 1), ("b", 0)])
        self.assertEqual(
            (age["range"], seen["range"]), (["50", "70"], ["2018-05-06", "2020-12-31"])
        )
        self.assertIn("'Drug' and 'drug ' differ only in case or spaces", self.trib("data", "s"))
