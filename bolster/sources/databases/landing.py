"""Fetched rows, put through the same strict typing as a file's."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bolster.engines.duck import Session
from bolster.model.datatypes import MAX_DIGITS
from bolster.model.facts import ROW_COLUMN
from bolster.model.views import Attribute
from bolster.model.wrapper import FILE_COLUMN, Wrapper
from bolster.sources.databases.schema import Column
from bolster.sources.files import FileVersion
from bolster.sources.parquet_files import read_parquet
from bolster.sources.piece import Piece
from bolster.sources.raw import Header, Raw, RawColumn, Reading
from bolster.sources.stage import stage
from bolster.sql import text as sql

if TYPE_CHECKING:
    import pyarrow as pa

_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = _DAY + r"[ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?"
# For a column that came as text: its own type, and the spellings that a cast to it reads exactly.
_OWN_TYPES = {
    "integer": ("BIGINT", r"-?\d+"),
    "decimal": ("DECIMAL", r"-?\d+(\.\d+)?"),
    "double": ("DOUBLE", r"-?[\d.]+(e[+-]?\d+)?|-?inf"),
    "float": ("FLOAT", r"-?[\d.]+(e[+-]?\d+)?"),
    "boolean": ("BOOLEAN", "[01]"),
    "date": ("DATE", _DAY),
    "timestamp": ("TIMESTAMP", _MOMENT),
    "instant": ("TIMESTAMP WITH TIME ZONE", _MOMENT + r"(\+00)?"),
}


def save(batches: Iterator["pa.RecordBatch"], path: Path) -> int:
    """Gives the number of rows."""
    import pyarrow.parquet as pq

    first = next(batches)
    count: int = first.num_rows
    with pq.ParquetWriter(str(path), first.schema, use_dictionary=False) as writer:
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
    settled = _settled(dict(columns.values()), source, reading.session)
    raw = Raw(Header(header), rows, {name: settled[own] for name, (own, _) in columns.items()})
    types = {name: c.datatype for name, (_, c) in columns.items() if c.datatype}
    return stage(reading, raw, types, target)


def fetched_file(path: Path, label: str, table: str) -> FileVersion:
    return FileVersion(str(path), label, table, (0, 0, 0, 0))


def _settled(columns: Mapping[str, Column], source: str, session: Session) -> dict[str, RawColumn]:
    """Text gets its column's own type if all values fit it. Otherwise each is parsed alone."""
    types = dict(session.describe(f"FROM {source}"))
    found = {name: RawColumn(name, types[name]) for name in columns}
    texts = {name: c.family for name, c in columns.items() if types[name] == "VARCHAR"}
    tests = {name: _test(name, family) for name, family in texts.items() if family in _OWN_TYPES}
    sizes = session.row(f"SELECT {', '.join(tests.values())} FROM {source}") if tests else ()
    for name, (fits, digits, scale) in zip(tests, sizes, strict=True):
        own = _OWN_TYPES[texts[name]][0]
        if own == "DECIMAL":
            fits, own = fits and digits + scale <= MAX_DIGITS, f"DECIMAL({digits + scale},{scale})"
        found[name] = (
            RawColumn(sql.cast(name, own), own) if fits else RawColumn(_spelled(name, texts[name]))
        )
    for name, family in texts.items():
        if family == "binary":
            found[name] = RawColumn(f"unhex({name})", "BLOB")
        elif family == "nested":
            found[name] = RawColumn(sql.cast(name, "JSON"), "JSON")
    return found


def _test(name: str, family: str) -> str:
    """Whether all values fit; and the digits before and after the point."""
    own, spelling = _OWN_TYPES[family]
    if own != "DECIMAL":
        fits = f"{sql.matches(name, spelling)} AND TRY_CAST({name} AS {own}) IS NOT NULL"
        return f"[count_if({name} IS NOT NULL AND NOT ({fits})) IS NOT TRUE, 0, 0]"
    digits = f"length(ltrim(split_part({name}, '.', 1), '-'))"
    scale = f"length(rtrim(split_part({name}, '.', 2), '0'))"
    fits = f"bool_and({sql.matches(name, spelling)}) IS NOT FALSE"
    return f"[{fits}, COALESCE(max({digits}), 1), COALESCE(max({scale}), 0)]"


def _spelled(name: str, family: str) -> str:
    """As its own type would spell it, so that a value does not depend on the others fetched."""
    without_zeros = rf"regexp_replace({name}, '(\.\d*[1-9])0+(\+00)?$|\.0+(\+00)?$', '\1\2\3')"
    if family not in ("timestamp", "instant"):
        return without_zeros if family == "decimal" else name
    zone = "Z" if family == "instant" else ""
    return rf"regexp_replace({without_zeros}, '^({_DAY}) ([\d:.]+)(\+00)?$', '\1T\2{zone}')"
