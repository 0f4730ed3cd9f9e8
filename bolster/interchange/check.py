"""Trying drafts on their data, and drafting the `columns` entries that it needs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from bolster.catalog.declare import declare
from bolster.catalog.store import check_storable
from bolster.engines.duck import Engine
from bolster.errors import InvalidInput
from bolster.interchange.drafts import Draft
from bolster.interchange.mapping import Holds
from bolster.model.facts import Table
from bolster.model.kinds import tag_of
from bolster.model.release import Release
from bolster.model.wrapper import Wrapper
from bolster.sources.prepare import Sources
from bolster.sources.prepared import Prepared
from bolster.sources.problems import Problem
from bolster.sql import text as sql
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, DOUBLE, RDFS, STRING

_NO_VALUE = ("NA", "N/A", "n/a", "NULL", "null", "None", "\\N", "-", "?")
_DAYS = "%Y-%m-%d %Y%m%d %d/%m/%Y %m/%d/%Y %d.%m.%Y %d-%m-%Y %m-%d-%Y %Y.%m.%d %d-%b-%Y".split()
_FORMATS = {
    DATE: _DAYS,
    DATE_TIME: [day + clock for day in _DAYS for clock in (" %H:%M", " %H:%M:%S", "%H%M%S")],
}
_BOOLEANS = ({"1": "true", "2": "false"}, {"on": "true", "off": "false"})


@dataclass
class Checked:
    notes: list[str]
    problems: list[str]  # what is wrong in the data, and fails the queries that need it
    seen: list[tuple[str, str, Holds]]  # a wrapper, its column, and what that holds

    def add(self, wrapper: Wrapper, problems: list[Problem], table: Table | None) -> None:
        for each in problems:
            if each.category in ("unfit", "unreadable"):
                raise InvalidInput(each.error(wrapper).cause, each.remedy)
            if name := re.search("column '(.+?)' has .*not a single value", each.cause):
                self.seen.append((wrapper.name, name[1], "lists"))
            self.problems.append(str(each.error(wrapper)))
        for attribute, formula in wrapper.attributes.items():
            cells = table.columns.get(attribute) if table and attribute.datatype is None else None
            if formula.column and cells and tag_of(cells.kind) in (DECIMAL, DOUBLE):
                self.seen.append((wrapper.name, formula.column, "fractions"))


class Checker:
    def __init__(self, sources: Sources, engine: Engine, documents: Mapping[str, str]) -> None:
        """`documents` are the project's declaring files, and the new ontology."""
        self._sources, self._engine, self._documents = sources, engine, documents
        self._release: Release | None = None

    def declared(self, drafts: list[Draft], known: Release | None = None) -> Release:
        documents = {**self._documents, **{draft.path: draft.text() for draft in drafts}}
        self._release = declare(0, documents, self._release or known)
        for draft in drafts:
            check_storable(self._release.wrappers[draft.name], self._release.ontology)
        return self._release

    def _tried(self, wrapper: Wrapper) -> Prepared:
        return self._sources.try_out(wrapper, self._sources.pin([wrapper]))

    def check(self, drafts: list[Draft], known: Release | None) -> Checked:
        """Changes the drafts until nothing more can be drafted."""
        done, pending = Checked([], [], []), drafts
        with self._sources.databases.snapshot(guarded=False) as snapshot:
            while pending:
                release, tried, pending = self.declared(drafts, known), pending, []
                for number, draft in enumerate(tried):
                    self._sources.progress("Checking the wrappers", number, len(tried))
                    wrapper = release.wrappers[draft.name]
                    live = wrapper.is_database
                    prepared = snapshot.try_out(wrapper) if live else self._tried(wrapper)
                    found = [each for each in prepared.problems if not each.skipped_by(wrapper)]
                    notes = [
                        n for each in found if not live for n in self._mend(draft, wrapper, each)
                    ]
                    draft.comments += (f"Drafted: {note}" for note in notes)
                    done.notes += (f"Drafted in {draft.name}: {note}" for note in notes)
                    if notes:
                        pending.append(draft)
                    else:
                        done.add(wrapper, found, prepared.table)
        return done

    def _mend(self, draft: Draft, wrapper: Wrapper, problem: Problem) -> Iterator[str]:
        if problem.category == "unfit" and (
            found := re.search("has no column '(.+)'$", problem.cause)
        ):
            name, rules = found[1], draft.section("columns")
            if name not in draft.needed and name not in rules:
                rules[name] = {"optional": True}
                near = re.match(r"Did you mean .*?\?", problem.remedy)
                yield f"{name} is optional, since {problem.cause}.{f' {near[0]}' if near else ''}"
        elif problem.category == "bad_value" and len(problem.attributes or ()) == 1:
            readers = [
                a for a, f in wrapper.attributes.items() if a.name in (problem.attributes or ())
            ]
            column = wrapper.attributes[readers[0]].column
            mentions = sum(column in each.columns for each in wrapper.attributes.values())
            # A rule holds wherever its column is used, and must not change a name or a text.
            if column and mentions == 1 and column not in draft.keys.get("columns", ()):
                yield from self._draft_rules(draft, column, readers[0].datatype)

    def _draft_rules(self, draft: Draft, column: str, datatype: str | None) -> Iterator[str]:
        if datatype in (None, STRING) or datatype.startswith("@"):
            return
        rules: dict[str, object] = {}
        prepared = self._as_text(draft, column)
        if prepared.table is None:
            return
        (cells,) = prepared.table.columns.values()
        texts = f"(SELECT DISTINCT trim({cells.names[0]}) AS v FROM {prepared.table.sql})"
        is_marker = sql.one_of("v", map(sql.string, _NO_VALUE))
        formats = _FORMATS.get(datatype, [])
        fits = (f"bool_and(year(try_strptime(v, {sql.string(f)})) > 999 IS TRUE)" for f in formats)
        with self._engine.session(prepared.folders) as session:
            markers = sorted(v for (v,) in session.rows(f"FROM {texts} WHERE {is_marker}"))
            others = f"FROM {texts} WHERE NOT {is_marker}"
            some = {v for (v,) in session.rows(f"{others} LIMIT 3")}
            _, *parsed = session.row(f"SELECT {', '.join(['count(*)', *fits])} {others}")
        values: dict[str, str | None] = dict.fromkeys(markers)
        if datatype == BOOLEAN and some:
            values |= next((dict(each) for each in _BOOLEANS if some <= each.keys()), {})
        if values:
            rules["values"] = values
            meanings = ", ".join(f"{old} is {new or 'no value'}" for old, new in values.items())
            yield f"in {column}, {meanings}. Check that this is meant."
        fitting = [each for each, holds in zip(formats, parsed, strict=True) if holds]
        if len(fitting) == 1 and fitting != _DAYS[:1]:  # of two that fit, neither is chosen
            rules["formats"] = fitting[0]
            yield f"{column} has the format {fitting[0]}, the only one that fits all its values."
        if rules:
            draft.section("columns")[column] = rules

    def _as_text(self, draft: Draft, column: str) -> Prepared:
        assert self._release is not None
        hole = {"value": {"blank": f"{{{column}}}"}}
        keys = {key: value for key, value in draft.keys.items() if key in ("read", "unnest")}
        probe = replace(
            draft, keys={**keys, "nodes": hole}, triples=[("?value", f"<{RDFS}label>", '""')]
        )
        documents = {**self._release.documents, probe.path: probe.text()}
        return self._tried(declare(0, documents, self._release).wrappers[probe.name])
