"""One stream's events as its wrappers' tables: all of them for a query, or a range for a rule."""

import shutil
import threading
import time
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from bolster.engines.duck import Session
from bolster.errors import EngineError
from bolster.model.wrapper import Wrapper
from bolster.sources.cache import digest
from bolster.sources.files import current_stamp
from bolster.sources.inspect import Inspector, cache_key
from bolster.sources.parquet_files import read_parquet
from bolster.sources.piece import Piece, assemble
from bolster.sources.pinning import Pin
from bolster.sources.prepared import Prepared
from bolster.sources.problems import Problem
from bolster.sources.streams import held
from bolster.sources.streams.log import Expired, Log
from bolster.sources.streams.notes import Notes
from bolster.sources.streams.staging import Learnt, Terms, numbered, register
from bolster.sources.tables import Tables
from bolster.sql.text import string

T = TypeVar("T")
Range = tuple[int, int]
Held = list[tuple[str, Problem]]  # each with the name of the wrapper that met it
# The open segment is cut at multiples of these, so that a query types few events again.
_STEPS = (2**16, 2**12)
_FEW, _MANY = 2000, 20_000  # events: for the light engine, and worth typing ahead
_QUICKLY = "FORMAT parquet, COMPRESSION snappy, DICTIONARY_SIZE_LIMIT 0, WRITE_BLOOM_FILTER false"
_MET = 1024  # batches
_RECENT = 3  # batches that are kept for other consumers


@dataclass(frozen=True)
class Batch:
    """A range of events. Its files last as long as it does."""

    start: int
    stop: int
    prepared: Mapping[str, Prepared]  # by wrapper
    waiting: str | None = None  # why it stops where it does, if that is for a held event
    passed: int = 0  # held events in the range, which it lacks wholly or in part
    files: "_Files | None" = None
    rows: Mapping[str, pa.Table] = field(default_factory=dict)  # by the names in its tables' SQL

    def register(self, session: Session) -> None:
        """Lets the session read its tables, if that may also read their folders."""
        for name, rows in self.rows.items():
            session.register(name, rows)


