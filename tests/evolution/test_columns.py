"""Columns that come, go and are renamed."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.evolution.scenes import Scene, csv, edited, jsonl, people, renamed, values, without
from tests.remote.mocks import http_server
from tests.sources.projects import failure, wrapper

slow = pytest.mark.slow
VIEW = "?t :id ?id ; :string ?city ; :integer ?wait"
OLD, NEW = people(), people(30)
BOTH = OLD + NEW
LAID_OUT = """\
# Waiting times.
read:
  path: {path}   # by the hour

columns:
  wait: {{default: 0}}  # empty means none
attributes:
  # In capitals.
  place: upper(city) || ''
view: |
  ?t :id ?id ;   # the key
     :string ?place ; :integer ?wait .
"""


def test_a_file_overwritten_before_the_first_check_is_mended_in_place(tmp_path):
    scene = Scene(tmp_path, LAID_OUT.format(path="d.csv"), {"d.csv": csv(OLD)})
    scene.put("d.csv", csv(renamed(OLD, city="ort", wait="zeit", id="k")))
    assert scene.check() == {
        ("column-renamed", "id", "k", True),
        ("column-renamed", "city", "ort", True),
        ("column-renamed", "wait", "zeit", True),
    }
    scene.accept()
    assert scene.text("w.yaml") == (
        LAID_OUT.format(path="d.csv")
        .replace("  wait: {", "  zeit: {")
        .replace("(city) || ''\n", "(ort) || ''\n  id: k\n  wait: zeit\n")
        .replace("upper(ort) || ''", "\"upper(ort) || ''\"")
    )
    assert scene.texts("integer") == values(OLD, "wait")


def test_a_glob_gets_a_version_beside_the_old_and_one_alert(tmp_path):
    scene = Scene(tmp_path, LAID_OUT.format(path="d*.csv"), {"d1.csv": csv(OLD)})
    scene.put("d2.csv", csv(renamed(NEW[:15], wait="wait_time")))
    scene.put("d3.csv", csv(renamed(NEW[15:], wait="wait_time")))
    assert scene.check() == {("column-renamed", "wait", "wait_time", True)}
    assert len(scene.alerts) == 1
    scene.accept()
    assert scene.text("w.yaml") == LAID_OUT.format(path="d*.csv")
    assert "source: w\n" in scene.text("w_v2.yaml")
    assert scene.texts("integer") == values(BOTH, "wait")


@slow
def test_a_fix_leaves_a_later_schema_s_new_column_as_news(tmp_path):
    scene = Scene(tmp_path, wrapper("d*.csv", VIEW), {"d1.csv": csv(OLD)})
    scene.put("d2.csv", csv(renamed(NEW, wait="wait_time")))
    scene.check()
    (first,) = scene.alerts
    scene.put("d3.csv", csv(edited(renamed(people(60), wait="wait_time"), note=lambda _: "x")))
    assert len(scene.check()) == 2
    scene.project.accept(first["id"])
    assert scene.check() == {("column-added", "note", None, False)}
    assert scene.alerts[0]["id"] == "2"
    scene.accept()
    assert scene.texts("integer") == values(BOTH + people(60), "wait")
    assert scene.texts("note") == ["x"] * 30


def test_only_a_certain_rename_is_sure(tmp_path):
    scene = Scene(tmp_path, wrapper("d.csv", VIEW), {"d.csv": csv(OLD)})
    for rows, is_sure in ((OLD, True), (NEW, False)):
        scene.put("d.csv", csv(renamed(rows, id="k")))
        assert scene.check() == {("column-renamed", "id", "k", True)}
        assert scene.alerts[0]["fix"]["sure"] is is_sure
    scene.put("d.csv", csv(OLD))
    assert scene.check() == set()


def test_a_column_replaced_by_an_unlike_one_is_not_renamed(tmp_path):
    scene = Scene(tmp_path, wrapper("d.csv", VIEW), {"d.csv": csv(OLD)})
    rows = renamed(edited(OLD, wait=lambda r: f"{r['id']}@example.org"), wait="email")
    scene.put("d.csv", csv(rows))
    assert scene.check() == {
        ("column-removed", "wait", None, True),
        ("column-added", "email", None, False),
    }
    scene.accept()
    assert (scene.texts("integer"), scene.texts("email")) == ([], values(rows, "email"))


def test_no_fix_lets_a_key_go_missing(tmp_path):
    scene = Scene(tmp_path, wrapper("d.csv", VIEW), {"d.csv": csv(OLD)})
    scene.put("d.csv", csv(without(OLD, "id")))
    assert scene.check() == {("column-removed", "id", None, True)}
    assert scene.alerts[0]["fix"] is None


def test_what_is_no_change_and_a_column_inserted(tmp_path):
    scene = Scene(tmp_path, wrapper("d*.csv", VIEW), {"d1.csv": csv(OLD)})
    scene.put("d2.csv", "id,city,wait,rank,other\n")
    scene.put("d3.csv", "\ufeff" + csv([{"": 0, **dict(reversed(each.items()))} for each in NEW]))
    assert scene.check() == set()
    last = [{"id": r["id"], "Zip Code": "0150", **r} for r in people(60)]
    scene.put("d4.csv", csv(last))
    assert scene.check() == {("column-added", "Zip Code", None, False)}
    assert scene.texts("integer") == values(BOTH + last, "wait")
    scene.accept()
    assert scene.texts("zipCode") == ["0150"] * 30


def test_a_key_first_seen_in_record_30001(tmp_path):
    records = [{"n": i % 9} for i in range(31_000)]
    scene = Scene(tmp_path, wrapper("d.jsonl", "?r :integer ?n"), {"d.jsonl": jsonl(records)})
    records[30_000]["late"] = {"note": "x"}
    scene.put("d.jsonl", jsonl(records))
    assert scene.check() == {("column-added", "late.note", None, False)}


@pytest.mark.parametrize("write", [csv, pytest.param(jsonl, marks=slow)])
def test_a_renamed_optional_column_fails_the_queries_that_need_it(tmp_path, write):
    end, rules = write.__name__, "columns: {wait: {optional: true}}"
    scene = Scene(tmp_path, wrapper(f"d*.{end}", VIEW, rules), {f"d1.{end}": write(OLD)})
    scene.put(f"d2.{end}", write(without(people(60), "wait")))
    assert scene.texts("integer") == values(OLD, "wait")
    scene.put(f"d3.{end}", write(renamed(NEW, wait="delay")))
    assert "no column 'wait', which may be 'delay'" in failure(scene.project, "integer")
    assert len(scene.texts("string")) == 90
    assert ("column-renamed", "wait", "delay", True) in scene.check()
    scene.project.accept(next(each for each in scene.alerts if each["breaking"])["id"])
    assert scene.texts("integer") == values(BOTH, "wait")


def test_a_key_renamed_in_appended_records(tmp_path):
    scene = Scene(tmp_path, wrapper("d.jsonl", VIEW), {"d.jsonl": jsonl(OLD)})
    scene.put("d.jsonl", jsonl(OLD + renamed(NEW[:1], wait="delay")))
    assert "just the rows that have 'delay'" in failure(scene.project, "integer")
    assert scene.check() == {("column-renamed", "wait", "delay", True)}
    scene.accept()
    assert scene.texts("integer") == values(OLD + NEW[:1], "wait")


def nested(records, shape):
    return json.dumps([{"id": each["id"], **shape(each)} for each in records])


@slow
@pytest.mark.parametrize(
    ("extra", "before", "after", "old", "new"),
    [
        ("", lambda r: {"n": r["wait"]}, lambda r: {"a": {"n": r["wait"]}}, "n", "a.n"),
        ("", lambda r: {"n": r["wait"]}, lambda r: {"n": {"value": r["wait"]}}, "n", "n.value"),
        (
            "attributes: {n: a.x}",
            lambda r: {"a": {"x": r["wait"], "c": r["city"]}},
            lambda r: {"a": {"y": r["wait"], "c": r["city"]}},
            "a.x",
            "a.y",
        ),
        (
            "unnest: {item: items}\nattributes: {n: item.x}",
            lambda r: {"items": [{"x": r["wait"]}]},
            lambda r: {"items": [{"y": r["wait"]}]},
            "items.x",
            "items.y",
        ),
        (
            "unnest: {item: items}\nattributes: {n: item.x}",
            lambda r: {"items": [{"x": r["wait"]}]},
            lambda r: {"lines": [{"x": r["wait"]}]},
            "items",
            "lines",
        ),
    ],
    ids=["nests", "becomes an object", "within an object", "within a list", "a list"],
)
def test_a_json_field_that_moves(tmp_path, extra, before, after, old, new):
    declared = wrapper("d*.json", "?t :id ?id ; :integer ?n", extra)
    scene = Scene(tmp_path, declared, {"d1.json": nested(OLD, before)})
    scene.put("d2.json", nested(NEW, after))
    failure(scene.project, "integer")
    assert scene.check() == {("column-renamed", old, new, True)}
    scene.accept()
    assert scene.texts("integer") == values(BOTH, "wait")


@slow
def test_xml(tmp_path):
    def xml(records):
        cells = ("".join(f"<{k}>{v}</{k}>" for k, v in each.items()) for each in records)
        return "<all>" + "".join(f"<one>{each}</one>" for each in cells) + "</all>"

    scene = Scene(tmp_path, wrapper("d.xml", VIEW), {"d.xml": xml(OLD)})
    scene.put("d.xml", xml(renamed(OLD, wait="q")))
    assert scene.check() == {("column-renamed", "wait", "q", True)}
    scene.accept()


@slow
def test_a_workbook(tmp_path):
    import openpyxl

    def save(records):
        book = openpyxl.Workbook()
        for row in (records[0], *(each.values() for each in records)):
            book.active.append(list(row))
        (tmp_path / "wrappers").mkdir(exist_ok=True)
        book.save(tmp_path / "wrappers/d.xlsx")

    save(OLD)
    scene = Scene(tmp_path, wrapper("d.xlsx", VIEW), {})
    save(renamed(OLD, wait="q"))
    assert scene.check() == {("column-renamed", "wait", "q", True)}
    scene.accept()


def test_a_table(tmp_path):
    def run(statement, *rows):
        with closing(sqlite3.connect(tmp_path / "d.db")) as database, database:
            database.executemany(statement, rows) if rows else database.execute(statement)

    run("CREATE TABLE t (id TEXT PRIMARY KEY, city TEXT, wait INTEGER, rank INTEGER)")
    run("INSERT INTO t VALUES (:id, :city, :wait, :rank)", *OLD)
    scene = Scene(tmp_path, f"read: {{database: ../d.db, table: t}}\nview: '{VIEW}'", {})
    run("ALTER TABLE t RENAME wait TO q")
    assert scene.check() == {("column-renamed", "wait", "q", True)}
    scene.accept()
    run("UPDATE t SET q = q * 1000")
    assert "1,000 times larger" in failure(scene.project, "integer")
    assert scene.check() == {("values-shifted", "q", None, True)}
    scene.accept()
    assert scene.texts("integer") == values(OLD, "wait")
    run("DROP TABLE t")
    assert scene.check() == {("source-unreachable", None, None, True)}


@slow
def test_the_pages_of_an_api_are_one_arrival(tmp_path):
    with http_server() as server:

        def serve(records):
            def page(request):
                start = 12 * (int(request.query.get("page", 1)) - 1)
                return records[start : start + 12]

            server.routes["/rows"] = page

        serve(OLD)
        read = f"read: {{url: '{server.url}/rows', paginate: {{page: page, start: 1}}}}"
        scene = Scene(tmp_path, f"{read}\nview: '{VIEW}'", {})
        scene.texts("integer")
        serve(renamed(OLD, wait="q"))
        assert scene.check() == {("column-renamed", "wait", "q", True)}
        scene.accept()
        assert scene.texts("integer") == values(OLD, "wait")


@slow
def test_a_column_of_a_joined_table(tmp_path):
    table = [{"town": each["city"], "size": 10 * len(each["city"])} for each in OLD[:8]]
    joins = "joins: {c: {wrapper: towns, using: {city: town}}}\nattributes: {n: c.size}"
    files = {"d.csv": csv(OLD), "t.csv": csv(table), "towns.yaml": "read: {path: t.csv}"}
    scene = Scene(tmp_path, wrapper("d.csv", "?t :id ?id ; :integer ?n", joins), files)
    before = scene.texts("integer")
    scene.put("t.csv", csv(renamed(table, size="area")))
    assert ("column-renamed", "size", "area", True) in scene.check()
    scene.accept()
    assert scene.texts("integer") == before


def test_a_name_from_the_data_stays_text(tmp_path):
    name = "x\"): {#'"
    scene = Scene(tmp_path, wrapper("d.jsonl", VIEW), {"d.jsonl": jsonl(OLD)})
    rows = edited(renamed(OLD, wait=name), **{"a\nview: ?x": lambda r: r["city"][0]})
    scene.put("d.jsonl", jsonl(rows))
    assert ("column-renamed", "wait", name, True) in scene.check()
    scene.accept()
    assert scene.texts("integer") == values(OLD, "wait")
