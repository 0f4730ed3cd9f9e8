"""Worked examples. Their answers follow from SQL:2016, SPARQL 1.1 and docs/rules.md."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from bolster.model.kinds import ANY_IRI, Resource, exact
from bolster.model.patterns import Absence, Aggregation, Choice, Repeat, Tumbling, Within
from bolster.model.templates import Template
from bolster.streams.matching import END, operator
from bolster.streams.matching.columns import columns_of
from bolster.vocabulary import INTEGER
from tests.matching.letters import TYPES, A, B, C, D, E, events, rule, sequence, step


def reported(detection, word, values=None):
    """Each match's steps, and the time of the event at which it came out; None if at the end."""
    core, found = operator(detection), []
    state = core.start()
    for now in [*range(len(word)), END]:
        state, matches = core.step(state, events(word, values, now, now + 1), now, ordered=True)
        steps = ("".join(e["step"] for e in each) for each in matches["events"].to_pylist())
        found += [(each, None if now == END else now) for each in steps]
    return found


def measured(detection, word, values):
    core = operator(detection)
    _, matches = core.step(core.start(), events(word, values), END)
    return [tuple(m[f"?{name}"] for name, _ in detection.measures) for m in matches.to_pylist()]


@pytest.mark.parametrize(
    ("parts", "word", "expected"),
    [
        ((A, Repeat(B), C), "ABBCBC", [("abbc", 3)]),
        ((A, Repeat(B)), "ABB", [("abb", None)]),
        ((A, Repeat(step("b", contiguity="strict"))), "ABBC", [("abb", 3)]),
        ((A, Repeat(B, greedy=False)), "ABB", [("ab", 1)]),
        ((Repeat(A), step("x", "A"), B), "AAAB", [("aaxb", None)]),
        ((A, Choice((sequence(B, D), sequence(C, E)))), "ABCE", [("ace", None)]),
        ((A, Choice((B, C))), "ACB", [("ac", 1)]),
        ((A, Choice((step("x", "B"), B))), "AB", [("ax", 1)]),
        ((A, Absence("B"), C), "ABCAC", [("ac", 4)]),
        ((A, Absence("B", 2)), "A-BA---", [("a", 6)]),
        ((A, Within(Repeat(C, 3, 3), 2, "first")), "AC--CCC", [("accc", 6)]),
        ((A, Within(Repeat(C, 3, 3), 2)), "A-CCC", []),
    ],
)
def test_what_matches_and_when(parts, word, expected):
    assert reported(rule(*parts), word) == expected


@pytest.mark.parametrize(
    ("word", "matches"),
    [
        ("AD-E--CDCBC", True),  # others pass, and so does a B once the five minutes are over
        ("A----BCCC", False),
        ("A--CCCCC", False),  # only two come after the five minutes
        ("A-----CC------------C", True),
        ("A-----CC-------------C", False),
    ],
)
def test_a_then_no_b_for_5_then_c_three_times_within_15(word, matches):
    detection = rule(A, Absence("B", 5), Within(Repeat(C, 3, 3), 15), within=None)
    assert reported(detection, word) == [("accc", len(word) - 1)] * matches


@pytest.mark.parametrize(
    ("skip", "to", "expected"),
    [
        ("past_last", None, [("9", "5", "2")]),
        ("to_next", None, [("9", "5", "2"), ("7", "5", "2"), ("8", "6", "1")]),
        ("to_last", "up", [("9", "5", "2"), ("8", "6", "1")]),
        ("to_first", "down", [("9", "5", "2"), ("7", "5", "2"), ("8", "6", "1")]),
    ],
)
def test_v_shapes_as_in_sql(skip, to, expected):
    down = step("down", "A", "?down.v < PREV(?down.v)", "strict")
    up = step("up", "A", "?up.v > PREV(?up.v)", "strict")
    measures = (("top", "?a.v"), ("bottom", "LAST(?down.v)"), ("ups", "COUNT(?up)"))
    detection = rule(A, Repeat(down), Repeat(up), measures=measures, skip=skip, skip_to=to)
    assert measured(detection, "A" * 7, [9, 7, 5, 6, 8, 6, 7]) == expected


def _times(*hours):
    return [datetime(2026, 1, 1, each, tzinfo=UTC) for each in hours]


