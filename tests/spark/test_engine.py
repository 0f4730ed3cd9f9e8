"""Spark as an engine, through Spark Connect."""

import datetime as dt
import os
import signal
import threading
import time
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bolster import settings
from bolster.engines import spark
from bolster.engines.spark.driver import free_port
from bolster.engines.watch import abandoned
from bolster.errors import EngineError, Overflow, Stopped, TimedOut
from bolster.sources.parquet_files import read_parquet

pytestmark = pytest.mark.spark
# Two tasks that would hold both cores for hours.
ENDLESS = "SELECT count(*) FROM range(0, 1000000000000000, 1, 2) WHERE hash(id, id) = 0.5 * id"


def engine_at(root, timeout=None, **own):
    return spark.Engine(
        root, root / ".bolster", settings.Spark(**own), settings.Engine(timeout=timeout)
    )


def parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return str(path)


def states(engine):
    """Of the session's operations, as the server has them."""
    found = engine.link(lambda: None).connection.spark.client._get_operation_statuses()
    return [each.OperationState.Name(each.state) for each in found.operation_statuses]


def has_tasks(engine):
    return any(each.tasks for each in list(engine.link(lambda: None).connection.operations))


@pytest.mark.parametrize("sharing", ["shared", "copied", "as arrow"])
def test_files_are_read_with_their_types_and_places(tmp_path, spark_url, sharing):
    own = {"shared": {"shared": (".",), "staging": "s"}, "copied": {"staging": "s"}, "as arrow": {}}
    engine = engine_at(tmp_path, url=spark_url, **own[sharing])
    noon = dt.datetime(1500, 1, 2, 12)
    values = {"u": pa.array([2**64 - 1], pa.uint64()), "d": [Decimal("1.50")], "t": [noon]}
    names = ["k=1/a [1]{x}+%20é.parquet", "k=2/a [1]{x}+%20é.parquet", "_hidden.parquet"]
    paths = [parquet(tmp_path / name, **values) for name in names]
    query = f"SELECT u, d, t, file_index, filename FROM {read_parquet(paths)} ORDER BY file_index"
    assert engine.unreached(query) == (paths[2:] if sharing == "shared" else paths)
    assert not engine.is_started
    with engine.session() as session:
        found = session.rows(query)
    assert found == [(2**64 - 1, Decimal("1.50"), noon, i, path) for i, path in enumerate(paths)]
    engine.close()
    assert not list(tmp_path.glob("s/**/*.parquet"))


def test_a_rewritten_file_is_read_anew_and_a_lost_one_fails(tmp_path, cluster):
    path = parquet(tmp_path / "a.parquet", n=[1])
    query = f"SELECT n FROM {read_parquet([path])}"
    with cluster.session() as session:
        assert session.rows(query) == [(1,)]
        parquet(tmp_path / "a.parquet", n=list(range(500)))
        assert len(session.rows(query)) == 500
        view = session.view([path])
        os.unlink(path)
        with pytest.raises(EngineError, match="No such file"):
            session.native(f"SELECT n FROM {view}")


def test_arrow_goes_there_and_back(cluster):
    table = pa.table({"n": [2, None, 1], "s": ["${env:HOME}", "b", "\\'"]})
    with cluster.session() as session:
        sent = session.send(table)
        with session.stream(f"FROM {sent} WHERE s <> '${{env:HOME}}' ORDER BY s") as batches:
            assert batches.read_all().to_pydict() == {"n": [1, None], "s": ["\\'", "b"]}
        with session.stream(f"SELECT n FROM {sent} WHERE n > 5") as batches:
            assert batches.read_all() == table.select(["n"]).slice(0, 0)
        with pytest.raises(Overflow):
            session.rows(f"SELECT n * 9223372036854775807 FROM {sent}")


def test_a_result_that_the_driver_may_not_hold_comes_whole_and_in_order(cluster, monkeypatch):
    folders, real = [], spark.Session.write_native
    monkeypatch.setattr(spark.Session, "write_native", lambda *x: folders.append(x[2]) or real(*x))
    wide = "SELECT id, repeat(sha2(string(id), 512), 2) AS s FROM range(0, 200000, 1, 4)"
    with cluster.session() as session:
        rows = session.define(wide, {"id": "BIGINT", "s": "VARCHAR"})
        with session.stream(f"FROM {rows} ORDER BY id DESC") as batches:
            assert batches.read_all()["id"].to_pylist() == list(range(200_000))[::-1]
    assert folders or "BOLSTER_TEST_SPARK" in os.environ  # whose limit may be higher
    assert not any(map(os.path.exists, folders))


