"""The terminals of the SPARQL 1.1 grammar (section 19.8), and a cursor over them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from bolster.errors import InvalidInput
from bolster.model.terms import LANGUAGE

MAX_LENGTH = 5_000_000
MAX_NESTING = 100

# Any character past ASCII's end may be in a name, except the few that the grammar leaves out.
_WIDE = "\\u2000-\\u200b\\u200e-\\u203e\\u3000"
_NOT_NAME = "\\x00-\\x2c./:-@\\[-^`{-\\xb6\\xb8-\\xbf\\xd7\\xf7" + _WIDE
_CHAR = f"[^{_NOT_NAME}]"
_PREFIX = f"(?![0-9_-]){_CHAR}++(?:\\.++{_CHAR}++)*+"
_LOCAL_CHAR = rf"(?:{_CHAR}|:|%[0-9A-Fa-f]{{2}}|\\[_~.\-!$&'()*+,;=/?#@%])"
_UCHAR = r"\\u[0-9A-Fa-f]{4}|\\U[0-9A-Fa-f]{8}"
_SPACE = r"(?:\s|#[^\r\n]*)*+"
_TERMINALS = {
    "var": f"[?$][^{_NOT_NAME}-]+",
    "iri": rf"""<(?:[^<>"{{}}|^`\\\x00-\x20]|{_UCHAR})*+>""",
    "blank": f"_:(?!-){_CHAR}++(?:\\.++{_CHAR}++)*+",
    "name": f"(?:{_PREFIX})?:(?:(?!-){_LOCAL_CHAR}(?:\\.*+{_LOCAL_CHAR})*+)?",
    "string": "|".join(
        [rf"{q}{{3}}(?:{q}{{0,2}}(?:[^{q}\\]|\\.))*+{q}{{3}}" for q in "'\""]
        + [rf"{q}(?:[^{q}\\\r\n]|\\.)*+{q}" for q in "'\""]
    ),
    "language": f"@{LANGUAGE}",
    "double": r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)[eE][+-]?[0-9]+",
    "decimal": r"[+-]?[0-9]*+\.[0-9]+",
    "integer": r"[+-]?[0-9]+",
    "word": r"[A-Za-z][A-Za-z0-9_]*",
    "mark": r"\^\^|\|\||&&|[!<>]=|[-+*/^|!?=<>(){}\[\].,;]",
    "end": r"\Z",
    "stray": ".",
}
_VARYING = ("iri", "name", "string", "double", "decimal", "integer")  # those that can be constants
_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f", '"': '"', "'": "'", "\\": "\\"}


_BY_KIND = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _TERMINALS.items())
_VARYING_OR_NOT = "({})|({}|.+)".format(
    "|".join(_TERMINALS[kind] for kind in _VARYING),
    "|".join(pattern for kind, pattern in _TERMINALS.items() if kind not in (*_VARYING, "stray")),
)


@cache
def _token(any_kind: str, is_ascii: bool) -> re.Pattern[str]:
    """A class with wide characters is slow to compile, and most queries have none."""
    any_kind = any_kind.replace(_WIDE, "") if is_ascii else any_kind
    return re.compile(f"{_SPACE}(?:{any_kind})", re.DOTALL)


class Token(NamedTuple):
    """`key` is what the grammar looks for: a keyword in upper case, a mark, or else the kind."""

    key: str
    text: str
    start: int


def _check(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise InvalidInput(f"The query is longer than {MAX_LENGTH:,} characters", "Shorten it.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise InvalidInput("The query is not valid Unicode text", "Send it as UTF-8.")


def terminals(text: str) -> list[tuple[str, str, int]]:
    """The kind, text and start of each, up to the end or to one that is no terminal."""
    _check(text)
    listed = []
    for found in _token(_BY_KIND, text.isascii()).finditer(text):
        kind = found.lastgroup or ""
        listed.append((kind, found[kind], found.start(kind)))
        if kind in ("end", "stray"):
            break
    return listed


def skim(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each terminal's text if it can be a constant, and if it cannot. Quicker than `terminals`."""
    _check(text)
    found = _token(_VARYING_OR_NOT, text.isascii()).findall(text)
    varying, fixed = zip(*found[: found.index(("", "")) + 1], strict=True)
    return varying, fixed


def kind_of(terminal: str) -> str:
    found = _token(_BY_KIND, terminal.isascii()).match(terminal)
    return (found and found.lastgroup) or ""


def tokenize(text: str) -> list[Token]:
    return [
        Token("a" if word == "a" else word.upper() if kind in ("word", "mark") else kind, word, at)
        for kind, word, at in terminals(text)
    ]


class Cursor:
    """A position in a text's tokens, with the prefixes and base that are in force there."""

    def __init__(self, text: str, prefixes: Mapping[str, str], base: str | None) -> None:
        self.text = text.removeprefix("\ufeff")
        self.prefixes = dict(prefixes)
        self.base = base
        self._tokens = tokenize(self.text)
        self._position = 0
        self._depth = 0

    @property
    def next(self) -> Token:
        return self._tokens[self._position]

    def after_next(self) -> Token:
        return self._tokens[min(self._position + 1, len(self._tokens) - 1)]

    def at(self, *keys: str) -> bool:
        return self._tokens[self._position].key in keys

    def take(self) -> Token:
        token = self.next
        self._position = min(self._position + 1, len(self._tokens) - 1)
        return token

    def accept(self, *keys: str) -> Token | None:
        return self.take() if self.at(*keys) else None

    def expect(self, key: str, wanted: str | None = None) -> Token:
        if not self.at(key):
            raise self.expected(wanted or f"'{key}'")
        return self.take()

    def line(self, token: Token) -> int:
        return self.text.count("\n", 0, token.start) + 1

    def error(self, cause: str, remedy: str, token: Token | None = None) -> InvalidInput:
        return InvalidInput(cause, remedy, line=self.line(token or self.next))

    def expected(self, wanted: str, remedy: str = "") -> InvalidInput:
        token = self.next
        if token.key == "end":
            return self.error(f"Expected {wanted}, but the text ends", "Add what is missing.")
        if token.text in ("'", '"'):
            return self.error(
                "A string is not closed on its line", f"Add the closing {token.text}."
            )
        column = token.start - self.text.rfind("\n", 0, token.start)
        return self.error(
            f"Expected {wanted}, but found '{token.text[:60]}' at column {column}",
            remedy or "Correct the text there, or just before it.",
        )

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.error(f"Brackets nest more than {MAX_NESTING} deep", "Flatten the query.")
        yield
        self._depth -= 1

    def unescape(self, text: str, token: Token) -> str:
        def one(found: re.Match[str]) -> str:
            escape = found[0][1:]
            if escape in _ESCAPES:
                return _ESCAPES[escape]
            point = int(escape[1:], 16) if len(escape) > 1 else -1
            if not 0 <= point <= 0x10FFFF or 0xD800 <= point <= 0xDFFF:
                remedy = "Write a backslash as \\\\."
                raise self.error(f"'{found[0]}' is not a valid escape", remedy, token)
            return chr(point)

        return re.sub(_UCHAR + r"|\\.", one, text, flags=re.DOTALL) if "\\" in text else text
