from contextlib import closing

import pytest

from tests.random.check import QUERIES_PER_WORLD, check_world
from tests.random.oracles import Oracles


@pytest.fixture(scope="module")
def oracles():
    with closing(Oracles()) as engines:
        yield engines


@pytest.mark.parametrize("seed", range(12))
def test_answers_equal_those_over_the_materialized_graph(seed, tmp_path, oracles):
    outcome = check_world(seed, tmp_path, oracles)
    assert outcome.differences == []
    assert outcome.counts["agree"] > QUERIES_PER_WORLD / 4
