"""The command, the API and the manual."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx

from tests.remote.mocks import http_server
from tests.support import run, serving, write
from tests.test_docs import blocks

PAGE = "docs/suggest.md"


def test_the_manual(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
    customers, orders = blocks(PAGE, "csv")
    write(tmp_path, {"data/customers.csv": customers, "data/orders.csv": orders})
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(PAGE, "console")))
    assert len(steps) == 3
    for line, shown in steps:
        printed = subprocess.check_output(line, shell=True, stderr=subprocess.STDOUT, **options)
        assert printed == shown or line == "bolster init"
    assert [(tmp_path / "wrappers/orders.yaml").read_text()] == blocks(PAGE, "yaml")


def test_without_write_the_drafts_are_printed(trial):
    trial.put({"t.csv": "a\n1\n"})
    before = trial.declared()
    text = run("suggest", "data", cwd=trial.root)
    report = json.loads(run("suggest", "data", "--format", "json", cwd=trial.root).stdout)
    assert list(report["files"]) == ["wrappers/t.yaml", "ontology/t.ttl", "queries/t.rq"]
    assert text.stdout == "".join(f"==> {p} <==\n{t}\n" for p, t in report["files"].items())
    assert "Add --write" in text.stderr
    assert trial.declared() == before
    missing = run("suggest", "nothing.csv", cwd=trial.root)
    assert (missing.returncode, missing.stdout) == (2, "")


def test_through_and_beside_a_server(trial, tmp_path_factory):
    outside = write(tmp_path_factory.mktemp("outside"), {"s.csv": "hidden_name\n1\n"})
    trial.put({"customers.csv": "id,name\n1,Ann\n", "orders.csv": "customer_id,n\n1,2\n1,3\n"})
    write(trial.root, {".private/p.csv": "hidden_name\n1\n"})
    (trial.root / "linked").mkdir()
    (trial.root / "linked/s.csv").symlink_to(outside / "s.csv")
    with (
        serving(trial.root) as server,
        http_server() as other,
        httpx.Client(trust_env=False) as client,
    ):

        def post(**body):
            return client.post(f"{server.url}/api/suggest", json=body, headers=server.authorization)

        assert client.post(f"{server.url}/api/suggest", json={"data": "data"}).status_code == 401
        assert (post().status_code, post(data="data", write="no").status_code) == (400, 400)
        refused = [
            str(outside),
            f"../{outside.name}/s.csv",
            ".private",
            "linked",
            "${HOME}",
            other.url,
        ]
        for reply in (post(data=each) for each in refused):
            assert reply.status_code == 403 and "hidden_name" not in reply.text
        assert other.requests == []

        assert post(data="data/customers.csv").json()["written"] is False
        assert post(data="data/customers.csv", write=True).status_code == 201
        trial.suggest()
        assert trial.ask(
            "SELECT ?c (SUM(?n) AS ?s) { ?o :n ?n ; :customer/:name ?c } GROUP BY ?c"
        ) == [("Ann", 5)]
