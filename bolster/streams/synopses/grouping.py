"""A batch of values, counted in Arrow for each stretch of time and key."""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bolster.durations import SECOND
from bolster.model.synopses import AT, IS_NUMBER, ITEM, KEY, Summary, short_tag
from bolster.streams.jobs import TIME
from bolster.vocabulary import DOUBLE, FLOAT

T = TypeVar("T")
SAFE_DIGITS = 15  # no two numbers of up to so many digits are the same double
_HOUR = 3600 * SECOND
_DATE_TIME = r"^(?P<d>\d{4}-..-..T)(?P<h>..)(?P<r>:..:..(?:\.\d{1,6})?)\d*(?P<z>.*)$"
_shared: dict[int, dict[Hashable, Any]] = {}


def shared(table: Any, key: Hashable, make: Callable[[], T]) -> T:
    """Synopses that read the same get one table, and what is made of it lasts as long as that."""
    if id(table) not in _shared:
        weakref.finalize(table, _shared.pop, id(table), None)
    made = _shared.setdefault(id(table), {})
    if key not in made:
        made[key] = make()
    found: T = made[key]
    return found


def counted_by(summary: Summary, table: Any) -> Any:
    """The rows that its kind counts. Where those are all, it is the same table."""

    def numbers() -> Any:
        is_number = table[IS_NUMBER].cast(pa.bool_()).fill_null(False)
        return None if pc.all(is_number).as_py() else table.filter(is_number)

    fewer = shared(table, IS_NUMBER, numbers) if summary.kind == "quantiles" else None
    return table if fewer is None else fewer


class Grouped:
    """Its runs are the rows of one pane and one key, in the order of both.

    A pane is a stretch of time that no window begins or ends within.
    """

    def __init__(self, events: Any, pane: int | None) -> None:
        names, zeros = events.column_names, np.zeros(len(events), np.int64)
        columns = {"item": events[ITEM].cast(pa.large_string()), "pane": zeros, "key": zeros}
        self.keys = pa.array([""], pa.large_string())
        if KEY in names:
            keys = events[KEY].cast(pa.large_string())
            self.keys = pc.unique(keys).drop_null().sort()
            columns["key"] = pc.index_in(keys, self.keys)
        if pane:
            columns["pane"] = _panes(_instants(events[AT]) if AT in names else events[TIME], pane)
        whole = pa.table(columns).drop_null()
        self.uncounted = len(events) - len(whole)
        counted = whole.group_by(list(columns), use_threads=False).aggregate([([], "count_all")])
        panes, ranks = (counted[name].to_numpy() for name in ("pane", "key"))
        order = np.lexsort((ranks, panes))
        panes, ranks = panes[order], ranks[order]
        is_first = np.ones(len(order), bool)
        is_first[1:] = (panes[1:] != panes[:-1]) | (ranks[1:] != ranks[:-1])
        self.panes, self.ranks = panes[is_first], ranks[is_first]  # of each run
        self._edges = np.append(np.flatnonzero(is_first), len(order))
        self.counts = counted["count_all"].to_numpy()[order]
        self.items = counted["item"].take(order).combine_chunks()

    def run(self, number: int) -> "Values":
        return Values(self, slice(*self._edges[number : number + 2].tolist()))

    @cached_property
    def texts(self) -> Any:
        """The items as Python's own strings, made once for all sketches that take them."""
        return self.items.to_numpy(zero_copy_only=False)

    @cached_property
    def numbers(self) -> tuple[Any, Any]:
        """Each item as a double, and whether that may have rounded it."""
        parts = pc.split_pattern(self.items, " ", max_splits=1)
        tags, texts = pc.list_element(parts, 0), pc.list_element(parts, 1)
        numbers = pc.utf8_ltrim(texts, "+").cast(pa.float64())
        is_single = pc.equal(tags, short_tag(FLOAT))
        numbers = pc.if_else(is_single, numbers.cast(pa.float32()).cast(pa.float64()), numbers)
        is_exact = pc.invert(pc.or_(is_single, pc.equal(tags, short_tag(DOUBLE))))
        is_rounded = pc.and_(is_exact, pc.greater(pc.binary_length(texts), SAFE_DIGITS))
        return numbers.to_numpy(), is_rounded.to_numpy(zero_copy_only=False)


def _instants(times: Any) -> Any:
    """A time with no zone is in UTC. A text that is not of a four-digit year is null."""
    if pa.types.is_timestamp(times.type):
        return times.cast(pa.timestamp("us", times.type.tz)).cast(pa.int64())
    encoded = times.cast(pa.large_string()).combine_chunks().dictionary_encode()
    parts = pc.extract_regex(encoded.dictionary.cast(pa.string()), _DATE_TIME)
    day, hour, rest, zone = (pc.struct_field(parts, each) for each in range(4))
    zone = pc.if_else(pc.equal(zone, ""), "Z", zone)
    at_no_hour = pc.binary_join_element_wise(day, "00", rest, zone, "")  # 24:00:00 is valid too
    instants = at_no_hour.cast(pa.timestamp("us", "UTC")).cast(pa.int64())
    return pc.add(instants, pc.multiply(hour.cast(pa.int64()), _HOUR)).take(encoded.indices)


def _panes(times: Any, pane: int) -> Any:
    starts = times.fill_null(0).to_numpy() // pane * pane
    return pa.array(starts, mask=times.is_null().to_numpy(zero_copy_only=False))


@dataclass(frozen=True, slots=True)
class Values:
    """The different items of one run, and how often each came."""

    _grouped: Grouped
    _rows: slice

    @property
    def items(self) -> Any:
        return self._grouped.texts[self._rows]

    @property
    def counts(self) -> Any:
        return self._grouped.counts[self._rows]

    @property
    def numbers(self) -> tuple[Any, bool]:
        numbers, is_rounded = self._grouped.numbers
        return numbers[self._rows], bool(is_rounded[self._rows].any())
