"""Takes each job through its streams, and checkpoints its state, offsets and matches together."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from bolster import durations
from bolster.errors import BolsterError, EngineError, InvalidInput, StateError
from bolster.settings.rules import Rules
from bolster.streams import arrivals, resuming
from bolster.streams.feeding import Next, Round
from bolster.streams.jobs import Batch, Here, Host, Job, Step, Task, perform
from bolster.streams.lanes import LANES
from bolster.streams.progress import BEGINNING, Quiet, watermark_of
from bolster.streams.reading import Events
from bolster.streams.recovering import recovered
from bolster.streams.runs import Run
from bolster.streams.sifting import Told
from bolster.streams.silence import Silence
from bolster.streams.store import Found, Store

log = logging.getLogger("bolster")
_UNSAVED = 1.0  # seconds for which steps that found nothing may go without a checkpoint
_REOPEN = 2.0  # seconds after which a log that could not be opened is tried again
_STRAYS = 5.0  # seconds between looks at strays, which a change in a joined file may mend too
_SILENCE_SAVED = 10_000_000  # microseconds of silence that a restart may forget


class Runner:
    """Several threads may call it. Each takes the jobs that no other has."""

    def __init__(self, store: Store, settings: Rules) -> None:
        self._store, self._settings = store, settings
        self.host: Host = Here()
        self.silence: Silence | None = None  # only a server can tell
        self.is_held: Callable[[Job], bool] = lambda _: False  # its matches cannot go out
        self.on_saved: Callable[[Mapping[str, Sequence[Found]]], None] = lambda _: None  # by rule
        self.runs: dict[str, Run] = {}
        self._events: Events | None = None
        self._jobs: dict[str, Job] = {}
        self._attached: dict[str, Events] = {}  # what each run was last made ready for
        self._carried: dict[str, int] = {}  # the silence that each run had before this server
        self._unopened: dict[str, BolsterError] = {}  # by stream
        self._reopen_at = 0.0
        self._busy: set[str] = set()
        self._freed = threading.Condition()

    def follow(self, events: Events, jobs: Sequence[Job]) -> None:
        """From their next steps on, the jobs are these, and read with this release."""
        with self._freed:
            self._events, self._jobs = events, {job.key: job for job in jobs}
            self._refresh()

    def forget_outdated(self) -> None:
        """Another process may have taken jobs further."""
        with self._freed:
            stored, self._reopen_at = self._store.sequences(), 0.0
            for key, run in self.runs.items():
                if key not in self._busy and stored.get(key, 0) != run.sequence:
                    self._attached.pop(key, None)
                    run.sequence = -1
            self._refresh()

    def _refresh(self) -> None:
        """A run that is busy follows when it is free."""
        events, runs = self._events, dict(self.runs)
        if self._unopened and time.monotonic() >= self._reopen_at:
            self._unopened = {}
        free = (runs.keys() | self._jobs.keys()) - self._busy
        stale = [key for key in free if self._attached.get(key) is not events]
        if not (events and stale):
            return
        enrolled = self._store.enrolled()
        for key in stale:
            if not (job := self._jobs.get(key)) or key not in enrolled:
                runs.pop(key, None)
                self._attached.pop(key, None)
                continue
            (life, starts), run = enrolled[key], runs.get(key)
            if (
                run
                and run.sequence >= 0
                and run.job.identity != job.identity
                and not run.is_saved
                and not run.damage
            ):
                self._store.save([run.checkpoint()])  # its successor goes on from there
            was = run and run.sequence >= 0 and (run.job.identity, run.progress.life)
            if not run or was != (job.identity, life):
                run = runs[key] = Run.load(job, life, self._store)
                self._carried[key] = run.progress.silence
            run.job, run.not_before, run.strays_at, run.unplanned = job, 0.0, 0.0, run.damage
            try:
                names = events.streams_of(job.feed)
                if errors := [e for e in map(self._end, names) if isinstance(e, BolsterError)]:
                    run.unplanned = errors[0]
                    self._attached.pop(key, None)
                    continue
                run.attach(names, starts, events.streams)
                needs = (events.batch_needs(t, s) for t in job.feed.types.values() for s in names)
                run.joins = frozenset().union(*needs)
            except InvalidInput as error:
                run.unplanned = InvalidInput(error.cause, error.remedy)
            self._attached[key] = events
        self.runs = runs

    def _end(self, name: str) -> int | BolsterError:
        """A log that cannot be opened stops only the jobs that read it."""
        assert self._events is not None
        if error := self._unopened.get(name):
            return error
        try:
            return self._events.streams.log(name).end
        except BolsterError as failure:
            error = failure
        except OSError as failure:
            cause = f"The log of the stream {name} cannot be opened: {failure}"
            error = StateError(cause, "Check its files and their permissions.")
        self._unopened[name], self._reopen_at = error, time.monotonic() + _REOPEN
        return error

    def ends(self) -> dict[str, int]:
        """Of the streams that are read. One that no wrapper reads any more has none."""
        if not (events := self._events):
            return {}
        names = {name for run in self.runs.values() for name in run.progress.cursors}
        ends = {name: self._end(name) for name in names & events.release.streams.keys()}
        return {name: end for name, end in ends.items() if isinstance(end, int)}

    @contextmanager
    def _claimed(
        self,
        choose: Callable[[list[Run], Mapping[str, int]], list[Run]],
        keys: Collection[str] = (),
    ) -> Iterator[tuple[list[Run], Events, dict[str, int]]]:
        """Waits until those with the `keys` are free."""
        with self._freed:
            self._freed.wait_for(lambda: self._busy.isdisjoint(keys))
            self._refresh()
            events, ends = self._events, self.ends()
            assert events is not None
            if self.silence:
                self.silence.listen(ends)
            free = [run for key, run in self.runs.items() if key not in self._busy]
            for name, error in tuple(self._unopened.items()):
                for run in (each for each in free if name in each.progress.cursors):
                    run.unplanned = run.unplanned or error
                    self._attached.pop(run.job.key, None)
            runs = choose([run for run in free if not run.unplanned], ends)
            self._busy.update(taken := [run.job.key for run in runs])
        try:
            yield runs, events, ends
        finally:
            with self._freed:
                self._busy.difference_update(taken)
                self._freed.notify_all()

    def work(self, on_start: Callable[[], None]) -> bool:
        """One round of the group of jobs that has waited longest. Whether there was any."""
        with self._claimed(self._next_group) as (runs, events, ends):
            if runs:
                on_start()
                self._round(runs, events, ends, _UNSAVED)
            return bool(runs)

    def wait_for(self, key: str, patience: float) -> None:
        """Until the job has stored the matches of the events that there are now, or is stuck.

        That includes those that wait for earlier events, for as long as no others come.
        """
        goal = self.ends()

        def is_done(with_waiting: bool) -> bool:
            run = self.runs.get(key)
            if not run or run.unplanned or run.error or run.waiting or self.is_held(run.job):
                return True
            cursors = run.progress.cursors.items()
            if with_waiting and all(each.offset <= goal.get(name, 0) for name, each in cursors):
                return not (any(each.arrivals for _, each in cursors) or run.found)
            return not (run.lag(goal) or run.found or _must_look_back(run, goal))

        with self._freed:
            self._freed.wait_for(partial(is_done, False), patience)
        if self.time_to_matches(key) is not None:
            with self._freed:
                self._freed.wait_for(partial(is_done, True), arrivals.LONG_SLACK / 1e6 + patience)

    def time_to_matches(self, key: str) -> float | None:
        """The seconds until the job's latest events have waited, if that gives it matches."""
        run = self.runs.get(key)
        if not run or run.is_edited or run.unplanned or run.error or run.waiting:
            return None
        progress, state = run.progress, run.state
        ripe_at = max(map(arrivals.ripe_at, progress.cursors.values()), default=BEGINNING)
        reached = watermark_of(arrivals.settled(progress), self._quiet(run))
        if ripe_at == BEGINNING or progress.due is None or progress.due > reached:
            return None
        step = perform(Task(run.job, state, Batch({}, reached, len(progress.cursors) == 1)))
        if isinstance(step, BolsterError) or not step.matches:
            return None
        return min(max(ripe_at - durations.now(), 0), arrivals.LONG_SLACK) / 1e6

    def catch_up(self, keys: Collection[str]) -> None:
        """Takes these jobs to the present ends of their streams, or as far as they can go."""
        goal = self.ends()

        def choose(free: list[Run], ends: Mapping[str, int]) -> list[Run]:
            wanted = (run for run in free if run.job.key in left and not self.is_held(run.job))
            ends = {**ends, **goal}
            return [r for r in wanted if not r.is_saved or self._can_go_on(r, ends, self._quiet(r))]

        left = set(keys)
        while left:
            with self._claimed(choose, left) as (runs, events, ends):
                left = self._round(runs, events, ends, 0) if runs else set()

    def _next_group(self, free: list[Run], ends: Mapping[str, int]) -> list[Run]:
        """Jobs that join other batch data, fail or are far behind must not delay the rest."""
        now, groups = time.monotonic(), defaultdict(list)
        # One lane is kept for those that no source can hold up.
        is_crowded = (
            len({self.runs[k].served_at for k in self._busy if self.runs[k].joins}) >= LANES - 1
        )
        for run in (each for each in free if not (is_crowded and each.joins)):
            if now >= run.not_before and self._has_work(run, ends, now):
                is_slow = run.error is not None or run.lag(ends) > self._settings.batch
                groups[run.job.kind, run.joins, is_slow, _must_look_back(run, ends)].append(run)
        group = min(groups.values(), key=lambda runs: min(r.served_at for r in runs), default=[])
        for run in group:
            run.served_at = now
        return group

    def _has_work(self, run: Run, ends: Mapping[str, int], now: float) -> bool:
        if self.is_held(run.job):
            return False
        if run.lag(ends) or (not run.is_saved and now - run.saved_at >= _UNSAVED):
            return True
        progress, quiet = run.progress, self._quiet(run)
        if self._can_go_on(run, ends, quiet):
            return True
        if not quiet.streams or progress.due is None:
            return False
        is_unsaved = quiet.length - progress.silence > _SILENCE_SAVED
        return is_unsaved or watermark_of(progress, quiet) > progress.watermark

    def _can_go_on(self, run: Run, ends: Mapping[str, int], quiet: Quiet) -> bool:
        if run.lag(ends) or _must_look_back(run, ends):
            return True
        return arrivals.is_ripe(run.progress, durations.now(), quiet)

    def _quiet(self, run: Run) -> Quiet:
        if not self.silence:
            return Quiet()
        return self.silence.quiet(run.job.feed, run.progress, self._carried[run.job.key])

    def _round(
        self, runs: list[Run], events: Events, ends: Mapping[str, int], unsaved: float
    ) -> set[str]:
        """Gives the keys of those that came further."""
        nexts: dict[Run, Next] = {}
        with Round(events, ends, (run.job.feed for run in runs), self._settings) as round:
            for run in runs:
                with _failing(run):
                    self._look_back(run, round)
                    nexts[run] = self._next(run, round)
        tasks = [Task(r.job, r.state, n.batch, r.steps) for r, n in nexts.items() if n.batch]
        try:
            steps = self.host.run(tasks) if tasks else {}
        except BolsterError as error:
            steps = {task.job.key: error for task in tasks}
        moved = set()
        for run, next in nexts.items():
            with _failing(run):
                if next.progress.cursors != run.progress.cursors:
                    moved.add(run.job.key)
                elif run.lag(ends):  # a stream waits for a fix, or its log was begun anew
                    run.not_before = time.monotonic() + _UNSAVED
                self._take(run, next, steps[run.job.key] if next.batch else None)
        now = time.monotonic()
        self._save([r for r in runs if not r.is_saved and (r.found or now - r.saved_at >= unsaved)])
        return {run.job.key for run in runs if not run.error} & moved

    def _look_back(self, run: Run, round: Round) -> None:
        """Reads the earlier events that it needs. Only all of that is ever checkpointed."""
        job, past = run.job, round.past

        def take(resumed: resuming.Resumed) -> None:
            run.told = None if resumed.state is not run.state or resumed.matches else run.told
            run.take(resumed.progress, resumed.state, resumed.matches, self._store)

        if run.is_edited:
            take(resuming.edited(job, run.progress, run.state, past))
        if run.progress.is_new and not resuming.looks_back(job, run.progress):
            run.progress = replace(run.progress, is_new=False)
        if run.progress.is_new and (first := round.first_time(job.feed, run.progress)) is not None:
            take(resuming.begun(job, run.progress, first, past))
        if run.has_strays_due(time.monotonic()) and not run.found:
            told = partial(Told.since, self._store, job.name)
            take(recovered(job, run.progress, run.state, past, told))
            run.strays_at = time.monotonic() + _STRAYS

    def _take(self, run: Run, next: Next, step: Step | BolsterError | None) -> None:
        if isinstance(step, BolsterError):
            raise step
        if step:
            run.take(replace(next.progress, due=step.due), step.state, [step.matches], self._store)
            run.steps += 1
        else:
            run.progress = next.progress
        run.waiting, run.error, run.pause = next.waiting, None, 0.0

    def _next(self, run: Run, round: Round) -> Next:
        next = round.next(run.job.feed, run.progress, quiet := self._quiet(run))
        if next.progress.events != run.progress.events:
            self._carried[run.job.key] = 0
        if quiet.length:
            return replace(next, progress=replace(next.progress, silence=quiet.length))
        return next

    def _save(self, runs: list[Run]) -> None:
        if not runs:
            return
        try:
            refused = self._store.save([run.checkpoint() for run in runs])
        except BolsterError as error:
            for run in runs:
                run.failed(error)
            return
        found = {run.job.name: run.found for run in runs if run.found}
        for run in runs:
            if run.job.key in refused:
                run.sequence = -1
                self._attached.pop(run.job.key, None)
            else:
                run.note_saved()
        self.on_saved(found)


def _must_look_back(run: Run, ends: Mapping[str, int]) -> bool:
    if run.progress.is_new and run.lag(ends) and resuming.looks_back(run.job, run.progress):
        return True
    return run.is_edited or run.has_strays_due(time.monotonic())


@contextmanager
def _failing(run: Run) -> Iterator[None]:
    """The run stays where it was, and no other is concerned."""
    try:
        yield
    except BolsterError as error:
        run.failed(error)
    except Exception as error:
        log.exception("The %s %s failed", run.job.kind, run.job.name)
        run.failed(EngineError(f"Its events could not be read: {error}", "See the server's log."))
