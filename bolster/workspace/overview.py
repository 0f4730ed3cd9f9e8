"""The ontology as a graph of concepts, features and links, and what each wrapper covers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any

import pyoxigraph as ox

from bolster.model.ontology import Ontology
from bolster.model.release import Release
from bolster.model.terms import Iri, Literal
from bolster.model.views import Atom, Attribute, Stored, Tagged, TermMap
from bolster.model.wrapper import Wrapper
from bolster.vocabulary import OWL, RDFS, TYPE

THING = OWL + "Thing"  # stands for the class of a node that has none
Place = tuple[str, ...]  # a concept and its feature; or a concept, its link and another concept


@lru_cache(maxsize=1)
def ontology_graph(release: Release) -> dict[str, Any]:
    """A property is placed where its domain and range say, and wherever a view uses it."""
    ontology = release.ontology
    classes = {wrapper: _classes(wrapper) for wrapper in release.wrappers.values()}
    places: set[Place] = set()
    for wrapper, known in classes.items():
        narrowest = {node: _narrowest(each, ontology) for node, each in known.items()}
        places.update(_places(wrapper.stated, narrowest))
    places |= _declared(ontology, {place[1] for place in places})
    concepts = {*ontology.superclasses, *(end for place in places for end in place[::2])}
    notes = _notes(ontology)
    return {
        "release": release.number,
        "prefixes": dict(ontology.prefixes),
        "concepts": [_concept(iri, ontology) | notes.get(iri, {}) for iri in sorted(concepts)],
        "properties": [
            {"iri": iri, "range": ontology.features.get(iri), **notes.get(iri, {})}
            for iri in sorted(ontology.properties.keys() | {place[1] for place in places})
        ],
        **_by_kind(places),
        "wrappers": [_coverage(wrapper, known, places) for wrapper, known in classes.items()],
    }


def _by_kind(places: set[Place]) -> dict[str, list[Place]]:
    return {
        "features": sorted(each for each in places if len(each) == 2),
        "links": sorted(each for each in places if len(each) == 3),
    }


def _classes(wrapper: Wrapper) -> dict[TermMap, set[str]]:
    """Of each node that has any. What an RDF file holds is known only from its data."""
    classes = defaultdict(set)
    for atom in () if wrapper.is_rdf else wrapper.atoms:
        if atom.predicate == Iri(TYPE) and isinstance(atom.object, Iri):
            classes[atom.subject].add(atom.object.value)
    return dict(classes)


def _places(atoms: Iterable[Atom], classes: Mapping[TermMap, Iterable[str]]) -> Iterator[Place]:
    for atom in atoms:
        is_own = not isinstance(atom.subject, Stored)
        if is_own and isinstance(atom.predicate, Iri) and atom.predicate.value != TYPE:
            parts = [classes.get(atom.subject, [THING]), [atom.predicate.value]]
            if not isinstance(atom.object, Attribute | Tagged | Literal):
                parts.append(classes.get(atom.object, [THING]))
            yield from product(*parts)


def _declared(ontology: Ontology, used: set[str]) -> set[Place]:
    """A property with no domain or range goes to THING only if no view gives it a place."""
    places: set[Place] = set()
    for iri, follows in ontology.properties.items():
        subjects = _narrowest(follows.subject_classes, ontology)
        if iri in ontology.features:
            places.update(product(subjects, [iri]))
        if iri in ontology.links:
            places.update(product(subjects, [iri], _narrowest(follows.object_classes, ontology)))
    places.update((key.owner, each) for key in ontology.keys.values() for each in key.features)
    return {place for place in places if not (THING in place and place[1] in used)}


def _concept(iri: str, ontology: Ontology) -> dict[str, Any]:
    above = ontology.superclasses.get(iri, frozenset()) - {iri}
    return {
        "iri": iri,
        "parents": [each for each in _narrowest(above, ontology) if each != THING],
        "key": ontology.keys[iri].features if iri in ontology.keys else (),
    }


def _narrowest(classes: Iterable[str], ontology: Ontology) -> list[str]:
    """Those with no subclass among them. Equivalent classes all stay."""
    above = {each: ontology.superclasses.get(each, frozenset()) for each in classes}
    wider = {up for each in above for up in above[each] if each not in above.get(up, ())}
    return sorted(above.keys() - wider) or [THING]


def _coverage(
    wrapper: Wrapper, classes: Mapping[TermMap, set[str]], places: set[Place]
) -> dict[str, Any]:
    """What follows from its view by the ontology counts too."""
    covered = places.intersection(_places(wrapper.atoms, classes))
    concepts = {end for place in covered for end in place[::2]}.union(*classes.values())
    named = {"name": wrapper.name, "source": wrapper.source, "file": wrapper.file}
    return {**named, "rdf": wrapper.is_rdf, "concepts": sorted(concepts), **_by_kind(covered)}


def _notes(ontology: Ontology) -> dict[str, dict[str, str]]:
    """Each term's label and comment, in English where there is a choice."""
    keys = {RDFS + "label": "label", RDFS + "comment": "comment"}
    notes: dict[str, dict[str, str]] = defaultdict(dict)
    for quad in ox.parse(ontology.triples, ox.RdfFormat.N_TRIPLES):
        subject, key, text = quad.subject, keys.get(quad.predicate.value), quad.object
        if key and isinstance(subject, ox.NamedNode) and isinstance(text, ox.Literal):
            known = notes[subject.value]
            if key not in known or (text.language or "").startswith("en"):
                known[key] = text.value
    return notes
