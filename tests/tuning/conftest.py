import shutil

import pytest

from bolster.tuning.trials import Spent, Trials
from tests.tuning.shop import make_shop


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    return make_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def root(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "shop")


@pytest.fixture
def stopwatch(monkeypatch):
    """Trials take the times that the test says, so that no busy machine decides an outcome."""
    seconds = {"tuned": 0.0001, "untuned": 0.02}

    def run(_, question, route, limit):
        return Spent(*[seconds["tuned" if route else "untuned"]] * 2)

    monkeypatch.setattr(Trials, "_run", run)
    return seconds
