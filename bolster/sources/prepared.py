"""A wrapper's data, ready for a query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bolster.model.facts import Table
from bolster.sources.files import Stamp, current_stamp
from bolster.sources.problems import Problem

Progress = Callable[[str, int, int], None]  # what is being done, steps done, and steps in all


@dataclass(frozen=True)
class Growth:
    """Where each of a wrapper's files gives its rows alone, for as long as `reading` stays."""

    reading: str  # stands for the types and forms that all files settle together
    files: tuple[str, ...]  # a key for the version of each, in the order of their rows
    rows_from: Callable[[Sequence[str]], Table | None]  # None if they have none, or one fails


@dataclass(frozen=True)
class Prepared:
    table: Table | None  # None if there are no rows
    problems: tuple[Problem, ...] = ()
    folders: frozenset[Path] = field(default_factory=frozenset)
    staged: Mapping[str, Stamp | None] = field(default_factory=dict)  # the files that `table` reads
    keys: frozenset[str] = frozenset()  # of its entries in the cache
    growth: Growth | None = None

    def is_reusable(self) -> bool:
        may_pass = any(each.category in ("unreadable", "suspect") for each in self.problems)
        return not may_pass and all(
            current_stamp(path) == stamp for path, stamp in self.staged.items()
        )
