"""Reading a file of rules/, and describing it as RDF."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import yaml

from bolster.catalog.describe import Statement
from bolster.catalog.documents import YamlDocument, validated
from bolster.catalog.event_types import describe_feed, variables_of
from bolster.catalog.kinds import check_file_name
from bolster.catalog.rule_expressions import Expression, read_expression
from bolster.catalog.rule_patterns import Place, is_name, parse_pattern, positive
from bolster.durations import parse_duration
from bolster.errors import InvalidInput, did_you_mean
from bolster.model import patterns as p
from bolster.model.release import Release
from bolster.model.rule_keys import RuleKeys, WindowKeys
from bolster.model.rules import IDLE, EventType, Feed, Rule
from bolster.model.templates import iri_safe
from bolster.model.terms import Iri, Literal
from bolster.sparql.tokens import terminals
from bolster.vocabulary import BOL, RDFS, TYPE

OF_EVERY_MATCH = ("start", "end", "count")  # that a message may name
_OF_PATTERNS = ("within", "contiguity", "after_match", "where")
_SKIPS = {"past last event": "past_last", "to next event": "to_next"}


def read(path: str, text: str, release: Release) -> Rule:
    return _Reader(path, text, release).rule()


def describe(rule: Rule, release: Release) -> Iterator[Statement]:
    node, detection = f"{BOL}rule:{iri_safe(rule.name)}", rule.detection
    yield node, TYPE, Iri(BOL + "Rule")
    message = "".join(f"{{{part}}}" if i % 2 else part for i, part in enumerate(rule.message))
    texts = {
        BOL + "name": [rule.name],
        BOL + "path": [rule.file],
        RDFS + "comment": [rule.description],
        BOL + "rulePattern": [rule.summary],
        BOL + "partitionKey": list(detection.keys),
        BOL + "condition": list(rule.conditions),
        BOL + "measure": [f"{name}: {expression}" for name, expression in detection.measures],
        BOL + "message": [message],
    }
    for predicate, values in texts.items():
        yield from ((node, predicate, Literal(value)) for value in values if value)
    yield from describe_feed(node, rule.feed, release.ontology)


class _Reader:
    def __init__(self, path: str, text: str, release: Release) -> None:
        self._path, self._ontology = path, release.ontology
        self._document = YamlDocument.parse(text, path)
        self._keys = validated(RuleKeys, self._document.data, path, self._document.line)
        self._bound: dict[str, list[str]] = {}  # the variables of each event type
        self._steps: dict[str, str] = {}  # the type of each step that takes events
        self._used: dict[str, set[str]] = defaultdict(set)  # of each type's variables
        self._lines = {keys[0]: line for keys, line in self._document.lines.items() if not keys[1:]}

    def _line(self, *keys: str) -> int:
        """Where the value begins."""
        node = self._document.nodes.get(keys)
        if not isinstance(node, yaml.ScalarNode):
            return self._document.line(keys)
        return int(node.start_mark.line) + 1 + (node.style in ("|", ">"))

    @contextmanager
    def _at(self, *keys: str) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            if not error.file:
                error.file, error.line = self._path, self._line(*keys) + (error.line or 1) - 1
            raise

    def rule(self) -> Rule:
        name, keys = PurePosixPath(self._path).stem, self._keys
        with self._at():
            check_file_name(name, "rule")
            if (keys.pattern is None) == (keys.window is None):
                raise InvalidInput("A rule has either `pattern` or `window`", "Give one of them.")
        for type, pattern in keys.events.items():
            with self._at("events", type):
                _check_word(type, "an event type")
                self._bound[type] = variables_of(pattern, self._ontology)
        own = self._recognition() if keys.pattern is not None else self._aggregation()
        by = self._partition_keys()
        measures = self._measures(by)
        with self._at("message"):
            message = self._message(by, measures)
        with self._at("having"):
            having = keys.having and self._expression(keys.having, ["having"], *measures).text()
        used = {type: tuple(sorted(self._used[type])) for type in keys.events}
        detection = (p.Recognition if keys.pattern is not None else p.Aggregation)(
            types=tuple(p.EventType(*each) for each in used.items()),
            keys=by,
            measures=tuple(measures.items()),
            having=having or None,
            prefixes=self._prefixes(),
            **own,
        )
        conditions = (*keys.where, *filter(None, [keys.having]))
        said = (self._summary(), conditions, message, keys.description)
        feed = _fitted(self._feed(used), detection)
        return Rule(name, self._path, feed, detection, *said, self._lines)

    def _prefixes(self) -> tuple[tuple[str, str], ...]:
        """Only those in use, so that another prefix in the ontology makes no other rule."""
        keys = self._keys
        texts = (*keys.where, *keys.select.values(), keys.having or "")
        names = (word for text in texts for kind, word, _ in terminals(text) if kind == "name")
        used = {name.partition(":")[0] for name in names}
        return tuple(sorted(each for each in self._ontology.prefixes.items() if each[0] in used))

    def _summary(self) -> str:
        keys = self._keys
        if keys.window:
            given = keys.window.model_dump(exclude_none=True)
            return ", ".join(f"{key} {value}" for key, value in given.items())
        return " ".join(str(keys.pattern).split()) + f", all within {keys.within}" * bool(
            keys.within
        )

    def _feed(self, used: dict[str, tuple[str, ...]]) -> Feed:
        keys = self._keys
        types = {
            name: EventType(text.strip(), used[name], self._line("events", name), as_terms=True)
            for name, text in keys.events.items()
        }
        adapts_lateness, adapts_idle = keys.lateness == "auto", keys.idle == "auto"
        with self._at("lateness"):
            lateness = 0 if adapts_lateness else parse_duration(keys.lateness)
        with self._at("idle"):
            idle = IDLE if adapts_idle else None if keys.idle == "never" else positive(keys.idle)
        return Feed(types, lateness, idle, keys.start == "beginning", adapts_lateness, adapts_idle)

    def _partition_keys(self) -> tuple[str, ...]:
        names = (name.strip().lstrip("?") for each in self._keys.by for name in each.split(","))
        by = tuple(dict.fromkeys(names))
        with self._at("by"):
            for type, bound in self._bound.items():
                for name in (each for each in by if each not in bound):
                    remedy = did_you_mean(name, bound, "Every event type must bind each key.")
                    raise InvalidInput(f"The event type {type} does not bind ?{name}", remedy)
                self._used[type].update(by)
        return by

    def _expression(self, text: str, keys: list[str], *others: str) -> Expression:
        steps = {step: self._bound[type] for step, type in self._steps.items()}
        expression = read_expression(text, steps, others)
        for each in expression.references:
            for type in [self._steps[each.step]] if each.step else self._bound:
                self._used[type] |= {each.variable or ""}.intersection(self._bound[type])
        self._lines[expression.text()] = self._line(*keys)
        return expression

    def _measures(self, by: tuple[str, ...]) -> dict[str, str]:
        measures = {}
        for name, text in self._keys.select.items():
            with self._at("select", name):
                if name in by or not re.fullmatch(r"[A-Za-z]\w{0,119}", name, re.ASCII):
                    remedy = "Use letters, digits and '_', and no name that is under `by`."
                    raise InvalidInput(f"'{name}' cannot name a value", remedy)
                measures[name] = self._expression(text, ["select", name]).text()
        return measures

    def _message(self, by: tuple[str, ...], measures: dict[str, str]) -> tuple[str, ...]:
        """A step's variable that it names becomes a measure."""
        parts = [""]
        for i, piece in enumerate(re.split(r"(\{\{|\}\}|\{[^{}]*\})", self._keys.message)):
            if i % 2 == 0 or piece in ("{{", "}}"):
                parts[-1] += piece[: 1 if i % 2 else None]
                continue
            name, known = piece[1:-1].strip().lstrip("?"), (*by, *measures, *OF_EVERY_MATCH)
            if name not in known:
                if self._keys.window or not re.fullmatch(r"\w+\.\w+", name):
                    listed = f"Add it under `select`, or use one of: {', '.join(known)}."
                    cause = f"The message names {{{name}}}, which a match does not have"
                    raise InvalidInput(cause, did_you_mean(name, known, listed))
                text, name = self._expression(name, ["message"]).text(), name.replace(".", "_")
                if measures.setdefault(name, text) != text:
                    raise InvalidInput(f"'{name}' names two values", "Rename the selected one.")
            parts += [name, ""]
        return tuple(parts)

    def _recognition(self) -> dict[str, Any]:
        keys = self._keys

        def parsed(conditions: dict[Place, str]) -> tuple[p.Pattern, list[Place]]:
            with self._at("pattern"):
                return parse_pattern(keys.pattern or "", keys.events, keys.contiguity, conditions)

        _, places = parsed({})
        # Under strict contiguity an event of any type breaks a match, named or not.
        unnamed = keys.events.keys() - {each.type for each in places}
        for type in sorted(unnamed) if keys.contiguity != "strict" else ():
            with self._at("events", type):
                raise InvalidInput(f"The pattern never names {type}", "Use it, or remove it.")
        self._steps = {each.name: each.type for each in places}
        conditions = self._conditions(places)
        self._steps = {each.name: each.type for each in places if not each.is_absent}
        with self._at("within"):
            within = positive(keys.within) if keys.within else None
        with self._at("after_match"):
            skip, skip_to = self._skip()
        return {
            "pattern": parsed(conditions)[0],
            "within": within,
            "skip": skip,
            "skip_to": skip_to,
        }

    def _conditions(self, places: list[Place]) -> dict[Place, str]:
        """Each is tested on the events of the last step that it names."""
        taken = {each.name for each in places if not each.is_absent}
        named = list(dict.fromkeys(e for e in places if not (e.is_absent and e.name in taken)))
        found: dict[Place, list[str]] = defaultdict(list)
        first_lines: dict[Place, int] = {}
        is_listed = isinstance(self._document.data.get("where"), list)
        for i, text in enumerate(self._keys.where):
            with self._at(*(keys := ["where", str(i)][: 1 + is_listed])):
                expression = self._expression(text, keys)
                steps = {each.step for each in expression.references}
                if not (concerned := [each for each in named if each.name in steps]):
                    remedy = f"Write each variable after its step, as in {named[0].name}.x."
                    raise InvalidInput("The condition names no step", remedy)
                *earlier, last = concerned
                for absent in (each for each in earlier if each.is_absent):
                    cause = (
                        f"{absent.name} does not happen, so that it has no values for {last.name}"
                    )
                    raise InvalidInput(cause, "Compare it only with the steps before it.")
                found[last].append(expression.text(last.name if last.is_absent else None))
                first_lines.setdefault(last, self._line(*keys))
        joined = {
            place: each[0] if len(each) == 1 else " && ".join(f"({text}\n)" for text in each)
            for place, each in found.items()
        }
        self._lines |= {text: first_lines[place] for place, text in joined.items()}
        return joined

    def _skip(self) -> tuple[str, str | None]:
        ways: dict[str, tuple[str, str | None]] = {w: (skip, None) for w, skip in _SKIPS.items()}
        for end in ("first", "last"):
            ways |= {f"to {end} {step}": (f"to_{end}", step) for step in self._steps}
        if (given := " ".join(self._keys.after_match.split())) not in ways:
            remedy = did_you_mean(given, ways, f"Write one of: {', '.join(ways)}.")
            raise InvalidInput(f"'after_match' is '{given}'", remedy)
        return ways[given]

    def _aggregation(self) -> dict[str, Any]:
        for key in (each for each in _OF_PATTERNS if each in self._keys.model_fields_set):
            with self._at(key):
                remedy = "Test each event with FILTER, and each window with `having`."
                raise InvalidInput(f"`{key}` goes with `pattern`, and not with `window`", remedy)
        self._steps = {name: name for name in self._keys.events}
        assert self._keys.window is not None
        with self._at("window"):
            return {"window": _window(self._keys.window)}


