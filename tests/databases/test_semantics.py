"""A database's keys, collations and aggregates never change an answer."""

import pytest

from bolster.errors import SourceError
from tests.databases.conftest import only
from tests.databases.projects import VALUES, opened, table, wrapper
from tests.support import rows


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
