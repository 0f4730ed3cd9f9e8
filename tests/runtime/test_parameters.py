"""Rules that know nothing of parameters must be sound with them."""

from dataclasses import replace

import pytest

from bolster.model.parameters import Holed, Trace, deriving, observing, spelling
from bolster.model.terms import Iri, Literal
from bolster.sql.text import string

A, B, C, LONG = map(Literal, ("a", "b", "c", "long"))


@observing
def length(constant):
    return len(constant.value)


@spelling
def quoted(constant):
    return None if constant == C else (string(constant.value),)


@deriving
def lowered(constant):
    return Literal(constant.value.lower())


def caught(constant):
    try:
        return observing(lambda each: int(each.value))(constant)
    except ValueError:
        return None


def matched(constant):
    match constant:
        case Literal("a"):
            return True
    return False


RULES = {
    "moves": lambda x, y: None,
    "reads": lambda x, y: x.value,
    "matches": lambda x, y: matched(x),
    "prints": lambda x, y: str(x),
    "describes": lambda x, y: repr([y]),
    "copies": lambda x, y: replace(x, tag="@en"),
    "compares the two": lambda x, y: x == y,
    "compares": lambda x, y: x != B,
    "compares from the right": lambda x, y: (x,) == (B,),
    "looks up": lambda x, y: x in {B, C},
    "intersects": lambda x, y: len({x, y} & {Literal("b")}),
    "counts": lambda x, y: len({x, y}),
    "takes the tag": lambda x, y: getattr(x, "tag", None),
    "observes": lambda x, y: length(x),
    "observes with the other": lambda x, y: observing(lambda a, b: a.value < b.value)(x, y),
    "catches": lambda x, y: caught(x),
    "derives": lambda x, y: (lowered(x) == y, lowered(x) in {B}),
    "spells": lambda x, y: quoted(x) is None,
}
VALUES = [A, B, C, LONG, Literal("B"), Literal("7"), Literal("a", "@en")]
PAIRS = [(x, y) for x in VALUES for y in VALUES]


def traced(rule, constants):
    plain = set()
    while True:
        trace = Trace((), plain)
        with trace.recording():
            result = rule(*map(trace.admit, constants))
        if not trace.clashes():
            return trace, result
        plain = plain | trace.clashes()


@pytest.mark.parametrize("name", RULES)
def test_a_rule_gives_the_same_for_all_constants_that_its_guard_admits(name):
    rule, shared = RULES[name], 0
    for first in PAIRS:
        trace, result = traced(rule, first)
        guard = trace.guard()
        admitted = [other for other in PAIRS if guard.fragments(other) is not None]
        assert first in admitted
        assert [rule(*other) for other in admitted] == [result] * len(admitted)
        shared += len(admitted) - 1
    assert shared


def test_an_iri_does_not_take_the_place_of_a_literal():
    assert traced(RULES["moves"], (A, B))[0].guard().fragments((Iri("a"), B)) is None


def test_a_constant_that_the_views_mention_is_never_a_parameter():
    trace = Trace({("iri", "urn:known")})
    trace.admit(Iri("urn:other"))
    assert trace.guard().fragments([Iri("urn:third")]) == []
    assert trace.guard().fragments([Iri("urn:known")]) is None


def test_holes_take_other_values_and_one_that_was_quoted_is_refused():
    trace, (hole,) = traced(quoted, [A])
    fragments = trace.guard().fragments([Literal("it's")])
    assert Holed.of(f"{hole} = {hole}").filled(fragments) == "'it''s' = 'it''s'"
    assert Holed.of(string(hole)) is None
