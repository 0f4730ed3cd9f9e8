"""The operator: it holds events, and looks at a key's only when one of them is due."""

import hashlib
import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bolster.errors import Exhausted, InvalidInput, did_you_mean
from bolster.model.patterns import Detection, to_json
from bolster.streams import frames
from bolster.streams.matching.arrays import Ints, order_by
from bolster.streams.matching.clock import END
from bolster.streams.matching.columns import (
    chained,
    columns_of,
    concatenated,
    key_numbers,
    terms_of,
)
from bolster.streams.matching.measures import Measures
from bolster.streams.matching.rows import Rows
from bolster.streams.matching.state import FIXED, State, damaged, restored

MOST_BYTES = 512 * 2**20  # of one rule's state
_MOST_CHUNKS = 64


class Keyed(ABC):
    """Pure: the matches depend on the events and the last watermark, and not on the steps taken."""

    reach: int  # the most time from an event to the end of a match with it, or 0 if a count decides

    def __init__(self, detection: Detection, measures: Measures, read: Iterable[str]) -> None:
        self.detection = detection
        self.variables = tuple(sorted({*detection.keys, *measures.variables, *read}))
        self._measures, self._held = measures, list(self.variables)
        self._types = {each.name: number for number, each in enumerate(detection.types)}
        self._rule = hashlib.sha256(json.dumps(to_json(detection)).encode()).hexdigest()[:16]
        for each in detection.types:
            if key := next((key for key in detection.keys if key not in each.variables), None):
                remedy = did_you_mean(key, each.variables, "Bind each key in every event type.")
                raise InvalidInput(f"The event type {each.name} does not bind ?{key}", remedy)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.detection,)

    @abstractmethod
    def _first_wake(self, times: Ints, ordered: bool) -> Ints:
        """The least watermark at which a new event can matter."""

    @abstractmethod
    def _run(self, rows: Rows, before: int, watermark: int) -> tuple[list[Any], Any]:
        """Tables of matches, and the rows to hold on to.

        `rows` has all that the watermark has passed, of the keys that are due.
        """

    def _earliest(self, watermark: int) -> int:
        """The time from which a new event can still be taken."""
        return watermark

    def _is_crowded(self, held: Any, watermark: int) -> bool:
        """Whether to look at all keys, because much that is held could go."""
        return False

    def start(self) -> State:
        return State(self._rule)

    def restore(self, tables: Mapping[str, Any]) -> State:
        return restored(tables, self._rule)

    def dump(self, state: State) -> bytes:
        data = frames.pack(state.tables())
        return data + zlib.crc32(data).to_bytes(4)

    def load(self, data: bytes) -> State:
        if len(data) <= 4 or zlib.crc32(data[:-4]).to_bytes(4) != data[-4:]:
            raise damaged()
        return self.restore(frames.unpack(data[:-4]))

    def step(
        self, state: State, events: Mapping[str, Any], watermark: int, ordered: bool = False
    ) -> tuple[State, Any]:
        """Takes a table for each event type, and the promise that no later event is before the
        watermark. If `ordered`, one that is at the watermark follows these by source and offset.
        """
        watermark = min(max(watermark, state.watermark), END)
        held, late, due = self._admit(state, events, ordered)
        matches: list[Any] = []
        if (everyone := self._is_crowded(held, watermark)) or (
            due is not None and due <= watermark
        ):
            held, matches = self._wake(held, state.watermark, watermark, ordered, everyone)
            due = pc.min(held.column("wake")).as_py()
        if held.column(0).num_chunks > _MOST_CHUNKS:
            held = held.combine_chunks()
        after = State(self._rule, held, watermark, state.late + late, due)
        if after.size > MOST_BYTES:
            cause = f"The rule must hold {after.events:,} events, over {MOST_BYTES >> 20} MB"
            raise Exhausted(cause, "Shorten its window or its lateness, or narrow its event types.")
        return after, self._in_order(matches)

    def spliced(self, state: State, other: State, events: Iterable[Mapping[str, Any]]) -> State:
        """For the keys of these events it holds what the other does, at the same watermark."""
        own = [self._admit(self.start(), each, False)[0] for each in events]
        held = self._joined([state.held, other.held, *own]).combine_chunks()
        keys, sizes = self._keys_of(held), [state.events, other.events, sum(map(len, own))]
        origin = np.repeat([0, 1, 2], sizes)
        held = held.filter(origin == np.isin(keys, keys[origin == 2]))
        return replace(state, held=held, due=pc.min(held.column("wake")).as_py())

    def narrowed(self, state: State, former: Any) -> State:
        """Of each event and key, only as many of the last rows as a former state held."""
        if not state.events:
            return state
        both = self._joined([state.held, former]).combine_chunks()
        rows = Rows(state.held, (keys := self._keys_of(both))[: state.events])
        places = {"key": np.append(rows.key, keys[state.events :])}
        for name, own in ("source", rows.source), ("offset", rows.offset):
            places[name] = np.append(own, former.column(name).to_numpy())
        groups = key_numbers(pa.table(places), list(places))
        had = np.bincount(groups[state.events :], minlength=len(groups))[groups[: state.events]]
        held = rows.table.filter(rows.event[1] - np.arange(state.events) <= had)
        return replace(state, held=held, due=pc.min(held.column("wake")).as_py())

    def _keys_of(self, held: Any) -> Ints:
        heads = tuple(f"?{key} " for key in self.detection.keys)
        return key_numbers(held, [name for name in held.column_names if name.startswith(heads)])

    def _admit(
        self, state: State, events: Mapping[str, Any], ordered: bool
    ) -> tuple[Any, int, int | None]:
        """The held events with the new ones, how many were late, and when the first is due."""
        tables, late, due = [state.held], 0, state.due
        for name, table in events.items():
            time = table.column("time").cast(pa.int64()).to_numpy()
            if not (on_time := time >= self._earliest(state.watermark)).all():
                late += int((~on_time).sum())
                table, time = table.filter(on_time), time[on_time]
            if len(time):
                wake = self._first_wake(time, ordered)
                tables.append(self._as_held(self._types[name], table, time, wake))
                due = min(int(wake.min()), END if due is None else due)
        return self._joined(tables), late, due

    def _as_held(self, number: int, table: Any, time: Ints, wake: Ints) -> Any:
        names, heads = table.column_names, {f"?{v}" for v in self.detection.types[number].variables}
        source = table.column("source") if "source" in names else pa.array(np.zeros_like(time))
        columns = [time, source.cast(pa.int64()), table.column("offset").cast(pa.int64())]
        columns += [np.full(len(time), number, np.int16), wake, np.zeros(len(time), bool)]
        own = {name: table.column(name) for name in names if name.partition(" ")[0] in heads}
        return pa.table(dict(zip(FIXED.names, columns, strict=True)) | own)

    def _joined(self, tables: list[Any]) -> Any:
        """The first is as a state holds it. Kinds widen to hold the terms of all."""
        if all(each.schema == tables[0].schema for each in tables):
            return pa.concat_tables(tables)
        columns = {name: chained([each.column(name) for each in tables]) for name in FIXED.names}
        for name in self._held:
            parts = [(terms_of(each, name), len(each)) for each in tables]
            columns.update(columns_of(name, concatenated(parts)))
        return pa.table(columns)

    def _wake(
        self, held: Any, before: int, watermark: int, ordered: bool, everyone: bool
    ) -> tuple[Any, list[Any]]:
        held = held.combine_chunks()
        keys = self._keys_of(held)
        is_due = np.full(len(keys), everyone)
        is_due[keys[held.column("wake").to_numpy() <= watermark]] = True
        woken = is_due[keys] & (held.column("time").to_numpy() < watermark + ordered)
        if not woken.any():
            return held, []
        if woken.all():
            matches, kept = self._run(Rows(held, keys), before, watermark)
            return kept, matches
        matches, kept = self._run(Rows(held.filter(woken), keys[woken]), before, watermark)
        return self._joined([held.filter(~woken), kept]), matches

    def _in_order(self, matches: list[Any]) -> Any:
        if not matches:
            return self._measures.no_matches
        table = pa.concat_tables(matches)
        columns = (table.column(name).to_numpy() for name in ("end", "start", "source", "offset"))
        return table.take(order_by(*columns))
