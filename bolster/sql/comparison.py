"""Equality and order of terms (sections 17.3 and 15.1)."""

from bolster.model.datatypes import MAX_DIGITS, NUMERIC
from bolster.model.kinds import ANY_LITERAL, Kind, Lexical, Native, Resource, overlap
from bolster.model.terms import Iri, Literal
from bolster.sql import text as sql
from bolster.sql import values
from bolster.sql.spelling import NO_ZONE
from bolster.sql.terms import Term, among, decided, identical
from bolster.sql.values import Number
from bolster.vocabulary import DATE, DATE_TIME, DECIMAL, DOUBLE, FLOAT, INTEGER, STRING

_UNDECIDED = "error('Two numbers are out of range for an exact comparison')"


def compare(operator: str, a: Term, b: Term) -> str:
    """`<`, `<=`, `>`, `>=` or `=` on two values of one family; otherwise null."""
    results = _compare_numbers(operator, a, b)
    others = values.orderable(b)
    for family, value in values.orderable(a).items():
        if family in others:
            result = sql.infix(operator, value, others[family])
            results.append(sql.when(_determinate(a, b), result) if family == DATE else result)
    return sql.coalesce(*results)


def _compare_numbers(operator: str, a: Term, b: Term) -> list[str]:
    """The result in each type that the two may be promoted to. The first that is set counts."""
    left, right = values.magnitudes(a), values.magnitudes(b)
    results = []
    for datatype in (each for each in NUMERIC if each in left or each in right):
        x, y = values.promoted(left, datatype), values.promoted(right, datatype)
        if x is None or y is None:
            continue
        result = sql.infix(operator, x.sql, y.sql)
        if datatype in (FLOAT, DOUBLE):
            result = _without_nan(operator, result, (a, x.sql), (b, y.sql))
        elif _may_overflow(x.kind, y.kind):
            # It fails only if one of the two is far larger than the other can be.
            rough = map(_roughly, (left, right))
            result = f"COALESCE(TRY({result}), {sql.infix(operator, *rough)})"
        results.append(sql.case((_too_close(a, b, x, y), _UNDECIDED), otherwise=result))
    return results


def _may_overflow(x: Native, y: Native) -> bool:
    digits, scale = max(x.digits, y.digits), max(x.scale, y.scale)
    return scale > 0 and digits + scale >= MAX_DIGITS


def _roughly(readings: dict[str, Number]) -> str:
    exact = (readings[each].sql for each in (INTEGER, DECIMAL) if each in readings)
    return sql.coalesce(*(sql.cast(each, "DOUBLE") for each in exact))


def _too_close(a: Term, b: Term, x: Number, y: Number) -> str:
    """Where two numerals differ only in digits that their doubles have lost."""
    if x.kind.datatype != DOUBLE:
        return sql.FALSE
    lossy = sql.or_(*(sql.not_null(values.outsized(term)) for term in (a, b)))
    floating = (n.sql for t in (a, b) for k, n in values.numbers(t).items() if k in (FLOAT, DOUBLE))
    differ = sql.infix("<>", a.text(), b.text())
    return sql.and_(lossy, sql.infix("=", x.sql, y.sql), differ, *map(sql.is_null, floating))


def _without_nan(operator: str, result: str, *sides: tuple[Term, str]) -> str:
    """The engine takes NaN for the greatest number, and equal to itself. In SPARQL, any
    comparison with it is false.
    """
    (greater, value), (lesser, _) = sides[::-1] if "<" in operator else sides
    if not _may_be_nan(greater) or (operator == "=" and not _may_be_nan(lesser)):
        return result
    settled = sql.and_(result, f"(NOT isnan({value}))")
    is_total = values.is_number(lesser) == sql.TRUE
    return settled if is_total else sql.when(sql.not_null(result), settled)


def _may_be_nan(term: Term) -> bool:
    if term.constant is not None:
        return term.constant in (Literal("NaN", DOUBLE), Literal("NaN", FLOAT))
    return not {FLOAT, DOUBLE}.isdisjoint(values.numbers(term))


def _determinate(a: Term, b: Term) -> str:
    """A date with a zone and one without compare only if no zone could change the result."""
    x, y = values.moment(a, DATE), values.moment(b, DATE)
    if x.zone == y.zone:
        return sql.TRUE
    instants = (sql.cast(each.instant, "TIMESTAMP") for each in (x, y))
    apart = f"(abs(epoch({sql.infix('-', *instants)})) > 14 * 3600)"
    return sql.or_(f"(({x.zone} = {NO_ZONE}) = ({y.zone} = {NO_ZONE}))", apart)


