"""Events that a rule has passed, found by their time and run through its matcher once more."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bolster.errors import SourceError
from bolster.model.rules import Feed
from bolster.streams.arrivals import LONG_SLACK
from bolster.streams.jobs import Batch, Job, Step, stepped
from bolster.streams.matching import END
from bolster.streams.progress import BEGINNING
from bolster.streams.ranges import Range
from bolster.streams.reading import Events
from bolster.streams.timing import Clock

_CHUNK = 2**16  # events that are read at once
_ENOUGH = 2**16  # older events in a row, before which only the ends of segments are looked at
_TAIL = 1000  # events of such an end
_STRETCH = 2**18  # events. One that is well behind all of so many earlier ones was late.
Choose = Callable[[Any], Any]  # gives a flag for each row of a table


@dataclass(frozen=True, slots=True)
class Span:
    """Offsets in one stream. The events before `needed` only show what led up to the others."""

    start: int
    needed: int
    stop: int
    newest: int = BEGINNING  # of the times that were seen in it


@dataclass(frozen=True, slots=True)
class Past:
    events: Events
    clock: Clock

    def start(self, stream: str) -> int:
        return self.events.streams.log(stream).start

    def ranges(self, stream: str, start: int, stop: int, wait: bool = False) -> Iterator[Range]:
        """If it is to `wait`, it fails at an event that a rule would wait for."""
        while start < stop:
            with Range(self.events, stream, start, min(stop, start + _CHUNK), wait) as part:
                if part.waiting:
                    cause = f"It must read earlier events, and {part.waiting.rstrip('.')}"
                    raise SourceError(cause, "See `bolster alerts`.")
                yield part
            start = part.stop

    def solutions(self, part: Range, feed: Feed) -> dict[str, Any]:
        """By type, however late they came."""
        feed = replace(feed, lateness=0, adapts_lateness=True)
        found = {
            name: part.admitted(type, feed, BEGINNING, BEGINNING, self.clock).table
            for name, type in feed.types.items()
        }
        return {name: table for name, table in found.items() if table}

    def _times(self, stream: str, start: int, stop: int) -> Any:
        times = np.concatenate([part.times for part in self.ranges(stream, start, stop)])
        return np.where(times <= self.clock.horizon, times, BEGINNING)

    def time_at(self, stream: str, offset: int) -> int | None:
        """Of the first events from there on: the least of a few, since one may be wrong."""
        end = self.events.streams.log(stream).end
        for start in range(offset, end, _TAIL):
            times = self._times(stream, start, min(start + _TAIL, end))
            if len(timed := times[times > BEGINNING]):
                return int(timed[:3].min())
        return None

    def since(self, stream: str, stop: int, time: int) -> Span:
        """It has the events before `stop` from that time on, and any that cannot be read there."""
        log = self.events.streams.log(stream)
        firsts = log.extent().firsts
        at = start = needed = stop
        older, newest = 0, BEGINNING
        while at > firsts[0]:
            first = firsts[bisect_left(firsts, at) - 1]
            if older >= _ENOUGH:  # they may be history that was sent in between
                if log.received(at - 1) * 1e6 + self.clock.horizon - self.clock.now < time:
                    break
                if self._times(stream, max(first, at - _TAIL), at).max() < time:
                    at = first
                    continue
            start = max(first, at - _CHUNK)
            times, at = self._times(stream, start, at), start
            if len(wanted := np.flatnonzero(times >= time)):
                older, newest, times = 0, max(newest, int(times.max())), times[: wanted[0]]
            timed = np.flatnonzero(times > BEGINNING)
            if not older:
                needed = start + (int(timed[-1]) + 1 if len(timed) else 0)
            older, newest = older + len(timed), int(times.max(initial=newest))
        return Span(start, needed, stop, newest)

    def reread(
        self,
        job: Job,
        spans: Mapping[str, Span],
        watermark: int,
        reports: Choose,
        takes: Choose | None = None,
        is_final: bool = True,
    ) -> tuple[Step, list[Any]]:
        """The job's state at the watermark, had it taken these events, and the matches that it
        `reports`. Unless that state `is_final`, later events are of no interest.
        """
        step, matches = Step({}), []

        def take(events: Mapping[str, Any], reached: int) -> None:
            nonlocal step
            done = stepped(job, step.state, Batch(events, reached, len(spans) == 1))
            if done.matches and (own := done.matches.filter(reports(done.matches))):
                matches.append(own)
            step = replace(done, matches=None)

        # Windows of time take the events of those that are open in any order.
        marks = dict.fromkeys(spans, watermark if job.feed.windows else BEGINNING)
        parts = {name: self._marked(name, span, job.feed) for name, span in spans.items()}
        take({}, min(marks.values()))
        while (reached := min(marks.values())) < END and (is_final or reached < watermark):
            name = min(marks, key=marks.__getitem__)
            part, mark = next(parts[name], (None, END))
            marks[name] = max(marks[name], mark)
            found = self.solutions(part, job.feed) if part else {}
            if takes:
                found = {type: own for type, t in found.items() if (own := t.filter(takes(t)))}
            take(found, min(watermark, *marks.values()))
        return step, matches

    def _marked(self, stream: str, span: Span, feed: Feed) -> Iterator[tuple[Range, int]]:
        """Each range, with a time that no later event is before, unless it was late."""
        count, least, mark = 0, END, BEGINNING
        sides = (span.start, span.needed, False), (span.needed, span.stop, True)
        for part in (part for side in sides for part in self.ranges(stream, *side)):
            timed = part.times[part.times > BEGINNING]
            count, least = count + len(timed), int(timed.min(initial=least))
            if count >= _STRETCH:
                count, least, mark = 0, END, least - max(feed.lateness or 0, LONG_SLACK)
            yield part, mark
