"""Parquet, which is read where it lies."""

import os

from bolster.errors import SourceError
from bolster.model.datatypes import MAX_DIGITS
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
    source = read_parquet([reading.file.path])
    names = tuple(name for name, _ in reading.session.describe(f"FROM {source}"))
    return Header(names, empty=reading.session.row(f"SELECT count(*) FROM {source}") == (0,))


def read(reading: Reading) -> Raw:
    file, found = reading.file, header(reading)
    names, positions = found.names, locate(reading.wrapper.columns, found.names)
    path = _exact_copy(reading, {names[i] for i in positions.values()}) or file.path
    source = read_parquet([path])
    types = [sql_type for _, sql_type in reading.session.describe(f"FROM {source}")]
    items = [f"{sql.identifier(names[i])} AS c{i}" for i in dict.fromkeys(positions.values())]
    columns = {name: RawColumn(f"c{i}", types[i]) for name, i in positions.items()}
    # A real column hides the engine's own of that name, and a link has a name of its own.
    has_own_name = path == file.path and os.path.basename(path) == file.base_name
    in_place = has_own_name and _VIRTUAL.isdisjoint(map(str.lower, names))
    if in_place:
        items += [ROW_NUMBER, f"parse_filename(filename, 'system') AS {FILE_COLUMN}"]
    else:
        items.append(f"row_number() OVER () - 1 AS {ROW_COLUMN}")
        items.append(f"{sql.string(file.base_name)} AS {FILE_COLUMN}")
    selected = f"(SELECT {', '.join(items)} FROM {source})"
    return Raw(found, selected, columns, in_place=tuple(items) if in_place else None)


def _exact_copy(reading: Reading, used: set[str]) -> str | None:
    """The engine reads a very wide decimal as a double. If one is used, a copy has it as text."""
    schema = f"parquet_schema({engine_path(reading.file.path)})"
    found = reading.session.rows(f"SELECT name FROM {schema} WHERE precision > {MAX_DIGITS}")
    if not (wide := used.intersection(name for (name,) in found)):
        return None
    import pyarrow as pa
    import pyarrow.parquet as pq

    copy = str(reading.scratch / "exact")
    try:
        with pq.ParquetFile(reading.file.path) as file:
            fields = file.schema_arrow
            exact = pa.schema(f.with_type(pa.string()) if f.name in wide else f for f in fields)
            with pq.ParquetWriter(copy, exact) as writer:
                for batch in file.iter_batches():
                    writer.write_batch(batch.cast(exact))
    except pa.ArrowException as error:
        raise SourceError(f"it is not valid Parquet ({error})", "Write it again.") from error
    return copy
