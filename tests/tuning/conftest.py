import shutil

import pytest

from bolster.tuning.trials import Trials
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
    monkeypatch.setattr(
        Trials, "_time", lambda _, __, route, ___: seconds["tuned" if route else "untuned"]
    )
    return seconds