@pytest.mark.parametrize(
    ("condition", "values", "taken"),
    [
        ("?v = ?a.v + 0.2", [Decimal(each) for each in ("0.1", "0.31", "0.3")], "0.3"),
        ("SUM(?v) = 0.3", [Decimal(each) for each in ("0.1", "-0.3", "0.2")], "0.2"),
        ("SUM(?v) < -5", [-3, -2, -4], "-4"),
        ("?v / ?a.v > 1 || ?v = 3", [0, 5, 3], "3"),
        ("!(?v > ?a.v)", [2, None, 1], "1"),
        ("?v > ?a.v", [1.0, float("nan"), float("inf")], "INF"),
        ("?v != ?a.v", [1.0, 1.0, float("nan")], "NaN"),
        ("?v >= ?a.v", [0.0, -1.0, -0.0], "-0"),
        ("?v < ?a.v", [-1.5, -1.0, -2.5], "-2.5"),
        ("?v > ?a.v", [2**53, 2**53, 2**53 + 1], str(2**53 + 1)),
        ("?v > ?a.v", [2**63 - 2, -(2**63), 2**63 - 1], str(2**63 - 1)),
        ("?v > ?a.v", ["z", "Z", "é"], "é"),
        ("?v = ?a.v", ["it's ?a.v", "x", "it's ?a.v"], "it's ?a.v"),
        ("CONTAINS(?v, '?a.v') && UCASE(?a.v) = 'SS'", ["ß", "x", "?a.v"], "?a.v"),
        ("?v > ?a.v", _times(5, 4, 6), "2026-01-01T06:00:00Z"),
        ("?v <= ?a.v", [date(2026, 1, day) for day in (2, 3, 2)], "2026-01-02"),
        ("?v > COALESCE(?a.v, 4)", [None, 3, 5], "5"),
    ],
)
def test_conditions_have_sparqls_semantics(condition, values, taken):
    detection = rule(A, step("b", "B", condition), measures=(("m", "?b.v"),))
    assert measured(detection, "ABB", values) == [(taken,)]


def test_measures_over_no_events_and_in_order():
    texts = [
        "SUM(?c.v)",
        "MIN(?c.v)",
        "COUNT(DISTINCT ?v)",
        "AVG(DISTINCT ?v)",
        "AVG(?v)",
        "?m0 + 1",
    ]
    texts += ["GROUP_CONCAT(?v; SEPARATOR='<')", "GROUP_CONCAT(?c.v)", "FIRST(?v * 2)"]
    texts += ["GROUP_CONCAT(DISTINCT ?v)", "SUM(DISTINCT ?c.v)"]
    measures = tuple((f"m{i}", text) for i, text in enumerate(texts))
    found = measured(rule(Repeat(A), Repeat(C, 0, 1), B, measures=measures), "AAAB", [3, 1, 3, 2])
    assert found == [("0", None, "3", "2", "2.25", "1", "3<1<3<2", "", "6", "3 1 2", "0")]


def test_a_key_stays_one_when_its_columns_change():
    """A release may turn a template's key into the whole IRI."""
    template = Resource(False, Template(("http://x/", "")), (exact(INTEGER, 3),))
    core = operator(rule(A, B, keys=("v",)))

    def event(time, kind, value):
        return pa.table(
            {"time": [time], "offset": [time], **dict(columns_of("v", {kind: ([value],)}))}
        )

    state, _ = core.step(core.start(), {"A": event(0, template, 7)}, 1)
    _, matches = core.step(core.load(core.dump(state)), {"B": event(1, ANY_IRI, "http://x/7")}, 2)
    assert matches.select(["?v", "?v^"]).to_pylist() == [{"?v": "http://x/7", "?v^": "iri"}]


def test_an_event_whose_window_is_over_is_counted_and_dropped():
    core = operator(Aggregation(TYPES, Tumbling(2)))
    state, _ = core.step(core.start(), {}, 3)
    state, matches = core.step(state, events("AAAAA"), END)
    assert (state.late, matches["count"].to_pylist()) == (2, [2, 1])


def test_threads_do_not_see_each_others_events():
    detection = rule(A, measures=(("m", "?v + 1"),))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda i: measured(detection, "A", [i]), range(40)))
    assert found == [[(str(i + 1),)] for i in range(40)]
