from contextlib import closing
from random import Random

import pyoxigraph as ox
import pytest

from bolster.workspace.project import Project
from tests.compare import by_value, canonical
from tests.random.check import QUERIES_PER_WORLD, check_world
from tests.random.oracles import Oracles
from tests.random.worlds import draw_world
from tests.w3c.manifests import as_solutions


@pytest.fixture(scope="module")
def oracles():
    with closing(Oracles()) as engines:
        yield engines


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 0)) for seed in range(12)]
)
def test_answers_equal_those_over_the_materialized_graph(seed, tmp_path, oracles):
    outcome = check_world(seed, tmp_path, oracles)
    assert outcome.differences == []
    assert outcome.counts["agree"] > QUERIES_PER_WORLD / 4


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("seed", range(1, 5))  # the world of seed 0 has no IRI
def test_describe_gives_a_nodes_triples_and_those_of_its_blank_nodes(seed, optimize, tmp_path):
    triples = draw_world(Random(seed), tmp_path).triples()
    project = Project(tmp_path, warn=lambda _: None)
    nodes = sorted({s for s, _, _ in triples if isinstance(s, ox.NamedNode)}, key=str)
    assert nodes
    for node in nodes[:3]:
        reached = {node}
        while (
            new := {o for s, _, o in triples if s in reached and isinstance(o, ox.BlankNode)}
            - reached
        ):
            reached |= new
        with project.answer(f"DESCRIBE {node}", "nt", optimize=optimize).body as body:
            actual = [quad.triple for quad in ox.parse(body.read(), ox.RdfFormat.N_TRIPLES)]
        expected = as_solutions(triple for triple in triples if triple[0] in reached)
        assert canonical(as_solutions(actual), by_value) == canonical(expected, by_value)
