"""DuckDB, locked down to the folders that hold the sources."""

import glob
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

import duckdb

from bolster.engines.held import Held
from bolster.engines.prepared import Cursor, Cursors
from bolster.engines.spool import Spools
from bolster.engines.watch import Stopped, abandoned, supervised
from bolster.errors import (
    BolsterError,
    DiskFull,
    EngineError,
    Exhausted,
    InvalidInput,
    Overflow,
    Unrepresentable,
)
from bolster.model.parameters import Filled
from bolster.sql import text as sql

if TYPE_CHECKING:
    import pyarrow as pa

    from bolster import settings
    from bolster.engines import spark

__all__ = [
    "FEW_ROWS",
    "LIGHT_SECONDS",
    "NAME",
    "Database",
    "Engine",
    "Session",
    "Stopped",
    "abandoned",
    "explaining",
    "open_ahead",
]

T = TypeVar("T")
NAME = "duckdb"
_CLOCK_STEP = 2 * 10**9  # nanoseconds, of the coarsest file system
FEW_ROWS = 2048
_MOST_FOOTERS = 256 * 2**20  # bytes; the engine would keep those of files that are long gone
_SESSIONS_BETWEEN_LOOKS = 2000
_BATCH_ROWS = 32_768
LIGHT_SECONDS = 0.05  # after which a statement on the light engine fails
_LIGHT_BYTES = 128 * 2**20
_PLANS_BYTES = _LIGHT_BYTES * 3 // 4
_HELD_BYTES = 64 * 2**20
# For a few thousand rows, waking a thread or looking for these rewrites costs more than it saves.
_NOT_LIGHT = """aggregate_function_rewriter aggregate_reuse column_lifetime common_aggregate
    common_subexpressions common_subplan compressed_materialization distinct_aggregate_rewrite
    cte_filter_pusher duplicate_groups empty_result_pullup expression_rewriter extension
    filter_pullup grouping_sets join_elimination late_materialization
    outer_join_simplification partial_aggregate_pushdown partitioned_execution projection_placement
    projection_pullup redundant_order_keys regex_range remote_pushdown reorder_filter
    row_group_pruner sampling_pushdown scalar_fn_pushdown self_join_aggregate
    statistics_propagation top_n_window_elimination type_pushdown unnest_rewriter window_rewriter
    window_self_join""".split()


class Engine:
    def __init__(
        self, state: Path, limits: "settings.Engine", cluster: "spark.Engine | None" = None
    ) -> None:
        self._scratch = state / "tmp"
        self.limits, self.cluster = limits, cluster
        self.spools = cluster.spools if cluster else Spools(self._scratch, limits.spool_bytes)
        self._lasting = (state / "staged", state / "materialized")
        own = (self._scratch, *self._lasting)
        self._folders = {*own, *(Path(glob.escape(str(each))) for each in own)}  # it reads globs
        if cluster and cluster.settings.shared:
            with suppress(InvalidInput):  # which whatever needs Spark reports
                self._folders |= cluster.storage.folders
        self._database: Database | None = None
        self._stamps: dict[str, object] = {}
        self._lock = threading.Lock()

    def spool(self) -> IO[bytes]:
        """A place for a result, which moves to disk when it grows large."""
        return self.spools.new()

    def notice(self, path: str, stamp: tuple[int, int, int, int]) -> None:
        """Is told the version of each of the users' Parquet files before it is read.

        The engine keeps footers, and would miss a file that is rewritten with the same size and
        time. It cannot be made to forget one, so it starts again.
        """
        if self._stamps.get(path) == stamp:
            return
        with self._lock:
            opened = self._database.opened if self._database else None
            if opened and (path in self._stamps or stamp[3] > opened - _CLOCK_STEP):
                self._database = None
            self._stamps[path] = stamp

    @contextmanager
    def session(self, folders: Iterable[Path] = (), light: bool = False) -> Iterator["Session"]:
        """A connection for one thread, which may also read `folders`.

        A `light` one starts sooner. It works on that thread alone, with little time and memory.
        """
        with self._lock:
            database = self._opened(set(folders), light)
            cursor = database.connection.cursor()
        with closing(cursor):
            yield Session(database, cursor, self.limits.timeout, self.cluster)

    @contextmanager
    def query_session(self, folders: Iterable[Path], light: bool) -> Iterator["Session"]:
        """As `session`, for one who only reads. A light one's cursor is then used again."""
        if not light:
            with self.session(folders) as session:
                yield session
            return
        with self._lock:
            database = self._opened(set(folders), light)
            cursor = database.cursors.take()
        try:
            yield Session(database, cursor.raw, self.limits.timeout, self.cluster, cursor)
        except BaseException:
            cursor.raw.close()
            raise
        database.cursors.give_back(cursor)

    def _opened(self, wanted: set[Path], light: bool) -> "Database":
        if self._database and self._database.is_bloated():
            self._database = None
        # A locked database's list of folders cannot grow. Sessions keep the old one alive.
        if self._database is None or not wanted <= self._folders:
            self._folders |= wanted
            self._database = None  # so that a failure to open is not taken for success
            with explaining():
                self._database = self._open()
        return self._database.light(self._lasting) if light else self._database

    def _open(self) -> "Database":
        self._scratch.mkdir(parents=True, exist_ok=True)
        chosen = {
            "temp_directory": self._scratch / f"spill-{uuid.uuid4().hex}",
            "memory_limit": self.limits.memory_limit,
            "max_temp_directory_size": self.limits.spool_limit,
            "threads": self.limits.threads,
        }
        return Database(self._folders, {name: value for name, value in chosen.items() if value})


