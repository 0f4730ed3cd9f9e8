"""An engine's metrics: the seconds that each unit of work takes, fitted to measured runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Work = Mapping[str, float]  # the amount of each unit

GROUP_ROWS = 2**17  # of a kept file's row group, which is also the least that a thread takes on

# Where calibration starts for DuckDB. Threads share the work on rows, and these are one's seconds.
PER_ROW = {
    "source value": 5e-9,
    "source text byte": 2.4e-9,
    "kept value": 5e-9,
    "kept text byte": 1e-9,
    "test": 2e-9,
    "text byte tested": 1.6e-9,
    "value hashed": 2.4e-8,
    "probe": 6e-9,
    "value joined": 4e-9,
    "value grouped": 5e-9,
    "group value": 2.4e-8,
    "row sorted": 8e-8,
    "value written": 8e-8,
}
DUCKDB = PER_ROW | {
    "query": 1e-3,
    "term planned": 6e-5,  # a call, an aggregate or a column: most of a small query's time
    "term run": 2e-5,  # by a plan that the engine has kept
    "source scan": 1e-3,
    "kept scan": 6e-4,
    "value returned": 3e-7,
}
# How firmly a unit is held to the others, and all of them to where they started.
_OWN_STIFFNESS, _SHARED_STIFFNESS = 0.25, 0.02
_OUTLIER = 0.4  # in the logarithm: a run that is further off counts less
_STEPS = 30


@dataclass(frozen=True)
class Metrics:
    units: Mapping[str, float]

    def seconds(self, work: Work) -> float:
        return sum(self.units.get(unit, 0) * amount for unit, amount in work.items())


def on_threads(work: Work, threads: int) -> Work:
    """The share of one of them. A scan of few rows leaves the others idle."""
    busy = min(max(work.get("row scanned", 0) / GROUP_ROWS, 1), threads)
    return {unit: amount / busy if unit in PER_ROW else amount for unit, amount in work.items()}


def as_held(work: Work) -> Work:
    """Of a plan whose files are all in memory: none is opened or unpacked, and the plan is kept."""
    left = {u: x for u, x in work.items() if not u.startswith("kept ") and u != "term planned"}
    return {**left, "term run": work.get("term planned", 0)}


def calibrated(start: Mapping[str, float], runs: Sequence[tuple[Work, float]]) -> Metrics:
    """Least squares on the logarithms, since a factor of two is as bad at 1 ms as at 10 s."""
    if not runs:
        return Metrics(start)
    parts = np.array(
        [[work.get(unit, 0) * cost for unit, cost in start.items()] for work, _ in runs]
    )
    measured = np.log([seconds for _, seconds in runs])
    stiffness = np.diag([_SHARED_STIFFNESS, *[_OWN_STIFFNESS] * len(start)])
    logs = np.zeros(1 + len(start))  # of the factor that all units share, and of each one's own
    for _ in range(_STEPS):
        scaled = parts * np.exp(logs[0] + logs[1:])
        predicted = scaled.sum(axis=1)
        errors = measured - np.log(predicted)
        slopes = np.column_stack([np.ones(len(runs)), scaled / predicted[:, None]])
        weighted = slopes.T * (_OUTLIER / np.maximum(np.abs(errors), _OUTLIER))
        step = np.linalg.solve(weighted @ slopes + stiffness, weighted @ errors - stiffness @ logs)
        logs += np.clip(step, -1, 1) / 2
    factors = np.exp(logs[0] + logs[1:]).tolist()
    return Metrics({unit: start[unit] * f for unit, f in zip(start, factors, strict=True)})
