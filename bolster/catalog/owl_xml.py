"""OWL/XML as triples. Only owlready2's parser is used: its loader would fetch and import."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyoxigraph as ox

from bolster.errors import InvalidInput
from bolster.vocabulary import OWL, RDF

_KEY_MEMBER = "http://bolster.invalid/key/"  # with a key's number, links a class to one member


def parse_owl_xml(path: str, text: str) -> tuple[list[ox.Triple], dict[str, str]]:
    try:
        triples = _triples(text.encode())
        root = ElementTree.fromstring(text)
        prefixes = root.findall(f"{{{OWL}}}Prefix")
        rest = Element(root.tag, root.attrib)
        rest.extend([*prefixes, *_passed_over(root)])
        triples += _with_keys(_triples(ElementTree.tostring(rest)))
    except Exception as error:  # its parser raises whatever it runs into
        cause = error.__cause__ or error
        detail = f"{cause} is missing" if isinstance(cause, KeyError) else cause
        line = re.search(r"line (\d+)", str(error))
        raise InvalidInput(
            f"Not valid OWL/XML: {detail}",
            "Correct it, or save the ontology as Turtle.",
            file=path,
            line=int(line[1]) if line else 1,
        ) from error
    return triples, {each.attrib["name"]: each.attrib["IRI"] for each in prefixes}


def _triples(document: bytes) -> list[ox.Triple]:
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

    owlxml_2_ntriples.parse(io.BytesIO(document), on_link, on_value)
    return found


def _passed_over(root: Element) -> Iterator[Element]:
    """The parser drops keys, and all but two of equivalent terms. These axioms restate them."""
    for number, axiom in enumerate(root):
        terms = [each for each in axiom if "IRI" in each.attrib or "abbreviatedIRI" in each.attrib]
        if axiom.tag == f"{{{OWL}}}HasKey" and terms and terms[0].tag == f"{{{OWL}}}Class":
            link = Element(f"{{{OWL}}}ObjectProperty", IRI=f"{_KEY_MEMBER}{number}")
            for member in terms[1:]:
                yield _element(f"{{{OWL}}}ObjectPropertyAssertion", link, terms[0], member)
        elif axiom.tag.startswith(f"{{{OWL}}}Equivalent"):
            yield from (_element(axiom.tag, *pair) for pair in pairwise(terms))


def _element(tag: str, *children: Element) -> Element:
    element = Element(tag)
    element.extend(children)
    return element


def _with_keys(triples: list[ox.Triple]) -> Iterator[ox.Triple]:
    keys = defaultdict(list)
    for triple in triples:
        if triple.predicate.value.startswith(_KEY_MEMBER):
            keys[triple.subject, triple.predicate].append(triple.object)
        else:
            yield triple
    for (subject, _), members in keys.items():
        link = OWL + "hasKey"
        for member in members:
            cell = ox.BlankNode()
            yield ox.Triple(subject, ox.NamedNode(link), cell)
            yield ox.Triple(cell, ox.NamedNode(RDF + "first"), member)
            subject, link = cell, RDF + "rest"
        yield ox.Triple(subject, ox.NamedNode(link), ox.NamedNode(RDF + "nil"))
