"""What rules make of disorder, wrong times and silence when they say nothing about them."""

import time
from dataclasses import replace

import numpy as np
import pytest

import bolster
from bolster.durations import SECOND
from bolster.model.rules import Feed
from bolster.streams.arrivals import ripened
from bolster.streams.progress import BEGINNING, Arrival, Cursor, Progress, Quiet
from bolster.streams.silence import Silence
from bolster.streams.timing import Clock, Timing
from tests.streams.plant import A_AND_B, PAIRS, START, opened, push, signal, values
from tests.support import run, write

EVERY = "events:\n  E: ?s :kind ?k ; :value ?v\npattern: E\nselect: {v: E.v}\n"
EACH = EVERY.replace("pattern: E", "window: {count: 1}")
HOUR, DAY = 3600, 86_400


def arrive(project, clock, *steps):
    """Each is the seconds that pass, and then the time of an event that the rules take at once."""
    for pause, second in steps:
        clock.skip(pause)
        push(project, signal(second, "a", second))
        project.rules()


@pytest.mark.slow
def test_events_that_come_within_five_seconds_may_be_in_any_order(tmp_path, clock):
    write(tmp_path, {"bolster.toml": "[rules]\nbatch = 2"})
    project = opened(tmp_path, each=EACH, now=EACH + "lateness: 0")
    clock.stop()
    arrive(project, clock, (0, 100), (0.3, 99.5), (1, 3))
    assert values(project.matches("now")) == [(100,)]
    assert (project.rule("each")["waiting"], project.rule("each")["lateness"]) == (3, 5)
    project = bolster.open(tmp_path)
    push(project, *(signal(n, "a", n) for n in (104, 102, 103, 101)))
    wanted = [(n,) for n in (3, 99.5, 100, 101, 102, 103, 104)]
    tried = project.test_rule("each")
    assert (values(tried["matches"]), tried["provisional"], clock.waits) == (wanted, 0, [])
    assert (values(project.matches("each")), clock.waits) == (wanted, [pytest.approx(5, abs=0.01)])
    assert (project.rule("each")["late"], project.rule("now")["late"]) == (0, 5)


@pytest.mark.slow
def test_the_wait_grows_before_an_event_is_lost(tmp_path, clock):
    project = opened(tmp_path, each=EACH)
    clock.stop()
    arrive(project, clock, (0, 10), (4, 9), (1, 20), (8, 19), (3, 30), (0, 18))
    assert values(project.matches("each")) == [(9,), (10,), (19,), (20,), (30,)]
    assert (project.rule("each")["late"], project.rule("each")["lateness"]) == (1, 10)
    assert "left out 1 late event" in run("rules", "matches", "each", "--project", tmp_path).stderr


@pytest.mark.slow
def test_no_event_is_late_where_its_order_does_not_matter(tmp_path, clock):
    sums = EACH.replace("count: 1", "tumbling: 1 minute").replace("E.v", "SUM(v), first: FIRST(v)")
    project = opened(tmp_path, every=EVERY, sums=sums)
    arrive(project, clock, (0, 110))
    assert (values(project.matches("every")), clock.waits) == ([(110,)], [])
    arrive(project, clock, (60, 115), (60, 61), (60, 59), (60, 130))
    assert values(project.matches("every")) == [(110,), (115,), (61,), (59,), (130,)]
    assert values(project.matches("sums")) == [(61 + 110 + 115, 61)]
    assert [each["late"] for each in project.rules()] == [0, 1]


@pytest.mark.slow
def test_one_event_from_the_future_makes_no_other_late(tmp_path):
    project, now = opened(tmp_path, pairs=PAIRS), time.time() - START.timestamp()
    for each in signal(now, "a", 1), signal(now + 2 * HOUR, "x"), signal(now + 1, "b", 2):
        push(project, each)
        project.rules()
    assert values(project.matches("pairs")) == [(1, 2)]


@pytest.mark.parametrize(
    ("before", "times", "newest"),
    [
        (0, [1, 2 * HOUR, 2], 2),  # it is ahead of the clock
        (0, [2 * HOUR], None),
        (2 * HOUR, [2 * HOUR + 1], 2 * HOUR + 1),  # the next one agrees
        (HOUR, [2 * HOUR], 2 * HOUR),  # a stream in local time
        (None, [2 * HOUR], 2 * HOUR),
        (-9 * DAY, [-5 * DAY, 1 - 9 * DAY], 1 - 9 * DAY),  # a wrong date in history
        (-9 * DAY, [-5 * DAY], -5 * DAY),  # history may have gaps
        (-9 * HOUR, [-5 * HOUR, -9 * HOUR], -5 * HOUR),  # and disorder
        (0, [1, 2 * DAY, 2 * DAY], 1),
    ],
)
def test_which_times_are_believed(before, times, newest):
    first = BEGINNING if before is None else before * SECOND
    timing = Timing.of(np.array(times) * SECOND, first, 0, Clock(0, DAY * SECOND))
    assert timing.newest[-1] == (BEGINNING if newest is None else newest * SECOND)


