"""Which answers the harness takes for the same."""

import json
from datetime import date
from decimal import Decimal

import pytest

from benchmarks.answers import difference, fingerprint, from_engine, from_json, order_keys
from tests.compare import XSD


def reply(names, *rows):
    def term(cell):
        text, _, datatype = cell.partition("^^")
        return {"type": "literal", "value": text} | (
            {"datatype": XSD + datatype} if datatype else {}
        )

    bindings = [{n: term(c) for n, c in zip(names, row, strict=True) if c} for row in rows]
    return json.dumps({"head": {"vars": list(names)}, "results": {"bindings": bindings}}).encode()


@pytest.mark.parametrize(
    ("cell", "value", "agrees"),
    [
        ("1.50^^decimal", Decimal("1.5"), True),
        ("1.5E0^^double", Decimal("1.5"), True),
        ("0.333333333333333333^^decimal", 1 / 3, True),
        ("0.333^^decimal", 1 / 3, False),
        ("10000000000001^^integer", 10000000000000, False),
        ("7", 7, False),
        ("1^^boolean", True, True),
        ("2020-01-02^^date", date(2020, 1, 2), True),
        (None, None, True),
        (None, 0, False),
    ],
)
def test_cells(cell, value, agrees):
    fault = difference(from_json(reply(["value"], [cell])), from_engine([(value,)]))
    assert (fault is None) == agrees


def test_rows_are_a_bag_and_columns_pair_by_name():
    expected = from_json(reply("ab", "xy", "xy", "zw"))
    assert difference(from_json(reply("ba", "wz", "yx", "yx")), expected) is None
    assert difference(from_json(reply("ab", "xy", "zw", "zw")), expected)
    assert difference(from_json(reply("ab", "yx", "yx", "wz")), expected)


@pytest.mark.parametrize(
    ("tail", "agrees"),
    [
        ("", True),
        ("ORDER BY ?a", True),
        ("ORDER BY DESC(?a) ?b LIMIT 3", False),
        ("order by ?b", False),
        ("ORDER BY ?a ?hidden ?b", True),
        ("ORDER BY ?a STRLEN(?b)", True),
    ],
)
def test_order_counts_as_far_as_the_query_sets_it(tail, agrees):
    order = order_keys("SELECT ?a ?b { { SELECT * { ?a ?p ?b } ORDER BY ?b } } " + tail)
    found, expected = (
        from_json(reply("ba", "1x", "2x", "3y")),
        from_json(reply("ab", "x2", "x1", "y3")),
    )
    assert (difference(found, expected, order) is None) == agrees


def test_a_fingerprint_ignores_only_the_order():
    mark = fingerprint(reply("ab", "xy", "zw"))
    assert fingerprint(reply("ab", "zw", "xy")) == mark
    assert fingerprint(reply("ab", "xw", "zy")) != mark
    assert fingerprint(reply("ab", "xy", "zw", "zw")) != mark
