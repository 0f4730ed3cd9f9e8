"""What the runner runs, and the values that pass between it and an operator.

All times are microseconds since 1970 in UTC.
"""

import logging
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from bolster.errors import BolsterError, EngineError
from bolster.model.patterns import Detection
from bolster.model.rules import Feed

log = logging.getLogger("bolster")
# Beside a column for each variable, a table of events has these. The last two identify the event.
TIME, STREAM, OFFSET = "_time", "_stream", "_offset"

State = Mapping[str, Any]  # Arrow tables, by any names. It is empty at first, and never changed.


def stream_number(name: str) -> int:
    """As STREAM has it. It orders the events that two streams have at one time."""
    return zlib.crc32(name.encode())


@dataclass(frozen=True, slots=True)
class Batch:
    """The next events of a job. None of them is late."""

    # An Arrow table for each event type that has any. Jobs that read the same get one object.
    events: Mapping[str, Any]
    watermark: int  # no later batch has an event before it
    is_one_stream: bool = False  # so that later events at the watermark come later in order too


@dataclass(frozen=True, slots=True)
class Step:
    state: State
    matches: Any = None  # an Arrow table, or None
    due: int | None = None  # the least watermark at which there is work without any new event


class Operator(Protocol):
    """Pure, and picklable: a step may be taken again from an earlier state."""

    def step(self, state: State, batch: Batch) -> Step: ...


@dataclass(frozen=True, slots=True)
class Job:
    kind: str  # "rule", or the like
    name: str
    identity: str  # a job with another identity starts afresh
    feed: Feed
    operator: Operator
    layout: str = ""  # it is stored with the matches
    detection: Detection | None = None  # of a rule
    shape: str = ""  # rules with the same one hold the same events

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.name}"


@dataclass(frozen=True, slots=True)
class Task:
    job: Job
    state: State
    batch: Batch
    sequence: int = 0  # of the state: it grows with each step that is kept


class Host(Protocol):
    """Where operators run. Several threads may call it at once, for different jobs."""

    def run(self, tasks: Sequence[Task]) -> Mapping[str, Step | BolsterError]:
        """By the jobs' keys. If it raises a BolsterError, all are tried again later."""


def perform(task: Task) -> Step | BolsterError:
    """It needs no project. One operator's failure is no other's."""
    try:
        return task.job.operator.step(task.state, task.batch)
    except BolsterError as error:
        return error
    except Exception as error:
        log.exception("The %s %s failed", task.job.kind, task.job.name)
        return EngineError(f"It failed on its events: {error}", "Check the types of its values.")


def stepped(job: Job, state: State, batch: Batch) -> Step:
    """In this thread. It raises what `perform` would give."""
    if isinstance(step := perform(Task(job, state, batch)), BolsterError):
        raise step
    return step


class Here:
    def run(self, tasks: Sequence[Task]) -> Mapping[str, Step | BolsterError]:
        return {task.job.key: perform(task) for task in tasks}
