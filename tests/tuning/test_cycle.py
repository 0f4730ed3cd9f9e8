"""Whole cycles on a real project."""

import threading
from dataclasses import replace

import pytest

import bolster
from bolster.catalog import decisions
from bolster.errors import InvalidInput, StateError
from bolster.runtime.monitor import Timing
from bolster.settings import Tuning
from bolster.tuning.costs.estimator import Stored
from bolster.tuning.forecast import Forecast
from bolster.tuning.pace import Cancelled, Pace
from bolster.tuning.trials import Spent, Trials
from bolster.tuning.views.store import Store
from tests.support import rows
from tests.tuning.shop import (
    BY_ITEM,
    BY_TOWN,
    ODD_QUERIES,
    SALES,
    add_sales,
    ask,
    is_right,
    make_shop,
    read_by,
)

pytestmark = pytest.mark.usefixtures("stopwatch")


def opened(root, settings=""):
    (root / "bolster.toml").write_text(f"[tuning]\nrestarts = 2\n{settings}")
    return bolster.open(root)


def actions(report):
    return sorted(each["action"] for each in report["decisions"])


def on_disk(root):
    return sum(path.stat().st_size for path in root.glob(".bolster/materialized/*.parquet"))


def test_a_cycle_keeps_what_pays_and_says_why(root):
    project = opened(root)
    ask(project, BY_TOWN)
    report = project.tune()
    (kept,) = report["materializations"]
    assert (kept["kind"], kept["rows"], kept["wrappers"]) == ("aggregate", 1000, ["sales", "shops"])
    assert kept["bytes"] == report["used_bytes"] == on_disk(root)
    assert read_by(project, BY_TOWN) == [kept["name"]]
    assert is_right(project, BY_TOWN)
    assert project.materializations()[0]["uses"] == 1
    assert project._workspace.tuning.dependents("shops") == [kept["name"]]
    query = """SELECT ?name ?reason ?gain { [] a bol:TuningDecision ; bol:decided "build" ;
        bol:materialization ?name ; bol:reason ?reason ; bol:predictedGain [] ;
        bol:measuredGain ?gain }"""
    stored = rows(project.query(query, catalog=True))
    assert stored == [(kept["name"], kept["reason"], kept["measured_gain"])]
    assert actions(bolster.open(root).tune()) == ["keep"]


def test_a_query_reads_a_result_for_each_of_its_parts(root):
    query = (
        """SELECT ?sum ?n {{
            {{ SELECT (SUM(?a) AS ?sum) {{ ?s :amount ?a ; :shop/:town "town {0}" }} }}
            {{ SELECT (COUNT(*) AS ?n) {{ ?t :item {0} ; :shop/:town "town 1" }} }} }}""",
        """SELECT sum(amount) FILTER (town = 'town {0}'),
            count(*) FILTER (item = {0} AND town = 'town 1')
            FROM sales JOIN shops ON shop = shops.id""",
    )
    project = opened(root)
    ask(project, query, range(2, 8))
    project.tune()
    assert len(read_by(project, query, 9)) == 2
    assert is_right(project, query, 9)


def test_a_dry_run_changes_nothing(root):
    project = opened(root)
    ask(project, BY_TOWN)
    report = project.tune(dry_run=True)
    assert actions(report) == ["build"]
    assert report["materializations"][0]["measured_gain"] is None
    overview = project.tuning()
    assert not (on_disk(root) or overview["decisions"] or overview["last_cycle"])


def test_what_is_not_faster_in_its_trial_is_not_kept(root, stopwatch):
    stopwatch["tuned"] = 5
    project = opened(root)
    ask(project, BY_TOWN)
    report = project.tune()
    assert set(actions(report)) == {"reject"}
    assert "In a trial, it made no query clearly faster." in str(report["decisions"])
    assert not (on_disk(root) or read_by(project, BY_TOWN))
    assert actions(project.tune()) == []


