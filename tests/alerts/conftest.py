from contextlib import closing

import pytest

import bolster
from tests.alerts.common import Receiver, make_store


@pytest.fixture
def root(tmp_path):
    return make_store(tmp_path / "store")


@pytest.fixture
def project(root):
    """Checked once, with nothing found."""
    opened = bolster.open(root)
    assert opened.check() == []
    return opened


@pytest.fixture
def receiver():
    with closing(Receiver()) as made:
        yield made
