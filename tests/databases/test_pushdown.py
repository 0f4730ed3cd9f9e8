"""Each answer is Oxigraph's over the materialized graph, and comes from few rows of the driver."""

import os
import sqlite3
from contextlib import closing
from random import Random

import pyoxigraph as ox
import pytest

from bolster.sources.databases.connection import Connection
from bolster.workspace.project import Project
from tests.compare import by_value, canonical
from tests.databases import shop
from tests.databases.conftest import KINDS, create
from tests.w3c.manifests import read_solutions

HEAD = """BASE <http://example.org/> PREFIX : <http://example.org/>
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> """
# A query, the most rows that it may fetch, and the kinds of database that may fetch more.
CASES = {
    "iri": ("SELECT * { <Customer/7> :name ?n }", 1),
    "another spelling of a key": ("SELECT * { <Customer/007> :name ?n }", 1),
    "key": ("SELECT * { ?c :customerId 7 ; :name ?n }", 1),
    "describe": ("SELECT * { <Order/7> ?p ?v }", 1),
    "bind": ("SELECT * { BIND(<Customer/7> AS ?c) ?c :name ?n }", 1),
    "values": ("SELECT * { ?c :name ?n } VALUES ?c { <Customer/7> <Customer/9> <Order/1> }", 2),
    "undef": ("SELECT * { ?c :name ?n VALUES ?c { <Customer/7> UNDEF } }", 1500),
    "in": ('SELECT * { ?c :name ?n FILTER(?n IN ("name 1", "NAME 2", "name 3 ")) }', 3),
    "quotes": ("""SELECT * { ?c :city "O'Neil\\\\ Bay" }""", 150),
    "case and padding": ('SELECT * { ?c :city "Gent" }', 450),
    "emoji": ('SELECT * { ?c :city "😀" }', 150),
    "text order": ('SELECT * { ?c :city ?x FILTER(?x > "Zz") }', 450),
    "number in text": ("SELECT * { ?c :code 7 }", 2),
    "either": ("SELECT * { ?o :units ?u ; :price ?p FILTER(?u = 3 || 49.9 < ?p) }", 20),
    "double": ("SELECT * { ?o :price ?p ; :weight ?w FILTER(?w = 0.125 && ?p <= 1e1) }", 30),
    "date": ('SELECT * { ?o :day ?d FILTER(?d < "2020-01-03"^^xsd:date) }', 8),
    "own table": ("SELECT * { <Customer/70> :boss/:boss ?b . ?b :name ?n }", 3),
    "optional": ("SELECT * { <Order/5> :by ?c OPTIONAL { ?c :city ?x } }", 2),
    "minus": ("SELECT * { <Order/5> :by ?c MINUS { ?c :city ?x } }", 2),
    "not exists": ('SELECT * { ?c :note "n399" FILTER NOT EXISTS { ?o :by ?c } }', 9),
    "keys from a file": ("SELECT * { ?c :note ?t ; :name ?n FILTER(STRENDS(?t, '399')) }", 3),
    "join": ('SELECT * { ?o :units ?u ; :by ?c . ?c :name "name 13" }', 3),
    "filter above optional": (
        "SELECT * { ?o :orderId 5 ; :by ?c OPTIONAL { ?c :city ?x } FILTER(!BOUND(?x)) }",
        2,
    ),
    "ask": ("ASK { ?o :units ?u }", 2),
    "top": ("SELECT * { ?o :units ?u ; :orderId ?i } ORDER BY DESC(?u) ?i LIMIT 5 OFFSET 2", 20),
    "first days": ("SELECT DISTINCT ?d { ?o :day ?d } ORDER BY ?d LIMIT 3", 220),
    "first names": ("SELECT * { ?c :name ?n } ORDER BY ?n LIMIT 3", 7),
    "filter above limit": (
        "SELECT * { { SELECT * { ?c :name ?n } ORDER BY ?n LIMIT 3 } FILTER(?n > 'name 1') }",
        7,
    ),
    "rare": ("SELECT * { ?c :name ?n FILTER(CONTAINS(?n, '1499')) } LIMIT 1", 1570),
    "count": ("SELECT (COUNT(*) AS ?n) { ?o :units ?u FILTER(?u != 3) }", 1),
    "nothing": ("SELECT (SUM(?p) AS ?s) (MIN(?p) AS ?m) { ?o :price ?p FILTER(?p < 0) }", 1),
    "groups": (
        """SELECT ?x (SUM(?u) AS ?s) (MAX(?n) AS ?m) (COUNT(DISTINCT ?c) AS ?k) (SUM(?w) AS ?t)
        { ?o :units ?u ; :weight ?w ; :by ?c . ?c :city ?x ; :name ?n } GROUP BY ?x""",
        7,
    ),
    "optional group": (
        "SELECT ?x (COUNT(?x) AS ?n) { ?c :name ?m OPTIONAL { ?c :city ?x } } GROUP BY ?x",
        8,
    ),
    "average": (
        """SELECT ?c (AVG(?p) AS ?a) (MIN(?d) AS ?m) { ?o :price ?p ; :day ?d ; :by ?c ; :units ?u
        FILTER(?u < 2) } GROUP BY ?c HAVING(COUNT(*) > 0)""",
        9,
    ),
    "arithmetic": (
        "SELECT (SUM(?p * (1 - ?u)) AS ?s) { ?o :price ?p ; :units ?u }",
        1,
        "mysql",
        "sqlite",
    ),
}


@pytest.fixture(scope="module", params=KINDS)
def opened(request, tmp_path_factory):
    database = create(request.param, request)
    shop.fill(database)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DB", database.url)
        yield database, Project(shop.project(tmp_path_factory.mktemp("shop")))


