"""Types, snapshots, failures and secrets."""

import json
import re
import socket
import sys
import time
from datetime import date
from decimal import Decimal

import pytest

import bolster
from bolster.errors import BolsterError, EngineError, InvalidInput, SourceError
from bolster.sources.databases import Snapshot, connect, place_of
from bolster.workspace.project import Project
from tests import servers
from tests.databases.conftest import only
from tests.support import REPOSITORY, make_project, rows, write

ONTOLOGY = """
:Thing a owl:Class ; owl:hasKey (:id) .
:id a owl:DatatypeProperty .
:v a owl:DatatypeProperty .
:n a owl:DatatypeProperty ; rdfs:range xsd:integer .
:other a owl:DatatypeProperty .
:of a owl:ObjectProperty .
"""
VALUES = "SELECT ?v { ?t :v ?v } ORDER BY ?v"
FILE = {"f.yaml": "read: {path: f.csv}\nview: '[] :other ?x .'", "f.csv": "x\n1\n"}


def wrapper(source="table: t", view=":v ?v", location="${DB}", more=""):
    read = f"read:\n  database: {location}\n  {source}\n"
    return read + f"view: '?t a :Thing ; :id ?id ; {view} .'\n{more}"


def opened(root, text=None, **files):
    files = {f"{name}.yaml": each for name, each in files.items()}
    return Project(make_project(root, ONTOLOGY, {"t.yaml": text or wrapper(), **files, **FILE}))


def table(database, type, *values):
    listed = ", ".join(f"({i}, {value})" for i, value in enumerate(values))
    database.run(
        f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {type}); INSERT INTO t VALUES {listed}"
    )


WIDE = "12345678901234567890123456.123456789012"
UUID = "123e4567-e89b-12d3-a456-426614174000"
# A column's type, a value in SQL, and the term that it is.
SHARED = [
    ("BIGINT", "-9223372036854775807", "-9223372036854775807", "integer"),
    ("DECIMAL(9, 3)", "1.500", "1.5", "decimal"),
    ("DOUBLE PRECISION", "0.30000000000000004e0", "0.30000000000000004", "double"),
    ("DATE", "'2020-02-29'", "2020-02-29", "date"),
    ("VARCHAR(9)", "' 007 ë'", " 007 ë", "string"),
]
WIDE_DECIMAL = ("DECIMAL(38, 12)", WIDE, WIDE, "decimal")
MOMENT = ("'2020-01-01 10:00:00.250'", "2020-01-01T10:00:00.25", "dateTime")
ZONED = ("TIMESTAMPTZ", "'2020-01-01 02:00:00+02'", "2020-01-01T00:00:00Z", "dateTime")
TYPES = {
    "postgresql": [
        WIDE_DECIMAL,
        ZONED,
        ("TIMESTAMP", *MOMENT),
        ("REAL", "70.22", "70.22", "float"),
        ("BOOLEAN", "true", "true", "boolean"),
        ("CHAR(4)", "'ab'", "ab  ", "string"),
        ("BYTEA", r"'\x00ff'", "00FF", "hexBinary"),
        ("UUID", f"'{UUID}'", UUID, "string"),
        ("TIME", "'08:05'", "08:05:00", "time"),
        ("INTERVAL", "'1 day 2 hours'", "P1DT2H", "string"),
    ],
    "mysql": [
        WIDE_DECIMAL,
        ("DATETIME(3)", *MOMENT),
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615", "integer"),
        ("FLOAT", "1234567", "1234567", "float"),
        ("BIT(8)", "b'101'", "5", "integer"),
        ("BLOB", "x'00ff'", "00FF", "hexBinary"),
        ("ENUM('b', 'a')", "'a'", "a", "string"),
        ("TEXT CHARACTER SET latin1", "'ë'", "ë", "string"),
    ],
    "sqlite": [
        ("DATETIME", *MOMENT),
        ("BOOLEAN", "1", "true", "boolean"),
        ("BLOB", "x'00ff'", "00FF", "hexBinary"),
        ("", "7", "7", "integer"),
        ("", "'7'", "7", "string"),
    ],
    "duckdb": [
        WIDE_DECIMAL,
        ZONED,
        ("TIMESTAMP", *MOMENT),
        ("HUGEINT", "1" + "0" * 30, "1" + "0" * 30, "integer"),
        ("UUID", f"'{UUID}'", UUID, "string"),
        ("BLOB", r"'\x00\xff'", "00FF", "hexBinary"),
    ],
}


