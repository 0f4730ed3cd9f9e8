"""A synopsis's file: read, checked against the ontology, and described as RDF."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from importlib.util import find_spec
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bolster.algebra import nodes as n
from bolster.algebra.synopses import GRAPHS
from bolster.catalog.describe import Statement
from bolster.catalog.documents import YamlDocument, validated
from bolster.catalog.event_types import describe_feed, parse_pattern, read_event_type, variables_of
from bolster.durations import parse_duration
from bolster.errors import InvalidInput, did_you_mean, how_to_install
from bolster.model.datatypes import NUMERIC, primitive
from bolster.model.keys import Keys, Texts
from bolster.model.ontology import Ontology
from bolster.model.patterns import Sliding, Tumbling
from bolster.model.release import Release
from bolster.model.rules import Feed
from bolster.model.synopses import (
    AT,
    EVENTS,
    IS_NUMBER,
    ITEM,
    KEY,
    MOST_KEY_PARTS,
    Kind,
    Summary,
    Synopsis,
    size_for,
)
from bolster.model.templates import iri_safe
from bolster.model.terms import IRI_TAG, Iri, Literal
from bolster.vocabulary import BOL, DATE, DATE_TIME, INTEGER, RDFS, TYPE, XSD

MOST_BYTES = 800 * 10**6
_ERRORS = {"distinct": 0.05, "frequency": 0.01, "heavy": 0.01, "quantiles": 0.01}  # by default
_LEAST_DISTINCT_ERROR = 0.0025  # of the largest HLL sketch
# The keys that only some declarations can use.
_KINDS_OF = {"error": tuple(_ERRORS), "size": ("heavy", "sample"), "quantiles": ("quantiles",)}
_GOES_WITH = {"max_keys": "by", "max_windows": "window", "time": "window"}
_SUBJECT = "?it"


def _as_window(value: Any) -> Any:
    return {"tumbling": value} if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    """YAML wants quotes around `:name` in brackets, so that a list may also do without those."""
    return re.split(r",\s+", value) if isinstance(value, str) else value


class _Window(Keys):
    tumbling: str | None = None
    sliding: str | None = None
    every: str | None = None

    @property
    def words(self) -> str:
        return self.tumbling or f"{self.sliding}, every {self.every}"


class SynopsisKeys(Keys):
    kind: Kind
    of: str
    description: str = ""
    by: Annotated[Texts, BeforeValidator(_as_list), Field(max_length=MOST_KEY_PARTS)] = ()
    where: str = ""
    window: Annotated[_Window | None, BeforeValidator(_as_window)] = None
    time: str | None = None
    error: float | None = Field(default=None, ge=0.0001, le=0.25)
    size: int | None = Field(default=None, ge=1, le=10_000)
    quantiles: Annotated[
        tuple[Annotated[Decimal, Field(ge=0, le=1, decimal_places=18)], ...],
        BeforeValidator(_as_list),
        Field(min_length=1, max_length=1001),
    ] = (Decimal("0.5"), Decimal("0.9"), Decimal("0.99"))
    max_keys: int = Field(default=1000, ge=1, le=1_000_000)
    max_windows: int = Field(default=24, ge=1, le=10_000)
    shards: int = Field(default=1, ge=1, le=64)
    as_arrived: bool = False


def synopsis_iri(name: str) -> str:
    return GRAPHS + iri_safe(name)


def require_library(path: str | None = None) -> None:
    if find_spec("datasketches") is None:
        remedy = how_to_install("synopses")
        raise InvalidInput("Synopses need Apache DataSketches", remedy, file=path)


def read(path: str, text: str, release: Release) -> Synopsis:
    require_library(path)
    document = YamlDocument.parse(text, path)
    given = validated(SynopsisKeys, document.data, path, document.line)
    reader = _Reader(given, release.ontology, document, path)
    reader.refuse_unused()
    pattern, variables, features = reader.pattern()
    events = read_event_type(pattern, variables, release, path, document.line(("of",)))
    return Synopsis(
        name=PurePosixPath(path).stem,
        file=path,
        text=text,
        description=given.description,
        of=given.of,
        by=given.by,
        window=given.window.words if given.window else "",
        features=features,
        feed=Feed({EVENTS: events}, lateness=None, idle=None, from_start=True),
        summary=reader.summary(),
        quantiles=tuple(sorted(set(given.quantiles))),
        top=given.size or 20,
        shards=given.shards,
        as_arrived=given.as_arrived,
    )


def _spelling(variable: str) -> str:
    """`model.synopses.spelled` in SPARQL, so that the engine does it. A blank node has none."""
    datatype = f'REPLACE(STR(DATATYPE({variable})), "^{XSD.replace(".", "[.]")}", "#")'
    literal = f'IF(LANG({variable}) = "", {datatype}, CONCAT("@", LANG({variable})))'
    return f'CONCAT(IF(isIRI({variable}), "{IRI_TAG}", {literal}), " ", STR({variable}))'


def _key(variables: list[str]) -> str:
    *first, last = (f'IF(BOUND({each}), {_spelling(each)}, "")' for each in variables)
    parts = [f'STR(STRLEN({each})), " ", {each}' for each in first]
    return f"CONCAT({', '.join([*parts, last])})"


class _Reader:
    def __init__(
        self, given: SynopsisKeys, ontology: Ontology, document: YamlDocument, path: str
    ) -> None:
        self._given, self._ontology, self._document, self._path = given, ontology, document, path
        self._triples: list[str] = []
        self._bound: list[str] = []

    @contextmanager
    def _at(self, key: str) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            is_block = getattr(self._document.nodes.get((key,)), "style", None) == "|"
            within = (error.line or 1) if is_block else 0
            error.file, error.line = self._path, self._document.line((key,)) + within
            raise

    def refuse_unused(self) -> None:
        given = self._given
        for key in sorted(given.model_fields_set):
            with self._at(key):
                if given.kind not in _KINDS_OF.get(key, (given.kind,)):
                    kinds = ", ".join(_KINDS_OF[key])
                    raise InvalidInput(f"`{key}` is only for these kinds: {kinds}", "Remove it.")
                if key in _GOES_WITH and not getattr(given, other := _GOES_WITH[key]):
                    raise InvalidInput(f"`{key}` needs `{other}`", "Add that, or remove this.")

    def pattern(self) -> tuple[str, list[str], tuple[str, ...]]:
        """With the variables that it binds for the synopsis, and the properties of `of`."""
        given, is_ranked = self._given, self._given.kind == "quantiles"
        with self._at("where"):
            self._bound = variables_of(given.where, self._ontology) if given.where else []
        with self._at("of"):
            value, features = self._variable(given.of, NUMERIC if is_ranked else ())
        with self._at("by"):
            keys = [self._variable(each)[0] for each in given.by]
        # It is the same for every kind, so that the synopses of one feature share their reading.
        binds = {ITEM: _spelling(value), IS_NUMBER: f"isNumeric({value}) && {value} = {value}"}
        binds |= {KEY: _key(keys)} if keys else {}
        if given.time:
            with self._at("time"):
                time, timed = self._variable(given.time, (DATE_TIME, DATE))
            # Text is slower, but is one type of column whatever each stream has.
            is_typed = [self._ontology.features.get(each) for each in timed] == [DATE_TIME]
            binds[AT] = f"<{DATE_TIME}>({time})" if is_typed else f"STR(<{DATE_TIME}>({time}))"
        lines = [*self._triples, *([given.where.strip()] if given.where else [])]
        lines += [
            f"FILTER(BOUND({value}))",
            *(f"BIND({e} AS ?{name})" for name, e in binds.items()),
        ]
        return "\n".join(lines), list(binds), features

    def _variable(self, written: str, ranges: tuple[str, ...] = ()) -> tuple[str, tuple[str, ...]]:
        """For a variable of `where`, or for a property or path from the subject."""
        if re.fullmatch(r"\?\w+", written):
            if written[1:] not in self._bound:
                remedy = did_you_mean(written[1:], self._bound, "Bind it there, or name a feature.")
                raise InvalidInput(f"`where` does not bind {written}", remedy)
            return written, ()
        variable = f"?bolster_{len(self._triples)}"
        triple = f"{_SUBJECT} {written} {variable} ."
        try:
            plan, terms = parse_pattern(triple, self._ontology)
        except InvalidInput:
            plan = n.EMPTY
        if not isinstance(plan, n.Bgp) or len(plan.triples) != 1 or not terms:
            remedy = "Write a prefixed name such as :latency, a path, or a variable of `where`."
            raise InvalidInput(f"'{written[:80]}' is no feature", remedy)
        variables_of(triple, self._ontology)
        predicate = plan.triples[0].predicate
        range = self._ontology.features.get(predicate.value) if isinstance(predicate, Iri) else None
        if ranges and range and primitive(range) not in ranges:
            wanted = " or ".join(map(self._ontology.short, ranges))
            cause = f"The values of {written} are of type {self._ontology.short(range)}"
            raise InvalidInput(cause, f"Name a feature whose range is {wanted}.")
        self._triples.append(triple)
        return variable, tuple(term.value for term, _, _ in terms)

    def summary(self) -> Summary:
        given = self._given
        with self._at("error"):
            error = given.error or _ERRORS.get(given.kind, 0)
            if given.kind == "distinct" and error < _LEAST_DISTINCT_ERROR:
                remedy = f"Ask for {_LEAST_DISTINCT_ERROR} or more, or use COUNT(DISTINCT)."
                raise InvalidInput(f"No distinct count is within {error}", remedy)
        size = size_for(given.kind, error) if error else given.size or 100
        if given.kind == "heavy":  # three quarters of its map hold items
            size = max(size, 1 << (2 * (given.size or 20)).bit_length())
        with self._at("window"):
            window = self._window(given.window) if given.window else None
        keys, windows = given.max_keys if given.by else 1, given.max_windows if window else 1
        summary = Summary(given.kind, size, window, keys, windows)
        if summary.most_bytes > MOST_BYTES:
            raise InvalidInput(
                f"{keys:,} keys in each of {windows:,} windows may take"
                f" {summary.most_bytes // 10**6:,} MB, and the limit is {MOST_BYTES // 10**6} MB",
                "Lower `max_keys`, `max_windows` or `size`, or raise `error`.",
                file=self._path,
                line=1,
            )
        return summary

    def _window(self, given: _Window) -> Tumbling | Sliding:
        written = [each for each in (given.tumbling, given.sliding, given.every) if each]
        if len(written) != (1 if given.tumbling else 2):
            remedy = "Write `1 hour`, or `{sliding: 1 hour, every: 10 minutes}`."
            raise InvalidInput("This is neither a tumbling nor a sliding window", remedy)
        size, *every = lengths = list(map(parse_duration, written))
        if not all(lengths) or max(lengths) > size:
            raise InvalidInput("A window is empty, or shorter than `every`", "Lengthen it.")
        if every and size >= every[0] * self._given.max_windows:
            cause = f"All of the {self._given.max_windows} windows that are kept would be open"
            raise InvalidInput(cause, "Raise `max_windows` or `every`.")
        return Sliding(size, every[0]) if every else Tumbling(size)


def describe(synopsis: Synopsis, release: Release) -> Iterator[Statement]:
    node, summary = synopsis_iri(synopsis.name), synopsis.summary
    yield node, TYPE, Iri(BOL + "Synopsis")
    yield node, BOL + "name", Literal(synopsis.name)
    yield node, BOL + "synopsisKind", Literal(summary.kind)
    if synopsis.description:
        yield node, RDFS + "comment", Literal(synopsis.description)
    for feature in synopsis.features:
        yield node, BOL + "summarizes", Iri(feature)
    for key in synopsis.by:
        yield node, BOL + "groupedBy", Literal(key)
    if synopsis.window:
        yield node, BOL + "synopsisWindow", Literal(synopsis.window)
    yield node, BOL + "maxKeys", Literal(str(summary.max_keys), INTEGER)
    yield node, BOL + "maxWindows", Literal(str(summary.max_windows), INTEGER)
    yield from describe_feed(node, synopsis.feed, release.ontology)
