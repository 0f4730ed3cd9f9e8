"""Databases and URLs."""

import pytest

from bolster.errors import InvalidInput, SourceError
from bolster.interchange.suggest import databases
from tests import servers
from tests.databases.conftest import database, mysql_server, only, postgresql_server  # noqa: F401
from tests.remote.mocks import Reply, http_server
from tests.suggest.conftest import doubts, links
from tests.suggest.test_formats import CSV, ITEMS, zipped

SHOP = """
CREATE TABLE people (handle VARCHAR(9) PRIMARY KEY, "full name" TEXT, born DATE);
CREATE TABLE orders (
    a INTEGER, b INTEGER, buyer VARCHAR(9), total DECIMAL(9, 2),
    PRIMARY KEY (a, b), FOREIGN KEY (buyer) REFERENCES people (handle));
CREATE TABLE parcels (
    x INTEGER, y INTEGER, depot_id INTEGER, FOREIGN KEY (x, y) REFERENCES orders (a, b));
CREATE TABLE depots (id INTEGER, city TEXT);
CREATE TABLE unused (id INTEGER PRIMARY KEY);
CREATE VIEW large AS SELECT * FROM orders;
INSERT INTO people VALUES ('007', 'Ann', '1990-01-02'), ('7', 'Bob', NULL);
INSERT INTO orders VALUES (1, 1, '007', 2.5), (1, 2, '007', 4.25), (2, 1, NULL, 1);
INSERT INTO depots VALUES (1, 'Gent');
INSERT INTO parcels VALUES (1, 2, 1), (1, 2, 1);
"""


def suggest(trial, data):
    trial.report = trial.project.suggest(data, write=True)
    return {source["name"]: source for source in trial.report["sources"]}


@only("postgresql", "sqlite", "duckdb")
def test_declared_keys_are_used_and_others_found(trial, database):  # noqa: F811
    database.run(SHOP)
    found = suggest(trial, "${DB}")
    assert {name: each["key"] for name, each in found.items()} == {
        "people": ["handle"],
        "orders": ["a", "b"],
        "parcels": [],
        "depots": ["id"],
        "unused": ["id"],
    }
    assert links(found["parcels"]) == {("x", "y", ":Order"), ("depot_id", ":Depot")}
    query = """SELECT ?n ?c (SUM(?t) AS ?s) {
        ?p :depot/:city ?c ; :order [ :total ?t ; :buyer/:fullName ?n ] } GROUP BY ?n ?c"""
    assert trial.ask(query) == [("Ann", "Gent", 8.5)]
    assert trial.ask("SELECT (SUM(?t) AS ?s) { ?o :total ?t }") == [(7.75,)]
    shown = str(trial.report) + str(trial.declared())
    assert servers.PASSWORD not in shown and database.url not in shown
    assert suggest(trial, "${DB}") == {}


@only("sqlite")
def test_a_large_table_has_only_its_declared_keys(trial, database, monkeypatch):  # noqa: F811
    monkeypatch.setattr(databases, "MOST_ROWS", 1)
    database.run(SHOP)
    found = suggest(trial, database.url)
    assert links(found["parcels"]) == {("x", "y", ":Order")}
    assert "only its declared keys" in doubts(found["parcels"])
    assert trial.values(":depotId") == [1, 1, 1]


@only("sqlite")
def test_what_sqlite_declares_is_checked(trial, database):  # noqa: F811
    database.run(
        "CREATE TABLE t (k TEXT PRIMARY KEY, n INTEGER, u);"
        "INSERT INTO t VALUES (NULL, 'many', 1), ('a', 2, 3)"
    )
    assert suggest(trial, database.url)["t"]["key"] == []
    assert (trial.values(":n"), trial.values(":u")) == (["2", "many"], [1, 3])


@pytest.mark.parametrize(
    "data", ["postgresql://me:hunter2@127.0.0.1:{}/db", "http://127.0.0.1:{}/a?api_key=hunter2"]
)
def test_a_secret_that_is_written_out_is_refused(trial, data):
    with (
        http_server() as server,
        pytest.raises(InvalidInput, match="environment variable") as raised,
    ):
        suggest(trial, data.format(server.server_port))
    assert "hunter2" not in str(raised.value)
    assert server.requests == []


def test_every_page_of_an_api(trial, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")

    def page(request):
        n = int(request.query.get("page", 1))
        following = f"/v1/users?page={n + 1}" if n < 3 else None
        extra = {"nick": "last"} if n == 3 else {}
        return {
            "next": following,
            "results": [{"id": 2 * n + i, "age": n, **extra} for i in (0, 1)],
        }

    with http_server() as server:
        server.routes["/v1/users"] = page
        found = suggest(trial, url := f"{server.url}/v1/users?api_key=${{KEY}}")
        assert found["users"]["key"] == ["id"]
        assert trial.ask("SELECT (COUNT(*) AS ?n) (SUM(?a) AS ?s) { ?u a :User ; :age ?a }") == [
            (6, 12)
        ]
        assert trial.values(":nick") == ["last", "last"]
        assert "hunter2" not in str(trial.report)
        assert suggest(trial, url) == {}


@pytest.mark.parametrize(
    ("path", "body"),
    [("/items.csv", CSV), ("/items", CSV), ("/shop.zip", zipped({"items.csv": CSV}))],
    ids=["by name", "by content", "zip"],
)
def test_a_file_at_a_url(trial, path, body):
    with http_server() as server:
        server.routes[path] = body
        suggest(trial, server.url + path)
        assert trial.ask("SELECT ?c { ?x a :Item ; :code ?c }") == [(item[1],) for item in ITEMS]


@pytest.mark.parametrize(
    ("reply", "message"), [(Reply(status=404), "404"), ("<!DOCTYPE html>", "web page")]
)
def test_a_url_with_no_data(trial, reply, message):
    with http_server() as server, pytest.raises(SourceError, match=message):
        server.routes["/a"] = reply
        suggest(trial, server.url + "/a")
