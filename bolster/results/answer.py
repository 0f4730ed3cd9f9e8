"""A question, and its complete answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO

from bolster.algebra.nodes import Dataset
from bolster.results.formats import Format

# The headers that carry the rest of an answer over HTTP. The last two hold JSON.
RELEASE_HEADER = "Bolster-Release"
PARTIAL_HEADER = "Bolster-Partial"
WARNING_HEADER = "Bolster-Warning"


@dataclass(frozen=True)
class Question:
    text: str
    arguments: Mapping[str, str] = field(default_factory=dict)  # for the text's parameters
    dataset: Dataset | None = None  # replaces the query's own FROM and FROM NAMED
    partial: bool = False
    optimize: bool = True
    kept: bool = True  # whether materializations may answer it


@dataclass(frozen=True)
class Answer:
    body: IO[bytes]  # at its start; whoever takes the answer closes it
    format: Format
    release: int
    left_out: tuple[str, ...] = ()  # what `skip` or `partial` passed over
    warning: str | None = None  # an edit that could not be applied
