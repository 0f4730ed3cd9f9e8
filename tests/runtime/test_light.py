"""Quick statements run on a second, lighter engine. That must never show in an answer."""

import os
import re
from contextlib import closing, contextmanager
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bolster
from bolster import settings
from bolster.engines import duck
from bolster.engines.duck import Engine
from bolster.engines.held import Held
from bolster.engines.prepared import Cursor
from bolster.errors import EngineError, Overflow, Stopped
from bolster.model.parameters import HOLE, Holed, Pattern
from bolster.runtime import weight
from bolster.runtime.weight import Weight
from bolster.sql import text
from tests.random import check
from tests.random.oracles import Oracles
from tests.support import make_project, rows

WRAPPER = "read: {path: ../n.parquet}\nview: '[] :n ?n'\n"


def store(root, numbers):
    pq.write_table(pa.table({"n": numbers}), root / "n.parquet", compression="none")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A machine that stalls must not send a statement to the full engine."""
    monkeypatch.setattr(duck, "LIGHT_SECONDS", 60)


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
def test_what_is_too_much_for_it_runs_again_on_the_full_engine(
    project, engines, tmp_path, monkeypatch
):
    monkeypatch.setattr(duck, "LIGHT_SECONDS", weight.LIGHT_SECONDS)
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


def test_a_large_result_keeps_its_order_when_it_is_rendered(project, tmp_path):
    store(tmp_path, [i * 7919 % 500_000 for i in range(500_000)])
    found = lines(project, "SELECT ?n { ?s :n ?n } ORDER BY (0 - ?n)")
    assert found == [str(n) for n in reversed(range(500_000))]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [100, 101, 102])
def test_random_queries_give_what_the_materialized_graph_does(seed, tmp_path, monkeypatch):
    """Each by its second run, so that a plan that the engine keeps is used again."""
    ask = check.ask_bolster
    monkeypatch.setattr(check, "ask_bolster", lambda *given: (ask(*given), ask(*given))[1])
    monkeypatch.setattr(Weight, "is_light", lambda _: True)
    with closing(Oracles()) as oracles:
        outcome = check.check_world(seed, tmp_path, oracles)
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
        held, sizes = session._database.held, []
        for numbers in ([2, 1], [5, 4, 3]):
            store(own, numbers)
            assert session.rows(f"FROM {read}") == [(n,) for n in numbers]
            sizes.append(held.bytes)
        assert sizes[0] == sizes[1] > 0
        assert session.row(f"SELECT max(file_row_number) FROM {read}") == (2,)
        assert session.row(f"SELECT {text.string(read)}") == (read,)
        (own / "n.parquet").write_bytes(b"damaged")
        with pytest.raises(EngineError, match=r"n\.parquet"):
            session.rows(f"FROM {read}")
        assert held.bytes == 0
        (own / "n.parquet").unlink()
        with pytest.raises(EngineError, match=r"n\.parquet"):
            session.rows(f"FROM {read}")


def test_users_files_and_those_past_the_room_are_read_in_place(tmp_path):
    store(tmp_path, [1])
    statement = f"FROM read_parquet('{tmp_path}/n.parquet')"
    with duckdb.connect() as engine:

        def is_held(folder, room):
            return Held(engine, [folder], room, lambda: None).applied(statement) != statement

        assert is_held(tmp_path, 2**20)
        assert not is_held(tmp_path / "staged", 2**20) and not is_held(tmp_path, 1)
        for small_on_disk, room in ((["x" * 3000] * 1000, 2**21), ([1] * 200_000, 2**30)):
            store(tmp_path, small_on_disk)
            assert not is_held(tmp_path, room)


def test_the_statements_that_keep_an_old_copy_go_with_it(tmp_path):
    (own := tmp_path / "staged").mkdir()
    engine, statements = Engine(tmp_path, settings.Engine()), []
    holed = Holed.of(f"SELECT CAST(n AS VARCHAR) FROM read_parquet('{own}/n.parquet')")
    for number in range(5):
        store(own, [number] * (number + 1))
        for _ in range(2):
            with engine.query_session((), light=True) as session:
                with session.lines(holed.filled([])) as parts:
                    assert list(parts) == [[(str(number),)] * (number + 1)]
                statements += session.row("SELECT count(*) FROM duckdb_prepared_statements()")
    assert statements[1::2] == [2] * 5  # with the one that counts them


CONSTANTS = """'' 'a' 'it''s' 0 7 (-7) 2147483647 2147483648 (-2147483648) 999999999999999999 0.07
    10.50 (-0.5) 123456789012345678.123456789012345678""".split()


@pytest.mark.parametrize(
    "constant",
    [*CONSTANTS, *(text.cast("'1'", to) for to in ("DECIMAL(18, 2)", "DOUBLE")), "'a AS b)'"],
)
def test_a_parameter_has_its_arguments_own_type(constant):
    ((own,),) = duckdb.sql(f"SELECT typeof({constant})").fetchall()
    assert text.type_of(constant).replace(" ", "") == own


@pytest.fixture
def staged(tmp_path):
    """A source whose statements read no file, so that the engine keeps their plans."""
    table = "n,d,t\n" + "".join(f"{i},{i / 8},{'ab'[i % 2]}{i}\n" for i in range(20))
    ranges = ":n rdfs:range xsd:integer . :d rdfs:range xsd:decimal . :t rdfs:range xsd:string ."
    node = "nodes: {s: 'urn:n:{n}'}"  # a blank one needs the row's number, which only a file has
    wrapper = f"read: {{path: ../n.csv}}\n{node}\nview: '?s :n ?n ; :d ?d ; :t ?t'\n"
    root = make_project(tmp_path, ranges, {"w.yaml": wrapper})
    (root / "n.csv").write_text(table)
    return bolster.open(root)


@pytest.mark.parametrize(
    ("condition", "constants", "holds"),
    [
        ("?n < {}", [3, 12, 5, 3 * 10**9, -(10**17), 4], lambda n, c: n < c),
        ("?d <= {}", ["0.5", "1.2", "0.3", "0.374", "10.5", "0.9"], lambda n, c: n / 8 <= float(c)),
        ("?n / {0} >= 1", [3, 7, 0, 6, 9], lambda n, c: c and n >= c),
        ("?n > {0} && ?n < 2 * {0}", [3, 7, 4, 9], lambda n, c: c < n < 2 * c),
        ('STRSTARTS(?t, "{}")', ["a1", "b", "c", "b1"], lambda n, c: label(n).startswith(c)),
        ('REGEX(?t, "{}")', ["1$", "^b", "3$", "^a"], lambda n, c: re.search(c, label(n))),
    ],
)
def test_a_kept_plan_serves_any_constants(
    staged, engines, monkeypatch, condition, constants, holds
):
    templates, call = [], Cursor.call
    monkeypatch.setattr(Cursor, "call", lambda *given: templates.append(given[1]) or call(*given))
    query = "SELECT ?n {{ [] :n ?n ; :d ?d ; :t ?t FILTER({}) }} ORDER BY DESC(?d)"
    for constant in constants * 2:
        expected = [str(n) for n in reversed(range(20)) if holds(n, constant)]
        assert lines(staged, query.format(condition.format(constant))) == expected
    assert engines[-len(constants) :] == [True] * len(constants)
    assert templates and not any("read_parquet" in each for each in templates)


@pytest.mark.slow
def test_kept_plans_leave_memory_for_the_next_statement(tmp_path, engines):
    """Each of these keeps megabytes from its last run."""
    nodes = "nodes: {a: 'urn:n:{from}', b: 'urn:n:{to}'}"
    wrapper = f"read: {{path: ../n.csv}}\n{nodes}\nview: '?a :next ?b'\n"
    root = make_project(tmp_path, ":next a owl:ObjectProperty .", {"w.yaml": wrapper})
    (root / "n.csv").write_text("from,to\n1,2\n2,3\n")
    project, query = bolster.open(root), "SELECT ?b {{ ?a :next+ ?b }} ORDER BY ?b LIMIT {}"
    for limit in range(10, 70):
        for _ in range(2):
            assert lines(project, query.format(limit)) == ["urn:n:2", "urn:n:3", "urn:n:3"]
    assert engines == [False, True] * 60


def label(n):
    return f"{'ab'[n % 2]}{n}"


def test_a_pattern_is_no_parameter_of_a_kept_plan():
    """The engine would compile it for each row."""
    with duckdb.connect() as engine:
        cursor, template = Cursor(engine, 0), f"SELECT regexp_matches('a', {HOLE})"
        assert cursor.call(template, ["'a'"]) and not cursor.call(template, [Pattern("'a'")])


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
