"""Writing users' text into drafts, so that it stays text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sqlglot.dialects.duckdb import DuckDB

from bolster.model.ontology import shorten
from bolster.sql import text as sql


def visible(text: str) -> str:
    """On one line, with nothing that a terminal or a parser acts on."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def flow(value: Any) -> str:
    """YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    value = str(value)
    if re.fullmatch(r"(\.\./|[A-Za-z_/])[\w./*-]*( \w+)*", value) and value.lower() != "null":
        return str(value)
    if value.isprintable() and ('"' in value or "\\" in value) and "'" not in value:
        return f"'{value}'"
    return '"' + visible(re.sub(r'["\\]', r"\\\g<0>", value)) + '"'


def block(value: Any) -> str:
    """As `flow`, for a value that stands in no brackets, where fewer texts need quotes."""
    is_bare = isinstance(value, str) and re.fullmatch(r"[A-Za-z_./][ -~]*[\w)]", value, re.ASCII)
    return value if is_bare and not re.search(": | #|^null$", value) else flow(value)


def column_name(path: tuple[str, ...]) -> str:
    """A column, or a field within one, as an expression names it."""

    def is_bare(name: str) -> bool:
        is_word = re.fullmatch(
            r"(?!(?i:current_|local|session_|user$))[A-Za-z_]\w*", name, re.ASCII
        )
        return bool(is_word) and name.upper() not in DuckDB.Tokenizer.KEYWORDS

    return ".".join(each if is_bare(each) else sql.identifier(each) for each in path)


def prefixed(iri: str, prefixes: Mapping[str, str]) -> str:
    """As both Turtle and SPARQL take it."""
    text = shorten(iri, prefixes)
    return text if re.fullmatch(r"[\w-]*:\w[\w-]*", text) else f"<{iri}>"
