"""Small text files are staged many at a time, since planning costs more than reading one.

A batch stands only if nothing is wrong in it. Otherwise its files are staged one by one, so that
each problem names its own file and row.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from bolster.model.facts import ROW_COLUMN
from bolster.model.wrapper import FILE_COLUMN, Wrapper
from bolster.sources.files import FileVersion
from bolster.sources.raw import Header, Raw, RawColumn, Reading
from bolster.sql import text as sql

Batch = tuple[FileVersion, ...]
_SMALL = 2**19  # bytes
_USUAL_FILES = 32
_MOST_FILES = 128


def batches(wrapper: Wrapper, files: list[FileVersion]) -> Iterator[Batch]:
    """A file's name decides whether a batch ends with it, so that a new file disturbs only one."""
    pending: list[FileVersion] = []
    for file in files:
        if wrapper.is_rdf or wrapper.format == "parquet" or file.size > _SMALL:
            yield (file,)
            continue
        pending.append(file)
        if len(pending) == _MOST_FILES or zlib.crc32(ascii(file.name).encode()) % _USUAL_FILES == 0:
            yield tuple(pending)
            pending = []
    if pending:
        yield tuple(pending)


def read_together(reading: Reading, batch: Batch, read: Callable[[Reading], Raw]) -> Raw | None:
    """The rows of all the files, or None if one of them has a problem."""
    if len(batch) == 1:
        return read(reading)
    wrapper, is_json = reading.wrapper, reading.wrapper.format in ("json", "jsonl")
    columns = {
        name: RawColumn(f"v{i}", json_type=f"t{i}") if is_json else RawColumn(f"v{i}", untyped=True)
        for i, name in enumerate(wrapper.columns)
    }
    names = [FILE_COLUMN, *(part for column in columns.values() for part in _parts(column))]
    reading.session.rows(f"CREATE TEMP TABLE batch({', '.join(f'{n} VARCHAR' for n in names)})")
    absent = RawColumn(sql.NULL, json_type=sql.NULL if is_json else None)
    for file in batch:
        raw = read(replace(reading, file=file))
        if raw.header.empty:
            continue
        if raw.problems or not raw.columns.keys() >= set(wrapper.required_columns):
            return None
        items = [part for name in columns for part in _parts(raw.columns.get(name, absent))]
        selected = ", ".join([FILE_COLUMN, *items])
        reading.session.rows(f"INSERT INTO batch SELECT {selected} FROM {raw.source}")
    return Raw(Header(wrapper.columns), f"(SELECT *, rowid AS {ROW_COLUMN} FROM batch)", columns)


def _parts(column: RawColumn) -> list[str]:
    return [column.sql, column.json_type] if column.json_type else [column.sql]
