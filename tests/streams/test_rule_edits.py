"""A rule that is new or edited loses no match, repeats none, and reports no partial window."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

import bolster
from tests.streams.plant import A_AND_B, PAIRS, START, at, opened, push, signal, values
from tests.support import run, write

pytestmark = pytest.mark.slow
VALUES = "events:\n  E: ?s :from [ :id ?m ] ; :kind 'a' ; :value ?v\nby: m\n"
SUMS = VALUES + "window: {tumbling: 1 minute}\nselect: {sum: SUM(v)}\n"
SESSIONS = VALUES + "window: {session: 20 s}\nselect: {sum: SUM(v)}\n"


def feed(project, *seconds):
    """Each has its time as its value."""
    push(project, *(signal(n, "a", n) for n in seconds))


def settle(project, clock):
    clock.skip(11)
    project.rules()


@pytest.mark.parametrize(
    ("edit", "wanted"),
    [
        (("SUM(v)", "SUM(v), n: COUNT(*)"), [(70 + 80 + 100, 3)]),
        (("1 minute", "2 minutes"), [(10 + 70 + 80 + 100,)]),
        (("tumbling: 1 minute", "sliding: 80 s, every: 40 s"), [(70 + 80 + 100,), (80 + 100,)]),
        (("tumbling: 1 minute", "session: 65 s"), [(10 + 70 + 80 + 100,)]),
        (("'a'", "?any"), [(70 + 75 + 80 + 100,)]),
    ],
)
def test_an_edited_window_has_all_its_events(tmp_path, clock, edit, wanted):
    project = opened(tmp_path, sums=SUMS)
    feed(project, 10, 70, 80)
    push(project, signal(75, "b", 75))
    assert values(project.matches("sums")) == [(10,)]
    project.save_rule("sums", SUMS.replace(*edit))
    project = bolster.open(tmp_path)
    feed(project, 100, 1000)
    assert values(project.matches("sums", after=1)) == wanted


def test_an_edited_pattern_goes_on_and_repeats_nothing(tmp_path, clock):
    rule = A_AND_B + "pattern: A, then no B for %s\nselect: {a: A.v}\n"
    project = opened(tmp_path, quiet=rule % "1 minute")
    feed(project, 0, 50, 90)
    assert values(project.matches("quiet")) == [(0,)]
    project.save_rule("quiet", rule % "30 s")  # 50 is overdue now, and nobody has been told
    assert values(project.matches("quiet")) == [(0,), (50,)]
    project.save_rule("quiet", rule % "5 minutes")  # 0 and 50 are undecided again
    settle(project, clock)
    project = bolster.open(tmp_path)
    push(project, signal(1000, "x"))
    assert values(project.matches("quiet")) == [(0,), (50,), (90,)]


def test_a_longer_time_limit_takes_up_what_the_shorter_gave_up(tmp_path, clock):
    project = opened(tmp_path, pairs=PAIRS)
    push(project, signal(0, "a", 1), signal(100, "x"))
    settle(project, clock)
    project.save_rule("pairs", PAIRS.replace("1 minute", "3 minutes"))
    push(project, signal(120, "b", 2))
    assert values(project.matches("pairs")) == [(1, 2)]


def test_a_new_rule_has_whole_windows_from_the_first(tmp_path):
    project = opened(tmp_path)
    feed(project, 10, 40, 55, 70, 85)
    project.save_rule("sums", SUMS)
    project.save_rule("sessions", SESSIONS)
    feed(project, 100, 1000)
    assert values(project.matches("sums")) == [(70 + 85 + 100,)]
    assert values(project.matches("sessions")) == [(40 + 55 + 70 + 85 + 100,)]


def test_a_window_is_found_behind_history_that_was_sent_in_between(tmp_path, monkeypatch):
    for name, size in {"_CHUNK": 4, "_ENOUGH": 4, "_TAIL": 2}.items():
        monkeypatch.setattr(f"bolster.streams.rereading.{name}", size)
    project = opened(tmp_path)
    for seconds in range(-9, 0), [70, 80], range(20), range(20):
        feed(project, *seconds)
        project.compact_stream("signals")
    project.save_rule("sums", SUMS)
    feed(project, 100, 1000)
    assert values(project.matches("sums")) == [(70 + 80 + 100,)]


def test_no_window_is_reported_whose_first_events_have_expired(tmp_path, clock):
    write(tmp_path, {"bolster.toml": "[streams]\nretention = '1h'"})
    project = opened(tmp_path, sums=SUMS, same=SUMS, sessions=SESSIONS)
    feed(project, 61, 70)
    settle(project, clock)
    clock.skip(4000)
    assert project.compact_stream("signals")["start"] == 2
    feed(project, 80)
    settle(project, clock)
    for name, text in {"sums": SUMS, "sessions": SESSIONS, "new": SUMS}.items():
        project.save_rule(name, text.replace("SUM(v)", "SUM(v) + 0"))
    project.save_rule("all", SUMS + "start: beginning")
    feed(project, 90, 130, 1000)
    assert values(project.matches("same")) == [(61 + 70 + 80 + 90,), (130,)]
    for name in "sums", "sessions", "new", "all":
        assert (values(project.matches(name)), project.rule(name)["incomplete"]) == ([(130,)], 1)
    tried = project.test_rule("same")
    assert (values(tried["matches"]), tried["incomplete"]) == ([(130,), (1000,)], 1)
    assert "left out 1 window" in run("rules", "matches", "sums", "--project", tmp_path).stderr


def test_an_edit_takes_back_a_watermark_that_is_ahead_of_the_clock(tmp_path, clock):
    project, now = opened(tmp_path, pairs=PAIRS), time.time() - START.timestamp()
    for seconds in [now + 7200, now + 7201], [now]:
        feed(project, *seconds)
        settle(project, clock)
    project.save_rule("pairs", PAIRS.replace("1 minute", "2 minutes"))
    push(project, signal(now + 1, "a", 1), signal(now + 2, "b", 2))
    assert values(project.matches("pairs")) == [(1, 2)]


def test_a_checkpoint_of_an_earlier_version_is_resumed(tmp_path, clock):
    project = opened(tmp_path, pairs=PAIRS)
    push(project, signal(0, "a", 1))
    settle(project, clock)
    with closing(sqlite3.connect(tmp_path / ".bolster/rules/rules.sqlite")) as database, database:
        saved = json.loads(database.execute("SELECT progress FROM checkpoints").fetchone()[0])
        cursor = {n: saved["cursors"]["signals"][n] for n in ("log", "offset", "mark", "newest")}
        old = {n: saved[n] for n in ("identity", "life", "watermark", "due", "latest_late")}
        old["cursors"] = {"signals": cursor | {"slack": 0, "seen": 0, "seen_time": 0}}
        database.execute("UPDATE checkpoints SET progress = ?", [json.dumps(old)])
    write(tmp_path, {"rules/pairs.yaml": PAIRS.replace("B.v", "B.v * 2")})
    project = bolster.open(tmp_path)
    push(project, signal(1, "b", 2))
    (match,) = project.matches("pairs")
    assert (match["start"], match["values"]) == (at(0), {"a": 1, "b": 4})
