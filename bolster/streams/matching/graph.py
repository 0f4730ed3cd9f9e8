"""The partial matches that some starts lead to, and the ways between them.

All that stand at one position advance together, so that Python's work grows with the length of the
pattern, and not with the number of events.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from bolster.model.patterns import Step
from bolster.streams.matching.arrays import NONE, Flags, Ints, changes, extents, order_by
from bolster.streams.matching.automaton import START, Move
from bolster.streams.matching.moves import MATCHED, UNKNOWN, Ways, advanced, follow, takes_any
from bolster.streams.matching.program import CLOCK, CURSOR, LIMIT, POSITION, ROW
from bolster.streams.matching.search import Search

_GROWTH = 4  # how many times as far as last time a repetition is guessed ahead
_MIX = np.int64(0x2545F4914F6CDD1D)
_WORTH_A_ROUND = 2048  # partial matches that take as long to advance as a round takes to start


@dataclass(frozen=True)
class Graph:
    """The starts are its first nodes. Edges are sorted by source, and then by preference."""

    nodes: Ints  # a column for each partial match
    loops: Ints  # equal for nodes whose positions are in one loop of the pattern
    source: Ints
    target: Ints  # a node; or MATCHED, PENDING or UNKNOWN
    time: Ints
    due: Ints
    is_cut: bool  # whether it outgrew its room


def explore(search: Search, starts: Ints, reach: int, room: int) -> Graph:
    """Follows the starts for `reach` events, or until there are about `room` edges."""
    builder = _Builder(search, len(starts), reach, room)
    builder.wait(START, builder.nodes.add(_fresh(search, starts)))
    left = reach
    while builder.frontier and left > 0 and builder.size <= room:
        left -= builder.advance(left)
    return builder.finish()


def _fresh(search: Search, rows: Ints) -> Ints:
    matches = np.zeros((search.program.width, len(rows)), np.int64)
    matches[ROW] = matches[CURSOR] = rows
    matches[CLOCK] = search.rows.time[rows]
    matches[LIMIT] = matches[CLOCK] + search.program.horizon
    return matches


class _Nodes:
    def __init__(self, width: int, expected: int) -> None:
        self.columns: Ints = np.empty((width, expected), np.int64)
        self.count = 0
        # By hash, a node or -1. Two with one hash only cost some work that could have been saved.
        self._index: Ints = NONE

    def add(self, matches: Ints) -> Ints:
        first, self.count = self.count, self.count + matches.shape[1]
        if self.count > self.columns.shape[1]:
            old, self.columns = self.columns, np.empty((len(matches), 2 * self.count), np.int64)
            self.columns[:, :first] = old[:, :first]
        self.columns[:, first : self.count] = matches
        return np.arange(first, self.count)

    def intern(self, matches: Ints) -> tuple[Ints, Flags]:
        """Adds those that are not yet there. Gives the number of each, and whether it is new."""
        if len(self._index) < 2 * (self.count + matches.shape[1]):
            known = self._index[self._index >= 0]
            self._index = np.full(4 << (self.count + matches.shape[1]).bit_length(), -1)
            self._index[self._hashes(self.columns.take(known, axis=1))] = known
        slots, own = self._hashes(matches), np.arange(matches.shape[1])
        numbers = self._index[slots]
        is_known = numbers >= 0
        is_known[is_known] = _same(self.columns, numbers[is_known], matches, own[is_known])
        self._index[slots] = own
        twins = self._index[slots]
        has_twin = (twins != own) & ~is_known
        has_twin[has_twin] = _same(matches, twins[has_twin], matches, own[has_twin])
        is_new = ~is_known & ~has_twin
        numbers[is_new] = self.add(matches.compress(is_new, axis=1))
        numbers[has_twin] = numbers[twins[has_twin]]
        self._index[slots] = numbers
        return numbers, is_new

    def _hashes(self, matches: Ints) -> Ints:
        mixed = np.zeros(matches.shape[1], np.int64)
        for row in matches:
            mixed = (mixed ^ row) * _MIX
            mixed ^= mixed >> 29
        return mixed & (len(self._index) - 1)


def _same(left: Ints, i: Ints, right: Ints, j: Ints) -> Flags:
    return np.asarray((left.take(i, axis=1) == right.take(j, axis=1)).all(axis=0))


class _Builder:
    def __init__(self, search: Search, starts: int, reach: int, room: int) -> None:
        self._search, self._program = search, search.program
        self._reach, self._room, self._is_cut = reach, room, False
        self.nodes = _Nodes(search.program.width, 4 * starts)
        self.frontier: dict[int, list[Ints]] = defaultdict(list)
        self.size = 0
        self._edges: list[tuple[Ints, ...]] = [(NONE,) * 5]
        self._shared: dict[int, int] = {}  # for a shared position, its first node
        self._strides: dict[int, int] = defaultdict(lambda: _GROWTH)
        self._rounds: dict[int, int] = defaultdict(int)

    def wait(self, position: int, nodes: Ints) -> None:
        if len(nodes):
            self.frontier[position].append(nodes)

    def advance(self, most: int) -> int:
        """One round. Gives how many events the furthest has gone, which is at most `most`."""
        frontier, self.frontier, gone = self.frontier, defaultdict(list), 1
        for position, parts in frontier.items():
            numbers = np.concatenate(parts)
            matches = self.nodes.columns.take(numbers, axis=1)
            if loop := self._loop(position):
                stride = min(most, max(self._strides[position], _WORTH_A_ROUND // len(numbers)))
                gone = max(gone, self._gallop(loop, numbers, matches, stride))
                continue
            for move, ways in self._ways(position, matches):
                self._link(move, ways, numbers)
        return gone

    def finish(self) -> Graph:
        is_cut = self._is_cut or self.size > self._room
        for parts in self.frontier.values():
            numbers = np.concatenate(parts)
            ways = Ways(
                np.arange(len(numbers)), numbers, self.nodes.columns[CLOCK][numbers], UNKNOWN
            )
            self._link(None, ways, numbers)
        source, place, time, target, due = map(np.concatenate, zip(*self._edges, strict=True))
        # Events of one place have one time. Only two absences may differ in it.
        times = [time] if self._program.has_rival_absences else []
        order = order_by(source, place, *times)
        nodes = self.nodes.columns[:, : self.nodes.count]
        loops = np.array(self._program.loops)[nodes[POSITION]]
        return Graph(nodes, loops, source[order], target[order], time[order], due[order], is_cut)

    def _ways(self, number: int, matches: Ints) -> list[tuple[Move | None, Ways]]:
        position, size = self._program.positions[number], matches.shape[1]
        targets = {move: self._program.positions[move.target] for move in position.moves}
        stop, ways_by = self._search.rows.key_end[matches[ROW]], {}
        for move in sorted(targets, key=lambda each: not targets[each].accepts):
            reach, target = self._reach, targets[move]
            if takes_any(move, target.leaf) and size * reach > self._room:  # each row is an edge
                reach, self._is_cut = max(self._room // size, 1), True
            first, *_ = ways_by[move] = follow(self._search, number, move, matches, reach, stop)
            if target.accepts and isinstance(target.leaf, Step) and first.targets is not None:
                # That way is sure to match, so that none with a later event would be taken.
                np.minimum.at(stop, first.sources, first.targets[CURSOR])
        found: list[tuple[Move | None, Ways]] = [(m, w) for m in targets for w in ways_by[m]]
        if position.accepts:
            last = np.full(size, 2 * len(self._search.rows) + 2)
            found.append((None, Ways(np.arange(size), last, matches[CLOCK], MATCHED)))
        self._search.spend(size)
        return [(move, ways) for move, ways in found if len(ways.sources)]

    def _link(self, move: Move | None, ways: Ways, numbers: Ints, to: Ints | None = None) -> None:
        if to is None and ways.targets is not None:
            assert move is not None
            to = self._arrive(move, ways.targets)
        elif to is None:
            to = np.full(len(ways.sources), ways.end)
        due = ways.time if ways.due is None else ways.due
        self._edges.append((numbers[ways.sources], ways.place, ways.time, to, due))
        self.size += len(to)

    def _arrive(self, move: Move, matches: Ints) -> Ints:
        target, leaf = move.target, self._program.positions[move.target].leaf
        if target in self._program.shared:
            candidates = self._search.candidates[leaf]
            if target not in self._shared:  # one for each row, which takes no round for each
                rows, self._shared[target] = candidates.rows[:-1], self.nodes.count
                seeds = advanced(
                    self._search, Move(target), _fresh(self._search, rows), rows[:, None]
                )
                self.wait(target, self.nodes.add(seeds))
            return np.asarray(self._shared[target] + candidates.before[matches[ROW]])
        if target in self._program.joins or takes_any(move, leaf):
            numbers, is_new = self.nodes.intern(matches)
            self.wait(target, numbers[is_new])
        else:
            self.wait(target, numbers := self.nodes.add(matches))
        return numbers

    def _loop(self, number: int) -> Move | None:
        """The move by which a step repeats, if it is worth guessing ahead."""
        position, move = self._program.positions[number], Move(number)
        if number not in self._program.alone - self._program.shared or move not in position.moves:
            return None
        self._rounds[number] += 1
        # Most runs are short. After a poor guess, the next waits for twice as many rounds.
        is_time = self._rounds[number] >= 4 and self._rounds[number].bit_count() == 1
        is_worth_it = is_time or self._strides[number] > _GROWTH
        return move if is_worth_it and not takes_any(move, position.leaf) else None

    def _gallop(self, loop: Move, numbers: Ints, matches: Ints, stride: int) -> int:
        """Guesses that each match takes the step's next candidates, and checks all at once."""
        search, size = self._search, len(numbers)
        guessed = self._guesses(loop, matches, stride)
        stride = min(stride, int((guessed >= 0).sum(axis=1).max()) + 1)
        # For each match in turn: itself, and itself after each guess but the last.
        guessed, chains = guessed[:, :stride], matches[:, :, None]
        if stride > 1:
            ahead = advanced(search, loop, matches.copy(), np.maximum(guessed[:, :-1], 0))
            chains = np.concatenate([chains, ahead.reshape(len(matches), size, -1)], axis=2)
        chains, guessed = chains.reshape(len(matches), -1), guessed.ravel()
        turn = np.tile(np.arange(stride), size)
        tried = np.flatnonzero((turn == 0) | (np.roll(guessed, 1) >= 0))
        is_right = np.zeros(size * stride, bool)
        if stride > 1:
            stop = guessed[tried] + 1
            ways = follow(search, loop.target, loop, chains.take(tried, axis=1), self._reach, stop)[
                0
            ]
            assert ways.targets is not None
            is_right[tried[ways.sources]] = ways.targets[ROW] == guessed[tried[ways.sources]]
        is_real = np.ones((size, stride), bool)
        is_real[:, 1:] = np.logical_and.accumulate(is_right.reshape(size, -1)[:, :-1], axis=1)
        lengths = is_real.sum(axis=1)
        self._strides[loop.target] = _GROWTH * int(lengths.mean())
        self._link_chains(loop, numbers, chains.compress(is_real.ravel(), axis=1), lengths)
        return int(lengths.max())

    def _guesses(self, loop: Move, matches: Ints, stride: int) -> Ints:
        """For each match, up to `stride` rows that it may take in turn, and then -1."""
        search, step = self._search, self._program.positions[loop.target].leaf
        assert isinstance(step, Step)
        key_end, memories = search.rows.key_end[matches[ROW]], self._program.tests[step].memories
        if (
            memories
            and step.contiguity == "next"
            and all(step.name not in m.steps for m in memories)
        ):
            # Its own events do not change its condition, so that it takes all that meet it now.
            hits = search.find(step, matches, matches[LIMIT], key_end, stride, every=True)
            distinct = changes(hits.matches, search.rows.event[0][hits.rows])
            owners, guessed = hits.matches[distinct], np.full((len(key_end), stride), -1)
            guessed[owners, np.arange(len(owners)) - extents(changes(owners))[0]] = hits.rows[
                distinct
            ]
            return guessed
        candidates = search.candidates[step].distinct
        places = candidates.before[matches[CURSOR]][:, None] + np.arange(stride)
        guessed = candidates.rows.take(places, mode="clip")
        fits = (guessed < key_end[:, None]) & (search.time[guessed] <= matches[LIMIT][:, None])
        return np.where(fits, guessed, -1)

    def _link_chains(self, loop: Move, heads: Ints, chains: Ints, lengths: Ints) -> None:
        """Each chain is a node, and the partial matches that repeating the step makes of it."""
        is_head = np.zeros(chains.shape[1], bool)
        is_head[lengths.cumsum() - lengths] = True
        numbers, is_new = np.empty(len(is_head), np.int64), is_head.copy()
        numbers[is_head] = heads
        numbers[~is_head], is_new[~is_head] = self.nodes.intern(chains.compress(~is_head, axis=1))
        successors = np.where(np.roll(is_head, -1), -1, np.roll(numbers, -1))[is_new]
        for move, ways in self._ways(loop.target, chains.compress(is_new, axis=1)):
            to = None
            if move == loop and ways.targets is not None:
                to = successors[ways.sources]
                to[to < 0] = self._arrive(loop, ways.targets.compress(to < 0, axis=1))
            self._link(move, ways, numbers[is_new], to)
