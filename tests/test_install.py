"""Installing outside the checkout, from a wheel and from a git URL.

Each test has a new environment. To need no network, it is given links to the installed copies of
the dependencies that pyproject.toml declares, and of theirs, and to nothing else.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
CLEAN = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "GIT_"))}
IMPORT_ALL = """
import importlib, importlib.resources, importlib.util, pkgutil, re, bolster
for module in pkgutil.walk_packages(bolster.__path__, "bolster.", onerror=lambda _: None):
    try:
        if module.name != "bolster.__main__":
            importlib.import_module(module.name)
    except (ModuleNotFoundError, bolster.BolsterError) as error:  # only an extra may be missing
        assert re.search("spark|kafka|synopses", module.name), (module.name, error)
assert not any(map(importlib.util.find_spec, ["pytest", "pandas", "hatchling"]))
assert importlib.resources.files("bolster").joinpath("py.typed").is_file()
assert len(bolster.open().query("feedback").to_rdflib()) == 2
assert bolster.open().query("ASK { ?w a S:Wrapper }", catalog=True)
assert bolster.open().query("ASK { FILTER(STRLEN(SHA512('a')) = 128) }")
assert not [each for each in bolster.open().validate() if each["level"] != "note"]
print(bolster.__file__)
"""


def call(*command, cwd=None, **variables):
    done = subprocess.run(command, cwd=cwd, env=CLEAN | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def lend(requirements, folder, extra=""):
    """Links the files of each requirement, and of all that it requires, into a folder."""
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        installed = distribution(requirement.name)
        for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (folder / name).exists():
                (folder / name).symlink_to(installed.locate_file(name))
        for each in requirement.extras or [""]:
            lend(installed.requires or (), folder, each)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    root = tmp_path_factory.mktemp("clone")
    for name in ("bolster", "ontology", "wrappers", "queries"):
        shutil.copytree(REPOSITORY / name, root / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, root)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        call(*git, *arguments, cwd=root)
    return root


@pytest.mark.parametrize("route", ["wheel", "git"])
@pytest.mark.slow
def test_it_installs_and_runs_the_example(clone, tmp_path, route):
    home, tools, work = tmp_path / "venv", tmp_path / "tools", tmp_path / "work"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    lend(PROJECT["project"]["dependencies"], packages)
    tools.mkdir()
    lend(PROJECT["build-system"]["requires"], tools)

    target = f"git+{clone.as_uri()}"
    if route == "wheel":
        call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=clone)
        (target,) = tmp_path.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", home / "bin/python", "install"]
    call(
        *pip, "--no-index", "--no-build-isolation", "--no-cache-dir", target, PYTHONPATH=str(tools)
    )

    call(home / "bin/bolster", "init", "--example", work, cwd=tmp_path)
    answer = call(home / "bin/bolster", "query", "lag-ratio", "--format", "csv", cwd=work)
    assert answer.split() == ["app,lagRatio", "1,0.6", "1,0.75", "1,0.9", "2,0.05", "2,0.1"]
    imported = call(home / "bin/python", "-c", IMPORT_ALL, cwd=work, PATH="")
    assert Path(imported.strip()).is_relative_to(packages)
