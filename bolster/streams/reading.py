"""From an event type to SQL, and from a stream's tables to that type's events."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bolster.algebra import nodes as n
from bolster.catalog.event_plans import EVENT, EVENT_OFFSET, EVENT_TIME, event_plans
from bolster.errors import EngineError
from bolster.model.facts import ROW_COLUMN, Claim, Column, Facts, Table, wrappers_of
from bolster.model.kinds import Native, exact
from bolster.model.rules import EventType, Feed
from bolster.model.terms import Var
from bolster.optimizer import optimize
from bolster.runtime import Runtime
from bolster.runtime.inputs import Inputs
from bolster.runtime.needs import Needs, folders_of, needs_of, tables_of
from bolster.sources.streams.streams import Batch, Streams
from bolster.sql import text as sql
from bolster.sql.compiler import compile_plan
from bolster.sql.terms import Term
from bolster.streams.jobs import OFFSET, STREAM, TIME, stream_number
from bolster.streams.matching import columns_of
from bolster.vocabulary import INTEGER

_MOST_STATEMENTS = 4096
_SMALL = 5000  # events, for the light engine
_ROW = Column((ROW_COLUMN,), exact(INTEGER, 18), nullable=False)


def plain_column(term: Term) -> str:
    """The engine's own value where the term has only one kind of them, and else its text."""
    kinds = list(term.parts)
    is_native = len(kinds) == 1 and isinstance(kinds[0], Native)
    return next(term.columns()) if is_native else sql.cast(term.text(), "VARCHAR")


@dataclass(frozen=True, slots=True)
class _Statement:
    sql: str  # it reads each wrapper of the stream under its `_alias`
    names: list[str]


def _alias(wrapper: str) -> str:
    return sql.identifier(f"events:{wrapper}:{zlib.crc32(wrapper.encode())}")


class Events:
    """Reads with one release, and keeps its plans and SQL from batch to batch."""

    def __init__(self, runtime: Runtime, streams: Streams) -> None:
        self.release, self.streams = runtime.release, streams
        self._reader, self._compiler = runtime.reader, runtime.compiler
        self._plans = event_plans(self.release)
        self._needs: dict[tuple[str, str], Needs] = {}
        self._statements: dict[object, _Statement | None] = {}

    def streams_of(self, feed: Feed) -> list[str]:
        return self._plans.streams_of(feed)

    def batch_needs(self, type: EventType, stream: str) -> Needs:
        """Of the batch data that the type joins."""
        if (key := (type.pattern, stream)) not in self._needs:
            needs = needs_of(self._plans.of(type).get(stream, n.EMPTY))
            self._needs[key] = {w: a for w, a in needs.items() if w not in self._plans.streams}
        return self._needs[key]

    def _select(self, statement: str, batch: Batch, joined: Inputs | None = None) -> Any:
        tables = tables_of(batch.prepared)
        heads = (f"{_alias(w)} AS NOT MATERIALIZED (FROM {t.sql})" for w, t in tables.items())
        whole = f"WITH {', '.join(heads)}\n{statement}"
        folders = folders_of(batch.prepared).union(joined.folders if joined else ())

        def run(light: bool) -> Any:
            with self._compiler.engine.session(folders, light) as session:
                batch.register(session)
                return session.table(whole)

        if batch.stop - batch.start <= _SMALL and not joined:
            with suppress(EngineError):  # it has little time and memory
                return run(light=True)
        return run(light=False)

    def times(self, batch: Batch) -> Any:
        """The offset and the time of every row, also of those of no type. None if there is none."""
        selects = [
            f"SELECT CAST({ROW_COLUMN} AS BIGINT), "
            f"epoch_us({table.columns[self.release.wrappers[name].time].names[0]}) "
            f"FROM {_alias(name)}"
            for name, table in tables_of(batch.prepared).items()
        ]
        return self._select(" UNION ALL ".join(selects), batch) if selects else None

    def solutions(self, type: EventType, stream: str, batch: Batch) -> Any:
        """None if there can be none."""
        tables = tables_of(batch.prepared)
        if not tables or stream not in self._plans.of(type):
            return None

        def on(inputs: Inputs | None) -> Any:
            if inputs:
                inputs.left_out(partial=False)
            statement = self._statement(type, stream, tables, inputs)
            if statement is None:
                return None
            return self._select(statement.sql, batch, inputs).rename_columns(statement.names)

        needs = self.batch_needs(type, stream)
        return self._reader.with_inputs(needs, on) if needs else on(None)

    def _statement(
        self, type: EventType, stream: str, own: Mapping[str, Table], inputs: Inputs | None
    ) -> _Statement | None:
        shapes = tuple((name, *table.columns.items()) for name, table in own.items())
        joined = tuple((t.version, t.sql) for t in inputs.tables.values()) if inputs else ()
        key = (type, stream, shapes, joined, self._reader.restagings)
        if (known := self._statements.get(key, False)) is not False:
            return known  # type: ignore[return-value]
        tables = {
            name: replace(table, sql=_alias(name), columns={**table.columns, EVENT_OFFSET: _ROW})
            for name, table in own.items()
        }
        tables |= inputs.tables if inputs else {}
        plan = self._optimized(self._plans.of(type)[stream], tables, inputs)
        if len(self._statements) >= _MOST_STATEMENTS:
            self._statements.clear()
        made = self._statements[key] = _compiled(plan, type, stream, tables)
        return made

    def _optimized(self, plan: n.Plan, tables: dict[str, Table], inputs: Inputs | None) -> n.Plan:
        """Nothing is proved of events, for the statement must hold for the next ones too."""
        if inputs is None:
            return optimize(plan, Facts(tables, lambda _: False))
        with self._compiler.facts(inputs) as (facts, _):

            def holds(claim: Claim) -> bool:
                return facts.tables.keys() >= set(wrappers_of(claim)) and facts.holds(claim)

            return optimize(plan, Facts(tables, holds))


def _compiled(
    plan: n.Plan, type: EventType, stream: str, tables: Mapping[str, Table]
) -> _Statement | None:
    relation = compile_plan(plan, tables)
    if not relation.term(EVENT).parts:
        return None
    *_, offset = relation.term(EVENT).columns()
    columns = [
        (TIME, f"epoch_us({next(relation.term(EVENT_TIME).columns())})"),
        (STREAM, sql.cast(str(stream_number(stream)), "BIGINT")),
        (OFFSET, sql.cast(offset, "BIGINT")),
    ]
    for name in type.variables:
        term = relation.term(Var(name))
        columns += columns_of(name, term) if type.as_terms else [(name, plain_column(term))]
    select = relation.select(f"{value} AS r{i}" for i, (_, value) in enumerate(columns))
    return _Statement(select, [name for name, _ in columns])
