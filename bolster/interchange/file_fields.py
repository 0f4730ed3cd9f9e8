"""References to the records of a file (column names, JSONPath and XPath) as a wrapper's columns."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import PurePosixPath
from typing import Any

from bolster.errors import Unsupported
from bolster.interchange.drafts import Draft, Names
from bolster.interchange.mapping import Holds, Seen, Source, Text
from bolster.interchange.tables import unquoted
from bolster.interchange.views import Field, column, concatenation
from bolster.model.fields import dotted
from bolster.model.formats import format_by_name
from bolster.sql.text import identifier
from bolster.vocabulary import STRING

EACH = None  # the step to every element of an array
Steps = tuple[str | int | None, ...]
_FAMILIES = {"jsonl": "json", "tsv": "csv", "xlsx": "csv"}
_JSON = ("json", "jsonl")
_TEXT_FORMATS = ("csv", "tsv", "xml", "xlsx")
_XML_NAME = r"(?:[\w-]+:)?\w[\w.-]*"
_XML_RECORDS = rf"(?:(?:^|//?)(?:{_XML_NAME}|\*))+/?"
_JSON_STEP = r"""\.([^.\[\]*()?]+)|\.?\[(?:'([^'\\]+)'|"([^"\\]+)")\]|\.?\[(?:\*|(\d{1,9}))\]"""


class FileSource:
    def __init__(self, source: Source, location: dict[str, Any], seen: Collection[Seen]) -> None:
        self._source, self._seen = source, seen
        path = PurePosixPath(location.get("path") or location["url"])
        self.name = path.name.partition(".")[0].lower()
        self.read = {
            **location,
            **{k: v if isinstance(v, str) else [*v] for k, v in source.options},
        }
        self.format = format_by_name(path.name)
        if source.format and _FAMILIES.get(self.format or "", self.format) != source.format:
            self.format = self.read["format"] = source.format
        if self.format == "xml" and not re.fullmatch(_XML_RECORDS, source.iterator or "*"):
            remedy = "Use the names of elements, as in /shop/item, and filter with `where` later."
            raise Unsupported(f"the XPath iterator '{source.iterator}' is not supported", remedy)
        if source.iterator and source.iterator not in ("$", "$[*]", "$.[*]"):
            self.read["records"] = source.iterator
            self.name = re.findall(r"\w+", f"{self.name} {source.iterator}")[-1].lower()

    def steps(self, reference: str) -> Steps:
        if self.format in _JSON and not self._source.table:
            steps = _json_steps(reference)
        elif self.format == "xml" and not self._source.table:
            steps = _xml_steps(reference)
        else:
            steps = (unquoted(reference) if self._source.table else reference,)
        spreads = self._source.arrays_spread and self._holds(reference, "lists")
        return tuple(self._spread(steps)) if spreads else steps

    def _spread(self, steps: Steps) -> Iterator[str | int | None]:
        """Any step may be the one that repeats."""
        for step, following in zip_longest(steps, steps[1:], fillvalue=""):
            yield step
            # Before these, `unnest` would take a JSON object for a map.
            is_map = self.format in _JSON and following in ("key", "value")
            if following == "" or (
                isinstance(step, str) and isinstance(following, str) and not is_map
            ):
                yield EACH

    def _holds(self, reference: str, what: Holds) -> bool:
        return Seen(self._source, reference, what) in self._seen

    def has_fractions(self, reference: str) -> bool:
        return self.format in _JSON and self._holds(reference, "fractions")

    def is_many(self, reference: str) -> bool:
        return EACH in self.steps(reference)


def _json_steps(reference: str) -> Steps:
    path = reference[1:] if re.match(r"[$@][.\[]", reference) else f".{reference}"
    found = re.findall(_JSON_STEP, path)
    steps = tuple(a or b or c or (int(place) if place else EACH) for a, b, c, place in found)
    is_path = reference != "$" and re.fullmatch(f"(?:{_JSON_STEP})+", path)
    if not is_path or not isinstance(steps[0], str):
        remedy = "Use field names, [0] and [*], as in $.items[*].name."
        raise Unsupported(f"the JSONPath '{reference}' is not supported", remedy)
    return steps


def _xml_steps(reference: str) -> Steps:
    path = reference.removeprefix("./").removesuffix("/text()")
    if path in (".", "text()"):
        return ("_text",)
    if not re.fullmatch(f"(?:{_XML_NAME}/)*@?{_XML_NAME}", path):
        remedy = "Use the names of children and attributes, as in price/@currency."
        raise Unsupported(f"the XPath '{reference}' is not supported", remedy)
    return tuple(path.split("/"))


class FileFields:
    """The fields of one wrapper. Arrays are entered under its `unnest` as they are met."""

    def __init__(self, source: FileSource, draft: Draft, names: Names) -> None:
        self._source, self._draft, self._names = source, draft, names
        self._paths: dict[str, tuple[str, ...]] = {}
        self._keys: dict[Text, str] = {}

    def __call__(self, reference: str) -> Field:
        found = self.through((), reference)
        return replace(found, has_fractions=self._source.has_fractions(reference))

    def through(self, alias: tuple[str, ...], reference: str) -> Field:
        """As a wrapper sees it that joins this one."""
        datatype = STRING if self._source.format in _TEXT_FORMATS else None
        return _field((*alias, *self._path(reference)), datatype)

    def _path(self, reference: str) -> tuple[str, ...]:
        if reference not in self._paths:
            path: tuple[str, ...] = ()
            for step in self._source.steps(reference):
                if isinstance(step, str):
                    path = (*path, step)
                    continue
                array = _field(path, None).sql
                if step is EACH:
                    path = (self._unnested(f"each_{path[-1]}", array),)
                else:  # as a list of one, the element keeps its type and its fields
                    element = f"[json_extract({array}, '$[{step}]')]"
                    path = (self._unnested(f"{path[-1]}_{step}", element),)
            self._paths[reference] = path
        return self._paths[reference]

    def _unnested(self, hint: str, expression: str) -> str:
        name = self._names.new(hint)
        self._draft.section("unnest")[name] = expression
        return name

    def key(self, text: Text) -> str:
        """A column to join on. `unnest` makes one of a single value too."""
        if text.is_reference:
            return self(text.references[0]).name
        if text not in self._keys:
            self._keys[text] = self._unnested("join_key", concatenation(text, self))
        return self._keys[text]


def _field(path: tuple[str, ...], datatype: str | None) -> Field:
    if len(path) == 1:
        return column(path[0], datatype)
    return Field(dotted(path), ".".join(map(identifier, path)), True, datatype)
