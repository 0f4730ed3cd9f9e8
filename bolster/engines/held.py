"""Bolster's own small files as tables in memory, since opening one costs more than reading it."""

import os
import re
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import duckdb

# Within a user's string its quotes would be doubled. Any other form of the call is left as it is.
_READ = re.compile(r"read_parquet\('(/[^'*?\[]+)'\)")
_VIRTUAL = re.compile(r"\b(?:filename|file_row_number|file_index)\b")  # which a table lacks
_LARGEST = 2**20  # bytes of a file
_IN_USE = "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'"


class _Copy(NamedTuple):
    stamp: object
    table: str | None  # None if the file is read in place


class Held:
    """A table stands for its file only while the file has the stamp that it had before loading."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, folders: Iterable[Path], most_bytes: int
    ) -> None:
        self._connection, self._most_bytes = connection, most_bytes
        self._folders = tuple(os.path.join(folder, "") for folder in folders)
        self._copies: dict[str, _Copy] = {}
        self._numbers, self._lock = count(), threading.Lock()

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
                copy = self._copies[path] = _Copy(stamp, self._load(read[0]))
        return copy.table or read[0]

    def _load(self, source: str) -> str | None:
        with closing(self._connection.cursor()) as cursor, suppress(duckdb.Error):
            for path in [p for p, copy in self._copies.items() if copy.stamp != _stamp(p)]:
                if table := self._copies.pop(path).table:
                    cursor.execute(f"DROP TABLE {table}")
            if sum(size for (size,) in cursor.execute(_IN_USE).fetchall()) < self._most_bytes:
                table = f"held{next(self._numbers)}"
                cursor.execute(f"CREATE TABLE {table} AS FROM {source}")
                return table
        return None


def _stamp(path: str) -> object:
    """None for a file that is missing or large."""
    with suppress(OSError):
        found = os.stat(path)
        if found.st_size <= _LARGEST:
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None
