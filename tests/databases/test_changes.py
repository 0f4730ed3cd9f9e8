"""Tables that change under their wrappers."""

import socket
from urllib.parse import urlsplit

import pytest

from bolster.errors import SourceError
from tests.alerts.common import Subscriber
from tests.databases.conftest import only
from tests.databases.projects import opened, table, wrapper
from tests.interfaces.shop import ask
from tests.servers import PASSWORD
from tests.support import rows, serving

pytestmark = pytest.mark.slow
NUMBERS = [20 + i * 7 % 61 for i in range(30)]
ASKED = "SELECT ?n { ?t :n ?n } ORDER BY ?n"
DECLARED = wrapper(view=":n ?v")


def found(project):
    return {(a["kind"], a["column"], a["renamed_to"], a["breaking"]) for a in project.check()}


def mend(project):
    project.accept(project.alerts()[0]["id"])
    assert project.check() == []


def is_right(project):
    return rows(project.query(ASKED)) == [(each,) for each in sorted(NUMBERS)]


def test_a_column_is_renamed_added_and_dropped(database, tmp_path):
    table(database, "INTEGER", *NUMBERS)
    project = opened(tmp_path, DECLARED)
    assert is_right(project)
    database.run("ALTER TABLE t RENAME COLUMN v TO amount")
    assert found(project) == {("column-renamed", "v", "amount", True)}
    mend(project)
    assert is_right(project)
    database.run("ALTER TABLE t ADD COLUMN note TEXT; UPDATE t SET note = 'ok' WHERE id = 3")
    assert found(project) == {("column-added", "note", None, False)}
    mend(project)
    assert rows(project.query("SELECT ?x { ?t :note ?x }")) == [("ok",)]
    database.run("ALTER TABLE t DROP COLUMN note")
    assert found(project) == {("column-removed", "note", None, True)}
    mend(project)
    assert is_right(project)
    assert rows(project.query("SELECT ?x { ?t :note ?x }")) == []


@only("postgresql", "mysql")
def test_a_retyped_column_and_an_outage(database, tmp_path, monkeypatch):
    table(database, "INTEGER", *NUMBERS)
    project = opened(tmp_path, DECLARED)
    assert project.check() == []
    how = "MODIFY v" if database.kind == "mysql" else "ALTER v TYPE"
    database.run(f"ALTER TABLE t {how} VARCHAR(9)")
    assert found(project) == {("type-changed", "v", None, False)}
    assert is_right(project)
    database.run("UPDATE t SET v = v || ' kg'")
    assert found(project) == (retyped := {("type-changed", "v", None, True)})
    (alert,) = project.alerts()
    with socket.socket() as down, monkeypatch.context() as patch:
        down.bind(("127.0.0.1", 0))
        port = urlsplit(database.url).port
        patch.setenv("DB", database.url.replace(f":{port}/", f":{down.getsockname()[1]}/"))
        assert found(project) == retyped | {("source-unreachable", None, None, True)}
        assert PASSWORD not in str(project.alerts())
    assert [each["id"] for each in project.check()] == [alert["id"]]
    mend(project)
    assert is_right(project)


def long_table(database, type, last):
    digits = " UNION ALL ".join(f"SELECT {i} AS d" for i in range(40))
    database.run(
        f"""CREATE TABLE t (id INTEGER PRIMARY KEY, v {type});
        INSERT INTO t SELECT a.d * 1600 + b.d * 40 + c.d, 1
            FROM ({digits}) AS a, ({digits}) AS b, ({digits}) AS c;
        INSERT INTO t VALUES (64000, {last})"""
    )


@pytest.mark.parametrize(
    ("database", "type", "last"),
    [("postgresql", "TEXT", "'x'"), ("mysql", "DECIMAL(9, 1)", 1.5), ("sqlite", "INTEGER", "'x'")],
    indirect=["database"],
)
def test_a_bad_value_in_the_last_row(database, tmp_path, type, last):
    long_table(database, type, last)
    project = opened(tmp_path, DECLARED)
    with pytest.raises(SourceError):
        project.query(ASKED)
    assert found(project) == {("bad-values", "v", None, True)}


@only("postgresql")
def test_a_server_finds_it_when_a_query_fails_and_keeps_its_alert(database, tmp_path):
    long_table(database, "TEXT", "'x'")
    opened(tmp_path, DECLARED)
    (tmp_path / "bolster.toml").write_text("[evolution]\ninterval = 0.5")
    with serving(tmp_path) as server, Subscriber(server.url) as subscriber:
        assert ask(server, ASKED).is_error
        subscriber.until("alert.raised", "bad-values")
        database.run("ALTER TABLE t ADD COLUMN note TEXT")
        event = subscriber.next()
        assert (event["type"], event["data"]["kind"]) == ("alert.raised", "column-added")


@only("sqlite", "duckdb")
def test_a_database_s_file_is_watched(database, tmp_path):
    table(database, "INTEGER", *NUMBERS)
    database.run("ALTER TABLE t RENAME COLUMN v TO amount")
    opened(tmp_path, DECLARED)
    with serving(tmp_path) as server, Subscriber(server.url, last=0) as subscriber:
        kind = subscriber.next()["data"]["kind"]
        database.run("ALTER TABLE t RENAME COLUMN amount TO v")
        subscriber.until("alert.resolved", kind)
