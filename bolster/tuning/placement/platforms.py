"""The units of each platform's work, and what they take before anything has been measured."""

from collections.abc import Mapping

from bolster.results.answer import DUCKDB, SPARK
from bolster.tuning.costs import metrics
from bolster.tuning.costs.metrics import Work

Works = Mapping[str, Work]  # by platform
START = "spark start"  # a platform of its own, since its time says nothing of Spark's speed

# Spark's work on the rows is shared among its cores. Each takes so many times a DuckDB thread's.
_PER_CORE = 6
_FIXED = {"query": 0.2, "term planned": 2e-3, "source scan": 0.05, "kept scan": 0.05}
_SERIAL = {"shuffle": 0.1, "value returned": 6e-7, "value moved": 1e-7, "byte sent": 3e-8}
_SPREAD = {unit: seconds * _PER_CORE for unit, seconds in metrics.PER_ROW.items()}
_ON_TWO_THREADS = {unit: seconds / 2 for unit, seconds in metrics.PER_ROW.items()}
_SERVER = {
    "statement": 0.012,
    "row read": 7e-8,
    "row joined": 2e-7,
    "value grouped": 7e-8,
    "group value": 2e-7,
    "key sent": 5e-6,
    "value fetched": 3e-7,
}
PRIORS: dict[str, Mapping[str, float]] = {
    DUCKDB: {**metrics.DUCKDB, **_ON_TWO_THREADS, "key found": 2e-5, "shared byte": 1e-9},
    SPARK: _FIXED | _SERIAL | _SPREAD,
    START: {"connection": 3, "driver": 12},
    "postgresql": _SERVER,
    "mysql": _SERVER | {"row read": 2e-7, "row joined": 8e-7, "value fetched": 1.2e-6},
    "sqlite": _SERVER | {"row joined": 5e-7, "value grouped": 2e-7, "value fetched": 8e-7},
    "duckdb file": {unit: s / 12 for unit, s in _SERVER.items()}
    | {"statement": 0.012, "key sent": 5e-6, "value fetched": 1.5e-7},
}
# The units that carry data from one platform to another, with the bytes of each.
MOVING = {"value fetched": 8, "key sent": 8, "value moved": 8, "byte sent": 1, "shared byte": 1}
_HELD = {"value hashed": 16, "group value": 16, "row sorted": 32}  # bytes


def on_cores(work: Work, cores: int) -> dict[str, float]:
    return {unit: amount / cores if unit in _SPREAD else amount for unit, amount in work.items()}


def moved_bytes(work: Work) -> float:
    return sum(size * work.get(unit, 0) for unit, size in MOVING.items())


def memory(works: Works) -> float:
    """Of the server, if every hash table and sort were held at once."""
    return sum(size * works.get(DUCKDB, {}).get(unit, 0) for unit, size in _HELD.items())


def added(*works: Work) -> dict[str, float]:
    total: dict[str, float] = {}
    for work in works:
        for unit, amount in work.items():
            total[unit] = total.get(unit, 0) + amount
    return total


def without(work: Work, *parts: Work) -> dict[str, float]:
    less = added(*parts)
    return {unit: max(amount - less.get(unit, 0), 0) for unit, amount in work.items()}