def _connect() -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,  # it would miss a file rewritten within a second
        "python_enable_replacements": False,
    }
    return duckdb.connect(config=config)


_ahead: list[duckdb.DuckDBPyConnection] = []  # opened, and as yet nobody's


@cache
def open_ahead() -> threading.Thread:
    """Starts the process's first database on another core, while this one imports the rest."""
    thread = threading.Thread(target=lambda: _ahead.append(_connect()))
    thread.start()
    return thread


class Database:
    def __init__(self, folders: set[Path], chosen: Mapping[str, object]) -> None:
        self.opened, self._folders = time.time_ns(), folders
        open_ahead().join()
        try:
            self.connection = _ahead.pop()
        except IndexError:
            self.connection = _connect()
        chosen = {
            "TimeZone": "UTC",
            "max_expression_depth": 10_000,
            "parquet_metadata_cache": "true",  # see Engine.notice
            **chosen,
        }
        own = "".join(f"SET GLOBAL {k} = {sql.string(str(v))};" for k, v in chosen.items())
        allowed = sql.strings(os.path.join(folder, "") for folder in sorted(folders))
        self.connection.execute(
            f"""{own} SET allowed_directories = {allowed}; SET enable_external_access = false;
            SET lock_configuration = true"""
        )
        self._lock = threading.Lock()
        self._has_functions = False
        self._sessions = count(1)
        self._light: Database | None = None
        self.held: Held | None = None
        self.cursors = Cursors(self.connection, _PLANS_BYTES)

    def light(self, lasting: Iterable[Path]) -> "Database":
        """It is dropped with this one, so that it never has older footers."""
        if self._light:
            return self._light
        with explaining():
            chosen = {
                "threads": 1,
                "async_threads": 0,
                "disabled_optimizers": f"in_clause,{self.costly_optimizers()}",  # no joins for IN
                "max_execution_time": round(LIGHT_SECONDS * 1000),
                "memory_limit": f"{_LIGHT_BYTES}B",
                "temp_directory": "",
            }
            light = self._light = Database(self._folders, chosen)
        light.held = Held(light.connection, lasting, _HELD_BYTES, light.cursors.discard)
        return light

    def costly_optimizers(self) -> str:
        """Those that a few rows are better off without, as `disabled_optimizers` takes them."""
        known = self.connection.cursor().execute("FROM duckdb_optimizers()").fetchall()
        return ",".join(name for (name,) in known if name in _NOT_LIGHT)

    def is_bloated(self) -> bool:
        if next(self._sessions) % _SESSIONS_BETWEEN_LOOKS:
            return False
        held = "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'OBJECT_CACHE'"
        return any(
            size > _MOST_FOOTERS for (size,) in self.connection.cursor().execute(held).fetchall()
        )

    def add_functions(self) -> None:
        """On first need, since they bring in numpy and Arrow's kernels."""
        from bolster.engines.functions import register

        with self._lock:
            if not self._has_functions:
                register(self.connection)
                self._has_functions = True


