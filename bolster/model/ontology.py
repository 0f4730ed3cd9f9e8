"""The global graph, and the inferences that its axioms allow."""

from collections.abc import Mapping
from dataclasses import dataclass

from bolster.model.templates import Template


@dataclass(frozen=True, slots=True)
class Key:
    """How the nodes of a class are named: `features` fill the template's holes, in order."""

    owner: str
    features: tuple[str, ...]
    template: Template


@dataclass(frozen=True, slots=True)
class Consequences:
    """All that follows from one triple with a given property, that triple included."""

    forward: frozenset[str]  # properties from its subject to its object
    backward: frozenset[str] = frozenset()  # properties from its object to its subject
    subject_classes: frozenset[str] = frozenset()
    object_classes: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Ontology:
    prefixes: Mapping[str, str]
    superclasses: Mapping[str, frozenset[str]]  # for every class: itself and all above it
    properties: Mapping[str, Consequences]
    features: Mapping[str, str | None]  # each with its range, if it has one
    links: frozenset[str]  # a property that is neither link nor feature may be used as either
    punned: frozenset[str]  # features that are declared as links too
    keys: Mapping[str, Key]  # inherited ones too
    triples: str  # as N-Triples
    unused: tuple[str, ...]  # the axioms that reasoning does not apply

    def short(self, iri: str) -> str:
        return shorten(iri, self.prefixes)


def shorten(iri: str, prefixes: Mapping[str, str]) -> str:
    """The IRI as people write it."""
    names = (f"{p}:{iri[len(ns) :]}" for p, ns in prefixes.items() if iri.startswith(ns))
    return min(names, key=len, default=f"<{iri}>")


def expanded(written: str, prefixes: Mapping[str, str]) -> str:
    """The IRI of a prefixed name, or of an IRI with or without its angle brackets."""
    prefix, colon, local = written.partition(":")
    if colon and prefix in prefixes:
        return prefixes[prefix] + local
    return written.removeprefix("<").removesuffix(">")
