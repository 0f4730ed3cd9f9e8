"""A way in which a source differs from what its wrappers expect, and how to mend it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal[
    "column-added",
    "column-removed",
    "column-renamed",
    "type-changed",
    "bad-values",
    "key-missing",
    "key-repeated",
    "file-unmatched",
    "values-shifted",
    "source-unreachable",
    "source-late",
]


@dataclass(frozen=True, slots=True)
class Fix:
    """Changes that came together share one."""

    summary: str
    files: Mapping[str, str]  # the whole new text of each, by its path in the project
    sure: bool = False  # and lossless, so that it may apply by itself


@dataclass(frozen=True, slots=True)
class Change:
    identity: str  # the same however often the source is checked, and however many files have it
    kind: Kind
    source: str
    wrapper: str
    breaking: bool
    message: str  # the cause and the remedy
    column: str | None = None
    renamed_to: str | None = None
    # Those concerned, by wrapper. None stands for all of a wrapper's.
    attributes: Mapping[str, frozenset[str] | None] = field(default_factory=dict)
    columns_before: tuple[str, ...] = ()
    columns_after: tuple[str, ...] = ()
    fix: Fix | None = None
