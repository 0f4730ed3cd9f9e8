"""From a file to a right answer with no editing, in each format."""

import gzip
import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bolster.errors import InvalidInput, SourceError
from tests.suggest.conftest import doubts, links, table

NAMES = ["Item ID", "code", "Unit Price", "sold"]
ITEMS = [(n, f"{n:03}", n * 1.25, date(2024, 1, n)) for n in range(1, 8)]
CSV = table(",".join(NAMES), ITEMS)
RECORDS = [dict(zip(NAMES, item, strict=True)) for item in ITEMS]


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), out := io.BytesIO())
    return out.getvalue()


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


XML = "".join(
    f'<item itemId="{n}"><code>{code}</code><unitPrice>{price}</unitPrice><sold>{day}</sold></item>'
    for n, code, price, day in ITEMS
)
FILES = {
    "items.csv": CSV,
    "items.tsv": CSV.replace(",", "\t"),
    "items.txt": "Items sold, by day\nExported 2024\n\n" + CSV.replace(",", "|"),
    "padded/items.csv": "Report,,,\n,,,\n" + CSV,
    "german/items.csv": CSV.replace(",", ";").replace(".", ","),
    "items.csv.gz": gzip.compress(CSV.encode()),
    "shop.zip": zipped({"export/items.csv": CSV, "README.txt": "Hello"}),
    "items.json": json.dumps(RECORDS, default=str),
    "wrapped/items.json": json.dumps({"count": 7, "data": {"rows": RECORDS}}, default=str),
    "items.jsonl": "\n".join(json.dumps(each, default=str) for each in RECORDS),
    "items.parquet": parquet(RECORDS),
    "items.xlsx": workbook({"Sheet1": [["Report"], [], NAMES, *ITEMS]}),
    "items.xml": f"<shop><meta>x</meta><items>{XML}</items></shop>",
}


@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_rows(trial, name):
    (source,) = trial.suggest({name: FILES[name]}).values()
    assert len(source["key"]) == 1
    found = trial.ask(
        "SELECT ?i ?c ?p ?d { ?x a :Item ; :itemId ?i ; :code ?c ; :unitPrice ?p ; :sold ?d }"
    )
    assert found == ITEMS
    assert len(trial.project.query(trial.report["query"])) == len(ITEMS)


def test_types_come_from_all_rows(trial):
    lines = [
        (n, n, 10000 + n, "NA" if n % 2 else n, "NA" if n % 2 else "DE", "true")
        for n in range(30_000)
    ]
    lines.append((1.5, "007", 99999, "-", "FR", "false"))
    trial.suggest({"t.csv": table("late,agent,Zip Code,score,country,ok", lines)})
    assert trial.ask("SELECT (SUM(?v) AS ?s) { ?x :late ?v }") == [
        (sum(line[0] for line in lines),)
    ]
    assert trial.ask('SELECT ?z ?ok { ?x :agent "007" ; :zipCode ?z ; :ok ?ok }') == [
        ("99999", False)
    ]
    assert trial.ask("SELECT (SUM(?v) AS ?s) { ?x :score ?v }") == [(sum(range(0, 30_000, 2)),)]
    assert trial.ask('SELECT (COUNT(*) AS ?n) { ?x :country "NA" }') == [(15_000,)]


def test_dates_and_numbers_are_typed_only_where_the_values_settle_them(trial):
    text = """
        us;eu;open;start_date;bad;grouped;unsure;dotted;version
        3/25/2021 17:00;25.03.2021;03/05/2021;20210325;2021-02-30;1,234.50;1,234;1.234;1.10
        2021-04-01T08:00:00;01.04.2021;04/06/2021;20210401;2021-02-01;7.25;2,500;7;1.1
    """
    found = trial.suggest({"t.csv": text})["t"]
    assert trial.values(":us") == [datetime(2021, 3, 25, 17), datetime(2021, 4, 1, 8)]
    assert (
        trial.values(":eu") == trial.values(":startDate") == [date(2021, 3, 25), date(2021, 4, 1)]
    )
    assert trial.values(":open") == ["03/05/2021", "04/06/2021"]
    assert trial.values(":bad") == ["2021-02-01", "2021-02-30"]
    assert trial.values(":grouped") == [Decimal("1234.5"), Decimal("7.25")]
    assert trial.values(":unsure") == ["1,234", "2,500"]
    assert trial.values(":dotted") == ["1.234", "7"]
    assert trial.values(":version") == ["1.1", "1.10"]
    assert "open is kept as text" in doubts(found) and "unsure is kept as text" in doubts(found)


