"""An engine's metrics: the seconds that each unit of work takes, fitted to measured runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Work = Mapping[str, float]  # the amount of each unit

# Where calibration starts for DuckDB.
DUCKDB = {
    "query": 1e-3,
    "term planned": 6e-5,  # a call, an aggregate or a column: most of a small query's time
    "source scan": 1e-3,
    "source value": 2.5e-9,
    "source text byte": 1.2e-9,
    "kept scan": 6e-4,
    "kept value": 2.5e-9,
    "kept text byte": 5e-10,
    "test": 1e-9,
    "text byte tested": 8e-10,
    "value hashed": 1.2e-8,
    "probe": 3e-9,
    "value joined": 2e-9,
    "value grouped": 2.5e-9,
    "group value": 1.2e-8,
    "row sorted": 4e-8,
    "value returned": 3e-7,
    "value written": 4e-8,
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
