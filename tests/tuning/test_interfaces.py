"""Tuning through the command, the server and the manual."""

import json
import re
import subprocess
import sys
import time
import tomllib

import httpx
import pytest

import bolster
from bolster.settings import Settings, Tuning
from tests.support import REPOSITORY, run, serving
from tests.tuning.shop import BY_TOWN, ask, is_right, make_shop, read_by

pytestmark = pytest.mark.slow
PAGE = (REPOSITORY / "docs/tuning.md").read_text()


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE)


@pytest.fixture
def root(tmp_path):
    """So large that no noise can hide the gain from a real trial."""
    return make_shop(tmp_path, 6_000_000)


def test_one_shot_commands_count(root):
    def output(*arguments):
        done = run(*arguments, cwd=root)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    assert "No recent query" in output("tune")
    for day in (2, 5):
        output("query", BY_TOWN[0].format(day))
    assert output("tune", "--dry-run").startswith("Would build ")
    # A slow build also reports its progress, on stderr.
    (kept,) = json.loads(run("tune", "--format", "json", cwd=root).stdout)["materializations"]
    assert f"Materialization {kept['name']}" in output("explain", BY_TOWN[0].format(7))
    output("query", BY_TOWN[0].format(7))
    assert re.match(rf"(?s)Keep {kept['name']} .* saved .*Keeping 1 of", output("tune"))
    subprocess.run([sys.executable, "-c", "\n".join(blocks("python"))], cwd=root, check=True)
    for line in "".join(blocks("sh")).splitlines():
        subprocess.run(f"{sys.executable} -m {line}", shell=True, cwd=root, check=True)
    (query,) = blocks("sparql")
    assert kept["name"] in output("query", "--catalog", "--format", "csv", query)


def test_a_server_tunes_itself(root):
    (root / "bolster.toml").write_text("[tuning]\ninterval = 0.2")
    with serving(root) as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        project, deadline = bolster.open(root), time.monotonic() + 180
        ask(project, BY_TOWN)
        while not client.get("/api/tuning").json()["decisions"] and time.monotonic() < deadline:
            time.sleep(0.3)
        (kept,) = client.get("/api/materializations").json()
        assert read_by(project, BY_TOWN) == [kept["name"]]
        assert is_right(project, BY_TOWN)
        overview = project.tuning()
        assert overview["used_bytes"] == kept["bytes"] < overview["budget_bytes"]
        assert overview["workload"][0]["materializations"] == [kept["name"]]
        edges = {(edge["from"], edge["to"]) for edge in overview["graph"]["edges"]}
        assert {("wrapper:sales", kept["name"]), (kept["name"], *kept["queries"])} <= edges
        assert client.post("/api/tune").status_code == 401
        assert client.post("/api/tune?dry_run=x", headers=server.authorization).status_code == 400
        assert [project.tune(dry_run=flag)["dry_run"] for flag in (True, False)] == [True, False]


def test_the_manuals_settings():
    for sample in blocks("toml"):
        assert Settings.model_validate(tomllib.loads(sample)).tuning != Tuning()
    defaults = dict(re.findall(r"(?m)^\| `(\w+)` \|.*\| ([0-9.]+) \|$", PAGE))
    assert {goal: float(weight) for goal, weight in defaults.items()} == Tuning().goals
