"""Quick statements run on a second, lighter engine. That must never show in an answer."""

import os
from contextlib import closing, contextmanager
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bolster
from bolster import settings
from bolster.engines.duck import Engine
from bolster.engines.held import Held
from bolster.engines.prepared import Cursor
from bolster.errors import EngineError, Overflow, Stopped
from bolster.runtime import weight
from bolster.runtime.weight import Weight
from bolster.sql import text
from tests.random.check import check_world
from tests.random.oracles import Oracles
from tests.support import make_project, rows

WRAPPER = "read: {path: ../n.parquet}\nview: '[] :n ?n'\n"


def store(root, numbers):
    pq.write_table(pa.table({"n": numbers}), root / "n.parquet", compression="none")


@pytest.fixture
def project(tmp_path):
    store(tmp_path, [1, 2])
    return bolster.open(make_project(tmp_path, ":n rdfs:range xsd:integer .", {"w.yaml": WRAPPER}))


@pytest.fixture
def engines(monkeypatch):
    """Whether each run was light. Times do not count, so that no busy machine decides."""
    used, run = [], Weight.run

    def noting(self, session, work):
        return run(self, lambda light: (used.append(light), session(light))[1], work)

    monkeypatch.setattr(weight, "_QUICK", 1e9)
    monkeypatch.setattr(weight, "_MOST_DEBT", 1e9)
    monkeypatch.setattr(Weight, "run", noting)
    return used


def test_a_file_rewritten_with_the_same_size_and_time_shows(project, engines, tmp_path):
    def above(least):
        return rows(project.query(f"SELECT ?n {{ ?s :n ?n FILTER(?n > {least}) }} ORDER BY ?n"))

    assert [above(1), above(2), above(3)] == [[(2,)], [], []]
    before = os.stat(tmp_path / "n.parquet")
    store(tmp_path, [4, 5])
    os.utime(tmp_path / "n.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert above(2) == above(3) == [(4,), (5,)]
    assert engines == [False, True, True, False, True]


def lines(project, query):
    with project.answer(query, "csv").body as body:
        return body.read().decode().splitlines()[1:]


def test_a_prepared_statement_takes_each_querys_own_constants(project, engines, monkeypatch):
    calls, call = [], Cursor.call
    monkeypatch.setattr(Cursor, "call", lambda *given: (calls.append(call(*given)), calls[-1])[1])
    query = 'SELECT ({} * ?n AS ?x) (CONCAT("$1", "{}") AS ?y) {{ {} }} ORDER BY ?n'
    for pattern in ("?s :n ?n", "VALUES ?n { 1 2 }"):  # the engine keeps the latter's plan
        for factor, word in (("3.5", "a"), ("4.5", "it's"), ("9.5", "$2"), ("-7.5", "')--")):
            found = lines(project, query.format(factor, word, pattern))
            assert found == [f"{float(factor) * n:g},$1{word}" for n in (1, 2)]
    assert sum(bool(each) for each in calls) >= 4


def test_a_prepared_statement_has_each_runs_own_time(project, engines):
    times = {lines(project, f"SELECT (NOW() AS ?t) {{ FILTER({n} > 2) }}")[0] for n in range(3, 7)}
    assert len(times) == 4 and engines[-2:] == [True, True]


@pytest.mark.slow
def test_what_is_too_much_for_it_runs_again_on_the_full_engine(project, engines, tmp_path):
    store(tmp_path, range(3_000_000))
    query = "SELECT (COUNT(DISTINCT MD5(STR(?n))) AS ?c) {{ ?s :n ?n FILTER(?n < {}) }}"
    for limit in (1_000_000, 1_000_001):
        assert rows(project.query(query.format(limit))) == [(limit,)]
    assert engines == [False, True, False]


def test_pages_without_an_order_all_come_from_one_engine(project, engines):
    for _ in range(3):
        project.query("SELECT DISTINCT ?n { ?s :n ?n } LIMIT 1")
    assert engines == [False] * 3


@pytest.mark.parametrize("limit", [7, 250_000])
def test_a_limit_keeps_its_order(project, tmp_path, limit):
    store(tmp_path, [i * 7919 % 300_000 for i in range(300_000)])
    found = rows(
        project.query(f"SELECT ?n {{ ?s :n ?n }} ORDER BY DESC(?n) LIMIT {limit} OFFSET 3")
    )
    assert [n for (n,) in found] == list(range(299_996, 299_996 - limit, -1))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [100, 101, 102])
