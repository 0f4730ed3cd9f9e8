"""An experiment's declaration, and one run of it."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from benchmarks import machine, systems
from benchmarks.measure import Timings, compare
from benchmarks.model import Data, Query, System, Unavailable


@dataclass(frozen=True)
class Experiment:
    title: str
    systems: tuple[str, ...]
    data: Callable[["Run"], Data] | None = None
    queries: Callable[["Run"], dict[str, Query]] | None = None
    scale: float = 1
    rounds: int = 3
    timeout: float = 10  # for peers
    only: tuple[str, ...] = ()  # of the queries; all, if none
    procedure: Callable[["Run"], Timings] | None = None  # where plain turns will not do


class Run:
    """Holds the run's folder and its started systems."""

    def __init__(self, experiment: Experiment, stack: ExitStack) -> None:
        self.experiment, self.scale, self.stack = experiment, experiment.scale, stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.started: list[System] = []
        self.unavailable: dict[str, str] = {}

    def data(self) -> Data:
        return self.experiment.data(self)

    def queries(self) -> dict[str, Query]:
        found, only = self.experiment.queries(self), self.experiment.only
        if unknown := [name for name in only if name not in found]:
            raise Unavailable(f"It has no query {unknown[0]}, only {', '.join(found)}.")
        return {name: found[name] for name in only} or found

    def start(self, name: str, make: Callable[[], AbstractContextManager[System]]) -> list[System]:
        """The system, or nothing if it cannot be had."""
        try:
            self.started.append(self.stack.enter_context(make()))
        except Unavailable as reason:
            self.unavailable[name] = str(reason)
            print(f"  {name} is left out: {reason}", file=sys.stderr)
            return []
        return self.started[-1:]

    def start_all(self, data: Data) -> list[System]:
        def make(name: str):
            if name in ("bolster", "sql"):
                return systems.BY_NAME[name](data)
            if not data.tables:
                raise Unavailable("this data has no tables for peers")
            return systems.BY_NAME[name](data, self.experiment.timeout)

        # Bolster starts last. It would else use the wait to stage its sources, and slow the loads.
        names = self.experiment.systems
        found = {n: self.start(n, partial(make, n)) for n in sorted(names, key="bolster".__eq__)}
        return [each for name in names for each in found[name]]

    def compare(self, started: list[System], queries: dict[str, Query]) -> Timings:
        return compare(started, queries, self.experiment.rounds, self.experiment.timeout)


def in_turns(run: Run) -> Timings:
    queries = run.queries()
    return run.compare(run.start_all(run.data()), queries)


def perform(experiment: Experiment) -> dict:
    """The raw result."""
    with ExitStack() as stack:
        run = Run(experiment, stack)
        timings = (experiment.procedure or in_turns)(run)
    return {
        "title": experiment.title,
        "machine": machine.describe(),
        **{name: getattr(experiment, name) for name in ("scale", "rounds", "timeout")},
        "systems": {each.name: {"version": each.version, **each.figures} for each in run.started},
        "unavailable": run.unavailable,
        "timings": {
            query: {system: asdict(timing) for system, timing in row.items()}
            for query, row in timings.items()
        },
    }
