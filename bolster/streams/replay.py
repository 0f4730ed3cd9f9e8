"""Running a rule over all the events that are kept, with no effect on anything."""

import json
from dataclasses import replace
from typing import Any

from bolster.engines.watch import abandoned
from bolster.errors import Stopped
from bolster.settings.rules import Rules
from bolster.streams.arrivals import settled
from bolster.streams.feeding import Round
from bolster.streams.jobs import Batch, Job, State, stepped
from bolster.streams.matches import in_parts, rendered
from bolster.streams.matching import END
from bolster.streams.progress import BEGINNING, Cursor, Progress, Quiet
from bolster.streams.reading import Events
from bolster.streams.resuming import whole_from
from bolster.streams.sifting import whole
from bolster.streams.store import Part


class _Replay:
    def __init__(self, job: Job, streams: list[str], most: int) -> None:
        self._job, self._streams, self._most = job, streams, most
        self._state: State = {}
        self.count, self.shown = 0, list[str]()
        self.whole_from, self.incomplete = BEGINNING, 0

    def step(self, batch: Batch) -> int | None:
        step = stepped(self._job, self._state, batch)
        self._state = step.state
        matches, lacking = whole(step.matches, self.whole_from)
        wanted = matches and matches.slice(0, self._most - len(self.shown))
        for each in in_parts(wanted, self._job.layout, self._streams):
            first = len(self.shown) + 1
            self.shown += rendered(Part(0, "", first, first, each.layout, each.data))[0]
        self.count, self.incomplete = self.count + len(matches or ()), self.incomplete + lacking
        return step.due


def replay(job: Job, events: Events, settings: Rules, most: int) -> dict[str, Any]:
    """The last `provisional` matches hold only if no more events come."""
    logs = {name: events.streams.log(name) for name in events.streams_of(job.feed)}
    ends = {name: log.end for name, log in logs.items()}
    cursors = {name: Cursor(log.identity, log.start) for name, log in logs.items()}
    progress = Progress("", "", cursors, is_new=True)
    run = _Replay(job, list(logs), most)
    while True:
        done = {name for name, each in progress.cursors.items() if each.offset >= ends[name]}
        if (is_gone := abandoned.get()) and is_gone():
            raise Stopped("The test was abandoned")
        with Round(events, ends, [job.feed], settings, wait=False) as round:
            if progress.is_new:
                starts = {name: each.offset for name, each in progress.cursors.items()}
                run.whole_from = whole_from(job, progress, starts, round.past)
                progress = replace(progress, is_new=False)
            next = round.next(job.feed, progress, Quiet(frozenset(done)))
        if next.progress.cursors == progress.cursors:
            break
        progress = replace(next.progress, due=run.step(next.batch)) if next.batch else next.progress
    reached = max(progress.watermark, *(each.mark for each in settled(progress).cursors.values()))
    run.step(Batch({}, reached, is_one_stream=True))
    certain = run.count
    run.step(Batch({}, END))
    return {
        "rule": job.name,
        "events": progress.events,
        "late": progress.late,
        "passed": progress.passed,
        "incomplete": run.incomplete,
        "count": run.count,
        "provisional": run.count - certain,
        "matches": json.loads(f"[{', '.join(run.shown)}]"),
    }
