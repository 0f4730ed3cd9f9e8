"""Parsing the files of ontology/."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from xml.parsers import expat

import pyoxigraph as ox

from bolster.catalog.owl_xml import parse_owl_xml
from bolster.errors import InvalidInput
from bolster.model.terms import local_name
from bolster.vocabulary import PREFIXES

Node = ox.NamedNode | ox.BlankNode | ox.Literal | ox.Triple


@dataclass(frozen=True)
class Axioms:
    """The triples of all the files, and the means to point at one in a message."""

    triples: list[ox.Triple]
    prefixes: dict[str, str]
    documents: Mapping[str, str]

    def error(self, about: str, cause: str, remedy: str) -> InvalidInput:
        """Points at the line that describes the term, or else at one that mentions it."""
        name = rf"[:/#\"';]{re.escape(local_name(about))}(?![\w-])"
        for pattern in (rf"(?m)^\S*{name}", name):
            for path, text in self.documents.items():
                if found := re.search(pattern, text):
                    line = text.count("\n", 0, found.start()) + 1
                    return InvalidInput(cause, remedy, file=path, line=line)
        return InvalidInput(cause, remedy, file=min(self.documents), line=1)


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
    root, namespaces = _xml_root(path, text) if is_xml else ("", {})
    if root.rpartition(":")[2] == "Ontology":
        return parse_owl_xml(path, text)
    parser = ox.parse(text, ox.RdfFormat.RDF_XML if is_xml else ox.RdfFormat.TURTLE)
    try:
        return [quad.triple for quad in parser], namespaces or parser.prefixes
    except SyntaxError as error:
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg).rstrip(".")
        remedy = f"Correct the {'RDF/XML' if is_xml else 'Turtle'} there, or just before it."
        line = error.lineno or _failing_line(text)
        raise InvalidInput(cause, remedy, file=path, line=line) from error


def _xml_root(path: str, text: str) -> tuple[str, dict[str, str]]:
    """Its name and prefixes. All is read, since the RDF parser passes a document cut off."""
    elements: list[tuple[str, dict[str, str]]] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda name, attributes: elements.append((name, attributes))
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = f"Not valid XML: {expat.ErrorString(error.code)}"
        remedy = "Correct it there, or just before it."
        raise InvalidInput(cause, remedy, file=path, line=error.lineno) from error
    name, attributes = elements[0]
    declared = {k[6:]: v for k, v in attributes.items() if k.partition(":")[0] == "xmlns"}
    # A default namespace that is OWL's or RDF's only serves the syntax.
    return name, {k: v for k, v in declared.items() if k or v not in PREFIXES.values()}


def _failing_line(text: str) -> int:
    """The RDF/XML parser gives no line, so this finds the shortest beginning that fails."""
    ends = [found.start() for found in re.finditer(r"(?<=>)[ \t]*$", text, re.MULTILINE)]

    def fails(end: int) -> bool:
        try:
            list(ox.parse(text[:end], ox.RdfFormat.RDF_XML))
        except SyntaxError:
            return True
        return False

    first = bisect_left(ends, True, key=fails)
    return text.count("\n", 0, ends[first] if first < len(ends) else None) + 1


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
