"""Whether two systems gave the same answer."""

import json
import math
from collections import Counter
from datetime import date
from decimal import Decimal

from benchmarks.model import Answer

_XSD = "http://www.w3.org/2001/XMLSchema#"
_DIGITS = 1e-9  # engines differ in how far they carry a quotient, and in the order of a sum


def _number(value: str | Decimal) -> int | float:
    exact = Decimal(value)
    return int(exact) if exact == exact.to_integral_value() and exact.is_finite() else float(exact)


_READERS = {
    **{_XSD + name: int for name in ("integer", "long", "int")},
    _XSD + "decimal": _number,
    _XSD + "double": float,
    _XSD + "float": float,
    _XSD + "boolean": lambda text: "true" if text in ("true", "1") else "false",
}


def from_json(body: bytes) -> Answer:
    """Reads SPARQL results JSON: numbers by value, and all other terms by their text."""
    document = json.loads(body)
    if "boolean" in document:
        return Answer(("boolean",), [(_from_sql(document["boolean"]),)])
    names, rows = tuple(document["head"]["vars"]), document["results"]["bindings"]
    return Answer(names, [tuple(map(_from_term, map(row.get, names))) for row in rows])


def _from_term(term: dict | None):
    return term and _READERS.get(term.get("datatype"), str)(term["value"])


def from_engine(reply) -> Answer:
    """Reads tuples or an Arrow table. The columns' names do not count."""
    if not isinstance(reply, list):
        reply = zip(*(column.to_pylist() for column in reply.columns), strict=True)
    return Answer((), [tuple(map(_from_sql, row)) for row in reply])


def _from_sql(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return _number(value)
    return value.isoformat() if isinstance(value, date) else value


def fingerprint(body: bytes) -> int:
    """Equal for two JSON replies of one system that have the same rows, in any order.

    It spares parsing a large reply that was checked before.
    """
    head, _, rows = body.partition(b'"bindings"')
    return hash(head) + sum(hash(row.lstrip(b":[, \n")) for row in rows.split(b"}}"))


def difference(found: Answer, expected: Answer) -> str | None:
    """How two bags of rows differ. Columns pair by name if they can, or else by position."""
    rows = found.rows
    if len(rows) != len(expected.rows):
        return f"{len(rows):,} rows, not {len(expected.rows):,}"
    if found.names != expected.names and sorted(found.names) == sorted(expected.names):
        places = [found.names.index(name) for name in expected.names]
        rows = [tuple(row[place] for place in places) for row in rows]
    ours, theirs = Counter(rows), Counter(expected.rows)
    unmatched = (sorted(bag.elements(), key=_order) for bag in (ours - theirs, theirs - ours))
    for one, other in zip(*unmatched, strict=True):
        if len(one) != len(other) or not all(map(_is_close, one, other)):
            return f"{one}, not {other}"
    return None


def _order(row: tuple):
    """Numbers come last and rounded, so that a last digit does not decide which rows pair."""
    numbers = [cell for cell in row if isinstance(cell, int | float)]
    texts = ["" if isinstance(cell, int | float) else repr(cell) for cell in row]
    return texts, [float(f"{number:.8g}") for number in numbers], numbers


def _is_close(one, other) -> bool:
    if {type(one), type(other)} in ({float}, {float, int}):
        return math.isclose(one, other, rel_tol=_DIGITS)
    return one == other
