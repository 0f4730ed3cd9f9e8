"""Random rules as YAML, and their events through the log, against the brute-force matcher."""

import json
import os
from collections import Counter
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from math import inf
from random import Random
from typing import NamedTuple

import pytest

import bolster
from bolster.errors import InvalidInput
from bolster.model import patterns as p
from bolster.streams.matching import operator
from tests.matching import brute_force, cases
from tests.streams.clock import Clock
from tests.streams.plant import START, at
from tests.support import make_project, write

_ONTOLOGY = "".join(
    f":{name} a owl:DatatypeProperty ; rdfs:range xsd:{datatype} .\n"
    for name, datatype in {"types": "string", "j": "string", "k": "integer", "v": "decimal"}.items()
)
_WRAPPER = """
read: {stream: push, time: at}
columns: {k: {optional: true}, v: {optional: true}}
view: ?e :types ?types ; :j ?j ; :k ?k ; :v ?v .
"""
_TYPE = '?e :types ?t ; :j ?j OPTIONAL { ?e :k ?k } OPTIONAL { ?e :v ?v } FILTER CONTAINS(?t, "%s")'


def written(pattern):
    match pattern:
        case p.Step(name, type, _, contiguity):
            return f"{'immediately ' * (contiguity == 'strict')}{type} as {name}"
        case p.Absence(type, duration):
            return f"no {type}" + (f" for {duration} s" if duration else "")
        case p.Sequence(parts):
            return f"({', then '.join(map(written, parts))})"
        case p.Choice(options):
            return f"({' | '.join(map(written, options))})"
        case p.Repeat(part, least, most, greedy):
            return f"(({written(part)}){{{least},{most or ''}}}{'?' * (not greedy)})"
        case p.Within(part, duration, since):
            return f"(({written(part)}) {'in any' if since == 'first' else 'within'} {duration} s)"


def can_be_written(rule):
    """In YAML a name has one type and one condition, and no step has a contiguity of `any`."""
    steps = {each for each in p.walk(rule.pattern) if isinstance(each, p.Step)}
    absences = [each for each in p.walk(rule.pattern) if isinstance(each, p.Absence)]
    order = list(dict.fromkeys(e.name for e in p.walk(rule.pattern) if isinstance(e, p.Step)))
    if len(steps) > len(order) or any(each.condition for each in absences):
        return False
    for each in steps:
        later = order[order.index(each.name) + 1 :]
        if each.contiguity == "any" or any(f"?{n}." in (each.condition or "") for n in later):
            return False
    try:
        return bool(operator(rule)) and len(steps) + len(absences) > 1
    except InvalidInput:
        return False


def _window(window):
    match window:
        case p.Tumbling(size):
            return {"tumbling": f"{size} s"}
        case p.Sliding(size, slide):
            return {"sliding": f"{size} s", "every": f"{slide} s"}
        case p.Session(gap):
            return {"session": f"{gap} s"}
    return {"count": window.size, "every": window.slide}


def _types(rule):
    if isinstance(rule, p.Aggregation):
        return {each.name for each in rule.types}
    return {each.type for each in p.walk(rule.pattern) if hasattr(each, "type")}


def _recognition(rule):
    leaves = [each for each in p.walk(rule.pattern) if isinstance(each, p.Step | p.Absence)]
    # Each condition names its step, to be attached to it.
    where = {
        f"({each.condition}) && COUNT(?{each.name}.*) > 0" for each in leaves if each.condition
    }
    skip = {"past_last": "past last event", "to_next": "to next event"}
    return {
        "pattern": written(rule.pattern),
        "within": rule.within and f"{rule.within} s",
        "where": sorted(where),
        "after_match": skip.get(rule.skip, f"{rule.skip.replace('_', ' ')} {rule.skip_to}"),
    }


def as_yaml(rule, lateness):
    """A lateness of None is left to the default."""
    is_window = isinstance(rule, p.Aggregation)
    document = {
        "events": {name: _TYPE % name for name in sorted(_types(rule))},
        "by": list(rule.keys),
        **({"window": _window(rule.window)} if is_window else _recognition(rule)),
        "select": {name: str(text) for name, text in rule.measures},
        "having": rule.having,
        "lateness": lateness is not None and f"{lateness} s",
        "idle": "never",
    }
    return json.dumps({key: value for key, value in document.items() if value})


def _number(value):
    return None if value is None else round(Fraction(value), 9)


def _second(text):
    return (datetime.fromisoformat(text) - START).total_seconds()


def _random_rule(random, is_window=False):
    if is_window:
        rule = cases.aggregation(random)
        if isinstance(rule.window, p.Counting):  # YAML has no idle time for it
            return replace(rule, window=p.Counting(rule.window.size, rule.window.slide))
        return rule
    while not can_be_written(rule := cases.recognition(random)):
        pass
    return rule


