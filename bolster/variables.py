"""`${NAME}` in wrappers and settings: its value where it is used, its name where it is shown."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

from bolster.errors import SourceError

VARIABLE = re.compile(r"\$\{(\w+)\}")
_TELLING = 8  # characters that tell a value, even as the start or a part of it
_ORDINARY = re.compile(rf"(?s).{{1,3}}|[A-Za-z]{{1,{_TELLING - 1}}}")  # it may be in any word
# What a server may repeat of a value: a URL's password or parameter, or a header's token.
_PART = re.compile(
    rf"://[^/:@]*:([^/@]+)@|[?&;][^=&;#]+=([^&;#]{{{_TELLING},}})|^(?i:bearer|basic|token) +(.+)"
)
_CUT = r"(?=(?:%\w?)?\.\.\.)"
_ESCAPES = {" ": "+", "'": "''", "\n": r"\n", "\r": r"\r", "\t": r"\t"}


def expand(text: str) -> str:
    """Replaces each ${NAME} by that environment variable."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise SourceError(f"the environment variable {found[1]} is not set", "Set it.")
        return os.environ[found[1]]

    return VARIABLE.sub(value, text)


def values_in(written: Iterable[str]) -> dict[str, str]:
    """Of the variables that are named there and set."""
    names = (name for text in written for name in VARIABLE.findall(text))
    return {name: value for name in names if (value := os.environ.get(name))}


def unexpand(path: str, written: str) -> str:
    """A file's name as `written` would give it. Exclusions and the catalogue go by these names."""
    shown = {
        form: (rf"(?<!\w){re.escape(form)}(?!\w)", f"${{{name}}}")
        for name, value in values_in([written]).items()
        for form in _as_path(value)
    }
    return _replaced(path, shown)


def concealed(text: str, written: Iterable[str], secrets: Iterable[str] = ()) -> str:
    """For a message: ${NAME} for each variable of `written`, and *** for other `secrets`."""
    shown = {
        form: (_anywhere(form), "***") for each in secrets for form in (each, unquote(each)) if form
    }
    for name, value in values_in(written).items():
        mark = f"${{{name}}}"
        shown[mark] = re.escape(mark), mark  # the text may have been concealed before
        for form in _forms(value):
            if not _ORDINARY.fullmatch(form):
                shown[form] = _anywhere(form), mark
            elif not form.isdigit():  # which would take the place of row numbers
                shown.setdefault(form, (as_word(form, r"[^\W_]"), mark))
    return _replaced(text, shown)


def as_word(value: str, letter: str = r"\w") -> str:
    """A pattern for the value, however it is escaped, where it is no part of a longer word."""
    start = f"(?:(?<!{letter})|(?<=%[0-9A-Fa-f]{{2}}))"
    return f"{start}{''.join(map(_escaped, value))}(?!{letter})"


def _as_path(value: str) -> Iterator[str]:
    is_path = os.path.isabs(value) and "\0" not in value
    forms = (value, os.path.realpath(value)) if is_path else (value,)
    return filter(None, (form.rstrip("/") for form in forms))


def _forms(value: str) -> Iterator[str]:
    """What becomes of a value on its way to a file system or a server."""
    value = value.strip()
    for each in (value, *map("".join, _PART.findall(value))):
        for form in {each, unquote(each), os.path.expanduser(each)}:
            yield from _as_path(form)
        yield from _in_base64(os.fsencode(each))


def _in_base64(data: bytes) -> Iterator[str]:
    """As in Basic authentication: the letters that do not depend on what stands around it."""
    for before in range(3):
        letters = b64encode(bytes(before) + data).decode()
        own = letters[(4 * before + 2) // 3 : 4 * (before + len(data)) // 3]
        if len(own) >= _TELLING:
            yield own


def _anywhere(value: str) -> str:
    """A pattern for the value, also in another case, or cut short before three dots."""
    start, rest = map(_escaped, value[:_TELLING]), map(_escaped, value[_TELLING:])
    return f"(?i:{''.join(start)}{''.join(f'(?:{each}|{_CUT})' for each in rest)})"


@lru_cache(maxsize=1024)
def _escaped(character: str) -> str:
    """A pattern for it as it is, and as URLs, JSON, SQL and globs have it."""
    if character.isascii() and character.isalnum():
        return character
    percents = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    codes = (percents, "".join(rf"\u{unit}" for unit in units))
    others = (f"[{character}]", f"\\{character}", _ESCAPES.get(character), character)
    spellings = [f"(?i:{re.escape(code)})" for code in codes]
    return f"(?:{'|'.join([*spellings, *map(re.escape, filter(None, others))])})"


def _replaced(text: str, shown: Mapping[str, tuple[str, str]]) -> str:
    """In one pass and the longest first, since one value may hold another."""
    if not shown:
        return text
    patterns, marks = zip(*(shown[f] for f in sorted(shown, key=len, reverse=True)), strict=True)
    either = "|".join(f"({pattern})" for pattern in patterns)
    return re.sub(either, lambda found: marks[(found.lastindex or 1) - 1], text)
