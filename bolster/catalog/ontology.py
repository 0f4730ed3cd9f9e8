"""Reading an ontology's axioms into classes, features, links and keys."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar

import pyoxigraph as ox

from bolster.catalog.ontology_files import Axioms, Node, parse_files
from bolster.errors import did_you_mean
from bolster.model.datatypes import LEXICAL_SPACE
from bolster.model.ontology import Consequences, Key, Ontology, shorten
from bolster.model.templates import Template
from bolster.model.terms import is_absolute, local_name
from bolster.vocabulary import BOL, LANG_STRING, OWL, RDF, RDFS, TYPE, XSD

T = TypeVar("T", bound=Hashable)

_TEMPLATE = BOL + "iriTemplate"
_CLASS_AXIOMS = (RDFS + "subClassOf", OWL + "equivalentClass")
_PROPERTY_AXIOMS = (RDFS + "subPropertyOf", OWL + "equivalentProperty", OWL + "inverseOf")
_APPLIED = (*_CLASS_AXIOMS, *_PROPERTY_AXIOMS, RDFS + "domain", RDFS + "range")
_CHARACTERISTICS = (
    "Transitive Functional InverseFunctional Reflexive Irreflexive Asymmetric".split()
)
_OTHER_AXIOMS = """disjointWith disjointUnionOf propertyDisjointWith propertyChainAxiom sameAs
differentFrom imports unionOf intersectionOf complementOf oneOf""".split()
_LINK_TYPES = (OWL + "ObjectProperty", OWL + "SymmetricProperty", OWL + "TransitiveProperty")
_OTHER_XSD = """string anyURI normalizedString token language Name NCName NMTOKEN hexBinary
base64Binary dateTimeStamp gMonth gDay gMonthDay QName ID IDREF ENTITY""".split()
_XSD_TYPES = {*LEXICAL_SPACE, *(XSD + name for name in _OTHER_XSD)}
_ANY_LITERAL = (RDFS + "Literal", RDF + "PlainLiteral", LANG_STRING)
_RDF_DATATYPES = (*_ANY_LITERAL, RDF + "XMLLiteral", RDF + "HTML", RDF + "JSON")


def read_ontology(documents: Mapping[str, str]) -> Ontology:
    return _Reader(parse_files(documents)).ontology()


def _misspelt(predicate: str) -> str | None:
    """The axiom that was likely meant. Passing over it would change answers without a word."""
    known = {local_name(each).lower(): each for each in (*_APPLIED, OWL + "hasKey")}
    if predicate in known.values() or not predicate.startswith((OWL, RDFS, RDF)):
        return None
    near = get_close_matches(local_name(predicate).lower(), known, n=1, cutoff=0.8)
    return known[near[0]] if near else None


def _reachable(start: T, step: Callable[[T], Iterable[T]]) -> frozenset[T]:
    found, pending = {start}, [start]
    while pending:
        new = set(step(pending.pop())) - found
        found |= new
        pending += new
    return frozenset(found)


class _Reader:
    def __init__(self, axioms: Axioms) -> None:
        self._axioms = axioms
        self._objects: dict[tuple[Node, str], list[Node]] = defaultdict(list)
        # Between IRIs only, by predicate: from subject to objects, and back.
        self._to: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._from: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for triple in axioms.triples:
            subject, predicate, target = triple.subject, triple.predicate.value, triple.object
            self._objects[subject, predicate].append(target)
            if isinstance(subject, ox.NamedNode) and isinstance(target, ox.NamedNode):
                self._to[predicate][subject.value].add(target.value)
                self._from[predicate][target.value].add(subject.value)

    def _short(self, iri: str) -> str:
        return shorten(iri, self._axioms.prefixes)

    def _typed(self, *types: str) -> set[str]:
        return {name for each in types for name in self._from[TYPE].get(each, ())}

    def _related(self, *predicates: str) -> set[str]:
        return {name for p in predicates for name in (*self._to[p], *self._from[p])}

    def _either_way(self, predicate: str, name: str) -> set[str]:
        return {*self._to[predicate].get(name, ()), *self._from[predicate].get(name, ())}

    def _is_datatype(self, name: str) -> bool:
        declared = RDFS + "Datatype" in self._to[TYPE].get(name, ())
        return name.startswith(XSD) or name in _RDF_DATATYPES or declared

    def ontology(self) -> Ontology:
        self._check_own_terms()
        superclasses = {name: _reachable(name, self._parents) for name in sorted(self._classes())}
        names = self._typed(
            *_LINK_TYPES, OWL + "DatatypeProperty", OWL + "AnnotationProperty", RDF + "Property"
        )
        names |= self._related(*_PROPERTY_AXIOMS) | {
            *self._to[RDFS + "domain"],
            *self._to[RDFS + "range"],
        }
        properties = {name: self._consequences(name, superclasses) for name in sorted(names)}
        features = {
            name: self._range(name, c) for name, c in properties.items() if self._is_feature(c)
        }
        links = {name for name, c in properties.items() if self._is_link(c)}
        # Published ontologies do declare a property as both. A view may then use it as either.
        both = self._typed(OWL + "DatatypeProperty") & self._typed(OWL + "ObjectProperty")
        links -= both
        for name in sorted(links & features.keys()):
            cause = f"{self._short(name)} is both a feature and a link"
            raise self._axioms.error(name, cause, "Give it literals or nodes as values, not both.")
        return Ontology(
            prefixes=self._axioms.prefixes,
            superclasses=superclasses,
            properties=properties,
            features=features,
            links=frozenset(links),
            punned=frozenset(both),
            keys=self._keys(superclasses, properties.keys() - links),
            triples="".join(f"{triple} .\n" for triple in self._axioms.triples),
            unused=tuple(dict.fromkeys(filter(None, map(self._unused, self._axioms.triples)))),
        )

    def _check_own_terms(self) -> None:
        for predicate in dict.fromkeys(predicate for _, predicate in self._objects):
            if predicate.startswith(BOL) and predicate != _TEMPLATE:
                cause = f"{self._short(predicate)} is not a term for ontologies"
                raise self._axioms.error(predicate, cause, "Did you mean 'bol:iriTemplate'?")
            if meant := _misspelt(predicate):
                cause = f"{self._short(predicate)} is not a term of OWL or RDFS"
                raise self._axioms.error(predicate, cause, f"Did you mean '{self._short(meant)}'?")

    def _classes(self) -> set[str]:
        names = self._typed(OWL + "Class", RDFS + "Class") | self._related(*_CLASS_AXIOMS)
        names |= {*self._from[RDFS + "domain"], *self._from[RDFS + "range"]}
        keyed = (s for s, predicate in self._objects if predicate in (OWL + "hasKey", _TEMPLATE))
        names |= {subject.value for subject in keyed if isinstance(subject, ox.NamedNode)}
        return {name for name in names if not self._is_datatype(name)}

    def _parents(self, name: str) -> set[str]:
        above = self._to[RDFS + "subClassOf"].get(name, set())
        return {
            p
            for p in above | self._either_way(OWL + "equivalentClass", name)
            if not self._is_datatype(p)
        }

    def _consequences(self, name: str, superclasses: Mapping[str, frozenset[str]]) -> Consequences:
        def step(directed: tuple[str, bool]) -> Iterable[tuple[str, bool]]:
            each, forward = directed
            same = self._to[RDFS + "subPropertyOf"].get(each, set())
            yield from (
                (p, forward) for p in same | self._either_way(OWL + "equivalentProperty", each)
            )
            yield from ((p, not forward) for p in self._either_way(OWL + "inverseOf", each))
            if OWL + "SymmetricProperty" in self._to[TYPE].get(each, ()):
                yield each, not forward

        reached = _reachable((name, True), step)

        def classes(of_subject: bool) -> frozenset[str]:
            ends = (
                self._to[RDFS + ("domain" if f == of_subject else "range")].get(p, ())
                for p, f in reached
            )
            return frozenset(
                above for end in ends for c in end for above in superclasses.get(c, ())
            )

        return Consequences(
            forward=frozenset(each for each, forward in reached if forward),
            backward=frozenset(each for each, forward in reached if not forward),
            subject_classes=classes(of_subject=True),
            object_classes=classes(of_subject=False),
        )

    def _is_feature(self, follows: Consequences) -> bool:
        return any(
            OWL + "DatatypeProperty" in self._to[TYPE].get(name, ())
            or any(map(self._is_datatype, self._to[RDFS + "range"].get(name, ())))
            for name in follows.forward
        )

    def _is_link(self, follows: Consequences) -> bool:
        declared = any(
            not self._to[TYPE].get(p, set()).isdisjoint(_LINK_TYPES) for p in follows.forward
        )
        # A feature's range may be a class of values, such as schema:Time. It then has no datatype.
        has_class = follows.object_classes - {RDFS + "Resource"} and not self._is_feature(follows)
        return declared or bool(follows.backward or has_class)

    def _range(self, name: str, follows: Consequences) -> str | None:
        """Its own, or else the one that it inherits."""
        for owners in ([name], follows.forward):
            ranges = {r for owner in owners for r in self._to[RDFS + "range"].get(owner, ())}
            ranges = {r for r in ranges if self._is_datatype(r) and r not in _ANY_LITERAL}
            if len(ranges) > 1:
                listed = " and ".join(sorted(map(self._short, ranges)))
                cause = f"{self._short(name)} has the ranges {listed}"
                raise self._axioms.error(name, cause, "Give it one.")
            for datatype in ranges:
                if datatype.startswith(XSD) and datatype not in _XSD_TYPES:
                    remedy = did_you_mean(
                        self._short(datatype), map(self._short, _XSD_TYPES), "Use an XSD type."
                    )
                    raise self._axioms.error(
                        datatype, f"{self._short(datatype)} is not a datatype", remedy
                    )
                return datatype
        return None

    def _keys(
        self, superclasses: Mapping[str, frozenset[str]], features: set[str]
    ) -> dict[str, Key]:
        declared = {
            name: key for name in superclasses if (key := self._declared_key(name, features))
        }
        keys = {}
        for name, above in superclasses.items():
            owners = sorted(above & declared.keys())
            topmost = [
                a
                for a in owners
                if all(a in superclasses[b] for b in owners if b in superclasses[a])
            ]
            templates = {text for each in above for text in self._templates(each)}
            if not owners:
                continue
            first = topmost[0]
            related = all(first in superclasses[each] for each in topmost)
            inherited = {text for each in superclasses[first] for text in self._templates(each)}
            if len({frozenset(declared[each]) for each in owners}) > 1 or not (
                related or templates
            ):
                listed = " and ".join(map(self._short, owners))
                cause = f"{self._short(name)} has two keys, from {listed}"
                raise self._axioms.error(name, cause, "Declare one key, on the topmost class.")
            if len(templates) > 1 or templates != inherited:
                cause = f"{self._short(name)} has two IRI templates"
                remedy = f"Declare one, on {self._short(first)}, which has the key."
                raise self._axioms.error(name, cause, remedy)
            keys[name] = self._key(first, declared[first], min(templates, default=None))
        for name in superclasses:
            if self._templates(name) and not any(name in superclasses[each] for each in keys):
                cause = f"{self._short(name)} has an IRI template but no key"
                raise self._axioms.error(
                    name, cause, "Add owl:hasKey with the template's features."
                )
        return keys

    def _templates(self, name: str) -> list[str]:
        values = self._objects.get((ox.NamedNode(name), _TEMPLATE), [])
        return [each.value for each in values if not isinstance(each, ox.Triple)]

    def _declared_key(self, name: str, features: set[str]) -> tuple[str, ...]:
        lists = {
            self._members(head)
            for head in self._objects.get((ox.NamedNode(name), OWL + "hasKey"), [])
        }
        if len(lists) > 1:
            raise self._axioms.error(
                name, f"{self._short(name)} has two keys", "Keep one owl:hasKey."
            )
        if () in lists:
            cause = f"The key of {self._short(name)} is not a list of features"
            raise self._axioms.error(name, cause, "Write it in brackets, as in owl:hasKey (ex:id).")
        key = min(lists, default=())
        for member in (each for each in key if each not in features):
            declare = "Declare it as an owl:DatatypeProperty."
            remedy = did_you_mean(self._short(member), map(self._short, features), declare)
            cause = f"{self._short(member)}, in the key of {self._short(name)}, is not a feature"
            raise self._axioms.error(name, cause, remedy)
        return key

    def _members(self, head: Node) -> tuple[str, ...]:
        cells: dict[Node, Node] = {}
        while head not in cells and (first := self._objects.get((head, RDF + "first"))):
            cells[head] = first[0]
            head = self._objects.get((head, RDF + "rest"), [head])[0]
        names = [member.value for member in cells.values() if isinstance(member, ox.NamedNode)]
        return tuple(dict.fromkeys(names)) if len(names) == len(cells) else ()

    def _key(self, owner: str, features: tuple[str, ...], template: str | None) -> Key:
        if template is None:
            return Key(owner, features, Template((owner + "/", *["/"] * (len(features) - 1), "")))
        pieces = re.split(r"\{([^{}]*)\}", template)
        by_name = {name: f for f in features for name in (local_name(f), self._short(f))}
        holes = tuple(by_name.get(name, "") for name in pieces[1::2])
        if set(holes) != set(features):
            wanted = ", ".join(f"{{{local_name(feature)}}}" for feature in features)
            cause = f"The IRI template of {self._short(owner)} does not fit its key"
            raise self._axioms.error(owner, cause, f"Give it exactly these holes: {wanted}.")
        if not is_absolute(pieces[0]) or not is_absolute("x".join(pieces[::2])):
            cause = f"The IRI template of {self._short(owner)} is not an absolute IRI"
            raise self._axioms.error(
                owner, cause, "Start it like http://example.org/, with no spaces."
            )
        return Key(owner, holes, Template(tuple(pieces[::2])))

    def _unused(self, triple: ox.Triple) -> str | None:
        subject, predicate, target = triple.subject, triple.predicate.value, triple.object
        if not isinstance(subject, ox.NamedNode):
            return None
        named = target.value if isinstance(target, ox.NamedNode) else None
        if (
            (predicate in _APPLIED and named is None)
            or predicate.removeprefix(OWL) in _OTHER_AXIOMS
            or (
                predicate == TYPE and named in [f"{OWL}{name}Property" for name in _CHARACTERISTICS]
            )
        ):
            value = self._short(named) if named else "[...]"
            return f"{self._short(subject.value)} {self._short(predicate)} {value}"
        return None
