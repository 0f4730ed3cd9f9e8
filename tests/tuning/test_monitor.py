"""The workload's log."""

import pytest

import bolster
from bolster.errors import BolsterError
from bolster.results.answer import Question
from bolster.runtime import monitor
from bolster.runtime.hooks import Observation
from bolster.runtime.monitor import Monitor
from bolster.settings import Tuning
from tests.tuning.shop import BY_ITEM, BY_TOWN, ask

HOUR = 3600


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def opened(tmp_path, clock):
    return lambda: Monitor(tmp_path, Tuning(half_life=HOUR), lambda: clock[0])


def seen(shape="s", text="ASK {}", seconds=1.0, **more):
    return Observation(None, Question(text), shape, (), {"w": frozenset("a")}, seconds, **more)


def tell(log, *observations):
    for each in observations:
        log.observe(each)
    log.flush()


def test_real_queries_are_logged_by_shape_with_tuning_off(root):
    (root / "bolster.toml").write_text("[tuning]\nenabled = false")
    project = bolster.open(root)
    ask(project, BY_TOWN, (1, 2, 3))
    ask(project, BY_ITEM, (5,))
    first, second = project._workspace.monitor.shapes()
    assert (first.count, first.rows, second.count, second.rows) == (3, 10, 1, 3)
    assert [sample.text for sample in first.samples] == [BY_TOWN[0].format(n) for n in (1, 2, 3)]
    assert first.needs["shops"] == {"id", "town"}


def test_frequencies_fade_and_outlive_the_process(opened, clock):
    tell(opened(), *[seen("old")] * 8)
    clock[0] += 2 * HOUR
    tell(opened(), seen("old"), *[seen("new")] * 4)
    clock[0] += HOUR
    assert [(s.count, s.frequency) for s in opened().shapes()] == [(4, 2), (9, 1.5)]


def test_times_are_by_route_and_leave_out_untypical_runs(opened):
    log = opened()
    tell(log, seen(seconds=9), seen(seconds=2, warm=True), seen(seconds=7, error=BolsterError("x")))
    tell(log, seen(seconds=4, warm=True), seen(seconds=0.5, warm=True, kept=("m",)))
    (shape,) = log.shapes()
    assert {r: (t.runs, t.seconds) for r, t in shape.timings.items()} == {
        (): (3, 3),
        ("m",): (1, 0.5),
    }
    assert shape.count == 5


def test_changes_of_a_source_are_counted_once(opened, clock):
    tell(opened(), seen(versions={"w": "1", "still": "1"}), seen(versions={"w": "2"}))
    tell(opened(), seen(versions={"w": "2", "still": "1"}))
    opened().flush({"w": "3"})
    clock[0] += HOUR
    assert opened().changes() == {"w": 1, "still": 0}


def test_the_log_is_bounded_and_keeps_the_frequent_and_the_new(
    opened, tmp_path, clock, monkeypatch
):
    monkeypatch.setattr(monitor, "MOST_BYTES", 40_000)
    log = opened()
    tell(log, *(seen("often", f"ASK {{}} # {n}") for n in range(50)))
    for batch in range(30):
        clock[0] += 1
        tell(log, *(seen(f"{batch} {n}", f"ASK {{}} # {batch}") for n in range(30)))
        assert (tmp_path / "workload.jsonl").stat().st_size <= 40_000
    often, *others = log.shapes()
    assert (often.count, len(often.samples), often.question.text) == (50, 8, "ASK {} # 49")
    assert "ASK {} # 29" in {each.question.text for each in others}


def test_a_huge_query_is_left_out(opened):
    tell(log := opened(), seen(text="#" * (monitor.LONGEST_SAMPLE + 1)))
    assert log.shapes() == []


def test_damage_spoils_only_its_own_record(opened, tmp_path):
    tell(opened(), seen())
    path = tmp_path / "workload.jsonl"
    whole = path.read_bytes()
    path.write_bytes(whole + b'\n[1]\n{"id": 1}\n\xff\x00\n7' + whole[:-9])
    tell(opened(), seen(text="ASK { # \ud800 é\n}"))
    (shape,) = opened().shapes()
    assert (shape.count, shape.question.text) == (2, "ASK { # \ud800 é\n}")


def test_the_log_is_private_and_need_not_be_writable(opened, tmp_path):
    tell(opened(), seen())
    path = tmp_path / "workload.jsonl"
    assert path.stat().st_mode & 0o077 == 0
    path.unlink()
    path.mkdir()
    tell(log := opened(), seen())
    assert log.shapes() == []
