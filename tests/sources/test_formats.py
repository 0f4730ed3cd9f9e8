"""Workbooks, XML, archives, other spellings of numbers and dates, and large files."""

import gzip
import io
import os
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from bolster.sources import csv_files, inspect
from bolster.workspace.project import Project
from tests.sources.projects import ONTOLOGY, failure, pairs, parquet, project, texts, wrapper
from tests.support import make_project, write

VIEW = "?r :string ?name ; :integer ?n"
CSV, CLEAN = b"name,n\na,1\nb,2\n", [("a", 1), ("b", 2)]


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def over(root, path, content, view=VIEW, **keys):
    name = path.partition("/")[0]
    return project(root, {"w.yaml": wrapper(path, view, **keys), name: content})


TABLE = [["Report"], [], ["Name", "N"], ["a", 1], [], ["b", "2"]]
XML = b'<r xmlns="urn:x"><i name="a"><n>1</n></i><i name="b"><n unit="kg"> 2 </n></i></r>'
SAVED = {
    "d.csv.gz": gzip.compress(CSV),
    "d.xml.gz": gzip.compress(XML),
    "d.parquet.gz": gzip.compress(parquet(name=["a", "b"], n=[1, 2])),
    "d.zip": zipped({"x/d.csv": CSV, "README.txt": "Hello", "__MACOSX/x/._d.csv": "\0"}),
    "d.zip/stops.txt": zipped({"feed/stops.txt": CSV, "feed/trips.txt": "name,n\nz,9\n"}),
    "d.zip/*.csv": zipped({"1.csv": "name,n\na,1\n", "2.csv": "n;name\n2;b\n"}),
    "d.zip/b.xlsx": zipped({"b.xlsx": workbook(data=TABLE)}),
    "d.xlsx": workbook(notes=[["About"]], data=TABLE),
    "blank.csv": b"\xef\xbb\xbfname,,n\na,x,1\nb,y,2\n",
    "inserted.csv": b"name,new,n\na,5,1\nb,6,2\n",
}
DOUBTFUL = [
    ("d.csv.gz", gzip.compress(CSV)[:-6], "cannot be unpacked"),
    ("d.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "2 data files"),
    ("d.zip/c.csv", zipped({"a.csv": CSV}), "no member matches c.csv"),
    ("d.zip", CSV, "not a zip archive"),
    ("d.xlsx", CSV, "not a readable workbook"),
    ("d.xlsx", workbook(a=TABLE, b=TABLE), "Set read.sheet"),
    ("d.xlsx", workbook(a=[["name", "n"], ["a", "#DIV/0!"]]), "#DIV/0!"),
    ("d.csv", CSV + b"Total,3\n", "row 3: it is the total"),
    ("d.xml", XML[:-4], "not valid XML"),
    ("d.xml", b'<!DOCTYPE r [<!ENTITY e SYSTEM "w.yaml">]><r><i><n>&e;</n></i></r>', "entity"),
    ("d.xml", b"<r><i><n>1</n><n>2</n></i></r>", "column 'n' has"),
]


@pytest.mark.parametrize("path", SAVED)
def test_the_same_rows_saved_differently(tmp_path, path):
    assert pairs(over(tmp_path, path, SAVED[path])) == CLEAN


@pytest.mark.parametrize(("path", "content", "words"), DOUBTFUL, ids=[c[2] for c in DOUBTFUL])
def test_a_doubtful_file(tmp_path, path, content, words):
    assert words in failure(over(tmp_path, path, content), "integer")


def test_a_row_that_is_only_named_total_counts(tmp_path):
    assert pairs(over(tmp_path, "d.csv", CSV + b"Total,9\n")) == [("Total", 9), *CLEAN]


def test_cells_are_exact(tmp_path):
    rows = [
        ["s", "x", "d", "t"],
        ["007", 1.234, date(2021, 3, 5), datetime(2021, 3, 5, 23, 59, 59)],
        [12, "1.234,5", "31/12/2021", None],
        [1e-7, None, None, None],
    ]
    view = "?r :string ?s ; :decimal ?x ; :date ?d ; :dateTime ?t"
    opened = over(tmp_path, "d.xlsx", workbook(a=TABLE, b=rows), view, read="sheet: b")
    assert texts(opened, "string") == ["0.0000001", "007", "12"]
    assert texts(opened, "decimal") == ["1.234", "1234.5"]
    assert texts(opened, "date") == ["2021-03-05", "2021-12-31"]
    assert texts(opened, "dateTime") == ["2021-03-05T23:59:59"]


def test_xml_names_in_two_namespaces_are_two_columns(tmp_path):
    content = b"""<r xmlns="urn:x" xmlns:m="urn:m"><i><m:name>a</m:name><n>1</n></i>
        <i><name>x</name><m:name>b</m:name><n>2</n></i></r>"""
    assert texts(over(tmp_path / "plain", "d.xml", content), "string") == ["x"]
    extra = """attributes: {name: '"m:name"'}"""
    assert pairs(over(tmp_path / "prefixed", "d.xml", content, extra=extra)) == CLEAN


def test_a_typeset_minus_sign(tmp_path):
    assert pairs(over(tmp_path, "d.csv", "name,n\na,\N{MINUS SIGN}5\n")) == [("a", -5)]


def test_xml_records_and_repeated_elements(tmp_path):
    content = b"""<r><about/><all><i><at city="a"/><v><n>1</n></v></i>
        <i><at city="b"/><v><n>2</n></v><v><n>3</n></v></i></all></r>"""
    extra = "unnest: {v: v}\nattributes: {name: at.@city, n: v.n}"
    opened = over(tmp_path, "d.xml", content, extra=extra, read="records: all/i")
    assert pairs(opened) == [*CLEAN, ("b", 3)]
    write(tmp_path, {"wrappers/d.xml": content.replace(b"all", b"some")})
    assert "no element all/i" in failure(opened, "string")


@pytest.mark.parametrize(
    ("feature", "cells", "expected"),
    [
        ("decimal", ["1.234,56", "2.000", "3,5"], ["1234.56", "2000", "3.5"]),
        ("decimal", ["1,234.56", "2,000", "1 000"], ["1000", "1234.56", "2000"]),
        ("decimal", ["1.234", "0.125"], ["0.125", "1.234"]),
        ("integer", ["1.234.567", "2.000"], ["1234567", "2000"]),
        ("date", ["31/12/2021", "03/05/2021"], ["2021-05-03", "2021-12-31"]),
        (
            "date",
            ["12/31/2021", "3/5/2021", "Feb 1 2020"],
            ["2020-02-01", "2021-03-05", "2021-12-31"],
        ),
        ("dateTime", ["12/31/2021 1:05 PM"], ["2021-12-31T13:05:00"]),
        ("any", ["1,5", "2"], ["1.5", "2"]),
        ("any", ["192.168.100.200"], ["192.168.100.200"]),
        ("decimal", ["1.234", "5"], "columns.v.decimal_mark"),
        ("integer", ["1,234"], "columns.v.decimal_mark"),
        ("decimal", ["1.5", "1,5"], "column 'v' has '1,5'"),
        ("date", ["03/05/2021"], "columns.v.formats"),
        ("date", ["31/12/2021", "12/31/2021"], "columns.v.formats"),
    ],
)
def test_a_column_settles_its_form_or_names_the_key(tmp_path, feature, cells, expected):
    content = "k;v\n" + "".join(f"x;{cell}\n" for cell in cells)
    opened = over(tmp_path, "d.csv", content, f"?r :string ?k ; :{feature} ?v")
    if isinstance(expected, str):
        assert expected in failure(opened, feature)
    else:
        assert texts(opened, feature) == expected


def test_a_declared_decimal_mark(tmp_path):
    opened = over(tmp_path, "d.csv", "name;n\na;1.234\n", read="decimal_mark: ','")
    assert pairs(opened) == [("a", 1234)]


@pytest.mark.parametrize("padding", [0, 2**19], ids=["batched", "singly"])
def test_the_files_of_a_glob_are_read_one_way(tmp_path, padding):
    def day(text):
        return f"d,x\n{text},{'x' * padding}\n"

    files = {"w.yaml": wrapper("*.csv", "?r :date ?d"), "1.csv": day("03/05/2021")}
    opened = project(tmp_path, files)
    assert "columns.d.formats" in failure(opened, "date")
    write(tmp_path, {"wrappers/2.csv": day("31/12/2021")})
    assert texts(opened, "date") == ["2021-05-03", "2021-12-31"]
    write(tmp_path, {"wrappers/3.csv": day("12/30/2021")})
    assert "columns.d.formats" in failure(opened, "date")


def test_a_folder_that_cannot_be_listed_fails(tmp_path, monkeypatch):
    files = {"w.yaml": wrapper("d/**/*.csv", VIEW), "d/a/1.csv": CSV, "d/shut/2.csv": CSV}
    scandir = os.scandir

    def guarded(path="."):  # permissions do not stop root
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    opened = project(tmp_path, files)
    monkeypatch.setattr(os, "scandir", guarded)
    assert "d/shut cannot be listed" in failure(opened, "string")
    write(tmp_path, {"wrappers/w.yaml": wrapper("d/**/*.csv", VIEW, read="exclude: shut")})
    assert pairs(opened) == CLEAN


@pytest.mark.parametrize(
    ("last", "feature", "expected"),
    [
        ("123456789012,-7.5,2020-01-02", "integer", ["1", "123456789012"]),
        ("2,1234567.5,2020-01-02", "decimal", ["1.5", "1234567.5"]),
        ("2,1.2575,2020-01-02", "decimal", ["1.2575", "1.5"]),
        (f"{10**20},1,2020-01-02", "integer", ["1", str(10**20)]),
        ("2,1,31/12/2021", "date", ["2020-01-01", "2021-12-31"]),
        ("1.7,1,2020-01-02", "integer", "row 3: column 'n' has '1.7'"),
        ("2,1,2020-01-02 10:00", "date", "row 3: column 'd'"),
        ("2,1_0,2020-01-02", "decimal", "row 3: column 'x'"),
        ("2,1", "date", "fewer than"),
        ("n,x,d", "date", "header is repeated"),
    ],
)
def test_a_large_file_may_differ_from_its_first_rows(
    tmp_path, monkeypatch, last, feature, expected
):
    monkeypatch.setattr(inspect, "LARGE", 0)
    monkeypatch.setattr(csv_files, "_SAMPLE", 1)
    content = f"n,x,d\n1,1.5,2020-01-01\n1,,\n{last}\n"
    opened = over(tmp_path, "d.csv", content, "?r :integer ?n ; :decimal ?x ; :date ?d")
    if isinstance(expected, str):
        assert expected in failure(opened, feature)
    else:
        assert sorted(set(texts(opened, feature))) == expected


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CSV,
        CSV.replace(b"\n", b"\r\n"),
        CSV.replace(b"\n", b"\r"),
        CSV.replace(b"a,1\n", b"a,1\r\n"),
        CSV.replace(b"name,n", b'"name","n"'),
        b",name,n\n0,a,1\n1,b,2",
        b"\n" + CSV,
        b"Report\n" + CSV,
    ],
)
def test_a_large_file_loses_its_header_and_no_row(tmp_path, monkeypatch, content):
    monkeypatch.setattr(inspect, "LARGE", 0)
    assert pairs(over(tmp_path, "d.csv", content)) == CLEAN


def test_progress_within_one_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(inspect, "LARGE", 0)
    seen = []
    root = make_project(tmp_path, ONTOLOGY, {"w.yaml": wrapper("d.csv", VIEW), "d.csv": CSV})
    assert pairs(Project(root, progress=lambda label, *_: seen.append(label))) == CLEAN
    assert "Staging d.csv: 10%" in seen
