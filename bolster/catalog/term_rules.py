"""A wrapper's `nodes`, `literals` and `graph`: terms other than the ontology's default."""

import re

from bolster.errors import InvalidInput, did_you_mean
from bolster.model.datatypes import IRI_TEXT, LANGUAGE_TEXT
from bolster.model.declaration import Declaration, LiteralRule, NodeRule
from bolster.model.ontology import Ontology, expanded
from bolster.model.templates import ANY_TEXT, Template
from bolster.model.terms import LANGUAGE, is_absolute
from bolster.model.views import Attribute, KeyedNode, Tagged
from bolster.vocabulary import LANG_STRING, ONTOLOGY_GRAPH, RDFS, STRING, XSD

_TYPED_FORMATS = ("parquet", "database")


def named_node(
    rule: NodeRule, declaration: Declaration, format: str, ontology: Ontology
) -> KeyedNode:
    given = [each for each in (rule.template, rule.iri, rule.blank) if each is not None]
    if len(given) != 1:
        raise InvalidInput("A node has one of `template`, `iri` and `blank`", "Give just one.")
    if rule.iri is not None:
        return KeyedNode(ANY_TEXT, (Attribute(rule.iri, IRI_TEXT),))
    text = given[0] if rule.blank is not None else expanded(given[0], ontology.prefixes)
    pieces = re.split(r"\{([^{}]+)\}", text)
    parts, holes = tuple(pieces[::2]), pieces[1::2]
    if not holes:
        remedy = "Put a column's name in braces, or write a constant in the view itself."
        raise InvalidInput(f"The template '{text}' has no hole", remedy)
    if rule.blank is None and not (is_absolute(parts[0]) and is_absolute("x".join(parts))):
        remedy = (
            "Start it like http://example.org/, with no spaces. For whole IRIs use {iri: column}."
        )
        raise InvalidInput(f"The template '{text}' does not give absolute IRIs", remedy)

    def hole(name: str) -> Attribute:
        # Text goes into a name as it was written, and is never taken for a number.
        declared = name in declaration.columns and declaration.columns[name].type
        typed = declared or name in declaration.attributes or format in _TYPED_FORMATS
        return Attribute(name, None if typed else STRING)

    is_blank = rule.blank is not None
    return KeyedNode(Template(parts, raw=is_blank), tuple(map(hole, holes)), is_blank)


def named_literal(name: str, rule: LiteralRule, ontology: Ontology) -> Attribute | Tagged:
    if len(rule.model_fields_set) != 1 or not any(rule.model_dump().values()):
        cause = "A literal has one of `language`, `language_from`, `datatype` and `datatype_from`"
        raise InvalidInput(cause, "Give just one.")
    if rule.language_from:
        return Tagged(Attribute(name, STRING), Attribute(rule.language_from, LANGUAGE_TEXT))
    if rule.datatype_from:
        return Tagged(Attribute(name, STRING), Attribute(rule.datatype_from, IRI_TEXT))
    if rule.language:
        if not re.fullmatch(LANGUAGE, rule.language):
            raise InvalidInput(f"'{rule.language}' is not a language tag", "Write one like en-GB.")
        return Attribute(name, "@" + rule.language.lower())
    datatype = expanded(str(rule.datatype), ontology.prefixes)
    if datatype == RDFS + "Literal":  # the column's own type, whatever the feature's range
        return Attribute(name, None)
    if not is_absolute(datatype) or datatype == LANG_STRING:
        remedy = did_you_mean(f"xsd:{datatype}", ("xsd:string", "xsd:integer", "xsd:date"))
        raise InvalidInput(
            f"'{rule.datatype}' is not a datatype", remedy or f"Give an IRI, as in {XSD}."
        )
    return Attribute(name, datatype)


def graph_name(written: str, ontology: Ontology) -> str:
    iri = expanded(written, ontology.prefixes)
    if not is_absolute(iri) or iri == ONTOLOGY_GRAPH:
        remedy = "Give an absolute IRI of your own, or a variable that `nodes` names."
        raise InvalidInput(f"'{written}' cannot name a graph", remedy)
    return iri
