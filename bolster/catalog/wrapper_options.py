"""Checking a wrapper's `read` and `columns`, beyond the shape of their values."""

import codecs
import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import PurePosixPath
from zoneinfo import available_timezones

from bolster.errors import InvalidInput, Unsupported, did_you_mean
from bolster.model.datatypes import ZONE
from bolster.model.declaration import RDF_FORMATS, ColumnRules, Read

_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", *RDF_FORMATS)
_SUFFIXES = {"txt": "csv", "tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "owl": "rdf"}
_NOT_YET = {
    **dict.fromkeys(("xlsx", "xls", "ods", "excel"), "Excel"),
    **dict.fromkeys(("zip", "gz", "bz2", "zst", "xz"), "A compressed file"),
    "xml": "XML",
}
_DIRECTIVES = "aAbBcdfgGHIjmMnpSuUVwWxXyYzT%"


def refuse_later_format(name: object) -> None:
    if isinstance(name, str) and name in _NOT_YET:
        remedy = f"Convert it to one of: {', '.join(_FORMATS)}."
        raise Unsupported(f"{_NOT_YET[name]} ({name}) is not supported yet", remedy)


def format_of(read: Read) -> str:
    if "\0" in read.location:
        raise InvalidInput("'path' holds a null character", "Remove it.")
    if read.database:
        return "database"
    if re.match(r"\w+://", read.path):
        raise InvalidInput(f"'{read.path}' is a URL", "Give it as read.url.")
    suffix = (
        PurePosixPath(re.sub("[?#].*", "", read.url) if read.url else read.path).suffix[1:].lower()
    )
    if read.url and read.format is None and suffix not in (*_FORMATS, *_SUFFIXES, *_NOT_YET):
        return "json"  # an API
    if read.format is None or _NOT_YET.get(suffix) not in (None, "XML"):
        refuse_later_format(suffix)
    format = read.format or _SUFFIXES.get(suffix, suffix)
    if format not in _FORMATS:
        remedy = f"Set read.format to one of: {', '.join(_FORMATS)}."
        raise InvalidInput(f"The format of '{read.path}' is not known", remedy)
    return format


def check_encoding(name: str) -> None:
    try:
        if not codecs.lookup(name)._is_text_encoding:
            raise LookupError
    except (LookupError, ValueError) as error:
        remedy = "Name one such as utf-8, utf-16 or windows-1252."
        raise InvalidInput(f"'{name}' is not a known encoding", remedy) from error


def check_delimiter(text: str | None) -> None:
    if text is not None and not re.fullmatch(r'[^"\r\n\0]|\\t', text):
        raise InvalidInput(f"'{text}' cannot be a delimiter", "Give one character.")


def check_date_formats(formats: tuple[str, ...]) -> None:
    for text in formats:
        used = set(re.findall(r"%-?(.?)", text, re.DOTALL))
        if "z" in used and not re.fullmatch(r"(?:(?!%z).)*(:%[MS]|%[fgpT]) ?%z", text):
            remedy = "Put %z last, after a time such as %H:%M, or use strptime in `attributes`."
            raise InvalidInput(f"The offset in the format '{text}' cannot be kept", remedy)
        if not used <= set(_DIRECTIVES) or used.isdisjoint("yYGcx") or "\0" in text:
            remedy = "Write it with a year, as in %d/%m/%Y or %Y-%m-%d %H:%M:%S."
            raise InvalidInput(f"'{text}' is not a date format", remedy)


def check_timezone(name: str | None) -> None:
    if name is None or re.fullmatch(ZONE + "|UTC", name) or name in available_timezones():
        return
    otherwise = "Name one such as UTC, +02:00 or Europe/Madrid."
    raise InvalidInput(
        f"'{name}' is not a time zone", did_you_mean(name, available_timezones(), otherwise)
    )


def check_rules_apply(
    name: str, rules: ColumnRules, read: Collection[str], renamed: Collection[str]
) -> None:
    """Rules under a misspelt name, or an attribute's, would silently do nothing."""
    if name in read or rules.model_fields_set <= {"optional"}:
        return
    cause = f"No attribute reads the column '{name}', so its rules do nothing"
    if name in renamed:
        raise InvalidInput(cause, "Give them under the source's column, not the attribute.")
    by_folded = {each.casefold(): each for each in read}
    for near in get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.8):
        raise InvalidInput(cause, f"Did you mean '{by_folded[near]}'?")
