"""Rules as they run, in this process: where they begin, what they keep, and how they fail."""

import sqlite3
from contextlib import closing

import pytest

import bolster
from benchmarks.stream_kills import receiving
from bolster.errors import BolsterWarning, StateError
from bolster.model.rules import Feed
from bolster.streams.progress import Cursor, Progress, Quiet, next_to_read, watermark_of
from bolster.workspace.backups import restore
from tests.streams.plant import A_AND_B, FILES, PAIRS, at, make, opened, push, signal, values
from tests.support import write

EVERY = "events:\n  E: ?s :kind ?k ; :value ?v\npattern: E\nselect: {v: E.v}\n"
HALLS = "events:\n  E: ?s :from [ :hall ?hall ]\npattern: E\nselect: {hall: E.hall}\n"


def status(project, name):
    return next(each for each in project.rules() if each["name"] == name)


def test_a_match(tmp_path):
    odd = 'a "b" \\ \n {c}'
    project = opened(tmp_path, pairs=PAIRS + "message: '{m} gave {{{b}}} at {end}'")
    push(project, signal(0, "a", 1, odd), signal(1.5, "b", "0.25", odd))
    (match,) = project.matches("pairs")
    assert match == {
        "id": project.test_rule("pairs")["matches"][0]["id"],
        "number": 1,
        "rule": "pairs",
        "start": at(0),
        "end": "2026-01-01T00:00:01.5Z",
        "message": odd + " gave {0.25} at 2026-01-01T00:00:01.5Z",
        "key": {"m": odd},
        "values": {"a": 1, "b": 0.25},
        "count": 2,
        "events": [
            {"step": "A", "stream": "signals", "offset": 0, "time": at(0)},
            {"step": "B", "stream": "signals", "offset": 1, "time": "2026-01-01T00:00:01.5Z"},
        ],
    }


