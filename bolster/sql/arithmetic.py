"""Numeric operators and functions, with XPath's type promotion and exact decimals."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Context, Decimal, Inexact

from bolster.errors import Unsupported
from bolster.model.datatypes import DURATIONS, MAX_DIGITS, NUMERIC, precision
from bolster.model.kinds import Kind, Native, exact
from bolster.model.parameters import observing
from bolster.model.terms import Constant, Literal
from bolster.sql import text as sql
from bolster.sql import values
from bolster.sql.spelling import FAST_DIGITS, Columns, sql_types
from bolster.sql.terms import Term, boolean, constant, kind_of, of
from bolster.sql.values import DEFAULT_SCALE, Number
from bolster.vocabulary import DECIMAL, INTEGER

_INT32_DIGITS = 9


def binary(operator: str, a: Term, b: Term) -> Term:
    _refuse_calendar(operator, a, b)
    if operator == "/" and (factor := _as_factor(a, b)):
        return binary("*", a, factor)
    left, right = values.numbers(a), values.numbers(b)
    parts: dict[Kind, Columns] = {}
    has_lower = False  # whether some rows get their result in a lower type
    for datatype in NUMERIC[1:] if operator == "/" else NUMERIC:
        x, y = values.promoted(left, datatype), values.promoted(right, datatype)
        own = [side[datatype].sql for side in (left, right) if datatype in side]
        if x and y and (own or not has_lower):
            if operator == "/" and datatype == DECIMAL:
                result = _divide(x, y, may_be_zero=not b.constant or _may_be_zero(b.constant))
            else:
                result = _apply(operator, x, y)
            applies = sql.or_(*map(sql.not_null, own)) if has_lower else sql.TRUE
            parts[result.kind] = (sql.when(applies, result.sql),)
            has_lower = True
    total = values.is_number(a) == values.is_number(b) == sql.TRUE and operator != "/"
    return of(parts, certain=total)


def _as_factor(dividend: Term, divisor: Term) -> Term | None:
    """An exact quotient takes ten times as long as a product, and `x / 100` is `x * 0.01`."""
    numbers = values.numbers(dividend)
    if divisor.constant and numbers and numbers.keys() <= {INTEGER, DECIMAL}:
        digits = max(each.kind.digits for each in numbers.values())
        scale = max(each.kind.scale for each in numbers.values())
        if factor := _reciprocal(divisor.constant):
            whole, places = precision(factor.value)
            if scale + places <= DEFAULT_SCALE and digits + whole + scale + places <= MAX_DIGITS:
                return constant(factor)
    return None


@observing
def _reciprocal(value: Constant) -> Literal | None:
    """Where it has few digits."""
    is_exact = isinstance(value, Literal) and value.tag in (INTEGER, DECIMAL)
    if not (is_exact and isinstance(kind_of(value), Native)):
        return None
    context = Context(prec=_INT32_DIGITS, traps=[])
    result = context.divide(1, Decimal(value.value)).normalize(context)
    if context.flags[Inexact] or not result.is_finite():
        return None
    return Literal(f"{result:f}", DECIMAL)


def _refuse_calendar(operator: str, *operands: Term) -> None:
    tags = [each.fixed_tag() for each in operands]
    if all(tag in (*values.CALENDAR, *DURATIONS) for tag in tags):
        raise Unsupported(
            f"'{operator}' on dates, times and durations is not part of SPARQL 1.1",
            "Compute it in a wrapper's attributes, or compare YEAR, MONTH and DAY.",
        )


def _apply(operator: str, x: Number, y: Number) -> Number:
    datatype = x.kind.datatype
    if datatype not in (INTEGER, DECIMAL):
        return Number(sql.infix(operator, x.sql, y.sql), x.kind)
    if operator == "*":
        digits, scale = x.kind.digits + y.kind.digits, x.kind.scale + y.kind.scale
    else:
        digits, scale = max(x.kind.digits, y.kind.digits) + 1, max(x.kind.scale, y.kind.scale)
    # Also where the product would fit: how wide a kind is depends on the plan, not on the values.
    is_rounded = scale > DEFAULT_SCALE >= max(x.kind.scale, y.kind.scale)
    digits += is_rounded
    if operator == "*" and scale > DEFAULT_SCALE and digits + scale > MAX_DIGITS:
        return _in_arrow("bolster_multiply", x.sql, y.sql)
    # The engine computes in the operands' own type, so that it needs to be told when to widen.
    left = x.sql
    if digits + scale > FAST_DIGITS:
        left = sql.cast(
            left, f"DECIMAL({MAX_DIGITS}, {x.kind.scale if operator == '*' else scale})"
        )
    elif digits + scale > _INT32_DIGITS and not x.kind.scale:
        left = sql.cast(left, "BIGINT")
    result = sql.infix(operator, left, y.sql)
    if is_rounded:
        result, scale = f"decimal_division({result}, 1, {DEFAULT_SCALE})", DEFAULT_SCALE
    return Number(result, exact(datatype, digits, scale))


@observing
def _may_be_zero(value: Constant) -> bool:
    """A numeral that is not native may be rounded to it."""
    return not isinstance(kind_of(value), Native) or not value.value.strip("-0.")


def _divide(x: Number, y: Number, may_be_zero: bool) -> Number:
    room = MAX_DIGITS - DEFAULT_SCALE - y.kind.scale  # for the dividend's whole digits
    divisor = f"NULLIF({y.sql}, 0)" if may_be_zero else y.sql
    wide, may_not_fit = _in_arrow("bolster_divide", x.sql, divisor), x.kind.digits > room
    if x.kind.scale > DEFAULT_SCALE or (may_not_fit and room <= 0):
        return wide
    dividend = sql.cast(x.sql, f"DECIMAL({room + x.kind.scale}, {x.kind.scale})")
    divisor = sql.cast(divisor, f"DECIMAL({MAX_DIGITS}, {y.kind.scale})")
    quotient = f"decimal_division({dividend}, {divisor}, {DEFAULT_SCALE})"
    if y.kind.scale and may_not_fit:  # a sum's kind has far more digits than most sums
        is_large = sql.infix(">=", f"abs({_roomy(x)})", str(10**room))
        return replace(wide, sql=sql.case((is_large, wide.sql), otherwise=quotient))
    return Number(quotient, exact(DECIMAL, x.kind.digits + y.kind.scale, DEFAULT_SCALE))


def _in_arrow(function: str, x: str, y: str) -> Number:
    """For results whose working needs more digits than the engine has."""
    kind = values.ANY_NUMBER[DECIMAL]
    return Number(
        sql.call(function, *(sql.cast(each, sql_types(kind)[0]) for each in (x, y))), kind
    )


def _each(term: Term, change: Callable[[Number], Number]) -> Term:
    results = map(change, values.numbers(term).values())
    return of({r.kind: (r.sql,) for r in results}, certain=values.is_number(term) == sql.TRUE)


def _roomy(number: Number) -> str:
    """The least value of an integer type has no opposite in that type."""
    is_integer = number.kind.datatype == INTEGER
    return sql.cast(number.sql, sql_types(number.kind)[0]) if is_integer else number.sql


def plus(term: Term) -> Term:
    return _each(term, lambda number: number)


def minus(term: Term) -> Term:
    return _each(term, lambda number: replace(number, sql=f"(-{_roomy(number)})"))


def absolute(term: Term) -> Term:
    return _each(term, lambda number: replace(number, sql=f"abs({_roomy(number)})"))


def _whole(term: Term, function: Callable[[str], str]) -> Term:
    def one(number: Number) -> Number:
        kind = number.kind
        if kind.datatype not in (INTEGER, DECIMAL):
            return replace(number, sql=sql.cast(function(number.sql), sql_types(kind)[0]))
        if not kind.scale:
            return number
        return Number(function(number.sql), exact(DECIMAL, kind.digits + 1))

    return _each(term, one)


def ceiling(term: Term) -> Term:
    return _whole(term, lambda x: f"ceil({x})")


def floor(term: Term) -> Term:
    return _whole(term, lambda x: f"floor({x})")


def round_half_up(term: Term) -> Term:
    return _whole(term, lambda x: f"if({x} - floor({x}) >= 0.5, ceil({x}), floor({x}))")


def is_numeric(term: Term) -> Term:
    return boolean(sql.when(term.bound(), values.is_number(term)), term.certain)
