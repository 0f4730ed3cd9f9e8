"""Analyze: the workload as one flow graph, from wrappers through candidates to queries."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans, walk
from bolster.errors import BolsterError
from bolster.model.terms import Var
from bolster.runtime.monitor import Route, Shape
from bolster.tuning.costs import cardinality
from bolster.tuning.costs.estimator import Stored, estimate, returning, writing
from bolster.tuning.costs.metrics import Metrics, Work, as_held, on_threads
from bolster.tuning.views.floats import floating_variables
from bolster.tuning.views.flow import Option, candidates
from bolster.tuning.views.matching import rewritten, used
from bolster.tuning.workload import Examiner

log = logging.getLogger("bolster")
_OVERSIZE = 4  # times the budget: no estimate is likely to be so far off
_HARMLESS = 1.3  # times the untuned time: a part that is no help alone may be with another
_BETTER = 0.9  # of a smaller route's time
_PARTS = 32  # of a shape's routes, those that are tried together with others
_MOST_COMBINED = 10
_LONGEST_ROUTE = 3


@dataclass
class Result:
    """A candidate: a node of the graph that could be kept."""

    option: Option
    wrappers: tuple[str, ...]
    stored: Stored  # with its real rows, once they are known
    loading: Work
    estimated_rows: float
    estimated_bytes: float


@dataclass
class Path:
    """A shape's plan by one route."""

    plan: n.Plan
    replaced: Counter[object]  # the triple patterns that its results stand for
    work: Work | None = None


@dataclass
class Demand:
    shape: Shape
    frequency: float
    queries: Sequence[n.Query]  # the latest last
    wrappers: frozenset[str]
    floating: frozenset[Var]
    paths: dict[Route, Path]

    def whole_routes(self) -> list[Route]:
        """Those of one result that leaves nothing to join."""
        asked = _patterns(self.queries[-1])
        return [r for r, path in self.paths.items() if len(r) == 1 and path.replaced == asked]


class Flow:
    def __init__(self, examiner: Examiner, pause: Callable[[], None]) -> None:
        self._examiner, self._runtime, self._pause = examiner, examiner.runtime, pause
        self.demands: dict[str, Demand] = {}
        self.results: dict[str, Result] = {}

    def add_demand(self, shape: Shape, frequency: float) -> None:
        """Unless this release cannot answer it."""
        self._pause()
        try:
            planned = [self._runtime.plan(sample) for sample in shape.samples]
        except BolsterError as error:
            log.debug("The shape %s is not tuned: %s", shape.id, error)
            return
        if self._examiner.examine(plan := planned[-1].plan):
            self.demands[shape.id] = Demand(
                shape,
                frequency,
                [each.query for each in planned],
                frozenset(planned[-1].needs),
                floating_variables(plan, self._examiner.tables),
                {(): Path(self._examiner.optimized(plan), Counter())},
            )

    def add_candidates(self, built: Iterable[Option], budget: float) -> None:
        """What is already built is offered to every shape, even if none would now suggest it."""
        samples = {name: demand.queries for name, demand in self.demands.items()}
        offered = candidates(samples, self._runtime.unfold, self._examiner.tables)
        existing = {option.candidate.name: option for option in built}
        for name, option in ({o.candidate.name: o for o in offered} | existing).items():
            self._pause()
            result = self._result(option)
            if result is None or (name not in existing and self._is_futile(result, budget)):
                continue
            self.results[name] = result
            for shape, demand in self.demands.items():
                if (
                    demand.wrappers.issuperset(result.wrappers)
                    if name in existing
                    else shape in option.shapes
                ):
                    self.add_path(demand, (name,))

    def _is_futile(self, result: Result, budget: float) -> bool:
        """A narrowed one that is no smaller than a broader one would only serve fewer queries."""
        own = result.option.candidate
        return result.estimated_bytes > _OVERSIZE * budget or any(
            own.general in (name, each.option.candidate.general)
            and each.option.candidate.coverage > own.coverage
            and result.estimated_rows >= _BETTER * each.estimated_rows
            for name, each in (self.results.items() if own.general else ())
        )

    def _result(self, option: Option) -> Result | None:
        try:
            plan = self._runtime.unfold(option.candidate.query)
            if any(scan.wrapper not in self._examiner.tables for scan in scans(plan)):
                return None
            plan = self._examiner.optimized(plan)
        except BolsterError as error:
            log.debug("%s cannot be kept: %s", option.candidate.name, error)
            return None
        rows, work = estimate(plan, self._examiner.statistics, {})
        stored = Stored(rows, tuple(option.order))
        wrappers = tuple(sorted({scan.wrapper for scan in scans(plan)}))
        loading = on_threads(writing(work, stored), self._examiner.threads)
        return Result(option, wrappers, stored, loading, max(rows.rows, 1), stored.bytes())

    def add_path(self, demand: Demand, route: Route) -> None:
        self._pause()
        query = demand.queries[-1]
        kept = [self.results[name].option.candidate for name in route]
        served = rewritten(query, kept, demand.floating)
        if set(used(served)) == set(route):
            plan = self._examiner.optimized(self._runtime.unfold(served))
            demand.paths[route] = Path(plan, _patterns(query) - _patterns(served))

    def combine(self, metrics: Metrics, size: Callable[[str], float], built: set[str]) -> None:
        """Adds routes through several results, where each stands for another part of the query."""
        for demand in self.demands.values():
            for length in range(2, _LONGEST_ROUTE + 1):
                seconds = {r: metrics.seconds(self.work(demand, r)) for r in demand.paths}
                ranks = _efficient(demand, seconds, size, built)
                for route in _promising(demand, seconds, ranks, length):
                    self.add_path(demand, route)

    def work(self, demand: Demand, route: Route) -> Work:
        path = demand.paths[route]
        if path.work is None:
            self._pause()
            stored = {name: self.results[name].stored for name in route}
            result, work = estimate(path.plan, self._examiner.statistics, stored)
            rows = result.rows if demand.shape.rows is None else demand.shape.rows
            is_held = "source scan" not in work and all(each.is_held() for each in stored.values())
            whole = returning(work, rows, len(result.variables))
            path.work = as_held(whole) if is_held else on_threads(whole, self._examiner.threads)
        return path.work

    def resize(self, name: str, rows: float) -> None:
        stored = self.results[name].stored
        if math.isclose(rows, stored.estimate.rows):
            return
        resized = cardinality.resized(stored.estimate, rows)
        self.results[name].stored = replace(stored, estimate=resized)
        for demand in self.demands.values():
            for route, path in demand.paths.items():
                if name in route:
                    path.work = None


