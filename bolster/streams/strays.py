"""Held events that a rule went past, and how it comes back for them once a release reads them."""

import base64
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bolster.model.rules import Feed
from bolster.sources.cache import lasting_digest
from bolster.sources.problems import MOST_NAMED
from bolster.sources.streams import held
from bolster.streams.arrivals import earliest
from bolster.streams.jobs import OFFSET
from bolster.streams.progress import Cursor
from bolster.streams.ranges import Range
from bolster.streams.reading import Events
from bolster.streams.rereading import Past

_MOST = 100_000  # that a rule remembers of a stream
_NEAR = 2000  # events between two strays, up to which both are read at once
# A row for each stray: its offset, and how much of it the rule has had. See `_weights`.
Strays = Any


def _packed(strays: Strays) -> str:
    steps = np.diff(strays[-_MOST:], axis=0, prepend=0).astype("<i8")
    return base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode() if len(strays) else ""


def _unpacked(text: str) -> Strays:
    data = zlib.decompress(base64.b64decode(text)) if text else b""
    return np.frombuffer(data, "<i8").reshape(-1, 2).cumsum(axis=0)


def _held_in(part: Range, only_open: bool) -> Any:
    """The offsets. A problem that names none is one of all the events that it counts."""
    offsets = [
        each.offsets or range(each.first, each.first + min(each.count, MOST_NAMED))
        for each in part.problems
        if each.first is not None and not (only_open and (each.agreed or held.is_hopeless(each)))
    ]
    return np.unique(np.concatenate([np.empty(0, np.int64), *offsets]))


def _weights(offsets: Any, solutions: Mapping[str, Any]) -> Any:
    """For each event, its solutions and their bound variables. One with a bad value has some."""
    weights = np.zeros(len(offsets), np.int64)
    for table in solutions.values():
        own = table.filter(np.isin(table[OFFSET].to_numpy(), offsets))
        bound: dict[str, Any] = {}
        for name in own.column_names:
            variable = name.partition(" ")[0]
            bound[variable] = bound.get(variable, False) | own[name].is_valid().to_numpy()
        np.add.at(weights, np.searchsorted(offsets, own[OFFSET].to_numpy()), sum(bound.values()))
    return weights


def with_strays(cursor: Cursor, part: Range, feed: Feed, past: Past) -> Cursor:
    """With those of a range that is being passed."""
    if not len(offsets := _held_in(part, only_open=True)):
        return cursor
    new = np.column_stack([offsets, _weights(offsets, past.solutions(part, feed))])
    return replace(cursor, strays=_packed(np.concatenate([_unpacked(cursor.strays), new])))


def findings(stream: str, cursor: Cursor, events: Events) -> str:
    """While it stays the same, the strays stay unreadable."""
    release = events.release
    found = (each for _, each in events.streams.held(release, stream, cursor.offset))
    reasons = {(held.reason_of(p), p.first) for p in found if (p.first or 0) < cursor.offset}
    return lasting_digest([w.text for w in release.streams[stream]], sorted(reasons, key=repr))


def _stretches(offsets: Any) -> Iterator[tuple[int, int]]:
    """None has more events than a problem names."""
    is_cut = (np.diff(offsets) > _NEAR) | (np.diff(offsets // MOST_NAMED) > 0)
    for each in np.split(offsets, np.flatnonzero(is_cut) + 1) if len(offsets) else ():
        yield int(each[0]), int(each[-1]) + 1


def _remembered(stream: str, cursor: Cursor, past: Past) -> Strays:
    strays = _unpacked(cursor.strays)
    return strays[strays[:, 0] >= past.start(stream)]


def _ranges(stream: str, strays: Strays, past: Past) -> Iterator[tuple[Range, slice]]:
    """Each with the rows of the strays that it has."""
    for part in (p for each in _stretches(strays[:, 0]) for p in past.ranges(stream, *each)):
        yield part, slice(*np.searchsorted(strays[:, 0], [part.start, part.stop]))


def open_from(feed: Feed, watermark: int) -> int:
    """The time from which a rule with windows of any kind can still take a stray."""
    return earliest(feed, watermark) if feed.windows else watermark + 1


def reweighed(stream: str, cursor: Cursor, feed: Feed, watermark: int, past: Past) -> Cursor:
    """For a rule that has just read its open windows again, with all that their strays give."""
    strays, least = _remembered(stream, cursor, past), open_from(feed, watermark)
    for part, own in _ranges(stream, strays, past):
        offsets, had = strays[own].T
        is_open = part.times[offsets - part.start] >= least
        strays[own, 1] = np.where(is_open, _weights(offsets, past.solutions(part, feed)), had)
    return replace(cursor, strays=_packed(strays))


def mended(
    stream: str, cursor: Cursor, feed: Feed, past: Past
) -> tuple[Cursor, int, list[tuple[str, Any]], Any]:
    """Without the strays that can be read now, and how many those are. Of those that now give the
    rule more, also the solutions by type, and the offsets of any that it had a part of.
    """
    strays = _remembered(stream, cursor, past)
    is_read, has_more, tables = np.zeros(len(strays), bool), np.zeros(len(strays), bool), []
    for part, own in _ranges(stream, strays, past):
        offsets, had = strays[own].T
        is_read[own] = ~np.isin(offsets, _held_in(part, only_open=False))
        if is_read[own].any():
            solutions = past.solutions(part, feed)
            has_more[own] = is_read[own] & (_weights(offsets, solutions) > had)
            for type, table in solutions.items():
                if found := table.filter(np.isin(table[OFFSET].to_numpy(), offsets[has_more[own]])):
                    tables.append((type, found))
    partly = strays[has_more & (strays[:, 1] > 0), 0]
    return replace(cursor, strays=_packed(strays[~is_read])), int(is_read.sum()), tables, partly
