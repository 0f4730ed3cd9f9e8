"""Sketches of a source's columns, and what is remembered of its arrivals. They hold no value."""

from dataclasses import dataclass, field
from typing import Literal

SKETCH = 48  # hashes for each column
Look = Literal["integer", "decimal", "boolean", "date", "text", "empty"]


@dataclass(frozen=True, slots=True)
class Scale:
    """The sizes of a column's numbers other than 0, as rounded powers of ten."""

    count: int
    least: float
    quartiles: tuple[float, float, float]
    most: float
    grain: int  # the place of the last digit that counts: 2 for 1200, and -2 for 0.05
    width: float | None = None  # of the gap between the outer quartiles, if there is one


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    """Of a sample of the rows."""

    path: tuple[str, ...]  # from the record down
    type: Look = "empty"
    stored: str = ""  # number, text or boolean, where the format tells them apart
    listed: bool = False  # it lies in a list
    rows: int = 0
    filled: float = 0  # the share of the rows that have a value
    count: int = 0
    distinct: int = 0
    length: float = 0
    negative: float = 0
    patterns: dict[int, float] = field(default_factory=dict)  # the share of each, by its hash
    hashes: tuple[int, ...] = ()  # the least, of the salted values
    scale: Scale | None = None
    tail: Scale | None = None  # of the last rows, which are the new ones where rows are appended
    mixed: bool = False  # some values are not of its type
    below: tuple[str, ...] = ()  # the like columns that it never exceeds, as a start does its end


@dataclass(frozen=True, slots=True)
class Profile:
    names: tuple[str, ...]
    rows: int | None = None
    columns: dict[str, ColumnProfile] = field(default_factory=dict)  # none if only names were read


@dataclass(frozen=True, slots=True)
class Trend:
    """A column's last trusted profile, and its measures in the last few arrivals."""

    last: ColumnProfile
    fills: tuple[float, ...] = ()
    scales: tuple[Scale, ...] = ()


@dataclass(frozen=True, slots=True)
class Shape:
    """A set of columns."""

    names: tuple[str, ...]
    since: float
    previous: str = ""  # the shape of the arrival before its first
    # The sets of columns that wrappers read when it came. It is news until one of another reads it.
    readers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Shift:
    """Values that are unlike those before them, under the same name."""

    # The first three make answers wrong. `split` is a column whose later rows use another name.
    kind: Literal["rescaled", "moved", "split", "level", "nulls", "rows", "stored"]
    column: str
    detail: str
    other: str = ""  # the column that has its values now
    factor: float = 1
    partly: bool = False  # only some of the rows are rescaled
    after: ColumnProfile | None = None
    readings: tuple[str, ...] = ()  # how the wrappers read the column then
    files: tuple[str, ...] = ()

    @property
    def misleads(self) -> bool:
        return self.kind in ("rescaled", "moved", "split")


@dataclass(frozen=True, slots=True)
class Arrival:
    name: str
    time: float
    rows: int | None = None


@dataclass(frozen=True, slots=True)
class Seen:
    """One version of one file."""

    stamp: str
    size: int
    shape: str
    content: str = ""  # a digest of its profile


@dataclass
class Memory:
    """Of one glob, URL or table."""

    files: dict[str, Seen] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)
    latest: str = ""  # the shape of the last arrival
    trends: dict[str, Trend] = field(default_factory=dict)  # by each column's loose name
    former: dict[str, Trend] = field(default_factory=dict)  # from before a shift that was mended
    rows: list[int] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    shifts: list[Shift] = field(default_factory=list)
    unwanted: list[str] = field(default_factory=list)  # new columns whose alerts were dismissed
    # Recent files that were passed over or too small to tell, should a shift turn up beside them.
    unjudged: list[str] = field(default_factory=list)

    @property
    def doubts(self) -> list[Shift]:
        """The shifts that are neither mended nor dismissed."""
        return [each for each in self.shifts if each.misleads and each.after]
