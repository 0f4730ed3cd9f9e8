"""How far the times of a range's events move their stream's time, in microseconds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bolster import durations
from bolster.durations import SECOND
from bolster.streams.progress import BEGINNING

# An event has a wrong time if it is so far ahead of both its neighbours, with or without the clock.
_WRONG_HOUR, _WRONG_DATE = 600 * SECOND, 86_400 * SECOND


@dataclass(frozen=True, slots=True)
class Clock:
    now: int
    horizon: int  # no event can be later


@dataclass(frozen=True, slots=True)
class Timing:
    newest: Any  # the latest believed time before each event, and then after the last
    last: int  # the time of the last event

    @classmethod
    def of(cls, times: Any, before: int, lateness: int, clock: Clock) -> "Timing":
        """`times` has BEGINNING for an event with none. `before` is the previous event's.

        One wrong time must not make all that follows late. The last event has no neighbour yet
        to tell, so it is doubted if it alone leaps ahead of the clock.
        """
        is_timed = (times > BEGINNING) & (times <= clock.horizon)
        own = times if (is_whole := is_timed.all()) else times[is_timed]
        newest = np.full(len(times) + 1, BEGINNING, np.int64)
        if not len(own):
            return cls(newest, before)
        newest[1:] = times if is_whole else np.where(is_timed, times, BEGINNING)
        steps = np.diff(own, prepend=before)
        if len(leaps := np.flatnonzero(steps > _WRONG_HOUR + lateness)):
            limit = clock.now + _WRONG_HOUR
            is_alone = BEGINNING < own[-1] - steps[-1] <= limit < own[-1]
            back = np.append(-steps[1:], steps[-1] * is_alone)[leaps]
            least = np.where(own[leaps] > limit, _WRONG_HOUR, _WRONG_DATE) + lateness
            wrong = leaps[np.minimum(steps[leaps], back) > least]
            newest[1 + np.flatnonzero(is_timed)[wrong]] = BEGINNING
        return cls(np.maximum.accumulate(newest), int(own[-1]))


def is_astray(watermark: int, last: int) -> bool:
    """Whether wrong times took it ahead of the clock, and the stream's latest event is not."""
    return last <= durations.now() + _WRONG_HOUR < watermark
