"""Comparing what is exported with what is expected."""

import io

import pyoxigraph as ox

import bolster
from tests.compare import by_value, canonical


def empty_project(root):
    (root / "wrappers").mkdir(parents=True)
    return bolster.open(root)


def exported(project, format="nt", **options):
    project.export(out := io.BytesIO(), format, **options)
    return out.getvalue().decode()


def bag(text, format="nq"):
    """Its quads, with repeats. A wrapper's own graph stands for a mapping's default graph."""
    quads = []
    for quad in ox.parse(text, ox.RdfFormat.from_extension(format)):
        terms = {"s": quad.subject, "p": quad.predicate, "o": quad.object}
        graph = quad.graph_name
        if isinstance(graph, ox.NamedNode) and not graph.value.startswith("urn:bolster:wrapper:"):
            terms["g"] = graph
        quads.append(terms)
    return quads


def same(found, expected):
    """`found` may hold a triple once for each wrapper that states it."""
    once = [list({tuple(q.items()): q for q in quads}.values()) for quads in (found, expected)]
    assert canonical(once[0], by_value) == canonical(once[1], by_value)