@pytest.mark.slow
def test_where_a_rule_begins_and_what_an_edit_keeps(tmp_path):
    project = opened(tmp_path)
    push(project, signal(0, "a", 1), signal(1, "b", 2))
    project.save_rule("new", PAIRS)
    project.save_rule("all", PAIRS + "start: beginning")
    push(project, signal(2, "a", 3))
    assert [values(project.matches(name)) for name in ("new", "all")] == [[], [(1, 2)]]

    # The partial match outlasts a process, a new message, and changes to the wrappers.
    changed = FILES["signals.yaml"] + "where: kind <> 'noise'\n"
    write(tmp_path, {"wrappers/signals.yaml": changed, "rules/new.yaml": PAIRS + "message: Hi"})
    project = bolster.open(tmp_path)
    push(project, signal(3, "b", 4), signal(4, "a", 5))
    assert values(project.matches("new")) == [(3, 4)]

    # So it does with another pattern, which misses no event that came meanwhile.
    push(project, signal(5, "b", 6), signal(6, "a", 7), signal(7, "b", 8))
    project.save_rule("new", PAIRS.replace("1 minute", "2 minutes"))
    assert values(project.matches("new")) == [(3, 4), (5, 6), (7, 8)]
    assert values(project.matches("new", after=2)) == values(project.matches("new", limit=1))

    project.delete_rule("new")
    push(project, signal(8, "a", 9), signal(9, "b", 10))
    project.save_rule("new", PAIRS)
    assert status(project, "new")["events"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("batch", [1, 100])
def test_late_events_are_counted_and_shown(tmp_path, batch):
    write(tmp_path, {"bolster.toml": f"[rules]\nbatch = {batch}"})
    project = opened(tmp_path, every=EVERY + "lateness: 5s")
    far_ahead = {**signal(0, "a", 4), "at": "2999-01-01T00:00:00Z"}
    push(project, signal(10, "a", 1), signal(5, "a", 2), signal(4, "a", 3), far_ahead)
    push(project, signal(11, "a", 5), signal(60, "other", None))
    assert values(project.matches("every")) == [(2,), (1,), (5,)]
    rule = project.rule("every")
    assert (rule["late"], rule["events"], rule["watermark"]) == (2, 6, at(55))
    told = [(each["offset"], each["watermark"], each["reason"]) for each in rule["late_events"]]
    assert told == [(2, at(5), "behind"), (3, at(5), "ahead")]


@pytest.mark.slow
def test_two_streams_are_merged_by_time(tmp_path):
    rule = (
        "events:\n  O: ?o :number ?n ; :state 'new'\n  S: ?s :kind 'made' ; :value ?v\n"
        "pattern: O, then no S for 10 seconds\nwhere: S.v = O.n\nselect: {n: O.n}\n"
    )
    project = opened(tmp_path, unmade=rule)
    orders = [{"at": at(20 * n), "number": n, "state": "new"} for n in (1, 2, 3, 9)]
    push(project, *orders, stream="orders")
    assert project.matches("unmade") == []  # the signals may yet come
    push(project, signal(25, "made", 1), signal(45, "made", 7), signal(65, "made", 3))
    assert values(project.matches("unmade")) == [(2,)]
    tried = project.test_rule("unmade")
    assert (values(tried["matches"]), tried["provisional"], tried["late"]) == ([(2,), (9,)], 1, 0)


def test_silence_moves_time_only_when_something_is_due():
    cursors = {"x": Cursor("", 0, 100), "y": Cursor("", 0, 40)}
    waiting = Progress("", "", cursors, watermark=40, due=150)
    assert watermark_of(waiting, Quiet()) == 40
    assert watermark_of(waiting, Quiet(frozenset("y"), idle=10)) == 90
    assert watermark_of(waiting, Quiet(frozenset("xy"), idle=10, length=59)) == 40
    assert watermark_of(waiting, Quiet(frozenset("xy"), idle=10, length=61)) == 151
    assert next_to_read(cursors, {"x": 5, "y": 5}, Feed({})) == ["y"]


@pytest.mark.slow
def test_a_failing_batch_source_stops_only_its_rule_and_loses_nothing(tmp_path):
    project = opened(tmp_path, every=EVERY, halls=HALLS)
    table = tmp_path / "wrappers/machines.csv"
    table.write_text("id,building,next\npress,North,\n")
    push(project, signal(0, "a", 1), signal(1, "a", 2, "kiln"))
    assert values(project.matches("every")) == [(1,), (2,)]
    failing = status(project, "halls")
    assert (failing["status"], failing["lag"]) == ("failing", 2)
    assert "machines" in failing["error"]
    assert [each["rules"] for each in project.check() if each["breaking"]] == [["halls"]]
    table.write_text(FILES["machines.csv"].replace("South", "East"))
    assert values(project.matches("halls")) == [("North",), ("East",)]


@pytest.mark.slow
def test_a_rule_waits_for_a_receiver_that_is_down(tmp_path):
    with receiving() as receiver:
        limits = "[rules]\nbatch = 2\nmax_undelivered = 3\nhistory = 1\n"
        write(tmp_path, {"bolster.toml": limits + receiver.setting})
        project, receiver.status = opened(tmp_path, every=EVERY), 503
        push(project, *(signal(n, "a", n) for n in range(10)))
        with pytest.warns(BolsterWarning, match="Webhook sink"):
            held = status(project, "every")
        assert (held["status"], held["undelivered"], held["lag"]) == ("held", 4, 6)
        receiver.status = 200
        assert status(project, "every")["lag"] == 0
        assert values(receiver.matches) == [(n,) for n in range(10)]
        assert receiver.again == 0
    assert values(project.matches("every")) == [(8,), (9,)]  # the rest is history


@pytest.mark.slow
def test_two_processes_store_each_match_once(tmp_path):
    one, other = opened(tmp_path, pairs=PAIRS), bolster.open(tmp_path)
    for n in range(4):
        push(one, signal(n, "ab"[n % 2], n))
        (one, other)[n % 2].rules()
    assert values(one.matches("pairs")) == values(other.matches("pairs")) == [(0, 1), (2, 3)]


@pytest.mark.slow
def test_a_backup_has_the_rules_and_their_partial_matches(tmp_path):
    project = opened(tmp_path / "old", pairs=PAIRS)
    push(project, signal(0, "a", 1), signal(1, "b", 2), signal(2, "a", 3))
    before = project.matches("pairs")
    project.backup(tmp_path / "backup.tar.gz")
    restore(tmp_path / "backup.tar.gz", tmp_path / "new")
    restored = bolster.open(tmp_path / "new")
    push(restored, signal(3, "b", 4))
    first, second = restored.matches("pairs")
    assert ([first], values([second])) == (before, [(3, 4)])


@pytest.mark.slow
def test_a_damaged_checkpoint_stops_only_its_rule(tmp_path):
    project = opened(tmp_path, pairs=PAIRS, every=EVERY)
    push(project, signal(0, "a", 1))
    project.rules()
    with closing(sqlite3.connect(tmp_path / ".bolster/rules/rules.sqlite")) as database, database:
        database.execute("UPDATE states SET data = x'0102' WHERE key = 'rule/pairs'")
    project = bolster.open(tmp_path)
    push(project, signal(1, "b", 2))
    assert "checkpoint is damaged" in status(project, "pairs")["error"]
    assert values(project.matches("every")) == [(1,), (2,)]


@pytest.mark.slow
def test_a_log_that_cannot_be_opened_stops_only_its_rules(tmp_path):
    orders = "events:\n  O: ?o :number ?n ; :state ?s\npattern: O\nselect: {n: O.n}"
    project = opened(tmp_path, every=EVERY, orders=orders)
    push(project, {"at": at(0), "number": 1, "state": "new"}, stream="orders")
    project.rules()
    push(project, {"at": at(1), "number": 2, "state": "new"}, stream="orders")
    manifest = tmp_path / ".bolster/streams/orders/stream.json"
    whole = manifest.read_bytes()
    manifest.write_text("{")
    for n, each in enumerate([project, bolster.open(tmp_path)]):
        push(each, signal(n, "a", n))
        assert len(each.matches("every")) == n + 1
        failing = status(each, "orders")
        assert (failing["status"], "stream.json" in failing["error"]) == ("failing", True)
    manifest.write_bytes(whole)
    assert values(project.matches("orders")) == [(1,), (2,)]
    assert status(project, "orders")["status"] == "stopped"


@pytest.mark.slow
def test_a_rule_that_no_stream_feeds_is_invalid(tmp_path, monkeypatch):
    monkeypatch.setattr("bolster.workspace.validate.unsatisfiable_classes", lambda _: [])
    project = opened(tmp_path, every=EVERY, halls="events:\n  E: ?m :hall ?h\npattern: E")
    (found,) = [each for each in project.validate() if each["level"] == "error"]
    assert found["kind"] == "rule-not-fed"
    assert found["message"].startswith("rules/halls.yaml, line 2: Event type E: No stream")


@pytest.mark.slow
def test_an_event_with_an_array_has_the_solutions_that_a_query_has(tmp_path):
    wrapper = "read: {stream: push, time: at}\nunnest: {value: all}\nview: '[] :value ?value'"
    window = "'\nwindow: {tumbling: 10s}\nselect: {n: COUNT(*), sum: SUM(v)}"
    rules = {
        "each": f"events:\n  E: '?s :value ?v{window}",
        "pairs": f"events:\n  E: '?s :value ?v, ?w FILTER(?v < ?w){window}",
    }
    project = opened(tmp_path, {"signals.yaml": wrapper}, **rules)
    push(project, {"at": at(1), "all": [2, 2, 3, 5]}, {"at": at(2), "all": [2]})
    push(project, {"at": at(11), "all": [9]})
    assert values(project.matches("each")) == [(4, 12)]  # a triple that is stated twice is one
    assert values(project.matches("pairs")) == [(3, 7)]


def test_checkpoints_of_a_newer_format_are_refused(tmp_path):
    opened(tmp_path, pairs=A_AND_B + "window: {count: 2}")
    with closing(sqlite3.connect(tmp_path / ".bolster/rules/rules.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StateError, match="newer Bolster"):
        bolster.open(make(tmp_path)).rules()