@pytest.mark.parametrize("source", ["table: t", "query: SELECT * FROM t;"])
def test_types(database, source, tmp_path):
    cases = SHARED + TYPES[database.kind]
    names = [f"c{i}" for i in range(len(cases))]
    database.run(f"""
        CREATE TABLE t (id INTEGER, {", ".join(f"c{i} {case[0]}" for i, case in enumerate(cases))});
        INSERT INTO t (id) VALUES (0);
        INSERT INTO t VALUES (1, {", ".join(case[1] for case in cases)})""")
    project = opened(tmp_path, wrapper(source, ":v ?" + ", ?".join(names)))
    found = project.query("SELECT (STR(?v) AS ?s) (STR(DATATYPE(?v)) AS ?d) { ?t :v ?v }")
    assert {(s, d.partition("#")[2]) for s, d in rows(found)} == {case[2:] for case in cases}
    if source.startswith("table"):
        terms = " ".join(f'"{s}"^^xsd:{d}' for _, _, s, d in cases)
        found = project.query(f"SELECT * {{ VALUES ?v {{ {terms} }} ?t :v ?v }}")
        assert len(rows(found)) == len(cases)
        assert all(each["rows"] is not None for each in project.explain(VALUES)["statements"])


@pytest.mark.parametrize(
    ("database", "type", "good", "bad"),
    [
        ("postgresql", "NUMERIC", "1", "NaN"),
        ("postgresql", "DATE", "2020-01-01", "infinity"),
        ("mysql", "DATE", "2020-01-01", "0000-00-00"),
        ("sqlite", "INTEGER", "1", "many"),
        ("duckdb", "DATE", "2020-01-01", "infinity"),
    ],
    indirect=["database"],
)
def test_a_bad_value_fails_an_aggregate_too(database, type, good, bad, tmp_path):
    table(database, type, f"'{good}'", f"'{bad}'")
    project = opened(tmp_path)
    for text in (VALUES, "SELECT (STR(MAX(?v)) AS ?m) { ?t :v ?v }"):
        with pytest.raises(SourceError, match=f"Wrapper t: the table t.*column 'v' has '{bad}'"):
            project.query(text)
    with pytest.warns(UserWarning):
        assert rows(project.query(text, partial=True)) == [(good,)]


@only("sqlite")
def test_a_key_that_parsing_merges_proves_nothing(database, tmp_path):
    database.run("""CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, v INTEGER, n INTEGER);
        INSERT INTO t VALUES ('7', 1, NULL), ('007', 1, 2)""")
    text = wrapper(view=":v ?v ; :n ?n", more="columns: {id: {type: integer}}")
    project = opened(tmp_path, text)
    assert rows(project.query("SELECT (COUNT(*) AS ?c) { ?t :v ?v }")) == [(1,)]
    assert rows(project.query("SELECT ?v ?n { ?t :v ?v ; :n ?n }")) == [(1, 2)]


@only("sqlite")
def test_two_wrappers_of_one_table_count_once(database, tmp_path):
    table(database, "INTEGER", 1, 2)
    project = opened(tmp_path, again=wrapper())
    assert rows(project.query("SELECT (SUM(?v) AS ?s) { ?t :v ?v }")) == [(3,)]


