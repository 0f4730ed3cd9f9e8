"""What a repair does to a wrapper, and the texts that it comes to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

import sqlglot
from sqlglot import exp

from bolster.catalog.spelling import column_name
from bolster.evolution.features import Proposal, with_features, with_range
from bolster.evolution.yaml_edits import with_keys_renamed, with_value
from bolster.model.datatypes import primitive
from bolster.model.fields import name_of, segments
from bolster.model.names import unused
from bolster.model.release import Release
from bolster.model.wrapper import Formula, Wrapper
from bolster.vocabulary import DECIMAL, INTEGER, STRING

Path = tuple[str, ...]
VALUE = "\0"  # stands for the column in a conversion


@dataclass
class Plan:
    """Columns go by the names that the wrapper has for them now."""

    wrapper: Wrapper
    files: tuple[str, ...]  # that have the change
    others: tuple[str, ...]  # that the wrapper reads too, and must go on reading as it does
    renamed: dict[str, Path] = field(default_factory=dict)
    merged: dict[str, Path] = field(default_factory=dict)  # a second column for the same values
    converted: dict[str, str] = field(default_factory=dict)  # an expression over VALUE
    rules: dict[str, dict[str, Any]] = field(default_factory=dict)
    added: list[Proposal] = field(default_factory=list)
    ranges: dict[str, str] = field(default_factory=dict)  # by feature
    steps: list[str] = field(default_factory=list)  # in words
    sure: bool = True
    suits_old: bool = True  # the repaired wrapper reads the other files as before
    by_name: bool = False  # the columns do not tell the two versions' files apart

    def rule(self, column: str, **rules: Any) -> None:
        self.rules[column] = {**self.rules.get(column, {}), **rules}

    @property
    def is_beside(self) -> bool:
        return bool(self.others) and (self.by_name or not self.suits_old)

    def summary(self, release: Release) -> str:
        *first, last = self.steps
        steps = f"{', '.join(first)} and {last}" if first else last
        if self.is_beside:
            return (
                f"Add {_next_name(self.wrapper, release)} beside {self.wrapper.name}, to {steps}."
            )
        return f"Edit {self.wrapper.name} to {steps}."

    def texts(self, release: Release) -> dict[str, str]:
        wrapper = self.wrapper
        text = _with_columns(self)
        optional = bool(self.others) and not self.is_beside
        text, files = with_features(text, wrapper, self.added, optional, release)
        for feature, datatype in self.ranges.items():
            files |= with_range({**release.documents, **files}, feature, datatype, release.ontology)
        if not self.is_beside:
            return files | ({wrapper.file: text} if text != wrapper.text else {})
        if wrapper.declaration.source is None:
            text = with_value(text, ("source",), wrapper.source)
        if wrapper.declaration.read.only:
            text = with_value(text, ("read", "only"), list(self.files))
        if self.by_name or wrapper.declaration.read.only:
            files[wrapper.file] = with_value(wrapper.text, ("read", "only"), sorted(self.others))
        return files | {
            str(PurePosixPath(wrapper.file).with_stem(_next_name(wrapper, release))): text
        }


def _next_name(wrapper: Wrapper, release: Release) -> str:
    stem = re.sub(r"_v\d+$", "", wrapper.name)[:110] + "_v"
    return unused(stem, [stem, *release.wrappers])


def rescale(plan: Plan, column: str, factor: float, has_fractions: bool) -> None:
    """Exact numbers stay exact: `/` would give a double."""
    ranges = _ranges(plan.wrapper, column)
    whole = round(max(factor, 1 / factor))
    if factor < 1:
        plan.converted[column] = f"{VALUE} * {whole}"
    elif str(whole).rstrip("0") == "1":
        plan.converted[column] = f"{VALUE} * {Decimal(1) / whole:f}"
    else:
        plan.converted[column] = f"{VALUE} / {whole}"
    if INTEGER in ranges:
        plan.converted[column] = f"round({plan.converted[column]})"
    if has_fractions or ranges - {INTEGER, None}:
        plan.rule(column, type="decimal" if ranges <= {INTEGER, DECIMAL, None} else "double")
    verb, rounded = "multiply" if factor < 1 else "divide", ", rounded" * (INTEGER in ranges)
    plan.steps.append(f"{verb} '{column}' by {whole:,}{rounded}")
    plan.sure = plan.suits_old = False


def _ranges(wrapper: Wrapper, column: str) -> set[str | None]:
    plain = (each for each, formula in wrapper.attributes.items() if formula.column == column)
    return {each.datatype and primitive(each.datatype) for each in plain}


def _with_columns(plan: Plan) -> str:
    wrapper, text = plan.wrapper, plan.wrapper.text
    declaration = wrapper.declaration
    values = {column: column_name(path) for column, path in plan.renamed.items()}
    for column, path in plan.merged.items():
        values[column] = f"coalesce({column_name(path)}, {_spelled(column, wrapper)})"
    for column, conversion in plan.converted.items():
        values[column] = conversion.replace(VALUE, values.get(column) or _spelled(column, wrapper))
    written: list[tuple[tuple[str, ...], str, Formula]] = [
        *((("attributes", n), declaration.attributes[n], f) for n, f in wrapper.formulas.items()),
        *((("unnest", n), declaration.unnest[n], f) for n, f in wrapper.unnest.items()),
        *([(("where",), str(declaration.where), wrapper.where)] if wrapper.where else []),
    ]
    for keys, expression, formula in written:
        # Outside its own entry, an entry's name means the elements and not the source's list.
        within = keys[1] if keys[0] == "unnest" else None
        own = {c: v for c, v in values.items() if wrapper.entry_of(c, within) != c}
        if own.keys() & set(formula.columns):
            text = with_value(text, keys, _substituted(expression, formula, own, plan.converted))
    for name in dict.fromkeys(each.name for each in wrapper.attributes):
        if name in values and name not in wrapper.formulas and wrapper.entry_of(name) != name:
            text = with_value(text, ("attributes", name), values[name])
    names = {column: name_of(path) for column, path in plan.renamed.items()}
    for entry, join in declaration.joins.items():
        if names.keys() & join.using.keys():
            using = {names.get(own, own): other for own, other in join.using.items()}
            text = with_value(text, ("joins", entry, "using"), using)
    text = with_keys_renamed(text, ("columns",), names)
    for column, rules in _rules(plan).items():
        for key, value in rules.items():
            text = with_value(text, ("columns", names.get(column, column), key), value)
    return text


def _rules(plan: Plan) -> dict[str, dict[str, Any]]:
    wrapper, rules = plan.wrapper, {column: dict(each) for column, each in plan.rules.items()}
    for column in plan.renamed:
        if plan.is_beside and wrapper.is_optional(column):  # it tells the versions apart
            rules.setdefault(column, {})["optional"] = False
    for column, path in plan.merged.items():
        own = rules.setdefault(column, {})
        own["optional"] = True
        declared = wrapper.declaration.columns.get(column)
        if STRING in _ranges(wrapper, column) and not (declared and declared.type):
            own["type"] = "string"  # an expression would otherwise take 1.50 for a number
        kept = (
            declared.model_dump(mode="json", exclude_unset=True, exclude={"default"})
            if declared
            else {}
        )
        rules[name_of(path)] = kept | own
    return rules


def _spelled(column: str, wrapper: Wrapper) -> str:
    is_nested = wrapper.format in ("json", "jsonl", "xml", "parquet") or wrapper.entry_of(column)
    return column_name(segments(column) if is_nested else (column,))


def _substituted(
    expression: str, formula: Formula, values: Mapping[str, str], computed: Mapping[str, str]
) -> str:
    if formula.column:
        return values[formula.column]
    mentions = sqlglot.parse_one(expression, read="duckdb").find_all(exp.Column)
    for parts in sorted((each.parts for each in mentions), key=lambda p: -p[0].meta["start"]):
        if (name := name_of([part.name for part in parts])) in values:
            value = f"({values[name]})" if name in computed else values[name]
            start, end = parts[0].meta["start"], parts[-1].meta["end"] + 1
            expression = expression[:start] + value + expression[end:]
    return expression
