"""The COVID example on the real daily reports, against a plain script."""

import csv
import io
import os
import shutil
from collections import defaultdict
from datetime import datetime

import httpx
import pytest

import bolster
from tests.support import REPOSITORY, needs_shared, rows, run, serving, shared

pytestmark = needs_shared("data/covid")
DATA = shared("data/covid")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    target = tmp_path_factory.mktemp("covid") / "project"
    example = REPOSITORY / "examples/covid"
    return shutil.copytree(example, target, ignore=shutil.ignore_patterns(".bolster"))


@pytest.fixture(scope="module")
def expected():
    totals = defaultdict(lambda: [0, 0])
    for path in DATA.glob("*.csv"):
        day = datetime.strptime(path.stem, "%m-%d-%Y").date().isoformat()
        with path.open(encoding="utf-8-sig", newline="") as stream:
            for row in csv.DictReader(stream):
                country = row.get("Country/Region") or row["Country_Region"]
                total = totals[country.strip(), day]
                total[0] += int(row["Confirmed"] or 0)
                total[1] += int(row["Deaths"] or 0)
    assert sum(total[0] for (_, day), total in totals.items() if day == "2020-01-22") == 555
    return sorted([*key, *map(str, total)] for key, total in totals.items())


def table(text):
    header, *body = csv.reader(io.StringIO(text))
    assert header == ["country", "day", "confirmed", "deaths"]
    return sorted(body)


def test_totals_through_the_command(root, expected):
    environment = {**os.environ, "COVID_DATA": str(DATA)}
    done = run("query", "totals", "--project", root, "--format", "csv", env=environment)
    assert done.returncode == 0, done.stderr
    assert table(done.stdout) == expected


def test_totals_through_the_endpoint(root, expected):
    form = {"query": (root / "queries/totals.rq").read_text()}
    with serving(root, {"COVID_DATA": str(DATA)}) as server:
        url, accept = f"{server.url}/sparql", {"Accept": "text/csv"}
        reply = httpx.post(url, data=form, headers=accept, timeout=120, trust_env=False)
    assert "Bolster-Partial" not in reply.headers
    assert table(reply.text) == expected


def test_each_schema_is_read_by_its_own_wrapper(root, monkeypatch):
    monkeypatch.setenv("COVID_DATA", str(DATA))
    query = """SELECT (STR(MIN(?day)) AS ?first) { GRAPH ?g { ?r :day ?day ; :updated ?at } }
        GROUP BY ?g ORDER BY ?g"""
    firsts = [first for (first,) in rows(bolster.open(root).query(query))]
    assert firsts == ["2020-01-22", "2020-03-01", "2020-03-22", "2020-05-29"]
