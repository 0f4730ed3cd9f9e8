"""Parquet, which is read where it lies."""

import os
import re
from collections.abc import Iterable

from bolster.errors import SourceError
from bolster.model.datatypes import MAX_DIGITS
from bolster.model.facts import ROW_COLUMN
from bolster.model.records import parse_records
from bolster.model.wrapper import FILE_COLUMN, Wrapper
from bolster.sources.files import FileVersion
from bolster.sources.raw import Header, Raw, RawColumn, Reading, engine_path, locate, loose
from bolster.sql import text as sql

ROWS_PER_FILE = 2**40
ROW_NUMBER = f"CAST(file_index AS BIGINT) * {ROWS_PER_FILE} + file_row_number AS {ROW_COLUMN}"
OF_FILES = (ROW_NUMBER, f"parse_filename(filename, 'system') AS {FILE_COLUMN}")
_VIRTUAL = {"file_index", "file_row_number", "filename"}
_FLOATING = ("FLOAT", "DOUBLE")


def read_parquet(paths: list[str], with_nan: bool = False) -> str:
    if len(paths) == 1 and "=" not in paths[0] and not with_nan:
        return f"read_parquet({engine_path(paths[0])})"  # the shortest form is planned fastest
    options = "hive_partitioning = false" + ", can_have_nan = true" * with_nan
    return f"read_parquet([{', '.join(map(engine_path, paths))}], {options})"


def read(reading: Reading) -> Raw:
    file, own = reading.file, reading.unpacked()
    records = reading.wrapper.declaration.read.records
    steps = [step for step in parse_records(records) if step is not None] if records else []
    path = _exact_copy(reading, own, [*reading.wrapper.sought, *map(str, steps[:1])]) or own
    source = _records(reading, read_parquet([path]), steps)
    described = reading.session.describe(f"FROM {source}")
    items, columns = wanted(reading.wrapper, described)
    wary = _with_nan(reading, path, steps, items, columns.values())
    source = wary or source
    names = tuple(name for name, _ in described)
    found = Header(names, empty=reading.session.row(f"SELECT count(*) FROM {source}") == (0,))
    in_place = path == file.path and not (steps or wary) and can_stay(file, names)
    if in_place:
        items += OF_FILES
    else:
        items.append(f"row_number() OVER () - 1 AS {ROW_COLUMN}")
        items.append(f"{sql.string(file.base_name)} AS {FILE_COLUMN}")
    selected = f"(SELECT {', '.join(items)} FROM {source})"
    return Raw(found, selected, columns, in_place=tuple(items) if in_place else None)


def wanted(
    wrapper: Wrapper, described: list[tuple[str, str]]
) -> tuple[list[str], dict[str, RawColumn]]:
    """The items that select the wrapper's columns, and those columns."""
    positions = locate(wrapper.sought, tuple(name for name, _ in described))
    items = [
        f"{sql.identifier(described[i][0])} AS c{i}" for i in dict.fromkeys(positions.values())
    ]
    return items, {name: RawColumn(f"c{i}", described[i][1]) for name, i in positions.items()}


def can_stay(file: FileVersion, names: tuple[str, ...]) -> bool:
    """A real column hides the engine's own of that name, and a link has a name of its own."""
    has_own_name = os.path.basename(file.path) == file.base_name
    return has_own_name and _VIRTUAL.isdisjoint(map(str.lower, names))


def _records(reading: Reading, source: str, steps: list[str | int]) -> str:
    """The structs that `read.records` leads to, through every list and map on the way."""
    for step in steps:
        names = tuple(name for name, _ in reading.session.describe(f"FROM {source}"))
        if not (found := locate([str(step)], names)):
            remedy = f"Correct read.records. The columns there are: {', '.join(names[:30])}."
            raise SourceError(f"it has no '{step}'", remedy)
        source = f"(SELECT {sql.identifier(names[found[str(step)]])} AS v FROM {source})"
        while not re.fullmatch(
            r"(?s)STRUCT\(.*\)", kind := reading.session.describe(f"FROM {source}")[0][1]
        ):
            if not re.fullmatch(r"(?s)MAP\(.*\)|.*\]", kind):
                raise SourceError(f"its '{step}' holds no records", "Correct read.records.")
            members = "v" if kind.endswith("]") else "map_values(v)"
            source = f"(SELECT unnest({members}) AS v FROM {source})"
        source = f"(SELECT v.* FROM {source} WHERE v IS NOT NULL)"
    return source


def _with_nan(
    reading: Reading,
    path: str,
    steps: list[str | int],
    items: list[str],
    columns: Iterable[RawColumn],
) -> str | None:
    """How to read the records if a column that is used may hold NaN. They must then be staged.

    Most writers leave NaN out of a column's bounds, from which the engine takes it that there is
    none. Told otherwise, it gives NaN as the greatest value of every such column.
    """
    source = _records(reading, read_parquet([path], with_nan=True), steps)
    rows = f"(SELECT {', '.join(items)} FROM {source})"
    return source if has_nan(reading, rows, columns) else None


def has_nan(reading: Reading, rows: str, columns: Iterable[RawColumn]) -> bool:
    tests = [
        f"isnan({each.sql})" if each.type in _FLOATING else f"contains({each.sql}::VARCHAR, 'nan')"
        for each in columns
        if any(name in each.type for name in _FLOATING)
    ]
    found = f"SELECT 1 FROM {rows} WHERE {sql.or_(*tests)} LIMIT 1"
    return bool(tests and reading.session.rows(found))


def _exact_copy(reading: Reading, path: str, wanted: list[str]) -> str | None:
    """The engine reads a very wide decimal as a double. If one is used, a copy has it as text."""
    schema = f"parquet_schema({engine_path(path)})"
    if not reading.session.rows(f"SELECT name FROM {schema} WHERE precision > {MAX_DIGITS}"):
        return None
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_text(own: pa.Field) -> pa.Field:
        kind = own.type
        if pa.types.is_struct(kind):
            kind = pa.struct(map(as_text, kind))
        elif pa.types.is_map(kind):
            kind = pa.map_(as_text(kind.key_field), as_text(kind.item_field))
        elif hasattr(kind, "value_field"):
            inner = as_text(kind.value_field)
            kind = kind if inner == kind.value_field else pa.list_(inner)
        elif pa.types.is_decimal(kind) and kind.precision > MAX_DIGITS:
            kind = pa.string()
        return own.with_type(kind)

    copy, used = str(reading.scratch / "exact"), set(map(loose, wanted))
    try:
        with pq.ParquetFile(path) as file:
            fields = file.schema_arrow
            exact = pa.schema(as_text(f) if loose(f.name) in used else f for f in fields)
            if exact == fields:
                return None
            with pq.ParquetWriter(copy, exact) as writer:
                for batch in file.iter_batches():
                    writer.write_batch(batch.cast(exact))
    except pa.ArrowException as error:
        raise SourceError(f"it is not valid Parquet ({error})", "Write it again.") from error
    return copy
