"""Work is counted in function calls, which do not depend on the machine."""

import sys
from functools import reduce

import pytest

from bolster.catalog.declare import declare
from bolster.optimizer import simplify
from bolster.rewriting import Index, count_conjunctive_queries, rewrite
from bolster.sparql import parse_query
from tests.support import PREFIXES

ONTOLOGY = """:T a owl:Class ; owl:hasKey (:id) . :id rdfs:range xsd:integer .
    :a rdfs:range xsd:string . :has a owl:ObjectProperty ."""
WRAPPER = "read: {path: x.csv}\nview: '?t a :T ; :id ?id ; :has [ :a ?a ]'"


def calls_to_rewrite(wrappers):
    documents = {f"wrappers/w{i}.yaml": WRAPPER for i in range(wrappers)}
    release = declare(1, {"ontology/o.ttl": PREFIXES + ONTOLOGY, **documents}, None)
    query = parse_query("SELECT * { ?t a :T ; :id ?id ; :has/:a ?a }", release.ontology.prefixes)
    index, calls = Index(release), []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        plan = simplify(rewrite(query, index))
    finally:
        sys.setprofile(None)
    assert count_conjunctive_queries(plan) == wrappers
    return len(calls)


def test_rewriting_grows_in_step_with_wrappers_of_one_shape():
    assert calls_to_rewrite(800) < 10.5 * calls_to_rewrite(80)


def nested(template, core, depth):
    return reduce(lambda inner, _: template % inner, range(depth), core)


SHAPES = {
    "optionals that bind one variable": lambda size: (
        "?s a :Tool "
        + "".join(f"OPTIONAL {{ ?s :{p} ?x }} " for p in ("price", "in", "added") * size)
    ),
    "values that may be unbound": lambda size: "VALUES ?x { UNDEF :a 1 } " * 3 * size,
    "optional paths": lambda size: (
        "?s a :Tool " + "".join(f"OPTIONAL {{ ?s :partOf+ ?x{i} }} " for i in range(2 * size))
    ),
    "nested paths": lambda size: f"?s :id 1 ; {nested('(%s/:partOf)+', ':partOf', 4 * size)} ?o",
    "nested aggregates in each graph": lambda size: (
        f"GRAPH ?g {{ {nested('{ SELECT (COUNT(*) AS ?n) { %s } }', '?s :km ?km', 2 * size)} }}"
    ),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_sql_grows_in_step_with_the_query(shop, shape):
    small, large = (shop.explain(f"SELECT * {{ {shape(size)} }}")["sql"] for size in (2, 4))
    assert len(large) < 3 * len(small)
