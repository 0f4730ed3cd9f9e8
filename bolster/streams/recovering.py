"""What a rule makes of strays that can be read at last: the matches that are still sound.

A window takes one if it is open. A pattern is tried again around it, and reports a match with it
unless that would use the events of an earlier report. Any other is a late event.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bolster.model.patterns import Recognition
from bolster.streams import strays
from bolster.streams.detecting import spliced
from bolster.streams.jobs import (
    OFFSET,
    STREAM,
    TIME,
    Batch,
    Job,
    State,
    stepped,
    stream_number,
)
from bolster.streams.progress import BEGINNING, Late, Progress
from bolster.streams.rereading import Past
from bolster.streams.resuming import (
    Resumed,
    after_rereading,
    first_held,
    has_expired,
    held_in,
    reach_of,
    undecided,
)
from bolster.streams.sifting import Told, event_ids, first_ids, ids_of, members_of, with_any

Solutions = list[tuple[str, Any]]  # tables of events, each with its type


def _all(arrays: Iterable[Any]) -> Any:
    return np.concatenate([np.empty(0, np.int64), *arrays])


def recovered(
    job: Job, progress: Progress, state: State, past: Past, told: Callable[[float], Told]
) -> Resumed:
    """`told` gives the matches that were stored from some time on."""
    found: Solutions = []
    partly, cursors, passed = [], dict(progress.cursors), progress.passed
    for name, cursor in progress.cursors.items():
        if cursor.strays and (now := strays.findings(name, cursor, past.events)) != cursor.findings:
            cursor, count, tables, offsets = strays.mended(name, cursor, job.feed, past)
            cursors[name], passed = replace(cursor, findings=now), max(passed - count, 0)
            found += tables
            partly.append(event_ids(stream_number(name), offsets))
    resumed = Resumed(replace(progress, cursors=cursors, passed=passed), state, [])
    if not found:
        return resumed
    if isinstance(job.detection, Recognition):
        resumed, taken = _in_patterns(job, job.detection, resumed, found, past, told)
    else:
        resumed, taken = _in_windows(job, resumed, found, _all(partly))
    names, late = {stream_number(name): name for name in cursors}, set[Late]()
    for _, table in found:
        left = table.filter(~np.isin(ids_of(table), taken)).select([STREAM, OFFSET, TIME])
        for stream, offset, time in zip(*left.to_pydict().values(), strict=True):
            late.add(Late(names[stream], offset, time, progress.watermark, was_held=True))
    in_order = sorted(late, key=lambda each: (each.time, each.offset))
    return replace(resumed, progress=resumed.progress.with_late(len(late), in_order))


def _in_windows(job: Job, resumed: Resumed, found: Solutions, partly: Any) -> tuple[Resumed, Any]:
    """With the ids of those that were taken. One that it had a part of would count twice."""
    watermark, taken = resumed.progress.watermark, []
    least = strays.open_from(job.feed, watermark)
    for type, table in found:
        if own := table.filter((table[TIME].to_numpy() >= least) & ~np.isin(ids_of(table), partly)):
            step = stepped(job, resumed.state, Batch({type: own}, watermark))
            resumed = Resumed.of(resumed.progress, step, [])
            taken.append(ids_of(own))
    return resumed, _all(taken)


def _in_patterns(
    job: Job,
    rule: Recognition,
    resumed: Resumed,
    found: Solutions,
    past: Past,
    told: Callable[[float], Told],
) -> tuple[Resumed, Any]:
    progress, state, reach = resumed.progress, resumed.state, reach_of(job)
    ids, times = _all(ids_of(t) for _, t in found), _all(t[TIME].to_numpy() for _, t in found)
    # Partial matches are replaced only where a stray bears on them, and all their events are kept.
    recent = [(n, t.filter(t[TIME].to_numpy() + reach >= progress.watermark)) for n, t in found]
    recent = [] if has_expired(first_held(state, progress), past) else [e for e in recent if e[1]]
    until = min(progress.watermark, int(times.max()) + reach + 1)
    since = min(int(times.min()), until) - reach
    spans = {name: past.since(name, c.offset, since) for name, c in progress.cursors.items()}
    marked = after_rereading(progress, spans, past)
    if progress.reread_until > BEGINNING:
        marked = replace(marked, reread_since=min(marked.reread_since, progress.reread_since))
    used = _all(()) if rule.skip == "to_next" else told(marked.reread_since).events
    starts = undecided(state) if recent else _all(())

    def reports(matches: Any) -> Any:
        is_belated = with_any(matches, ids) & ~with_any(matches, used)
        return is_belated | np.isin(first_ids(matches), starts)

    step, matches = past.reread(job, spans, until, reports, is_final=bool(recent))
    taken = [members_of(each)[0] for each in matches]
    if recent:
        step = spliced(rule, state, step.state, recent)
        taken.append(first_ids(held_in(step.state)))
        return Resumed.of(marked, step, matches), _all(taken)
    return Resumed(marked, state, matches), _all(taken)
