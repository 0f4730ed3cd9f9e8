"""Events as typed rows: sorted among the versions, and then staged as a file's rows are."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bolster.engines.duck import Session
from bolster.errors import EngineError, Exhausted, SourceError, Stopped
from bolster.model.facts import ROW_COLUMN
from bolster.model.wrapper import Wrapper
from bolster.sources import json_files, readers
from bolster.sources.cache import digest, lasting_digest
from bolster.sources.columns import Columns
from bolster.sources.files import FileVersion
from bolster.sources.json_layouts import Layouts, OtherTimes
from bolster.sources.parse import NESTED, Unsettled
from bolster.sources.piece import Piece
from bolster.sources.problems import MOST_NAMED, Problem
from bolster.sources.raw import Raw, Reading
from bolster.sources.stage import Routine, routine, stage
from bolster.sources.streams import lines
from bolster.sources.streams.notes import Notes
from bolster.sources.streams.shapes import Judge, Shape, junk, shape_of
from bolster.sources.tables import untyped_columns
from bolster.vocabulary import DECIMAL, DOUBLE, INTEGER

_MOST_SHAPES, _LONGEST_SHAPE = 256, 2**16  # that are noted; characters
_AT_ONCE = 2**15  # events that one of the engine's threads takes
_KEPT = 64  # events of earlier batches, that a new routine must read too
_PAUSE = 16  # batches that are read with care, after one for which no routine was found
_VOUCHED = 128  # batches
_WIDER = {INTEGER: (DECIMAL, DOUBLE), DECIMAL: (DOUBLE,)}


class Learnt(Exception):
    """The events changed how the stream is read. Whoever asked starts again with new Terms."""


@dataclass(frozen=True)
class Share:
    events: pa.Table  # `json` and ROW_COLUMN, in order
    is_plain: bool  # all have a known layout


@dataclass
class _Habit:
    """How one version's plain events are read."""

    layouts: Layouts
    routine: Routine | None = None
    sample: pa.Table | None = None
    pause: int = 0
    # The offsets of batches that were found plain when they were appended.
    vouched: deque[range] = field(default_factory=lambda: deque(maxlen=_VOUCHED))

    def is_vouched(self, start: int, stop: int) -> bool:
        for each in sorted(self.vouched, key=lambda each: each.start):
            start = each.stop if start in each else start
        return start >= stop


