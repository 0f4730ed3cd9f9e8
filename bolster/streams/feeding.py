"""From where a job stands to its next batch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bolster import durations
from bolster.model.rules import Feed
from bolster.settings.rules import Rules
from bolster.sources.streams.log import Expired
from bolster.streams import arrivals
from bolster.streams.jobs import Batch
from bolster.streams.progress import (
    BEGINNING,
    LATE_KEPT,
    Cursor,
    Late,
    Progress,
    Quiet,
    next_to_read,
    watermark_of,
)
from bolster.streams.ranges import Range
from bolster.streams.reading import Events
from bolster.streams.rereading import Past
from bolster.streams.strays import with_strays
from bolster.streams.timing import Clock

_TABLES = 2  # whole batches that a round may hold
_FEWEST = 10_000  # events that it may always take


@dataclass(frozen=True, slots=True)
class Next:
    progress: Progress  # once the batch is taken
    batch: Batch | None  # None if the operator has nothing to do
    waiting: str | None  # why a stream cannot be read on


class Round(ExitStack):
    """Jobs that stand at one offset share one reading of the events that follow it."""

    def __init__(
        self,
        events: Events,
        ends: Mapping[str, int],
        feeds: Iterable[Feed],
        settings: Rules,
        wait: bool = True,
    ) -> None:
        super().__init__()
        self._events, self._ends, self._wait = events, ends, wait
        # It holds a table for each event type, so that with many of them it takes fewer events.
        types = len({type for feed in feeds for type in feed.types.values()})
        self._most = min(settings.batch, max(_TABLES * settings.batch // types, _FEWEST))
        now = durations.now()
        self._clock = Clock(now, now + round(settings.max_ahead * 1e6))
        self.past = Past(events, self._clock)
        self._ranges: dict[tuple[str, int], Range] = {}
        self._receipts: dict[tuple[str, int], int] = {}

    def _came(self, stream: str, offset: int) -> int:
        if (key := (stream, offset)) not in self._receipts:
            self._receipts[key] = self._clock.now
            with suppress(Expired):
                self._receipts[key] = round(self._events.streams.log(stream).received(offset) * 1e6)
        return self._receipts[key]

    def _range(self, stream: str, start: int) -> Range:
        start = max(start, self._events.streams.log(stream).start)
        if (stream, start) not in self._ranges:
            stop = min(self._ends[stream], start + self._most)
            self._ranges[stream, start] = self.enter_context(
                Range(self._events, stream, start, stop, self._wait)
            )
        return self._ranges[stream, start]

    def first_time(self, feed: Feed, progress: Progress) -> int | None:
        """The least of the events that are read next."""
        names = next_to_read(progress.cursors, self._ends, feed)
        parts = (self._range(name, progress.cursors[name].offset).times for name in names)
        times = np.concatenate([np.empty(0, np.int64), *parts])
        times = times[(times > BEGINNING) & (times <= self._clock.horizon)]
        return int(times.min()) if len(times) else None

    def next(self, feed: Feed, progress: Progress, quiet: Quiet) -> Next:
        tables: dict[str, list[Any]] = defaultdict(list)
        waiting, before = None, progress.watermark
        for stream in next_to_read(progress.cursors, self._ends, feed):
            part = self._range(stream, progress.cursors[stream].offset)
            waiting = waiting or part.waiting
            if part.stop > progress.cursors[stream].offset:
                progress = self._taken(part, feed, progress, tables)
        if any(each.arrivals for each in progress.cursors.values()):
            cursors = {name: self._ripened(name, c, quiet) for name, c in progress.cursors.items()}
            progress = replace(progress, cursors=cursors)
        watermark = watermark_of(progress, quiet)
        progress = replace(progress, watermark=watermark)
        is_due = progress.due is not None and progress.due <= watermark and watermark > before
        if not (tables or is_due):
            return Next(progress, None, waiting)
        events = {name: _united(each) for name, each in tables.items()}
        return Next(progress, Batch(events, watermark, len(progress.cursors) == 1), waiting)

    def _ripened(self, stream: str, cursor: Cursor, quiet: Quiet) -> Cursor:
        has_unread = cursor.arrivals and cursor.offset < self._ends.get(stream, 0)
        now = self._came(stream, cursor.offset) if has_unread else self._clock.now
        return arrivals.ripened(cursor, now, quiet, not has_unread and stream in quiet.stalled)

    def _taken(
        self, part: Range, feed: Feed, progress: Progress, tables: dict[str, list[Any]]
    ) -> Progress:
        cursor = progress.cursors[part.stream]
        mark, refused = max(cursor.mark, progress.watermark), []
        least = arrivals.earliest(feed, mark) if feed.adapts_lateness else mark
        for name, type in feed.types.items():
            admitted = part.admitted(type, feed, least, cursor.last, self._clock)
            if admitted.table is not None:
                tables[name].append(admitted.table)
            refused.append(admitted.late)
        if len(late := np.concatenate(refused)):
            late = late[np.unique(late[:, 0], return_index=True)[1]]
            shown = (Late(part.stream, *each) for each in late[-LATE_KEPT:].tolist())
            progress = progress.with_late(len(late), shown)
        moved = self._moved(replace(cursor, mark=mark), part, feed)
        return replace(
            progress,
            cursors={**progress.cursors, part.stream: moved},
            silence=0,
            events=progress.events + part.stop - part.start,
            passed=progress.passed + part.passed + part.start - cursor.offset,
        )

    def _moved(self, cursor: Cursor, part: Range, feed: Feed) -> Cursor:
        """Past the range."""
        if (lateness := feed.lateness) is None:
            return replace(cursor, offset=part.stop)
        if part.passed and self._wait:
            cursor = with_strays(cursor, part, feed, self.past)
        timing = part.timing(cursor.last, lateness, self._clock)
        newest = max(cursor.newest, int(timing.newest[-1]))
        if feed.adapts_lateness and not feed.is_orderless:
            came = self._came(part.stream, part.start), self._came(part.stream, part.stop - 1)
            cursor = arrivals.arrived(cursor, part.times, newest, came)
        else:
            cursor = replace(cursor, mark=max(cursor.mark, newest - lateness))
        return replace(cursor, offset=part.stop, newest=newest, last=timing.last)


def _united(tables: list[Any]) -> Any:
    import pyarrow as pa

    return tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="permissive")
