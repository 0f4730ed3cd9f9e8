"""Cost functions, and the design goals that weigh them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bolster import settings
from bolster.settings.tuning import Prices

_GIGABYTE = 1e9
_FAST = 100  # the speed-up of every query that would meet the goal of latency in full


@dataclass(frozen=True, slots=True)
class Run:
    """One query, answered in one way."""

    seconds: float
    bytes: float  # that it reads


@dataclass(frozen=True, slots=True)
class Holding:
    """One result that is kept. `loading` is the seconds to build it and to keep it fresh."""

    bytes: float
    loading: float


@dataclass(frozen=True)
class CostFunction:
    """A cost is a sum over the queries and the kept results. `scale` makes costs comparable."""

    scale: float
    running: Callable[[Run], float] = lambda _: 0
    holding: Callable[[Holding], float] = lambda _: 0


class Goals:
    """The weighted sum of the costs, each as a share of what it is with nothing kept.

    Loading is a share of the queries' time, and storage of the budget.
    """

    def __init__(
        self, tuning: settings.Tuning, untuned: Sequence[tuple[float, Run]], budget: float
    ) -> None:
        """`untuned` has each query's frequency, and its run on the sources."""
        functions = _functions(tuning.costs, untuned, budget)
        total = sum(tuning.goals.values())
        self._weighted = [
            (weight / total / functions[name].scale, functions[name])
            for name, weight in tuning.goals.items()
            if weight and functions[name].scale
        ]

    def running(self, frequency: float, run: Run) -> float:
        return frequency * sum(weight * each.running(run) for weight, each in self._weighted)

    def holding(self, holding: Holding) -> float:
        return sum(weight * each.holding(holding) for weight, each in self._weighted)


def _functions(
    own: Mapping[str, Prices], untuned: Sequence[tuple[float, Run]], budget: float
) -> dict[str, CostFunction]:
    seconds = sum(frequency * run.seconds for frequency, run in untuned)
    queries = sum(frequency for frequency, _ in untuned)
    return {
        "query": CostFunction(seconds, running=lambda run: run.seconds),
        # The geometric mean: halving a quick query is worth as much as halving a slow one.
        "latency": CostFunction(queries * math.log(_FAST), lambda run: math.log(run.seconds)),
        "loading": CostFunction(seconds, holding=lambda held: held.loading),
        "storage": CostFunction(budget, holding=lambda held: held.bytes),
        **{name: _priced(prices, untuned, budget) for name, prices in own.items()},
    }


def _priced(prices: Prices, untuned: Sequence[tuple[float, Run]], budget: float) -> CostFunction:
    def running(run: Run) -> float:
        return prices.query_second * run.seconds + prices.read_gigabyte * run.bytes / _GIGABYTE

    def holding(held: Holding) -> float:
        return (
            prices.loading_second * held.loading + prices.stored_gigabyte * held.bytes / _GIGABYTE
        )

    scale = sum(frequency * running(run) for frequency, run in untuned)
    full = Holding(budget, sum(frequency * run.seconds for frequency, run in untuned))
    return CostFunction(scale or holding(full), running, holding)
