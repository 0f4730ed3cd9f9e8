"""The kinds of term that a variable may hold. A kind says how columns spell its terms.

Within one kind, two terms are the same exactly when their columns are equal.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce

from bolster.model.datatypes import MAX_DIGITS
from bolster.model.templates import ANY_TEXT, Template, may_overlap
from bolster.vocabulary import STRING


@dataclass(frozen=True, slots=True)
class Native:
    """A literal held as an engine value, in one column. Its lexical form is the canonical one.

    A dateTime has two columns: the instant, and the offset. An exact number has at most `digits`
    before its point and `scale` after it.
    """

    datatype: str
    digits: int = 0
    scale: int = 0


@dataclass(frozen=True, slots=True)
class Lexical:
    """A literal held as it was written. With no fixed `tag`, a second column holds the tag."""

    tag: str | None


LiteralKind = Native | Lexical
TEXT = Lexical(STRING)
ANY_LITERAL = Lexical(None)


@dataclass(frozen=True, slots=True)
class Resource:
    """An IRI or a blank node: an injective template with one column for each hole."""

    blank: bool
    template: Template = ANY_TEXT
    holes: tuple[LiteralKind, ...] = (TEXT,)
    ascii: bool = False  # whether the holes hold only ASCII, which is far simpler to escape


Kind = Native | Lexical | Resource
ANY_IRI = Resource(blank=False)
ANY_BLANK = Resource(blank=True)

# Past this many templates, one column of text is cheaper than a column for each.
_MOST_TEMPLATES = 4


def exact(datatype: str, digits: int, scale: int = 0) -> Native:
    """An integer or decimal kind, cut to what the engine holds. A larger value is an error."""
    return Native(datatype, min(max(digits, 1), MAX_DIGITS - scale), scale)


def tag_of(kind: LiteralKind) -> str | None:
    return kind.datatype if isinstance(kind, Native) else kind.tag


def overlap(a: Kind, b: Kind) -> bool:
    """Whether some term may be of both kinds."""
    if isinstance(a, Resource) and isinstance(b, Resource):
        return a.blank == b.blank and may_overlap(a.template, b.template)
    if isinstance(a, Resource) or isinstance(b, Resource):
        return False
    return ANY_LITERAL in (a, b) or tag_of(a) == tag_of(b)


def widen_literals(a: LiteralKind, b: LiteralKind) -> LiteralKind:
    """The narrowest kind that holds the terms of both."""
    if a == b:
        return a
    if tag_of(a) != tag_of(b):
        return ANY_LITERAL
    if isinstance(a, Native) and isinstance(b, Native):
        return exact(a.datatype, max(a.digits, b.digits), max(a.scale, b.scale))
    return Lexical(tag_of(a))


def widen(a: Kind, b: Kind) -> Kind:
    """The narrowest kind that holds the terms of two kinds that overlap."""
    if not isinstance(a, Resource) and not isinstance(b, Resource):
        return widen_literals(a, b)
    assert isinstance(a, Resource) and isinstance(b, Resource)
    if a.template != b.template:
        return Resource(a.blank)
    pairs = zip(a.holes, b.holes, strict=True)
    holes = tuple(widen_literals(x, y) if tag_of(x) == tag_of(y) else TEXT for x, y in pairs)
    if not a.template.injective(numeric=TEXT not in holes):
        return Resource(a.blank)
    return replace(a, holes=holes, ascii=a.ascii and b.ascii)


def unify(kinds: Iterable[Kind]) -> tuple[Kind, ...]:
    """Kinds that together hold all of `kinds`, and of which no two overlap."""
    found: list[Kind] = []
    for kind in dict.fromkeys(kinds):
        if isinstance(kind, Resource) and _templates(found, kind.blank) >= _MOST_TEMPLATES:
            kind = Resource(kind.blank)
        while met := [other for other in found if overlap(kind, other)]:
            found = [other for other in found if other not in met]
            kind = reduce(widen, met, kind)
        found.append(kind)
    return tuple(found)


def _templates(kinds: list[Kind], blank: bool) -> int:
    return sum(isinstance(kind, Resource) and kind.blank == blank for kind in kinds)