def test_a_missing_key_fails_an_aggregate(database, tmp_path):
    database.run("""CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, v INTEGER);
        INSERT INTO t VALUES ('a', 1), (' ', 2)""")
    with pytest.raises(SourceError, match="would be lost"):
        opened(tmp_path).query("SELECT (SUM(?v) AS ?s) { ?t :v ?v }")


@only("sqlite")
def test_rules_and_expressions_are_applied_before_filters(database, tmp_path):
    table(database, "INTEGER", 1, 2, "NULL", 4)
    more = "columns: {v: {default: 9}}\nattributes: {n: V * 2}\nwhere: id < 3"
    project = opened(tmp_path, wrapper(view=":v ?v ; :n ?n", more=more))
    assert rows(project.query("SELECT ?i { ?t :v 9 ; :id ?i }")) == [(2,)]
    assert rows(project.query("SELECT (SUM(?n) AS ?s) { ?t :n ?n FILTER(?n > 2) }")) == [(4,)]


@only("postgresql", "mysql", "sqlite")
def test_one_snapshot_while_another_client_writes(database, tmp_path, monkeypatch):
    database.run("PRAGMA journal_mode = WAL" if database.kind == "sqlite" else "SELECT 1")
    table(database, "INTEGER", 10)
    database.run("CREATE TABLE u (id INTEGER, n INTEGER); INSERT INTO u VALUES (0, 10)")
    project = opened(tmp_path, u=wrapper("table: u", ":n ?n"), gone=wrapper("table: gone"))
    run = Snapshot.run

    def then_written(*arguments):
        result = run(*arguments)
        database.run("BEGIN; UPDATE t SET v = v + 1; UPDATE u SET n = n + 1; COMMIT")
        return result

    text = "SELECT ?v ?n { ?t :v ?v . ?u :n ?n }"
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="no table gone"):
        patch.setattr(Snapshot, "run", then_written)
        assert rows(project.query(text, partial=True)) == [(10, 10)]
        assert rows(project.query(text, partial=True)) == [(12, 12)]


@only("postgresql")
def test_max_age_keeps_a_copy_until_then(database, tmp_path, monkeypatch):
    table(database, "INTEGER", 1)
    project = opened(tmp_path, wrapper("table: t\n  max_age: 1h"))
    assert rows(project.query(VALUES)) == [(1,)]
    database.run("UPDATE t SET v = 2")
    assert rows(Project(tmp_path).query(VALUES)) == [(1,)]
    later = time.time_ns() + 3601 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert rows(project.query(VALUES)) == [(2,)]


def test_a_query_cannot_write(database, tmp_path):
    table(database, "INTEGER", 1)
    attempts = [
        "DELETE FROM t",
        "SELECT * FROM t; DELETE FROM t",
        "SELECT * FROM t) AS a, (SELECT 1",
        "SELECT * INTO u FROM t",
        "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
    ]
    if database.kind == "postgresql":
        database.run("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING 1'")
    if database.kind == "mysql":
        database.run("CREATE FUNCTION f() RETURNS INT BEGIN DELETE FROM t; RETURN 1; END")
    with connect("${DB}", tmp_path) as connection:
        for query in (*attempts, "SELECT f() AS v"):
            with pytest.raises(SourceError):
                connection.read(connection.describe(query))
        for statement in ("DELETE FROM t", "SELECT 1; COMMIT; DELETE FROM t"):
            with pytest.raises(SourceError):
                connection.rows(statement)
        assert connection.read(connection.table("t")).num_rows == 1
    assert len(database.run("SELECT * FROM t")) == 1


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://ann:hunter2@db.example/shop",
        "mysql://ann:hun/ter2${X}@db.example/shop",
        "postgresql://db.example/shop?password=hunter2",
        "host=db.example password=hunter2",
    ],
)
def test_a_written_password_is_refused(location, tmp_path):
    with pytest.raises(InvalidInput, match=r"t\.yaml, line 2.*environment variable") as raised:
        opened(tmp_path, wrapper(location=location)).query(VALUES)
    assert "ter2" not in str(raised.value)


