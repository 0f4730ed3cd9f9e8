"""What one reply holds: its records, and the values around them."""

import csv
import html
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bolster.errors import SourceError
from bolster.model.declaration import Read
from bolster.model.records import Step, parse_records

ABSENT: Any = object()
_ENDS = 2**16  # bytes at each end of a body, where its envelope is
_LARGEST_PAGE = 2**25  # bytes; a larger body is parsed only to page through it
_LINK = re.compile(r'<([^>]*)>((?:[^,"]|"(?:[^"\\]|\\.)*")*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;]*)')
_XML_SIGN = re.compile(
    r"(?i)<(?:\w+:)?(next\w+|has\w+|isTruncated|resumptionToken)(?:\s[^<>]*)?(?<!/)>([^<\s]+)<"
)
_TOTAL_HEADER = r"(?i)(x-)?(wp-|pagination-)?total(-count|-results)?"
_XML_LINK = re.compile(r"""<(?:\w+:)?link\s[^>]*\brel=["']next["'][^>]*>""")


def lookup(value: Any, path: str) -> Any:
    """The value at a dotted path. A key may hold dots itself, and -1 is a list's last item."""
    if not path:
        return value
    if isinstance(value, list):
        step, _, rest = path.partition(".")
        if re.fullmatch(r"-?[0-9]+", step) and -len(value) <= int(step) < len(value):
            return lookup(value[int(step)], rest)
        # A list of links is taken by their relations.
        return lookup({_relation(each): each for each in value if _relation(each)}, path)
    for key in value if isinstance(value, dict) else ():
        is_step = f"{path}.".startswith(f"{key}.")
        if is_step and (found := lookup(value[key], path[len(key) + 1 :])) is not ABSENT:
            return found
    return ABSENT


def _relation(item: Any) -> str | None:
    found = item.get("rel") or item.get("relation") if isinstance(item, dict) else None
    return found if isinstance(found, str) else None


def envelope(value: Any, path: str = "", depth: int = 4) -> Iterator[tuple[str, Any]]:
    """The single values around the records, by their paths."""
    if isinstance(value, list):
        value = {rel: each for each in value[:20] if (rel := _relation(each)) == "next"}
    if not isinstance(value, dict):
        yield path, value
    elif depth:
        for key, each in value.items():
            yield from envelope(each, f"{path}.{key}" if path else key, depth - 1)