@dataclass
class Terms:
    """All that decides how a stream's events are read, and what was compiled for that."""

    versions: tuple[Wrapper, ...]
    notes: Notes
    judge: Judge
    types: Mapping[str, str]  # by `_type_key`
    key: str
    _habits: dict[str, _Habit] = field(default_factory=dict)
    _noted: tuple[object, ...] = ()

    @classmethod
    def of(cls, versions: Sequence[Wrapper], notes: Notes, last: "Terms | None") -> "Terms":
        noted = shapes, usual, types = notes.of("shape"), notes.of("usual"), notes.of("type")
        if last and (last.versions, last._noted) == (tuple(versions), noted):
            return last
        seen = [(first, shape) for first, text in shapes.values() if (shape := shape_of(text))]
        judge = Judge(versions, seen, usual)
        texts = [(each.name, each.text) for each in versions]
        # The shapes that were too many to note have no part in `suspects`.
        key = digest(texts, judge.suspects, sorted(usual), sorted(types.items()))
        is_same = last and (last.versions, last.key) == (tuple(versions), key)
        habits = last._habits if last and is_same else {}
        return cls(tuple(versions), notes, judge, types, key, habits, noted)

    def _types_of(self, wrapper: Wrapper) -> dict[str, str]:
        keys = {name: _type_key(wrapper, name) for name in untyped_columns(wrapper)}
        return {name: self.types[key] for name, key in keys.items() if key in self.types}

    def _habit(self, wrapper: Wrapper) -> _Habit:
        if wrapper.name not in self._habits:
            layouts = Layouts(wrapper, self._types_of(wrapper), plain_times=True)
            self._habits.setdefault(wrapper.name, _Habit(layouts))
        return self._habits[wrapper.name]

    def _learn(self, wrapper: Wrapper, example: str) -> None:
        """A habit gives way only to one whose routine is right for all that it found plain."""
        try:
            self._habit(wrapper).layouts.learn(example)
        except OtherTimes:
            self._habits[wrapper.name] = _Habit(Layouts(wrapper, self._types_of(wrapper)))
            self._learn(wrapper, example)

    def _fit(self, wrapper: Wrapper, events: pa.Table) -> pa.ChunkedArray | None:
        """Whether each has one of the wrapper's layouts."""
        if pattern := self._habit(wrapper).layouts.pattern:
            return _fit(pattern, events["json"])
        return None

    def recognise(self, events: pa.Array) -> Callable[[range], None] | None:
        """If all are plain for one version, then a way to say so once they have their offsets."""
        for habit in tuple(self._habits.values()):
            pattern = habit.layouts.pattern
            if pattern and pc.all(_fit(pattern, events[:1])).as_py():
                return habit.vouched.append if _all_fit(pattern, events) else None
        return None

    def routine_for(self, start: int, stop: int) -> tuple[str, Routine] | None:
        """With its wrapper's name, if the events are already known to be plain for one."""
        for name, habit in tuple(self._habits.items()):
            if habit.routine and habit.is_vouched(start, stop):
                return name, habit.routine
        return None

    def sort(
        self, events: pa.Array, first: int, session: Session
    ) -> tuple[dict[str, Share], list[Problem]]:
        """Each version's events, and why the others are held aside."""
        rest, shares = numbered(events, first), dict[str, Share]()
        if known := self.routine_for(first, first + len(events)):
            return {known[0]: Share(rest, True)}, []
        for wrapper in reversed(self.versions):
            fit = self._fit(wrapper, rest) if len(rest) else None
            if fit is not None and pc.all(fit).as_py():
                return shares | {wrapper.name: Share(rest, True)}, []
            if fit is not None and pc.any(fit).as_py():
                shares[wrapper.name] = Share(rest.filter(fit), True)
                rest = rest.filter(pc.invert(fit))
        groups, problems = list(grouped(rest, session)), list[Problem]()
        judge, own = self._noting(groups), dict[Wrapper, list[pa.Table]]()
        for shape, group in groups:
            reader, problem = judge.verdict(shape) if shape else (None, junk(self.versions))
            if reader:
                own.setdefault(reader, []).append(group)
            if problem:
                named = tuple(group[ROW_COLUMN][:MOST_NAMED].to_pylist())
                problems.append(replace(problem, first=named[0], count=len(group), offsets=named))
            elif reader:
                self._learn(reader, group["json"][0].as_py())
        for wrapper, parts in own.items():
            # The pattern is compiled anew for each chunk.
            fit = self._fit(wrapper, pa.concat_tables(parts).combine_chunks())
            parts += [shares[wrapper.name].events] if wrapper.name in shares else []
            is_plain = fit is not None and pc.all(fit).as_py()
            shares[wrapper.name] = Share(pa.concat_tables(parts).sort_by(ROW_COLUMN), is_plain)
        return shares, problems

    def _noting(self, groups: list[tuple[Shape | None, pa.Table]]) -> Judge:
        """Notes the shapes that are new."""
        known, new = self.notes.of("shape"), dict[str, tuple[int, str]]()
        for shape, group in groups:
            if shape and shape.id not in new and len(shape.structure) < _LONGEST_SHAPE:
                if shape.id in known:
                    is_news = _first(group) < known[shape.id][0]
                else:
                    is_news = len(known) + len(new) < _MOST_SHAPES
                if is_news:
                    new[shape.id] = _first(group), shape.structure
        if new:
            self.notes.put("shape", new)
        if (now := Terms.of(self.versions, self.notes, self)).key != self.key:
            raise Learnt
        return now.judge

    def piece(self, wrapper: Wrapper, share: Share, session: Session, target: Path) -> Piece:
        """The wrapper has the tables of its look-ups."""
        name = wrapper.source
        file = FileVersion(name, f"the stream {name}", name, (0, 0, 0, 0))
        reading = Reading(wrapper, file, session, target.parent)
        register(session, "events", share.events)
        if share.is_plain and (piece := self._by_routine(reading, share.events)):
            return piece
        try:
            raw = readers.shaped(reading, json_files.of_events(reading, "events"))
            self._settle_types(reading, raw)
            with TemporaryDirectory(dir=target.parent) as scratch:
                own = replace(reading, scratch=Path(scratch))
                piece = stage(own, raw, self._types_of(wrapper), target)
        except (Exhausted, Stopped):
            raise
        except (SourceError, EngineError) as error:
            piece = Piece(problems=(Problem("unfit", error.cause, error.remedy),))
        # What is wrong with no event in particular is wrong with all.
        first, count = _first(share.events), len(share.events)
        problems = (
            replace(each, first=first, count=count) if each.first is None else each
            for each in piece.problems
        )
        return replace(piece, problems=tuple(problems))

    def _by_routine(self, reading: Reading, events: pa.Table) -> Piece | None:
        """None if something may be wrong with an event."""
        habit, session = self._habit(reading.wrapper), reading.session
        with suppress(EngineError):
            if habit.routine:
                return habit.routine.run(session)
        if habit.pause:
            habit.pause -= 1
            return None
        sample = pa.concat_tables([events, *filter(None, [habit.sample])])
        register(session, "earlier", sample)
        tried = habit.layouts.raw("earlier", reading.file.base_name).source
        session.rows(f"CREATE OR REPLACE TEMP TABLE tried AS FROM {tried}")
        raw = habit.layouts.raw("events", reading.file.base_name)
        raw = replace(raw, sample="tried", is_numbered=True)
        try:
            found = routine(reading, raw, self._types_of(reading.wrapper))
            piece = found.run(session)
        except (Unsettled, SourceError, EngineError):
            habit.pause = _PAUSE
            return None
        kept = np.unique(np.linspace(0, len(sample) - 1, _KEPT, dtype=int))
        habit.routine, habit.sample = found, sample.take(kept)
        return piece

    def _settle_types(self, reading: Reading, raw: Raw) -> None:
        """A column's first values give its type, and later numbers may widen it."""
        columns, new = Columns(reading, raw), {}
        for name in untyped_columns(reading.wrapper):
            known = self.types.get(key := _type_key(reading.wrapper, name))
            if known not in (None, *_WIDER) or not (options := columns.possible_types(name)):
                continue
            if known is None:
                new[key] = NESTED if NESTED in options else options[0]
            elif known not in options and options[0] in _WIDER[known]:
                new[key] = options[0]
        if new:
            if self.notes.of("type") == self.types:
                self.notes.put("type", new)
            raise Learnt


