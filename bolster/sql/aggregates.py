"""Set functions (section 18.5.1). An error in any row of a group is the group's error, except for
COUNT and SAMPLE, which pass over it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from bolster.algebra import nodes as n
from bolster.model.kinds import ANY_BLANK, TEXT, Kind, Native, Resource, exact, overlap
from bolster.model.terms import Literal
from bolster.sql import arithmetic, values
from bolster.sql import text as sql
from bolster.sql.comparison import sort_keys
from bolster.sql.spelling import Columns
from bolster.sql.terms import Term, choose, constant, meeting, of, single
from bolster.vocabulary import DATE_TIME, DECIMAL, DOUBLE, FLOAT, INTEGER

_ROW_DIGITS = 13  # no group has more rows than this many digits can count
_COUNT = exact(INTEGER, _ROW_DIGITS)
_ZERO = constant(Literal("0", INTEGER))


@dataclass(frozen=True)
class Rows:
    """The rows of a group that an aggregate takes in."""

    keyed: bool  # so that the group is never empty
    first: str = sql.TRUE  # for DISTINCT, true in one row for each term
    order_by: str = ""

    def call(self, function: str, arguments: str) -> str:
        chosen = "" if self.first == sql.TRUE else f" FILTER (WHERE {self.first})"
        return f"{function}({arguments}){chosen}"

    def all(self, condition: str) -> str:
        return condition if condition == sql.TRUE else f"(count_if({condition}) = count(*))"


def aggregate(function: n.Aggregate, term: Term, rows: Rows) -> Term:
    match function.name:
        case "COUNT":
            return single(_COUNT, _count(term, function.distinct), certain=True)
        case "SUM":
            return _or_if_empty(_sum(term, rows), _ZERO, rows)
        case "TOTAL":  # of partial sums, whose kinds already have room for all rows
            return _or_if_empty(_sum(term, rows, more_digits=0), _ZERO, rows)
        case "AVG":
            count = single(_COUNT, rows.call("count", "*"), certain=True)
            return _or_if_empty(arithmetic.binary("/", _sum(term, rows), count), _ZERO, rows)
        case "MIN" | "MAX":
            return _extreme(function.name.lower(), term, rows)
        case "SAMPLE":
            return _picked(term, lambda value: f"first({value}) FILTER (WHERE {term.bound()})")
        case _:
            text = term.only(lambda kind: not overlap(kind, ANY_BLANK))
            listed = f"{sql.cast(text.text(), 'VARCHAR')}, {sql.string(function.separator)}"
            joined = single(TEXT, rows.call("string_agg", f"{listed} {rows.order_by}"))
            return _or_if_empty(joined.when(rows.all(text.bound())), constant(Literal("")), rows)


def count_solutions(terms: list[Term], distinct: bool) -> Term:
    """COUNT(*)."""
    columns = ", ".join(column for term in terms for column in term.columns())
    counted = f"DISTINCT row({columns or 1})" if distinct else "*"
    return single(_COUNT, f"count({counted})", certain=True)


def _count(term: Term, distinct: bool) -> str:
    columns = list(term.columns())
    if len(columns) <= 1:
        return f"count({'DISTINCT ' if distinct else ''}{sql.coalesce(*columns)})"
    counted = f"DISTINCT row({', '.join(columns)})" if distinct else "*"
    return f"count({counted})" + ("" if term.certain else f" FILTER (WHERE {term.bound()})")


def _or_if_empty(term: Term, neutral: Term, rows: Rows) -> Term:
    """`term` is the result for some rows, and is unbound for none."""
    if rows.keyed:
        return term
    alike = meeting(term, neutral)
    chosen = choose(("(count(*) = 0)", neutral), (sql.TRUE, alike))
    others = {kind: columns for kind, columns in term.parts.items() if kind not in alike.parts}
    return Term({**chosen.parts, **others}, term.certain)


def _sum(term: Term, rows: Rows, more_digits: int = _ROW_DIGITS) -> Term:
    """Has the highest type in the group."""
    readings = values.numbers(term)
    total = values.is_number(term) == sql.TRUE
    parts: dict[Kind, Columns] = {}
    for place, (datatype, own) in enumerate(readings.items()):
        number = values.promoted(readings, datatype)
        assert number is not None
        kind, result = number.kind, rows.call("sum", number.sql)
        if datatype in (INTEGER, DECIMAL):
            kind = exact(datatype, kind.digits + more_digits, kind.scale)
        elif datatype == FLOAT:
            result = sql.cast(result, "FLOAT")
        highest = place == len(readings) - 1
        complete = sql.TRUE if total and highest else f"(count({number.sql}) = count(*))"
        needed = f"(count({own.sql}) > 0)" if place else sql.TRUE
        parts[kind] = (sql.when(sql.and_(complete, needed), result),)
    return of(parts, certain=total)


def _extreme(function: str, term: Term, rows: Rows) -> Term:
    columns, keys = list(term.columns()), sort_keys(term)
    if keys == columns and len(keys) == 1:
        # The engine would take a bare column's from a file's bounds, where 0 may stand as -0.
        is_bounded = not rows.keyed and term.fixed_tag() in (FLOAT, DOUBLE)
        result = term.map(lambda column: f"{function}({column}{' * 1' * is_bounded})")
    else:
        keys += _tie_breakers(term)
        # Within a struct nulls sort last, so that each key is led by whether it is set.
        rank = f"row({', '.join(f'{sql.not_null(key)}, {key}' for key in keys)})"
        result = _picked(term, lambda value: f"arg_{function}({value}, {rank})")
    return of(result.parts, term.certain and rows.keyed).when(rows.all(term.bound()))


def _tie_breakers(term: Term) -> list[str]:
    """Among terms of one value, such as 1 and 1.0, the order of rows must not decide."""
    literals = term.only(lambda kind: not isinstance(kind, Resource))
    keys = [values.moment(literals, DATE_TIME).zone]
    if len(literals.parts) > 1 or not all(isinstance(kind, Native) for kind in literals.parts):
        keys += [literals.tag(), literals.text()]
    return [key for key in keys if key != sql.NULL]


def _picked(term: Term, pick: Callable[[str], str]) -> Term:
    """The term of the one row that `pick` chooses."""
    names = {column: f"f{i}" for i, column in enumerate(term.columns())}
    picked = pick("{" + ", ".join(f"'{name}': {column}" for column, name in names.items()) + "}")
    return of(term.map(lambda column: f"({picked}).{names[column]}").parts)
