"""SPARQL -> algebra -> LAV rewriting -> pin and prepare -> optimizer -> SQL -> engine -> bytes."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import IO, Any, TypeVar

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans
from bolster.engines import duck
from bolster.errors import BolsterError, EngineError, SourceError
from bolster.model.facts import Facts, Table
from bolster.model.release import ONTOLOGY, Release
from bolster.optimizer import optimize
from bolster.results.answer import Answer, Question
from bolster.results.formats import Format
from bolster.rewriting import count_conjunctive_queries, minimal_covers
from bolster.runtime import output
from bolster.runtime.hooks import Hooks, Observation
from bolster.runtime.live import Live, is_live
from bolster.runtime.needs import Needs, folders_of, left_out, needs_of, tables_of
from bolster.runtime.planner import Compiled, Planned, Planner
from bolster.sources.databases import Snapshot, unreadable
from bolster.sources.files import unexpand
from bolster.sources.prepare import Pin, Sources
from bolster.sources.prepared import Prepared
from bolster.sources.prove import Proofs
from bolster.sql.compiler import compile_plan
from bolster.sql.relation import Relation

T = TypeVar("T")
Run = Callable[[Compiled, duck.Session], T]
Pins = dict[str, Pin]
_ATTEMPTS = 5
_MOST_COVERS = 20


class Runtime:
    """Answers queries on one release."""

    def __init__(
        self, release: Release, sources: Sources, proofs: Proofs, engine: duck.Engine, hooks: Hooks
    ) -> None:
        self.release = release
        self._planner, self._hooks = Planner(release), hooks
        self._sources, self._proofs, self._engine = sources, proofs, engine

    def answer(self, question: Question, choose: Callable[[n.Form], Format]) -> Answer:
        start = time.perf_counter()
        planned = self._planner.plan(question)
        format = choose(planned.query.form)

        def tell(compiled: Compiled | None, error: BolsterError | None = None) -> None:
            seconds = time.perf_counter() - start
            for listener in self._hooks.listeners:
                listener(Observation(self.release, question, planned, compiled, seconds, error))

        def run(compiled: Compiled, session: duck.Session) -> tuple[IO[bytes], Compiled]:
            self._sources.progress("Running the query", 0, 1)
            prefixes = self.release.ontology.prefixes
            return output.write(
                planned.query, compiled.relation, format, prefixes, session, self._engine.spool
            ), compiled

        try:
            (body, compiled), notes = self._run(planned, question, run)
        except BolsterError as error:
            tell(None, error)
            raise
        tell(compiled)
        body.seek(0)
        return Answer(body, format, self.release.number, notes)

    def run_all(
        self,
        plans: Sequence[n.Plan],
        partial: bool,
        run: Callable[[Iterator[Relation], duck.Session], T],
    ) -> tuple[T, tuple[str, ...]]:
        """Several plans on one version of each source. Each is compiled when `run` comes to it."""
        needs = needs_of(n.Union(tuple(plans)))

        def attempt(pins: Pins, snapshot: Snapshot) -> tuple[T, tuple[str, ...]]:
            prepared = {name: self._prepare(name, pins, snapshot) for name in needs}
            notes = left_out(self.release, needs, prepared, partial)
            tables = tables_of(prepared)
            facts = Facts(tables, lambda _: False)
            with self._engine.session(folders_of(prepared)) as session:
                return run(
                    (compile_plan(optimize(p, facts), tables) for p in plans), session
                ), notes

        return self._on_stable_files(needs, attempt)

    def _prepare(self, name: str, pins: Pins, snapshot: Snapshot) -> Prepared:
        """All of a wrapper's rows."""
        wrapper = self.release.wrappers.get(name)
        if wrapper is None or wrapper.format != "database":
            return self._sources.prepare(self.release, name, pins)
        if is_live(self.release, name):
            return snapshot.whole(wrapper)
        return self._sources.databases.copy(wrapper, snapshot)

    def _run(self, planned: Planned, question: Question, run: Run[T]) -> tuple[T, tuple[str, ...]]:
        def attempt(pins: Pins, snapshot: Snapshot) -> tuple[T, tuple[str, ...]]:
            prepared, origins = {}, {}
            for name in planned.needs:
                if not (question.optimize and is_live(self.release, name)):
                    prepared[name] = self._prepare(name, pins, snapshot)
                    continue
                try:
                    origins[name] = snapshot.origin(self.release.wrappers[name])
                except SourceError as error:
                    prepared[name] = unreadable(error)
            needs = {name: planned.needs[name] for name in prepared}
            notes = left_out(self.release, needs, prepared, question.partial)
            tables = tables_of(prepared)
            folders = folders_of(prepared).union(snapshot.folders if origins else ())
            with self._engine.session(folders) as session:
                if origins:
                    live = Live(self.release, origins, tables, snapshot, session, question.partial)
                    with self._proofs.prover(tables, session) as proven:
                        compiled = live.compile(planned.plan, planned.query.form, proven)
                    notes = tuple(dict.fromkeys((*notes, *live.notes)))
                else:
                    compiled = self._compile(planned, question, tables, session)
                sent = snapshot.statements
                return run(replace(compiled, statements=sent) if sent else compiled, session), notes

        return self._on_stable_files(planned.needs, attempt)

    def _compile(
        self, planned: Planned, question: Question, tables: dict[str, Table], session: duck.Session
    ) -> Compiled:
        versions = {name: table.version for name, table in tables.items()}
        compiled = planned.compiled
        if compiled is None or compiled.versions != versions:
            with self._proofs.prover(tables, session) as holds:
                facts = Facts(tables, holds)
                plan = optimize(planned.plan, facts) if question.optimize else planned.plan
            compiled = planned.compiled = Compiled(versions, plan, compile_plan(plan, tables))
        return compiled

    def _on_stable_files(self, needs: Needs, attempt: Callable[[Pins, Snapshot], T]) -> T:
        """Runs again if a file changed meanwhile, so that the result is of one version of each."""
        restaged = False
        for _ in range(_ATTEMPTS):
            pins = self._pin(needs)
            try:
                with self._sources.databases.snapshot() as snapshot:
                    result = attempt(pins, snapshot)
            except BolsterError as error:
                if self._pin(needs, pins) != pins:
                    continue
                if restaged or not isinstance(error, EngineError) or ".parquet" not in error.cause:
                    raise
                restaged = True  # the cache was cleared or damaged
                for name in needs:
                    self._sources.discard(name)
            else:
                if self._pin(needs, pins) == pins:
                    return result
        raise SourceError(
            f"The files of {', '.join(needs)} kept changing while the query ran",
            "Write each file under another name, and rename it when it is complete.",
        )

    def _pin(self, needs: Needs, earlier: Pins | None = None) -> Pins:
        sources = {self.release.wrappers[name].source for name in needs if name != ONTOLOGY}
        return {
            s: self._sources.pin(self.release.sources[s], (earlier or {}).get(s)) for s in sources
        }

    def explain(self, question: Question) -> dict[str, Any]:
        planned = self._planner.plan(question)
        compiled, notes = self._run(planned, question, lambda compiled, _: compiled)
        paths = (wrapper.declaration.read.location for wrapper in self.release.wrappers.values())
        return {
            "release": self.release.number,
            "wrappers": sorted({scan.wrapper for scan in scans(compiled.plan)}),
            "conjunctive_queries": count_conjunctive_queries(compiled.plan),
            "covers": minimal_covers(compiled.plan, _MOST_COVERS),
            "scans": sum(1 for _ in scans(compiled.plan)),
            "sql": unexpand(output.select_terms(planned.query, compiled.relation)[0], paths),
            "statements": list(compiled.statements),
            "engine": duck.NAME,
            "materializations": [],
            "left_out": list(notes),
        }