def _type_key(wrapper: Wrapper, column: str) -> str:
    """Versions that read a column alike share its type. Under other rules it is typed anew."""
    declared, entries = wrapper.declaration, sorted(wrapper.entries_behind([column]))
    rules = declared.columns.get(column)
    own = rules.model_dump(exclude={"optional"}, exclude_defaults=True) if rules else {}
    read = declared.read.null_values, declared.read.date_format, declared.read.decimal_mark
    origins = [declared.unnest.get(each) or declared.joins[each].wrapper for each in entries]
    return f"{column} {lasting_digest(own, read, origins)[:8]}"


def _fit(pattern: str, texts: pa.Array | pa.ChunkedArray) -> Any:
    return pc.match_substring_regex(texts, rf"\A{pattern}[ \t\r\n]*\z")


def _all_fit(pattern: str, events: pa.Array) -> bool:
    """One match over all the lines takes half as long as one for each."""
    body = lines.joined(events)
    buffers = [None, pa.py_buffer(np.array([0, len(body)], np.int32)), pa.py_buffer(body)]
    whole = pa.Array.from_buffers(pa.string(), 1, buffers)
    return bool(pc.match_substring_regex(whole, rf"\A(?:{pattern}[ \t\r]*\n)*\z")[0].as_py())


def numbered(events: pa.Array, first: int) -> pa.Table:
    offsets = pa.array(np.arange(first, first + len(events)))
    return pa.table({"json": lines.as_text(events), ROW_COLUMN: offsets})


def register(session: Session, name: str, events: pa.Table) -> None:
    """In parts, for the engine's threads to share."""
    session.register(name, pa.Table.from_batches(events.to_batches(_AT_ONCE), events.schema))


def _first(events: pa.Table) -> int:
    return int(events[ROW_COLUMN][0].as_py())


def grouped(events: pa.Table, session: Session) -> Iterator[tuple[Shape | None, pa.Table]]:
    """Those of each structure, the earliest first. With None, those that are no sound object."""
    placed = pa.table({"json": events["json"], "place": np.arange(len(events))})
    register(session, "unsorted", placed)
    query = """SELECT structure, list_sort(list(place)) FROM (
            SELECT place, if(len(keys) = list_unique(keys), structure, NULL) AS structure FROM (
                SELECT place, json_keys(sound) AS keys, json_structure(sound)::VARCHAR AS structure
                FROM (SELECT place, if(json_valid(json), json, NULL) AS sound FROM unsorted)))
        GROUP BY 1 ORDER BY min(place)"""
    structures, places = session.table(query).columns
    for structure, own in zip(structures.to_pylist(), places, strict=True):
        yield shape_of(structure), events.take(own.values)
