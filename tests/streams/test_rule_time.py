"""What rules make of disorder, wrong times and silence when they say nothing about them."""

import time
from dataclasses import replace

import numpy as np
import pytest

import bolster
from bolster.durations import SECOND
from bolster.model.rules import Feed
from bolster.streams.progress import BEGINNING, Cursor, Progress, watermark_of
from bolster.streams.silence import Silence
from bolster.streams.timing import Clock, Timing
from tests.streams.plant import A_AND_B, PAIRS, START, opened, push, signal, values
from tests.support import run, write

EVERY = "events:\n  E: ?s :kind ?k ; :value ?v\npattern: E\nselect: {v: E.v}\n"
HOUR, DAY = 3600, 86_400


@pytest.mark.slow
def test_disorder_is_mended_and_learnt(tmp_path):
    write(tmp_path, {"bolster.toml": "[rules]\nbatch = 3"})
    project = opened(tmp_path, every=EVERY)
    push(project, *(signal(n, "a", n) for n in (1, 4, 2, 3, 6, 5)))  # 3 is beyond a batch's cut
    assert values(project.matches("every")) == [(n,) for n in range(1, 7)]
    for n in (5.5, 8, 7.5, 9):  # half a second late, and then twice that is allowed
        push(project, signal(n, "a", n))
        shown = project.rule("every")
    assert values(project.matches("every", after=6)) == [(7.5,), (8,)]
    assert (shown["late"], shown["lateness"]) == (1, 1)
    assert "left out 1 late event" in run("rules", "matches", "every", "--project", tmp_path).stderr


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


def test_a_learnt_lateness_is_over_after_as_long_a_pause():
    watch = Watch()
    silence = Silence(lambda _: False, watch)
    silence.listen({"x": 1})
    cursor = Cursor("", 1, mark=8 * SECOND, newest=10 * SECOND, slack=2 * SECOND)
    progress = Progress("", "", {"x": cursor})
    for watch.seconds, reached in (2, 8), (3, 10):
        assert watermark_of(progress, silence.quiet(Feed({}), progress, 0)) == reached * SECOND


@pytest.mark.slow
def test_a_long_silence_is_carried_across_restarts(tmp_path):
    rule = A_AND_B + "pattern: A, then no B for 1 hour\nselect: {a: A.v}\nidle: 10 s"
    push(opened(tmp_path, quiet=rule), signal(0, "a", 1))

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
    assert (project.rule("every")["events"], project.rule("every")["late"]) == (1, 0)
