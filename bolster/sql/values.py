"""Reading the value of a term. Each reading is null in rows where the term has no such value."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from bolster.model.datatypes import (
    DURATIONS,
    INTEGER_BOUNDS,
    LEXICAL_SPACE,
    MAX_DIGITS,
    NUMERIC,
    ZONE,
    primitive,
)
from bolster.model.kinds import ANY_LITERAL, Lexical, Native, exact
from bolster.sql import text as sql
from bolster.sql.spelling import NO_ZONE, sql_types
from bolster.sql.terms import Term
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, DOUBLE, INTEGER, STRING, TIME, XSD

# Of a decimal whose digits are not known in advance: one from an RDF file, or a quotient.
DEFAULT_SCALE = 18
ANY_NUMBER = {
    **{datatype: Native(datatype) for datatype in NUMERIC},
    INTEGER: exact(INTEGER, MAX_DIGITS),
    DECIMAL: exact(DECIMAL, MAX_DIGITS, DEFAULT_SCALE),
}
_FITS = {
    INTEGER: r"[+-]?0*\d{1,38}",
    DECIMAL: r"[+-]?(0*\d{1,20}\.?|0*\d{0,20}\.\d{1,18}0*)",
}


def _written(
    term: Term,
    datatypes: Collection[str],
    read: Callable[[str, str], str],
    space: str | None = None,
) -> list[str]:
    """`read(text, tag)` for each part that may hold a well-formed literal of the datatypes."""
    space = space or LEXICAL_SPACE.get(next(iter(datatypes)))
    found = []
    for kind, columns in term.parts.items():
        if kind == ANY_LITERAL:
            text, tag = columns
            typed = sql.one_of(tag, map(sql.string, datatypes))
        elif isinstance(kind, Lexical) and kind.tag in datatypes:
            text, tag, typed = columns[0], sql.string(str(kind.tag)), sql.TRUE
        else:
            continue
        valid = sql.matches(text, space) if space else sql.TRUE
        found.append(sql.when(sql.and_(typed, valid), read(text, tag)))
    return found


def _native(term: Term, datatype: str) -> list[str]:
    return list(term.parts.get(Native(datatype), ())[:1])


def truth(term: Term) -> str:
    written = _written(term, [BOOLEAN], lambda text, _: f"({text} IN ('true', '1'))")
    return sql.coalesce(*_native(term, BOOLEAN), *written)


def simple(term: Term) -> str:
    """The text of an xsd:string."""
    return sql.coalesce(*_written(term, [STRING], lambda text, _: text))


@dataclass(frozen=True)
class Number:
    sql: str
    kind: Native  # of one of the four primitive numeric datatypes


def numbers(term: Term, fitting: bool = False) -> dict[str, Number]:
    """A reading for each primitive numeric datatype that the term may have.

    A numeral with too many places is rounded, and one that is too large fails the query; unless
    only `fitting` ones are asked for.
    """
    found = {}
    for datatype in NUMERIC:
        options = [
            Number(columns[0], Native(datatype, kind.digits, kind.scale))
            for kind, columns in term.parts.items()
            if isinstance(kind, Native) and primitive(kind.datatype) == datatype
        ]
        numerals = _numerals(term, datatype, _FITS.get(datatype) if fitting else None)
        options += [Number(value, ANY_NUMBER[datatype]) for value in numerals]
        if options:
            found[datatype] = either(options, datatype)
    return found


def outsized(term: Term) -> str:
    """An integer or decimal that exact arithmetic cannot hold, as a double."""

    def read(datatype: str) -> list[str]:
        def double(text: str, _: str) -> str:
            return sql.when(sql.not_(sql.matches(text, _FITS[datatype])), sql.cast(text, "DOUBLE"))

        return _written(term, [datatype], double)

    return sql.coalesce(*read(INTEGER), *read(DECIMAL))


def magnitudes(term: Term) -> dict[str, Number]:
    """Readings that never fail and never round to zero, to compare and test numbers by."""
    found = numbers(term, fitting=True)
    if (rough := outsized(term)) != sql.NULL:
        doubles = [found[DOUBLE]] if DOUBLE in found else []
        found[DOUBLE] = either([*doubles, Number(rough, Native(DOUBLE))], DOUBLE)
    return found


def _numerals(term: Term, datatype: str, space: str | None) -> list[str]:
    (sql_type,) = sql_types(ANY_NUMBER[datatype])
    if datatype != INTEGER:
        return _written(term, [datatype], lambda text, _: sql.cast(text, sql_type), space)

    def integer(text: str, tag: str) -> str:
        value = sql.cast(text, sql_type)
        if tag == sql.string(INTEGER):
            return value
        tests = {sql.string(name): in_bounds(value, name) for name in INTEGER_BOUNDS}
        branches = ((f"{tag} = {name}", test) for name, test in tests.items())
        return sql.when(tests.get(tag) or sql.case(*branches), value)

    return _written(term, INTEGER_BOUNDS, integer, space)


def in_bounds(value: str, datatype: str) -> str:
    low, high = INTEGER_BOUNDS[datatype]
    if low is not None and high is not None:
        return f"({value} BETWEEN {low} AND {high})"
    if low is None and high is None:
        return sql.TRUE
    return f"({value} >= {low})" if high is None else f"({value} <= {high})"


def either(options: list[Number], datatype: str) -> Number:
    """Whichever of the numbers is set, promoted to the datatype."""
    kind = Native(datatype)
    if datatype in (INTEGER, DECIMAL):
        digits = max(each.kind.digits for each in options)
        kind = exact(datatype, digits, max(each.kind.scale for each in options))
    (sql_type,) = sql_types(kind)
    as_it_is = datatype in (INTEGER, DECIMAL)
    values = (
        each.sql
        if each.kind == kind or (as_it_is and each.kind.scale == kind.scale)
        else sql.cast(each.sql, sql_type)
        for each in options
    )
    return Number(sql.coalesce(*values), kind)


def promoted(readings: dict[str, Number], datatype: str) -> Number | None:
    """The number as this datatype, in rows where it is of that type or a lower one."""
    lower = [readings[each] for each in NUMERIC[: NUMERIC.index(datatype) + 1] if each in readings]
    return either(lower, datatype) if lower else None


def is_number(term: Term) -> str:
    if all(isinstance(k, Native) and primitive(k.datatype) in NUMERIC for k in term.parts):
        return term.bound()
    return sql.or_(*(sql.not_null(each.sql) for each in magnitudes(term).values()))


@dataclass(frozen=True)
class Moment:
    """A point on the time line. One with no zone counts as UTC."""

    instant: str
    zone: str


# For each calendar datatype, what stands before and after its text in a timestamp.
CALENDAR = {
    DATE_TIME: ("", ""),
    DATE: ("", ""),
    TIME: ("1972-12-31T", ""),
    XSD + "gYearMonth": ("", "-01"),
    XSD + "gYear": ("", "-01-01"),
}


def written_zone(text: str) -> str:
    hours, minutes = (f"TRY_CAST({text}[{span}] AS INTEGER)" for span in ("-5:-4", "-2:"))
    return sql.case(
        (f"suffix({text}, 'Z')", "0"),
        (
            f"regexp_matches({text}, '[+-]..:..$')",
            f"if({text}[-6] = '-', -1, 1) * ({hours} * 60 + {minutes})",
        ),
        otherwise=str(NO_ZONE),
    )


def written_instant(text: str, datatype: str) -> str:
    before, after = map(sql.string, CALENDAR[datatype])
    local = sql.concat(before, f"regexp_replace({text}, '{ZONE}$', '')", after)
    return f"(TRY_CAST({local} AS TIMESTAMP) - to_minutes({written_zone(text)} % {NO_ZONE}))"


def moment(term: Term, datatype: str) -> Moment:
    """The zone means something only in rows where the instant is set."""
    if columns := term.parts.get(Native(datatype)):
        return Moment(columns[0], columns[1] if datatype == DATE_TIME else str(NO_ZONE))
    instants = _written(term, [datatype], lambda text, _: written_instant(text, datatype))
    zones = _written(term, [datatype], lambda text, _: written_zone(text))
    return Moment(sql.coalesce(*instants), sql.coalesce(*zones))


def durations(term: Term) -> tuple[str, str]:
    """A duration in seconds and in months. One that mixes the two cannot be compared."""

    def total(text: str, units: dict[str, int]) -> str:
        fields = (
            f"COALESCE(TRY_CAST(regexp_extract({text}, '{unit}', 1) AS DECIMAL(28, 9)), 0) * {size}"
            for unit, size in units.items()
        )
        return f"(if(prefix({text}, '-'), -1, 1) * ({' + '.join(fields)}))"

    def seconds(text: str, _: str) -> str:
        units = {r"(\d+)D": 86400, r"(\d+)H": 3600, r"T\D*(?:\d+H)?(\d+)M": 60, r"([\d.]+)S": 1}
        return sql.when(f"NOT regexp_matches({text}, '^[^T]*[1-9]0*[YM]')", total(text, units))

    def months(text: str, _: str) -> str:
        units = {r"(\d+)Y": 12, r"^[^T]*?(\d+)M": 1}
        only = sql.matches(text, r"-?P(\d+Y)?(\d+M)?[0DTHMS.]*")
        return sql.when(only, f"NULLIF({total(text, units)}, 0)")

    return (
        sql.coalesce(*_written(term, DURATIONS, seconds)),
        sql.coalesce(*_written(term, DURATIONS, months)),
    )


def orderable(term: Term) -> dict[str, str]:
    """The term's reading in each family of values that `<` compares, other than numbers."""
    seconds, months = durations(term)
    found = {STRING: simple(term), BOOLEAN: truth(term), "seconds": seconds, "months": months}
    found.update({datatype: moment(term, datatype).instant for datatype in CALENDAR})
    return {family: value for family, value in found.items() if value != sql.NULL}


def effective_boolean(term: Term) -> str:
    """Section 17.2.2. A boolean or number that is not well-formed is false."""
    readings = [truth(term), sql.infix("<>", simple(term), "''")]
    for datatype, number in magnitudes(term).items():
        nonzero = f"({number.sql} <> 0)"
        exactly = datatype in (INTEGER, DECIMAL)
        readings.append(nonzero if exactly else sql.and_(nonzero, f"(NOT isnan({number.sql}))"))
    false_if_bad = (BOOLEAN, *NUMERIC, *INTEGER_BOUNDS)
    for kind, columns in term.parts.items():
        if kind == ANY_LITERAL:
            bad = sql.one_of(columns[1], map(sql.string, false_if_bad))
            tagged = f"prefix({columns[1]}, '@')"
            readings.append(sql.case((bad, sql.FALSE), (tagged, f"({columns[0]} <> '')")))
        elif isinstance(kind, Lexical) and kind.tag in false_if_bad:
            readings.append(sql.when(term.holds(kind), sql.FALSE))
        elif isinstance(kind, Lexical) and str(kind.tag).startswith("@"):
            readings.append(f"({columns[0]} <> '')")
    return sql.coalesce(*readings)
