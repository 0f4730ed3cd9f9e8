"""Turning a wrapper's view into inverse rules, checked against the ontology."""

import re
from collections import defaultdict
from dataclasses import dataclass

from bolster.algebra.nodes import PatternTerm, Triple
from bolster.errors import InvalidInput, nearest
from bolster.model.datatypes import LEXICAL_SPACE
from bolster.model.ontology import Consequences, Key, Ontology
from bolster.model.shapes import as_mapped
from bolster.model.terms import Iri, Literal, Var, local_name
from bolster.model.views import (
    Atom,
    Attribute,
    KeyedNode,
    RowNode,
    TermMap,
    attributes_of,
    presence,
)
from bolster.model.wrapper import KeyedValues
from bolster.sparql import parse_view
from bolster.vocabulary import RDFS, TYPE

_ANNOTATIONS = (RDFS + "label", RDFS + "comment")


@dataclass(frozen=True)
class View:
    atoms: tuple[Atom, ...]
    keyed: tuple[KeyedValues, ...]


@dataclass(frozen=True)
class _Statement:
    subject: PatternTerm
    predicate: str
    object: PatternTerm
    line: int


def read_view(text: str, wrapper: str, graph: Iri, ontology: Ontology) -> View:
    """Errors have the line within `text`."""
    statements = [_known(*each, ontology) for each in parse_view(text, ontology.prefixes)]
    if not statements:
        raise InvalidInput("The view states nothing", "Write at least one triple.", line=1)
    return _Reader(statements, wrapper, ontology).view(graph)


def _known(triple: Triple, line: int, ontology: Ontology) -> _Statement:
    predicate, target = triple.predicate, triple.object
    if not isinstance(predicate, Iri) or (predicate.value == TYPE and not isinstance(target, Iri)):
        remedy = "Name it, and use `where` to give each its own wrapper."
        raise InvalidInput("A view's properties and classes must be IRIs", remedy, line=line)
    if isinstance(triple.subject, Literal):
        raise InvalidInput(f"{triple.subject} is a literal", "Only nodes are subjects.", line=line)
    name, what, known = predicate.value, "property", [*ontology.properties, *_ANNOTATIONS]
    if isinstance(target, Iri) and predicate.value == TYPE:
        name, what, known = target.value, "class", list(ontology.superclasses)
    if name not in known:
        by_name = {local_name(each): each for each in known}
        near = nearest(local_name(name), by_name)
        remedy = (
            f"Did you mean '{ontology.short(by_name[near])}'?"
            if near
            else "Declare it in ontology/."
        )
        raise InvalidInput(f"The ontology has no {what} {ontology.short(name)}", remedy, line=line)
    return _Statement(triple.subject, predicate.value, target, line)


