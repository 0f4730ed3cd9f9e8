"""One server of each kind for all tests, and a new database for each that asks."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from urllib.parse import urlsplit

import duckdb
import pytest

from tests import servers

KINDS = ("postgresql", "mysql", "sqlite", "duckdb")
_numbers = count()


@dataclass
class Database:
    kind: str
    url: str

    def run(self, script):
        """As another client would. Names may stand in double quotes. Gives the last rows."""
        if self.kind == "postgresql":
            return [tuple(line.split("|")) for line in servers.psql(self.url, script).splitlines()]
        if self.kind == "duckdb":
            with duckdb.connect(self.url) as connection:
                return connection.execute(script).fetchall()
        if self.kind == "sqlite":
            with closing(sqlite3.connect(self.url)) as connection:
                if script.startswith("SELECT"):
                    return connection.execute(script).fetchall()
                return connection.executescript(script).fetchall()
        with _mysql(self.url) as cursor:
            cursor.execute(script)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)


@contextmanager
def _mysql(url):
    import pymysql

    parts = urlsplit(url)
    with pymysql.connect(
        host=parts.hostname,
        port=parts.port,
        user=parts.username,
        password=parts.password,
        database=parts.path[1:] or None,
        autocommit=True,
        client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
        sql_mode="ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT",
    ) as connection:
        yield connection.cursor()


@pytest.fixture(scope="package")
def postgresql_server():
    with servers.postgresql() as url:
        yield url


@pytest.fixture(scope="package")
def mysql_server():
    with servers.mariadb() as url:
        yield url


def create(kind, request):
    name = f"hidden{next(_numbers)}"
    if kind in ("sqlite", "duckdb"):
        folder = request.getfixturevalue("tmp_path_factory").mktemp(kind)
        return Database(kind, str(folder / f"{name}.db"))
    server = request.getfixturevalue(f"{kind}_server")
    Database(kind, server + "/postgres" * (kind == "postgresql")).run(f"CREATE DATABASE {name}")
    return Database(kind, f"{server}/{name}")


@pytest.fixture(params=KINDS)
def database(request, monkeypatch):
    """Empty, and known to wrappers as ${DB}."""
    made = create(request.param, request)
    monkeypatch.setenv("DB", made.url)
    return made


def only(*kinds):
    return pytest.mark.parametrize("database", kinds, indirect=True)
