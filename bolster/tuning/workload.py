"""From the monitor's log to the demands that a cycle plans for, and the facts about their data."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from bolster.algebra import nodes as n
from bolster.engines.duck import Session
from bolster.engines.near import near
from bolster.errors import BolsterError
from bolster.model.facts import Facts, Table
from bolster.model.release import Release
from bolster.optimizer import optimize
from bolster.runtime import Runtime
from bolster.runtime.inputs import is_live
from bolster.runtime.monitor import Shape
from bolster.tuning.costs.statistics import TableStatistics, gather, keys_read

log = logging.getLogger("bolster")
_MOST_SHAPES = 100
_FORGOTTEN = 0.05  # a frequency


def worth_planning(
    shapes: Sequence[Shape], release: Release, least: int, routed: Collection[str]
) -> list[Shape]:
    """Those that were answered, and asked `least` times unless something is kept for them."""
    return [
        shape
        for shape in shapes
        if shape.timings
        and shape.frequency > _FORGOTTEN
        and (shape.count >= least or shape.id in routed)
        and shape.question.optimize
        and not any(_is_unversioned(release, name) for name in shape.needs)
    ]


def _is_unversioned(release: Release, name: str) -> bool:
    """Whether each query must ask the source itself."""
    wrapper = release.wrappers.get(name)
    read = wrapper and wrapper.declaration.read
    return is_live(release, name) or bool(read and read.url and not read.max_age)


def heaviest(shapes: Sequence[Shape], shares: Mapping[str, float]) -> list[Shape]:
    def burden(shape: Shape) -> float:
        return shares[shape.id] * max(each.total / each.runs for each in shape.timings.values())

    return sorted(shapes, key=lambda shape: (-burden(shape), shape.id))[:_MOST_SHAPES]


class Examiner:
    """Optimizes many plans on one look at each source, and has statistics of what they read."""

    def __init__(
        self, runtime: Runtime, statistics: dict[str, TableStatistics], pause: Callable[[], None]
    ) -> None:
        self.runtime, self.statistics, self._pause = runtime, statistics, pause
        self.tables: dict[str, Table] = {}
        self.threads = 1  # of the engine
        self._claims: dict[Any, bool] = {}

    def examine(self, plan: n.Plan) -> bool:
        """Whether the plan's sources can be read."""

        def look(_: object, facts: Facts, session: Session) -> None:
            self.tables |= facts.tables
            self.threads = session.row("SELECT current_setting('threads')")[0]
            for name, keys in keys_read([plan]).items():
                if table := facts.tables.get(name):
                    self._pause()
                    known, asked = self.statistics.get(name), near(session, [table])
                    read = partial(gather, table, keys, known, asked)
                    self.statistics[name] = session.supervise(read, timed=False)

        try:
            self.runtime.on_tables(plan, look)
        except BolsterError as error:
            log.debug("A query is not tuned: %s", error)
            return False
        return True

    def optimized(self, plan: n.Plan) -> n.Plan:
        return optimize(plan, Facts(self.tables, partial(self._holds, plan), size=self._size))

    def _size(self, wrapper: str) -> int:
        return self.statistics[wrapper].rows if wrapper in self.statistics else 0

    def _holds(self, plan: n.Plan, claim: Any) -> bool:
        if claim not in self._claims:
            self._claims[claim] = self.runtime.on_tables(plan, lambda _, f, __: f.holds(claim))
        return self._claims[claim]
