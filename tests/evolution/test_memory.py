"""What is remembered of arrivals, and what it costs."""

import os
import sys
import time
from collections import Counter

import pytest

from benchmarks.evolution import run_case
from bolster.workspace.folder import initialize
from tests.evolution.scenes import Scene, csv, detector, edited, people
from tests.sources.projects import ONTOLOGY, wrapper
from tests.support import make_project, needs_shared, rows, shared

VIEW = "?t :id ?id ; :integer ?wait"
DAY = 86400
opened = []
sys.addaudithook(lambda event, args: opened and event == "open" and opened[0].append(str(args[0])))


def test_unchanged_files_are_not_read_by_a_new_process(tmp_path):
    files = {f"d{i}.csv": csv(people(3 * i, 3)) for i in range(12)}
    scene = Scene(tmp_path, wrapper("d*.csv", VIEW), files)
    scene.put("d99.csv", csv(edited(people(99, 3), more=lambda _: "x")))
    assert scene.check() == {("column-added", "more", None, False)}
    checker, release = detector(tmp_path)
    opened.append(paths := [])
    try:
        (change,) = checker.changes(release, "w")
    finally:
        opened.clear()
    assert change.fix
    assert paths
    assert not [each for each in paths if each.endswith(".csv")]


def test_the_catalogue_has_completeness_and_no_value(tmp_path):
    records = edited(people(), pin=lambda r: 48_213_977 if r["rank"] == 1 else "")
    scene = Scene(tmp_path, wrapper("d.csv", VIEW), {"d.csv": csv(records)})
    everything = "SELECT ?o { GRAPH bol:profiles { ?s ?p ?o } }"
    kept = str(rows(scene.project.query(everything, catalog=True)))
    assert "pin" in kept
    assert not any(each in kept for each in ("48213977", "Cairo", "P0001"))
    filled = 'SELECT ?v { ?c bol:name "pin" ; dqv:hasQualityMeasurement [ dqv:value ?v ] }'
    assert rows(scene.project.query(filled, catalog=True)) == [(0.3333,)]


@pytest.mark.parametrize(
    ("extra", "ages", "on_time", "late"),
    [("", [9, 8, 7, 4, 3, 2, 1, 0], 3, 4), ("arrives_every: 1d", [0], 1, 1.2)],
    ids=["learnt, with a weekend", "declared"],
)
def test_a_late_source(tmp_path, extra, ages, on_time, late):
    files = {f"d{age}.csv": csv(people(3 * age, 3)) for age in ages}
    make_project(tmp_path, ONTOLOGY, {"w.yaml": wrapper("d*.csv", VIEW, extra), **files})
    now = time.time()
    for age in ages:
        os.utime(tmp_path / f"wrappers/d{age}.csv", (now - age * DAY,) * 2)
    checker, release = detector(tmp_path)
    assert checker.changes(release, "w", now + on_time * DAY) == []
    (change,) = checker.changes(release, "w", now + late * DAY)
    assert (change.kind, change.breaking) == ("source-late", False)
    assert "every day" in change.message
    assert checker.summary(release, "w")["every"] == pytest.approx(DAY)


@pytest.mark.slow
@needs_shared("data/gtfs")
@needs_shared("data/covid")
def test_a_slice_of_the_benchmark():
    outcomes = [run_case(shared(""), 1, number) for number in range(0, 55, 5)]
    assert [fault for each in outcomes for fault in each.faults] == []
    counts = sum((each.counts for each in outcomes), Counter())
    assert counts["caught"] == counts["breaking"] > 5


@pytest.mark.slow
@needs_shared("data/gtfs")
@needs_shared("data/covid")
@pytest.mark.parametrize("number", [19, 142, 153])
def test_values_alone_tell_a_swap_or_a_rename_with_a_move(number):
    outcome = run_case(shared(""), 2027, number)
    assert (outcome.faults, outcome.counts["mended"]) == ([], 1)


def test_the_example_has_its_history_in_order_and_no_alert(tmp_path):
    initialize(tmp_path, example=True)
    checker, release = detector(tmp_path)
    assert [each for source in release.sources for each in checker.changes(release, source)] == []
    first, second = checker.summary(release, "vod")["schemas"]
    assert "waitTime" in first["columns"]
    assert "bufferingRatio" in second["columns"]
    assert first["since"] < second["since"]
