"""How a rule that is new or edited gets the state that it would have, had it always run so."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bolster.model.patterns import Aggregation, Session
from bolster.streams import matching
from bolster.streams.arrivals import MOST_WAITING, disorder_of
from bolster.streams.detecting import narrowed
from bolster.streams.jobs import Batch, Job, State, Step, stepped, stream_number
from bolster.streams.progress import BEGINNING, Progress
from bolster.streams.rereading import Past, Span
from bolster.streams.sifting import first_ids, ids_of
from bolster.streams.strays import reweighed


@dataclass(frozen=True, slots=True)
class Resumed:
    progress: Progress
    state: State
    matches: list[Any]  # tables of those that were found on the way, and may be repeats

    @classmethod
    def of(cls, progress: Progress, step: Step, matches: list[Any]) -> "Resumed":
        return cls(replace(progress, due=step.due), step.state, matches)


def reach_of(job: Job) -> int:
    """For how long an event can matter to a later match, apart from chains of them."""
    assert job.detection is not None
    return matching.operator(job.detection).reach


def held_in(state: State) -> Any:
    return state["held"] if state else matching.State("").held


def undecided(state: State) -> Any:
    """The ids of the events at which a match may yet start."""
    held = held_in(state)
    return first_ids(held)[~held["settled"].to_numpy()]


def first_held(state: State, progress: Progress) -> dict[str, int]:
    """For each stream, the least offset that the state holds, or else the next."""
    sources, offsets = (held_in(state)[name].to_numpy() for name in ("source", "offset"))
    return {
        name: int(offsets[sources == stream_number(name)].min(initial=cursor.offset))
        for name, cursor in progress.cursors.items()
    }


def has_expired(firsts: Mapping[str, int], past: Past) -> bool:
    return any(first < past.start(name) for name, first in firsts.items())


def after_rereading(progress: Progress, spans: Mapping[str, Span], past: Past) -> Progress:
    """No match that was stored before the first of these events came can have any of them."""
    log = past.events.streams.log
    came = [log(name).received(s.start) for name, s in spans.items() if s.start < s.stop]
    since = min(came, default=past.clock.now / 1e6)
    return replace(progress, reread_until=progress.watermark, reread_since=since)


def _has_sessions(job: Job) -> bool:
    return isinstance(job.detection, Aggregation) and isinstance(job.detection.window, Session)


def _none(table: Any) -> Any:
    return np.zeros(len(table), bool)


def whole_from(job: Job, progress: Progress, starts: Mapping[str, int], past: Past) -> int:
    """The least start of a window that lacks nothing if the streams are read from these offsets."""
    if not (job.feed.windows or _has_sessions(job)):
        return BEGINNING
    missing = []  # for each stream, a time that no event before its start is after
    for name in (name for name, start in starts.items() if start):
        first, newest = past.time_at(name, starts[name]), progress.cursors[name].newest
        bounds = [] if first is None else [first + disorder_of(job.feed)]
        missing.append(min(bounds + [newest] * (newest > BEGINNING), default=BEGINNING))
    if (latest := max(missing, default=BEGINNING)) == BEGINNING:
        return BEGINNING
    return latest + (reach_of(job) if _has_sessions(job) else 1)


def _oldest(progress: Progress, past: Past) -> dict[str, int]:
    return {name: past.start(name) for name in progress.cursors}


def _spans(job: Job, progress: Progress, since: int, past: Past) -> dict[str, Span]:
    if job.feed.windows:  # from the start of the first one that is open
        size, slide = job.feed.windows
        since = ((since - size) // slide + 1) * slide
    else:
        since -= reach_of(job)
    spans = {name: past.since(name, c.offset, since) for name, c in progress.cursors.items()}
    return {n: replace(s, start=s.needed) for n, s in spans.items()} if job.feed.windows else spans


def looks_back(job: Job, progress: Progress) -> bool:
    """Whether a new rule's first windows may have earlier events."""
    has_windows = job.feed.windows or _has_sessions(job)
    return bool(has_windows and any(each.offset for each in progress.cursors.values()))