def _fitted(feed: Feed, detection: p.Detection) -> Feed:
    """With what the order of events matters for."""
    match detection:
        case p.Recognition(pattern=pattern):
            return replace(feed, is_orderless=p.is_one_event(pattern))
        case p.Aggregation(window=p.Tumbling(size)):
            return replace(feed, windows=(size, size))
        case p.Aggregation(window=p.Sliding(size, slide)):
            return replace(feed, windows=(size, slide))
    return feed


def _window(keys: WindowKeys) -> p.Window:
    match keys.model_dump(exclude_none=True):
        case {"tumbling": size, **rest} if not rest:
            return p.Tumbling(positive(size))
        case {"sliding": size, "every": slide, **rest} if not rest:
            return p.Sliding(positive(size), positive(slide))
        case {"session": gap, **rest} if not rest:
            return p.Session(positive(gap))
        case {"count": size, **rest} if rest.keys() <= {"every"}:
            return p.Counting(_count(size), _count(keys.every or size))
    raise InvalidInput(
        "These keys make no window",
        "Write {tumbling: 1 minute}, {sliding: 5 minutes, every: 1 minute}, {session: 30 s}, "
        "{count: 100} or {count: 100, every: 10}.",
    )


def _count(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise InvalidInput(f"'{text[:80]}' is no number of events", "Give a whole number above 0.")
    return int(text)


def _check_word(name: str, what: str) -> None:
    if not is_name(name):
        remedy = "Use letters, digits and '_', and no word of a pattern such as `then` or `no`."
        raise InvalidInput(f"'{name[:80]}' cannot name {what}", remedy)
