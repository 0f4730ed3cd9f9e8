"""What the cycles have learnt. It is learnt again if its files are lost."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from bolster.runtime.kept import STATISTICS
from bolster.runtime.monitor import Route
from bolster.sources.cache import write_atomically
from bolster.tuning.attention import Attention
from bolster.tuning.costs.statistics import TableStatistics

_FILE = "tuning.json"
_MOST_SIZES = 1000
_MOST_TIMES = 32  # for each shape


@dataclass(frozen=True, slots=True)
class Size:
    """What a build showed, beside what was estimated then, so that it scales with the data."""

    rows: float
    bytes: float
    estimated_rows: float
    estimated_bytes: float
    is_whole: bool = True  # not so if the build was stopped for its size


@dataclass(frozen=True, slots=True)
class Measured:
    route: Route
    seconds: float
    work: dict[str, float]
    predicted: float  # before it was measured
    untuned: float  # what the same trial took on the sources
    runs: int  # by this route that the monitor had seen by then


@dataclass(frozen=True, slots=True)
class Reasons:
    """Why a result is kept. A gain is the seconds saved on one run of each of its queries."""

    reason: str
    queries: tuple[str, ...]
    predicted_gain: float
    measured_gain: float | None


@dataclass(frozen=True, slots=True)
class Outlook:
    """What the last cycle expects of a shape."""

    share: float
    route: Route = ()
    untuned: float | None = None
    seconds: float | None = None
    misses: int = 0  # the runs so far that read no materialization


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    type: str
    label: str
    kind: str | None = None
    kept: bool = False
    rows: int | None = None
    bytes: int | None = None
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    """Of the last cycle."""

    time: float
    basis: str  # a digest of the release, the settings and the files that it planned for
    kept: dict[str, Reasons]
    shapes: dict[str, Outlook]
    graph: tuple[Node, ...]


@dataclass
class Knowledge:
    statistics: dict[str, TableStatistics] = field(default_factory=dict)
    attention: dict[str, Attention] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)
    times: dict[str, list[Measured]] = field(default_factory=dict)
    outcome: Outcome | None = None

    def learn_size(self, name: str, size: Size) -> None:
        self.sizes.pop(name, None)
        self.sizes = dict([*self.sizes.items(), (name, size)][-_MOST_SIZES:])

    def learn_time(self, shape: str, measured: Measured) -> None:
        others = [each for each in self.times.get(shape, ()) if each.route != measured.route]
        every = sorted([*others, measured], key=lambda each: not each.route)  # the untuned stays
        self.times[shape] = every[-_MOST_TIMES:]

    @staticmethod
    def load(state: Path) -> "Knowledge":
        knowledge = Knowledge()
        with suppress(OSError, ValueError):
            knowledge = _adapter().validate_json((state / _FILE).read_bytes())
        with suppress(OSError, ValueError):
            sampled = _adapter().validate_json((state / STATISTICS).read_bytes())
            knowledge.statistics = sampled.statistics
        return knowledge

    def save(self, state: Path) -> None:
        """What holds the sources' values goes in a file of its own, which a release may delete."""
        apart = {"statistics"}
        for name, data in (
            (_FILE, _adapter().dump_json(self, exclude=apart)),
            (STATISTICS, _adapter().dump_json(self, include=apart)),
        ):
            write_atomically(state / name, data.decode(), mode=0o600)


@cache
def _adapter() -> TypeAdapter[Knowledge]:
    return TypeAdapter(Knowledge)
