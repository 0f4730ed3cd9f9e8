"""What a cycle decided, and why."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

from bolster.catalog.decisions import Decision
from bolster.tuning.choice import pays
from bolster.tuning.cycle import Cycle, Routes, names_in
from bolster.tuning.due import misses
from bolster.tuning.flow import Demand
from bolster.tuning.knowledge import Node, Outlook, Reasons

_MOST_CANDIDATES = 100  # in the graph, beside those that are kept
_LONGEST_LABEL = 200
_PROLOGUE = re.compile(r"(?i)^(?:(?:PREFIX \S*|BASE) ?<[^>]*> ?)*")


def instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


class Account:
    def __init__(self, cycle: Cycle, routes: Routes, shares: Mapping[str, float]) -> None:
        self._cycle, self._routes, self._shares = cycle, routes, shares
        self._flow, self._forecast = cycle.flow, cycle.forecast
        self.kept = {name: self._reasons(name) for name in sorted(names_in(routes))}

    def _reasons(self, name: str) -> Reasons:
        """A route's gain is shared among the results that it reads."""
        shapes = tuple(shape for shape, route in self._routes.items() if name in route)
        before = after = predicted_gain = gain = 0.0
        is_measured = True
        for shape in shapes:
            demand, route = self._flow.demands[shape], self._routes[shape]
            untuned, seconds = (self._forecast.seconds(demand, each) for each in ((), route))
            measured = self._forecast.measured(demand, route)
            is_measured &= measured is not None
            predicted_gain += (untuned - (measured.predicted if measured else seconds)) / len(route)
            gain += (untuned - seconds) / len(route)
            before, after = before + untuned, after + seconds
        share = sum(self._shares[shape] for shape in shapes)
        whose = "One query" if len(shapes) == 1 else f"{len(shapes)} queries"
        verb = ("take" + "s" * (len(shapes) == 1)) if is_measured else "should take"
        reason = (
            f"{whose}, {share:.0%} of the workload, {verb} {_duration(after)} "
            f"instead of {_duration(before)}."
        )
        return Reasons(reason, shapes, predicted_gain, gain if is_measured else None)

    def decisions(self, now: float) -> list[Decision]:
        cycle, found = self._cycle, []
        for name in sorted({*self.kept, *cycle.before, *cycle.built, *cycle.failures}):
            entry, result = (
                cycle.built.get(name) or cycle.before.get(name),
                self._flow.results.get(name),
            )
            if reasons := self.kept.get(name):
                is_new = name not in cycle.before
                action = "build" if is_new else "keep" if cycle.was_fresh(name) else "refresh"
                size = cycle.size(name)
            else:
                action = "drop" if name in cycle.before else "reject"
                reasons, size = self._objection(name), entry.bytes if entry else 0
            option = result.option if result else cycle.before[name].option
            found.append(
                Decision(
                    instant(now),
                    action,
                    name,
                    option.candidate.description,
                    reasons.reason,
                    round(size),
                    reasons.predicted_gain,
                    reasons.measured_gain,
                    result.wrappers if result else tuple(cycle.before[name].versions),
                )
            )
        return found

    def _objection(self, name: str) -> Reasons:
        served = [d for d in self._flow.demands.values() if (name,) in d.paths]
        routes = ((d, route) for d in served for route in d.paths if name in route)
        trials = [each for pair in routes if (each := self._forecast.measured(*pair))]
        best = max(trials, key=lambda each: each.untuned - each.seconds, default=None)
        if name in self._cycle.failures:
            reason = f"It could not be built. {self._cycle.failures[name]}"
        elif name not in self._flow.results or not served:
            reason = "No recent query can use it."
        elif trials and not any(pays(each.seconds, each.untuned) for each in trials):
            reason = "In a trial, it made no query clearly faster."
        elif self._cycle.size(name) > self._cycle.setting.budget:
            reason = "It is larger than tuning.budget."
        elif all(self._routes.get(demand.shape.id) for demand in served):
            reason = "Other results serve its queries better."
        elif self._forecast.changes_of(name) >= sum(d.shape.frequency for d in served):
            reason = "Its sources change as often as it is read."
        else:
            share = sum(self._shares[demand.shape.id] for demand in served)
            reason = f"Its queries, {share:.0%} of the workload, gain too little for its storage."
        if best is None:
            return Reasons(reason, (), 0, None)
        return Reasons(reason, (), best.untuned - best.predicted, best.untuned - best.seconds)

    def outlooks(self) -> dict[str, Outlook]:
        outlooks = {shape: Outlook(share) for shape, share in self._shares.items()}
        for shape, demand in self._flow.demands.items():
            route = self._routes.get(shape, ())
            untuned, seconds = (self._forecast.in_service(demand, each) for each in ((), route))
            outlooks[shape] = Outlook(
                self._shares[shape], route, untuned, seconds, misses(demand.shape)
            )
        return outlooks

    def graph(self) -> tuple[Node, ...]:
        """With what is kept, and the quickest other candidates for each query."""
        demands = self._flow.demands.values()
        ranked = [(rank, name) for d in demands for rank, name in enumerate(self._by_speed(d))]
        others = dict.fromkeys(name for _, name in sorted(ranked) if name not in self.kept)
        shown = [*self.kept, *list(others)[: min(_MOST_CANDIDATES, 3 * len(demands))]]
        wrappers = sorted({name for demand in demands for name in demand.wrappers})
        statistics = self._cycle.examiner.statistics
        nodes = [
            Node(f"wrapper:{w}", "source", w, rows=statistics[w].rows if w in statistics else None)
            for w in wrappers
        ]
        for name in shown:
            result = self._flow.results[name]
            candidate, rows = result.option.candidate, round(result.stored.estimate.rows)
            nodes.append(
                Node(
                    name,
                    "candidate",
                    candidate.description[:_LONGEST_LABEL],
                    candidate.kind,
                    name in self.kept,
                    rows,
                    round(self._cycle.size(name)),
                    tuple(f"wrapper:{wrapper}" for wrapper in result.wrappers),
                )
            )
        for demand in demands:
            inputs = tuple(name for name in shown if any(name in route for route in demand.paths))
            inputs = inputs or tuple(f"wrapper:{wrapper}" for wrapper in sorted(demand.wrappers))
            lines = demand.shape.question.text.splitlines()
            body = (line for line in lines if not line.lstrip().startswith("#"))
            label = _PROLOGUE.sub("", " ".join(" ".join(body).split()))[:_LONGEST_LABEL]
            nodes.append(
                Node(demand.shape.id, "query", label, rows=demand.shape.rows, inputs=inputs)
            )
        return tuple(nodes)

    def _by_speed(self, demand: Demand) -> list[str]:
        singles = [route for route in demand.paths if len(route) == 1]
        return [r[0] for r in sorted(singles, key=lambda r: self._forecast.seconds(demand, r))]
