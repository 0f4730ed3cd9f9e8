"""Bolster's own small files as rows in memory.

Opening a file costs more than reading it. And the engine plans a prepared statement again on each
run that reads a file or a table, but not on one that reads only such rows.
"""

import os
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from bolster.sql import text as sql

# Within a user's string its quotes would be doubled. Any other form of the call is left as it is.
_READ = re.compile(r"read_parquet\('(/[^'*?\[]+)'\)")
_VIRTUAL = re.compile(r"\b(?:filename|file_row_number|file_index)\b")  # which a copy lacks
LARGEST = 2**20  # bytes of a file
MOST_ROWS = 2**17  # since a filter skips none of them
_VALUE, _VECTOR = 16, 2048  # bytes at most, beside a text's own; and the rows allocated at a time


class _Copy(NamedTuple):
    stamp: object
    source: str  # what to read, which may be the file itself
    rows: duckdb.DuckDBPyRelation | None = None  # the engine has them for as long as this lives
    bytes: int = 0


class Held:
    """A copy stands for its file only while the file has the stamp that it had before loading.

    `on_drop` is to discard the prepared statements, which would keep an old copy in memory.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        folders: Iterable[Path],
        most_bytes: int,
        on_drop: Callable[[], None],
    ) -> None:
        self._connection, self._most_bytes, self._on_drop = connection, most_bytes, on_drop
        self._folders = tuple(os.path.join(folder, "") for folder in folders)
        self._copies: dict[str, _Copy] = {}
        self._lock = threading.Lock()

    @property
    def bytes(self) -> int:
        return sum(copy.bytes for copy in self._copies.values())

    def applied(self, statement: str) -> str:
        has_virtual = "file" in statement and _VIRTUAL.search(statement)
        return statement if has_virtual else _READ.sub(self._source, statement)

    def _source(self, read: re.Match[str]) -> str:
        path = read[1]
        if not path.startswith(self._folders) or not (stamp := _stamp(path)):
            return read[0]
        with self._lock:
            copy = self._copies.get(path)
            if copy is None or copy.stamp != stamp:
                self._drop_outdated()
                copy = self._copies[path] = self._loaded(_Copy(stamp, read[0]))
        return copy.source

    def _drop_outdated(self) -> None:
        before = self.bytes
        self._copies = {path: c for path, c in self._copies.items() if c.stamp == _stamp(path)}
        if self.bytes < before:
            self._on_drop()

    def _loaded(self, file: _Copy) -> _Copy:
        with closing(self._connection.cursor()) as cursor, suppress(duckdb.Error):
            whole = cursor.sql(f"FROM {file.source}")
            count, size = _size(whole)
            if count <= MOST_ROWS and self.bytes + size <= self._most_bytes:
                rows = whole.materialize()
                return _Copy(file.stamp, f"({rows.sql_query()})", rows, size)
        return file


def _size(relation: duckdb.DuckDBPyRelation) -> tuple[int, int]:
    """Its rows, and their bytes in memory, which the engine's own limit does not count."""
    lengths = (
        f"sum(strlen({sql.cast(sql.identifier(name), 'VARCHAR')}))"
        for name, kind in zip(relation.columns, relation.types, strict=True)
        if kind.id in ("varchar", "blob", "list", "struct", "map")
    )
    ((rows, *texts),) = relation.aggregate(", ".join(["count(*)", *lengths])).fetchall()
    return rows, max(rows, _VECTOR) * len(relation.columns) * _VALUE + sum(filter(None, texts))


def _stamp(path: str) -> object:
    """None for a file that is missing or large."""
    with suppress(OSError):
        found = os.stat(path)
        if found.st_size <= LARGEST:
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None
