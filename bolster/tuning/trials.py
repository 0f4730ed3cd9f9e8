"""Timing a shape by a route, beside its time on the sources."""

import statistics
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice

from bolster.engines.duck import abandoned
from bolster.errors import BolsterError
from bolster.results.answer import Question
from bolster.results.formats import format_named
from bolster.runtime import Runtime
from bolster.runtime.monitor import Route
from bolster.tuning.pace import Pace
from bolster.tuning.views.store import Store

_RUNS = 3
_LONG = 0.25  # seconds: a run this long is steady enough by itself
_PLAIN = 8  # a route this many times as quick needs no second look at the sources
_CLOSE = 0.6, 1.2  # between these ratios of the two times, noise could decide
_ROUNDS = 3
_PATIENCE = 4  # times the untuned time, and a second more, after which a trial is stopped


class Trials:
    def __init__(self, runtime: Runtime, store: Store, pace: Pace) -> None:
        self._runtime, self._store, self._pace = runtime, store, pace

    def untuned(self, samples: Sequence[Question]) -> float:
        return statistics.median(self._times(samples, (), float("inf")))

    def compare(
        self, samples: Sequence[Question], route: Route, untuned: float
    ) -> tuple[float, float]:
        """The seconds by the route, and without it. A route that fails counts as very slow."""
        limit = _PATIENCE * untuned + 1
        tuned: list[float] = []
        plain: list[float] = []
        with suppress(BolsterError):
            for _ in range(_ROUNDS):
                tuned += self._times(samples, route, limit)
                if not plain and statistics.median(tuned) * _PLAIN < untuned:
                    return statistics.median(tuned), untuned
                plain += self._times(samples, (), float("inf"))
                if not _CLOSE[0] < statistics.median(tuned) / statistics.median(plain) < _CLOSE[1]:
                    break
            return statistics.median(tuned), statistics.median(plain)
        return _PATIENCE * untuned, untuned

    def _times(self, samples: Sequence[Question], route: Route, limit: float) -> list[float]:
        """The first run plans. The others have other constants, as the queries to come will."""
        times: list[float] = []
        for question in islice(cycle(reversed(samples)), 1 + _RUNS):
            times.append(self._time(question, route, limit))
            if sum(times[1:]) > _LONG or times[0] > 4 * _LONG:
                break
        return times[1:] or times

    def _time(self, question: Question, route: Route, limit: float) -> float:
        self._pace.pause()
        start, stopping = time.perf_counter(), self._pace.stopping
        token = abandoned.set(lambda: stopping.is_set() or time.perf_counter() - start > limit)
        try:
            with self._store.trial(route):
                answer = self._runtime.answer(
                    question,
                    lambda form: format_named("json" if form in ("SELECT", "ASK") else "nt", form),
                    observed=False,
                )
            answer.body.close()
        finally:
            abandoned.reset(token)
        return time.perf_counter() - start
