from contextlib import closing

import pytest

from tests.materializations.check import check_sales, check_world
from tests.random.oracles import Oracles


def seeds(count):
    return [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, count))]


@pytest.fixture(scope="module")
def oracles():
    with closing(Oracles()) as engines:
        yield engines


@pytest.mark.parametrize("seed", seeds(3))
def test_every_candidate_of_a_recurring_query_gives_the_graphs_answer(seed, tmp_path):
    outcome = check_sales(seed, tmp_path, queries=3 if seed else 1)
    assert outcome.differences == []
    assert outcome.counts["used"] > 3 * outcome.counts["not used"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_every_candidate_of_a_random_query_gives_the_graphs_answer(seed, tmp_path, oracles):
    outcome = check_world(seed, tmp_path, 8, oracles)
    assert outcome.differences == []
    assert outcome.counts["used"] > 3 * outcome.counts["not used"]
