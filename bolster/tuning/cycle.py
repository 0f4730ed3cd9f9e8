"""One cycle: monitor, analyze, plan, execute.

A plan rests on estimates, and executing it shows the truth: a result's size, a route's time. So the
last two steps repeat until a plan holds nothing that is still a guess.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from bolster import settings
from bolster.errors import BolsterError, StateError
from bolster.runtime import Runtime
from bolster.runtime.monitor import Route, Shape
from bolster.sources.prepared import Progress
from bolster.tuning.choice import Choice
from bolster.tuning.due import surprises
from bolster.tuning.flow import Demand, Flow
from bolster.tuning.forecast import Forecast
from bolster.tuning.knowledge import Knowledge, Measured, Size
from bolster.tuning.pace import Pace
from bolster.tuning.trials import Trials
from bolster.tuning.views.flow import Option
from bolster.tuning.views.store import Entry, Stopped, Store, TooBig
from bolster.tuning.workload import Examiner, heaviest

log = logging.getLogger("bolster")
_ROUNDS = 12
_SLOW = 2  # seconds
_OVERESTIMATE = 4  # times its real size, that an estimate may well be
_MISJUDGED = 2  # times its real time, that a prediction may well be
_WORTH = 0.1  # of the gain for an average shape, that a build on mere hope must add
_BEYOND = 1.5  # times the room that it overran, a result is taken to need

Routes = Mapping[str, Route]


@dataclass(frozen=True)
class Setting:
    """What a cycle works with."""

    runtime: Runtime
    store: Store
    knowledge: Knowledge
    tuning: settings.Tuning
    budget: int
    pace: Pace
    progress: Progress


class Cycle:
    def __init__(self, setting: Setting, changes: Mapping[str, float]) -> None:
        self.setting = setting
        self._runtime, self._store = setting.runtime, setting.store
        self._knowledge, self._pace = setting.knowledge, setting.pace
        self.examiner = Examiner(self._runtime, self._knowledge.statistics, self._pace.pause)
        self.flow = Flow(self.examiner, self._pace.pause)
        self.forecast = Forecast(self.flow, self._knowledge, changes)
        self._trials = Trials(self._runtime, self._store, self._pace)
        self.before = {entry.name: entry for entry in self._store.entries()}
        self.entries = dict(self.before)  # those on disk
        self.built: dict[str, Entry] = {}  # by this cycle
        self.failures: dict[str, str] = {}
        self._ready: set[str] = set()  # on disk, and fresh

    def analyze(self, shapes: Sequence[Shape], shares: Mapping[str, float]) -> None:
        total = sum(shape.frequency for shape in shapes)
        for done, shape in enumerate(chosen := heaviest(shapes, shares)):
            self.setting.progress("Analyzing the workload", done, len(chosen))
            self.flow.add_demand(shape, shares[shape.id] * total)
        self.flow.add_candidates((e.option for e in self.before.values()), self.setting.budget)
        for name, entry in self.before.items():
            if name in self.flow.results and self._store.is_fresh(self._runtime, entry):
                self._take_in(entry)
        self.forecast.calibrate()
        for demand in list(self.flow.demands.values()):
            self._learn_untuned(demand)
            self._forget_surprises(demand)
        self.forecast.calibrate()
        self.flow.combine(self.forecast.metrics, self.size, set(self.before))

    def _learn_untuned(self, demand: Demand) -> None:
        """By a trial, as routes are timed. For a slow query the monitor's time must do."""
        if self.forecast.measured(demand, ()):
            return
        timing = demand.shape.timings.get(())
        earlier = [m for m in self._knowledge.times.get(demand.shape.id, ()) if not m.route]
        try:
            if timing and timing.seconds > _SLOW and not earlier:
                seconds = timing.seconds
            else:
                seconds = self._trials.untuned(demand.shape.samples)
            self._learn_time(demand, (), seconds, seconds)
        except BolsterError as error:
            log.debug("The shape %s is not tuned: %s", demand.shape.id, error)
            del self.flow.demands[demand.shape.id]

    def _forget_surprises(self, demand: Demand) -> None:
        times = self._knowledge.times.get(demand.shape.id, [])
        for measured in surprises(demand.shape, times):
            times.remove(measured)

    def _learn_time(self, demand: Demand, route: Route, seconds: float, untuned: float) -> None:
        work, timing = dict(self.flow.work(demand, route)), demand.shape.timings.get(route)
        predicted = self.forecast.predicted(demand, route)
        measured = Measured(route, seconds, work, predicted, untuned, timing.runs if timing else 0)
        self._knowledge.learn_time(demand.shape.id, measured)

    def size(self, name: str) -> float:
        return self.entries[name].bytes if name in self._ready else self.forecast.bytes(name)

    def was_fresh(self, name: str) -> bool:
        return name in self._ready and name not in self.built

    def choice(
        self,
        among: set[str] | None = None,
        hopes: Mapping[str, float] = {},
        is_tried: bool = False,
        optimism: float = 1,
    ) -> Choice:
        """`hopes` are sizes to assume. With `is_tried`, only routes that were measured count.

        What is not built is taken to be `optimism` times as quick as predicted.
        """
        tuning = self.setting.tuning
        names = self.flow.results.keys() - self.failures.keys() if among is None else among
        usable = {name: name in self._ready for name in names}
        holdings = {
            name: self.forecast.holding(name, hopes.get(name) or self.size(name), is_ready)
            for name, is_ready in usable.items()
        }
        needs = self.forecast.needs(usable, (1 + tuning.hysteresis) / optimism, is_tried)
        return Choice(needs, holdings, frozenset(self.before), tuning, self.setting.budget)

    def plan(self, among: set[str] | None = None) -> Routes:
        self._pace.pause()
        choice = self.choice(among)
        return choice.routes(choice.best())

    def execute(self) -> Routes:
        """Whatever happens, only what was measured to pay is left."""
        published: Routes | None = None
        try:
            for _ in range(_ROUNDS):
                routes = self.plan()
                steps = self._realize, self._explore, self._try_wholes, self._try_unserved
                if not any(step(routes) for step in steps):
                    break
            else:
                routes = self._settle()
            self._store.route(routes)
            published = routes
        finally:
            wanted = self.before if published is None else names_in(published)
            for name in self.entries.keys() - wanted:
                self._drop(name)
        return published

    def _settle(self) -> Routes:
        """The best of what is built, when there is no more time to build."""
        self._try(self.plan(among=self._ready))
        choice = self.choice(among=self._ready, is_tried=True)
        return choice.routes(choice.best())

    def _realize(self, routes: Routes) -> bool:
        """Like each step, it tells whether anything was learnt."""
        return self._build(routes) | self._try(routes)

    def _build(self, routes: Routes) -> bool:
        """The largest first, so that a wrong estimate shows while there is room to absorb it."""
        wanted = names_in(routes)
        missing = sorted(wanted - self._ready, key=lambda name: (-self.size(name), name))
        for done, name in enumerate(missing):
            self.setting.progress("Building materializations", done, len(missing))
            room = self.setting.budget - sum(self.size(n) for n in wanted & self._ready)
            if self.size(name) <= room:  # if not, the next round plans with the real sizes
                self._build_one(name, wanted, int(room))
        return bool(missing)

    def _explore(self, routes: Routes) -> bool:
        """Tries what was passed over for its estimated size, if it would pay in the room left.

        It may also take the room of the parts that it would replace, unless they are in use.
        """
        wanted = names_in(routes)
        room = self.setting.budget - sum(map(self.size, wanted))
        unknown = self.flow.results.keys() - self._knowledge.sizes.keys()
        hopes = {n: room for n in unknown if room < self.size(n) <= _OVERESTIMATE * room}
        if not (hopes and routes):
            return False
        hoped = (choice := self.choice(hopes=hopes)).best()
        least = choice.gain(wanted) * (1 + _WORTH / len(routes))
        if not (tried := hopes.keys() & hoped) or choice.gain(hoped) < least:
            return False
        staying = wanted & (hoped | self.before.keys())
        room = self.setting.budget - sum(map(self.size, staying))
        self._build_one(min(tried), staying | tried, int(room))
        return True

    def _try_wholes(self, routes: Routes) -> bool:
        """Where a query still joins, tries the result that would spare it that.

        The more joins and conditions a result has, the further off its estimate may be. It may take
        the room of the parts that it would replace, unless they are in use already.
        """
        taken, tried = dict(routes), False
        for shape, route in routes.items():
            demand = self.flow.demands[shape]
            wholes = [each for each in demand.whole_routes() if each[0] not in self.failures]
            if not route or route in wholes or not wholes:
                continue
            seconds = partial(self.forecast.seconds, demand)
            (name,) = best = min(wholes, key=seconds)
            staying = names_in({**taken, shape: ()}) | (self.before.keys() & route)
            room = self.setting.budget - sum(map(self.size, staying))
            if (
                self.forecast.is_guessed(name)
                and self.size(name) <= _OVERESTIMATE * room
                and seconds(best) <= _OVERESTIMATE * seconds(route)
            ):
                self._build_one(name, staying | {name}, int(room))
                self._try({shape: best})
                taken[shape], tried = route + best if name in self._ready else route, True
        return tried

    def _try_unserved(self, routes: Routes) -> bool:
        """Where nothing seemed to pay, tries once what would if it were quicker than predicted."""
        wanted = names_in(routes)
        room = self.setting.budget - sum(map(self.size, wanted))
        unserved = [
            shape
            for shape, route in routes.items()
            if not (route or any(each.route for each in self._knowledge.times[shape]))
        ]
        offered = {n for shape in unserved for r in self.flow.demands[shape].paths for n in r}
        unknown = offered - self._knowledge.sizes.keys() - self.failures.keys()
        if not (fitting := {name for name in unknown if self.size(name) <= room}):
            return False
        choice = self.choice(wanted | fitting, optimism=_MISJUDGED)
        hoped, before = choice.routes(choice.best()), len(self.built)
        self._realize({**routes, **{shape: hoped[shape] for shape in unserved}})
        return len(self.built) > before

    def _build_one(self, name: str, wanted: set[str], room: int) -> None:
        """What is no longer wanted serves on, until its room is needed."""
        result, need = self.flow.results[name], min(room, _BEYOND * self.size(name))
        while True:
            others = {n: entry.bytes for n, entry in self.entries.items() if n != name}
            free = self.setting.budget - sum(others.values())
            spare = others.keys() - (wanted & self._ready)
            if free < need and spare:
                self._drop(max(spare, key=lambda n: (n not in self.before, others[n], n)))
                continue
            try:
                self._take_in(entry := self._built(result.option, free))
                self.built[name] = entry
            except TooBig as error:
                least = max(error.bytes, free + 1)
                if spare and least <= room:
                    need = min(room, 2 * least)
                    continue
                size = max(_BEYOND * least, self.size(name))
                self._learn_size(name, result.stored.estimate.rows, size, is_whole=False)
            except (BolsterError, OSError) as error:
                log.warning("The materialization %s was not built. %s", name, error)
                self.failures[name] = str(error)
            return

    def _built(self, option: Option, most_bytes: int) -> Entry:
        self._pace.pause()
        stop, is_background = self._pace.stopping.is_set, self._pace.is_background()
        try:
            return self._store.build(self._runtime, option, most_bytes, stop, is_background)
        except Stopped:
            self._pace.pause()  # which ends the cycle if the server is stopping
            raise StateError("One of its wrappers was removed meanwhile") from None

    def _take_in(self, entry: Entry) -> None:
        self.entries[entry.name] = entry
        self._ready.add(entry.name)
        self._learn_size(entry.name, entry.rows, entry.bytes, is_whole=True)
        self.flow.resize(entry.name, entry.rows)

    def _learn_size(self, name: str, rows: float, size: float, is_whole: bool) -> None:
        result = self.flow.results[name]
        estimated = result.estimated_rows, result.estimated_bytes
        self._knowledge.learn_size(name, Size(rows, max(size, 1), *estimated, is_whole))

    def _drop(self, name: str) -> None:
        self._store.drop(name)
        del self.entries[name]
        self._ready.discard(name)

    def _try(self, routes: Routes) -> bool:
        """Times the routes that are built and not yet measured. Tells whether there were any."""
        tried = False
        for shape, route in routes.items():
            demand = self.flow.demands[shape]
            if (
                route
                and self._ready.issuperset(route)
                and not self.forecast.measured(demand, route)
            ):
                untuned = self.forecast.seconds(demand, ())
                seconds, plain = self._trials.compare(demand.shape.samples, route, untuned)
                self._learn_time(demand, route, seconds, plain)
                if plain != untuned:
                    self._learn_time(demand, (), plain, plain)
                tried = True
        self.forecast.calibrate()
        return tried


def names_in(routes: Routes) -> set[str]:
    return {name for route in routes.values() for name in route}
