"""A range of a stream: its events of each type, and which of them came in time."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bolster.errors import BolsterError
from bolster.model.rules import EventType, Feed
from bolster.sources.streams.reader import held_in
from bolster.streams.jobs import OFFSET, TIME
from bolster.streams.progress import BEGINNING
from bolster.streams.reading import Events
from bolster.streams.timing import Clock, Timing


@dataclass(frozen=True, slots=True)
class Admitted:
    """A type's events in a range, set apart by whether they came in time."""

    table: Any  # or None
    late: Any  # for each of the others its offset, its time, and the watermark that it met


class Range(ExitStack):
    """All that is read from it is read once, whichever jobs ask."""

    def __init__(self, events: Events, stream: str, start: int, stop: int, wait: bool) -> None:
        super().__init__()
        batch = self.enter_context(events.streams.read(events.release, stream, start, stop, wait))
        self._events, self.stream = events, stream
        self._batch = batch  # its files last as long as it does
        self.start, self.stop, self.waiting = batch.start, batch.stop, batch.waiting
        self.passed, self.problems = batch.passed, [each for _, each in held_in(batch.prepared)]
        self._solutions: dict[EventType, Any] = {}
        self._admitted: dict[object, Admitted] = {}
        self._timings: dict[tuple[int, int, Clock], Timing] = {}

    @cached_property
    def times(self) -> Any:
        """Of each event, also of those that are of no type."""
        times = np.full(self.stop - self.start, BEGINNING, np.int64)
        if rows := self._events.times(self._batch):
            np.maximum.at(times, rows.column(0).to_numpy() - self.start, rows.column(1).to_numpy())
        return times

    def timing(self, before: int, lateness: int, clock: Clock) -> Timing:
        if (key := (before, lateness, clock)) not in self._timings:
            self._timings[key] = Timing.of(self.times, *key)
        return self._timings[key]

    def _of(self, type: EventType) -> Any:
        if type not in self._solutions:
            try:
                found = self._events.solutions(type, self.stream, self._batch)
                self._solutions[type] = _in_order(found) if found else None
            except BolsterError as error:
                self._solutions[type] = error
        if isinstance(found := self._solutions[type], BolsterError):
            raise found
        return found

    def admitted(
        self, type: EventType, feed: Feed, mark: int, before: int, clock: Clock
    ) -> Admitted:
        """Under a given lateness an event is judged by those before it, so that the cuts of
        batches do not matter. With none, every event is let in that can still be put in order.
        """
        table, none = self._of(type), np.empty((0, 3), np.int64)
        if table is None or (lateness := feed.lateness) is None:
            return Admitted(table, none)
        if (
            key := (type, mark, before, lateness, feed.adapts_lateness, clock)
        ) not in self._admitted:
            offsets, times = table[OFFSET].to_numpy(), table[TIME].to_numpy()
            if feed.adapts_lateness:
                met = np.full(len(times), mark)
            else:
                newest = self.timing(before, lateness, clock).newest
                met = np.maximum(newest[offsets - self.start] - lateness, mark)
            if (is_late := (times < met) | (times > clock.horizon)).any():
                late = np.column_stack([each[is_late] for each in (offsets, times, met)])
                self._admitted[key] = Admitted(table.filter(~is_late) or None, late)
            else:
                self._admitted[key] = Admitted(table, none)
        return self._admitted[key]


def _in_order(table: Any) -> Any:
    offsets = table[OFFSET].to_numpy()
    is_sorted = bool((offsets[1:] >= offsets[:-1]).all())
    return table if is_sorted else table.take(np.argsort(offsets, kind="stable"))
