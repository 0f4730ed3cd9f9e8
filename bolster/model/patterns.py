"""What an event rule looks for, as plain values. Times and durations are in microseconds.

Conditions and measures are SPARQL expressions, as text. They may also say `?step.variable`,
`FIRST(...)`, `LAST(..., n)`, `PREV(...)` and `COUNT(?step)`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal

# Patterns


@dataclass(frozen=True, slots=True)
class Step:
    """Takes one event of a type that meets the condition. Several steps may share a name.

    It takes the `next` such event and passes over others; or, as in SQL, only the partition's very
    next event (`strict`); or `any` such event, the earliest with which the rest matches.
    """

    name: str
    type: str
    condition: str | None = None
    contiguity: Literal["next", "strict", "any"] = "next"


@dataclass(frozen=True, slots=True)
class Absence:
    """No such event for `duration`, after which the pattern goes on; or none until what follows."""

    type: str
    duration: int | None = None
    condition: str | None = None


@dataclass(frozen=True, slots=True)
class Sequence:
    parts: tuple[Pattern, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    options: tuple[Pattern, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    part: Pattern
    least: int = 1
    most: int | None = None
    greedy: bool = True


@dataclass(frozen=True, slots=True)
class Within:
    """The part ends at most `duration` after what came before it, or after its own first event."""

    part: Pattern
    duration: int
    since: Literal["previous", "first"] = "previous"


Pattern = Step | Absence | Sequence | Choice | Repeat | Within

# Windows. Those of time hold their start and not their end, and are aligned to 1970-01-01T00:00Z.


@dataclass(frozen=True, slots=True)
class Tumbling:
    size: int


@dataclass(frozen=True, slots=True)
class Sliding:
    size: int
    slide: int


@dataclass(frozen=True, slots=True)
class Session:
    """Ends once its key has had no event for `gap`."""

    gap: int


@dataclass(frozen=True, slots=True)
class Counting:
    """`size` events of a key, from every `slide`th. After `idle` with none, it starts anew."""

    size: int
    slide: int
    idle: int = 86_400_000_000


Window = Tumbling | Sliding | Session | Counting

# Rules


@dataclass(frozen=True, slots=True)
class EventType:
    name: str
    variables: tuple[str, ...]  # with no question mark


@dataclass(frozen=True, slots=True)
class Recognition:
    """A pattern over the events of each key: SQL's MATCH_RECOGNIZE, with one row for each match."""

    types: tuple[EventType, ...]
    pattern: Pattern
    keys: tuple[str, ...] = ()
    within: int | None = None  # may be left out if the pattern's own durations bound it
    measures: tuple[tuple[str, str], ...] = ()  # names and expressions
    having: str | None = None  # may name measures. A match that fails it still uses up its events.
    skip: Literal["past_last", "to_next", "to_first", "to_last"] = "past_last"
    skip_to: str | None = None  # the step of `to_first` and `to_last`
    prefixes: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Aggregation:
    """Aggregates over the windows of each key. Each type's name serves as a step's does."""

    types: tuple[EventType, ...]
    window: Window
    keys: tuple[str, ...] = ()
    measures: tuple[tuple[str, str], ...] = ()
    having: str | None = None
    prefixes: tuple[tuple[str, str], ...] = ()


Detection = Recognition | Aggregation

_CLASSES = {
    each.__name__: each
    for union in (Pattern, Window, Detection | EventType)
    for each in union.__args__
}


def to_json(value: Any) -> Any:
    """Any of this module's values, as what `json.dumps` takes."""
    if is_dataclass(value):
        members = {each.name: to_json(getattr(value, each.name)) for each in fields(value)}
        return {"is": type(value).__name__, **members}
    return list(map(to_json, value)) if isinstance(value, tuple) else value


def from_json(data: Any) -> Any:
    if isinstance(data, dict):
        return _CLASSES[data["is"]](**{k: from_json(v) for k, v in data.items() if k != "is"})
    return tuple(map(from_json, data)) if isinstance(data, list) else data


def walk(pattern: Pattern) -> Iterator[Pattern]:
    """The pattern and all of its parts, in the order written."""
    yield pattern
    match pattern:
        case Sequence(parts) | Choice(parts):
            for each in parts:
                yield from walk(each)
        case Repeat(part) | Within(part):
            yield from walk(part)


def is_one_event(pattern: Pattern) -> bool:
    """Whether that is all that a match has, or looks at."""
    return all(
        isinstance(each, Step | Choice) or (isinstance(each, Sequence) and len(each.parts) == 1)
        for each in walk(pattern)
    )
