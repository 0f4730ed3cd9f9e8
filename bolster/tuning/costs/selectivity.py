"""Expressions of one variable, tried on a sample of its values. It is rough: it only estimates."""

import math
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from bolster.algebra import nodes as n
from bolster.model.datatypes import primitive
from bolster.model.terms import Literal, Var
from bolster.tuning.costs.statistics import NUMERIC, Value

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "=": operator.eq,
    "SAMETERM": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!": operator.not_,
    "&&": lambda *tests: all(tests),
    "||": lambda *tests: any(tests),
    "IN": lambda value, *options: value in options,
    "IF": lambda test, yes, no: yes if test else no,
    "+": lambda *terms: sum(terms),
    "-": lambda a, b=None: -a if b is None else a - b,
    "*": lambda a, b: float(a) * float(b),
    "/": operator.truediv,
    "FLOOR": math.floor,
    "CEIL": math.ceil,
    "ROUND": round,
    "ABS": abs,
    "BOUND": lambda _: True,
    "STR": str,
    "LCASE": str.lower,
    "UCASE": str.upper,
    "STRLEN": len,
    "CONTAINS": operator.contains,
    "STRSTARTS": str.startswith,
    "STRENDS": str.endswith,
    "SUBSTR": lambda text, start, length=1e9: text[int(start) - 1 :][: int(length)],
    "YEAR": lambda date: int(date[:4]),
    "MONTH": lambda date: int(date[5:7]),
    "DAY": lambda date: int(date[8:10]),
    "HOURS": lambda moment: int(moment[11:13]),
    "MINUTES": lambda moment: int(moment[14:16]),
    "START_OF_YEAR": lambda date: date[:4] + "-01-01",
    "START_OF_MONTH": lambda date: date[:7] + "-01",
    "START_OF_DAY": lambda date: date[:10],
    "START_OF_HOUR": lambda moment: moment[:13],
    "START_OF_MINUTE": lambda moment: moment[:16],
}


@lru_cache(1024)
def applied(expression: n.Expression, sample: tuple[Value, ...]) -> tuple[Any, ...] | None:
    """The expression's value for each of the sample's, or None if it cannot be told."""
    try:
        return tuple(_values(expression, sample)) or None
    except (LookupError, TypeError, ValueError, ArithmeticError):
        return None


def _values(expression: n.Expression, sample: tuple[Value, ...]) -> list[Any]:
    match expression:
        case Var():
            return list(sample)
        case Literal(value, tag):
            return [float(value) if primitive(tag) in NUMERIC else value] * len(sample)
        case n.Call(name, args):
            return list(map(_FUNCTIONS[name], *(_values(arg, sample) for arg in args)))
    raise LookupError
