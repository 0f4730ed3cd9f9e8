"""docs/alerts.md is true."""

import tomllib

import pytest

from bolster.catalog.shipped import shipped_queries
from bolster.settings import Settings
from bolster.workspace.folder import initialize
from tests import test_docs


@pytest.mark.slow
def test_its_commands(tmp_path):
    initialize(tmp_path, example=True)
    test_docs.test_commands_print_what_is_shown("docs/alerts.md", tmp_path)


def test_its_webhooks_are_valid():
    (sample,) = test_docs.blocks("docs/alerts.md", "toml")
    assert list(Settings.model_validate(tomllib.loads(sample)).alerts.webhooks) == ["slack", "ops"]


def test_every_shipped_query_is_listed():
    assert all(
        f"\n| `{name}` |" in test_docs.read("docs/catalogue.md") for name in shipped_queries()
    )