def test_no_variable_shows(database, tmp_path, monkeypatch, caplog):
    table(database, "INTEGER", 1)
    project = opened(tmp_path, bad=wrapper("query: SELECT id, n FROM nowhere", ":n ?n"))
    shown = [str(project.explain(VALUES)), str(project.validate())]
    wrong = [database.url + "x", database.url.replace(servers.PASSWORD, servers.PASSWORD + "x")]
    for url in (database.url, *wrong, database.url.replace("://", "x://")):
        monkeypatch.setenv("DB", url)
        with pytest.raises(BolsterError, match=r"\$\{DB\}") as raised:
            project.query("SELECT * { ?t :n ?n }")
        shown.append(str(raised.value))
    state = (each.read_bytes() for each in (tmp_path / ".bolster").rglob("*") if each.is_file())
    everything = " ".join([*shown, caplog.text, *(each.decode("latin-1") for each in state)])
    assert not re.findall(rf"{servers.PASSWORD}|hidden\d|127\.0\.0\.1|tester", everything)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_silent_server_fails_only_the_queries_that_need_it(scheme, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        location = f"{scheme}://ann@127.0.0.1:{silent.getsockname()[1]}/shop?connect_timeout=1"
        project = opened(tmp_path, wrapper(location=location))
        assert rows(project.query("SELECT ?x { [] :other ?x }")) == [(1,)]
        with pytest.warns(UserWarning, match="Wrapper t: cannot connect to .*time"):
            found = project.query("SELECT ?x { [] :other|:v ?x }", partial=True)
        assert rows(found) == [(1,)]


@only("mysql")
def test_a_missing_driver_says_what_to_install(database, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(SourceError, match=r"pip install 'bolster\[mysql\]'"):
        opened(tmp_path).query(VALUES)


def test_the_engines_timeout_stops_a_statement(database, tmp_path):
    table(database, "INTEGER", *range(300))
    slow = "SELECT 1 AS id, MAX(a.v + b.v * c.v - d.v * e.v) AS v FROM t a, t b, t c, t d, t e"
    write(tmp_path, {"bolster.toml": "[engine]\ntimeout = 0.3"})
    with pytest.raises(EngineError, match=r"more than 0\.3 seconds"):
        opened(tmp_path, wrapper(f"query: {slow}")).query(VALUES)


@only("sqlite")
def test_a_vanished_column_fails_only_the_queries_that_need_it(database, tmp_path):
    table(database, "INTEGER", 1)
    project = opened(tmp_path, wrapper(view=":v ?V ; :n ?n"))
    assert rows(project.query(VALUES)) == [(1,)]
    with pytest.raises(SourceError, match="the table t has no column 'n'"):
        project.query("SELECT (COUNT(*) AS ?c) { ?t :n ?n }")


@only("postgresql")
def test_the_manuals_example(database, tmp_path, monkeypatch):
    page = (REPOSITORY / "docs/databases.md").read_text()
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)))
    database.run(blocks["sql"])
    monkeypatch.setenv("PG_URL", database.url)
    make_project(tmp_path, blocks["turtle"], {"orders.yaml": blocks["yaml"]})
    project = bolster.open(tmp_path)
    assert [str(total) for (total,) in rows(project.query(blocks["sparql"]))] == ["19.99"]
    (sent,) = project.explain(blocks["sparql"])["statements"]
    assert sent["sql"] == " ".join(blocks["text"].split())


@only("postgresql")
def test_a_lack_of_rights_is_named(database, tmp_path, monkeypatch):
    table(database, "INTEGER", 1)
    database.run(f"CREATE USER guest PASSWORD '{servers.PASSWORD}'")
    monkeypatch.setenv("DB", database.url.replace("//postgres:", "//guest:"))
    with pytest.raises(SourceError, match="permission denied for table t"):
        opened(tmp_path).query(VALUES)


