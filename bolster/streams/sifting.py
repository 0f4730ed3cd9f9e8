"""What must not go out of a rule that has read events again: partial windows, and repeats."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bolster.streams import frames
from bolster.streams.jobs import OFFSET, STREAM
from bolster.streams.progress import BEGINNING, Progress
from bolster.streams.store import Store

_NONE = np.empty(0, np.int64)


def event_ids(sources: Any, offsets: Any) -> Any:
    return (np.asarray(offsets, np.int64) << 32) + np.asarray(sources, np.int64)


def ids_of(events: Any) -> Any:
    return event_ids(events[STREAM], events[OFFSET])


def first_ids(table: Any) -> Any:
    """Of each match's first event, or of each row that a state holds."""
    return event_ids(table["source"], table["offset"])


def members_of(matches: Any) -> tuple[Any, Any]:
    """The ids of the events of a pattern's matches, and where each match's begin."""
    lists = matches["events"].combine_chunks()
    events, bounds = lists.flatten(), lists.offsets.to_numpy()
    return event_ids(events.field("source"), events.field("offset")), bounds[:-1] - bounds[0]


def with_any(matches: Any, ids: Any) -> Any:
    """Whether each of a pattern's matches has one of these events."""
    members, starts = members_of(matches)
    return np.logical_or.reduceat(np.isin(members, ids), starts)


def _prints(matches: Any) -> Any:
    """Equal for matches of the same events. A window has only its first and their count."""
    mixed = _mixed(first_ids(matches)) + matches["count"].to_numpy()
    if "events" not in matches.column_names:
        return mixed
    members, starts = members_of(matches)
    return mixed + np.add.reduceat(_mixed(members), starts)


def _mixed(ids: Any) -> Any:
    spread = ids * 0x2545F4914F6CDD1D
    return (spread ^ (spread >> 29)) * 0x369DEA0F31A53F85


@dataclass(frozen=True, slots=True)
class Told:
    """Matches that a rule has stored."""

    prints: Any
    events: Any

    @classmethod
    def since(cls, store: Store, rule: str, stored_at: float) -> "Told":
        prints, events = [_NONE], [_NONE]
        for matches in map(frames.from_bytes, store.stored_since(rule, stored_at)):
            prints.append(_prints(matches))
            events += members_of(matches)[:1] if "events" in matches.column_names else ()
        return cls(np.concatenate(prints), np.concatenate(events))

    def has(self, matches: Any) -> Any:
        return np.isin(_prints(matches), self.prints)


def may_repeat(tables: Iterable[Any], progress: Progress) -> bool:
    until = progress.reread_until
    return until > BEGINNING and any((t["start"].to_numpy() <= until).any() for t in tables if t)


def whole(matches: Any, since: int) -> tuple[Any, int]:
    """The windows that start no earlier, and the number of the others."""
    if not matches or since == BEGINNING:
        return matches, 0
    is_whole = matches["start"].to_numpy() >= since
    return (matches, 0) if is_whole.all() else (matches.filter(is_whole), int((~is_whole).sum()))
