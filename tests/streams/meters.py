"""A project with one stream of readings."""

import json
import warnings

import bolster
from tests.support import make_project, rows, write

ONTOLOGY = """
    :Meter a owl:Class ; owl:hasKey (:name) .
    :Reading a owl:Class .
    :name a owl:DatatypeProperty ; rdfs:range xsd:string .
    :note a owl:DatatypeProperty ; rdfs:range xsd:string .
    :temp a owl:DatatypeProperty ; rdfs:range xsd:decimal .
    :at a owl:DatatypeProperty ; rdfs:range xsd:dateTime .
    :any a owl:DatatypeProperty .
    :of a owl:ObjectProperty .
"""
VIEW = "?r a :Reading ; :of ?m ; :temp ?temp ; :at ?at . ?m a :Meter ; :name ?meter ."
TEMPS = "SELECT ?t { ?r :temp ?t ; :at ?at } ORDER BY ?at"


def wrapper(more="", view=VIEW, read=""):
    return f"read: {{stream: push, time: at{read}}}\n{more}\nview: '{view}'\n"


def meters(root, text=None, settings="", files=None):
    make_project(root, ONTOLOGY, {"readings.yaml": text or wrapper(), **(files or {})})
    write(root, {"bolster.toml": f"[tuning]\nenabled = false\n[streams]\n{settings}"})
    return bolster.open(root)


def reading(i, name="temp", **more):
    at = f"2024-01-01T{i // 3600:02}:{i // 60 % 60:02}:{i % 60:02}Z"
    return {"meter": f"m{i % 3}", name: i, "at": at, **more}


def lines(numbers, name="temp", **more):
    return "".join(json.dumps(reading(i, name, **more)) + "\n" for i in numbers).encode()


def column(project, query=TEMPS, **options):
    return [row[0] for row in rows(project.query(query, **options))]


def left_out(project, query=TEMPS, **options):
    """The answer, and what it says that it lacks."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = column(project, query, **options)
    return found, " ".join(str(each.message) for each in caught)


def consumed(project, start=0, **options):
    """The offsets that a rule is given from `start` on, and why it then waits."""
    workspace, offsets = project._workspace, []
    release, streams = workspace.current()[0].release, workspace.sources.streams
    while True:
        with streams.read(release, "readings", start, **options) as batch:
            for each in (each for each in batch.prepared.values() if each.table):
                with workspace.engine.session(each.folders) as session:
                    batch.register(session)
                    offsets += (n for (n,) in session.rows(f"SELECT _row FROM {each.table.sql}"))
            if batch.stop == start:
                return sorted(offsets), batch.waiting
            start = batch.stop
