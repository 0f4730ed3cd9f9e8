"""Reading the exact terms of an answer, and making plain typed tables of them for users."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from bolster.algebra.nodes import Form
from bolster.model.datatypes import LEXICAL_SPACE, NUMERIC, primitive
from bolster.model.terms import BLANK_TAG
from bolster.results.terms import HEADER
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, FLOAT, INTEGER

_ROWS_PER_GROUP = 131_072  # of a Parquet file


@dataclass(frozen=True)
class TermColumn:
    name: str
    values: Any
    tags: Any  # one tag for all rows, or an array of them

    def distinct_tags(self) -> list[str]:
        return (
            [self.tags]
            if isinstance(self.tags, str)
            else self.tags.unique().drop_null().to_pylist()
        )

    def texts(self) -> Any:
        """Lexical forms."""
        kind = self.values.type
        texts = self.values.cast(pa.string())
        if pa.types.is_decimal(kind) and kind.scale:
            return pc.replace_substring_regex(_plain_decimals(self.values), r"\.?0*$", "")
        if pa.types.is_floating(kind):
            return pc.replace_substring(pc.replace_substring(texts, "inf", "INF"), "nan", "NaN")
        return texts

    def marked(self, texts: Any, tag: str, before: str, after: str) -> Any:
        """`texts`, with something put around those of one tag."""
        marked = pc.binary_join_element_wise(before, texts, after, "")
        if isinstance(self.tags, str):
            return marked
        return pc.if_else(pc.equal(self.tags, tag), marked, texts)


def _plain_decimals(values: Any) -> Any:
    """Arrow prints a small decimal with an exponent. One with a leading 1 it prints in full."""
    wide = values.cast(pa.decimal256(values.type.precision + 1, values.type.scale))
    size = pc.abs(wide)
    shifted = pc.add(size, pa.scalar(1, pa.decimal256(1, 0))).cast(pa.string())
    small = pc.replace_substring_regex(shifted, "^1", "0")
    signed = pc.binary_join_element_wise(pc.if_else(pc.less(pc.sign(wide), 0), "-", ""), small, "")
    return pc.if_else(pc.starts_with(shifted, "1."), signed, values.cast(pa.string()))


@dataclass(frozen=True)
class Terms:
    form: Form
    columns: list[TermColumn]
    length: int

    @classmethod
    def read(cls, source: IO[bytes]) -> "Terms":
        return cls._of(pa.ipc.open_stream(source).read_all())

    @classmethod
    def batches(cls, source: IO[bytes]) -> Iterator["Terms"]:
        """The whole stream in parts, of which there is at least one."""
        source.seek(0)
        reader, pending, rows = pa.ipc.open_stream(source), list[Any](), 0
        for batch in reader:
            if rows >= _ROWS_PER_GROUP:
                yield cls._of(pa.Table.from_batches(pending, reader.schema))
                pending, rows = [], 0
            pending.append(batch)
            rows += len(batch)
        yield cls._of(pa.Table.from_batches(pending, reader.schema))

    @classmethod
    def _of(cls, table: Any) -> "Terms":
        header = json.loads(table.schema.metadata[HEADER])
        arrays: Iterator[Any] = iter(table.columns)
        named = zip(header["names"], header["tags"], strict=True)
        columns = [TermColumn(name, next(arrays), tag or next(arrays)) for name, tag in named]
        return cls(header["form"], columns, table.num_rows)

    def table(self) -> Any:
        """One plain column for each variable. One that mixes sorts of term is text."""
        return _plain(self, _types([self]))


def write_table(source: IO[bytes], format: str, out: IO[bytes]) -> None:
    """As `Terms.table`, in constant memory. It starts again if a late value needs a wider type."""
    types = _types(Terms.batches(source))
    while True:
        tables = (_plain(part, types) for part in Terms.batches(source))
        first = next(tables)
        with _writer(format, first.schema, out) as writer:
            for table in chain([first], tables):
                if table.schema != first.schema:
                    break
                writer.write_table(table)
            else:
                return
        out.seek(0)
        out.truncate()


def _writer(format: str, schema: Any, out: IO[bytes]) -> Any:
    if format == "arrow":
        return pa.ipc.new_stream(out, schema)
    import pyarrow.parquet

    return pyarrow.parquet.ParquetWriter(out, schema)


@dataclass
class _Type:
    """What all of a column's values have in common."""

    datatypes: set[str] = field(default_factory=set)
    scale: int = 0
    refused: set[Any] = field(default_factory=set)  # the Arrow types that a value did not fit

    def targets(self) -> Iterator[Any]:
        if self.datatypes == {INTEGER}:
            yield from (pa.int64(), pa.decimal128(38, 0))
        elif self.datatypes and self.datatypes <= {INTEGER, DECIMAL}:
            yield pa.decimal128(38, min(self.scale, 38))
        elif self.datatypes and self.datatypes <= set(NUMERIC):
            yield pa.float32() if self.datatypes == {FLOAT} else pa.float64()
        elif self.datatypes == {DATE_TIME}:
            yield from (pa.timestamp("us"), pa.timestamp("us", "UTC"))
        elif self.datatypes == {DATE}:
            yield pa.date32()
        elif self.datatypes == {BOOLEAN}:
            yield pa.bool_()

    def values(self, column: TermColumn) -> Any:
        if BLANK_TAG in self.datatypes:
            return column.marked(column.values, BLANK_TAG, "_:", "")
        is_text = pa.types.is_string(column.values.type)
        for target in self.targets() if is_text or self.datatypes == {INTEGER} else ():
            if target not in self.refused and (
                not is_text or _well_formed(column.values, self.datatypes)
            ):
                with suppress(pa.ArrowInvalid):  # a value that does not fit
                    return column.values.cast(target)
            self.refused.add(target)
        return column.values


def _types(parts: Iterable[Terms]) -> dict[str, _Type]:
    types: dict[str, _Type] = defaultdict(_Type)
    for column in (column for part in parts for column in part.columns):
        known, datatypes = types[column.name], set(map(primitive, column.distinct_tags()))
        known.datatypes |= datatypes
        if DECIMAL in datatypes and pa.types.is_string(column.values.type):
            fractions = pc.replace_substring_regex(column.values, r"^[^.]*\.?", "")
            known.scale = max(known.scale, pc.max(pc.utf8_length(fractions)).as_py() or 0)
    return types


def _plain(terms: Terms, types: dict[str, _Type]) -> Any:
    if not terms.columns:
        return pa.table({"": pa.nulls(terms.length)}).select([])  # it keeps the count of rows
    return pa.table({each.name: types[each.name].values(each) for each in terms.columns})


def _well_formed(texts: Any, datatypes: set[str]) -> bool:
    """Arrow would read more than XSD does: 0x10 as an integer, for one."""
    pattern = "|".join(LEXICAL_SPACE[each] for each in datatypes)
    return pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py() is not False