def _is_opaque(kind: Kind) -> bool:
    """Whether its terms are equal to themselves, and known to differ from all others."""
    return isinstance(kind, Resource) or (isinstance(kind, Lexical) and str(kind.tag)[0] == "@")


def _opaque(term: Term) -> str:
    tagged = [f"prefix({c[1]}, '@')" for kind, c in term.parts.items() if kind == ANY_LITERAL]
    return sql.or_(term.only(_is_opaque).bound(), *tagged)


def _families(term: Term) -> dict[str, str]:
    """For each family of values, the rows in which the term is a well-formed member."""
    found = {family: sql.not_null(value) for family, value in values.orderable(term).items()}
    return found | ({"number": values.is_number(term)} if values.numbers(term) else {})


def _always_valued(term: Term) -> bool:
    return all(isinstance(kind, Native) or kind == Lexical(STRING) for kind in term.parts)


def equal(a: Term, b: Term) -> str:
    """Values of one family compare by value. Otherwise terms are equal if they are the same, and
    differ if we can tell; two literals of which one is ill-formed or of unknown type are an error.
    """
    if all(map(_is_opaque, a.parts)) or all(map(_is_opaque, b.parts)):
        return decided(identical(a, b), a, b)
    by_value, left, right = compare("=", a, b), _families(a), _families(b)
    both = sql.and_(a.bound(), b.bound())
    if _always_valued(a) and _always_valued(b):
        if len(left) == 1 and left.keys() == right.keys():
            return by_value
        return sql.coalesce(by_value, sql.when(both, sql.FALSE))
    dates = sql.and_(left.get(DATE, sql.FALSE), right.get(DATE, sql.FALSE))
    valued = sql.and_(sql.or_(*left.values()), sql.or_(*right.values()), sql.not_(dates))
    differ = sql.and_(both, sql.or_(_opaque(a), _opaque(b), valued))
    return sql.coalesce(by_value, sql.case((identical(a, b), sql.TRUE), (differ, sql.FALSE)))


def unequal(a: Term, b: Term) -> str:
    """The engine can join on `<>`, and not on its spelling with NOT."""
    same = equal(a, b)
    return sql.infix("<>", *a.columns(), *b.columns()) if is_plain(same, a, b) else sql.not_(same)


def is_plain(test: str, a: Term, b: Term) -> bool:
    """Whether it is one of the engine's own comparisons, which is null only for a null."""
    columns = (*a.columns(), *b.columns())
    operators = ("=", "<>", "<", "<=", ">", ">=")
    return len(columns) == 2 and any(test == sql.infix(each, *columns) for each in operators)


def member(term: Term, options: list[Term]) -> str:
    """IN. Constants that equal nothing but themselves make one list for the engine to look up."""

    def listed(option: Term) -> bool:
        if option.constant is None or isinstance(option.constant, Iri):
            return option.constant is not None
        if len(term.parts) != 1 or not _always_valued(term) or not _always_valued(option):
            return False
        (kind,), (other,) = term.parts, option.parts
        loose = isinstance(kind, Native) and kind.datatype in (FLOAT, DOUBLE, DATE_TIME)
        return overlap(kind, other) and not loose

    constants = [each.constant for each in options if each.constant is not None and listed(each)]
    looked_up = decided(among(term, constants), term) if constants else sql.FALSE
    return sql.or_(looked_up, *(equal(term, each) for each in options if not listed(each)))


def sort_keys(term: Term) -> list[str]:
    """Values that order terms as ORDER BY does, when nulls come first."""
    blanks = term.only(lambda kind: isinstance(kind, Resource) and kind.blank)
    iris = term.only(lambda kind: isinstance(kind, Resource) and not kind.blank)
    literals = term.only(lambda kind: not isinstance(kind, Resource))
    valued = [*_numeric_keys(literals), *values.orderable(literals).values()]
    rest = Term({}) if _always_valued(literals) else literals
    rest = rest.when(sql.and_(*map(sql.is_null, valued)))
    # A row sets the keys of one group only, and sorts after those that set a later one.
    keys = [*valued, rest.text(), rest.tag(), iris.text(), blanks.text()]
    return [key for key in keys if key != sql.NULL]


def _numeric_keys(term: Term) -> list[str]:
    readings = values.magnitudes(term)
    if len(readings) < 2:
        return [number.sql for number in readings.values()]
    floating = values.promoted(readings, DOUBLE) if readings.keys() - {INTEGER, DECIMAL} else None
    # Exact numbers that round to one double are still in order among themselves.
    exact = values.promoted(readings, DECIMAL)
    if floating is None or exact is None:
        return [number.sql for number in (floating, exact) if number]
    return [
        floating.sql,
        f"COALESCE(TRY({exact.sql}), TRY_CAST({floating.sql} AS DECIMAL(38, 18)))",
    ]
