"""Comparing bags of solutions, up to the labels of blank nodes."""

import math
import struct
from collections import Counter
from datetime import datetime
from decimal import Decimal, InvalidOperation

import pyoxigraph as ox

XSD = "http://www.w3.org/2001/XMLSchema#"


def as_written(term):
    return str(term)


def by_value(term):
    """The datatype and the value, so that 1.0 and 1.00 agree. Fractions agree to 12 digits."""
    if not isinstance(term, ox.Literal):
        return str(term)
    datatype, text = term.datatype.value.removeprefix(XSD), term.value
    try:
        if datatype == "integer" or (datatype == "decimal" and Decimal(text) == int(Decimal(text))):
            return f"{int(Decimal(text))} {datatype}"
        if datatype == "float":
            return f"{struct.unpack('f', struct.pack('f', float(text)))[0] + 0.0:.5e} float"
        if datatype in ("decimal", "double"):
            value = float(text) + 0.0
            whole = datatype == "decimal" and math.isclose(value, round(value), abs_tol=1e-13)
            return f"{round(value)} decimal" if whole else f"{value:.11e} {datatype}"
        if datatype == "boolean":
            return {"1": "true", "0": "false"}.get(text, text) + " boolean"
        if datatype == "dateTime":
            return datetime.fromisoformat(text).isoformat()
    except (ValueError, InvalidOperation, OverflowError):
        pass
    return str(term)


def canonical(solutions, key, ordered=False):
    """A bag that is equal for two results if they differ only in the labels of blank nodes.

    Each blank node is named by the solutions that it occurs in, refined until that settles.
    """
    rows = [
        [
            (name, term if isinstance(term, ox.BlankNode) else key(term))
            for name, term in sorted(s.items())
        ]
        + ([("#", i)] if ordered else [])
        for i, s in enumerate(solutions)
    ]
    colours = {term: 0 for row in rows for _, term in row if isinstance(term, ox.BlankNode)}

    def coloured(row):
        return tuple((name, f"_:{colours[t]}" if t in colours else t) for name, t in row)

    distinct = 0
    while len(set(colours.values())) != distinct:
        distinct, seen = len(set(colours.values())), {node: [] for node in colours}
        for row in rows:
            for name, term in row:
                if term in seen:
                    seen[term].append(hash((name, coloured(row))))
        colours = {node: hash(tuple(sorted(places))) for node, places in seen.items()}
    return Counter(map(coloured, rows))