@pytest.fixture(scope="module")
def graph():
    return shop.graph()


@pytest.fixture
def fetched(monkeypatch):
    """Each statement on the shop's tables, with the rows that the driver gave for it."""
    counts, batches = [], Connection.batches

    def counted(connection, statement):
        found = list(batches(connection, statement))
        if " AS t0" in statement:
            counts.append((statement, sum(batch.num_rows for batch in found)))
        yield from found

    monkeypatch.setattr(Connection, "batches", counted)
    return counts


def bag(data, ordered):
    found = read_solutions(data, ox.QueryResultsFormat.JSON)
    return canonical([{}] * found if isinstance(found, bool) else found, by_value, ordered)


def assert_same_answer(project, graph, text):
    with project.answer(HEAD + text, "json").body as body:
        actual = body.read()
    expected = graph.query(HEAD + text).serialize(format=ox.QueryResultsFormat.JSON)
    assert bag(actual, "ORDER" in text) == bag(expected, "ORDER" in text), text


@pytest.mark.parametrize("case", CASES)
def test_answer_and_rows_fetched(case, opened, graph, fetched):
    (database, project), (text, most, *excused) = opened, CASES[case]
    assert_same_answer(project, graph, text)
    # SQLite has neither decimals nor dates, so that their aggregates are computed here.
    excused += ["sqlite"] * (case in ("average", "nothing"))
    assert database.kind in excused or sum(rows for _, rows in fetched) <= most


def test_a_limit_reads_a_prefix(opened, fetched):
    found = list(opened[1].query("SELECT * { ?o :units ?u ; :by ?c . ?c :name ?n } LIMIT 10"))
    assert len({row["o"] for row in found}) == 10
    for row in found:
        order = int(row["o"].rpartition("/")[2])
        assert (row["u"], row["n"]) == (order * 31 % 997, f"name {order * 13 % 1400}")
    assert [rows for _, rows in fetched] == [20]


def test_explain_shows_what_was_sent_and_only_needed_columns_are(opened, fetched):
    (sent,) = opened[1].explain(HEAD + "SELECT * { <Order/7> :units ?u }")["statements"]
    assert (sent["wrappers"], [(sent["sql"], sent["rows"])]) == (["orders"], fetched)
    assert "units" in sent["sql"] and "price" not in sent["sql"]


@pytest.mark.parametrize("opened", ["sqlite"], indirect=True)
def test_sqlite_looks_up_by_its_index(opened):
    (sent,) = opened[1].explain(HEAD + "SELECT * { <Order/7> :units ?u }")["statements"]
    with closing(sqlite3.connect(opened[0].url)) as connection:
        steps = [row[3] for row in connection.execute(f"EXPLAIN QUERY PLAN {sent['sql']}")]
    assert steps and not any(step.startswith("SCAN") for step in steps)


CONSTANTS = {
    "?u": ["3", "500", "2.5", "5e2", "-1"],
    "?p": ["0.17", "25", "49.990", "1e1"],
    "?w": ["0.125", "4", "7.5e0"],
    "?d": ['"2020-02-29"^^xsd:date', '"2022-01-01"^^xsd:date'],
    "?x": ['"Gent"', '"Gent "', '"gent"', '"Åre"', '"😀"', '""'],
    "?n": ['"name 13"', '"name 5"', '"Name"'],
}


def draw_test(random, depth=2):
    if depth and random.random() < 0.5:
        a, b = draw_test(random, depth - 1), draw_test(random, depth - 1)
        return random.choice([f"({a} && {b})", f"({a} || {b})", f"!({a})"])
    variable = random.choice(list(CONSTANTS))
    a, b = random.choices(CONSTANTS[variable], k=2)
    operator = random.choice(["=", "!=", "<", "<=", ">", ">="])
    compared = [f"{variable} {operator} {a}", f"{a} {operator} {variable}"] * 3
    others = ["BOUND(?x)", "?c IN (<Customer/13>, <Customer/013>, <Order/26>)", "?u < ?p"]
    return random.choice([*compared, f"{variable} IN ({a}, {b})", *others])


def draw_query(random):
    city = random.choice(["?c :city ?x", "OPTIONAL { ?c :city ?x }"])
    pattern = f"""{{ ?o :orderId ?i ; :units ?u ; :price ?p ; :weight ?w ; :day ?d ; :by ?c .
        ?c :name ?n . {city} FILTER({draw_test(random)}) }}"""
    if random.random() < 0.35:
        key = f"{random.choice(['ASC', 'DESC'])}({random.choice(list(CONSTANTS))})"
        return f"SELECT * {pattern} ORDER BY {key} ?i LIMIT 4 OFFSET {random.randint(0, 2)}"
    keys = " ".join(random.sample(["?x", "?x", "?c", "?u"], random.randint(0, 1)))
    functions = "COUNT(*) COUNT(?x) SUM(?u) SUM(?p) SUM(?w) MIN(?n) MAX(?n) MAX(?d) MIN(?w)".split()
    chosen = random.sample([*functions, "COUNT(DISTINCT ?x)", "SUM(DISTINCT ?u)"], 2)
    items = " ".join(f"({each} AS ?a{i})" for i, each in enumerate(chosen))
    return f"SELECT {keys} {items} {pattern} {keys and 'GROUP BY ' + keys}"


def test_random_aggregates_and_orders(opened, graph):
    random = Random(opened[0].kind)
    for _ in range(int(os.environ.get("BOLSTER_QUERIES", 4))):
        assert_same_answer(opened[1], graph, draw_query(random))