@only("sqlite")
def test_a_value_does_not_depend_on_the_other_rows(database, tmp_path):
    table(database, "VARCHAR(9)", "'1.234'", "'1.234,5'")
    project = opened(tmp_path, wrapper(more="columns: {v: {type: decimal}}\non_bad_value: skip"))
    assert rows(project.query("SELECT (STR(?v) AS ?s) { ?t :id 0 ; :v ?v }")) == [("1.234",)]
    with pytest.warns(UserWarning, match="1.234,5"):
        assert rows(project.query("SELECT (STR(?v) AS ?s) { ?t :v ?v }")) == [("1.234",)]


@only("postgresql", "duckdb")
def test_nan_and_zones_compare_as_in_sparql(database, tmp_path):
    database.run("""CREATE TABLE t (id INTEGER PRIMARY KEY, v DOUBLE PRECISION, z TIMESTAMPTZ);
        INSERT INTO t VALUES (1, 'NaN', '2020-01-01 00:30:00+00'), (2, 5, '2020-01-01 01:30:00+00'),
          (3, 0.5, NULL)""")
    project = opened(tmp_path, wrapper(view=":v ?v ; :other ?z"))
    late = ':other ?z FILTER(?z > "2020-01-01T03:00:00+02:00"^^xsd:dateTime)'
    for pattern in (":v ?v FILTER(?v > 1)", late):
        assert rows(project.query(f"SELECT ?i {{ ?t :id ?i ; {pattern} }}")) == [(2,)]
        assert rows(project.query(f"SELECT (SUM(?i) AS ?s) {{ ?t :id ?i ; {pattern} }}")) == [(2,)]


def test_a_collation_joins_and_groups_nothing(database, tmp_path):
    blind = {"postgresql": "", "mysql": ""}.get(database.kind, "COLLATE NOCASE")
    database.run(f"""CREATE TABLE t (id VARCHAR(9) {blind} PRIMARY KEY, v INTEGER);
        CREATE TABLE u (id VARCHAR(9) {blind}, n INTEGER);
        INSERT INTO t VALUES ('a', 1); INSERT INTO u VALUES ('a', 2), ('A', 3), ('a ', 4)""")
    view = "view: '[] :n ?n ; :of ?t . ?t a :Thing ; :id ?id .'"
    project = opened(tmp_path, u="read: {database: '${DB}', table: u}\n" + view)
    joined = "{ ?r :n ?n ; :of ?t . ?t :v ?v }"
    assert rows(project.query(f"SELECT ?n {joined}")) == [(2,)]
    assert rows(project.query(f"SELECT (SUM(?n) AS ?s) {joined}")) == [(2,)]
    grouped = "SELECT (SUM(?n) AS ?s) { ?r :n ?n ; :of ?t } GROUP BY ?t ORDER BY ?s"
    assert rows(project.query(grouped)) == [(2,), (3,), (4,)]
    assert project.explain(grouped)["statements"][-1]["sql"].endswith("GROUP BY v0")


def test_odd_names_and_constants_stay_text(database, tmp_path):
    text = "a'; -- %s ? $1 \\"
    database.run(f"""CREATE TABLE "a b%" (id INTEGER, "It's ?" VARCHAR(30));
        INSERT INTO "a b%" VALUES (1, '{text.replace("'", "''")}'), (2, 'b')""")
    more = """attributes:\n  v: |\n    "it's ?"\n"""
    project = opened(tmp_path, wrapper("table: a b%", more=more))
    query = "SELECT ?i { ?t :id ?i ; :v " + json.dumps(text) + " }"
    assert rows(project.query(query)) == [(1,)]
    assert {each["rows"] for each in project.explain(query)["statements"]} == {1}


