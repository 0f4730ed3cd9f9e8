"""Reading the W3C manifests, and their expected results."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyoxigraph as ox

from tests.support import shared

SUITE = "suites/w3c-sparql"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "rdf": RDF,
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "mf": "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#",
    "qt": "http://www.w3.org/2001/sw/DataAccess/tests/test-query#",
    "rs": "http://www.w3.org/2001/sw/DataAccess/tests/result-set#",
    "sd": "http://www.w3.org/ns/sparql-service-description#",
    "ht": "http://www.w3.org/2011/http#",
    "cnt": "http://www.w3.org/2011/content#",
    "ut": "http://www.w3.org/2009/sparql/tests/test-update#",
}
RESULT_SET = ox.NamedNode(NAMESPACES["rs"] + "ResultSet")


class Document:
    """An RDF file, with its literals as they were written."""

    def __init__(self, path):
        self.triples = [quad.triple for quad in ox.parse(path=path, base_iri=path.as_uri())]
        self._objects = {}
        for subject, predicate, value in self.triples:
            self._objects.setdefault((subject, predicate.value), []).append(value)

    def all(self, subject, name):
        prefix, local = name.split(":")
        return self._objects.get((subject, NAMESPACES[prefix] + local), [])

    def one(self, subject, name):
        return next(iter(self.all(subject, name)), None)

    def items(self, head):
        while head is not None and head.value != RDF + "nil":
            yield self.one(head, "rdf:first")
            head = self.one(head, "rdf:rest")

    def having(self, name):
        return [s for s in dict.fromkeys(t.subject for t in self.triples) if self.all(s, name)]


@dataclass
class Case:
    id: str
    type: str
    document: Document
    node: object

    @property
    def action(self):
        return self.document.one(self.node, "mf:action")

    @property
    def query(self):
        path = path_of(self.document.one(self.action, "qt:query") or self.action)
        return f"BASE <{path.as_uri()}> " + path.read_bytes().decode()

    def files(self, name):
        return [path_of(each) for each in self.document.all(self.action, name)]

    @property
    def result(self):
        return path_of(self.document.one(self.node, "mf:result"))


def path_of(iri):
    return Path(unquote(urlsplit(iri.value).path))


@cache
def cases(manifest):
    """The entries of a manifest, and of those that it includes."""
    path = manifest if isinstance(manifest, Path) else shared(f"{SUITE}/{manifest}")
    if path is None:
        return []
    document, found = Document(path), []
    for root in document.having("mf:include"):
        for included in document.items(document.one(root, "mf:include")):
            found += cases(path_of(included))
    for root in document.having("mf:entries"):
        for node in document.items(document.one(root, "mf:entries")):
            name = f"{path.parent.parent.name}/{path.parent.name}/{node.value.split('#')[-1]}"
            kind = document.one(node, "rdf:type").value.split("#")[-1]
            found.append(Case(name, kind, document, node))
    return found


def read_solutions(data, format):
    """A boolean, or a list of solutions, each a dict of terms."""
    if format == ox.QueryResultsFormat.JSON and "boolean" in (parsed := json.loads(data)):
        return parsed["boolean"]
    results = ox.parse_query_results(data, format)
    if isinstance(results, ox.QueryBoolean):
        return bool(results)
    names = [variable.value for variable in results.variables]
    return [{name: row[name] for name in names if row[name] is not None} for row in results]


def as_solutions(triples):
    return [dict(zip("spo", triple, strict=True)) for triple in set(triples)]


def expected_result(path):
    """A graph comes as solutions for s, p and o."""
    if format := ox.QueryResultsFormat.from_extension(path.suffix[1:]):
        return read_solutions(path.read_bytes(), format)
    document = Document(path)
    for root in document.having("rs:boolean"):
        return document.one(root, "rs:boolean").value == "true"
    for root in (t.subject for t in document.triples if t.object == RESULT_SET):
        solutions = document.all(root, "rs:solution")
        if solutions and document.one(solutions[0], "rs:index"):
            solutions = sorted(solutions, key=lambda s: int(document.one(s, "rs:index").value))
        return [
            {
                document.one(binding, "rs:variable").value: document.one(binding, "rs:value")
                for binding in document.all(solution, "rs:binding")
            }
            for solution in solutions
        ]
    return as_solutions(document.triples)
