"""Row pattern recognition: which starts match, and which matches AFTER MATCH SKIP leaves.

Starts are tried together, though a match may turn out to use up later ones. So all are followed
for a few events only, and then the earliest that are still open are followed four times as far.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bolster.model.patterns import Recognition, Step, is_one_event
from bolster.streams.matching.arrays import (
    Flags,
    Ints,
    changes,
    extents,
    order_by,
    portions,
    ranges,
)
from bolster.streams.matching.automaton import START
from bolster.streams.matching.clock import BEGINNING, END
from bolster.streams.matching.graph import explore
from bolster.streams.matching.keyed import Keyed
from bolster.streams.matching.measures import Found, Measures
from bolster.streams.matching.moves import MATCHED, PENDING, UNKNOWN
from bolster.streams.matching.paths import FAILED, Paths
from bolster.streams.matching.program import CLOCK, POSITION, ROW, Program
from bolster.streams.matching.rows import Rows
from bolster.streams.matching.search import Search, exploded

FIRST_REACH = 16
LEAST_EFFORT = 2**15  # starts times reach, in one attempt
_ROOM = 2**21  # edges of one attempt, and some more for each event
_ROWS_AT_ONCE = 2**21


@dataclass(frozen=True)
class _Starts:
    """Events at which a match may start, in order, with what is known of each."""

    row: Ints
    outcome: Ints
    reach: Ints  # how far it has been followed
    resume: Ints  # if it matches, the row at which the next match may start
    attempt: Ints  # which paths have its path
    number: Ints  # among those

    def only(self, chosen: Flags) -> "_Starts":
        return _Starts(*(getattr(self, each.name)[chosen] for each in fields(self)))


class Recognizer(Keyed):
    def __init__(self, rule: Recognition) -> None:
        self._program = program = Program(rule)
        self._overlaps = rule.skip == "to_next"
        self.reach, self._is_orderless = program.horizon, is_one_event(rule.pattern)
        super().__init__(rule, Measures(rule, program.steps), program.variables)
        names, leaves = list(program.steps), [each.leaf for each in program.positions]
        self._steps = np.array([names.index(e.name) if isinstance(e, Step) else -1 for e in leaves])
        self._times = np.array([each.times for each in program.positions]) * (self._steps >= 0)

    def _first_wake(self, times: Ints, ordered: bool) -> Ints:
        return times + (not ordered)

    def _earliest(self, watermark: int) -> int:
        return BEGINNING if self._is_orderless else watermark

    def _run(self, rows: Rows, before: int, watermark: int) -> tuple[list[Any], Any]:
        run = _Run(Search(self._program, rows, watermark), self._overlaps)
        matches = [
            self._measures.table(rows, self._found(run.search, paths, numbers[part]))
            for paths, numbers in run.matches()
            for part in portions(paths.lengths(numbers) + self._times.sum(), _ROWS_AT_ONCE)
        ]
        # A key's events are kept from its first start that is still pending.
        kept = np.flatnonzero(_from_first(run.wake < END, rows.key_end))
        return matches, rows.kept(kept, run.wake, run.settled)

    def _found(self, search: Search, paths: Paths, starts: Ints) -> Found:
        nodes, owners = paths.nodes_of(starts)
        positions, rows = paths.nodes[POSITION][nodes], paths.nodes[ROW][nodes]
        members, back = ranges(1 - self._times[positions], self._times[positions])
        search.spend(len(members))
        positions, rows, owners = positions[members], rows[members], owners[members]
        for number in np.flatnonzero(self._times > 1):  # such a node has only its last row
            leaf = self._program.positions[number].leaf
            candidates, own = search.candidates[leaf].distinct, positions == number
            rows[own] = candidates.rows[candidates.before[rows[own]] + back[own]]
        start, end = paths.nodes[CLOCK][starts], paths.nodes[CLOCK][paths.last[starts]]
        return Found(start, end, np.bincount(owners), rows, self._steps[positions])


class _Run:
    """Decides the starts among some rows. Afterwards it tells which are settled, and which wait."""

    def __init__(self, search: Search, overlaps: bool) -> None:
        self.search, self._rows, self._overlaps = search, search.rows, overlaps
        self.settled = self._rows.settled
        self.wake = np.full(len(self._rows), END)
        may_start = np.zeros(len(self._rows), bool)
        for move in search.program.positions[START].moves:
            candidates = search.candidates[search.program.positions[move.target].leaf]
            may_start[self._rows.event[0][candidates.rows[:-1]]] = True
        first = np.flatnonzero(may_start & ~self.settled)
        unknown = np.full(len(first), UNKNOWN)
        self._starts = _Starts(first, unknown, *np.zeros((4, len(first)), np.int64))

    def matches(self) -> Iterator[tuple[Paths, Ints]]:
        """Paths, each with the numbers of those among them that count."""
        attempts: dict[int, Paths] = {}
        most = effort = max(FIRST_REACH * len(self._rows), LEAST_EFFORT)
        is_sifted, latest = False, 0
        while len(self._starts.row):
            chosen, reach = _most_needed(self._starts, self._rows, effort)
            if reach > FIRST_REACH and not is_sifted:
                is_sifted = True
                self._sift()
            else:
                latest += 1
                attempts[latest] = self._attempt(latest, chosen, reach)
            self.settled[self._starts.row[self._starts.outcome == FAILED]] = True
            starts = self._starts.only(self._starts.outcome != FAILED)
            counts, is_open = self._select(starts)
            won, is_skipped = counts & (starts.outcome == MATCHED), ~counts & ~is_open
            for number, paths in attempts.items():
                if len(own := starts.number[won & (starts.attempt == number)]):
                    yield paths, own
            self.settled[starts.row[won]], self.wake[starts.row[is_skipped]] = True, END
            in_vain = (is_skipped | (starts.outcome == UNKNOWN)) & (starts.attempt == latest)
            if attempts[latest].is_cut:
                most = effort = len(chosen) * reach // 4
            elif 2 * np.count_nonzero(in_vain) > len(chosen):
                effort = min(most, max(effort // 4, LEAST_EFFORT))
            else:
                effort = min(most, effort * 2)
            self._starts = starts.only(is_open)
            needed = {latest, *np.unique(starts.attempt[is_open & (starts.outcome == MATCHED)])}
            attempts = {number: each for number, each in attempts.items() if number in needed}

    def _paths(self, search: Search, rows: Ints, reach: int) -> Paths:
        room = _ROOM + (FIRST_REACH + 4 * len(search.program.shared)) * len(self._rows)
        return Paths(explore(search, rows, reach, room), len(rows))

    def _attempt(self, number: int, chosen: Ints, reach: int) -> Paths:
        starts = self._starts
        paths = self._paths(self.search, starts.row[chosen], reach)
        if not paths.is_cut:
            starts.reach[chosen] = reach
        elif len(chosen) == 1 and paths.outcome[0] == UNKNOWN:
            raise exploded()
        starts.outcome[chosen], starts.resume[chosen] = paths.outcome, self._resume(paths)
        starts.attempt[chosen], starts.number[chosen] = number, np.arange(len(chosen))
        waiting = paths.outcome == PENDING
        self.wake[starts.row[chosen[waiting]]] = paths.due[waiting]
        return paths

    def _sift(self) -> None:
        """Fails the starts that no values could save. In a long run each would go to its end."""
        search = Search(self.search.program.loosened, self._rows, self.search.watermark)
        unknown = np.flatnonzero(self._starts.outcome == UNKNOWN)
        paths = self._paths(search, self._starts.row[unknown], len(search.program.positions))
        self._starts.outcome[unknown[paths.outcome == FAILED]] = FAILED

    def _resume(self, paths: Paths) -> Ints:
        first_of, next_of = self._rows.event
        past_last: Ints = next_of[paths.nodes[ROW][paths.last]]
        if (skip := self.search.program.skip) is None:
            return past_last
        target = paths.nodes[self.search.program.slots[skip]][0][paths.last] - 1
        following = next_of[paths.nodes[ROW][: len(target)]]
        return np.where(target < 0, past_last, np.maximum(first_of[target], following))

    def _select(self, starts: _Starts) -> tuple[Flags, Flags]:
        """The starts that no earlier match can use up, and those that are still to be decided."""
        size, is_unknown = len(starts.row), starts.outcome == UNKNOWN
        if self._overlaps:
            return np.ones(size, bool), is_unknown
        key_end = self._rows.key_end[starts.row]
        following = np.searchsorted(starts.row, starts.resume)
        goes_on = (starts.outcome == MATCHED) & (np.append(key_end, 0)[following] == key_end)
        jump = np.append(np.where(goes_on, following, size), size)
        counts = np.append(changes(key_end), True)
        while not counts[reached := jump[counts]].all():
            counts[reached], jump = True, jump[jump]
        return counts[:-1], _from_first(counts[:-1] & is_unknown, key_end)


def _from_first(flags: Flags, key_end: Ints) -> Flags:
    """Within each key, all from the first that is flagged."""
    return np.asarray(np.maximum.accumulate(np.where(flags, key_end, 0)) == key_end)


def _most_needed(starts: _Starts, rows: Rows, effort: int) -> tuple[Ints, int]:
    """Which starts to follow next, and how far. The first of a key holds up those after it."""
    unknown = np.flatnonzero(starts.outcome == UNKNOWN)
    heads = changes(rows.key[starts.row[unknown]])
    reach = max(FIRST_REACH, 4 * int(starts.reach[unknown[heads]].min()))
    ranks = np.arange(len(unknown)) - extents(heads)[0]
    short = np.flatnonzero(starts.reach[unknown] < reach)
    if len(short) > (count := max(effort // reach, 1)):
        short = np.sort(short[order_by(ranks[short])[:count]])
    return unknown[short], reach
