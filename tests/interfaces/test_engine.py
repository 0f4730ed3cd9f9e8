"""The engine's settings, and what it may reach."""

import pytest

import bolster
from bolster import settings
from bolster.engines.duck import Engine
from tests.interfaces.shop import ENDLESS, HUGE, NAMES
from tests.support import write

ROWS = "SELECT ?a ?b ?c " + HUGE


def configured(root, text):
    return bolster.open(write(root, {"bolster.toml": text}))


@pytest.mark.parametrize(
    ("query", "format", "catalog"),
    [
        (ENDLESS, "json", False),
        (ROWS, "csv", False),
        (ROWS, "arrow", False),
        (f"ASK {{ {{ {ENDLESS} }} FILTER(?n < 0) }}", "json", False),
        (ENDLESS, "json", True),
    ],
    ids=["sum", "streamed text", "streamed table", "ask", "catalogue"],
)
def test_timeout(shop, query, format, catalog):
    project = configured(shop, "[engine]\ntimeout = 0.2")
    with pytest.raises(bolster.EngineError, match=r"more than 0.2 seconds.*engine.timeout"):
        project.answer(query, format, catalog=catalog)


def test_memory_limit(shop):
    project = configured(shop, '[engine]\nmemory_limit = "100MB"\nthreads = 1')
    with pytest.raises(bolster.EngineError, match=r"Out of memory.*engine.memory_limit"):
        project.query("SELECT (GROUP_CONCAT(STR(?a + ?b + ?c)) AS ?all) " + HUGE)
    assert len(project.query(NAMES)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[engine]\ntimeuot = 1", r"line 2.*Did you mean 'timeout'"),
        ("[engine]\ntimeout = inf", "line 2"),
        ('[engine]\n\nmemory_limit = "1.2.3GB"', "line 3"),
        ("[sever]", "Did you mean 'server'"),
        ("server = 1", "has no keys"),
        ("[server", "Not valid TOML"),
    ],
)
def test_bad_settings(shop, text, message):
    with pytest.raises(bolster.InvalidInput, match=f"bolster.toml.*{message}"):
        configured(shop, text)


@pytest.mark.parametrize(
    "statement",
    [
        "FROM read_text('{root}/state/token')",
        "FROM read_text('{root}/state/staged/../token')",
        "FROM read_text('{root}/data-twin/a.txt')",
        "COPY (SELECT 1) TO '{root}/out.csv'",
        "ATTACH '{root}/other.db'",
        "FROM read_csv('{url}a.csv')",
        "SET enable_external_access = true",
    ],
)
def test_the_engine_reaches_only_its_folders(tmp_path, listener, statement):
    write(
        tmp_path,
        {"state/token": "secret", "state/staged/a": "", "data/a.txt": "a", "data-twin/a.txt": "b"},
    )
    with Engine(tmp_path / "state", settings.Engine()).session([tmp_path / "data"]) as session:
        assert session.row(f"SELECT content FROM read_text('{tmp_path}/data/a.txt')") == ("a",)
        with pytest.raises(bolster.EngineError, match=r"disabled|locked|extension"):
            session.rows(statement.format(root=tmp_path, url=listener.url))
    assert not listener.was_called()