@dataclass(frozen=True)
class Page:
    path: Path
    name: str
    headers: Mapping[str, str]
    read: Read
    format: str

    @cached_property
    def _ends(self) -> str:
        with self.path.open("rb") as stream:
            start = stream.read(_ENDS)
            stream.seek(max(self.path.stat().st_size - _ENDS, len(start)))
            return (start + stream.read()).decode(self._encoding, "replace").lstrip()

    @property
    def _encoding(self) -> str:
        return re.sub(r"(?i)^utf.?8$", "utf-8-sig", self.read.encoding)

    @cached_property
    def body(self) -> Any:
        """ABSENT unless it is one JSON value. What is wrong with it is for its reader to say."""
        if self.format != "json":
            return ABSENT
        is_large = self.path.stat().st_size > _LARGEST_PAGE
        has_envelope = self._ends[:1] == "{" or self._is_in_list
        if not self.is_paged and (is_large or not (has_envelope or self._is_counted)):
            return ABSENT
        try:
            return json.loads(self.path.read_text(self._encoding), parse_float=str)
        except (ValueError, RecursionError):
            return ABSENT

    @property
    def is_paged(self) -> bool:
        return self.read.paginate is not None and not self.read.paginate.first_only

    @property
    def _is_counted(self) -> bool:
        return self.is_paged or bool(self.header_totals)

    @property
    def _is_in_list(self) -> bool:
        """Whether the records are one item of a list, as in [{"total": 9}, [...]]."""
        return [type(step) for step in parse_records(self.read.records or "$")[:1]] == [int]

    @property
    def header_totals(self) -> dict[str, str]:
        found = {k.title(): v for k, v in self.headers.items() if re.fullmatch(_TOTAL_HEADER, k)}
        if span := re.fullmatch(r"(?!bytes)[^/]*/(\d+)", self.headers.get("Content-Range", "")):
            found["Content-Range"] = span[1]
        return found

    def value(self, path: str) -> Any:
        """None if the page lacks it."""
        if self.body is ABSENT:
            remedy = "Check read.url, read.format and read.paginate."
            raise SourceError(f"{self.name} is not valid JSON, so '{path}' cannot be read", remedy)
        found = lookup(self.body, path.removeprefix("$."))
        return None if found is ABSENT else found

    @cached_property
    def records(self) -> list[Any] | None:
        """None where they cannot be told apart here."""
        if self.format == "json":
            return _outer_list(self.body, parse_records(self.read.records or "$"))
        if not self._is_counted or self.format not in ("csv", "tsv", "jsonl"):
            return None
        try:
            with self.path.open(encoding=self._encoding, newline="") as stream:
                if self.format == "jsonl":
                    return [line for line in stream if line.strip()]
                header = self._ends.partition("\n")[0]
                delimiter = (self.read.delimiter or max(",;\t|", key=header.count)).replace(
                    "\\t", "\t"
                )
                return list(filter(None, csv.reader(stream, delimiter=delimiter)))[1:]
        except (ValueError, csv.Error):
            return None

    def is_html(self) -> bool:
        return re.match(r"(?i)<!doctype html|<html", self._ends) is not None

    def reports_failure(self) -> bool:
        """Some APIs fail with the status 200."""
        if not isinstance(self.body, dict) or not (self.read.records or self.is_paged):
            return False
        said = (self.body.get(key) for key in ("error", "errors") if key != self.read.records)
        denied = (self.body.get(key) is False for key in ("ok", "success"))
        has_failed = self.body.get("status") in ("error", "fail") and not self.records
        return any(said) or any(denied) or has_failed

    @property
    def link(self) -> str | None:
        """The next page by the Link header, or by an Atom link, which stands for it in XML."""
        # httpx's parser cuts a URL at a semicolon, and misses rel="next last".
        for url, parameters in _LINK.findall(self.headers.get("Link", "")):
            for key, value in _PARAMETER.findall(parameters):
                if key.lower() == "rel" and "next" in re.split(r"""[\s"']""", value.lower()):
                    return str(url).strip()
        tag = _XML_LINK.search(self._ends) if self.format == "xml" else None
        found = tag and re.search(r"""\bhref=(["'])(.+?)\1""", tag[0])
        return html.unescape(found[2]) if found else None

    @cached_property
    def around(self) -> dict[str, Any]:
        if isinstance(self.body, list) and self._is_in_list:
            return dict(envelope({str(place): each for place, each in enumerate(self.body[:2])}))
        if self.body is not ABSENT:
            return dict(envelope(self.body))
        if self.format == "xml":
            return dict(_XML_SIGN.findall(self._ends))
        if self.format != "json" or not self._ends.startswith("{") or len(self._ends) <= _ENDS:
            return {}
        # Too large to parse: only the members before its first list and after its last are seen.
        outer = self._ends.partition("[")[0] + self._ends.rpartition("]")[2]
        members = re.findall(r'"([^"]+)"\s*:\s*(?:"([^"]*)"|(true))', outer)
        is_one = re.search(r"\}\s*\{", outer) is None
        return {key: text.replace("\\/", "/") or bool(yes) for key, text, yes in members if is_one}


def _outer_list(value: Any, steps: tuple[Step, ...]) -> list[Any] | None:
    """What an API counts: the first list on the way to the records."""
    for step in steps:
        if step is None:
            value = list(value.items()) if isinstance(value, dict) else value
            break
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return [] if value is None else value if isinstance(value, list) else None
