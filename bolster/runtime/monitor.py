"""The workload's log: which shapes of query are asked, how they went, and how often sources change.

A query only joins a queue. The queue is summed up and appended to a journal a moment later, or when
the process ends. Records of one shape merge, so that many processes can share the journal.
"""

import atexit
import hashlib
import json
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from bolster import settings
from bolster.algebra.nodes import Dataset
from bolster.results.answer import Question
from bolster.sources.cache import write_atomically

if TYPE_CHECKING:
    from bolster.runtime.hooks import Observation

log = logging.getLogger("bolster")
MOST_SHAPES = 500
MOST_BYTES = 2 * 2**20  # of the journal, which is then rewritten at half this size or less
LONGEST_SAMPLE = 20_000  # characters; a longer query is not logged
_MOST_SAMPLES = 8
_MOST_TIMINGS = 6
_RECENT_RUNS = 5  # the weight that earlier runs have at most in a recent time
_DELAY = 2  # seconds from a query to the journal

Route = tuple[str, ...]  # the materializations that a query read


def shape_id(shape: str) -> str:
    return hashlib.sha256(shape.encode(errors="replace")).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class Timing:
    """`seconds` is the recent mean of the `typical` runs: those with nothing to plan or stage."""

    runs: int
    total: float
    typical: int
    seconds: float

    def then(self, later: "Timing") -> "Timing":
        weight = min(self.typical, _RECENT_RUNS)
        mean = (self.seconds * weight + later.seconds * later.typical) / (
            weight + later.typical or 1
        )
        typical = self.typical + later.typical
        return Timing(self.runs + later.runs, self.total + later.total, typical, mean)


@dataclass(frozen=True, slots=True)
class Shape:
    """The queries that differ only in their constants."""

    id: str
    samples: tuple[Question, ...]  # the latest last
    needs: Mapping[str, frozenset[str]]
    count: int
    frequency: float  # the count, faded with age
    last_seen: float
    rows: int | None
    timings: Mapping[Route, Timing]  # of those that were answered; the latest route last

    @property
    def question(self) -> Question:
        return self.samples[-1]


@dataclass(frozen=True, slots=True)
class Changes:
    """A wrapper's last known version, and the faded count of those before it."""

    version: str
    time: float
    frequency: float