def test_random_queries_give_what_the_materialized_graph_does(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(Weight, "is_light", lambda _: True)
    with closing(Oracles()) as oracles:
        outcome = check_world(seed, tmp_path, oracles)
    assert outcome.counts["agree"] and not outcome.differences


def test_it_is_locked_down_too(tmp_path):
    store(tmp_path, [1])
    with Engine(tmp_path / "state", settings.Engine()).session(light=True) as session:
        assert session.row("SELECT current_setting('threads')") == (1,)
        with pytest.raises(EngineError, match="disabled by configuration"):
            session.rows(f"FROM '{tmp_path}/n.parquet'")
        with pytest.raises(EngineError, match="locked"):
            session.rows("SET max_execution_time = 0")


def test_a_small_file_of_its_own_is_held_only_while_it_is_unchanged(tmp_path):
    (own := tmp_path / "staged").mkdir()
    read = f"read_parquet('{own}/n.parquet')"
    with Engine(tmp_path, settings.Engine()).session(light=True) as session:

        def tables():
            return session.row("SELECT count(*) FROM duckdb_tables()")[0]

        for numbers in ([2, 1], [5, 4, 3]):
            store(own, numbers)
            assert session.rows(f"FROM {read}") == [(n,) for n in numbers]
            assert tables() == 1
        assert session.row(f"SELECT max(file_row_number) FROM {read}") == (2,)
        assert session.row(f"SELECT {text.string(read)}") == (read,)
        (own / "n.parquet").write_bytes(b"damaged")
        with pytest.raises(EngineError, match=r"n\.parquet"):
            session.rows(f"FROM {read}")
        assert tables() == 0
        (own / "n.parquet").unlink()
        with pytest.raises(EngineError, match=r"n\.parquet"):
            session.rows(f"FROM {read}")


def test_users_files_and_those_past_the_room_are_read_in_place(tmp_path):
    store(tmp_path, [1])
    statement = f"FROM read_parquet('{tmp_path}/n.parquet')"
    with duckdb.connect() as engine:
        assert Held(engine, [tmp_path], 2**20).applied(statement) == "FROM held0"
        assert Held(engine, [tmp_path / "staged"], 2**20).applied(statement) == statement
        assert Held(engine, [tmp_path], 1).applied(statement) == statement


def runs(monkeypatch, full, light, count=100):
    """The engine of each attempt, given the seconds that each takes, or its error."""
    used, clock, known = [], [0.0], Weight()
    monkeypatch.setattr(weight, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    @contextmanager
    def session(is_light):
        used.append(is_light)
        yield SimpleNamespace(worked=light if is_light else full)

    def work(given):
        if isinstance(given.worked, Exception):
            raise given.worked
        clock[0] += given.worked

    for _ in range(count):
        known.run(session, work)
    return used


@pytest.mark.parametrize(
    ("full", "light", "least", "most"),
    [
        (0.003, 0.002, 95, 99),
        (0.003, 0.009, 1, 5),
        (0.003, Overflow("Too much"), 1, 1),
        (0.1, 0.002, 0, 0),
    ],
)
def test_it_is_used_as_far_as_it_pays(monkeypatch, full, light, least, most):
    assert least <= sum(runs(monkeypatch, full, light)) <= most


def test_a_query_that_was_stopped_does_not_run_again(monkeypatch):
    with pytest.raises(Stopped):
        runs(monkeypatch, 0.003, Stopped("The client left"), count=2)
