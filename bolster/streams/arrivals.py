"""`lateness: auto`: an event waits for earlier ones, for a few seconds after it came.

The wait goes by when the log received the events. So it holds however far apart their own times
are, and whenever a job reads them. All times are in microseconds.
"""

from dataclasses import replace
from typing import Any

from bolster.durations import SECOND
from bolster.model.rules import Feed
from bolster.streams.progress import BEGINNING, Arrival, Cursor, Progress, Quiet

SLACK, LONG_SLACK = 5 * SECOND, 10 * SECOND
_TOGETHER = SECOND // 2  # batches that come within it wait as one
# With more events waiting than the first, their own times count. None waits for more than the last.
_FLOOD, MOST_WAITING = 100_000, 1_000_000


def slack_of(cursor: Cursor) -> int:
    return max(cursor.slack, SLACK)


def disorder_of(feed: Feed) -> int:
    """How far an event is usually behind at most."""
    return SLACK if feed.adapts_lateness else feed.lateness or 0


def earliest(feed: Feed, watermark: int) -> int:
    """The time from which an event can still be in all the matches that it belongs in."""
    if feed.is_orderless:
        return BEGINNING
    if feed.windows:
        size, slide = feed.windows
        return max(watermark - (watermark - size) % slide, BEGINNING)
    return watermark


def arrived(cursor: Cursor, times: Any, newest: int, came: tuple[int, int]) -> Cursor:
    """With a range's events waiting. `came` has when its first and its last were received."""
    slack, arrivals = slack_of(cursor), cursor.arrivals
    if slack < LONG_SLACK:  # it grows before an event is lost, if one uses over half of it
        half = max([cursor.mark, *(a.newest for a in arrivals if came[0] - a.came > slack / 2)])
        if ((times < half) & (times >= half - LONG_SLACK) & (times > BEGINNING)).any():
            cursor = replace(cursor, slack=LONG_SLACK)
    last = arrivals[-1] if arrivals else None
    if newest <= max(cursor.mark, last.newest if last else BEGINNING):
        return cursor
    first = cursor.offset
    if last and last.came // _TOGETHER == came[1] // _TOGETHER and first - last.first < _FLOOD:
        arrivals, first = arrivals[:-1], last.first
    return replace(cursor, arrivals=(*arrivals, Arrival(first, came[1], newest)))


def ripened(cursor: Cursor, now: int, quiet: Quiet, is_stalled: bool) -> Cursor:
    """The log has no unread event that came before `now`.

    Producers that could not send, to a server that was down or pushed back, get their wait in full.
    """
    if not (arrivals := cursor.arrivals):
        return cursor
    mark, slack = cursor.mark, slack_of(cursor)
    if waiting(cursor) > _FLOOD and now != arrivals[-1].came:  # else more of one push follow
        mark = max(mark, cursor.newest - slack)
    now = arrivals[-1].came if is_stalled else now
    for each, following in zip(arrivals, [*arrivals[1:], None], strict=True):
        is_over = min(abs(now - each.came), quiet.uptime) >= slack  # a clock may be set back
        if is_over or (following and cursor.offset - following.first >= MOST_WAITING):
            mark = max(mark, each.newest)
    return replace(cursor, mark=mark, arrivals=tuple(a for a in arrivals if a.newest > mark))


def is_ripe(progress: Progress, now: int, quiet: Quiet) -> bool:
    """Whether the wait of some events is over, if all have been read."""
    cursors = ((name, each) for name, each in progress.cursors.items() if each.arrivals)
    return any(ripened(each, now, quiet, name in quiet.stalled) != each for name, each in cursors)


def settled(progress: Progress) -> Progress:
    """As it will be once the wait of all is over."""
    cursors = {
        name: replace(each, mark=max([each.mark, *(a.newest for a in each.arrivals)]), arrivals=())
        for name, each in progress.cursors.items()
    }
    return replace(progress, cursors=cursors)


def waiting(cursor: Cursor) -> int:
    """How many of the latest events do."""
    return cursor.offset - cursor.arrivals[0].first if cursor.arrivals else 0


def ripe_at(cursor: Cursor) -> int:
    """When the wait of all is over."""
    return cursor.arrivals[-1].came + slack_of(cursor) if cursor.arrivals else BEGINNING