class Watch:
    def __init__(self):
        self.seconds = 0

    def __call__(self):
        return self.seconds * SECOND


def test_a_pause_in_history_is_no_silence():
    watch, feed = Watch(), Feed({}, adapts_idle=True)
    silence = Silence(lambda _: False, watch)

    def silent(second, age, feed=feed, **ends):
        watch.seconds, mark = second, round((time.time() - age) * SECOND)
        silence.listen(ends)
        cursors = {name: Cursor("", end, mark) for name, end in ends.items()}
        return set(silence.quiet(feed, Progress("", "", cursors), 0).streams)

    assert silent(0, 0, x=0, y=0) == set()
    assert silent(5000, 0, x=1, y=0) == {"y"}
    assert silent(5000, DAY, x=1, y=0) == set()  # y's history may come next
    assert silent(5011, 11, x=1, y=0) == {"x", "y"}
    assert silent(5011, DAY, x=1, y=0) == set()
    assert silent(5011, DAY, replace(feed, adapts_idle=False), x=1, y=0) == {"x", "y"}
    assert silent(5500, DAY, x=2, y=0) == set()
    assert silent(5601, DAY, x=2, y=0) == {"y"}
    assert silent(6101, DAY, x=2, y=0) == {"x", "y"}
    silent(6102, DAY, x=2)  # y cannot be opened
    assert silent(6103, 0, x=2, y=0) == {"x"}
    assert silent(9000, 0, replace(feed, idle=None), x=2, y=0) == set()


def test_when_the_wait_of_events_is_over():
    def mark(second, offset=20, uptime=100, is_stalled=False):
        arrivals = Arrival(0, 0, 1 * SECOND), Arrival(10, 2 * SECOND, 50 * SECOND)
        cursor = Cursor("", offset, 0, 50 * SECOND, arrivals=arrivals)
        return ripened(cursor, second * SECOND, Quiet(uptime=uptime * SECOND), is_stalled).mark

    assert [mark(second) / SECOND for second in (4, 5, 7, -9)] == [0, 1, 50, 50]
    assert mark(60, uptime=4) == mark(60, is_stalled=True) == 0  # producers could not send
    assert mark(3, offset=200_000) == 45 * SECOND
    assert mark(2, offset=200_000) == 0  # the rest of the last push is unread
    assert mark(2, offset=2_000_000) == SECOND


@pytest.mark.slow
def test_a_long_silence_is_carried_across_restarts(tmp_path, clock):
    rule = A_AND_B + "pattern: A, then no B for 1 hour\nselect: {a: A.v}\nidle: 10 s"
    push(opened(tmp_path, quiet=rule), signal(0, "a", 1))
    clock.skip(5)

    def matches_after_serving(seconds):
        project, watch = bolster.open(tmp_path), Watch()
        project.rules()
        runner = project._up_to_date().rules.runner
        runner.silence = Silence(lambda _: False, watch)
        watch.seconds = seconds
        assert runner.work(lambda: None)
        return values(project.matches("quiet"))

    assert matches_after_serving(2000) == []
    assert matches_after_serving(1600) == []  # an hour, but `idle` comes on top
    assert matches_after_serving(20) == [(1,)]


@pytest.mark.slow
def test_an_edit_loses_no_event_that_waited_for_the_watermark(tmp_path):
    project = opened(tmp_path, every=EVERY + "lateness: 10 s")
    push(project, *(signal(n, "a", n) for n in (1, 12, 5, 3, 15)))
    assert values(project.matches("every")) == [(1,), (3,), (5,)]
    for unit in "+ 0", "* 1":
        project.save_rule("every", EVERY.replace("E.v", f"E.v {unit}") + "lateness: 10 s")
        project.rules()
    push(project, signal(30, "a", 30))
    assert values(project.matches("every", after=3)) == [(12,), (15,)]
    assert (project.rule("every")["events"], project.rule("every")["late"]) == (6, 0)
