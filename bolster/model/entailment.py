"""Closing a view under the ontology. Every rule has one premise, so each row closes alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from bolster.model.ontology import Ontology
from bolster.model.shapes import may_equal
from bolster.model.terms import Iri, Literal
from bolster.model.views import (
    NODE_TAGS,
    Atom,
    Attribute,
    Condition,
    IsNode,
    Present,
    Same,
    Stored,
    Tagged,
    implies,
)
from bolster.vocabulary import TYPE


def saturate(atoms: Iterable[Atom], ontology: Ontology) -> tuple[Atom, ...]:
    """The atoms and all that follow from them, each triple under its weakest conditions."""
    ways: dict[Atom, list[frozenset[Condition]]] = defaultdict(list)
    for atom in atoms:
        for entailed in entail(atom, ontology):
            ways[replace(entailed, conditions=frozenset())].append(entailed.conditions)
    return tuple(
        replace(triple, conditions=conditions)
        for triple, options in ways.items()
        for conditions in _weakest(options)
    )


def entail(atom: Atom, ontology: Ontology) -> Iterator[Atom]:
    """The atom itself, and its consequences."""
    yield atom
    predicate, target = atom.predicate, atom.object
    if not isinstance(predicate, Iri):
        # Only the data tells the property, so each that the ontology knows is a case of its own.
        for name in map(Iri, (TYPE, *ontology.properties)):
            if may_equal(predicate, name):
                conditions = atom.conditions | {Same(predicate, name)}
                yield from _beyond(replace(atom, predicate=name, conditions=conditions), ontology)
    elif predicate.value == TYPE and isinstance(target, Iri):
        yield from _typed(atom, ontology.superclasses.get(target.value, frozenset()))
    elif predicate.value == TYPE:
        for name in map(Iri, ontology.superclasses):
            if may_equal(target, name):
                conditions = atom.conditions | {Same(target, name)}
                yield from _beyond(replace(atom, object=name, conditions=conditions), ontology)
    elif follows := ontology.properties.get(predicate.value):
        yield from (replace(atom, predicate=Iri(name)) for name in sorted(follows.forward))
        yield from _typed(atom, follows.subject_classes)
        if turned := _turned(atom):
            yield from (replace(turned, predicate=Iri(name)) for name in sorted(follows.backward))
            yield from _typed(turned, follows.object_classes)


def _typed(atom: Atom, classes: frozenset[str]) -> Iterator[Atom]:
    return (replace(atom, predicate=Iri(TYPE), object=Iri(name)) for name in sorted(classes))


def _turned(atom: Atom) -> Atom | None:
    """The atom with its object as subject, where that object is a node."""
    if isinstance(atom.object, Attribute | Tagged | Literal):
        return None
    if isinstance(atom.object, Stored):
        subject = Stored(atom.object.position, NODE_TAGS)
        conditions = atom.conditions | {IsNode(subject)}
        return replace(atom, subject=subject, object=atom.subject, conditions=conditions)
    return replace(atom, subject=atom.object, object=atom.subject)


def _beyond(case: Atom, ontology: Ontology) -> Iterator[Atom]:
    return (each for each in entail(case, ontology) if each != case)


def _weakest(options: list[frozenset[Condition]]) -> list[frozenset[Condition]]:
    kept: list[frozenset[Condition]] = []
    for option in sorted(dict.fromkeys(options), key=len):
        if not any(implies(option, weaker) for weaker in kept):
            kept.append(option)
    if len(kept) == 1:
        return kept
    # A class that any of many features implies still needs only one scan.
    common = frozenset.intersection(*kept)
    extras = [condition for option in kept for condition in option - common]
    present = [extra.attributes for extra in extras if isinstance(extra, Present)]
    if len(present) == len(extras) == len(kept):
        return [common | {Present(frozenset().union(*present))}]
    return kept
