"""What the names of files and columns tell, and the names that drafts are given."""

import calendar
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import count

_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
_IDENTIFYING = ("id", "key", "uuid", "guid", "code", "sku", "isbn", "number", "num", "no", "nr")
_IRREGULAR = {"people": "person", "children": "child", "movies": "movie", "indices": "index"}
_MARKED = re.compile(r"[A-Za-z]{1,2}_")
_LONGEST = 60
_MONTHS = {name.lower()[:n] for name in calendar.month_name[1:] for n in (3, None)}
_FILLERS = {"data", "snappy", "zstd", *_MONTHS}
# Names of digits that nobody adds up, and that may start with a zero or end in `.10` tomorrow.
_CODES = re.compile(
    r"\b(zip|post ?code|postal|plz|fips|(tele)?phone|fax|isbn|ean|iban|ssn)(code)?\b"
)
_EDITION = re.compile(r"(?i)(?<![a-z])(v|q|part[-_]?)?\d+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(-c\d+)?")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`Last Update`, `last_update` and `lastUpdate` have the same."""
    plain = unicodedata.normalize("NFKD", name.replace("%", " percent "))
    bare = "".join(each for each in plain if not unicodedata.combining(each))
    return tuple(word.lower() for word in _WORD.findall(unicodedata.normalize("NFC", bare)))


def folded(name: str) -> str:
    return "".join(words(name))


def subject(folder: str, stem: str) -> tuple[str, ...]:
    """The words of a file's name, less dates and numbers. Failing that, those of its folder."""
    bare = _EDITION.sub(" ", _UUID.sub("", stem))
    own = (word for word in words(bare) if not word.isdigit() and word not in _FILLERS)
    folders = (each.removesuffix(".zip") for each in reversed(folder.split("/")) if "=" not in each)
    named = (tuple(word for word in words(each) if not word.isdigit()) for each in folders)
    return tuple(own) or next(filter(None, named), ("data",))


def singular(word: str) -> str:
    if word in _IRREGULAR or re.search("(ss|us|is|news|series|species)$|^..?s$", word):
        return _IRREGULAR.get(word, word)
    word = re.sub(r"(ss|tus|x|ch|sh)es$", r"\1-", re.sub("ies$", "y-", word))
    return word[:-1] if word[-1] in "s-" else word


@lru_cache(maxsize=4096)
def noun(name: str) -> tuple[str, ...]:
    """The words for one row of a table of this name."""
    *first, last = words(name) or ("record",)
    return (*first, singular(last))


def camel(parts: Iterable[str], capital: bool = False) -> str:
    """A name that SPARQL and Turtle take as it is."""
    text = re.sub(
        "[^a-zA-Z0-9\u00c0-\u02ff\u0370-\u1fff\u3001-\ud7ff]", "", "".join(map(str.title, parts))
    )
    text = (text if text[:1].isalpha() else f"Column{text}")[:_LONGEST]
    return text if capital else text[0].lower() + text[1:]


def snake(parts: Iterable[str]) -> str:
    return "_".join(parts)[:_LONGEST] or "data"


def unused(name: str, taken: Collection[str], joint: str = "") -> str:
    """Letter case makes no difference, as in SQL and on some file systems."""
    known = {each.casefold() for each in taken}
    options = (f"{name}{joint}{n}" if n > 1 else name for n in count(1))
    return next(each for each in options if each.casefold() not in known)


def without_shared_prefix(labels: list[str]) -> list[tuple[str, ...]]:
    """The words of each label, less a short mark that all have, as in `c_name` and `c_phone`."""
    split = [words(label) for label in labels]
    marks = {each[0] if len(each) > 1 and each[1].isalpha() else "" for each in split}
    shared = (
        len(split) > 2 and len(marks) == 1 and all(map(_MARKED.match, labels)) and "" not in marks
    )
    return [each[1:] if shared else each for each in split]


def identified(name: tuple[str, ...]) -> tuple[str, ...] | None:
    """What an identifier's name is of: `order` for `order_id`, nothing for `id`. Else None."""
    if not name:
        return None
    if name[-1] in _IDENTIFYING:
        return name[:-1]
    # Written as one word. `paid` and `valid` are too short to pass.
    glued = re.fullmatch(r"(.{3,})key|(.{4,})id", name[-1])
    return (*name[:-1], glued[1] or glued[2]) if glued else None


def is_code(name: str) -> bool:
    return _CODES.search(" ".join(words(name))) is not None


def naming(stem: tuple[str, ...], table: tuple[str, ...]) -> int:
    """How surely a column's words end in the table's noun: 3 whole, 2 by its last word, 1 cut."""
    if not stem:
        return 0
    stem = (*stem[:-1], singular(stem[-1]))
    if any("".join(stem[i:]) == "".join(table) for i in range(len(stem))):
        return 3
    if stem[-1] == table[-1]:
        return 2
    return int(len(stem[-1]) > 2 and table[-1].startswith(stem[-1]))


def abbreviates(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """As `lat` does `latitude`, and `order_qty` does `order_quantity`."""

    def word_does(a: str, b: str) -> bool:
        short, long = sorted((a, b), key=len)
        if len(short) < 3 or not long.isalpha():
            return a == b
        skeleton = not re.search("[aeiou]", short[1:]) and re.match(".*".join(short), long)
        return long.startswith(short) or bool(skeleton)

    return len(one) == len(other) > 0 and all(map(word_does, one, other))


def is_dated(name: str) -> bool:
    """Whether a file's name has a year, a month or a day in it."""
    return re.search(r"(?<!\d)(\d{4})?(19|20)\d\d(\d\d){0,2}(?!\d)", name) is not None
