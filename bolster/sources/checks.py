"""Tests on a file's rows, and the problem that the first failing row stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bolster.model.facts import ROW_COLUMN
from bolster.model.views import Attribute
from bolster.model.wrapper import KeyedValues
from bolster.sources.columns import Layers
from bolster.sources.parse import Parsed
from bolster.sources.problems import MOST_NAMED, Category, Problem, counted, quoted
from bolster.sql import text as sql

_EXAMPLES = 40


@dataclass(frozen=True, slots=True)
class Check:
    """Rows where `failed` is true have a problem. Its cause is `before`, `shown` and `after`."""

    category: Category
    failed: str
    before: str
    shown: str
    after: str
    remedy: str
    column: str | None = None

    def problem(
        self,
        file: str,
        layers: Layers,
        where: str | None,
        count: int,
        lacking: tuple[str, ...] | None,
    ) -> Problem:
        shown = sql.cast(self.shown, "VARCHAR")
        first = [f"min({ROW_COLUMN})", f"arg_min({shown}, {ROW_COLUMN})"]
        usual = f"approx_top_k(left({shown}, 80), {_EXAMPLES})"
        named = f"min({ROW_COLUMN}, {MOST_NAMED})" if layers.is_numbered else "NULL"
        row, value, examples, offsets = layers.measure(
            [*first, usual, named], sql.and_(self.failed, where or sql.TRUE)
        )
        cause = f"{self.before}{quoted(value)}{self.after}"
        if not layers.is_numbered:  # a stream's are named once all are counted
            cause = f"{file}, row {layers.rank(row) + 1}: {cause}{counted(count, 'row')}"
        return Problem(
            self.category,
            cause,
            self.remedy,
            lacking,
            column=self.column,
            examples=tuple(examples or ()),
            file=file,
            count=count,
            first=row if layers.is_numbered else None,
            offsets=tuple(offsets or ()),
        )


@dataclass(frozen=True, slots=True)
class Value:
    """An expression that is null wherever one of its checks fails."""

    sql: str
    type: str
    checks: tuple[Check, ...] = ()
    parsed: Parsed | None = None


def lost_values(
    node: KeyedValues, values: Mapping[Attribute, Value]
) -> Iterator[tuple[Attribute, Check]]:
    """For each value of the node, the check that it has a key to belong to."""
    if not values.keys() >= set(node.keys):
        return
    keys = [values[key] for key in node.keys]
    # A key that is bad is reported as such.
    bad = sql.or_(*(check.failed for key in keys for check in key.checks))
    missing = sql.and_(sql.or_(*(sql.is_null(key.sql) for key in keys)), sql.not_(bad))
    names = ", ".join(dict.fromkeys(key.name for key in node.keys))
    remedy = "Fill in the key, give it a default, or set on_missing_key: skip."
    for attribute in (each for each in node.values if each in values):
        value = values[attribute].sql
        failed = sql.and_(missing, sql.not_null(value))
        before = f"the key of {node.node} ({names}) is empty, so its {attribute.name} "
        yield (
            attribute,
            Check("missing_key", failed, before, value, " would be lost", remedy, names),
        )
