"""Running systems in turns. A time counts only once its answer has been checked."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from benchmarks import answers
from benchmarks.model import Answer, Case, Failed, Query, System, TimedOut

# The first of these that answers is the reference. The two that rewrite nothing lead.
_TRUSTED = ("sql", "oxigraph", "bolster")
_PATIENCE = 1 / 3  # of the time-out: after so long on one query, a peer is not asked it again
_WARM_UP = 0.5  # seconds of untimed runs after which a system counts as warm
_QUICK = 0.8  # seconds: rounds are added until a query has taken this long
_MOST_ROUNDS = 8  # times as many as were asked for

geometric_mean = statistics.geometric_mean


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    first: float | None = None
    status: str = "ok"  # or wrong, failed, timeout; for a time-out, `seconds` is the lower bound
    note: str = ""
    is_confirmed: bool = False  # another system gave the same answer

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds else None

    def end(self, status: str, note: str = "", bound: float | None = None) -> None:
        self.status, self.note, self.seconds = status, note, [bound] if bound else []


Timings = dict[str, dict[str, Timing]]  # by query, then by system
_Asked = tuple[tuple[float, ...], tuple[object, ...]]  # the seconds and the reply for each case


def compare(
    systems: list[System],
    queries: dict[str, Query],
    rounds: int = 3,
    timeout: float = 10,
    seed: int = 0,
) -> Timings:
    """`timeout` is for peers. The others have twenty times as long, first runs being cold."""
    races = {n: _Race(systems, q, Random(f"{seed} {n}"), timeout) for n, q in queries.items()}
    for system in (each for each in systems if not each.is_peer):
        for race in races.values():
            race.ask_cold(system)
    for system in systems:
        system.warm_up(queries)
    found = {}
    for name in queries:
        found[name] = races.pop(name).run(rounds)
        tell(name, found[name])
    return found


def compare_under_load(
    systems: list[System], query: Query, clients: int, rounds: int, timeout: float, seed: int = 0
) -> dict[str, Timing]:
    """Each request's latency, while `clients` threads ask one system at a time."""
    race = _Race(systems, query, Random(f"{seed} {clients}"), timeout)
    for system in systems:
        system.warm_up({"": query})
    with ThreadPoolExecutor(clients) as pool:
        for number in range(rounds + 1):
            cases = [query(race.random) for _ in range(25 * clients)]
            race.round(cases, race.running(), counts=number > 0, each=pool.map)
    tell(f"{clients} clients", race.timings)
    return race.timings


class _Race:
    """One query on several systems."""

    def __init__(self, systems: list[System], query: Query, random: Random, timeout: float):
        self.systems, self.query, self.random, self.timeout = systems, query, random, timeout
        self.timings = {system.name: Timing() for system in systems}
        self._turn = 0
        self._cold: dict[System, _Asked | None] = {}  # replies that the first round will check
        self._expected: dict[Case, tuple[str, Answer]] = {}
        self._checked: set[tuple[str, Case, int]] = set()

    @cached_property
    def _first(self) -> Case:
        return self.query(self.random)

    def ask_cold(self, system: System) -> None:
        self._cold[system] = self._ask(system, [self._first], map)

    def run(self, rounds: int) -> dict[str, Timing]:
        self._warm_up()
        for system in self.systems:
            system.settle()
        enough = time.perf_counter() + _QUICK
        for number in range(rounds * _MOST_ROUNDS):
            if number >= rounds and time.perf_counter() > enough:
                break
            self.round([self.query(self.random)], self._patient(), counts=True)
        return self.timings

    def running(self) -> list[System]:
        return [each for each in self.systems if self.timings[each.name].status == "ok"]

    def _patient(self) -> list[System]:
        return [
            each
            for each in self.running()
            if not each.is_peer or sum(self.timings[each.name].seconds) < _PATIENCE * self.timeout
        ]

    def _warm_up(self) -> None:
        """Untimed rounds, for as long as some system still gets faster and they are cheap."""
        best = self.round([self._first], self.running(), counts=False)
        for system in self.running():
            # Beside so long a run, what warming up would save is small.
            if system.is_peer and best[system.name] >= 2 * _PATIENCE * self.timeout:
                self.timings[system.name].seconds.append(best[system.name])
        spent, soonest = dict(best), time.perf_counter() + _WARM_UP
        while self._patient() and min(spent[each.name] for each in self._patient()) < _WARM_UP:
            cheap = [e for e in self._patient() if not e.is_peer or spent[e.name] < _WARM_UP]
            latest = self.round([self.query(self.random)], cheap, counts=False)
            is_steady = all(seconds > 0.9 * best[name] for name, seconds in latest.items())
            if is_steady and time.perf_counter() > soonest:
                break
            for name, seconds in latest.items():
                best[name], spent[name] = min(best[name], seconds), spent[name] + seconds

    def round(self, cases: list[Case], systems: list[System], counts: bool, each=map):
        """Asks each system, starting with a different one each time, and then checks them all."""
        self._turn += 1
        first = self._turn % max(len(systems), 1)
        replies = {}
        for system in systems[first:] + systems[:first]:
            if asked := self._cold.pop(system, None) or self._ask(system, cases, each):
                replies[system] = asked
        self._expected = {case: self._expected[case] for case in cases if case in self._expected}
        self._checked = {mark for mark in self._checked if mark[1] in self._expected}
        took = {}
        for system in sorted(replies, key=_trust):
            timing, (seconds, bodies) = self.timings[system.name], replies[system]
            faults = (self._fault(system, *pair) for pair in zip(cases, bodies, strict=True))
            if fault := next(filter(None, faults), None):
                timing.end("wrong", fault)
                continue
            took[system.name] = seconds[0]
            timing.first = timing.first or seconds[0]
            if counts:
                timing.seconds += seconds
        return took

    def _ask(self, system: System, cases: list[Case], each) -> _Asked | None:
        limit = self.timeout if system.is_peer else 20 * self.timeout

        def timed(case: Case):
            start = time.perf_counter()
            reply = system.ask(case, limit)
            return system.counted(reply, time.perf_counter() - start), reply

        try:
            return tuple(zip(*each(timed, cases), strict=True))
        except TimedOut:
            self.timings[system.name].end("timeout", bound=limit)
        except Failed as error:
            self.timings[system.name].end("failed", str(error))
        system.recover()
        return None

    def _fault(self, system: System, case: Case, reply) -> str | None:
        order = answers.order_keys(case.sparql)
        fingerprint = hash if order else answers.fingerprint
        mark = (system.name, case, fingerprint(reply) if type(reply) is bytes else 0)
        if mark in self._checked:
            return None
        try:
            found = system.rows(reply)
        except (ValueError, ArithmeticError, KeyError) as error:
            return f"the reply cannot be read: {error}"
        if found is None:
            return None
        source, expected = self._expected.setdefault(case, (system.name, found))
        if found is not expected and (fault := answers.difference(found, expected, order)):
            return f"{fault} as from {source}"
        if source != system.name:
            self.timings[source].is_confirmed = self.timings[system.name].is_confirmed = True
        if type(reply) is bytes or source == system.name:
            self._checked.add(mark)
        return None


def _trust(system: System) -> int:
    return _TRUSTED.index(system.name) if system.name in _TRUSTED else len(_TRUSTED)


def tell(name: str, timings: dict[str, Timing]) -> None:
    parts = (
        f"{system} {each.median * 1000:.1f} ms"
        if each.status == "ok"
        else f"{system} {each.status}"
        for system, each in timings.items()
    )
    print(f"  {name}: {', '.join(parts)}", file=sys.stderr)
