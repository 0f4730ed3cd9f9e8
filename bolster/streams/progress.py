"""How far a job has come in its streams, and how its event time goes on."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from bolster.model.rules import Feed

BEGINNING = -(2**62)  # before any event's time
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATE_KEPT = 100


class Arrival(NamedTuple):
    """Events that wait together."""

    first: int  # their first offset
    came: int  # when the log received the last
    newest: int  # the stream's time after them


@dataclass(frozen=True, slots=True)
class Cursor:
    log: str  # the log's identity: one that was begun anew numbers its events anew
    offset: int  # of the next event
    mark: int = BEGINNING  # the stream's own watermark
    newest: int = BEGINNING  # of the times that were believed
    last: int = BEGINNING  # the time of the event before it
    begun: int | None = None  # its first offset, unless that is where the job was enrolled
    # These two are for a job that gives no lateness.
    slack: int = (
        0  # how long events must wait, if the stream has shown that to be longer than usual
    )
    arrivals: tuple[Arrival, ...] = ()
    strays: str = ""  # the held events that were passed, packed
    findings: str = ""  # for which they were last seen to be unreadable

    @classmethod
    def of(cls, data: dict[str, Any]) -> "Cursor":
        """Earlier versions wrote further members."""
        own = {name: each for name, each in data.items() if name in cls.__slots__}
        own["arrivals"] = tuple(Arrival(*each) for each in own.get("arrivals", ()))
        return cls(**own)


@dataclass(frozen=True, slots=True)
class Late:
    stream: str
    offset: int
    time: int
    watermark: int
    was_held: bool = False  # it came in time, but could not be read then


@dataclass(frozen=True, slots=True)
class Progress:
    """What is checkpointed beside an operator's state."""

    identity: str
    life: str  # it differs for a job that was removed and then made again
    cursors: Mapping[str, Cursor] = field(default_factory=dict)
    watermark: int = BEGINNING
    due: int | None = None
    silence: int = 0  # for how long a server has seen no event in any of the streams
    events: int = 0  # that were read, of any type or of none
    passed: int = 0  # that could not be read
    late: int = 0
    latest_late: tuple[Late, ...] = ()
    shape: str = ""  # that of the job with this identity
    is_new: bool = False  # it has yet to look for the earlier events of its first windows
    whole_from: int = BEGINNING  # a window that starts earlier may lack events
    incomplete: int = 0  # such windows, which were not reported
    # A match that starts by the first time may repeat one that was stored since the second.
    reread_until: int = BEGINNING
    reread_since: float = 0.0  # in seconds

    def with_late(self, count: int, latest: Iterable[Late]) -> "Progress":
        shown = (*self.latest_late, *latest)[-LATE_KEPT:]
        return replace(self, late=self.late + count, latest_late=shown)

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> "Progress":
        data = json.loads(text)
        cursors = {name: Cursor.of(each) for name, each in data["cursors"].items()}
        late = tuple(Late(**each) for each in data["latest_late"])
        return cls(**data | {"cursors": cursors, "latest_late": late})


@dataclass(frozen=True, slots=True)
class Quiet:
    streams: frozenset[str] = frozenset()  # those that have been silent for over `idle`
    idle: int = 0
    length: int = 0  # for how long all of the job's streams have been, if they are
    stalled: frozenset[str] = frozenset()  # those that may have events which cannot come in
    uptime: int = -BEGINNING  # for how long producers have been able to send


def next_to_read(cursors: Mapping[str, Cursor], ends: Mapping[str, int], feed: Feed) -> list[str]:
    """Of the streams with unread events, those whose time is furthest behind.

    The events of one that ran ahead would only pile up in the operator's state.
    """
    unread = {name: each.mark for name, each in cursors.items() if each.offset < ends.get(name, 0)}
    least = min(unread.values(), default=0)
    return [name for name, mark in unread.items() if mark == least or feed.lateness is None]


def watermark_of(progress: Progress, quiet: Quiet) -> int:
    """A silent stream's time follows the others' at a distance, which its next event may need.

    If all are silent, time goes on by the clock. It then moves only when something falls due, so
    that a pause makes no event late in vain.
    """
    marks = {name: each.mark for name, each in progress.cursors.items()}
    furthest = max(marks.values(), default=BEGINNING)
    if marks.keys() - quiet.streams:
        own = (max(m, furthest - quiet.idle) if n in quiet.streams else m for n, m in marks.items())
        return max(progress.watermark, min(own))
    reached = furthest + max(quiet.length - quiet.idle, 0)
    is_due = progress.due is not None and progress.due <= reached
    return max(progress.watermark, reached) if is_due else progress.watermark


def as_date_time(time: int | None) -> str | None:
    try:
        moment = _EPOCH + timedelta(microseconds=time) if time is not None else None
    except OverflowError:
        return None
    return moment.isoformat().replace("+00:00", "Z") if moment else None