class Session:
    def __init__(
        self,
        database: Database,
        cursor: duckdb.DuckDBPyConnection,
        timeout: float | None,
        cluster: "spark.Engine | None",
        lasting: Cursor | None = None,
    ) -> None:
        self.cluster = cluster
        self._lasting = lasting
        self._database = database
        self._cursor = cursor
        self._timeout = timeout
        self.worked = 0.0  # seconds of the processor, on the thread that ran the statements

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        with self._running(statement) as text:
            return self._cursor.execute(text).fetchall()

    def row(self, statement: str) -> tuple[Any, ...]:
        return self.rows(statement)[0]

    def register(self, name: str, data: "pa.Table") -> None:
        """Makes it a view that only this cursor sees."""
        self._cursor.register(name, data)

    def describe(self, query: str) -> list[tuple[str, str]]:
        """The name and type of each column."""
        return [(name, sql_type) for name, sql_type, *_ in self.rows(f"DESCRIBE {query}")]

    @contextmanager
    def stream(self, query: str) -> Iterator["pa.RecordBatchReader"]:
        """An error can come with any batch, so that all must be read within the block."""
        with self._running(query) as text:
            yield self._cursor.sql(text).to_arrow_reader(_BATCH_ROWS)

    def table(self, query: str) -> "pa.Table":
        with self.stream(query) as batches:
            return batches.read_all()

    @contextmanager
    def lines(self, query: str) -> Iterator[Iterator[list[tuple[str]]]]:
        """As `stream`, for one column of text. It starts sooner, as the engine reads the query
        once and not twice, and takes longer for each row.
        """
        with self._running(query) as text:
            self._cursor.execute(text)
            yield iter(lambda: self._cursor.fetchmany(FEW_ROWS), [])

    def supervise(self, work: Callable[[], T], timed: bool = True) -> T:
        """Runs `work`, and stops it at the timeout, at Ctrl-C, or when whoever asked has gone."""
        return supervised(work, self._cursor.interrupt, self._timeout if timed else None)

    @contextmanager
    def _running(self, statement: str) -> Iterator[str]:
        if "bolster_" in statement:
            self._database.add_functions()
        applied, call = self._database.held.applied if self._database.held else str, None
        if self._lasting and isinstance(statement, Filled):
            call = self._lasting.call(applied(statement.template), statement.arguments)
        elif self._lasting:
            call = self._lasting.call(applied(statement), ())
        statement, start = call or applied(statement), time.thread_time()
        with explaining():
            yield statement
        self.worked += time.thread_time() - start


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:  # Arrow reports a late engine error as OSError
        is_io = isinstance(error, OSError | duckdb.IOException)
        raise (is_io and DiskFull.behind(error)) or _explained(str(error)) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # which is how the engine reports Ctrl-C
            raise KeyboardInterrupt from None
        raise


def _explained(message: str) -> BolsterError:
    kind, _, detail = message.partition(" Error: ")
    detail = re.split(r"\n|\. (?:You|Try|Did|Consider)", detail or message)[0].strip().rstrip(".")
    if detail.endswith("which XML cannot"):
        return Unrepresentable(detail, "Ask for another format.")
    if "max_temp_directory_size" in message:
        cause = "A sort or a join needs more disk than it may take"
        return Exhausted(cause, "Raise engine.spool_limit or engine.memory_limit in bolster.toml.")
    if kind == "Out of Memory":
        return Exhausted(f"Out of memory: {detail}", "Raise engine.memory_limit in bolster.toml.")
    if kind == "Out of Range" or re.search("out of range|to DECIMAL|fit in precision", detail):
        cause = f"A number has more digits than exact arithmetic holds ({detail})"
        return Overflow(cause, "Cast it with xsd:double().")
    if re.match("(missing|invalid|unexpected|no argument|bad rep|trailing|pattern too)", detail):
        return InvalidInput(f"A regular expression is not valid: {detail}", "Correct the pattern.")
    return EngineError(detail)