class _Reader:
    def __init__(self, statements: list[_Statement], wrapper: str, ontology: Ontology) -> None:
        self._statements = statements
        self._wrapper = wrapper
        self._ontology = ontology
        # The variables that stand for nodes, each with its first line.
        self._nodes: dict[Var, int] = {}
        for each in statements:
            blank = isinstance(each.object, Var) and each.object.hidden
            is_link = each.predicate in ontology.links or (blank and not self._is_feature(each))
            for term in (each.subject, each.object) if is_link else (each.subject,):
                if isinstance(term, Var):
                    self._nodes.setdefault(term, each.line)

    def _is_feature(self, statement: _Statement) -> bool:
        return statement.predicate in self._ontology.features

    def _follows(self, statement: _Statement) -> Consequences:
        name = statement.predicate
        return self._ontology.properties.get(name) or Consequences(frozenset({name}))

    def view(self, graph: Iri) -> View:
        values = [self._value(each) for each in self._statements]
        features: dict[PatternTerm, list[tuple[_Statement, Attribute | Literal]]] = defaultdict(
            list
        )
        for statement, value in zip(self._statements, values, strict=True):
            if value is not None:
                features[statement.subject].append((statement, value))
        nodes = {node: self._identity(node, features[node]) for node in self._nodes}

        def term(written: PatternTerm) -> TermMap:
            return nodes[written] if isinstance(written, Var) else written

        atoms = []
        for each, value in zip(self._statements, values, strict=True):
            subject, target = term(each.subject), value or term(each.object)
            conditions = presence(subject, target)
            atoms.append(
                Atom(self._wrapper, subject, Iri(each.predicate), target, graph, conditions)
            )
        held = {node: [v for _, v in features[node] if isinstance(v, Attribute)] for node in nodes}
        keyed = (
            _keyed_values(node, identity, held)
            for node, identity in nodes.items()
            if isinstance(identity, KeyedNode)
        )
        return View(tuple(atoms), tuple(keyed))

    def _value(self, statement: _Statement) -> Attribute | Literal | None:
        """The statement's literal, if its object is one."""
        target, name = statement.object, self._ontology.short(statement.predicate)
        is_node = isinstance(target, Iri) or (
            isinstance(target, Var) and (target in self._nodes or target.hidden)
        )
        if is_node and self._is_feature(statement):
            cause = f"{name} is a feature, but {_shown(target)} is a node"
            raise InvalidInput(
                cause, "Give the attribute a variable of its own.", line=statement.line
            )
        if isinstance(target, Literal) and statement.predicate in self._ontology.links:
            cause = f"{name} is a link, but {target} is a literal"
            raise InvalidInput(cause, "Point it at a node.", line=statement.line)
        datatype = self._ontology.features.get(statement.predicate)
        if isinstance(target, Literal):
            tag = target.tag if datatype is None or target.tag.startswith("@") else datatype
            if not re.fullmatch(LEXICAL_SPACE.get(tag, "(?s:.*)"), target.value):
                cause = f"{target} is not a valid {self._ontology.short(tag)}"
                raise InvalidInput(
                    cause, f"Write a value of the range of {name}.", line=statement.line
                )
            return as_mapped(Literal(target.value, tag))
        return Attribute(target.name, datatype) if isinstance(target, Var) and not is_node else None

    def _identity(
        self, node: Var, features: list[tuple[_Statement, Attribute | Literal]]
    ) -> KeyedNode | RowNode:
        key = self._key(node)
        if key is None:
            return RowNode(self._wrapper, node.name)
        values = []
        for feature in key.features:
            given = {value for each, value in features if feature in self._follows(each).forward}
            if not given and node.hidden:
                return RowNode(self._wrapper, node.name)
            if len(given) != 1:
                short, owner = self._ontology.short(feature), self._ontology.short(key.owner)
                count = f"{len(given)} values" if given else "no value"
                cause = f"{_shown(node)} is a {owner}, but has {count} for its key {short}"
                remedy = (
                    "Keep one."
                    if given
                    else f"Add {short}, or write the node as [] if it has no key here."
                )
                raise InvalidInput(cause, remedy, line=self._nodes[node])
            values.append(given.pop())
        return KeyedNode(key.template, tuple(values))

    def _key(self, node: Var) -> Key | None:
        classes: set[str] = set()
        for each in self._statements:
            if each.subject == node:
                classes |= self._follows(each).subject_classes
                if each.predicate == TYPE and isinstance(each.object, Iri):
                    classes.add(each.object.value)
            if each.object == node:
                classes |= self._follows(each).object_classes
        found = (
            self._ontology.keys[name] for name in sorted(classes) if name in self._ontology.keys
        )
        keys = list({(key.features, key.template): key for key in found}.values())
        if len(keys) > 1:
            owners = " and a ".join(self._ontology.short(key.owner) for key in keys)
            cause = f"{_shown(node)} is a {owners}, which have different keys"
            remedy = "Make them two nodes, or check the domains and ranges of its properties."
            raise InvalidInput(cause, remedy, line=self._nodes[node])
        return keys[0] if keys else None


def _keyed_values(node: Var, identity: KeyedNode, held: dict[Var, list[Attribute]]) -> KeyedValues:
    keys = attributes_of(identity)
    elsewhere = {value for other, values in held.items() if other != node for value in values}
    # One part of a key is lost with the other, unless another node keeps it.
    lost = [v for v in held[node] if v not in keys or (len(set(keys)) > 1 and v not in elsewhere)]
    return KeyedValues(_shown(node), keys, tuple(dict.fromkeys(lost)))


def _shown(term: PatternTerm) -> str:
    if isinstance(term, Var) and term.hidden:
        return term.name[1:] if term.name.startswith("._:") else "[]"
    return str(term)
