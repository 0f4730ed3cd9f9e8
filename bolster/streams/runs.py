"""One job as the runner holds it: where it stands, and what of that is checkpointed."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bolster.errors import BolsterError, StateError
from bolster.sources.streams.streams import Streams
from bolster.streams import frames
from bolster.streams.jobs import Job, State
from bolster.streams.matches import in_parts
from bolster.streams.progress import BEGINNING, Cursor, Progress
from bolster.streams.sifting import Told, may_repeat, whole
from bolster.streams.store import Checkpoint, Found, Starts, Store
from bolster.streams.timing import is_astray

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0  # seconds; the pause doubles with each failure


@dataclass(eq=False)
class Run:
    job: Job
    sequence: int  # of the last checkpoint
    progress: Progress
    state: State
    saved: Progress | None  # as that checkpoint has it
    saved_state: State
    saved_at: float = 0.0
    steps: int = field(default_factory=time.time_ns)  # no other state of the job has this number
    found: Sequence[Found] = ()  # since then
    joins: frozenset[str] = frozenset()  # the batch wrappers that it reads
    damage: StateError | None = None  # to its checkpoint
    unplanned: BolsterError | None = None  # why this release gives it no events
    error: BolsterError | None = None
    waiting: str | None = None
    pause: float = 0.0
    not_before: float = 0.0
    served_at: float = 0.0
    late_told: int = 0  # how many late events have been announced
    strays_at: float = 0.0  # when to look whether its strays can be read
    told: tuple[float, Told] | None = None  # the matches that were stored since that time

    @classmethod
    def load(cls, job: Job, life: str, store: Store) -> "Run":
        """An edited rule has the progress and the state of its former self, until it is resumed."""
        sequence, text, tables = store.load(job.key)
        saved = Progress.loads(text) if text else None
        new = Progress(job.identity, life, shape=job.shape, is_new=job.detection is not None)
        if not saved or saved.life != life:
            return cls(job, sequence, new, {}, None, {})
        is_same = saved.identity == job.identity
        if not is_same and (cursors := _afresh(job, saved)) is not None:
            return cls(job, sequence, replace(new, cursors=cursors), {}, None, {})
        progress, damage = replace(saved, shape=job.shape) if is_same else saved, None
        try:
            state = {name: frames.from_bytes(data) for name, data in tables.items()}
        except (ValueError, OSError):
            remedy = f"Restore a backup, or delete the {job.kind} and add it again."
            damage = StateError("Its checkpoint is damaged", remedy) if is_same else None
            state, progress = {}, replace(saved, shape="")  # an edit needs only the log
            saved = progress
        return cls(
            job, sequence, progress, state, saved, state, damage=damage, late_told=saved.late
        )

    @property
    def is_edited(self) -> bool:
        return self.progress.identity != self.job.identity

    def has_strays_due(self, now: float) -> bool:
        return now >= self.strays_at and any(c.strays for c in self.progress.cursors.values())

    def take(self, progress: Progress, state: State, matches: Sequence[Any], store: Store) -> None:
        """Of the tables of matches, it keeps what is whole and has not been reported before."""
        if may_repeat(matches, progress):
            if not self.told or self.told[0] != progress.reread_since:
                since = progress.reread_since
                self.told = since, Told.since(store, self.job.name, since)
            matches = [each.filter(~self.told[1].has(each)) for each in matches if each]
        found = list(self.found)
        for each in matches:
            own, lacking = whole(each, progress.whole_from)
            found += in_parts(own, self.job.layout, progress.cursors)
            if lacking:
                progress = replace(progress, incomplete=progress.incomplete + lacking)
        self.progress, self.state, self.found = progress, state, found

    def attach(self, names: Sequence[str], starts: Starts, streams: Streams) -> None:
        """Gives it a cursor in each of these streams, and in no other."""
        cursors = {}
        for name in names:
            log, cursor = streams.log(name), self.progress.cursors.get(name)
            if cursor is None and not self.job.feed.from_start and name in starts:
                cursor = Cursor(*starts[name])
            is_valid = cursor and cursor.log == log.identity and cursor.offset <= log.end
            cursors[name] = cursor if cursor and is_valid else Cursor(log.identity, log.start)
        if cursors != self.progress.cursors:
            self.progress = replace(self.progress, cursors=cursors)

    def lag(self, ends: Mapping[str, int]) -> int:
        return sum(
            max(ends.get(name, 0) - c.offset, 0) for name, c in self.progress.cursors.items()
        )

    def failed(self, error: BolsterError) -> None:
        self.error, self.pause = error, min(max(2 * self.pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        self.not_before = time.monotonic() + self.pause

    @property
    def is_saved(self) -> bool:
        return self.progress == self.saved and self.state is self.saved_state and not self.found

    def checkpoint(self) -> Checkpoint:
        changed = {
            name: frames.to_bytes(table)
            for name, table in self.state.items()
            if table is not self.saved_state.get(name)
        }
        progress = self.progress.dumps()
        return Checkpoint(self.job.key, self.sequence, progress, changed, self.state, self.found)

    def note_saved(self) -> None:
        self.saved, self.saved_state, self.saved_at = self.progress, self.state, time.monotonic()
        self.sequence, self.found = self.sequence + 1, ()


def _afresh(job: Job, saved: Progress) -> dict[str, Cursor] | None:
    """The cursors with which an edited job begins as a new one, unless it goes on."""
    if job.feed.from_start:
        return {}
    cursors = saved.cursors.items()
    if saved.watermark == BEGINNING:  # it has reported nothing
        return {n: Cursor(c.log, c.begun, begun=c.begun) for n, c in cursors if c.begun is not None}
    if is_astray(saved.watermark, max(c.last for _, c in cursors) if cursors else BEGINNING):
        return {name: Cursor(c.log, c.offset, begun=c.offset) for name, c in cursors}
    return None
