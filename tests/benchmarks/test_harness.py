"""The harness, at a tiny scale: what it times, what it refuses to time, and what it reports."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from random import Random

import psutil
import pytest

from benchmarks import cache, report, systems
from benchmarks.__main__ import main
from benchmarks.data import gtfs, tpch
from benchmarks.experiments import EXPERIMENTS
from benchmarks.measure import compare, compare_under_load
from benchmarks.model import Case, fixed
from benchmarks.targets import TARGETS, Target
from benchmarks.workloads.tpch import PREFIXES
from tests.support import needs_shared

SCALE = 0.01
REGIONS = PREFIXES + "SELECT ?key ?name { ?region a :Region ; :regionKey ?key ; :name ?name }"


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOLSTER_BENCHMARK_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("benchmarks.measure._QUICK", 0)
        patch.setattr("benchmarks.measure._WARM_UP", 0)
        yield


@pytest.fixture(scope="module")
def both(own_cache, tmp_path_factory):
    data = tpch.data(tmp_path_factory.mktemp("projects"), SCALE)
    with systems.bolster(data) as ours, systems.sql(data) as sql:
        yield ours, sql


@pytest.mark.slow
def test_the_manuals_short_run(tmp_path, monkeypatch, capsys):
    (line,) = re.findall(
        r"(?m)^python -m benchmarks (.*--scale.*?)\s*(?:#.*)?$", report.PAGE.read_text()
    )
    monkeypatch.chdir(tmp_path)
    before = set(psutil.Process().children())
    assert main(shlex.split(line)) == 0
    assert set(psutil.Process().children()) == before
    raw = (tmp_path / "out/tpch.json").read_text()
    result = json.loads(raw)
    assert list(result["timings"]) == ["q1", "q6"]
    for row in result["timings"].values():
        assert [(t["status"], len(t["seconds"]), t["is_confirmed"]) for t in row.values()] == [
            ("ok", EXPERIMENTS["tpch"].rounds, True)
        ] * 2
    assert result["machine"]["cores"] == psutil.cpu_count()
    assert str(tmp_path.parent) not in raw
    assert re.search(r"\| TPC-H, against SQL \| \d.* \| ≤ 1.2 \|", capsys.readouterr().out)
    assert (tmp_path / "out/performance.png").read_bytes().startswith(b"\x89PNG")

    page = shutil.copy(report.PAGE, tmp_path / "page.md")
    report.write(results := report.load(tmp_path / "out", EXPERIMENTS), tmp_path / "out", page)
    assert f"<!-- targets -->\n{report.targets(results)}\n<!-- end -->" in page.read_text()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT r_regionkey + 1, r_name FROM region",
        "SELECT 4 - r_regionkey, r_name FROM region",
        "SELECT r_regionkey, r_name FROM region LIMIT 4",
        "SELECT r_regionkey FROM region",
    ],
)
def test_a_wrong_answer_is_not_timed(both, sql):
    right = "SELECT r_regionkey, r_name FROM region ORDER BY r_name DESC"
    found = compare(both, {"right": fixed(REGIONS, right), "wrong": fixed(REGIONS, sql)}, rounds=2)
    assert len(found["right"]["bolster"].seconds) == 2
    wrong = found["wrong"]["bolster"]
    assert (wrong.status, wrong.seconds, wrong.first) == ("wrong", [], None)


def test_rows_in_a_wrong_order_are_not_timed(both):
    sql = "SELECT r_regionkey, r_name FROM region ORDER BY r_name"
    queries = {key: fixed(f"{REGIONS} ORDER BY {key}(?name)", sql) for key in ("ASC", "DESC")}
    assert [row["bolster"].status for row in compare(both, queries, 1).values()] == ["ok", "wrong"]


def test_a_late_wrong_answer_withdraws_the_earlier_times(both):
    shifts = iter([0, 0, 0, 1])

    def query(_):
        return Case(REGIONS, f"SELECT r_regionkey + {next(shifts)}, r_name FROM region")

    found = compare(both, {"q": query}, rounds=3)["q"]["bolster"]
    assert (found.status, found.seconds) == ("wrong", [])


def test_an_error_is_recorded_and_the_run_goes_on(both):
    found = compare(both, {"bad": fixed("SELECT", "SELECT 1"), "q6": tpch.queries(SCALE)["q6"]}, 1)
    assert [row["bolster"].status for row in found.values()] == ["failed", "ok"]
    assert found["bad"]["bolster"].note.startswith("400")


def test_a_time_out_is_a_bound_and_is_not_tried_again(both, monkeypatch):
    ours, sql = both
    asked, ask = [], ours.ask
    monkeypatch.setattr(ours, "is_peer", True)
    monkeypatch.setattr(ours, "ask", lambda *given: asked.append(given) or ask(*given))
    endless = """SELECT (COUNT(*) AS ?n) { ?a :extendedPrice ?x . ?b :extendedPrice ?y .
        ?c :extendedPrice ?z FILTER(?x + ?y + ?z != 99999) }"""
    found = compare([ours, sql], {"q": fixed(PREFIXES + endless, "SELECT 0")}, 3, timeout=0.2)
    assert (found["q"]["bolster"].status, found["q"]["bolster"].seconds) == ("timeout", [0.2])
    assert len(asked) == 1
    assert len(ours.rows(ask(Case(REGIONS), 60)).rows) == 5


def test_each_look_up_finds_its_order(both):
    query, (_, sql) = tpch.look_up(SCALE), both
    assert {len(sql.ask(query(Random(seed)), 60)) for seed in range(50)} == {1}
    found = compare_under_load(both, query, clients=2, rounds=1, timeout=10)
    assert [(each.status, len(each.seconds)) for each in found.values()] == [("ok", 50)] * 2


def test_queries_from_a_folder(both, tmp_path):
    (tmp_path / "big.rq").write_text("SELECT (COUNT(*) AS ?n) { ?part :size $size }")
    (tmp_path / "big.sql").write_text("SELECT count(*) FROM part WHERE p_size = $size")
    (tmp_path / "constants.toml").write_text("big.size = [7, 8, 9]")
    queries = tpch.from_folder(tmp_path)
    assert len({queries["big"](Random(seed)) for seed in range(30)}) == 3
    assert compare(both, queries, 1)["big"]["bolster"].is_confirmed


def test_a_system_that_cannot_be_had_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    line = f"tpch --scale {SCALE} --queries q6 --systems sql,ontop-duckdb --output {tmp_path}"
    assert main(line.split()) == 0
    said = "`ontop-duckdb` was left out of `tpch`: mvn is not installed."
    assert said in (tmp_path / "README.md").read_text()


def test_an_interrupted_build_is_not_taken_for_the_data():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached("thing", interrupted)
    folder = cache.cached("thing", lambda out: (out / "whole").touch())
    assert [file.name for file in folder.iterdir()] == ["whole"]
    assert cache.cached("thing", interrupted) == folder


def timed(*seconds, status="ok", is_confirmed=True):
    return {"seconds": list(seconds), "status": status, "is_confirmed": is_confirmed}


def test_ratios():
    rows = {
        "better": {"bolster": timed(1, 9, 1), "a": timed(2), "b": timed(50)},
        "bound": {"bolster": timed(1), "a": timed(8, status="timeout"), "b": timed(status="wrong")},
        "neither": {"bolster": timed(1), "a": timed(status="failed")},
        "unchecked": {"bolster": timed(1, is_confirmed=False), "a": timed(8, status="timeout")},
    }
    results, target = {"e": {"timings": rows}}, Target("", ("e",), ("a", "b"), 3, faster=True)
    found = target.outcome(results)
    assert (found.value, found.is_met, found.is_bound) == (pytest.approx(4), True, True)
    assert found.note == "over 2 of 4 queries"
    found = replace(target, worst=True).outcome(results)
    assert (found.value, found.is_met, found.is_bound) == (pytest.approx(2), False, False)
    rows["ours"] = {"bolster": timed(status="wrong"), "a": timed(1)}
    assert not target.outcome(results).is_met


def test_every_experiment_has_a_target():
    named = {name for target in TARGETS for name in getattr(target, "experiments", ())}
    assert named == set(EXPERIMENTS)


def test_the_page_shows_the_saved_results():
    results = report.load(report.RESULTS, EXPERIMENTS)
    assert report.targets(results) in report.PAGE.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tpch-large", "million", "wrappers", "unrelated", "startup"])
def test_the_other_procedures_run(name, capsys):
    options = {"tpch-large": "--scale 0.1 --queries q6", "million": "--systems bolster,sql"}
    assert main(f"{name} --scale {SCALE} --rounds 1 {options.get(name, '')}".split()) == 0
    titles = [target.title for target in TARGETS if name in getattr(target, "experiments", ())]
    shown = capsys.readouterr().out
    assert "Peak memory" in shown if name == "million" else all(each in shown for each in titles)


@pytest.mark.slow
@needs_shared("data/gtfs")
def test_ontops_gtfs_tables_hold_their_keys(tmp_path):
    with systems.sql(data := gtfs.data(tmp_path, "generated")) as sql:
        for table in data.tables:
            counts = (
                f"SELECT count(*), count(DISTINCT ({', '.join(table.key)})) FROM ({table.rows})"
            )
            [(rows, keys)] = sql.ask(Case("", counts), 60)
            assert rows == keys > 0
            assert f'"{table.name}"' in data.mapping()
