"""XPath constructor functions (section 17.5)."""

from collections.abc import Callable
from functools import partial

from bolster.model.datatypes import DURATIONS, INTEGER_BOUNDS, LEXICAL_SPACE, MAX_DIGITS, primitive
from bolster.model.kinds import ANY_BLANK, TEXT, Lexical, Native, exact, overlap
from bolster.sql import text as sql
from bolster.sql import values
from bolster.sql.spelling import NO_ZONE, local_time, spell, spell_zone, sql_types
from bolster.sql.terms import Term, boolean, first_bound, of, single
from bolster.sql.values import Number
from bolster.vocabulary import (
    BOOLEAN,
    DATE,
    DATE_TIME,
    DECIMAL,
    DOUBLE,
    FLOAT,
    INTEGER,
    STRING,
    TIME,
    XSD,
)

# How a dateTime or a date is written as each of the other calendar types.
_LAYOUTS = {
    DATE_TIME: "%Y-%m-%dT00:00:00",
    DATE: "%Y-%m-%d",
    TIME: "%H:%M:%S.%f",
    XSD + "gYearMonth": "%Y-%m",
    XSD + "gYear": "%Y",
}


def _parsed(term: Term, datatype: str) -> Term:
    """A string's text, read as a literal of the datatype that may yet be ill-formed."""
    return single(Lexical(datatype), sql.call("trim", values.simple(term), r"E' \t\n\r'"))


def _string(term: Term) -> Term:
    term = term.only(lambda kind: not overlap(kind, ANY_BLANK))
    if all(isinstance(kind, Native) or kind == TEXT for kind in term.parts):
        return single(TEXT, term.text(), term.certain)
    readings = values.numbers(term, fitting=True).values()
    canonical = [spell(each.kind, (each.sql,)) for each in readings]
    truth = spell(Native(BOOLEAN), (values.truth(term),))
    return single(TEXT, sql.coalesce(*canonical, truth, term.text()), term.certain)


def _boolean(term: Term) -> Term:
    numeric = sql.when(values.is_number(term), values.effective_boolean(term))
    return boolean(sql.coalesce(values.truth(term), numeric, values.truth(_parsed(term, BOOLEAN))))


def _number(datatype: str, term: Term) -> Term:
    target = primitive(datatype)
    parsed = _parsed(term, target)
    sources = [number for each in (term, parsed) for number in _sources(each, target)]
    if (truth := values.truth(term)) != sql.NULL:
        sources.append(Number(sql.cast(truth, "INTEGER"), exact(INTEGER, 1)))
    if not sources:
        return of({})
    result = values.either([_converted(source, target) for source in sources], target)
    fits = values.in_bounds(result.sql, datatype) if target == INTEGER else sql.TRUE
    kind = Native(datatype, result.kind.digits, result.kind.scale)
    return single(kind, sql.when(fits, result.sql))


def _sources(term: Term, target: str) -> list[Number]:
    """A numeral that is too large for the target is an error of its row."""
    if target in (FLOAT, DOUBLE):
        return list(values.magnitudes(term).values())
    readings = values.numbers(term).values()
    is_written = any(isinstance(kind, Lexical) for kind in term.parts)
    return [Number(f"TRY({each.sql})", each.kind) if is_written else each for each in readings]


def _converted(source: Number, target: str) -> Number:
    value, kind = source.sql, source.kind
    if target in (FLOAT, DOUBLE):
        if kind.datatype == DOUBLE and target == FLOAT:
            value = f"COALESCE(TRY_CAST({value} AS FLOAT), CAST({value} * 1e300 AS FLOAT))"
        return Number(sql.cast(value, sql_types(Native(target))[0]), Native(target))
    if kind.datatype in (FLOAT, DOUBLE):
        kind = exact(INTEGER, MAX_DIGITS) if target == INTEGER else values.ANY_NUMBER[DECIMAL]
        # Through its shortest text, so that 0.1e0 is 0.1.
        text = sql.cast(f"trunc({value})" if target == INTEGER else value, "VARCHAR")
        return Number(f"TRY_CAST({text} AS {sql_types(kind)[0]})", kind)
    if target == INTEGER and kind.scale:
        return Number(f"trunc({value})", exact(INTEGER, kind.digits))
    return source


def _calendar(datatype: str, term: Term) -> Term:
    own = term.parts.get(Native(datatype))
    options = [of({Native(datatype): own})] if own else []
    for source in (term.only(lambda kind: isinstance(kind, Lexical)), _parsed(term, datatype)):
        valid = sql.not_null(values.moment(source, datatype).instant)
        options.append(single(Lexical(datatype), sql.when(valid, source.text())))
    for wider in (DATE_TIME,) if datatype == TIME else (DATE_TIME, DATE):
        other = values.moment(term, wider)
        if wider != datatype and other.instant != sql.NULL:
            zone = "''" if other.zone == str(NO_ZONE) else spell_zone(other.zone)
            text = f"strftime({local_time(other.instant, other.zone)}, '{_LAYOUTS[datatype]}')"
            text = f"rtrim(rtrim({text}, '0'), '.')" if datatype == TIME else text
            options.append(single(Lexical(datatype), sql.concat(text, zone)))
    return first_bound(*options)


def _duration(datatype: str, term: Term) -> Term:
    own = sql.when(sql.one_of(term.tag(), map(sql.string, DURATIONS)), term.text())
    text = sql.coalesce(_parsed(term, datatype).text(), own)
    return single(Lexical(datatype), sql.when(sql.matches(text, LEXICAL_SPACE[datatype]), text))


CASTS: dict[str, Callable[[Term], Term]] = {
    STRING: _string,
    BOOLEAN: _boolean,
    **{each: partial(_number, each) for each in (*INTEGER_BOUNDS, DECIMAL, FLOAT, DOUBLE)},
    **{each: partial(_calendar, each) for each in values.CALENDAR},
    **{each: partial(_duration, each) for each in DURATIONS},
}
