"""A project over one table."""

from bolster.workspace.project import Project
from tests.support import make_project

ONTOLOGY = """
:Thing a owl:Class ; owl:hasKey (:id) .
:id a owl:DatatypeProperty .
:v a owl:DatatypeProperty .
:n a owl:DatatypeProperty ; rdfs:range xsd:integer .
:other a owl:DatatypeProperty .
:of a owl:ObjectProperty .
"""
VALUES = "SELECT ?v { ?t :v ?v } ORDER BY ?v"
FILE = {"f.yaml": "read: {path: f.csv}\nview: '[] :other ?x .'", "f.csv": "x\n1\n"}


def wrapper(source="table: t", view=":v ?v", location="${DB}", more=""):
    read = f"read:\n  database: {location}\n  {source}\n"
    return read + f"view: '?t a :Thing ; :id ?id ; {view} .'\n{more}"


def opened(root, text=None, **files):
    files = {f"{name}.yaml": each for name, each in files.items()}
    return Project(make_project(root, ONTOLOGY, {"t.yaml": text or wrapper(), **files, **FILE}))


def table(database, type, *values):
    listed = ", ".join(f"({i}, {value})" for i, value in enumerate(values))
    database.run(
        f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {type}); INSERT INTO t VALUES {listed}"
    )
