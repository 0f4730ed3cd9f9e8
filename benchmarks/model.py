"""What a workload gives the harness, and what a system is to it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random


class Unavailable(Exception):
    """A system or a data set cannot be had here. The run says so, and goes on."""


class Failed(Exception):
    """A system gave an error for one query."""


class TimedOut(Failed):
    pass


@dataclass(frozen=True)
class Case:
    """One question, with its constants filled in."""

    sparql: str
    sql: str | None = None


Query = Callable[[Random], Case]


def fixed(sparql: str, sql: str | None = None) -> Query:
    return lambda _: Case(sparql, sql)


def renamed(case: Case, random: Random) -> Case:
    """With other names for its variables, so that no cache of plans knows it."""
    suffix = f"_{random.randrange(10**9)}"
    return Case(re.sub(r"(?<![\w/])\?\w+", lambda name: name[0] + suffix, case.sparql), case.sql)


@dataclass(frozen=True)
class Table:
    """A table of the database that Ontop reads."""

    name: str
    rows: str  # a DuckDB query
    key: tuple[str, ...]
    references: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by the parent table
    indexed: tuple[str, ...] = ()  # besides the keys


@dataclass(frozen=True)
class Data:
    name: str  # names what is cached from it
    project: Path  # for Bolster
    views: str = ""  # declares what the hand-written SQL reads
    tables: tuple[Table, ...] = ()
    mapping: Callable[[], str] | None = None  # gives R2RML over the tables


@dataclass(frozen=True)
class Answer:
    names: tuple[str, ...]
    rows: list[tuple]


class System:
    is_peer = False  # a peer that is slow on a query is asked less often

    def __init__(self, name: str, version: str = "") -> None:
        self.name, self.version = name, version
        self.figures: dict[str, float] = {}

    def ask(self, case: Case, timeout: float):
        """The whole reply. This is what is timed."""
        raise NotImplementedError

    def counted(self, reply, seconds: float) -> float:
        """The part of a request's time that the experiment is about."""
        return seconds

    def rows(self, reply) -> Answer | None:
        """None where the work has no rows to compare, and only has to succeed."""
        return None

    def warm_up(self, queries: dict[str, Query]) -> None:
        """Whatever it needs beyond the untimed runs of each query."""

    def settle(self) -> None:
        """Returns once it does nothing in the background, which would slow the others too."""

    def recover(self) -> None:
        """After a time-out or an error: returns once it is up, and that query has stopped."""