def begun(job: Job, progress: Progress, first: int, past: Past) -> Resumed:
    """A new rule whose first events are from the time `first` on, with its open windows filled."""
    progress, starts = replace(progress, is_new=False), _oldest(progress, past)
    if all(each.offset <= starts[name] for name, each in progress.cursors.items()):
        return Resumed(
            replace(progress, whole_from=whole_from(job, progress, starts, past)), {}, []
        )
    for name, cursor in progress.cursors.items():  # one ancient event must not bring back all
        if (offset := cursor.offset - MOST_WAITING) > starts[name]:
            first = max(first, past.time_at(name, offset) or first)
    watermark = first - disorder_of(job.feed)
    spans = _spans(job, progress, watermark, past)
    # Beyond the windows of earlier events, a watermark would make new ones late in vain.
    watermark = min(watermark, max(each.newest for each in spans.values()) + reach_of(job))
    starts = starts if job.feed.windows else {name: each.start for name, each in spans.items()}
    whole = whole_from(job, progress, starts, past)
    progress = replace(progress, watermark=watermark, whole_from=whole)
    return Resumed.of(progress, *past.reread(job, spans, watermark, _none))


def edited(job: Job, progress: Progress, state: State, past: Past) -> Resumed:
    """From the progress and the state of the rule as it was.

    Of the matches that are due by now, it reports those that start where that had not decided.
    """
    is_alike, watermark = progress.shape == job.shape, progress.watermark
    held, firsts, oldest = held_in(state), first_held(state, progress), _oldest(progress, past)
    whole = progress.whole_from if is_alike else BEGINNING
    if not is_alike or has_expired(firsts, past):
        whole = max(whole, whole_from(job, progress, oldest, past))
    progress = replace(progress, identity=job.identity, shape=job.shape, whole_from=whole)
    keeps_events = is_alike and not (job.feed.windows or _has_sessions(job))
    if isinstance(job.detection, Aggregation) and not keeps_events:  # or a stray would count twice
        cursors = progress.cursors.items()
        weighed = {name: reweighed(name, c, job.feed, watermark, past) for name, c in cursors}
        progress = replace(progress, cursors=weighed)
    if job.feed.windows:
        spans = _spans(job, progress, watermark, past)
        progress = replace(progress, reread_until=BEGINNING)
        return Resumed.of(progress, *past.reread(job, spans, watermark, _none))
    starts = undecided(state)

    def reports(matches: Any) -> Any:
        return np.isin(first_ids(matches), starts)

    if keeps_events:
        firsts = {name: max(first, oldest[name]) for name, first in firsts.items()}
        spans = {n: Span(firsts[n], firsts[n], c.offset) for n, c in progress.cursors.items()}
        step = _with_the_same_events(job, held, spans, watermark, past)
        found = step, [step.matches.filter(reports(step.matches))] if step.matches else []
    else:
        spans = _spans(job, progress, int(held["time"].to_numpy().min(initial=watermark)), past)
        if _has_sessions(job) and not is_alike:  # nothing bounds how long ago an open one began
            spans = {name: replace(each, start=oldest[name]) for name, each in spans.items()}
        found = past.reread(job, spans, watermark, reports)
    return Resumed.of(progress if is_alike else after_rereading(progress, spans, past), *found)


def _with_the_same_events(
    job: Job, held: Any, spans: Mapping[str, Span], watermark: int, past: Past
) -> Step:
    """Which events earlier matches used up depends on all before them. The rest were held."""
    assert job.detection is not None
    ids = first_ids(held)
    step, _ = past.reread(job, spans, BEGINNING, _none, lambda each: np.isin(ids_of(each), ids))
    state = narrowed(job.detection, step.state, held)
    return stepped(job, state, Batch({}, watermark, len(spans) == 1))