def test_parquet_of_other_writers(tmp_path, cluster):
    """As Hive writes times, and as DuckDB writes a materialization."""
    old, new, noon = str(tmp_path / "old"), str(tmp_path / "new"), dt.datetime(2020, 1, 2, 12)
    pq.write_table(pa.table({"t": [noon]}), old, use_deprecated_int96_timestamps=True)
    rows = "SELECT range AS n, range / 4 AS x, 'a' || range AS s FROM range(5000)"
    duckdb.execute(
        f"COPY ({rows}) TO '{new}' (FORMAT parquet, PARQUET_VERSION v2, COMPRESSION lz4)"
    )
    query = (
        f"SELECT max(t), max(n), max(x), min(s) FROM {read_parquet([old])}, {read_parquet([new])}"
    )
    with cluster.session() as session:
        assert session.rows(query) == [(noon, 4999, 1249.75, "a0")]


def test_a_timeout_stops_the_job(tmp_path, spark_url):
    engine = engine_at(tmp_path, timeout=1, url=spark_url)
    with engine.session() as session:
        session.native("SELECT 1")
        with pytest.raises(TimedOut):
            session.supervise(lambda: session.native(ENDLESS))
        assert "OPERATION_STATE_CANCELLED" in states(engine)
        assert session.native("SELECT count(*) FROM range(0, 10, 1, 2)") == [(10,)]  # free cores
    engine.close()


@pytest.mark.parametrize("how", ["the client leaves", "Ctrl-C"])
def test_giving_up_stops_the_job(tmp_path, spark_url, how):
    engine = engine_at(tmp_path, url=spark_url)

    def press():
        while not has_tasks(engine):
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGINT)

    token = abandoned.set((lambda: has_tasks(engine)) if how != "Ctrl-C" else None)
    with engine.session() as session:
        session.native("SELECT 1")
        with pytest.raises(KeyboardInterrupt if how == "Ctrl-C" else Stopped):
            if how == "Ctrl-C":
                threading.Thread(target=press).start()
            session.supervise(lambda: session.native(ENDLESS))
        abandoned.reset(token)
        assert "OPERATION_STATE_CANCELLED" in states(engine)
        assert session.native("SELECT count(*) FROM range(0, 10, 1, 2)") == [(10,)]
    engine.close()


def test_a_server_that_is_down_is_named_without_the_token(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hush-hush")
    engine = engine_at(tmp_path, url=f"sc://127.0.0.1:{free_port()}/;token=${{TOKEN}}")
    with (
        pytest.raises(spark.ClusterLost, match=r"spark\.url") as caught,
        engine.session() as session,
    ):
        session.rows("SELECT 1")
    assert "hush" not in str(caught.value)
    assert engine.was_just_lost and not engine.is_started


def test_what_spark_repeats_of_a_variable_is_not_shown(tmp_path, spark_url, monkeypatch):
    monkeypatch.setenv("SECRET", "hush/hush+now")
    engine = engine_at(tmp_path, url=spark_url, options={"spark.own.secret": "${SECRET}"})
    with pytest.raises(EngineError) as caught, engine.session() as session:
        session.native("SELECT raise_error('refused ' || url_encode('hush/hush+now'))")
    engine.close()
    assert caught.value.cause == "refused ${SECRET}"


def test_a_session_that_the_server_has_lost_is_made_again(tmp_path, spark_url):
    engine = engine_at(tmp_path, url=spark_url, shared=(".",))
    query = f"SELECT n FROM {read_parquet([parquet(tmp_path / 'a.parquet', n=[7])])}"
    with engine.session() as session:
        assert session.rows(query) == [(7,)]
    engine.link(lambda: None).connection.spark.client.release_session()  # as when it is idle
    time.sleep(1)
    with engine.session() as session:
        assert session.rows(query) == [(7,)]
    engine.close()
