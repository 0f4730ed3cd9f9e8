"""Hand-written SQL, in this process, on the DuckDB and the files that Bolster uses."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from benchmarks import answers
from benchmarks.model import Answer, Case, Data, Failed, System


class HandWritten(System):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__("sql", f"DuckDB {duckdb.__version__}")
        self._connection, self._local = connection, threading.local()
        self._is_large = False

    def ask(self, case: Case, timeout: float):
        if not hasattr(self._local, "cursor"):
            self._local.cursor = self._connection.cursor()
        cursor = self._local.cursor
        try:
            # Tuples are the quickest way out for a few rows, and Arrow for many.
            if self._is_large:
                reply = cursor.sql(case.sql).to_arrow_table()
            else:
                reply = cursor.execute(case.sql).fetchall()
        except duckdb.Error as error:
            raise Failed(str(error)) from error
        self._is_large = len(reply) > 500
        return reply

    def rows(self, reply) -> Answer:
        return answers.from_engine(reply)


@contextmanager
def sql(data: Data, **settings: str) -> Iterator[HandWritten]:
    """It keeps file contents and Parquet footers in memory, as no file changes under it."""
    with (
        tempfile.TemporaryDirectory() as spill,
        duckdb.connect(config={"temp_directory": spill, **settings}) as connection,
    ):
        connection.execute("SET GLOBAL parquet_metadata_cache = true")
        connection.execute("SET enable_progress_bar = false")
        if data.views:
            connection.execute(data.views)
        yield HandWritten(connection)
