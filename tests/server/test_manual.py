"""docs/deployment.md and docs/http.md say what the server does."""

import re
import tomllib

import pytest

from bolster.settings import Settings
from bolster.workspace.folder import initialize
from tests import test_docs
from tests.interfaces.shop import client

PAGE = "docs/deployment.md"


@pytest.mark.slow
def test_the_commands(tmp_path):
    initialize(root := tmp_path / "project", example=True)
    test_docs.test_commands_print_what_is_shown(PAGE, root)


def test_the_settings():
    (sample,) = test_docs.blocks(PAGE, "toml")
    assert Settings.model_validate(tomllib.loads(sample)).server.prefix == "/team/bolster"


def test_every_metric_and_path_is_listed(server):
    names = re.findall(r"# TYPE bolster_(\w+)", client.get(server.url + "/metrics").text)
    assert names and [name for name in names if f"`{name}`" not in test_docs.read(PAGE)] == []
    listed = re.findall(r"`(/[^`]*)`", test_docs.read("docs/http.md"))
    for path in client.get(server.url + "/openapi.json").json()["paths"]:
        pattern = re.sub(r"\{\w+\}", r"\\w+", path)
        assert any(re.fullmatch(pattern, each) for each in listed), path
