"""Event rules, and the events that they read, as plain values. Durations are in microseconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bolster.durations import SECOND
from bolster.model.patterns import Detection

IDLE = 10 * SECOND


@dataclass(frozen=True, slots=True)
class EventType:
    """The events for which a graph pattern has a solution. Equal ones are read once."""

    pattern: str  # SPARQL, without its braces
    variables: tuple[str, ...]  # those that are read, in order of name
    line: int = field(default=1, compare=False)
    as_terms: bool = False  # each variable comes as its term's own columns, and not as one value


@dataclass(frozen=True, slots=True)
class Feed:
    """Which events an operator gets, and how their time goes on."""

    types: Mapping[str, EventType]
    lateness: int | None = 0  # how far an event may be behind its stream's newest; None: any way
    idle: int | None = IDLE  # the silence after which a stream's time follows the clock
    from_start: bool = False  # whether it begins with the oldest event that is kept
    adapts_lateness: bool = False  # none was given, so that events wait for a while after they came
    adapts_idle: bool = False  # none was given, so that it is longer while history comes in
    windows: tuple[int, int] | None = None  # the size and the slide, if they are windows of time
    is_orderless: bool = False  # each match is one event, whatever came before it


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    file: str
    feed: Feed
    detection: Detection
    summary: str  # its pattern or window, as it was written
    conditions: tuple[str, ...]  # likewise
    message: tuple[str, ...]  # texts, with the name of a value between each two
    description: str
    lines: Mapping[str, int]  # of its keys, and of each expression as the detection has it