ORDERS = [
    {"to": {"city": "Gent", "geo": {"lat": 51.05}}, "tags": ["a", "b"],
     "lines": [{"product_id": 1, "n": 2, "notes": ["x", "y"]},
               {"product_id": 1, "n": 2, "notes": []}]},
    {"to": {"city": "Oslo", "geo": None}, "tags": [], "lines": []},
    {"to": None, "tags": ["b"], "lines": [{"product_id": 2, "n": 5, "notes": ["z"]}]},
]  # fmt: skip


@pytest.mark.parametrize("name", ["orders.json", "orders.parquet"])
def test_nested_values_are_all_kept(trial, name):
    content = parquet(ORDERS) if name.endswith("parquet") else json.dumps(ORDERS)
    found = trial.suggest({name: content, "products.csv": "id,name\n1,Tea\n2,Jam\n"})
    assert links(found["orders"]) == {("line.product_id", ":Product")}
    assert trial.ask("SELECT (COUNT(*) AS ?n) { ?x a :Order }") == [(3,)]
    assert trial.values(":toCity") == ["Gent", "Oslo"]
    assert list(map(float, trial.values(":toGeoLat"))) == [51.05]
    assert trial.values(":tag") == ["a", "b", "b"]
    assert trial.values(":note") == ["x", "y", "z"]
    totals = "SELECT ?p (SUM(?n) AS ?s) { ?o :line [ :n ?n ; :product/:name ?p ] } GROUP BY ?p"
    assert trial.ask(totals) == [("Jam", 5), ("Tea", 4)]


def test_maps_mixed_shapes_and_documents_with_values_of_their_own(trial):
    files = {
        "users.json": json.dumps({f"u{n}": {"age": n} for n in range(5)}),
        "mixed.json": json.dumps([{"m": 1, "by": {"2020": 3}}, {"m": {"a": 2}, "by": {"2021": 4}}]),
        "station.json": json.dumps({"place": "Oslo", "readings": [{"t": 1}, {"t": 2}]}),
        "bill.xml": '<bill payer="Ann"><row><sum unit="EUR">3</sum></row>'
        "<row><sum>4</sum></row></bill>",
    }
    trial.suggest(files)
    assert trial.ask("SELECT ?k ?a { ?x :key ?k ; :age ?a }") == [(f"u{n}", n) for n in range(5)]
    assert trial.values(":m") == ["1", '{"a":2}']
    assert trial.ask("SELECT ?k ?v { ?x :by [ :byKey|:key ?k ; :value ?v ] }") == [
        ("2020", 3),
        ("2021", 4),
    ]
    assert trial.ask("SELECT ?p ?t { ?x :place ?p ; :reading/:t ?t }") == [("Oslo", 1), ("Oslo", 2)]
    assert trial.ask("SELECT ?p ?s { ?x :payer ?p ; :row/:sum ?s }") == [("Ann", 3), ("Ann", 4)]
    assert trial.values(":sumUnit") == ["EUR"]


