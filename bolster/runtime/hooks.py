"""Where the loops meet the queries."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bolster.errors import BolsterError
from bolster.model.release import Release
from bolster.results.answer import Question
from bolster.runtime.planner import Compiled, Planned


@dataclass(frozen=True, slots=True)
class Observation:
    """One query that was planned, and how it went."""

    release: Release
    question: Question
    planned: Planned
    compiled: Compiled | None  # None if it failed before that
    seconds: float
    error: BolsterError | None = None


@dataclass
class Hooks:
    # Called on the query's thread, so that they must be quick.
    listeners: list[Callable[[Observation], None]] = field(default_factory=list)
