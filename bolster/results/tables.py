"""Answers as Arrow: exact terms for Bolster's own clients, and plain typed tables for users."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from bolster.algebra.nodes import Form
from bolster.model.datatypes import LEXICAL_SPACE, NATIVE, NUMERIC, primitive
from bolster.model.terms import BLANK_TAG
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, FLOAT, INTEGER

_KEY = b"bolster"


def write_terms(
    batches: Any, form: Form, names: list[str], tags: list[str | None], out: IO[bytes]
) -> None:
    """`batches` has the columns that `sql.render.select_terms` describes."""
    header = json.dumps({"form": form, "names": names, "tags": tags})
    with pa.ipc.new_stream(out, batches.schema.with_metadata({_KEY: header})) as writer:
        for batch in batches:
            writer.write_batch(batch)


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
        table = pa.ipc.open_stream(source).read_all()
        header = json.loads(table.schema.metadata[_KEY])
        arrays: Iterator[Any] = iter(table.columns)
        named = zip(header["names"], header["tags"], strict=True)
        columns = [TermColumn(name, next(arrays), tag or next(arrays)) for name, tag in named]
        return cls(header["form"], columns, table.num_rows)

    def table(self) -> Any:
        """One plain column for each variable. One that mixes sorts of term is text."""
        if not self.columns:
            return pa.table({"": pa.nulls(self.length)}).select([])  # it keeps the count of rows
        return pa.table({column.name: _plain(column) for column in self.columns})


def write_table(table: Any, format: str, out: IO[bytes]) -> None:
    if format == "parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(table, out)
    else:
        with pa.ipc.new_stream(out, table.schema) as writer:
            writer.write_table(table)


def _plain(column: TermColumn) -> Any:
    datatypes = set(map(primitive, column.distinct_tags()))
    if BLANK_TAG in datatypes:
        return column.marked(column.values, BLANK_TAG, "_:", "")
    is_text = pa.types.is_string(column.values.type)
    if (is_text and _well_formed(column.values, datatypes)) or (
        not is_text and datatypes == {INTEGER}
    ):
        for target in _targets(datatypes, column.values):
            with suppress(pa.ArrowInvalid):  # a value that does not fit
                return column.values.cast(target)
    return column.values


def _well_formed(texts: Any, datatypes: set[str]) -> bool:
    """Arrow would read more than XSD does: 0x10 as an integer, for one."""
    if not datatypes <= NATIVE:
        return False
    pattern = "|".join(LEXICAL_SPACE[each] for each in datatypes)
    return pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py() is not False


def _targets(datatypes: set[str], texts: Any) -> Iterator[Any]:
    if datatypes == {INTEGER}:
        yield from (pa.int64(), pa.decimal128(38, 0))
    elif datatypes and datatypes <= {INTEGER, DECIMAL}:
        fractions = pc.utf8_length(pc.replace_substring_regex(texts, r"^[^.]*\.?", ""))
        yield pa.decimal128(38, min(pc.max(fractions).as_py() or 0, 38))
    elif datatypes and datatypes <= set(NUMERIC):
        yield pa.float32() if datatypes == {FLOAT} else pa.float64()
    elif datatypes == {DATE_TIME}:
        yield from (pa.timestamp("us"), pa.timestamp("us", "UTC"))
    elif datatypes == {DATE}:
        yield pa.date32()
    elif datatypes == {BOOLEAN}:
        yield pa.bool_()
