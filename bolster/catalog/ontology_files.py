"""Parsing the files of ontology/."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pyoxigraph as ox

from bolster.errors import InvalidInput
from bolster.model.terms import local_name
from bolster.vocabulary import PREFIXES

SUFFIXES = (".ttl", ".nt", ".rdf", ".owl", ".owx", ".xml")
Node = ox.NamedNode | ox.BlankNode | ox.Literal | ox.Triple


@dataclass(frozen=True)
class Axioms:
    """The triples of all the files, and the means to point at one in a message."""

    triples: list[ox.Triple]
    prefixes: dict[str, str]
    documents: Mapping[str, str]

    def error(self, about: str, cause: str, remedy: str) -> InvalidInput:
        """Points at the line that describes the term, or else at one that mentions it."""
        name = rf"[:/#]{re.escape(local_name(about))}(?![\w-])"
        for pattern in (rf"(?m)^\S*{name}", name):
            for path, text in self.documents.items():
                if found := re.search(pattern, text):
                    line = text.count("\n", 0, found.start()) + 1
                    return InvalidInput(cause, remedy, file=path, line=line)
        return InvalidInput(cause, remedy, file="ontology/")


def parse_files(documents: Mapping[str, str]) -> Axioms:
    triples: dict[ox.Triple, None] = {}
    meanings: dict[str, set[str]] = defaultdict(set)
    for number, (path, text) in enumerate(documents.items()):
        found, prefixes = _parse(path, text)
        triples.update(dict.fromkeys(_relabelled(found, f"o{number}_")))
        for prefix, namespace in prefixes.items():
            meanings[prefix].add(namespace)
    # A prefix that two files give different meanings has none outside them.
    agreed = {prefix: min(each) for prefix, each in meanings.items() if len(each) == 1}
    return Axioms(list(triples), {**PREFIXES, **agreed}, documents)


def _parse(path: str, text: str) -> tuple[list[ox.Triple], dict[str, str]]:
    is_xml = re.match(r"\s*<(\?xml|!|[\w:]+\s+\S+=)", text)
    if (
        is_xml
        and re.search(r"<(\w+:)?Ontology\b[^>]*>", text)
        and not re.search(r"<\w*:?RDF\b", text)
    ):
        return _parse_owl_xml(path, text)
    parser = ox.parse(text, ox.RdfFormat.RDF_XML if is_xml else ox.RdfFormat.TURTLE)
    try:
        return [quad.triple for quad in parser], parser.prefixes
    except SyntaxError as error:
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg).rstrip(".")
        remedy = f"Correct the {'RDF/XML' if is_xml else 'Turtle'} there, or just before it."
        raise InvalidInput(cause, remedy, file=path, line=error.lineno) from error


def _parse_owl_xml(path: str, text: str) -> tuple[list[ox.Triple], dict[str, str]]:
    # Only owlready2's parser is used: its loader would fetch imports and import Python modules.
    from owlready2 import owlxml_2_ntriples

    found: list[ox.Triple] = []

    def node(name: str) -> ox.NamedNode | ox.BlankNode:
        return ox.BlankNode(name[2:]) if name.startswith("_:") else ox.NamedNode(name)

    def on_link(subject: str, predicate: str, target: str) -> None:
        found.append(ox.Triple(node(subject), ox.NamedNode(predicate), node(target)))

    def on_value(subject: str, predicate: str, value: object, tag: str) -> None:
        literal = ox.Literal(str(value))
        if tag.startswith("@"):
            literal = ox.Literal(str(value), language=tag[1:])
        elif tag and not tag.endswith("#PlainLiteral"):
            literal = ox.Literal(str(value), datatype=ox.NamedNode(tag))
        found.append(ox.Triple(node(subject), ox.NamedNode(predicate), literal))

    try:
        owlxml_2_ntriples.parse(io.BytesIO(text.encode()), on_link, on_value)
    except Exception as error:  # its parser raises whatever it runs into
        line = getattr(error.__cause__, "lineno", None)
        remedy = "Correct it, or save the ontology as Turtle."
        raise InvalidInput(
            f"Not valid OWL/XML: {error.__cause__ or error}", remedy, file=path, line=line
        ) from error
    return found, dict(re.findall(r'<Prefix\s+name="([^"]*)"\s+IRI="([^"]*)"', text))


def _relabelled(triples: Iterable[ox.Triple], prefix: str) -> Iterable[ox.Triple]:
    """Blank nodes numbered in order, so that the same files always give the same triples."""
    labels: dict[ox.BlankNode, ox.BlankNode] = {}

    def label(node: ox.BlankNode) -> ox.BlankNode:
        return labels.setdefault(node, ox.BlankNode(f"{prefix}{len(labels)}"))

    for triple in triples:
        subject, target = triple.subject, triple.object
        yield ox.Triple(
            label(subject) if isinstance(subject, ox.BlankNode) else subject,
            triple.predicate,
            label(target) if isinstance(target, ox.BlankNode) else target,
        )