class Monitor:
    def __init__(
        self, state: Path, tuning: settings.Tuning, clock: Callable[[], float] = time.time
    ) -> None:
        self._path, self._half_life, self._clock = state / "workload.jsonl", tuning.half_life, clock
        self._queue: deque[Observation] = deque()
        self._lock = threading.Lock()
        self._is_due = False
        self._versions: dict[str, str] = {}  # those that this process has logged
        self.observed = 0

    def observe(self, observation: "Observation") -> None:
        self._queue.append(observation)
        self.observed += 1
        if not self._is_due:
            self._is_due = True
            atexit.register(self.flush)
            timer = threading.Timer(_DELAY, self.flush)
            timer.daemon = True
            with suppress(RuntimeError):  # no thread starts while the process ends
                timer.start()

    def flush(self, versions: Mapping[str, str] | None = None) -> None:
        """Writes what was observed, and the `versions` that wrappers were seen to have."""
        with self._lock:
            atexit.unregister(self.flush)
            self._is_due = False
            taken = [self._queue.popleft() for _ in range(len(self._queue))]
            now, by_shape = self._clock(), dict[str, list["Observation"]]()
            seen: list[tuple[str, str]] = []
            for each in taken:
                by_shape.setdefault(each.shape, []).append(each)
                if not each.warm:
                    seen += each.versions.items()
            records = [_shape_record(s) for group in by_shape.values() if (s := _sum(group, now))]
            for wrapper, version in (*seen, *(versions or {}).items()):
                if self._versions.get(wrapper) != version:
                    self._versions[wrapper] = version
                    records.append(_changes_record(wrapper, Changes(version, now, 0)))
            try:
                self._append(records)
            except OSError as error:  # a full disk must not fail a query
                log.debug("The workload was not logged: %s", error)

    def _append(self, records: list[str]) -> None:
        if not records or not self._path.parent.is_dir():
            return
        with FileLock(self._path.with_suffix(".lock")):
            with open(self._path, "a", opener=lambda p, flags: os.open(p, flags, 0o600)) as journal:
                journal.write("".join(records))
                size = journal.tell()
            if size > MOST_BYTES:
                write_atomically(self._path, self._compacted(), mode=0o600)

    def _compacted(self) -> str:
        shapes, changes = self._read()
        latest = sorted(changes.items(), key=lambda each: -each[1].time)
        kept = _within(MOST_BYTES // 8, (_changes_record(*each) for each in latest))
        # Half of the room is the newcomers', who could otherwise never catch up.
        newest = sorted(shapes, key=lambda shape: -shape.last_seen)
        mixed = {s.id: s for pair in zip(self._ranked(shapes), newest, strict=True) for s in pair}
        records = map(_shape_record, list(mixed.values())[:MOST_SHAPES])
        return kept + _within(MOST_BYTES // 2 - len(kept), records)

    def shapes(self) -> list[Shape]:
        """The most frequent first, with frequencies as of now."""
        self.flush()
        now = self._clock()
        return [
            replace(shape, frequency=self._faded(shape.frequency, now - shape.last_seen))
            for shape in self._ranked(self._read()[0])[:MOST_SHAPES]
        ]

    def changes(self) -> dict[str, float]:
        """How often each wrapper's data was seen to change, faded as the queries are."""
        self.flush()
        now = self._clock()
        return {w: self._faded(c.frequency, now - c.time) for w, c in self._read()[1].items()}

    def _ranked(self, shapes: list[Shape]) -> list[Shape]:
        now = self._clock()
        return sorted(shapes, key=lambda s: (-self._faded(s.frequency, now - s.last_seen), s.id))

    def _faded(self, amount: float, age: float) -> float:
        return float(amount * 0.5 ** (max(age, 0) / self._half_life))

    def _read(self) -> tuple[list[Shape], dict[str, Changes]]:
        shapes: dict[str, Shape] = {}
        changes: dict[str, Changes] = {}
        try:
            lines = self._path.read_bytes().splitlines()
        except OSError:
            lines = []
        for line in lines:
            with suppress(ValueError, TypeError, KeyError, AttributeError):  # cut short by a kill
                record = json.loads(line)
                if "wrapper" in record:
                    wrapper = record.pop("wrapper")
                    changes[wrapper] = self._changed(changes.get(wrapper), Changes(**record))
                else:
                    shape = _shape_of(record)
                    shapes[shape.id] = self._merged(shapes.get(shape.id), shape)
        return list(shapes.values()), changes

    def _changed(self, earlier: Changes | None, later: Changes) -> Changes:
        if earlier is None or earlier.version == later.version:
            return earlier or later
        return replace(
            later, frequency=self._faded(earlier.frequency, later.time - earlier.time) + 1
        )

    def _merged(self, earlier: Shape | None, later: Shape) -> Shape:
        if earlier is None:
            return later
        timings = dict(earlier.timings)
        for route, timing in later.timings.items():
            timings[route] = timings.pop(route).then(timing) if route in timings else timing
        older = [sample for sample in earlier.samples if sample not in later.samples]
        faded = self._faded(earlier.frequency, later.last_seen - earlier.last_seen)
        return replace(
            later,
            samples=(*older, *later.samples)[-_MOST_SAMPLES:],
            count=earlier.count + later.count,
            frequency=faded + later.frequency,
            rows=earlier.rows if later.rows is None else later.rows,
            timings=dict(list(timings.items())[-_MOST_TIMINGS:]),
        )


def _sum(group: list["Observation"], now: float) -> Shape | None:
    samples: list[Question] = []
    for each in reversed(group[-8 * _MOST_SAMPLES :]):
        question = each.question
        length = len(question.text) + sum(map(len, question.arguments.values()))
        if len(samples) < _MOST_SAMPLES and length <= LONGEST_SAMPLE and question not in samples:
            samples.insert(0, question)
    if not samples:
        return None
    routes: dict[Route, list[Observation]] = {}
    for each in group:
        if each.error is None:
            routes.setdefault(each.kept, []).append(each)
    timings = {}
    for route, runs in routes.items():
        typical = [each.seconds for each in runs if each.warm]
        total = sum(each.seconds for each in runs)
        timings[route] = Timing(len(runs), total, len(typical), sum(typical) / (len(typical) or 1))
    last, count = group[-1], len(group)
    name = shape_id(last.shape)
    return Shape(name, tuple(samples), last.needs, count, count, now, last.rows, timings)


def _line(record: Mapping[str, Any]) -> str:
    """The line break comes first, so that a record that was cut short spoils no other."""
    return "\n" + json.dumps(record, separators=(",", ":"))


def _changes_record(wrapper: str, changes: Changes) -> str:
    return _line({"wrapper": wrapper, **asdict(changes)})


def _shape_record(shape: Shape) -> str:
    samples = [
        [q.text, dict(q.arguments), q.dataset and asdict(q.dataset), q.partial, q.optimize]
        for q in shape.samples
    ]
    return _line(
        {
            **{k: getattr(shape, k) for k in ("id", "count", "frequency", "last_seen", "rows")},
            "samples": samples,
            "needs": {wrapper: sorted(names) for wrapper, names in shape.needs.items()},
            "timings": [
                [r, t.runs, t.total, t.typical, t.seconds] for r, t in shape.timings.items()
            ],
        }
    )


def _shape_of(record: dict[str, Any]) -> Shape:
    samples = tuple(
        Question(text, arguments, graphs and Dataset(*map(tuple, graphs.values())), *flags)
        for text, arguments, graphs, *flags in record["samples"]
    )
    needs = {wrapper: frozenset(names) for wrapper, names in record["needs"].items()}
    timings = {tuple(route): Timing(*timing) for route, *timing in record["timings"]}
    record.update(samples=samples, needs=needs, timings=timings)
    return Shape(**record)


def _within(size: int, records: Iterable[str]) -> str:
    kept = []
    for record in records:
        if len(record) <= size:
            kept.append(record)
            size -= len(record)
    return "".join(kept)