@only("postgresql")
def test_domains_enumerations_and_arrays(database, tmp_path):
    database.run("""CREATE DOMAIN small AS INTEGER; CREATE DOMAIN smaller AS small;
        CREATE TYPE mood AS ENUM ('ok'); CREATE SCHEMA "My";
        CREATE TABLE "My".t (id smaller PRIMARY KEY, v mood, tags INTEGER[]);
        INSERT INTO "My".t VALUES (1, 'ok', '{5,6}')""")
    more = "attributes: {n: json_array_length(tags)}"
    project = opened(tmp_path, wrapper("""table: '"My".t'""", ":v ?v ; :n ?n", more=more))
    assert rows(project.query('SELECT ?i ?n { ?t :id ?i ; :v "ok" ; :n ?n }')) == [(1, 2)]
    assert rows(project.query('SELECT ?t { ?t :v "sad" }')) == []


@only("sqlite", "duckdb")
def test_a_join_that_is_looser_than_its_key_repeats_no_row(database, tmp_path):
    key = {"sqlite": "COLLATE NOCASE, UNIQUE (id COLLATE BINARY)", "duckdb": "UNIQUE"}
    database.run(f"""CREATE TABLE t (v INTEGER, id VARCHAR {key[database.kind]});
        CREATE TABLE u (id VARCHAR COLLATE NOCASE, n INTEGER);
        INSERT INTO t VALUES (1, 'a'), (2, 'A'); INSERT INTO u VALUES ('a', 3)""")
    view = "view: '[] :n ?n ; :of ?t . ?t a :Thing ; :id ?id .'"
    project = opened(tmp_path, u="read: {database: '${DB}', table: u}\n" + view)
    assert rows(project.query("SELECT ?n ?v { ?r :n ?n ; :of ?t . ?t :v ?v }")) == [(3, 1)]


@only("duckdb")
def test_aggregates_that_the_database_would_get_wrong(database, tmp_path):
    table(database, "UHUGEINT", 2**53 + 1)
    project = opened(tmp_path)
    assert rows(project.query("SELECT (SUM(?v) AS ?s) { ?t :v ?v }")) == [(2**53 + 1,)]
    for later in ("?i", "?early"):
        pattern = f"?t :id ?i BIND(?late AS ?early) BIND({later} AS ?late)"
        assert rows(project.query(f"SELECT (COUNT(?early) AS ?n) {{ {pattern} }}")) == [(0,)]


@only("sqlite")
def test_empty_bytes_are_found(database, tmp_path):
    table(database, "BLOB", "x''", "x'01'")
    assert rows(opened(tmp_path).query('SELECT ?i { ?t :id ?i ; :v ""^^xsd:hexBinary }')) == [(0,)]


JOINED = {"view": ":v ?x", "more": "attributes: {x: \"'p' || v\"}"}
DOUBLED = {"view": ":v ?x", "more": "attributes: {x: CAST(v * 2 AS VARCHAR)}"}


def with_rule(rule):
    return {"source": f"table: t\n  {rule}"}


@pytest.mark.parametrize(
    ("database", "type", "values", "keys", "expected"),
    [
        ("postgresql", "NUMERIC(9, 2)", ["1.5", "2.25"], JOINED, ["p1.50"]),
        ("postgresql", "NUMERIC", ["1.5", "2.25"], JOINED, ["p1.5"]),
        ("mysql", "DECIMAL(9, 2)", ["1.5", "2.01"], DOUBLED, ["3.00"]),
        ("mysql", "DECIMAL(9, 2)", ["-1", "2.25"], with_rule("null_values: ['-1.00']"), []),
        ("sqlite", "DECIMAL(9, 2)", ["-1", "2.25"], with_rule("null_values: ['-1']"), []),
        ("sqlite", "REAL", ["-1", "'NA'"], with_rule("null_values: [NA, '-1.0']"), []),
        ("sqlite", "DECIMAL", ["1.234", "'2,5'"], with_rule("decimal_mark: ','"), ["1.234"]),
        ("sqlite", "BOOLEAN", ["1", "'false'"], {}, ["true"]),
    ],
    indirect=["database"],
)
def test_a_row_is_read_alike_alone_and_among_others(
    database, type, values, keys, expected, tmp_path
):
    table(database, type, *values)
    project = opened(tmp_path, wrapper(**keys))
    for test in ("?i = 0", "?i + 0 = 0"):  # only the first is sent
        found = project.query(f"SELECT (STR(?v) AS ?s) {{ ?t :id ?i ; :v ?v FILTER({test}) }}")
        assert [text for (text,) in rows(found)] == expected


