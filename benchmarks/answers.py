"""Whether two systems gave the same answer."""

import json
import math
import re
from collections import Counter
from datetime import date
from decimal import Decimal
from itertools import takewhile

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


def from_table(text: str) -> Answer:
    """Reads what `bolster query` prints, where no cell is empty or has a space."""
    names, _, *rows = map(str.split, text.splitlines())
    cells = ([_number(c) if re.fullmatch(r"[\d.]+", c) else c for c in row] for row in rows)
    return Answer(tuple(names), list(map(tuple, cells)))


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


def order_keys(sparql: str) -> tuple[str, ...]:
    """The variables that the outermost ORDER BY starts with."""
    key = r"\s*(?:(?:ASC|DESC)\s*\(\s*\?\w+\s*\)|\?\w+)"
    found = re.search(rf"ORDER\s+BY((?:{key})+)", sparql.rpartition("}")[2], re.IGNORECASE)
    return tuple(re.findall(r"\?(\w+)", found[1])) if found else ()


def difference(found: Answer, expected: Answer, order: tuple[str, ...] = ()) -> str | None:
    """How two bags of rows differ, or their sequences of the variables in `order`.

    Columns pair by name if they can, or else by position.
    """
    names, rows = found.names, found.rows
    if len(rows) != len(expected.rows):
        return f"{len(rows):,} rows, not {len(expected.rows):,}"
    if found.names != expected.names and sorted(found.names) == sorted(expected.names):
        places = [found.names.index(name) for name in expected.names]
        names, rows = expected.names, [tuple(row[place] for place in places) for row in rows]
    ours, theirs = Counter(rows), Counter(expected.rows)
    unmatched = (sorted(bag.elements(), key=_order) for bag in (ours - theirs, theirs - ours))
    for one, other in zip(*unmatched, strict=True):
        if len(one) != len(other) or not all(map(_is_close, one, other)):
            return f"{one}, not {other}"
    keys = [names.index(name) for name in takewhile(names.__contains__, order)]
    for number, pair in enumerate(zip(rows, expected.rows, strict=True) if keys else (), 1):
        if not _ties(*pair, keys):
            return f"row {number:,} is {pair[0]}, not {pair[1]}"
    return None


def _ties(one: tuple, other: tuple, keys: list[int]) -> bool:
    """Keys after a fraction do not count, since its last digit may break a tie in one system."""
    for key in keys:
        if not _is_close(one[key], other[key]):
            return False
        if float in (type(one[key]), type(other[key])):
            break
    return True


def _order(row: tuple):
    """Numbers come last and rounded, so that a last digit does not decide which rows pair."""
    numbers = [cell for cell in row if isinstance(cell, int | float)]
    texts = ["" if isinstance(cell, int | float) else repr(cell) for cell in row]
    return texts, [float(f"{number:.8g}") for number in numbers], numbers


def _is_close(one, other) -> bool:
    if {type(one), type(other)} in ({float}, {float, int}):
        return math.isclose(one, other, rel_tol=_DIGITS)
    return one == other
