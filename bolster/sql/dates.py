"""Functions on dates and times (section 17.4.5)."""

from collections.abc import Callable

from bolster.model.kinds import TEXT, Lexical, Native, exact
from bolster.sql import text as sql
from bolster.sql import values
from bolster.sql.spelling import NO_ZONE, local_time, spell_zone
from bolster.sql.terms import Term, of, single
from bolster.vocabulary import DATE, DATE_TIME, DECIMAL, INTEGER, TIME, XSD

UNITS = ("year", "month", "day", "hour", "minute")  # of `start_of`
_HAVE = {
    "year": (DATE_TIME, DATE, XSD + "gYearMonth", XSD + "gYear"),
    "month": (DATE_TIME, DATE, XSD + "gYearMonth"),
    "day": (DATE_TIME, DATE),
    **dict.fromkeys(("hour", "minute", "microsecond"), (DATE_TIME, TIME)),
}


def _field(name: str, term: Term) -> str:
    moments = (values.moment(term, datatype) for datatype in _HAVE[name])
    local = (
        m.instant if m.zone == str(NO_ZONE) else local_time(m.instant, m.zone)
        for m in moments
        if m.instant != sql.NULL
    )
    return sql.coalesce(*(f"{name}({each})" for each in local))


def field(name: str) -> Callable[[Term], Term]:
    def apply(term: Term) -> Term:
        total = all(
            isinstance(kind, Native) and kind.datatype in _HAVE[name] for kind in term.parts
        )
        return single(exact(INTEGER, 6), _field(name, term), term.certain and total)

    return apply


def seconds(term: Term) -> Term:
    value = sql.infix("*", _field("microsecond", term), "0.000001")
    return single(exact(DECIMAL, 2, 6), value)


def _zone(term: Term) -> str:
    moments = (values.moment(term, datatype) for datatype in values.CALENDAR)
    return sql.case(*((sql.not_null(each.instant), each.zone) for each in moments))


def tz(term: Term) -> Term:
    zone = _zone(term)
    return single(TEXT, sql.when(sql.not_null(zone), spell_zone(zone)))


def timezone(term: Term) -> Term:
    zone = _zone(term)
    hours = f"NULLIF(abs({zone}) // 60, 0) || 'H'"
    minutes = f"NULLIF(abs({zone}) % 60, 0) || 'M'"
    spelled = f"concat(if({zone} < 0, '-', ''), 'PT', {hours}, {minutes})"
    duration = sql.case(
        (sql.infix("=", zone, "0"), "'PT0S'"), (sql.infix("<>", zone, str(NO_ZONE)), spelled)
    )
    return single(Lexical(XSD + "dayTimeDuration"), duration)


def now() -> Term:
    return of({Native(DATE_TIME): ("CAST(now() AS TIMESTAMP)", "(0)")}, certain=True)


def start_of(unit: str) -> Callable[[Term], Term]:
    """For materializations: a date or dateTime cut to the start of a unit, in UTC. Any other
    term stays as it is, so that a comparison with such a start gives what it gave before.
    """

    def cut(term: Term) -> Term:
        parts = dict(term.parts)
        if day := parts.get(Native(DATE)):
            parts[Native(DATE)] = (sql.cast(f"date_trunc('{unit}', {day[0]})", "DATE"),)
        if moment := parts.get(Native(DATE_TIME)):
            parts[Native(DATE_TIME)] = (f"date_trunc('{unit}', {moment[0]})", f"({moment[1]} * 0)")
        return Term(parts, term.certain)

    return cut
