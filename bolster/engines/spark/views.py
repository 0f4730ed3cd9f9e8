"""Spark's views of Parquet files. Each is of one version, since Spark keeps their listing."""

import hashlib
import os
import re
import shutil
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bolster.engines.spark import leaves
from bolster.engines.spark.storage import S3, Storage
from bolster.errors import EngineError, Exhausted
from bolster.sql import spark as dialect

if TYPE_CHECKING:
    from bolster.engines.spark.connection import Connection

_KEPT = 256
_MOST_AS_ARROW = 2**28  # bytes of Parquet, which both this server and Spark's driver must hold


@dataclass(eq=False)
class View:
    name: str
    is_passing: bool  # of one query's own files
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_made: bool = False
    users: int = 0
    copies: str | None = None  # the folder of the files that were sent for it


def name_for(storage: Storage, paths: Sequence[str], virtual: bool) -> str:
    try:
        versions = [(path, storage.version(path)) for path in paths]
    except OSError as error:
        raise EngineError(f"No such file: {error.filename}") from None
    return ("v" if virtual else "t") + hashlib.sha256(ascii(versions).encode()).hexdigest()[:20]


class Views:
    def __init__(self, connection: "Connection", storage: Storage) -> None:
        self._connection, self._storage = connection, storage
        self._views: OrderedDict[str, View] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, name: str, is_passing: bool) -> View:
        with self._lock:
            view = self._views.setdefault(name, View(name, is_passing))
            view.users += 1
            self._views.move_to_end(name)
            return view

    def make(self, view: View, frame: Callable[[], Any]) -> None:
        with view.lock:
            if not view.is_made:
                frame().createOrReplaceTempView(view.name)
                view.is_made = True

    def release(self, views: Iterable[View]) -> None:
        with self._lock:
            for view in views:
                view.users -= 1
            old = list(self._views.values())[:-_KEPT]
            passing = (each for each in views if each.is_passing)
            # Within the lock, so that nobody makes a view of that name meanwhile.
            for view in (each for each in {*old, *passing} if not each.users):
                del self._views[view.name]
                with suppress(Exception):  # it has gone with its session
                    self._connection.spark.catalog.dropTempView(view.name)
                if view.copies:
                    self._storage.remove(view.copies)

    def doubt(self) -> None:
        """After a file was missed, each view is made again."""
        with self._lock:
            for view in self._views.values():
                view.is_made = False

    def reader(self, paths: Sequence[str], format: str, **options: str) -> tuple[Any, list[str]]:
        """With Spark's names for the files."""
        names, keys = self._storage.for_spark(paths)
        reader = self._connection.spark.read.format(format)
        # Spark would take a folder's name for a column, and brackets for a pattern.
        reader = reader.options(recursiveFileLookup="true", **keys, **options)
        return reader, [re.sub(r"[][{}*?\\]", r"\\\g<0>", name) for name in names]

    def of_parquet(self, view: View, paths: Sequence[str], virtual: bool) -> Any:
        storage = self._storage
        columns = leaves.columns_of(storage, paths[0])
        if storage.scratch is None and not all(map(storage.reaches, paths)):
            return self._as_arrow(paths, columns)
        places = [
            path if storage.reaches(path) else self._copy(view, i, path)
            for i, path in enumerate(paths)
        ]
        reader, names = self.reader(places, "parquet")
        frame = reader.schema(leaves.schema_of(columns)).load(names)
        return (
            frame.selectExpr("*", *leaves.virtual_items(columns, paths, places))
            if virtual
            else frame
        )

    def _copy(self, view: View, position: int, path: str) -> str:
        view.copies = f"{self._storage.scratch}/{view.name}"
        target = f"{view.copies}/{position}.parquet"
        with (
            self._storage.located(path) as (files, name),
            files.open_input_stream(name, compression=None) as source,
        ):
            self._storage.write(target, lambda out: shutil.copyfileobj(source, out, 2**20))
        return target

    def _as_arrow(self, paths: Sequence[str], columns: Mapping[str, str]) -> Any:
        if any(path.startswith(S3) for path in paths) or (
            sum(map(os.path.getsize, paths)) > _MOST_AS_ARROW
        ):
            cause = "The query needs more data than can be sent to Spark without a staging folder"
            raise Exhausted(cause, "Set spark.staging in bolster.toml.")
        known = leaves.readable(leaves.with_virtual(columns))
        return self.of_arrow(leaves.as_arrow(paths, known), known)

    def of_arrow(self, table: Any, columns: Mapping[str, str]) -> Any:
        import pyarrow as pa
        from pyspark.sql.pandas.types import from_arrow_schema

        wider = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64()}
        wider[pa.uint64()] = pa.decimal128(20)
        table = table.cast(pa.schema(f.with_type(wider.get(f.type, f.type)) for f in table.schema))
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        names = {name: dialect.identifier(name) for name in columns}
        items = (
            f"CAST({names[n]} AS {dialect.spark_type(t)}) AS {names[n]}" for n, t in columns.items()
        )
        return self._connection.spark.createDataFrame(table, schema).selectExpr(*items)
