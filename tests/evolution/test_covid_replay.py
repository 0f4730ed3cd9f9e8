"""The real daily reports, arriving one at a time, under the wrapper of the first day."""

import csv
import shutil
from collections import Counter
from datetime import datetime

import pytest

import bolster
from tests.support import REPOSITORY, needs_shared, rows, shared

pytestmark = [needs_shared("data/covid"), pytest.mark.slow]
EXAMPLE = REPOSITORY / "examples/covid"


def totals_of(path):
    confirmed, deaths = Counter(), Counter()
    with path.open(encoding="utf-8-sig", newline="") as stream:
        for row in csv.DictReader(stream):
            country = (row.get("Country/Region") or row["Country_Region"]).strip()
            confirmed[country] += int(row["Confirmed"] or 0)
            deaths[country] += int(row["Deaths"] or 0)
    day = datetime.strptime(path.stem, "%m-%d-%Y").date()
    return [(country, day, count, deaths[country]) for country, count in confirmed.items()]


def test_accepting_the_fixes_keeps_the_saved_query_right(tmp_path, monkeypatch):
    root, data = tmp_path / "project", tmp_path / "data"
    shutil.copytree(EXAMPLE, root, ignore=shutil.ignore_patterns(".bolster", "*_v[234].yaml"))
    data.mkdir()
    monkeypatch.setenv("COVID_DATA", str(data))
    project, expected, raised = None, [], {}
    for path in sorted(shared("data/covid").glob("*.csv")):
        shutil.copy(path, data)
        project = project or bolster.open(root)
        if alerts := project.check():
            raised[path.stem] = {(a["kind"], a["column"], a["renamed_to"]) for a in alerts}
            project.accept(alerts[0]["id"])
            assert project.check() == []
        expected += totals_of(path)
        assert sorted(rows(project.query("totals"))) == sorted(expected), path.name

    def added(*names):
        return {("column-added", name, None) for name in names}

    assert raised == {
        "03-01-2020": added("Latitude", "Longitude"),
        "03-22-2020": added("FIPS", "Admin2", "Active", "Combined_Key")
        | {
            ("column-renamed", "Province/State", "Province_State"),
            ("column-renamed", "Country/Region", "Country_Region"),
            ("column-renamed", "Latitude", "Lat"),
            ("column-renamed", "Longitude", "Long_"),
        },
        "05-29-2020": added("Incidence_Rate", "Case-Fatality_Ratio"),
    }
    first = "SELECT (MIN(?day) AS ?first) { ?r :day ?day ; :latitude ?x ; :updated ?at }"
    assert str(rows(project.query(first))[0][0]) == "2020-03-01"