class _Files:
    """A scratch folder that goes with the last reference to it."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / uuid.uuid4().hex
        self.path.mkdir(parents=True)
        weakref.finalize(self, shutil.rmtree, self.path, True)


@dataclass
class _Findings:
    """All that is held among the events before `done`."""

    key: object = None
    done: int = 0
    held: Held = field(default_factory=list)


class Typist:
    """For events from anywhere."""

    def __init__(self, notes: Notes, state: Path, inspector: Inspector, tables: Tables) -> None:
        self.notes, self._inspector, self._tables = notes, inspector, tables
        self._scratch = state / "tmp"
        self._terms: deque[Terms] = deque(maxlen=2)  # a draft is tried beside the release

    def terms(self, versions: Sequence[Wrapper]) -> Terms:
        last = next((each for each in tuple(self._terms) if each.versions == tuple(versions)), None)
        if (terms := Terms.of(versions, self.notes, last)) is not last:
            self._terms.appendleft(terms)
        return terms

    def recognise(self, events: pa.Array) -> Callable[[range], None] | None:
        return self._terms[0].recognise(events) if self._terms else None

    def _settled(self, versions: Sequence[Wrapper], work: Callable[[Terms], T]) -> T:
        while True:
            with suppress(Learnt):
                return work(self.terms(versions))

    def _pieces(
        self, terms: Terms, targets: Mapping[Wrapper, Path], events: pa.Array, first: int
    ) -> dict[Wrapper, Piece]:
        """An event that no version reads is a problem of each."""
        if len(events) <= _FEW and (known := terms.routine_for(first, first + len(events))):
            with suppress(EngineError), self._inspector.session(light=True) as session:
                register(session, "events", numbered(events, first))
                return {
                    w: known[1].run(session) if w.name == known[0] else Piece() for w in targets
                }
        folders = (each.folders for wrapper in targets for each in wrapper.lookups.values())
        with self._inspector.session(frozenset().union(*folders)) as session:
            shares, unread = terms.sort(events, first, session)
            pieces = {}
            for wrapper, target in targets.items():
                share = shares.get(wrapper.name)
                piece = terms.piece(wrapper, share, session, target) if share else Piece()
                pieces[wrapper] = replace(piece, problems=(*unread, *piece.problems))
        return pieces

    def _prepared(
        self, wrapper: Wrapper, pieces: list[tuple[str, Piece]], joined: Prepared, version: str
    ) -> Prepared:
        dismissed = self.notes.of("dismissed")
        found = (*joined.problems, *(each for _, piece in pieces for each in piece.problems))
        problems = held.merged(held.decided(wrapper, each, dismissed) for each in found)
        filled = [(path, piece) for path, piece in pieces if piece.staged]
        read = read_parquet if all(piece.rows is None for _, piece in filled) else _registered
        table = assemble(list(wrapper.attributes), filled, version, True, read) if filled else None
        return Prepared(table, tuple(problems), self._inspector.folders(), keys=joined.keys)

    def batch(self, versions: Sequence[Wrapper], pin: Pin, events: pa.Array, first: int) -> Batch:
        joined = dict(self._tables.joined(each, pin) for each in versions)
        files = _Files(self._scratch)
        targets = {each: files.path / f"{i}.parquet" for i, each in enumerate(joined)}
        pieces = self._settled(versions, lambda t: self._pieces(t, targets, events, first))
        prepared = {
            w.name: self._prepared(w, [(str(path), pieces[w])], joined[w], digest(path))
            for w, path in targets.items()
        }
        passed = sum(each.count for _, each in held_in(prepared))
        rows = {_name(str(path)): pieces[w].rows for w, path in targets.items() if pieces[w].rows}
        return Batch(first, first + len(events), prepared, None, passed, files, rows)


def _name(path: str) -> str:
    """For rows that are in memory, and not in that file."""
    return f"typed_{Path(path).stem}"


def _registered(paths: list[str]) -> str:
    return _name(*paths)


def held_in(prepared: Mapping[str, Prepared]) -> Held:
    """Each problem once, though every version has those of the events that none reads."""
    found = {problem: name for name, each in prepared.items() for problem in each.problems}
    return [(name, problem) for problem, name in found.items()]


class Reader(Typist):
    def __init__(self, log: Log, state: Path, inspector: Inspector, tables: Tables) -> None:
        super().__init__(log.notes, state, inspector, tables)
        self.log = log
        self._staged: dict[str, dict[str, tuple[Piece, object]]] = {}  # by wrapper and key
        self._recent: deque[tuple[object, Batch]] = deque(maxlen=_RECENT)
        # What consumers have met, so that a check for alerts need not read the same events again.
        self._met: deque[tuple[object, range, Held]] = deque(maxlen=_MET)
        self._ahead: tuple[object, Range, Future[Batch]] | None = None
        self._typing = ThreadPoolExecutor(1, "bolster-typing")
        self._barrier: tuple[object, Problem] | None = None
        self._findings, self._finding = _Findings(), threading.Lock()
        self.last_read = -1, 0.0  # where a consumer's latest batch stopped, and when

    def _ranges(self, end: int) -> Iterator[Range]:
        """They stay the same as the log grows, but for the last few."""
        firsts = [each for each in self.log.extent().firsts if each <= end]
        if firsts:
            cuts = {*firsts, *self.notes.of("dismissed").values(), end}
            cuts |= {firsts[-1] + (end - firsts[-1]) // step * step for step in _STEPS}
            yield from pairwise(sorted(each for each in cuts if firsts[0] <= each <= end))

    def _cached(self, terms: Terms, wrapper: Wrapper, span: Range) -> tuple[str, Path, Piece]:
        key = f"{span[0]}-{digest(cache_key(wrapper, ()), terms.key, self.log.edition, span)}"
        cache = self._inspector.cache
        target = cache.path(wrapper.name, f"{key}.parquet")
        piece, stamp = self._staged.get(wrapper.name, {}).get(key, (None, None))
        if piece and stamp == current_stamp(target):
            return key, target, piece

        def staged() -> Any:
            files, events = _Files(self._scratch), self.log.events(*span)
            found = self._pieces(terms, {wrapper: files.path / "rows"}, events, span[0])[wrapper]
            if found.rows:
                with self._inspector.session() as session:
                    session.register("typed", found.rows)
                    session.rows(f"COPY typed TO {string(str(files.path / 'rows'))} ({_QUICKLY})")
            if found.staged:
                (files.path / "rows").replace(target)
            return replace(found, rows=None).to_json()

        return key, target, Piece.from_json(cache.remember(wrapper.name, key, staged, target))

    def prepared(self, declared: Wrapper, pin: Pin, end: int) -> Prepared:
        """Of all events before `end`."""
        versions = [w for w in pin if w.is_stream and w.source == declared.source]
        wrapper, joined = self._tables.joined(declared, pin)

        def staged(terms: Terms) -> list[tuple[str, Path, Piece]]:
            spans, found = list(self._ranges(end)), []
            for done, span in enumerate(spans):
                self._inspector.progress(f"Staging {wrapper.name}", done, len(spans))
                with suppress(Expired):
                    found.append(self._cached(terms, wrapper, span))
            if self.terms(versions).key != terms.key:
                raise Learnt
            return found

        found = self._settled(versions, staged)
        known = {key: (piece, current_stamp(path)) for key, path, piece in found}
        self._staged[wrapper.name] = dict(known)
        pieces = [(str(path), piece) for _, path, piece in found]
        prepared = self._prepared(wrapper, pieces, joined, digest(list(known)))
        return replace(
            prepared,
            problems=tuple(map(held.worded, prepared.problems)),
            staged={str(path): known[key][1] for key, path, piece in found if piece.staged},
            keys=prepared.keys.union(known),
        )

    def _state(self, versions: Sequence[Wrapper], pin: Pin) -> object:
        """While it stays the same, so does all that is found in a range."""
        return tuple(versions), self.terms(versions).key, self.notes.of("dismissed"), pin

    def _next(self, start: int, stop: int) -> int:
        marks = (each for each in self.notes.of("dismissed").values() if each > start)
        return min(stop, self.log.extent().segment_end(start), *marks)

    def _range(self, versions: Sequence[Wrapper], pin: Pin, start: int, stop: int) -> Batch:
        state = self._state(versions, pin)
        for known, batch in tuple(self._recent):
            if (batch.start, batch.stop) == (start, stop) and known == state:
                return batch
        batch = self.batch(versions, pin, self.log.events(start, stop), start)
        if self._state(versions, pin) == state:
            self._recent.append((state, batch))
            self._met.append((state, range(start, stop), held_in(batch.prepared)))
        return batch

    def _streamed(self, versions: Sequence[Wrapper], pin: Pin, start: int, stop: int) -> Batch:
        """While a consumer is far behind, the next range is typed as it works on this one."""
        state, ahead, batch = self._state(versions, pin), self._ahead, None
        if ahead and ahead[0] == state and ahead[1][0] == start and ahead[1][1] <= stop:
            self._ahead = None  # so that a failure is met only once
            batch = ahead[2].result()
        if batch is None or self._state(versions, pin) != state:
            batch = self._range(versions, pin, start, self._next(start, stop))
        is_clear = not any(each.problems for each in batch.prepared.values())
        end = min(self.log.end, batch.stop + stop - start)
        if is_clear and end - batch.stop >= _MANY and not (ahead and ahead[1][0] == batch.stop):
            span = batch.stop, self._next(batch.stop, end)
            self._ahead = state, span, self._typing.submit(self._range, versions, pin, *span)
        return batch

    def read(
        self, versions: Sequence[Wrapper], pin: Pin, start: int, stop: int, hold: float | None
    ) -> Batch:
        """It stops before a held event, or with a `hold` of None goes past all."""
        nothing = Batch(start, start, {each.name: Prepared(None) for each in versions})
        if self._next(start, stop) <= start:
            return nothing
        if hold is None:
            return self._streamed(versions, pin, start, stop)

        def waits_for(problem: Problem) -> bool:
            return not (
                problem.agreed
                or held.is_hopeless(problem)
                or self._is_passed(versions, pin, problem, hold)
            )

        state, barrier = self._barrier or (None, None)
        is_known = barrier and barrier.first == start and state == self._state(versions, pin)
        if not (barrier and is_known and waits_for(barrier)):
            batch = self._streamed(versions, pin, start, stop)
            found = sorted((p for _, p in held_in(batch.prepared)), key=lambda p: p.first or 0)
            barrier = next(filter(waits_for, found), None)
            if barrier is None:
                self.last_read = batch.stop, time.monotonic()
                return batch
            self._barrier = self._state(versions, pin), barrier
        cut = barrier.first or start
        batch = self._range(versions, pin, start, cut) if cut > start else nothing
        return replace(batch, waiting=f"{held.cause_of(barrier)}. {barrier.remedy}")

    def _is_passed(
        self, versions: Sequence[Wrapper], pin: Pin, problem: Problem, hold: float
    ) -> bool:
        if problem.first is None or time.time() - self.log.received(problem.first) < hold:
            return False
        end, reason = self.log.end, held.reason_of(problem)
        alike = [
            each
            for _, each in self.held(versions, pin, end)
            if held.reason_of(each) == reason and each.first is not None and not each.agreed
        ]
        first = min((each.first or 0 for each in alike), default=problem.first)
        return held.are_strays(sum(each.count for each in alike), end - first)

    def held(self, versions: Sequence[Wrapper], pin: Pin, end: int) -> Held:
        """Among the events before `end`, or some more."""

        def gathered(terms: Terms) -> Held:
            state, start = self._state(versions, pin), self.log.start
            if (found := self._findings).key != (state, start):
                found = self._findings = _Findings((state, start), start)
            met = {span.start: (span.stop, own) for s, span, own in tuple(self._met) if s == state}
            while found.done < end:
                if found.done in met:
                    stop, own = met[found.done]
                else:
                    ahead = min((each for each in met if each > found.done), default=end)
                    stop, own = self._next(found.done, min(ahead, end)), Held()
                    with suppress(Expired):
                        own = self._held_in(terms, pin, (found.done, stop))
                if self.terms(versions).key != terms.key:
                    raise Learnt
                found.done = max(stop, self.log.start)
                found.held = _merged(found.held + own) if own else found.held
            return found.held

        with self._finding:
            return self._settled(versions, gathered)

    def _held_in(self, terms: Terms, pin: Pin, span: Range) -> Held:
        """A whole segment is staged as for a query, so that it is read once by all processes."""
        if not set(span) <= set(self.log.extent().firsts):
            events = self.log.events(*span)
            return held_in(self.batch(terms.versions, pin, events, span[0]).prepared)
        prepared = {}
        for wrapper, joined in (self._tables.joined(each, pin) for each in terms.versions):
            _, path, piece = self._cached(terms, wrapper, span)
            prepared[wrapper.name] = self._prepared(wrapper, [(str(path), piece)], joined, "")
        return held_in(prepared)

    def drop_expired(self, versions: Sequence[Wrapper]) -> None:
        """The staged copies of events that the log no longer has."""
        start = self.log.start
        for wrapper in versions:
            for path in self._inspector.cache.path(wrapper.name, "").glob("[0-9]*-*"):
                if (first := path.name.partition("-")[0]).isdigit() and int(first) < start:
                    path.unlink(missing_ok=True)


def _merged(found: Held) -> Held:
    names = dict.fromkeys(name for name, _ in found)
    return [(n, each) for n in names for each in held.merged(p for own, p in found if own == n)]
