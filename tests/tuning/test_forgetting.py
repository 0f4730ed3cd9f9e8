"""What goes when its wrapper or its room does."""

import pytest

from tests.tuning.shop import BY_TOWN, ask
from tests.tuning.test_cycle import opened

pytestmark = pytest.mark.usefixtures("stopwatch")


@pytest.fixture
def project(root):
    project = opened(root)
    ask(project, BY_TOWN)
    assert project.tune()["materializations"]
    return project


def test_a_deleted_wrappers_values_leave_the_state(project, root):
    def holding():
        files = (path for path in (root / ".bolster").glob("*.json*"))
        return [path.name for path in files if b"town 7" in path.read_bytes()]

    assert holding() == ["statistics.json"]
    (root / "wrappers/shops.yaml").unlink()
    assert project.materializations() == []
    assert holding() == []


def test_a_result_that_outgrows_the_budget_is_dropped_for_that(project, root):
    (decision,) = opened(root, 'budget = "10 B"').tune()["decisions"]
    assert (decision["action"], decision["reason"]) == ("drop", "It is larger than tuning.budget.")
