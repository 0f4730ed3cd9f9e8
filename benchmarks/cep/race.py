"""One engine on one rule: its throughput, its latency, and all that it matched."""

import math
import statistics
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.cep.engines import Engine, Match
from benchmarks.cep.workload import Lines, deciding_event

BATCH = 100_000  # events in one request, or in one write to a socket
_WARM_UP = 2  # bursts, which together are as long as a timed one
_TICK = 0.01  # seconds between sends, at the fixed rate
_PAUSE = 30_000  # events' worth of time after the last, which is longer than any rule waits


class Stages:
    """The same events for every engine."""

    def __init__(self, events: int, bursts: int, rate: int, seconds: float, mix: str) -> None:
        lines = partial(Lines, mix=mix)
        sizes = [events // _WARM_UP] * _WARM_UP + [events] * bursts
        self.bursts = [lines(sum(sizes[:i]), size) for i, size in enumerate(sizes)]
        # Half a tick on, so that no window ends just between two sends.
        first = sum(sizes) + int(rate * _TICK / 2)
        self.steady = lines(first, int(rate * seconds))
        self.closing = lines(self.steady.first + self.steady.count + _PAUSE, 1)
        self.rate = rate


@dataclass(frozen=True)
class Result:
    throughput: float  # events a second, in the median burst
    median: float  # milliseconds
    p99: float
    matches: Counter[Match]


def race(engine: Engine, rule: str, stages: Stages) -> Result:
    engine.subscribe()
    matches, rates = Counter(), []
    for lines in stages.bursts:
        began = time.perf_counter()
        for start in range(0, lines.count, BATCH):
            engine.send(lines.between(start, start + BATCH))
        found = engine.collect()
        matches.update(match for _, match in found)
        rates.append(lines.count / (max((at for at, _ in found), default=math.inf) - began))
    began, found = _steadily(engine, stages.steady, stages.rate), engine.collect()
    engine.send(stages.closing.between(0, 1))
    matches.update(match for _, match in found + engine.collect())
    # From when the deciding event was due to be sent, so that an engine's delays all count.
    numbers = (
        np.array([deciding_event(rule, match.end) for _, match in found]) - stages.steady.first
    )
    due = began + np.ceil((numbers + 1) / (stages.rate * _TICK)) * _TICK
    waits = (np.array([at for at, _ in found]) - due)[numbers >= stages.steady.count // 6] * 1000
    median, p99 = np.percentile(waits, [50, 99]) if len(waits) else (math.nan, math.nan)
    return Result(statistics.median(rates[_WARM_UP:]), median, p99, matches)


def _steadily(engine: Engine, lines: Lines, rate: int) -> float:
    """Sends at each tick all that is due by then. Gives when it began."""
    began, sent = time.perf_counter(), 0
    while sent < lines.count:
        ticks = int((time.perf_counter() - began) / _TICK)
        if (due := round(ticks * _TICK * rate)) > sent:
            engine.send(lines.between(sent, due))
            sent = due
        else:
            time.sleep(max(began + (ticks + 1) * _TICK - time.perf_counter(), 0))
    return began