@only("sqlite")
@pytest.mark.parametrize(
    ("type", "value", "rule", "expected"),
    [
        ("TEXT", "'03/05/2021'", "formats: ['%d/%m/%Y']", date(2021, 5, 3)),
        ("TEXT", "'1,5'", "decimal_mark: ','", Decimal("1.5")),
        ("INTEGER", "1", "values: {'1': open}", "open"),
        ("INTEGER", "1", "values: {'1': '7'}", 7),
    ],
)
def test_rules_give_the_type_where_no_range_does(database, type, value, rule, expected, tmp_path):
    table(database, type, value)
    project = opened(tmp_path, wrapper(more=f"columns: {{v: {{{rule}}}}}"))
    assert rows(project.query(VALUES)) == [(expected,)]
    assert rows(project.query("SELECT ?v { ?t :id 9 ; :v ?v }")) == []


@only("postgresql", "mysql")
def test_a_table_of_parts_proves_nothing(database, tmp_path):
    columns = "(id INTEGER PRIMARY KEY, v INTEGER NOT NULL)"
    scripts = {
        "postgresql": f"""CREATE TABLE t {columns}; CREATE TABLE a () INHERITS (t);
            ALTER TABLE a ALTER v DROP NOT NULL;
            INSERT INTO t VALUES (1, 5); INSERT INTO a VALUES (1, 5), (2, NULL)""",
        "mysql": f"""CREATE TABLE a {columns} ENGINE = MyISAM; CREATE TABLE b LIKE a;
            INSERT INTO a VALUES (1, 5); INSERT INTO b VALUES (1, 5);
            CREATE TABLE t {columns} ENGINE = MERGE UNION = (a, b)""",
    }
    database.run(scripts[database.kind])
    project = opened(tmp_path, u="read: {database: '${DB}', table: t}\nview: '[] :n ?v .'")
    assert rows(project.query(VALUES)) == [(5,)]
    assert rows(project.query("SELECT (COUNT(*) AS ?k) { ?row :n ?n }")) == [(2,)]


@only("postgresql")
def test_types_made_since_the_last_connection_are_read(database, tmp_path):
    connect("${DB}", tmp_path).close()
    database.run("CREATE DOMAIN small AS INTEGER; CREATE TYPE mood AS ENUM ('ok')")
    table(database, "small", "5")
    project = opened(tmp_path, wrapper("query: SELECT *, CAST('ok' AS mood) AS m FROM t"))
    assert rows(project.query(VALUES)) == [(5,)]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://db:5432/shop?user=me@corp&password=pw", ("me@corp", "pw", "db", "shop")),
        ("postgresql://me:pw@db/shop?application_name=a@b", ("me", "pw", "db", "shop")),
        ("mysql://me:p/w@1@db/shop", ("me", "p/w@1", "db", "shop")),
    ],
)
def test_an_at_sign_moves_no_host(url, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("DB", url)
    place = place_of("${DB}", tmp_path)
    assert (place.user, place.password, place.host, place.name) == expected


@only("postgresql")
def test_an_address_is_spelled_as_the_database_shows_it(database, tmp_path):
    table(database, "INET", "'10.0.0.1'", "'10.0.0.0/8'")
    project = opened(tmp_path)
    assert rows(project.query(VALUES)) == [("10.0.0.0/8",), ("10.0.0.1",)]
    for text, expected in (("10.0.0.1", [(0,)]), ("10.0.0.1/32", []), ("none", [])):
        assert rows(project.query(f'SELECT ?i {{ ?t :id ?i ; :v "{text}" }}')) == expected
