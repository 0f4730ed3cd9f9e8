"""Nested fields, `records`, `unnest`, `joins` and `dedupe`."""

import json
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from bolster.errors import InvalidInput
from tests.sources.projects import failure, pairs, parquet, project, texts, wrapper
from tests.support import rows, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

VIEW = "?r :string ?name ; :integer ?n"
A, B = '{"name": "a", "n": 1}', '{"name": "b", "n": 2}'
LONG = "0.12345678901234567891"


def ask(opened, query):
    """The rows, which are the same with the optimizer off."""
    on, off = (sorted(rows(opened.query(query, optimize=o)), key=repr) for o in (True, False))
    assert on == off
    return on


def over_records(root, path, content):
    text = wrapper("d.json", VIEW, read=f"records: {json.dumps(path)}")
    return project(root, {"w.yaml": text, "d.json": content})


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("data.items", f'{{"data": {{"items": [{A}, {B}]}}}}'),
        ("data", f'{{"data": {{"x": {A}, "y": {B}}}}}'),
        ("data", f'{{"data": {A}}}\n{{"data": null}}\n{{"data": [{B}]}}'),
        ("$", f"[{A}, {B}]"),
        ("$[*].a[*].b[*]", f'[{{"a": [{{"b": [{A}]}}, {{}}, {{"b": [{B}]}}]}}]'),
        ("$['a b'].*", f'{{"a b": {{"x": {A}, "y": {B}}}}}'),
        ("$.a[1]", f'{{"a": [0, [{A}, {B}]]}}'),
    ],
)
def test_records(tmp_path, path, content):
    assert pairs(over_records(tmp_path, path, content)) == [("a", 1), ("b", 2)]


def test_a_wrong_path_is_no_empty_table(tmp_path):
    opened = over_records(tmp_path, "data.itms", f'{{"data": {{"items": [{A}]}}}}')
    assert "no 'itms'" in failure(opened, "string")
    write(tmp_path, {"wrappers/d.json": '{"data": {"itms": []}}'})
    assert pairs(opened) == []
    with pytest.raises(InvalidInput, match="not a plain path"):
        over_records(tmp_path / "other", "$.a[?(@.n > 1)]", "{}")


def test_records_by_key_keep_their_digits(tmp_path):
    text = wrapper("d.json", "?r :string ?_key ; :decimal ?x", read="records: by")
    opened = project(tmp_path, {"w.yaml": text, "d.json": f'{{"by": {{"k": {{"x": {LONG}}}}}}}'})
    assert ask(opened, "SELECT ?k ?x { ?r :string ?k ; :decimal ?x }") == [("k", Decimal(LONG))]


ORDERS = """
    read: {path: %s}
    unnest: {tag: tags, part: item.parts, item: items, tr: names}
    attributes: {qty: item.qty, price: item.price, lang: tr.key, word: tr.value,
                 twice: item.qty * 2}
    nodes: {city: "http://city/{address.city}"}
    view: |
      ?r :id ?id ; :link ?city .
      ?row :any ?id ; :string ?tag ; :link ?i, ?t .
      ?i :integer ?qty ; :decimal ?price ; :long ?twice ; :int ?part .
      ?t :any ?lang ; :string ?word .
"""
ITEMS = [
    [{"qty": 1, "price": Decimal(LONG), "parts": [7, 8]}, {"qty": 2, "price": None, "parts": []}],
    [],
]
COLUMNS = {
    "id": ["x", "y"],
    "address": [{"city": "Zoë K"}, None],
    "tags": [["a", "b", "c"], ["d"]],
    "items": ITEMS,
}
LINES = f"""{{"id": "x", "address": {{"city": "Zoë K"}}, "tags": ["a", "b", null, "c"],
 "names": {{"en": "one", "nl": "een"}},
 "items": [{{"qty": 1, "price": {LONG}, "parts": [7, 8]}}, {{"qty": 2, "parts": []}}]}}
{{"id": "y", "tags": "d", "items": []}}"""
NAMES = pa.array([[("en", "one"), ("nl", "een")], []], pa.map_(pa.string(), pa.string()))


@pytest.mark.parametrize(
    ("name", "content"),
    [("d.json", LINES), ("d.parquet", parquet(**COLUMNS, names=NAMES))],
    ids=["json", "parquet"],
)
def test_unnest(tmp_path, name, content):
    opened = project(tmp_path, {"w.yaml": ORDERS % name, name: content})
    tags = (
        "SELECT ?id (COUNT(*) AS ?n) { ?r :any ?id ; :string ?t FILTER(?id > 'o') } GROUP BY ?r ?id"
    )
    assert ask(opened, tags) == [("x", 3), ("y", 1)]
    items = "?r :any ?id ; :link ?i . ?i :integer ?q ; :long ?t OPTIONAL { ?i :decimal ?p }"
    assert ask(opened, f"SELECT ?id ?q ?t ?p {{ {items} }}") == [
        ("x", 1, 2, Decimal(LONG)),
        ("x", 2, 4, None),
    ]
    assert ask(opened, "SELECT ?q ?p { ?i :integer ?q ; :int ?p }") == [(1, 7), (1, 8)]
    names = "SELECT ?l ?w { [] :link [ :any ?l ; :string ?w ] }"
    assert ask(opened, names) == [("en", "one"), ("nl", "een")]
    assert ask(opened, "SELECT ?c { [] :id 'x' ; :link ?c }") == [("http://city/Zoë%20K",)]


