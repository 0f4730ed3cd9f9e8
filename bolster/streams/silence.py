"""For how long each stream has been silent. Only time under a running server counts."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bolster import durations
from bolster.durations import SECOND
from bolster.model.rules import Feed
from bolster.streams.progress import Progress, Quiet

# Events that are this old when they come are history. A pause in them says nothing of their time.
_HISTORY, _HISTORY_IDLE = 3600 * SECOND, 600 * SECOND


@dataclass(frozen=True, slots=True)
class _Heard:
    end: int
    since: int  # when the log last grew
    resumed: int  # when it last did so after a long pause


def _now() -> int:
    return time.monotonic_ns() // 1000


class Silence:
    """In microseconds."""

    def __init__(self, is_stalled: Callable[[str], bool], now: Callable[[], int] = _now) -> None:
        self._is_stalled = is_stalled  # whether events may exist that cannot come in
        self._now, self._began = now, now()
        self._heard: dict[str, _Heard] = {}
        self._stalled = frozenset[str]()

    def listen(self, ends: Mapping[str, int]) -> None:
        """A stream that has no end any more cannot be read, and so is not silent."""
        now, names = self._now(), ends.keys() | self._heard.keys()
        self._stalled = frozenset(n for n in names if n not in ends or self._is_stalled(n))
        for name in names:
            if (heard := self._heard.get(name)) is None:
                heard = self._heard[name] = _Heard(ends[name], self._began, self._began)
            if name in self._stalled or ends[name] > heard.end:
                goes_on = heard.since != self._began and now - heard.since <= _HISTORY_IDLE
                resumed = heard.resumed if goes_on else now
                self._heard[name] = _Heard(ends.get(name, heard.end), now, resumed)
            elif ends[name] < heard.end:  # its log was begun anew
                self._heard[name] = _Heard(ends[name], heard.since, heard.resumed)

    def quiet(self, feed: Feed, progress: Progress, carried: int) -> Quiet:
        """`carried` is for how long the job's streams had been silent under earlier servers."""
        cursors, now = progress.cursors, self._now()
        stalled, uptime = self._stalled, now - self._began
        if feed.idle is None or not cursors or not cursors.keys() <= self._heard.keys():
            return Quiet(stalled=stalled, uptime=uptime)
        heard = {name: self._heard[name] for name in cursors}
        read = {
            name: each.since for name, each in heard.items() if each.end == cursors[name].offset
        }
        latest = max(each.since for each in heard.values())
        length = now - latest + (carried if latest == self._began else 0)
        times = (max([c.mark, *(a.newest for a in c.arrivals)]) for c in cursors.values())
        age = durations.now() - length - max(times)
        idle, start = feed.idle, self._began
        if feed.adapts_idle and age - (feed.lateness or 0) > _HISTORY:
            # One stream's history may be sent after another's.
            idle, start = _HISTORY_IDLE, max(each.resumed for each in heard.values())
        silent = frozenset(name for name, since in read.items() if now - max(since, start) > idle)
        return Quiet(silent, idle, length if len(silent) == len(cursors) else 0, stalled, uptime)