def test_sheets_and_lists_are_sources_of_their_own(trial):
    sheets = {"Teams": [["id", "name"], [1, "Red"]], "Players": [["name", "team_id"], ["Ann", 1]]}
    lists = {"cats": [{"id": 1}], "dogs": [{"id": 1}, {"id": 2}]}
    found = trial.suggest({"club.xlsx": workbook(sheets), "pets.json": json.dumps(lists)})
    assert {name: each["rows"] for name, each in found.items()} == {
        "teams": 1,
        "players": 1,
        "cats": 1,
        "dogs": 2,
    }
    assert trial.ask("SELECT ?p ?t { ?x :name ?p ; :team/:name ?t }") == [("Ann", "Red")]
    assert trial.suggest() == {}


def test_rdf_needs_no_view(trial):
    trial.suggest({"facts.ttl": "<urn:a> <urn:b> 3 ."})
    assert trial.ask(trial.report["query"]) == [("urn:a", "urn:b", 3)]
    trial.suggest()
    assert trial.report["files"] == {}


def test_odd_names_and_values_stay_text(trial):
    names = ["a: b # c", 'say "hi"', "it's", "x\ny", "null", "select", "a.b", "名前", "%", "1st",
             "current_date", "${HOME}", "A", "a", "\x1b[31m\u2028", "\\u0022 .",
             "?", "x'); DROP TABLE t; --"]  # fmt: skip
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    cells = [f"v{n}" for n in range(len(names))]
    found = trial.suggest({"a [b] 'c'.csv": table(header, [cells, ["NA"] * len(names)]).encode()})
    features = found["a_b_c"]["features"]
    assert len(set(features.values())) == len(names)
    assert [trial.values(features[name]) for name in names] == [["NA", cell] for cell in cells]
    assert all(text.replace("\n", "").isprintable() for text in trial.report["files"].values())


def test_a_single_column_and_years_as_names(trial):
    trial.suggest({"words.csv": "word\nx\ny\n", "wide.csv": "country,2019,2020\nNO,1500,2\n"})
    assert trial.values(":word") == ["x", "y"]
    assert trial.values(":column2019") == [1500]


def test_an_encoding_is_given_and_never_guessed(trial):
    with pytest.raises(SourceError, match="--encoding"):
        trial.suggest({"t.csv": "name\nZoë\n".encode("cp1252")}, "t.csv")
    trial.suggest(encoding="windows-1252")
    assert trial.values(":name") == ["Zoë"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "1,Ann,2.5\n2,Bob,3.5\n", "Add a header row"),
        ("t.csv", "", "it is empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.json", '[{"a": 1},', "not valid JSON"),
        ("t.xml", "<a><b>", "not valid XML"),
        ("t.parquet", "nonsense", "t.parquet"),
        ("t.zip", "nonsense", "cannot be unpacked"),
        ("t.db", "nonsense" * 100, "t.db"),
        ("t.png", "nonsense", "suffix"),
    ],
)
def test_what_cannot_be_read_is_one_clear_error(trial, name, content, message):
    before = trial.declared()
    with pytest.raises((InvalidInput, SourceError), match=message):
        trial.suggest({name: content}, name)
    assert trial.declared() == before


def test_bad_rows_and_nameless_columns_are_reported_and_never_skipped(trial):
    trial.suggest({"t.csv": "a,b\n1,2\n3,4\n5,6,7\n", "u.csv": ",c\n0,x\n1,y\n"})
    assert [("t.csv, line 4" in each, "column 1" in each) for each in trial.report["problems"]] == [
        (True, False),
        (False, True),
    ]
    assert trial.values(":c") == ["x", "y"]
    with pytest.raises(SourceError, match="line 4"):
        trial.values(":a")


@pytest.mark.parametrize(
    "text",
    [
        "Staff,as of May\n\nname,pay\nA,10\nB,20\n",
        "Author,Ann,\n,,\nname,team,city\nA,x,p\nB,y,q\n",
        "name,pay\n\nA,NA\nB,20\n",
        "name,pay\nA,10,\nB,20,\n",
    ],
)
def test_the_header_is_told_from_titles_and_rows(trial, text):
    found = trial.suggest({"staff.csv": text})
    assert (found["staff"]["rows"], trial.values(":name")) == (2, ["A", "B"])