def test_two_arrays_are_not_multiplied_unless_a_triple_uses_both(tmp_path):
    extra = "unnest: {a: a, b: b}"
    big = json.dumps({"a": list(range(20_000)), "b": list(range(20_000))})
    files = {
        "w.yaml": wrapper("d.json", "?r :int ?a ; :long ?b", extra),
        "d.json": big,
        "v.yaml": wrapper("e.json", "?t :id ?a ; :string ?b", extra),
        "e.json": '{"a": ["x", "y"], "b": [1, 2.50]}',
    }
    opened = project(tmp_path, files)
    counts = "SELECT (COUNT(DISTINCT ?r) AS ?k) (COUNT(*) AS ?n) { ?r :int|:long ?v }"
    assert ask(opened, counts) == [(1, 40_000)]
    both = [(a, b) for a in "xy" for b in ("1", "2.50")]
    assert ask(opened, "SELECT ?a ?b { ?t :id ?a ; :string ?b }") == both


def test_unnest_of_an_expression_with_a_filter_in_many_files(tmp_path):
    extra = "unnest: {n: \"string_split(ns, ';')\"}\nwhere: n > 1"
    files = {"a.csv": "name,ns\na,1;2;3\nb,1\n", "b.csv": "name,ns\na,2\nc,\n"}
    opened = project(tmp_path, {"w.yaml": wrapper("*.csv", VIEW, extra), **files})
    assert pairs(opened) == [("a", 2), ("a", 2), ("a", 3)]


def test_a_field_is_never_silently_empty(tmp_path):
    extra = "attributes: {a: at.cty, b: items.n, c: at.zip}"
    view = "?r :string ?a ; :integer ?b ; :any ?c"
    record = '{"at": {"city": "x", "ZIP": "007"}, "items": [{"n": 1}]}'
    opened = project(tmp_path, {"w.yaml": wrapper("d.json", view, extra), "d.json": record})
    assert "no column 'at.cty'" in failure(opened, "string")
    assert "column 'items.n' has" in failure(opened, "integer")
    assert texts(opened, "any") == ["007"]


def test_parquet_records_and_fields(tmp_path):
    wide = pa.array([Decimal(LONG)], pa.decimal256(50, 20))
    at = pa.StructArray.from_arrays([pa.array([date(2020, 1, 2)]), wide], ["day", "x"])
    files = {
        "w.yaml": wrapper("d.parquet", "?r :integer ?qty", read="records: items"),
        "d.parquet": parquet(**COLUMNS),
        "v.yaml": wrapper(
            "e.parquet", "?r :any ?a ; :decimal ?x", "attributes: {a: at.day, x: at.x}"
        ),
        "e.parquet": parquet(at=at),
    }
    opened = project(tmp_path, files)
    assert (texts(opened, "integer"), texts(opened, "decimal")) == (["1", "2"], [LONG])
    assert ask(opened, "SELECT ?a { ?r :any ?a }") == [(date(2020, 1, 2),)]


def joining(root, on_miss, aliases="alias,iso\nUK,007\nHolland,NL\nHolland,BQ\n"):
    extra = (
        f"joins: {{c: {{wrapper: aliases, using: {{country: alias}}{on_miss}}}}}\n"
        "attributes: {name: c.iso}"
    )
    files = {
        "w.yaml": wrapper("d.csv", VIEW, extra),
        "d.csv": "country,n\nUK,1\nHolland,2\nMu,3\n,4\n",
        "aliases.yaml": "read: {path: aliases.csv}",
        "aliases.csv": aliases,
    }
    return project(root, files)


@pytest.mark.parametrize(("on_miss", "kept"), [("keep", "1234"), ("skip", "12")])
def test_a_join(tmp_path, on_miss, kept):
    opened = joining(tmp_path, f", on_miss: {on_miss}")
    assert pairs(opened) == [("007", 1), ("BQ", 2), ("NL", 2)]
    assert texts(opened, "integer") == list(kept)


def test_a_join_follows_the_other_wrappers_files_and_declaration(tmp_path):
    opened = joining(tmp_path, "")
    assert "row 3: country = 'Mu' has no match in the wrapper aliases" in failure(opened, "string")
    assert texts(opened, "integer") == list("1234")
    write(tmp_path, {"wrappers/aliases.csv": "alias,iso\nUK,gb\nHolland,nl\nMu,mu\n"})
    assert pairs(opened) == [("gb", 1), ("mu", 3), ("nl", 2)]
    upper = "read: {path: aliases.csv}\nattributes: {iso: upper(iso)}"
    write(tmp_path, {"wrappers/aliases.yaml": upper})
    assert pairs(opened) == [("GB", 1), ("MU", 3), ("NL", 2)]
    (tmp_path / "wrappers/aliases.csv").unlink()
    assert "joined wrapper aliases, no file matches" in failure(opened, "string")


