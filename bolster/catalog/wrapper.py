"""Reading a file of wrappers/."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from zoneinfo import available_timezones

import yaml

from bolster.catalog.documents import Keys, YamlDocument, validated
from bolster.catalog.view import read_view
from bolster.errors import InvalidInput, Unsupported, did_you_mean
from bolster.model.datatypes import ZONE
from bolster.model.declaration import QUAD_FORMATS, RDF_FORMATS, Declaration, Read
from bolster.model.entailment import saturate
from bolster.model.ontology import Ontology
from bolster.model.terms import Iri, is_absolute
from bolster.model.views import Attribute, attributes_of, quads
from bolster.model.wrapper import Formula, Wrapper, wrapper_iri
from bolster.vocabulary import ONTOLOGY_GRAPH

_FORMATS_BY_SUFFIX = {
    **{name: name for name in ("csv", "tsv", "json", "jsonl", "parquet", *RDF_FORMATS)},
    "txt": "csv",
    "tab": "tsv",
    "ndjson": "jsonl",
    "pq": "parquet",
    "owl": "rdf",
}
_NOT_YET: tuple[Keys, ...] = (
    *((key,) for key in ("unnest", "joins", "dedupe", "nodes", "literals")),
    *(("read", key) for key in ("url", "database", "stream", "sheet", "records")),
)


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,119}", name):
        remedy = "Use letters, digits, '_', '-' and '.', and at most 120 of them."
        raise InvalidInput(f"'{name}' cannot name a wrapper", remedy)


def read_wrapper(path: str, text: str, ontology: Ontology) -> Wrapper:
    name = PurePosixPath(path).stem
    document = YamlDocument.parse(text, path)

    @contextmanager
    def at(*keys: str) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            error.file, error.line = path, _line_within(document, keys, error.line)
            raise

    with at():
        check_name(name)
    for keys in (each for each in _NOT_YET if each in document.lines):
        with at(*keys):
            raise Unsupported(f"'{'.'.join(keys)}' is not supported yet", "Remove it.")
    declaration = validated(Declaration, document.data, path, document.line)
    with at("read"):
        format = _format(declaration.read)
    for column, rules in declaration.columns.items():
        with at("columns", column, "timezone"):
            _check_timezone(rules.timezone)
    with at("graph"):
        graph = _graph(declaration.graph, name, ontology)
    wrapper = Wrapper(name, path, text, declaration, document.lines, format, graph.value, (), ())

    if format in RDF_FORMATS:
        for key in sorted(
            {"view", "attributes", "columns", "where"} & declaration.model_fields_set
        ):
            with at(key):
                raise InvalidInput(f"A wrapper over RDF files has no '{key}'", "Remove it.")
        stated = (quads(name, None if format in QUAD_FORMATS else graph),)
        return replace(wrapper, stated=stated, atoms=saturate(stated, ontology))

    with at("view"):
        if declaration.view is None:
            raise InvalidInput("'view' is missing", "Add the triples that each row states.")
        view = read_view(declaration.view, name, graph, ontology)
    formulas = {}
    for attribute, expression in declaration.attributes.items():
        with at("attributes", attribute):
            formulas[attribute] = _formula(expression)
    with at("where"):
        where = None if declaration.where is None else _formula(declaration.where)
    used: list[Attribute] = [a for atom in view.atoms for a in attributes_of(atom.object)]
    return replace(
        wrapper,
        stated=view.atoms,
        atoms=saturate(view.atoms, ontology),
        attributes={a: formulas.get(a.name) or Formula.of_column(a.name) for a in used},
        where=where,
        keyed=view.keyed,
    )


def _line_within(document: YamlDocument, keys: Keys, line: int | None) -> int:
    """The file's line for a line of one of its values."""
    node = document.nodes.get(keys)
    is_block = isinstance(node, yaml.ScalarNode) and node.style == "|"
    return document.line(keys) + (line if line and is_block else 0)


@lru_cache(maxsize=4096)
def _formula(text: str) -> Formula:
    if name := re.fullmatch(
        r'\s*(?:"([^"]+)"|(?!(?i:true|false|null|current_\w+)\b)([A-Za-z_]\w*))\s*', text
    ):
        return Formula.of_column(name[1] or name[2])
    from bolster.sql.formulas import parse_formula  # sqlglot is slow to import

    return parse_formula(text)


def _format(read: Read) -> str:
    try:
        if not codecs.lookup(read.encoding)._is_text_encoding:
            raise LookupError
    except (LookupError, ValueError) as error:
        remedy = "Name one such as utf-8, utf-16 or windows-1252."
        raise InvalidInput(f"'{read.encoding}' is not a known encoding", remedy) from error
    if read.delimiter is not None and not re.fullmatch(r'[^"\r\n\0]|\\t', read.delimiter):
        raise InvalidInput(f"'{read.delimiter}' cannot be a delimiter", "Give one character.")
    if "\0" in read.path:
        raise InvalidInput("'path' holds a null character", "Remove it.")
    format = read.format or _FORMATS_BY_SUFFIX.get(PurePosixPath(read.path).suffix[1:].lower())
    if format is None:
        remedy = (
            f"Set read.format to one of: {', '.join(dict.fromkeys(_FORMATS_BY_SUFFIX.values()))}."
        )
        raise InvalidInput(f"The format of '{read.path}' is not known", remedy)
    return format


def _check_timezone(name: str | None) -> None:
    if (
        name
        and not re.fullmatch(ZONE + "|UTC", name)
        and name not in (known := available_timezones())
    ):
        remedy = did_you_mean(name, known, "Name one such as UTC, +02:00 or Europe/Madrid.")
        raise InvalidInput(f"'{name}' is not a time zone", remedy)


def _graph(written: str | None, name: str, ontology: Ontology) -> Iri:
    if written is None:
        return Iri(wrapper_iri(name))
    prefix, _, local = written.partition(":")
    iri = ontology.prefixes[prefix] + local if prefix in ontology.prefixes else written.strip("<>")
    if not is_absolute(iri) or iri == ONTOLOGY_GRAPH:
        raise InvalidInput(f"'{written}' cannot name a graph", "Give an absolute IRI of your own.")
    return Iri(iri)
