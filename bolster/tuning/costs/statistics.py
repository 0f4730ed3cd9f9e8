"""What one pass over a wrapper's rows tells of its columns."""

import math
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans
from bolster.engines.duck import Session
from bolster.model.datatypes import primitive
from bolster.model.facts import ROW_COLUMN, Table
from bolster.model.kinds import Native
from bolster.model.views import Attribute, Same, TermMap, attributes_of
from bolster.vocabulary import DECIMAL, DOUBLE, FLOAT, INTEGER

Value = float | str  # a date is its text, which sorts as it does
NUMERIC = frozenset({INTEGER, DECIMAL, FLOAT, DOUBLE})
Key = tuple[Attribute, ...]  # the attributes that make one term

_SAMPLE = 256
_DRAWN = 16 * _SAMPLE  # rows, of which the sample has evenly spaced ranks
_LONGEST_VALUE = 100
_UNIQUE = 0.7  # the count of distinct values is approximate: above this share, they are a key
DRIFT = 0.2  # statistics outlive a version of the data until its size changes by this share


@dataclass(frozen=True, slots=True)
class ColumnStatistics:
    distinct: float
    present: float  # the share of rows that have a value
    length: float  # of a text, on average; 0 for a value of fixed width
    packed: float  # the bytes of a text when many are compressed together
    sample: tuple[Value, ...]
    is_sorted: bool


@dataclass(frozen=True, slots=True)
class TableStatistics:
    version: str
    rows: int
    columns: Mapping[str, ColumnStatistics]  # by `name_of` their key


def name_of(key: Key) -> str:
    return repr([(attribute.name, attribute.datatype) for attribute in key])


def keys_read(plans: Iterable[n.Plan]) -> dict[str, set[Key]]:
    found: dict[str, set[Key]] = {}
    for scan in (scan for plan in plans for scan in scans(plan)):
        terms: list[TermMap] = [binding.term for binding in scan.bindings]
        terms += [t for c in scan.conditions if isinstance(c, Same) for t in (c.left, c.right)]
        found.setdefault(scan.wrapper, set()).update(filter(None, map(attributes_of, terms)))
    return found


def gather(
    table: Table, keys: Collection[Key], known: TableStatistics | None, session: Session
) -> TableStatistics:
    """Reads only what `known` lacks."""
    if known and known.version == table.version:
        rows, columns = known.rows, dict(known.columns)
    else:
        rows = session.row(f"SELECT count(*) FROM {table.sql}")[0]
        is_close = known and abs(rows - known.rows) <= DRIFT * known.rows
        columns = dict(known.columns) if known and is_close else {}
    missing = [k for k in keys if name_of(k) not in columns and all(a in table.columns for a in k)]
    if missing and rows:
        step = max(rows // _DRAWN, 1)
        if table.home == "server":
            items = ", ".join(_measures(table, key, step) for key in missing)
            measured = session.row(f"SELECT {items} FROM {table.sql}")
        else:
            measured = tuple(_measured_plainly(table, key, step, session) for key in missing)
        for key, (distinct, count, sampled) in zip(missing, measured, strict=True):
            values = [value for _, value in sorted(sampled or ())]
            columns[name_of(key)] = _column(table, key, distinct, count, rows, values)
    return TableStatistics(table.version, rows, columns)


def _measured_plainly(table: Table, key: Key, step: int, session: Session) -> tuple[object, ...]:
    """As `_measures`, in SQL that Spark runs too."""
    names = [table.columns[attribute].names[0] for attribute in key]
    first, listed = names[0], ", ".join(dict.fromkeys(names))
    groups = f"SELECT count({first}) AS size FROM {table.sql} GROUP BY {listed}"
    value = f"left(CAST({first} AS VARCHAR), {_LONGEST_VALUE})"
    chosen = f"{ROW_COLUMN} % {step} = 0 AND {first} IS NOT NULL LIMIT {2 * _DRAWN}"
    sampled = session.rows(f"SELECT {ROW_COLUMN}, {value} FROM {table.sql} WHERE {chosen}")
    return *session.row(f"SELECT count(*), sum(size) FROM ({groups})"), sampled


def _measures(table: Table, key: Key, step: int) -> str:
    names = [table.columns[attribute].names[0] for attribute in key]
    first = names[0]
    value = f"left(CAST({first} AS VARCHAR), {_LONGEST_VALUE})"
    # Hashed twice, since generated data often follows the hash of its row's number.
    sampled = f"hash(hash({ROW_COLUMN})) % {step} = 0 AND {first} IS NOT NULL"
    # The CASE keeps the engine from spelling the values that are not sampled.
    return f"""(approx_count_distinct(hash({", ".join(names)})), count({first}),
        list(CASE WHEN {sampled} THEN ({ROW_COLUMN}, {value}) END) FILTER ({sampled}))"""


def _column(
    table: Table, key: Key, distinct: int, count: int, rows: int, texts: list[str]
) -> ColumnStatistics:
    kind = table.columns[key[0]].kind
    is_number = isinstance(kind, Native) and primitive(kind.datatype) in NUMERIC
    values: list[Value] = [*filter(math.isfinite, map(float, texts))] if is_number else [*texts]
    length = 0 if isinstance(kind, Native) else sum(map(len, texts)) / max(len(texts), 1)
    return ColumnStatistics(
        distinct=max(count if distinct > _UNIQUE * count else distinct, 1),
        present=count / rows,
        length=length,
        packed=length and len(zlib.compress("\0".join(texts).encode())) / len(texts),
        sample=_quantiles(values) if len(key) == 1 else (),
        is_sorted=len(set(values)) > 1 and values == sorted(values),
    )


def _quantiles(values: list[Value]) -> tuple[Value, ...]:
    """A narrow range holds its true share of these, where it might miss as many drawn by chance."""
    ranked, count = sorted(values), min(len(values), _SAMPLE)
    return tuple(ranked[(2 * i + 1) * len(ranked) // (2 * count)] for i in range(count))
