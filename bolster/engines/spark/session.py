"""Running DuckDB's SQL on Spark, as `duck.Session` runs it on DuckDB."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, TypeVar

from bolster.engines.spark.failures import TooMuchAtOnce, explained
from bolster.engines.unavailable import ClusterLost
from bolster.engines.watch import supervised
from bolster.errors import BolsterError, DiskFull, Stopped

if TYPE_CHECKING:
    import pyarrow as pa

    from bolster.engines.spark.engine import Engine, Link
    from bolster.engines.spark.views import View
    from bolster.sql.spark import Source, Translation

T = TypeVar("T")
_UNMARKED = {"mapreduce.fileoutputcommitter.marksuccessfuljobs": "false"}


class Session:
    """For one thread at a time."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._storage = engine, engine.storage
        self._link: Link | None = None
        self._is_cancelled = False
        self._views: dict[str, View] = {}
        self._named: dict[str, Source] = {}
        self.worked = 0.0  # seconds that the statements took

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        translation = self.translated(statement)
        rows = self.native(translation.sql)
        # Spark holds wide integers, such as a sum of counts, as decimals.
        kinds = (kind for _, kind in translation.columns)
        wide = {i for i, kind in enumerate(kinds) if kind.endswith(("INT", ",0)"))}
        return [
            tuple(int(x) if i in wide and x is not None else x for i, x in enumerate(row))
            for row in rows
        ]

    def row(self, statement: str) -> tuple[Any, ...]:
        return self.rows(statement)[0]

    def describe(self, query: str) -> list[tuple[str, str]]:
        """The name and type of each column, as on DuckDB. Spark is not asked."""
        return list(self._engine.translated(query, self._named)[0].columns)

    def native(self, statement: str) -> list[tuple[Any, ...]]:
        """The rows of a statement in Spark's own SQL."""
        with self._running() as link:
            batches = link.connection.batches(link.connection.frame(statement))
            return [row for batch in batches for row in _tuples(batch)]

    @contextmanager
    def stream(self, query: str) -> Iterator["pa.RecordBatchReader"]:
        """It starts once the whole result has arrived, on disk if it is large."""
        import pyarrow as pa

        translation = self.translated(query)
        with self._whole(translation) as spool:
            spool.seek(0)
            yield pa.ipc.open_stream(spool)

    @contextmanager
    def lines(self, query: str) -> Iterator[Iterator[list[tuple[Any, ...]]]]:
        with self.stream(query) as batches:
            yield map(_tuples, batches)

    def supervise(self, work: Callable[[], T], timed: bool = True) -> T:
        """Runs `work`, and stops it at the timeout, at Ctrl-C, or when whoever asked has gone."""
        try:
            return supervised(work, self.interrupt, self._engine.limits.timeout if timed else None)
        finally:
            self._is_cancelled = False

    def interrupt(self) -> None:
        self._is_cancelled = True

    def write(self, query: str, folder: str, format: str = "parquet") -> list[str]:
        """Spark writes the rows to a folder that it shares, which a failure removes.

        Gives the files there, in the order of their rows.
        """
        return self.write_native(self.translated(query).sql, folder, format)

    def write_native(self, query: str, folder: str, format: str = "parquet") -> list[str]:
        try:
            with self._running() as link:
                (name,), keys = self._storage.for_spark([folder])
                writer = link.connection.frame(query).write.format(format).mode("append")
                writer.options(**keys, **_UNMARKED).save(name)
        except BaseException:
            self._storage.remove(folder)
            raise
        return self._storage.parts(folder)

    def view(self, paths: Sequence[str], virtual: bool = False) -> str:
        """The name of Spark's view of these Parquet files, with DuckDB's `virtual` columns."""
        from bolster.engines.spark.views import name_for

        name = name_for(self._storage, paths, virtual)
        is_passing = all(path.startswith(self._engine.passing) for path in paths)
        return self._made(
            name, is_passing, lambda link, view: link.views.of_parquet(view, paths, virtual)
        )

    def text(self, paths: Sequence[str], items: Sequence[str], **options: str) -> str:
        """The name of a view with these `items` over the lines of text files, each a `value`."""

        def frame(link: "Link", _: "View") -> Any:
            reader, names = link.views.reader(paths, "text", **options)
            return reader.load(names).selectExpr(*items)

        return self._made(f"t{uuid.uuid4().hex}", True, frame)

    def send(self, rows: "pa.Table | pa.RecordBatchReader") -> str:
        """Gives SQL that may follow FROM, for as long as the session lasts."""
        from bolster.engines.spark import leaves
        from bolster.sql.spark import Source

        table = rows.read_all() if hasattr(rows, "read_all") else rows
        columns, name = leaves.columns_in(table), f"t{uuid.uuid4().hex}"
        self._made(name, True, lambda link, _: link.views.of_arrow(table, columns))
        self._named[name] = Source(name, columns)
        return name

    def define(self, query: str, columns: Mapping[str, str]) -> str:
        """A name by which DuckDB's SQL can read a query in Spark's. The types are DuckDB's."""
        from bolster.sql.spark import Source

        name = f"t{uuid.uuid4().hex}"
        self._named[name] = Source(f"({query})", columns)
        return name

    def close(self) -> None:
        if self._link and self._engine.is_linked_by(self._link):
            self._link.views.release(list(self._views.values()))

    def _made(self, name: str, is_passing: bool, frame: Callable[["Link", "View"], Any]) -> str:
        with self._running() as link:
            if name not in self._views:
                self._views[name] = link.views.take(name, is_passing)
            link.views.make(view := self._views[name], partial(frame, link, view))
        return name

    def translated(self, statement: str) -> "Translation":
        """With its views made. A statement that is refused starts nothing."""
        translation, files = self._engine.translated(statement, self._named)
        for paths, virtual in files.items():
            self.view(paths, virtual)
        return translation

    def _whole(self, translation: "Translation") -> IO[bytes]:
        names = [name for name, _ in translation.columns]
        try:
            with self._running() as link:
                frame = link.connection.frame(translation.sql)
                return self._spooled(link.connection.batches(frame), names)
        except TooMuchAtOnce:
            if self._storage.scratch is None:
                raise
        # The driver holds all that it passes on. The executors can write any amount.
        folder = f"{self._storage.scratch}/{uuid.uuid4().hex}"
        columns = ", ".join(f"c{i}" for i in range(len(names)))
        try:
            parts = self.write_native(f"SELECT * FROM ({translation.sql}) t({columns})", folder)
            return self._spooled(self._read(parts), names)
        finally:
            self._storage.remove(folder)

    def _read(self, parts: list[str]) -> Iterator["pa.RecordBatch"]:
        import pyarrow.parquet as pq

        for path in parts:
            with (
                self._storage.located(path) as (files, name),
                pq.ParquetFile(name, filesystem=files) as part,
            ):
                yield from part.iter_batches(8192)

    def _spooled(self, batches: Iterator["pa.RecordBatch"], names: list[str]) -> IO[bytes]:
        import pyarrow as pa

        spool, writer = self._engine.spools.new(), None
        try:
            for batch in batches:
                self._check()
                if writer is None:
                    schema = pa.schema(zip(names, batch.schema.types, strict=True))
                    writer = pa.ipc.new_stream(spool, schema)
                if len(batch):
                    writer.write_batch(pa.RecordBatch.from_arrays(batch.columns, schema=schema))
            assert writer is not None
            writer.close()
            return spool
        except BaseException:
            spool.close()
            raise

    def _check(self) -> None:
        if self._is_cancelled:
            raise Stopped("The query was stopped")

    @contextmanager
    def _running(self) -> Iterator["Link"]:
        """A session keeps to one connection, as its views are there."""
        self._check()
        link = self._link = self._link or self._engine.link(self._check)
        start = time.perf_counter()
        try:
            with link.connection.running(lambda: self._is_cancelled):
                yield link
        except Exception as error:
            self._check()
            if isinstance(error, BolsterError):
                failure = error
                failure.cause = self._engine.concealed(failure.cause)
                failure.args = (failure.cause,)
            else:
                full = isinstance(error, OSError) and DiskFull.behind(error)
                failure = full or explained(error, self._engine.concealed)
            if isinstance(failure, ClusterLost):
                self._engine.drop(link)
            elif "NOT_EXIST" in str(error):
                link.views.doubt()
            raise failure from None
        self.worked += time.perf_counter() - start


def _tuples(batch: "pa.RecordBatch") -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in batch.columns), strict=True))
