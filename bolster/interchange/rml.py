"""Reading and checking a mapping in R2RML, RML, or the older vocabulary of RML."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, cast

import pyoxigraph as ox

from bolster.errors import InvalidInput, Unsupported, did_you_mean
from bolster.interchange.mapping import (
    Computed,
    Document,
    Link,
    Source,
    Statement,
    Term,
    TermType,
    Text,
)
from bolster.model.ontology import shorten
from bolster.model.terms import Iri, Literal, local_name
from bolster.vocabulary import TYPE

R2RML = "http://www.w3.org/ns/r2rml#"
_MAPPING = (R2RML, "http://w3id.org/rml/", "http://semweb.mmlab.be/ns/")
_ACCESS = ("http://www.w3.org/ns/csvw#", "http://www.w3.org/ns/dcat#")
_SAME_AS = {"logicalTable": "logicalSource", "column": "reference", "query": "sqlQuery"}
_KNOWN = """logicalSource source path root iterator referenceFormulation tableName sqlQuery
sqlVersion null encoding compression baseIRI subject subjectMap predicate predicateMap object
objectMap graph graphMap predicateObjectMap class constant reference template termType language
languageMap datatype datatypeMap inverseExpression parentTriplesMap joinCondition child childMap
parent parentMap""".split()
_ACCESS_KNOWN = "url dialect delimiter encoding null downloadURL mediaType".split()
_FEATURES = {
    "Functions": "functionValue functionExecution function functionMap input return returnMap",
    "Collections and containers": "gather gatherAs strategy allowEmptyListAndContainer",
    "Quoted triples": "quotedTriplesMap",
    "Logical targets": "logicalTarget target serialization",
    "Logical views": "viewOn field fieldName leftJoin innerJoin",
    "XML namespaces": "namespace namespacePrefix namespaceURL",
}
_FORMATS = {"CSV": "csv", "JSONPath": "json", "XPath": "xml"}
_IRIS = ("IRI", "URI", "UnsafeIRI")
_ALLOWED = {
    "subject": (*_IRIS, "BlankNode"),
    "object": (*_IRIS, "BlankNode", "Literal"),
    **dict.fromkeys(("predicate", "graph", "datatype"), _IRIS),
}
_LANGUAGE = r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*|[xXiI](-[A-Za-z0-9]{1,8})+"
_Node = Any  # a term of pyoxigraph


def read_mapping(text: str, suffix: str, location: str, base: str | None) -> Document:
    """`base` is for relative IRIs, where the mapping declares none."""
    syntax = ox.RdfFormat.RDF_XML if suffix in (".rdf", ".xml") else ox.RdfFormat.TURTLE
    parser = ox.parse(text, syntax, base_iri=base or location)
    try:
        triples = [quad.triple for quad in parser]
    except SyntaxError as error:
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg).rstrip(".")
        remedy = f"Give an R2RML or RML mapping in {syntax}."
        raise InvalidInput(cause, remedy, line=error.lineno) from error
    declared = None if parser.base_iri == location else parser.base_iri
    statements = tuple(dict.fromkeys(_Reader(triples, parser.prefixes, declared).statements()))
    if not statements:
        raise InvalidInput("It has no triples map that states anything", "Check the file.")
    return Document(statements, parser.prefixes)


def parse_template(text: str) -> Text:
    plain = r"(?:[^\\{}]|\\[\\{}])"
    if not re.fullmatch(rf"(?:{plain}|\{{{plain}+\}})*", text):
        remedy = "Close each hole, and put a backslash before any other brace or backslash."
        raise InvalidInput(f"'{text}' is not a valid template", remedy)
    pieces = [""]
    for token in re.findall(r"(?s)\\.|.", text):
        if token in ("{", "}"):
            pieces.append("")
        else:
            pieces[-1] += token[-1]
    return Text(tuple(pieces[::2]), tuple(pieces[1::2]))


def _key(predicate: str) -> str | None:
    """The one name of a term that the vocabularies share. None for an annotation."""
    if not predicate.startswith((*_MAPPING, *_ACCESS)):
        return None
    name = _SAME_AS.get(local_name(predicate), local_name(predicate))
    if name in (_KNOWN if predicate.startswith(_MAPPING) else _ACCESS_KNOWN):
        return name
    for feature, names in _FEATURES.items():
        if name in names.split():
            remedy = "Take that part out, and write it in a wrapper's `attributes` or `view`."
            raise Unsupported(f"{feature} (<{predicate}>) are not supported", remedy)
    raise Unsupported(f"<{predicate}> is not supported", did_you_mean(name, _KNOWN, "Remove it."))


def _constant(node: _Node) -> Iri | Literal:
    if isinstance(node, ox.NamedNode):
        return Iri(node.value)
    if not isinstance(node, ox.Literal):
        raise InvalidInput("a constant is a blank node", "Give an IRI or a literal.")
    return Literal(node.value, f"@{node.language}" if node.language else node.datatype.value)


class _Reader:
    def __init__(self, triples: list[ox.Triple], prefixes: dict[str, str], base: str | None):
        self._prefixes, self._base = prefixes, base
        self._values: dict[tuple[_Node, str], list[_Node]] = defaultdict(list)
        self._maps: dict[_Node, None] = {}
        for triple in dict.fromkeys(triples):
            key = _key(triple.predicate.value)
            if key is not None:
                self._values[triple.subject, key].append(triple.object)
            typed = triple.predicate.value == TYPE and str(triple.object).endswith("TriplesMap>")
            if typed or key in ("logicalSource", "subjectMap", "subject", "predicateObjectMap"):
                self._maps[triple.subject] = None

    def _all(self, node: _Node, key: str) -> list[_Node]:
        return self._values.get((node, key), [])

    def _one(self, node: _Node, key: str) -> _Node:
        found = self._all(node, key)
        if len(found) > 1:
            raise InvalidInput(f"{key} is given {len(found)} times", "Keep one.")
        return found[0] if found else None

    def _string(self, node: _Node, key: str) -> str | None:
        found = self._one(node, key)
        return None if found is None else str(found.value)

    def statements(self) -> Iterator[Statement]:
        for number, node in enumerate(self._maps, 1):
            named = isinstance(node, ox.NamedNode)
            origin = shorten(node.value, self._prefixes) if named else f"number {number}"
            try:
                yield from self._statements_of(node, origin)
            except InvalidInput as error:
                error.cause = f"In the triples map {origin}, {error.cause}"
                raise

    def _statements_of(self, node: _Node, origin: str) -> Iterator[Statement]:
        source, subject, base = self._source(node), self._subject(node), self._base_of(node)
        subject_map = self._one(node, "subjectMap")
        shared = self._terms(subject_map, "graph", base)
        for name, graph in product(self._all(subject_map, "class"), _graphs(shared)):
            kind = _checked(_constant(name), "predicate", "class")
            yield Statement(origin, source, subject, Iri(TYPE), kind, graph)
        for pair in self._all(node, "predicateObjectMap"):
            predicates = self._terms(pair, "predicate", base)
            objects = [
                *map(_constant, self._all(pair, "object")),
                *(self._object(each, source, base) for each in self._all(pair, "objectMap")),
            ]
            if not predicates or not objects:
                cause = f"a predicateObjectMap has no {'object' if predicates else 'predicate'}"
                raise InvalidInput(cause, "Add one.")
            graphs = _graphs(shared + self._terms(pair, "graph", base))
            for predicate, target, graph in product(predicates, objects, graphs):
                yield Statement(origin, source, subject, predicate, target, graph)

    def _base_of(self, node: _Node) -> str | None:
        return self._string(node, "baseIRI") or self._base

    def _subject(self, node: _Node) -> Term:
        found = self._terms(node, "subject", self._base_of(node))
        if len(found) != 1:
            raise InvalidInput(f"there are {len(found)} subject maps", "Give exactly one.")
        return found[0]

    def _source(self, triples_map: _Node) -> Source:
        node = self._one(triples_map, "logicalSource")
        if node is None:
            raise InvalidInput("there is no logical table or source", "Add one.")
        formulation = local_name(self._string(node, "referenceFormulation") or "")
        iterator = self._string(node, "iterator")
        table = iterator if formulation == "SQL2008Table" else self._string(node, "tableName")
        query = iterator if formulation == "SQL2008Query" else self._string(node, "sqlQuery")
        if query or table:
            return Source(query=query.strip().rstrip("; \t\r\n")) if query else Source(table=table)
        if formulation and formulation not in _FORMATS:
            cause = f"the reference formulation {formulation} is not supported"
            raise Unsupported(cause, f"Use SQL, or one of: {', '.join(_FORMATS)}.")
        access = self._one(node, "source")
        named = (self._string(access, key) for key in ("path", "url", "downloadURL"))
        path = access.value if isinstance(access, ox.Literal) else next(filter(None, named), None)
        if not path:
            raise InvalidInput("the source names no file, table or query", "Add one.")
        options: dict[str, str | tuple[str, ...]] = {}
        for holder in (node, access, self._one(access, "dialect")):
            if delimiter := self._string(holder, "delimiter"):
                options["delimiter"] = delimiter
            if encoding := self._string(holder, "encoding"):
                options["encoding"] = local_name(encoding).lower()
            if nulls := tuple(each.value for each in self._all(holder, "null") if each.value):
                options["null_values"] = nulls
        format = _FORMATS.get(formulation)
        iterator = None if format == "csv" else iterator
        is_current = str(self._string(node, "referenceFormulation")).startswith(_MAPPING[1])
        spread = format != "json" or not is_current
        return Source(path, None, None, format, iterator, tuple(options.items()), spread)

    def _object(self, node: _Node, source: Source, base: str | None) -> Term | Link:
        parent = self._one(node, "parentTriplesMap")
        if parent is None:
            return self._term(node, "object", base)
        if parent not in self._maps:
            raise InvalidInput(f"the parent {parent} is no triples map", "Check its name.")
        conditions = tuple(
            (self._operand(each, "child"), self._operand(each, "parent"))
            for each in self._all(node, "joinCondition")
        )
        if conditions:
            return Link(self._source(parent), self._subject(parent), conditions)
        if self._source(parent) != source:
            raise InvalidInput(f"the parent {parent} has another source", "Add a joinCondition.")
        return self._subject(parent)

    def _operand(self, condition: _Node, side: str) -> Text:
        reference = self._string(condition, side)
        if reference is not None:
            return Text(("", ""), (reference,))
        text = self._text(self._one(condition, f"{side}Map"))
        if text is None:
            raise InvalidInput(f"a joinCondition has no {side}", "Add it.")
        return text

    def _text(self, node: _Node) -> Text | None:
        given = {key: self._string(node, key) for key in ("constant", "reference", "template")}
        match [(key, value) for key, value in given.items() if value is not None]:
            case []:
                return None
            case [("constant", str(value))]:
                return Text((value,))
            case [("reference", str(value))]:
                return Text(("", ""), (value,))
            case [("template", str(value))]:
                return parse_template(value)
        cause = "a term map has more than one of a constant, a reference and a template"
        raise InvalidInput(cause, "Keep one.")

    def _terms(self, node: _Node, place: str, base: str | None) -> list[Term]:
        return [
            *(_checked(_constant(each), place) for each in self._all(node, place)),
            *(self._term(each, place, base) for each in self._all(node, f"{place}Map")),
        ]

    def _term(self, node: _Node, place: str, base: str | None) -> Term:
        text, written = self._text(node), self._string(node, "termType")
        language, datatypes = self._language(node), self._terms(node, "datatype", base)
        if len(datatypes) + bool(language) > 1:
            raise InvalidInput("a term map has two of a language and a datatype", "Keep one.")
        datatype, tagged = next(iter(datatypes), None), bool(language or datatypes)
        constant, is_template = self._one(node, "constant"), bool(self._all(node, "template"))
        if constant is not None:
            literal = isinstance(constant, ox.Literal)
        else:
            literal = place == "object" and (tagged or not is_template)
        kind = local_name(written) if written else "Literal" if literal else "IRI"
        if kind not in _ALLOWED[place] or (tagged and kind != "Literal"):
            remedy = f"Use one of: {'Literal' if tagged else ', '.join(_ALLOWED[place])}."
            raise InvalidInput(f"a {place} map has the term type {kind}", remedy)
        if constant is not None and not tagged:
            if kind in _IRIS and literal:
                return Computed("IRI", text, base=base)
            if kind == "BlankNode" or (kind == "Literal" and not literal):
                cause = f"the constant {constant} has the term type {kind}"
                raise InvalidInput(cause, "Remove the term type.")
            return _constant(constant)
        if text is None and kind != "BlankNode":
            raise InvalidInput(f"a {place} map has no constant, reference or template", "Add one.")
        owner = "" if text else str(node)
        return Computed(cast(TermType, kind), text, is_template, base, language, datatype, owner)

    def _language(self, node: _Node) -> Text | None:
        tag = self._string(node, "language")
        text = self._text(self._one(node, "languageMap")) if tag is None else Text((tag,))
        if text and not text.references and not re.fullmatch(_LANGUAGE, text.parts[0]):
            raise InvalidInput(f"'{text.parts[0]}' is not a language tag", "Write one like en-GB.")
        return text


def _checked(constant: Iri | Literal, place: str, shown: str = "") -> Iri | Literal:
    if isinstance(constant, Literal) and "Literal" not in _ALLOWED[place]:
        raise InvalidInput(f"the {shown or place} {constant} is a literal", "Give an IRI.")
    return constant


def _graphs(terms: list[Term]) -> list[Term | None]:
    """None stands for the default graph."""
    default = [Iri(namespace + "defaultGraph") for namespace in _MAPPING]
    return [None if each in default else each for each in terms] or [None]
