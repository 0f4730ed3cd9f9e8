"""A LAV view, inverted: the triples that one row of a wrapper states."""

from collections.abc import Iterable
from dataclasses import dataclass

from bolster.model.templates import Template
from bolster.model.terms import BLANK_TAG, IRI_TAG, Constant, Iri, Literal


@dataclass(frozen=True, slots=True)
class Attribute:
    """A literal: the attribute's value, read as `datatype` (None: as its column's type)."""

    name: str
    datatype: str | None


@dataclass(frozen=True, slots=True)
class Tagged:
    """A literal whose language or datatype is another attribute. Without one it is a string."""

    text: Attribute
    tag: Attribute


@dataclass(frozen=True, slots=True)
class KeyedNode:
    """An IRI made from the node's key; or a `blank` node, the same wherever its label is."""

    template: Template
    keys: tuple[Attribute | Literal, ...]
    blank: bool = False


@dataclass(frozen=True, slots=True)
class RowNode:
    """A new blank node for each row: an existential variable of the view."""

    wrapper: str
    name: str


@dataclass(frozen=True, slots=True)
class Stored:
    """One position (s, p, o or g) of the quads of an RDF file. `tags` bounds what is there."""

    position: str
    tags: frozenset[str] | None = None


NODE_TAGS = frozenset({IRI_TAG, BLANK_TAG})
TermMap = Constant | Attribute | Tagged | KeyedNode | RowNode | Stored


@dataclass(frozen=True, slots=True)
class Present:
    """At least one of the attributes is not null."""

    attributes: frozenset[Attribute]


@dataclass(frozen=True, slots=True)
class Same:
    """The two give the same term."""

    left: TermMap
    right: TermMap


@dataclass(frozen=True, slots=True)
class IsNode:
    """A stored term is no literal, so an inference may make it a subject."""

    stored: Stored


Condition = Present | Same | IsNode


@dataclass(frozen=True, slots=True)
class Atom:
    """An inverse rule: each row of `wrapper` that meets the conditions states this triple."""

    wrapper: str
    subject: TermMap
    predicate: Iri | KeyedNode | Stored
    object: TermMap
    graph: Iri | KeyedNode | Stored
    conditions: frozenset[Condition]

    def attributes(self) -> tuple[Attribute, ...]:
        terms = (self.object, self.subject, self.predicate, self.graph)
        return tuple(attribute for term in terms for attribute in attributes_of(term))


def attributes_of(part: TermMap | Condition) -> tuple[Attribute, ...]:
    match part:
        case Attribute():
            return (part,)
        case Tagged(text, tag):
            return (text, tag)
        case KeyedNode(keys=keys):
            return tuple(key for key in keys if isinstance(key, Attribute))
        case Present(attributes):
            return tuple(attributes)
        case Same(left, right):
            return attributes_of(left) + attributes_of(right)
        case _:
            return ()


def presence(*maps: TermMap) -> frozenset[Condition]:
    """The conditions under which all of `maps` give a term."""
    needed = (each.text if isinstance(each, Tagged) else each for each in maps)
    return frozenset(Present(frozenset({a})) for each in needed for a in attributes_of(each))


def implies(known: frozenset[Condition], wanted: Iterable[Condition]) -> bool:
    return all(
        condition in known
        or (
            isinstance(condition, Present)
            and any(Present(frozenset({a})) in known for a in condition.attributes)
        )
        for condition in wanted
    )


def quads(wrapper: str, graph: Iri | None) -> Atom:
    """What an RDF file states: its own triples, in `graph` or else in their own graphs."""
    subject, predicate = Stored("s", NODE_TAGS), Stored("p", frozenset({IRI_TAG}))
    return Atom(
        wrapper, subject, predicate, Stored("o"), graph or Stored("g", NODE_TAGS), frozenset()
    )