@pytest.mark.parametrize("error", [0.01, 2.5])
def test_wrong_estimates_neither_break_the_budget_nor_waste_it(root, monkeypatch, error):
    real = opened(root)
    for query in (BY_TOWN, BY_ITEM):
        ask(real, query)
    sizes = sorted(each["bytes"] for each in real.tune()["materializations"])
    opened(root, 'budget = "0 B"').tune()
    assert (len(sizes), on_disk(root)) == (2, 0)
    (root / ".bolster/tuning.json").unlink()
    budget, peaks = int(sum(sizes) * (0.9 if error < 1 else 1.1)), []
    estimate, build = Stored.bytes, Store.build
    monkeypatch.setattr(Stored, "bytes", lambda self: estimate(self) * error)
    monkeypatch.setattr(Store, "build", lambda *a: (build(*a), peaks.append(on_disk(root)))[0])
    report = opened(root, f'budget = "{budget} B"').tune()
    assert max(peaks) <= budget
    assert len(report["materializations"]) == (1 if error < 1 else 2)


def test_the_whole_of_a_query_is_tried_though_it_is_predicted_to_lose(root, monkeypatch):
    predicted = Forecast.predicted

    def misjudged(self, demand, route):
        if not route:
            return predicted(self, demand, route)
        return 0.009 if route in demand.whole_routes() else 0.005

    def run(trials, question, route, limit):
        entries = {entry.name: entry for entry in trials._store.entries()}
        is_whole = len(route) == 1 and len(entries[route[0]].versions) == 2
        return Spent(*[0.001 if is_whole else 0.004 if route else 0.02] * 2)

    monkeypatch.setattr(Forecast, "predicted", misjudged)
    monkeypatch.setattr(Trials, "_run", run)
    project = opened(root)
    ask(project, BY_TOWN)
    (kept,) = project.tune()["materializations"]
    assert kept["wrappers"] == ["sales", "shops"]
    assert is_right(project, BY_TOWN)


@pytest.mark.parametrize(("predicted", "is_tried"), [(0.025, True), (0.05, False)])
def test_a_query_that_nothing_seems_to_help_gets_a_trial(root, monkeypatch, predicted, is_tried):
    monkeypatch.setattr(Forecast, "predicted", lambda *_: predicted)
    project = opened(root)
    ask(project, BY_ITEM)
    assert actions(project.tune()) == ["build"] * is_tried
    assert bool(read_by(project, BY_ITEM)) == is_tried


def test_a_prediction_includes_what_queries_took_beyond_their_trials(root):
    project = opened(root)
    ask(project, BY_ITEM)
    project.tune()
    workspace, (shape,) = project._workspace, project._workspace.monitor.shapes()
    tuner = workspace.tuning.tuner
    knowledge = tuner.knowledge()
    route = knowledge.outcome.shapes[shape.id].route
    for served, expected in ((0.0016, 0.0011), (5, 0.0021), (0, 0.0003)):
        cycle = tuner.cycle(workspace.current()[0], knowledge, Pace())
        cycle.analyze(
            [replace(shape, timings={route: Timing(1, served, 1, served)})], {shape.id: 1}
        )
        demand = cycle.flow.demands[shape.id]
        assert cycle.forecast.in_service(demand, route) == pytest.approx(expected)


def test_it_follows_a_shift(root):
    project = opened(root, 'budget = "50 KB"\ngoals = {query = 75, storage = 25}')
    ask(project, BY_TOWN, range(1, 13))
    project.tune()
    ask(project, BY_ITEM, range(1, 11))
    assert actions(project.tune()) == ["build", "drop"]
    assert read_by(project, BY_ITEM) and not read_by(project, BY_TOWN)
    assert is_right(project, BY_ITEM)


def test_the_background_acts_only_on_a_change(root):
    project = opened(root)
    tuning = project._workspace.tuning
    ask(project, BY_TOWN, [1])
    assert tuning.tune_if_due() is None
    ask(project, BY_TOWN)
    assert actions(tuning.tune_if_due()) == ["build"]
    ask(project, BY_TOWN, [4])
    assert tuning.tune_if_due() is None
    add_sales(root, "sales2", SALES, SALES + 1000)
    assert not project.materializations()[0]["fresh"]
    assert actions(tuning.tune_if_due()) == ["refresh"]
    assert read_by(project, BY_TOWN) and is_right(project, BY_TOWN)
    assert tuning.tune_if_due() is None
    for path in root.glob(".bolster/materialized/*.parquet"):
        path.write_bytes(b"damaged")
    (root / ".bolster/tuning.json").write_text("{")
    assert actions(tuning.tune_if_due()) == ["build"]


