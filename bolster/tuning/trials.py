"""Timing a shape by a route, beside its time on the sources."""

import math
import statistics
import time
from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

from bolster.algebra.nodes import Form
from bolster.engines.watch import abandoned
from bolster.errors import BolsterError
from bolster.results.answer import Question
from bolster.results.formats import Format, format_named
from bolster.runtime import Runtime
from bolster.runtime.monitor import Route
from bolster.tuning.pace import Cancelled, Pace
from bolster.tuning.views.store import Store

_RUNS = 3
_LONG = 0.15  # seconds: a run this long is steady enough by itself
_PLAIN = 8  # a route this many times as quick needs no second look at the sources
_CLOSE = 0.5, 1.2  # between these ratios of the two times, noise could decide
_ROUNDS = 3
_PATIENCE = 4  # times the untuned time, and a second more, after which a trial is stopped


class Spent(NamedTuple):
    """The seconds of one run."""

    wall: float
    processor: float

    @property
    def seconds(self) -> float:
        """Less the waits for a busy machine, so that trials at different times compare."""
        return min(self)


class Trials:
    def __init__(self, runtime: Runtime, store: Store, pace: Pace) -> None:
        self._runtime, self._store, self._pace = runtime, store, pace

    def untuned(self, samples: Sequence[Question]) -> float:
        return _typical([self._round(samples, (), math.inf)]).seconds

    def compare(
        self, samples: Sequence[Question], route: Route, untuned: float
    ) -> tuple[float, float]:
        """The seconds by the route, and without it. A route that fails counts as very slow."""
        tuned: list[list[Spent]] = []
        plain: list[list[Spent]] = []
        try:
            for _ in range(_ROUNDS):
                tuned.append(self._round(samples, route, _PATIENCE * untuned + 1))
                if not plain and _typical(tuned).seconds * _PLAIN < untuned:
                    return _typical(tuned).seconds, untuned
                plain.append(self._round(samples, (), math.inf))
                ours, theirs = _typical(tuned), _typical(plain)
                # A busy machine can fake a gain on the clock, but not in the processor's time too.
                ratio = max(ours.wall / theirs.wall, min(ours.processor / theirs.processor, 1))
                if not _CLOSE[0] < ratio < _CLOSE[1]:
                    break
        except BolsterError:
            return _PATIENCE * untuned, untuned
        return ratio * theirs.seconds if ratio > _CLOSE[0] else ours.seconds, theirs.seconds

    def _round(self, samples: Sequence[Question], route: Route, limit: float) -> list[Spent]:
        """The first run plans. The others have other constants, as the queries to come will."""
        runs: list[Spent] = []
        for question in islice(cycle(reversed(samples)), 1 + _RUNS):
            runs.append(self._run(question, route, limit))
            if sum(run.seconds for run in runs[1:]) > _LONG or runs[0].seconds > 4 * _LONG:
                break
        return runs[1:] or runs

    def _run(self, question: Question, route: Route, limit: float) -> Spent:
        self._pace.pause()
        start, used, stopping = time.perf_counter(), time.process_time(), self._pace.stopping
        token = abandoned.set(lambda: stopping.is_set() or time.perf_counter() - start > limit)
        try:
            with self._store.trial(route):
                self._runtime.answer(question, _usual_format, observed=False).body.close()
        finally:
            abandoned.reset(token)
            if stopping.is_set():  # so that a run that was cut short is not taken for a slow one
                raise Cancelled
        return Spent(time.perf_counter() - start, max(time.process_time() - used, 1e-6))


def _usual_format(form: Form) -> Format:
    return format_named("json" if form in ("SELECT", "ASK") else "nt", form)


def _typical(rounds: Sequence[Sequence[Spent]]) -> Spent:
    """The median sample, each by its least disturbed run."""
    by_sample = [min(runs) for runs in zip(*rounds, strict=False)]
    return Spent(*map(statistics.median, zip(*by_sample, strict=True)))
