"""DuckDB, locked down to the folders that hold the sources."""

import os
import re
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

import duckdb

from bolster import settings
from bolster.engines.watch import Stopped, abandoned, supervised
from bolster.errors import BolsterError, EngineError, InvalidInput, Unrepresentable
from bolster.sql import text as sql

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["NAME", "Engine", "Session", "Stopped", "abandoned"]

T = TypeVar("T")
NAME = "duckdb"
_BATCH_ROWS = 32_768
_SPOOLED_IN_MEMORY = 8 * 2**20


class Engine:
    def __init__(self, state: Path, limits: settings.Engine) -> None:
        self._scratch = state / "tmp"
        self.limits = limits
        self._folders = {state / "tmp", state / "staged", state / "materialized"}
        self._database: _Database | None = None
        self._lock = threading.Lock()

    def spool(self) -> IO[bytes]:
        """A place for a result, which moves to disk when it grows large."""
        if not os.path.isdir(self._scratch):
            self._scratch.mkdir(parents=True, exist_ok=True)
        return tempfile.SpooledTemporaryFile(_SPOOLED_IN_MEMORY, dir=str(self._scratch))

    @contextmanager
    def session(self, folders: Iterable[Path] = ()) -> Iterator["Session"]:
        """A connection for one thread, which may also read `folders`."""
        wanted = set(folders)
        with self._lock:
            # A locked database's list of folders cannot grow. Sessions keep the old one alive.
            if self._database is None or not wanted <= self._folders:
                self._folders |= wanted
                self._database = None  # so that a failure to open is not taken for success
                with _explaining():
                    self._database = _Database(self._folders, self._scratch, self.limits)
            database = self._database
            cursor = database.connection.cursor()
        try:
            yield Session(database, cursor, self.limits.timeout)
        finally:
            cursor.close()


class _Database:
    def __init__(self, folders: set[Path], scratch: Path, limits: settings.Engine) -> None:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,  # it would miss a file rewritten within a second
            "python_enable_replacements": False,
            "temp_directory": str(scratch / f"spill-{uuid.uuid4().hex}"),
            **limits.model_dump(include={"memory_limit", "threads"}, exclude_none=True),
        }
        self.connection = duckdb.connect(config=config)
        allowed = sql.strings(os.path.join(folder, "") for folder in sorted(folders))
        self.connection.execute(
            f"""SET GLOBAL TimeZone = 'UTC'; SET GLOBAL max_expression_depth = 10000;
            SET allowed_directories = {allowed}; SET enable_external_access = false;
            SET lock_configuration = true"""
        )
        self._lock = threading.Lock()
        self._has_functions = False

    def add_functions(self) -> None:
        """On first need, since they bring in numpy and Arrow's kernels."""
        from bolster.engines.functions import register

        with self._lock:
            if not self._has_functions:
                register(self.connection)
                self._has_functions = True


class Session:
    def __init__(
        self, database: _Database, cursor: duckdb.DuckDBPyConnection, timeout: float | None
    ) -> None:
        self._database = database
        self._cursor = cursor
        self._timeout = timeout

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        with self._running(statement):
            return self._cursor.execute(statement).fetchall()

    def row(self, statement: str) -> tuple[Any, ...]:
        return self.rows(statement)[0]

    def describe(self, query: str) -> list[tuple[str, str]]:
        """The name and type of each column."""
        return [(name, sql_type) for name, sql_type, *_ in self.rows(f"DESCRIBE {query}")]

    @contextmanager
    def stream(self, query: str) -> Iterator["pa.RecordBatchReader"]:
        """An error can come with any batch, so that all must be read within the block."""
        with self._running(query):
            yield self._cursor.sql(query).to_arrow_reader(_BATCH_ROWS)

    def supervise(self, work: Callable[[], T], timed: bool = True) -> T:
        """Runs `work`, and stops it at the timeout, at Ctrl-C, or when whoever asked has gone."""
        return supervised(work, self._cursor.interrupt, self._timeout if timed else None)

    @contextmanager
    def _running(self, statement: str) -> Iterator[None]:
        if "bolster_" in statement:
            self._database.add_functions()
        with _explaining():
            yield


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:  # Arrow reports a late engine error as OSError
        raise _explained(str(error)) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # which is how the engine reports Ctrl-C
            raise KeyboardInterrupt from None
        raise


def _explained(message: str) -> BolsterError:
    kind, _, detail = message.partition(" Error: ")
    detail = re.split(r"\n|\. (?:You|Try|Did|Consider)", detail or message)[0].strip().rstrip(".")
    if detail.endswith("which XML cannot"):
        return Unrepresentable(detail, "Ask for another format.")
    if kind == "Out of Memory":
        return EngineError(f"Out of memory: {detail}", "Raise engine.memory_limit in bolster.toml.")
    if kind == "Out of Range" or re.search("out of range|to DECIMAL|fit in precision", detail):
        cause = f"A number has more digits than exact arithmetic holds ({detail})"
        return EngineError(cause, "Cast it with xsd:double().")
    if re.match("(missing|invalid|unexpected|no argument|bad rep|trailing|pattern too)", detail):
        return InvalidInput(f"A regular expression is not valid: {detail}", "Correct the pattern.")
    return EngineError(detail)
