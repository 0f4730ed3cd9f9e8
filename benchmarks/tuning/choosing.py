"""The tuned project's choice beside the baselines', and its predictions beside the clock."""

import math
import sys
import time
from dataclasses import replace
from random import Random
from statistics import mean, median

from benchmarks import answers, systems
from benchmarks.measure import Timing, compare, geometric_mean
from benchmarks.model import Case, Data, Query, System
from benchmarks.tuning.baselines import AGGRESSIVE, CONSERVATIVE, Baselines
from benchmarks.tuning.figures import Figure
from benchmarks.tuning.passes import TIMED, UNTIMED
from benchmarks.tuning.serving import Workload
from bolster.results.answer import Question
from bolster.results.formats import format_named
from bolster.runtime.monitor import Route, shape_id
from bolster.tuning.cycle import Cycle, Routes
from bolster.tuning.forecast import Forecast
from bolster.tuning.pace import Pace
from bolster.workspace.folder import Folder
from bolster.workspace.local import Workspace
from bolster.workspace.state import State


class _Routed(System):
    """Bolster in this process, held to one route."""

    def __init__(self, cycle: Cycle, route: Route) -> None:
        super().__init__("+".join(route) or "sources")
        self._setting, self._route = cycle.setting, route

    def ask(self, case: Case, timeout: float) -> bytes:
        with self._setting.store.trial(self._route):
            answer = self._setting.runtime.answer(
                Question(case.sparql), lambda form: format_named("json", form), observed=False
            )
        with answer.body:
            return answer.body.read()

    def rows(self, reply):
        return answers.from_json(reply)


def opened(data: Data) -> Workspace:
    folder = Folder(data.project)
    return Workspace(folder, State(folder.root), lambda *_: None)


def _shape(workspace: Workspace, case: Case) -> str:
    heard = []
    workspace.hooks.listeners[:] = [heard.append]
    workspace.answer(Question(case.sparql), lambda form: format_named("json", form)).body.close()
    return shape_id(heard[0].shape)


def figures(data: Data, workload: Workload) -> list[Figure]:
    workspace = opened(data)
    logged = {name: _shape(workspace, cases[0]) for name, cases in workload.seen.items()}
    tuner = workspace.tuning.tuner
    knowledge = tuner.knowledge()
    cycle = tuner.cycle(workspace.current()[0], knowledge, Pace())
    # The samples are those that the choice was made on, and not the ones that it was measured with.
    seen = {
        logged[q]: tuple(Question(c.sparql) for c in cases) for q, cases in workload.seen.items()
    }
    shapes = [replace(s, samples=seen[s.id]) for s in workspace.monitor.shapes()]
    cycle.analyze(shapes, dict.fromkeys(seen, 1 / len(seen)))
    baselines, order = Baselines(cycle), list(logged.values())
    choices: dict[str, Routes] = {
        "none": {},
        "Bolster": {shape: each.route for shape, each in knowledge.outcome.shapes.items()},
        "greedy": baselines.greedy(),
        "ReStore, conservative": baselines.restore(CONSERVATIVE, order),
        "ReStore, aggressive": baselines.restore(AGGRESSIVE, order),
    }
    times: dict[tuple[str, Route], Timing] = {}
    with systems.sql(data) as sql:
        for name, shape in logged.items():  # choices that agree on a route share its time
            routes = {r: _Routed(cycle, r) for r in (c.get(shape, ()) for c in choices.values())}
            timings = compare([*routes.values(), sql], {name: workload.unseen[name]}, 2)[name]
            times |= {(shape, route): timings[each.name] for route, each in routes.items()}
    if wrong := [key for key, timing in times.items() if timing.status != "ok"]:
        sys.exit(f"No right answer by {wrong}")
    served = _served(cycle, choices["Bolster"], {s: workload.unseen[q] for q, s in logged.items()})
    speed_ups = {
        name: geometric_mean(
            times[s, ()].median / times[s, routes.get(s, ())].median for s in order
        )
        for name, routes in choices.items()
        if routes
    }
    ours, restore = (
        speed_ups["Bolster"],
        max(speed_ups[f"ReStore, {k}"] for k in ("conservative", "aggressive")),
    )
    return [
        *(Figure(f"Speed-up by the choice of {k}", v, "{:.1f}x") for k, v in speed_ups.items()),
        Figure(
            "Bolster's speed-up over the better ReStore's",
            ours / restore,
            least=2,
        ),
        Figure(
            "Bolster's speed-up over greedy's",
            round(ours / speed_ups["greedy"], 2),
            least=1,
        ),
        Figure(
            "Queries that greedy answers by the same route",
            sum(choices["Bolster"].get(s) == choices["greedy"].get(s) for s in order),
            "{:.0f}",
        ),
        *_predictions(cycle, choices["Bolster"], times, served),
    ]


def _served(cycle: Cycle, routes: Routes, queries: dict[str, Query]) -> dict[str, float]:
    """Each shape's median seconds in whole passes of the workload, as passes.py takes them."""
    random, runs = Random(0), {shape: [] for shape in queries}
    for _ in range(UNTIMED + TIMED):
        for shape, query in queries.items():
            case, start = query(random), time.perf_counter()
            _Routed(cycle, routes[shape]).ask(case, math.inf)
            runs[shape].append(time.perf_counter() - start)
    return {shape: median(seconds[UNTIMED:]) for shape, seconds in runs.items()}


def _predictions(
    cycle: Cycle, routes: Routes, times: dict[tuple[str, Route], Timing], served: dict[str, float]
) -> list[Figure]:
    """Each shape is predicted by a model that has seen no run of it."""
    ratios, knowledge = [], cycle.setting.knowledge
    for shape, demand in cycle.flow.demands.items():
        others = {other: runs for other, runs in knowledge.times.items() if other != shape}
        forecast = Forecast(cycle.flow, replace(knowledge, times=others), {})
        forecast.calibrate()
        if (route := routes[shape]) not in demand.paths:
            cycle.flow.add_path(demand, route)
        plain, tuned = (forecast.in_service(demand, each) for each in ((), route))
        in_turns = times[shape, ()].median, times[shape, route].median
        ratios.append((plain / in_turns[0], tuned / served[shape], tuned / in_turns[1]))
    for kind, column in zip(
        ("on the sources", "as tuned"), zip(*ratios, strict=True), strict=False
    ):
        listed = " ".join(f"{ratio:.2f}" for ratio in sorted(column))
        print(f"  predicted over measured, {kind}: {listed}", file=sys.stderr)
    kinds = {"on the sources": 0.8, "as tuned": 0.8, "as tuned, each just after a scan,": None}
    return [
        Figure(
            f"Times {kind} predicted within a factor of 2",
            mean(0.5 <= ratio <= 2 for ratio in column),
            "{:.0%}",
            least,
        )
        for (kind, least), column in zip(kinds.items(), zip(*ratios, strict=True), strict=True)
    ]
