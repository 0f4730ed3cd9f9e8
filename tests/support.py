"""Making projects, and starting the real command and server."""

import os
import re
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent
PREFIXES = """\
@prefix : <http://example.org/> .
@prefix bol: <urn:bolster:> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""


def shared(path):
    """A path among the public suites and data, or None where they are absent."""
    root = os.environ.get("BOLSTER_SHARED")
    found = Path(root, path).resolve() if root else None
    return found if found and found.exists() else None


def needs_shared(path):
    reason = f"set BOLSTER_SHARED to the folder that holds {path}"
    return pytest.mark.skipif(shared(path) is None, reason=reason)


def write(root, files):
    """Writes each text, dedented, or each bytes object, at its path below `root`."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
    return root


def make_project(root, ontology, files):
    """`files` are below wrappers/. The ontology has the usual prefixes, and `:` for example.org."""
    wrappers = {f"wrappers/{name}": content for name, content in files.items()}
    return write(root, {"ontology/main.ttl": PREFIXES + textwrap.dedent(ontology), **wrappers})


def rows(result):
    """A result's rows as tuples of plain values, in its order."""
    return [tuple(row.values()) for row in result]


def command(*arguments):
    return [sys.executable, "-m", "bolster", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


@dataclass
class Server:
    url: str
    root: Path
    process: subprocess.Popen

    @property
    def authorization(self):
        return {"Authorization": "Bearer " + (self.root / ".bolster/token").read_text().strip()}


@contextmanager
def serving(root, env=None):
    """A real server on a free loopback port. Its log is in the project's server.log."""
    log = root / "server.log"
    environment = {k: v for k, v in os.environ.items() if k != "BOLSTER_TOKEN"} | (env or {})
    with log.open("w") as out:
        arguments = command("serve", "--project", root, "--port", 0)
        process = subprocess.Popen(arguments, stderr=out, env=environment)
    try:
        while not (found := re.search(r"endpoint: (\S+)/sparql", log.read_text())):
            try:
                process.wait(0.05)
            except subprocess.TimeoutExpired:
                continue
            raise AssertionError(f"The server did not start:\n{log.read_text()}")
        yield Server(found[1], root, process)
    finally:
        process.terminate()
        process.wait()