class Case:
    def __init__(self, root, random, rules):
        # An event has one value here, and so one solution for each of its types.
        self._log = [
            [
                brute_force.Row(e[0].time, 0, e[0].offset, t, e[0].values)
                for t in sorted({r.type for r in e})
            ]
            for e in cases.log(random, sources=1)
        ]
        self.records = [
            {"at": at(e[0].time), "types": "".join(row.type for row in e), **e[0].values}
            for e in self._log
        ]
        self.records.append({"at": at(10_000), "types": "-", "j": "x", "k": 0, "v": 0})
        self._random, self._root = random, make_project(root, _ONTOLOGY, {"events.yaml": _WRAPPER})
        self.project = bolster.open(root)
        self.save(rules)

    def save(self, rules):
        write(self._root, {f"rules/{name}.yaml": as_yaml(*each) for name, each in rules.items()})
        self.project.status()

    def push(self, records):
        while records:
            size = self._random.randint(1, 30)
            batch, records = records[:size], records[size:]
            lines = (json.dumps(each, default=float) for each in batch)
            self.project.push("events", "\n".join(lines).encode())
            self.project.rules()

    def expected(self, rule, lateness):
        on_time = brute_force.on_time(self._log, inf if lateness is None else lateness)
        rows = [row for row in on_time if row.type in _types(rule)]
        is_pattern = isinstance(rule, p.Recognition)
        return Counter(
            Match(
                tuple((step, row.offset) for step, row in taken if is_pattern),
                (key, start, len(taken)),
                end,
                tuple(map(_number, values)),
            )
            for key, start, end, taken, values in brute_force.matches(rule, rows)
        )

    def found(self, name, rule, after=0):
        return Counter(
            Match(
                tuple((each["step"], each["offset"]) for each in match.get("events", ())),
                (tuple(match["key"].values()), _second(match["start"]), match["count"]),
                _second(match["end"]),
                tuple(_number(match["values"].get(name)) for name, _ in rule.measures),
            )
            for match in self.project.matches(name, after=after, limit=1000)
        )


class Match(NamedTuple):
    steps: tuple
    place: tuple  # its key, start and count
    end: float
    values: tuple

    @property
    def events(self):
        return tuple(offset for _, offset in self.steps) or self.place


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_rules_in_yaml(seed, tmp_path, monkeypatch):
    Clock(monkeypatch).stop()  # so that all events come within the default's wait
    random = Random(seed)
    rules = {
        f"rule{n}": (_random_rule(random, n % 5 == 0), random.choice([0, 2, 4, None]))
        for n in range(20)
    }
    case, total = Case(tmp_path, random, rules), 0
    case.push(case.records)
    for name, (rule, lateness) in rules.items():
        expected = case.expected(rule, lateness)
        assert case.found(name, rule) == expected, as_yaml(rule, lateness)
        total += len(expected)
    assert total > 10


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("BOLSTER_EDITING_CASES", 1))))
def test_random_edits(seed, tmp_path):
    """Half of the rules get another value, and half become another rule."""
    random, lateness = Random(seed), 4  # with which no event is late
    olds = {f"rule{n}": _random_rule(random, n % 4 < 2) for n in range(16)}
    count = brute_force.Expression("COUNT(*)", len)
    news = {
        name: _random_rule(random, random.random() < 0.5)
        if n % 2
        else replace(old, measures=(*old.measures, ("more", count)))
        for n, (name, old) in enumerate(olds.items())
    }
    case = Case(tmp_path, random, {name: (rule, lateness) for name, rule in olds.items()})
    cut = len(case.records) // 2
    case.push(case.records[:cut])
    watermark = max(_second(each["at"]) for each in case.records[:cut]) - lateness
    told = {name: case.found(name, rule) for name, rule in olds.items()}
    case.save({name: (rule, lateness) for name, rule in news.items()})
    case.push(case.records[cut:])
    total = 0
    for n, (name, new) in enumerate(news.items()):
        expected, found = case.expected(new, lateness), case.found(name, new, told[name].total())
        why = as_yaml(olds[name], lateness), as_yaml(new, lateness)
        windows = [getattr(each, "window", None) for each in (olds[name], new)]
        if n % 2 == 0:
            before = Counter(
                m._replace(values=(*m.values, m.place[2])) for m in told[name].elements()
            )
            assert before + found == expected, why
        elif isinstance(windows[1], p.Tumbling | p.Sliding):
            assert found == Counter(m for m in expected.elements() if m.end > watermark), why
        elif not all(isinstance(each, p.Counting) for each in windows):
            repeats = {each.events for each in told[name]}
            fresh = Counter(m for m in expected.elements() if m.events not in repeats)
            due = Counter(m for m in fresh.elements() if m.end > watermark)
            assert due <= found <= fresh, why
        total += len(found)
    assert total > 10
