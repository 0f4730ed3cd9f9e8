"""Strays that the rules went past, once a fix makes them readable."""

import pytest

import bolster
from tests.streams.plant import A_AND_B, FILES, PAIRS, SIGNAL, opened, push, signal, values
from tests.support import run, write

pytestmark = pytest.mark.slow
SUMS = A_AND_B + "window: {tumbling: 1 minute}\nselect: {sum: SUM(v)}\n"
HIGH = "events:\n  E: ?s :value ?v FILTER(?v >= 100)\npattern: E\nselect: {v: E.v}\n"
QUIET = A_AND_B + "pattern: A, then no B for 1 minute\nselect: {a: A.v}\n"


def renamed(second, kind, value, machine):
    event = signal(second, kind, value, machine)
    return {"device" if key == "machine" else key: each for key, each in event.items()}


def worded(second, kind, value, machine):
    return signal(second, kind, f"{value} units", machine)


FIXES = {
    renamed: {
        "wrappers/signals_v2.yaml": "source: signals\nread: {stream: push, time: at}\n"
        "attributes: {machine: device}\n" + SIGNAL
    },
    worded: {
        "wrappers/signals.yaml": FILES["signals.yaml"]
        + "attributes: {value: \"replace(CAST(value AS VARCHAR), ' units', '')\"}\n"
    },
}


def passing(root, clock, events, **rules):
    project = opened(root, **rules)
    push(project, *events[:-1], *(signal(0, "x") for _ in range(300)), events[-1])
    assert {each["status"] for each in project.rules()} == {"held"}
    clock.skip(601)
    assert {each["lag"] for each in project.rules()} == {0}
    return project


@pytest.mark.parametrize("stray", FIXES)
def test_a_mended_stray_is_matched_where_that_is_sound_and_else_is_late(tmp_path, clock, stray):
    events = [
        stray(10, "a", 100, "press"),  # its pair is missed
        signal(20, "b", 2),
        stray(30, "a", 3, "kiln"),  # its B goes to another A
        signal(31, "a", 4, "kiln"),
        signal(32, "b", 5, "kiln"),
        signal(300, "a", 6, "lathe"),
        stray(305, "a", 7, "press"),  # its window is open, and its B yet to come
        stray(306, "b", 8, "lathe"),  # it breaks an absence that is not over
        signal(310, "x"),
    ]
    project = passing(tmp_path, clock, events, pairs=PAIRS, sums=SUMS, high=HIGH, quiet=QUIET)
    before = {name: values(project.matches(name)) for name in ("pairs", "sums", "high", "quiet")}
    assert before == {"pairs": [(4, 5)], "sums": [(2,), (9,)], "high": [], "quiet": []}

    write(tmp_path, FIXES[stray])
    project = bolster.open(tmp_path)
    assert values(project.matches("high")) == [(100,)]
    project = bolster.open(tmp_path)
    push(project, signal(320, "b", 9), signal(1000, "x"))
    assert values(project.matches("pairs")) == [(4, 5), (100, 2), (6, 8), (7, 9)]
    assert sorted(values(project.matches("sums", after=2))) == [(6 + 8,), (7 + 9,)]
    assert project.matches("quiet") == []
    for name, offsets in {"pairs": [2], "sums": [0, 2], "high": []}.items():
        rule = project.rule(name)
        late = [(each["offset"], each["reason"]) for each in rule["late_events"]]
        assert late == [(offset, "held") for offset in offsets]
        assert (rule["late"], rule["passed"]) == (len(offsets), 0)
    assert "held aside until" in run("rules", "show", "sums", "--project", tmp_path).stdout


def test_a_bad_value_that_a_rule_does_not_read_changes_nothing_for_it(tmp_path, clock, caplog):
    counts = "events:\n  E: ?s :kind 'a'\nwindow: {tumbling: 1 minute}\nselect: {n: COUNT(*)}\n"
    events = [worded(10, "a", 1, "press"), worded(70, "a", 1, "press"), signal(80, "x")]
    project = passing(tmp_path, clock, events, counts=counts, sums=SUMS)
    write(tmp_path, FIXES[worded])
    push(project, signal(1000, "x"))
    with caplog.at_level("INFO", "bolster"):
        assert values(project.matches("counts")) == [(1,), (1,)]
    assert project.rule("counts")["late"] == 0
    (told,) = [each for each in caplog.messages if "left out" in each]
    assert told.startswith("Rule sums left out 1 event that a fix made readable too late.")


@pytest.mark.parametrize(
    ("stray", "edit"), [(renamed, ("SUM(v)", "SUM(v + 0)")), (worded, ("by: m", ""))]
)
def test_a_stray_counts_once_if_its_fix_comes_with_an_edit(tmp_path, clock, stray, edit):
    windows = {"fixed": "tumbling: 1 minute", "visit": "session: 30 s", "four": "count: 4"}
    rules = {
        name: SUMS.replace("tumbling: 1 minute", window) + "lateness: 10 s\n"
        for name, window in windows.items()
    }
    events = [signal(1, "a", 1), stray(8, "a", 100, "press"), signal(2, "b", 10)]
    passing(tmp_path, clock, events, **rules)
    write(tmp_path, FIXES[stray] | {f"rules/{n}.yaml": t.replace(*edit) for n, t in rules.items()})
    project = bolster.open(tmp_path)
    push(project, signal(9, "a", 1000), signal(1000, "x"))
    assert [values(project.matches(name)) for name in rules] == [[(1111,)]] * 3
    assert {(each["late"], each["passed"]) for each in project.rules()} == {(0, 0)}


def test_a_stray_counts_once_if_an_edit_took_a_part_of_it(tmp_path, clock):
    counts = "events:\n  E: ?s :kind '%s'\nwindow: {tumbling: 1 minute}\nselect: {n: COUNT(*)}\n"
    events = [worded(10, "a", 1, "press"), signal(20, "x")]
    project = passing(tmp_path, clock, events, counts=counts % "b")
    project.save_rule("counts", counts % "a")
    assert project.matches("counts") == []
    write(tmp_path, FIXES[worded])
    push(project, signal(1000, "x"))
    assert values(project.matches("counts")) == [(1,)]
