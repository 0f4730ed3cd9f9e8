"""Aggregates over windows. Sorted by key and time, the rows of a window are one range."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bolster.errors import InvalidInput
from bolster.model.patterns import Aggregation, Counting, Session, Sliding, Tumbling, Window
from bolster.streams.matching import windows
from bolster.streams.matching.arrays import Flags, Ints, changes, portions, ranges
from bolster.streams.matching.clock import END, check_duration
from bolster.streams.matching.columns import terms_of
from bolster.streams.matching.folding import SIZE, Folding, can_fold, sizes_of
from bolster.streams.matching.keyed import Keyed
from bolster.streams.matching.measures import Found, Measures
from bolster.streams.matching.rows import Rows

MOST_OVERLAP = 1000  # windows that one event is in
MOST_COUNTED = 1_000_000
CROWD = 2**15  # rows that are worth folding
_ROWS_AT_ONCE = 2**21


@dataclass(frozen=True)
class _Closed:
    # Those that are complete, some at a time: the first row, size, start and end of each.
    windows: Iterable[tuple[Ints, Ints, Ints, Ints]]
    wake: Ints  # for each row, when its next window may be complete; or END if it has none


class Aggregator(Keyed):
    def __init__(self, rule: Aggregation) -> None:
        _check(rule.window)
        self._window, self.reach = rule.window, _reach(rule.window)
        super().__init__(rule, Measures(rule, {t.name: t.variables for t in rule.types}), ())
        references, self._folding = self._measures.references, None
        if can_fold(references) and not isinstance(rule.window, Counting):
            self._folding = Folding(references)
            self._held += [each.name for each in self._folding.variables]
        # A window of several groups adds its doubles group by group, folded early or not.
        self._has_groups = len(rule.types) > 1 or isinstance(rule.window, Sliding)

    def _first_wake(self, times: Ints, ordered: bool) -> Ints:
        match self._window:
            case Session(gap):
                return times + gap
            case Counting():
                return times + (not ordered)
            case window:
                return windows.numbers(window, times)[0] * windows.slide_of(window) + window.size

    def _earliest(self, watermark: int) -> int:
        """A window of time takes events until it is reported."""
        if not isinstance(window := self._window, Tumbling | Sliding):
            return watermark
        slide = windows.slide_of(window)
        return min(watermark, ((watermark - window.size) // slide + 1) * slide)

    def _is_crowded(self, held: Any, watermark: int) -> bool:
        if not self._folding or len(held) <= CROWD:
            return False
        sizes = terms_of(held, SIZE.name).values()
        folded = sum(len(column) - column.null_count for (column,) in sizes)
        ripe = np.count_nonzero(held.column("time").to_numpy() < watermark)
        return bool(ripe - folded > max(CROWD, folded))

    def _closed(self, rows: Rows, before: int, watermark: int) -> _Closed:
        match self._window:
            case Session(gap):
                return _sessions(rows, gap, watermark)
            case Counting() as window:
                return _counted(rows, window, watermark)
            case window:
                return _timed(rows, window, before, watermark)

    def _heads(self, rows: Rows) -> Flags:
        """The rows whose windows are not those of the row before."""
        if isinstance(self._window, Tumbling | Sliding):
            return changes(rows.key, *windows.numbers(self._window, rows.time))
        assert isinstance(self._window, Session)
        return _session_heads(rows, self._window.gap)

    def _run(self, rows: Rows, before: int, watermark: int) -> tuple[list[Any], Any]:
        closed = self._closed(rows, before, watermark)
        is_wanted = self._has_groups or np.count_nonzero(closed.wake < END) > CROWD // 2
        if self._folding and (is_wanted or sizes_of(rows) is not None):
            rows = self._folding.folded(rows, self._heads(rows))
            closed = self._closed(rows, before, watermark)
        matches = []
        for first, sizes, start, end in closed.windows:
            for part in portions(sizes, _ROWS_AT_ONCE):
                _, taken = ranges(first[part], sizes[part])
                found = Found(start[part], end[part], sizes[part], taken, rows.type[taken])
                matches.append(self._measures.table(rows, found))
        return matches, rows.kept(np.flatnonzero(closed.wake < END), closed.wake, rows.settled)


def _timed(rows: Rows, window: Tumbling | Sliding, before: int, watermark: int) -> _Closed:
    slide = windows.slide_of(window)
    was_open, is_open = windows.numbers(window, np.array([before, watermark]))[0]
    first, last = windows.numbers(window, rows.time)
    # A row opens the windows that the one before it is not in.
    opens = np.maximum(first, was_open)
    opens = np.where(changes(rows.key), opens, np.maximum(opens, np.roll(last, 1) + 1))
    counts = np.maximum(np.minimum(last + 1, is_open) - opens, 0)

    def opened(part: slice) -> tuple[Ints, Ints, Ints, Ints]:
        openers, numbers = ranges(opens[part], counts[part])
        openers, end = openers + part.start, numbers * slide + window.size
        return openers, rows.after(openers, end - 1) - openers, numbers * slide, end

    following = np.maximum(first, is_open)
    wake = np.where(following <= last, following * slide + window.size, END)
    return _Closed(map(opened, portions(counts, _ROWS_AT_ONCE)), wake)


def _session_heads(rows: Rows, gap: int) -> Flags:
    """The gap before a settled row is only where rows were folded."""
    heads = changes(rows.key)
    heads[1:] |= (np.diff(rows.time) >= gap) & ~rows.settled[1:]
    return heads


def _runs(rows: Rows, gap: int) -> tuple[Ints, Ints, Ints]:
    """The first row, the size and the end of each session."""
    first = np.flatnonzero(_session_heads(rows, gap))
    sizes = np.diff(first, append=len(rows))
    return first, sizes, rows.time[first + sizes - 1] + gap


def _sessions(rows: Rows, gap: int, watermark: int) -> _Closed:
    first, sizes, end = _runs(rows, gap)
    over = end <= watermark
    wake = np.repeat(np.where(over, END, end), sizes)
    return _Closed([(first[over], sizes[over], rows.time[first[over]], end[over])], wake)


def _counted(rows: Rows, window: Counting, watermark: int) -> _Closed:
    heads, sizes, end = _runs(rows, window.idle)
    full = np.maximum((sizes - window.size) // window.slide + 1, 0)
    runs, numbers = ranges(0, full)
    first = heads[runs] + numbers * window.slide
    is_needed = np.arange(len(rows)) >= np.repeat(heads + full * window.slide, sizes)
    wake = np.where(is_needed, np.repeat(np.where(end <= watermark, END, end), sizes), END)
    start, last = rows.time[first], rows.time[first + window.size - 1]
    return _Closed([(first, np.full(len(first), window.size), start, last)], wake)


def _reach(window: Window) -> int:
    if isinstance(window, Counting):
        return 0
    return window.gap if isinstance(window, Session) else window.size


def _check(window: Window) -> None:
    if isinstance(window, Session):
        check_duration(window.gap, "A session's gap")
        return
    if isinstance(window, Counting):
        check_duration(window.idle, "A count window's idle time")
        slide = window.slide
        if not 1 <= slide <= window.size <= MOST_COUNTED:
            cause = f"A window of {window.size:,} events every {slide:,} is out of range"
            remedy = f"Count 1 to {MOST_COUNTED:,} events, and slide by at most as many."
            raise InvalidInput(cause, remedy)
    else:
        check_duration(window.size, "A window's size")
        check_duration(slide := windows.slide_of(window), "A window's slide")
    if window.size > slide * MOST_OVERLAP:
        cause = f"Each event would be in more than {MOST_OVERLAP:,} windows"
        raise InvalidInput(cause, "Make the window slide further, or make it smaller.")