def _efficient(
    demand: Demand, seconds: Mapping[Route, float], size: Callable[[str], float], built: set[str]
) -> dict[Route, int]:
    """The routes that may help, unless a smaller one for the same part does as well.

    Each has its rank by speed among those for its part of the query.
    """
    by_part: dict[object, list[Route]] = {}
    for route in sorted(seconds, key=lambda route: (sum(map(size, route)), route)):
        rivals = by_part.setdefault(frozenset(demand.paths[route].replaced.items()), [])
        best = min([_HARMLESS * seconds[()], *(_BETTER * seconds[each] for each in rivals)])
        if route and (seconds[route] < best or built.issuperset(route)):
            rivals.append(route)
    ranked = [
        (rank, seconds[route], route)
        for routes in by_part.values()
        for rank, route in enumerate(sorted(routes, key=seconds.__getitem__))
    ]
    return {route: rank for rank, _, route in sorted(ranked)[:_PARTS]}


def _promising(
    demand: Demand, seconds: Mapping[Route, float], ranks: Mapping[Route, int], length: int
) -> list[Route]:
    """Some for their speed, and some of each part's quickest, lest all be variants of one."""
    whole = _patterns(demand.queries[-1])
    hopes: dict[frozenset[str], tuple[float, int, Route]] = {}
    for first, last in permutations(ranks, 2):
        a, b = demand.paths[first].replaced, demand.paths[last].replaced
        route, is_apart = first + last, a + b <= whole
        # If not apart, the last may fit in several places, and the first in one of them.
        if len(last) == 1 and len(route) == len(set(route)) == length and (is_apart or a < b):
            hope = seconds[last] - (seconds[()] - seconds[first]) * is_apart
            hopes.setdefault(frozenset(route), (hope, ranks[first] + ranks[last], route))
    ordered = sorted(hopes.values())
    quickest = [each for each in ordered if not each[1]]
    chosen = ordered[:_MOST_COMBINED] + quickest[:_MOST_COMBINED]
    return list(dict.fromkeys(route for *_, route in chosen))


def _patterns(query: n.Query) -> Counter[object]:
    """By predicate, since rewriting may rename variables, and spell out paths that it leaves."""
    bgps = (node for node in walk(query.plan) if isinstance(node, n.Bgp))
    return Counter(step for bgp in bgps for t in bgp.triples for step in _steps(t.predicate))


def _steps(path: n.Path | Var) -> list[object]:
    match path:
        case n.Sequence(steps):
            return [each for step in steps for each in _steps(step)]
        case n.Inverse(inner):
            return _steps(inner)
    return [None if isinstance(path, Var) else path]
