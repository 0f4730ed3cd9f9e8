"""IRI templates: fixed text around holes that take IRI-safe key values, as in R2RML."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

# RFC 3987's iunreserved, as the inside of a character class that Python and RE2 both read.
UNRESERVED = "A-Za-z0-9._~\u00a0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U00010000-\U000efffd\\-"
_IN_HOLE = f"[%{UNRESERVED}]"


def iri_safe(value: str) -> str:
    return re.sub(f"[^{UNRESERVED}]", lambda char: quote(char[0], safe=""), value)


@dataclass(frozen=True, slots=True)
class Template:
    """`parts` has one more entry than there are holes. A `raw` hole takes any text, unescaped."""

    parts: tuple[str, ...]
    raw: bool = False

    def fill(self, values: tuple[str, ...]) -> str:
        filled = values if self.raw else map(iri_safe, values)
        return self.parts[0] + "".join(v + p for v, p in zip(filled, self.parts[1:], strict=True))

    def matches(self, iri: str) -> bool:
        return _pattern(self, _IN_HOLE).fullmatch(iri) is not None

    def decode(self, iri: str, numeric: bool) -> tuple[str, ...] | None:
        """The values that fill an injective template to give exactly `iri`."""
        found = _pattern(self, _alphabet(numeric)).fullmatch(iri)
        if found is None:
            return None
        values = found.groups() if self.raw else tuple(map(unquote, found.groups()))
        return values if self.fill(values) == iri else None

    def injective(self, numeric: bool) -> bool:
        """Whether different keys give different IRIs: each separator has a mark no key holds.

        `numeric` says that every hole takes an integer or a date.
        """
        if self.raw:
            return len(self.parts) <= 2
        return not any(re.fullmatch(_alphabet(numeric) + "*", part) for part in self.parts[1:-1])


ANY_TEXT = Template(("", ""), raw=True)


def _alphabet(numeric: bool) -> str:
    return r"[0-9\-]" if numeric else _IN_HOLE


@lru_cache(maxsize=4096)
def _pattern(template: Template, alphabet: str) -> re.Pattern[str]:
    hole = "(.*)" if template.raw else f"({alphabet}+)"
    return re.compile(hole.join(map(re.escape, template.parts)), re.DOTALL)


def may_overlap(a: Template, b: Template) -> bool:
    """False only if no values make the two give one IRI."""
    if not _ends_agree(a.parts, b.parts):
        return False
    if a.raw or b.raw:
        return True
    (marks_a, segments_a), (marks_b, segments_b) = _segments(a), _segments(b)
    return marks_a == marks_b and all(map(_ends_agree, segments_a, segments_b))


def _ends_agree(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    if len(a) == len(b) == 1:
        return a == b
    starts = a[0].startswith(b[0]) or b[0].startswith(a[0])
    return starts and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))


@lru_cache(maxsize=4096)
def _segments(template: Template) -> tuple[list[str], list[tuple[str, ...]]]:
    """The reserved characters, which no hole can add, and the stretches between them."""
    pieces = re.split(f"([^\0%{UNRESERVED}])", "\0".join(template.parts))
    return pieces[1::2], [tuple(piece.split("\0")) for piece in pieces[::2]]
