"""Times and sizes as they are best known: measured, or else predicted in the light of what was."""

import math
import statistics
from collections.abc import Iterator, Mapping

from bolster.runtime.monitor import Route
from bolster.tuning.choice import Need, Way, pays
from bolster.tuning.costs.estimator import bytes_read
from bolster.tuning.costs.goals import Holding, Run
from bolster.tuning.costs.metrics import DUCKDB, Metrics, calibrated
from bolster.tuning.flow import Demand, Flow, Result
from bolster.tuning.knowledge import Knowledge, Measured, Size

_DRIFT = 1.5  # a measurement no longer holds once the plan's work has changed by this factor
_DOUBT = 0.1  # the weight of the uncorrected model, where a run of like length has 1
# Seconds that a query takes beyond its trial, which repeats and so finds the processor's caches
# warm: until that is measured, and at most.
_COLD, COLDEST = 0.0005, 0.002
_QUICK = 0.01  # seconds, of a trial in whose noise that is not lost


class Forecast:
    def __init__(self, flow: Flow, knowledge: Knowledge, changes: Mapping[str, float]) -> None:
        self._flow, self._knowledge, self._changes = flow, knowledge, changes
        self.metrics = Metrics(DUCKDB)
        self._size_bias, self._cold = 1.0, _COLD
        self._kin: dict[object, Size] = {}

    def calibrate(self) -> None:
        runs = [(m.work, m.seconds) for each in self._knowledge.times.values() for m in each]
        self.metrics = calibrated(DUCKDB, runs)
        whole = (size for size in self._knowledge.sizes.values() if size.is_whole)
        self._size_bias = statistics.median([1, *(s.bytes / s.estimated_bytes for s in whole)])
        self._cold = min(max(statistics.median([_COLD, *self._delays()]), 0), COLDEST)
        self._learn_from_kin()

    def _delays(self) -> Iterator[float]:
        for name, demand in self._flow.demands.items():
            for tried in self._knowledge.times.get(name, ()):
                timing = demand.shape.timings.get(tried.route)
                if timing and timing.typical and tried.seconds < _QUICK:
                    yield timing.seconds - tried.seconds

    def _learn_from_kin(self) -> None:
        """Results whose rows were estimated alike are variants of one, and share its error."""
        results, sizes = self._flow.results, self._knowledge.sizes
        self._kin = {_kin(results[name]): size for name, size in sizes.items() if name in results}
        for name, result in results.items():
            if size := self._size(name):
                self._flow.resize(name, size.rows * result.estimated_rows / size.estimated_rows)

    def _size(self, name: str) -> Size | None:
        return self._knowledge.sizes.get(name) or self._kin.get(_kin(self._flow.results[name]))

    def is_guessed(self, name: str) -> bool:
        """Whether its size rests on statistics alone."""
        return self._size(name) is None

    def measured(self, demand: Demand, route: Route) -> Measured | None:
        for each in self._knowledge.times.get(demand.shape.id, ()):
            if each.route == route and route in demand.paths:
                model = Metrics(DUCKDB)  # which stays the same between calibrations
                ratio = model.seconds(self._flow.work(demand, route)) / model.seconds(each.work)
                return each if 1 / _DRIFT < ratio < _DRIFT else None
        return None

    def predicted(self, demand: Demand, route: Route) -> float:
        """The model's time, moved as far as it was off for runs of this shape of a like length."""
        seconds = self.metrics.seconds(self._flow.work(demand, route))
        error, weight = 0.0, _DOUBT
        for each in self._knowledge.times.get(demand.shape.id, ()):
            modelled = self.metrics.seconds(each.work)
            likeness = min(seconds / modelled, modelled / seconds) ** 2
            error += likeness * math.log(each.seconds / modelled)
            weight += likeness
        return seconds * math.exp(error / weight)

    def seconds(self, demand: Demand, route: Route) -> float:
        measured = self.measured(demand, route)
        return measured.seconds if measured else self.predicted(demand, route)

    def in_service(self, demand: Demand, route: Route) -> float:
        """What a query will take when it comes among others. `seconds` is that of a trial."""
        return self.seconds(demand, route) + self._cold

    def bytes(self, name: str) -> float:
        estimated = self._flow.results[name].estimated_bytes
        if (size := self._size(name)) is None:
            return estimated * self._size_bias
        return size.bytes * estimated / size.estimated_bytes

    def holding(self, name: str, size: float, is_ready: bool) -> Holding:
        builds = self.changes_of(name) + (not is_ready)
        return Holding(size, builds * self.metrics.seconds(self._flow.results[name].loading))

    def changes_of(self, name: str) -> float:
        return sum(self._changes.get(each, 0) for each in self._flow.results[name].wrappers)

    def needs(
        self, usable: Mapping[str, bool], handicap: float, is_tried: bool = False
    ) -> list[Need]:
        """`usable` tells whether each result is built. If not, it is `handicap` times as slow."""
        reads = dict.fromkeys(usable, 0.0)
        for demand in self._flow.demands.values():
            for name in {name for route in demand.paths for name in route if name in usable}:
                reads[name] += demand.shape.frequency
        # After each change of its sources, at least one query finds a result out of date.
        fresh = {n: max(1 - self.changes_of(n) / max(count, 1e-9), 0) for n, count in reads.items()}
        needs = []
        for demand in self._flow.demands.values():
            ways = []
            for route in demand.paths:
                tried = self.measured(demand, route)
                if not pays(tried.seconds, tried.untuned) if tried else is_tried:
                    continue
                if route and all(name in usable for name in route):
                    run = self._run(demand, route, 1 if all(usable[n] for n in route) else handicap)
                    ways.append(
                        Way(
                            route,
                            run,
                            math.prod(fresh[n] * self._coverage(demand, n) for n in route),
                        )
                    )
            needs.append(Need(demand.shape.id, demand.frequency, self._run(demand, (), 1), ways))
        return needs

    def _coverage(self, demand: Demand, name: str) -> float:
        """Of a narrowed result. Each sample that it holds makes a miss less likely."""
        miss = 1 - self._flow.results[name].option.candidate.coverage
        return 1 - miss / max(len(demand.queries) / 2, 1)

    def _run(self, demand: Demand, route: Route, factor: float) -> Run:
        return Run(self.seconds(demand, route) * factor, bytes_read(self._flow.work(demand, route)))


def _kin(result: Result) -> object:
    return result.option.shapes, round(result.estimated_rows)