def test_a_wrapper_joins_itself_on_two_columns(tmp_path):
    extra = (
        "joins: {up: {wrapper: w, using: {boss: n, firm: firm}}}\n"
        "attributes: {name: up.name}\nwhere: up.n < n"
    )
    data = "firm,n,name,boss\nx,1,a,\nx,2,b,1\ny,1,c,\ny,3,d,1\n"
    opened = project(tmp_path, {"w.yaml": wrapper("d.csv", VIEW, extra), "d.csv": data})
    assert pairs(opened) == [("a", 2), ("c", 3)]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("joins: {c: {wrapper: othr, using: n}}", "Did you mean 'other'"),
        ("joins: {c: {wrapper: other, using: n}}", "form a cycle"),
        ("joins: {c: {wrapper: w, using: []}}", "joins.c.using"),
        ("unnest: {a: b.x, b: a.x}", "form a cycle"),
        ("unnest: {c: x}\njoins: {c: {wrapper: w, using: n}}", "both"),
        ("dedupe: {order_by: n}", "'dedupe.by' is missing"),
    ],
)
def test_a_wrong_entry_is_refused(tmp_path, extra, words):
    other = "read: {path: d.csv}\njoins: {x: {wrapper: w, using: n}}"
    with pytest.raises(InvalidInput, match=words):
        project(tmp_path, {"w.yaml": wrapper("d.csv", VIEW, extra), "other.yaml": other})


def test_dedupe_across_files(tmp_path):
    files = {
        "w.yaml": wrapper("*.csv", VIEW, "dedupe: {by: [name], order_by: at}"),
        "1.csv": "name,n,at\na,1,10\nb,2,5\nb,3,5\nc,4,1\n,8,1\n",
        "2.csv": "name,n,at\na,5,9\nc,6,1\nb,7,\n,9,1\n",
    }
    opened = project(tmp_path, files)
    assert texts(opened, "integer") == list("13689")
    write(tmp_path, {"wrappers/0.csv": "name,n,at\na,0,11\nc,0,1\n"})
    assert pairs(opened) == [("a", 0), ("b", 3), ("c", 6)]
    write(tmp_path, {"wrappers/0.csv": "name,n,at\na,0,soon\n"})
    assert "column 'at' has 'soon'" in failure(opened, "integer")


def test_dedupe_keeps_whole_records_and_orders_by_instant(tmp_path):
    lines = """
        {"name": "a", "n": [1, 2], "at": "2020-01-01T09:00:00Z"}
        {"name": "a", "n": [3], "at": "2020-01-01T10:00:00+02:00"}
    """
    extra = "unnest: {n: n}\ndedupe: {by: name, order_by: at}"
    opened = project(tmp_path, {"w.yaml": wrapper("d.jsonl", VIEW, extra), "d.jsonl": lines})
    assert pairs(opened) == [("a", 1), ("a", 2)]


def test_a_join_with_an_empty_table(tmp_path):
    opened = joining(tmp_path, ", on_miss: keep", aliases="alias,iso\n")
    assert (pairs(opened), texts(opened, "integer")) == ([], list("1234"))


def test_each_element_joins_a_typed_table(tmp_path):
    extra = (
        "unnest: {n: ns}\njoins: {c: {wrapper: days, using: n, on_miss: skip}}\n"
        "attributes: {day: c.day}"
    )
    files = {
        "w.yaml": wrapper("d.json", "?r :string ?name ; :any ?day", extra),
        "d.json": '[{"name": "a", "ns": [9, 1, 2]}, {"name": "b", "ns": [9]}]',
        "days.yaml": "read: {path: days.parquet}",
        "days.parquet": parquet(n=[1, 2], day=[date(2020, 1, 1), date(2020, 1, 2)]),
    }
    opened = project(tmp_path, files)
    assert texts(opened, "string") == ["a"]
    found = ask(opened, "SELECT ?d { ?r :string 'a' ; :any ?d }")
    assert found == [(date(2020, 1, 1),), (date(2020, 1, 2),)]


def test_a_file_whose_lists_are_all_empty(tmp_path):
    extra = "unnest: {i: items}\nattributes: {n: i.qty}"
    files = {
        "1.json": '{"name": "a", "items": []}',
        "2.json": '{"name": "b", "items": [{"qty": 1}]}',
    }
    opened = project(tmp_path, {"w.yaml": wrapper("*.json", VIEW, extra), **files})
    assert (texts(opened, "string"), pairs(opened)) == (["a", "b"], [("b", 1)])
