"""Giving columns that a driver delivered as text their own types again.

A query fetches only some rows, so that no value may depend on the others that came with it.
"""

from collections.abc import Collection, Mapping

from bolster.engines.duck import Session
from bolster.model.datatypes import MAX_DIGITS
from bolster.model.kinds import Native
from bolster.sources.databases.schema import DATATYPES, Column
from bolster.sources.raw import RawColumn
from bolster.sql import text as sql
from bolster.sql.spelling import spell

_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = _DAY + r"[ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?"
# Each family's own type, and the spellings that a cast to it reads exactly.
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


def retyped(
    columns: Mapping[str, Column], as_written: Collection[str], source: str, session: Session
) -> dict[str, RawColumn]:
    """Text gets its column's own type if all values fit it. Otherwise each is parsed alone.

    Rules or expressions see how the `as_written` columns are spelled.
    """
    types = dict(session.describe(f"FROM {source}"))
    found = {name: RawColumn(name, types[name]) for name in columns}
    texts = {name: c for name, c in columns.items() if types[name] == "VARCHAR"}
    tests = {name: _test(name, c) for name, c in texts.items() if c.family in _OWN_TYPES}
    sizes = session.row(f"SELECT {', '.join(tests.values())} FROM {source}") if tests else ()
    for name, (fits, digits, scale) in zip(tests, sizes, strict=True):
        column, is_seen = texts[name], name in as_written
        own = _own_type(column, digits, scale, is_seen) if fits else None
        found[name] = RawColumn(sql.cast(name, own), own) if own else _mixed(name, column, is_seen)
    for name, column in texts.items():
        if column.family == "binary":
            found[name] = RawColumn(f"unhex({name})", "BLOB")
        elif column.family == "nested":
            found[name] = RawColumn(sql.cast(name, "JSON"), "JSON")
    return found


def _fits(name: str, column: Column) -> str:
    own, spelling = _OWN_TYPES[column.family]
    is_valid = sql.TRUE if own == "DECIMAL" else sql.not_null(f"TRY_CAST({name} AS {own})")
    return sql.and_(sql.matches(name, spelling), is_valid)


def _test(name: str, column: Column) -> str:
    """Whether all values fit; and the digits before and after the point."""
    fits = f"count_if({name} IS NOT NULL AND NOT ({_fits(name, column)})) IS NOT TRUE"
    if column.family != "decimal":
        return f"[{fits}, 0, 0]"
    digits = f"length(ltrim(split_part({name}, '.', 1), '-'))"
    scale = f"length(rtrim(split_part({name}, '.', 2), '0'))"
    return f"[{fits}, COALESCE(max({digits}), 1), COALESCE(max({scale}), 0)]"


def _own_type(column: Column, digits: int, scale: int, is_seen: bool) -> str | None:
    if column.family != "decimal":
        return _OWN_TYPES[column.family][0]
    if is_seen:  # the longest fraction among these rows would pad the others
        if column.scale is None:
            return None
        scale = column.scale
    return f"DECIMAL({digits + scale},{scale})" if digits + scale <= MAX_DIGITS else None


def _mixed(name: str, column: Column, is_seen: bool) -> RawColumn:
    """Text in which a value that fits is spelled as it would be in a column of its own type."""
    family, fits = column.family, _fits(name, column)
    typed = f"TRY_CAST({name} AS {_OWN_TYPES[family][0]})"
    without_zeros = rf"regexp_replace({name}, '(\.\d*[1-9])0+(\+00)?$|\.0+(\+00)?$', '\1\2\3')"
    if family == "decimal":
        spelled = name if is_seen else without_zeros
    elif is_seen:
        spelled = sql.cast(typed, "VARCHAR")
    elif family in ("timestamp", "instant"):
        zone = "Z" if family == "instant" else ""
        spelled = rf"regexp_replace({without_zeros}, '^(.{{10}}).([\d:.]+)(\+00)?$', '\1T\2{zone}')"
    else:
        spelled = spell(Native(DATATYPES[family]), (typed,))
    # Like a number in JSON, one that was never text has a point, whatever `decimal_mark` says.
    is_number = family in ("decimal", "double", "float")
    marked = sql.when(fits, "'DOUBLE'") if is_number else None
    return RawColumn(sql.case((fits, spelled), otherwise=name), json_type=marked)
