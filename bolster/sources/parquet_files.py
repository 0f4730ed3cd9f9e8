"""Parquet, which is read where it lies."""

import os

from bolster.model.facts import ROW_COLUMN
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources.raw import Header, Raw, RawColumn, Reading, engine_path, locate
from bolster.sql import text as sql

ROWS_PER_FILE = 2**40
ROW_NUMBER = f"CAST(file_index AS BIGINT) * {ROWS_PER_FILE} + file_row_number AS {ROW_COLUMN}"
_VIRTUAL = {"file_index", "file_row_number", "filename"}


def read_parquet(paths: list[str]) -> str:
    return f"read_parquet([{', '.join(map(engine_path, paths))}], hive_partitioning = false)"


def header(reading: Reading) -> Header:
    return read(reading).header


def read(reading: Reading) -> Raw:
    file, source = reading.file, read_parquet([reading.file.path])
    described = reading.session.describe(f"FROM {source}")
    names = tuple(name for name, _ in described)
    positions = locate(reading.wrapper.columns, names)
    items = [f"{sql.identifier(names[i])} AS c{i}" for i in dict.fromkeys(positions.values())]
    columns = {name: RawColumn(f"c{i}", described[i][1]) for name, i in positions.items()}
    found = Header(names, empty=reading.session.row(f"SELECT count(*) FROM {source}") == (0,))
    # A real column hides the engine's own of that name, and a link has a name of its own.
    in_place = (
        _VIRTUAL.isdisjoint(map(str.lower, names)) and os.path.basename(file.path) == file.base_name
    )
    if in_place:
        items += [ROW_NUMBER, f"parse_filename(filename) AS {FILE_COLUMN}"]
    else:
        items += [
            f"row_number() OVER () - 1 AS {ROW_COLUMN}",
            f"{sql.string(file.base_name)} AS {FILE_COLUMN}",
        ]
    selected = f"(SELECT {', '.join(items)} FROM {source})"
    return Raw(found, selected, columns, in_place=tuple(items) if in_place else None)
