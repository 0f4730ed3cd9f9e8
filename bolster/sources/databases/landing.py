"""Fetched rows, put through the same strict typing as a file's."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bolster.model.datatypes import canonical
from bolster.model.facts import ROW_COLUMN
from bolster.model.views import Attribute
from bolster.model.wrapper import FILE_COLUMN, Wrapper
from bolster.sources.columns import Columns
from bolster.sources.databases.retyping import retyped
from bolster.sources.databases.schema import Column
from bolster.sources.files import FileVersion
from bolster.sources.parquet_files import read_parquet
from bolster.sources.piece import Piece
from bolster.sources.raw import Header, Raw, Reading
from bolster.sources.stage import stage
from bolster.sql import text as sql
from bolster.vocabulary import DATE_TIME, DECIMAL, DOUBLE, FLOAT, INTEGER, STRING

if TYPE_CHECKING:
    import pyarrow as pa


def save(batches: Iterator["pa.RecordBatch"], path: Path) -> int:
    """Gives the number of rows."""
    import pyarrow.parquet as pq

    first = next(batches)
    count: int = first.num_rows
    # Bounds would leave out NaN, and the engine would believe them.
    plainly = {"use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(str(path), first.schema, **plainly) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)
            count += batch.num_rows
    return count


def narrowed(wrapper: Wrapper, attributes: Collection[Attribute]) -> Wrapper:
    """The wrapper with only these attributes, and the keys that their values would be lost with."""
    keyed = (
        replace(node, values=tuple(value for value in node.values if value in attributes))
        for node in wrapper.keyed
    )
    kept = tuple(node for node in keyed if node.values)
    needed = {*attributes, *(key for node in kept for key in node.keys)}
    formulas = {a: formula for a, formula in wrapper.attributes.items() if a in needed}
    return replace(wrapper, attributes=formulas, keyed=kept)


def columns_read(wrapper: Wrapper) -> list[str]:
    formulas = filter(None, (*wrapper.attributes.values(), wrapper.where))
    return list(dict.fromkeys(name for formula in formulas for name in formula.columns))


def land(
    reading: Reading,
    header: tuple[str, ...],
    columns: Mapping[str, tuple[str, Column]],
    target: Path,
    once_by: Collection[str] = (),
) -> Piece:
    """`columns` has each one's name in the fetched file, by the wrapper's name for it.

    Rows that a join has repeated are taken `once_by` the columns of their key.
    """
    source = read_parquet([reading.file.path])
    items = ", ".join(dict.fromkeys(name for name, _ in columns.values())) or "1 AS nothing"
    rows = f"SELECT {items}, file_row_number AS {ROW_COLUMN} FROM {source}"
    if once_by:
        rows += f" QUALIFY row_number() OVER (PARTITION BY {', '.join(once_by)}) = 1"
    rows = f"(SELECT *, {sql.string(reading.file.base_name)} AS {FILE_COLUMN} FROM ({rows}))"
    as_written = {columns[name][0] for name in _seen_as_text(reading.wrapper) & columns.keys()}
    settled = retyped(dict(columns.values()), as_written, source, reading.session)
    raw = Raw(Header(header), rows, {name: settled[own] for name, (own, _) in columns.items()})
    ruled = Columns(reading, raw)
    types = {name: _datatype(name, column, ruled) for name, (_, column) in columns.items()}
    return stage(reading, raw, {name: each for name, each in types.items() if each}, target)


def _datatype(name: str, column: Column, columns: Columns) -> str | None:
    """Where neither a range nor `type` gives one: the column's own, unless its rules tell more."""
    rules, own = columns.rules(name), column.datatype
    if own != DATE_TIME and (rules.formats or rules.timezone):
        return next(iter(columns.possible_types(name) or ()), None)
    if own == STRING and rules.decimal_mark:
        return DECIMAL
    is_number = own in (INTEGER, DECIMAL, DOUBLE, FLOAT)
    has_words = any(new and not canonical(new, DOUBLE) for new in rules.values.values())
    return STRING if is_number and has_words else own


def fetched_file(path: Path, label: str, table: str) -> FileVersion:
    return FileVersion(str(path), label, table, (0, 0, 0, 0))


def _seen_as_text(wrapper: Wrapper) -> set[str]:
    """The columns of which a rule or an expression may see the spelling."""
    declaration = wrapper.declaration
    if declaration.read.null_values:
        return set(wrapper.columns)
    formulas = (each for each in (*wrapper.attributes.values(), wrapper.where) if each)
    mapped = {n for n, rules in declaration.columns.items() if rules.values or rules.default}
    return mapped | {name for each in formulas if each.column is None for name in each.columns}
