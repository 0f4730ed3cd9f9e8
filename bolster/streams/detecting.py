"""A rule as a job: its detection, run by the matcher."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bolster.model.patterns import Aggregation, Counting, Detection, to_json
from bolster.model.rules import Rule
from bolster.sources.cache import lasting_digest
from bolster.sparql.tokens import terminals
from bolster.streams.jobs import OFFSET, STREAM, TIME, Batch, Job, State, Step
from bolster.streams.matches import layout_of
from bolster.streams.matching import operator

_NAMES = {TIME: "time", STREAM: "source", OFFSET: "offset"}


@dataclass(frozen=True, slots=True)
class Detecting:
    detection: Detection

    def step(self, state: State, batch: Batch) -> Step:
        matcher = operator(self.detection)
        events = _renamed(batch.events)
        before = matcher.restore(state)
        after, matches = matcher.step(before, events, batch.watermark, ordered=batch.is_one_stream)
        return Step(after.tables(), matches, after.due)


def _renamed(events: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: table.rename_columns([_NAMES.get(each, each) for each in table.column_names])
        for name, table in events.items()
    }


def spliced(
    detection: Detection, state: State, other: State, events: Iterable[tuple[str, Any]]
) -> Step:
    """The state, but the other for the keys of these events. Each table comes with its type."""
    matcher, own = operator(detection), [_renamed({type: table}) for type, table in events]
    after = matcher.spliced(matcher.restore(state), matcher.restore(other), own)
    return Step(after.tables(), None, after.due)


def narrowed(detection: Detection, state: State, former: Any) -> State:
    """Without the solutions that are not among the rows which a former state held."""
    matcher = operator(detection)
    return matcher.narrowed(matcher.restore(state), former).tables()


def _shape_of(detection: Detection) -> object:
    """All that decides which events are held, but the types' patterns."""
    if isinstance(detection, Aggregation) and isinstance(detection.window, Counting):
        return sorted(detection.keys)  # at any count, the next window begins with those
    return to_json(replace(detection, types=(), measures=(), having=None, prefixes=()))


def job_of(rule: Rule) -> Job:
    """Its identity is what it matches. Its message, comments and timing are no part of that."""
    types = {n: [word for _, word, _ in terminals(t.pattern)] for n, t in rule.feed.types.items()}
    detection, patterns = rule.detection, sorted(types.items())
    identity = lasting_digest(to_json(detection), patterns)
    own = layout_of(rule, identity), detection, lasting_digest(_shape_of(detection), patterns)
    return Job("rule", rule.name, identity, rule.feed, Detecting(detection), *own)