def test_nothing_is_kept_of_a_source_that_changes_as_often_as_it_is_read(root):
    project = opened(root)
    ask(project, BY_ITEM)
    for version in range(9):
        project._workspace.monitor.flush({"sales": str(version)})
    assert actions(project.tune()) == []


def test_a_build_that_fails_is_reported(root, monkeypatch):
    def full(*_):
        raise StateError("The disk is full")

    monkeypatch.setattr(Store, "build", full)
    project = opened(root)
    ask(project, BY_ITEM)
    report = project.tune()
    assert set(actions(report)) == {"reject"}
    assert "The disk is full" in report["decisions"][0]["reason"]
    assert is_right(project, BY_ITEM)


def test_a_broken_source_does_not_stop_the_others(root):
    project = opened(root)
    for query in (BY_TOWN, BY_ITEM):
        ask(project, query)
    (root / "data/shops.parquet").unlink()
    assert {w for each in project.tune()["materializations"] for w in each["wrappers"]} == {"sales"}
    assert read_by(project, BY_ITEM)


@pytest.mark.slow
def test_a_cycle_takes_any_query(tmp_path):
    project = opened(make_shop(tmp_path, 3000))
    asked = [query for query in ODD_QUERIES if "LIMIT" not in query]
    before = [sorted(project.answer(q, _format(q)).body.read().splitlines()) for q in asked]
    assert project.tune()["queries"] == len(asked)
    assert [sorted(project.answer(q, _format(q)).body.read().splitlines()) for q in asked] == before


def _format(query):
    return {"SEL": "csv", "ASK": "json"}.get(query[:3], "nt")


def test_with_tuning_off(root):
    with pytest.raises(InvalidInput, match="Tuning is off"):
        opened(root, "enabled = false").tune()


def test_the_catalogue_keeps_the_latest_decisions(root, monkeypatch):
    monkeypatch.setattr(decisions, "MOST_DECISIONS", 3)
    text = '" } ; DROP ALL # \\ \n é'
    with opened(root)._workspace.state.catalog() as catalog:
        for size in range(12):
            made = decisions.Decision(
                "2024-01-01T00:00:00Z", "drop", "n", text, "", size, 1e-7, None
            )
            decisions.record(catalog, [made])
        found = decisions.latest(catalog, 10)
    assert [each["bytes"] for each in found] == [11, 10, 9]
    assert [found[0][key] for key in ("description", "predicted_gain", "measured_gain")] == [
        text,
        1e-7,
        None,
    ]


def test_a_pause_waits_for_a_lull_and_ends_with_the_server():
    answers = [True, True, False, True]
    pace = Pace(lambda: answers.pop(0), stopping=threading.Event())
    pace._resumed -= 100
    pace.pause()
    assert answers == [True]
    pace.stopping.set()
    with pytest.raises(Cancelled):
        pace.pause()


@pytest.mark.parametrize(
    ("budget", "size"),
    [("2 MB", 2 * 10**6), ("1.5KiB", 1536), ("10%", 10**8), ("auto", 5 * 10**8), ("0 B", 0)],
)
def test_budgets(budget, size):
    assert Tuning(budget=budget).budget_bytes(10**9) == size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('budget = "lots"', "500 MB"),
        ("budget = 500", "500 MB"),
        ("goals = {speed = 1}", "'speed' is no cost"),
        ("goals = {query = 0}", "No goal has a weight"),
        ("goals = {query = nan}", "query"),
        ("costs = {money = {query_second = 1}}", "'money' has no weight"),
        ("costs = {query = {}}", "built in"),
        ("costs = {money = {query_second = \"__import__('os')\"}}", "query_second"),
    ],
)
def test_bad_settings(tmp_path, settings, message):
    (tmp_path / "ontology").mkdir()
    with pytest.raises(InvalidInput, match=message):
        opened(tmp_path, settings).tune()
