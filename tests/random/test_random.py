import pytest

from tests.random.check import QUERIES_PER_WORLD, check_world


@pytest.mark.parametrize("seed", range(12))
def test_answers_equal_those_over_the_materialized_graph(seed, tmp_path):
    outcome = check_world(seed, tmp_path)
    assert outcome.differences == []
    assert outcome.answered > QUERIES_PER_WORLD / 4
