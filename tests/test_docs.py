"""The manual is true: its examples run, its tables match the code, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest
from typer.main import get_command

from bolster.cli.verbs import app
from bolster.results.formats import FORMATS, TERMS
from bolster.settings import Settings
from bolster.workspace.folder import initialize
from tests.support import REPOSITORY, serving

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
DEFAULT_URL = "http://127.0.0.1:7878"


def read(page):
    return (REPOSITORY / page).read_text()


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", read(page))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", read(page))


@pytest.fixture
def example(tmp_path):
    initialize(tmp_path, example=True)
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md", "docs/http.md", "docs/catalogue.md"])
def test_commands_print_what_is_shown(page, example):
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")))
    assert steps
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": example, "env": os.environ | {"PATH": path, "no_proxy": "*"}, "text": True}
    needs_server = any(DEFAULT_URL in line for line, _ in steps)
    with serving(example) if needs_server else nullcontext() as server:
        for line, shown in steps:
            command = line.replace(DEFAULT_URL, server.url) if server else line
            assert subprocess.check_output(command, shell=True, **options) == shown, line


def test_python_snippets(example):
    script = "\n".join(blocks("docs/python.md", "python"))
    assert "assert" in script
    subprocess.run([sys.executable, "-c", script], cwd=example, check=True)


def test_the_readmes_make_targets_exist():
    targets = re.findall(r"(?m)^make (\w+)", "".join(blocks("README.md", "sh")))
    assert targets == ["run", "test"]
    assert all(f"\n{target}:" in read("Makefile") for target in targets)


def test_the_table_of_settings():
    listed = re.findall(r"(?m)^\| `(\w+\.\w+)` \| (?:`(.*?)`|none) \|", read("docs/settings.md"))
    assert {key: json.loads(default or "null") for key, default in listed} == {
        f"{section}.{key}": default
        for section, keys in Settings().model_dump(mode="json").items()
        for key, default in keys.items()
    }
    (sample,) = blocks("docs/settings.md", "toml")
    assert Settings.model_validate(tomllib.loads(sample)).engine.timeout == 30


def test_the_table_of_verbs():
    rows = re.findall(r"(?m)^\| `([a-z]+)[ \[A-Z\]]*` \|.*\| (`--.*) \|$", read("docs/cli.md"))
    assert {verb: set(re.findall(r"--[\w-]+", options)) for verb, options in rows} == {
        verb: {
            (each.secondary_opts or each.opts)[0]
            for each in command.params
            if each.opts[0][0] == "-"
        }
        - {"--project"}
        for verb, command in get_command(app).commands.items()
    }


def test_the_table_of_formats():
    listed = re.findall(r"(?m)\| `(\w+/[^`]+)` \| `(\w+)` \|$", read("docs/http.md"))
    assert listed == [(each.media_types[0], each.name) for each in FORMATS if each != TERMS]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read("README.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"
