"""SPARQL -> algebra -> LAV rewriting -> pin and prepare -> optimizer -> SQL -> engine -> bytes."""

from collections.abc import Callable
from typing import IO, Any, TypeVar

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans
from bolster.engines import duck
from bolster.errors import BolsterError, EngineError, SourceError
from bolster.model.facts import Facts
from bolster.model.release import ONTOLOGY, Release
from bolster.optimizer import optimize
from bolster.results.answer import Answer, Question
from bolster.results.formats import Format
from bolster.rewriting import count_conjunctive_queries, minimal_covers
from bolster.runtime import output
from bolster.runtime.needs import Needs, left_out
from bolster.runtime.planner import Compiled, Planned, Planner
from bolster.sources.files import unexpand
from bolster.sources.prepare import Pin, Sources
from bolster.sources.prove import Proofs
from bolster.sql.compiler import compile_plan

T = TypeVar("T")
Run = Callable[[Compiled, duck.Session], T]
_ATTEMPTS = 5
_MOST_COVERS = 20


class Runtime:
    """Answers queries on one release."""

    def __init__(
        self, release: Release, sources: Sources, proofs: Proofs, engine: duck.Engine
    ) -> None:
        self.release = release
        self._planner = Planner(release)
        self._sources, self._proofs, self._engine = sources, proofs, engine

    def answer(self, question: Question, choose: Callable[[n.Form], Format]) -> Answer:
        planned = self._planner.plan(question)
        format = choose(planned.query.form)

        def run(compiled: Compiled, session: duck.Session) -> IO[bytes]:
            self._sources.progress("Running the query", 0, 1)
            prefixes = self.release.ontology.prefixes
            return output.write(
                planned.query, compiled.relation, format, prefixes, session, self._engine.spool
            )

        body, notes = self._on_stable_files(planned, question, run)
        body.seek(0)
        return Answer(body, format, self.release.number, notes)

    def _run(
        self, planned: Planned, question: Question, pins: dict[str, Pin], run: Run[T]
    ) -> tuple[T, tuple[str, ...]]:
        prepared = {name: self._sources.prepare(self.release, name, pins) for name in planned.needs}
        notes = left_out(self.release, planned.needs, prepared, question.partial)
        tables = {name: each.table for name, each in prepared.items() if each.table}
        versions = {name: table.version for name, table in tables.items()}
        with self._engine.session(f for each in prepared.values() for f in each.folders) as session:
            compiled = planned.compiled
            if compiled is None or compiled.versions != versions:
                with self._proofs.prover(tables, session) as holds:
                    plan = (
                        optimize(planned.plan, Facts(tables, holds))
                        if question.optimize
                        else planned.plan
                    )
                compiled = planned.compiled = Compiled(versions, plan, compile_plan(plan, tables))
            return run(compiled, session), notes

    def _on_stable_files(
        self, planned: Planned, question: Question, run: Run[T]
    ) -> tuple[T, tuple[str, ...]]:
        """Runs again if a file changed meanwhile, so that the result is of one version of each."""
        restaged = False
        for _ in range(_ATTEMPTS):
            pins = self._pin(planned.needs)
            try:
                result = self._run(planned, question, pins, run)
            except BolsterError as error:
                if self._pin(planned.needs, pins) != pins:
                    continue
                if restaged or not isinstance(error, EngineError) or ".parquet" not in error.cause:
                    raise
                restaged = True  # the cache was cleared or damaged
                for name in planned.needs:
                    self._sources.discard(name)
            else:
                if self._pin(planned.needs, pins) == pins:
                    return result
        raise SourceError(
            f"The files of {', '.join(planned.needs)} kept changing while the query ran",
            "Write each file under another name, and rename it when it is complete.",
        )

    def _pin(self, needs: Needs, earlier: dict[str, Pin] | None = None) -> dict[str, Pin]:
        sources = {self.release.wrappers[name].source for name in needs if name != ONTOLOGY}
        return {
            s: self._sources.pin(self.release.sources[s], (earlier or {}).get(s)) for s in sources
        }

    def explain(self, question: Question) -> dict[str, Any]:
        planned = self._planner.plan(question)
        compiled, notes = self._on_stable_files(planned, question, lambda compiled, _: compiled)
        paths = (wrapper.declaration.read.location for wrapper in self.release.wrappers.values())
        return {
            "release": self.release.number,
            "wrappers": sorted({scan.wrapper for scan in scans(compiled.plan)}),
            "conjunctive_queries": count_conjunctive_queries(compiled.plan),
            "covers": minimal_covers(compiled.plan, _MOST_COVERS),
            "scans": sum(1 for _ in scans(compiled.plan)),
            "sql": unexpand(output.select_terms(planned.query, compiled.relation)[0], paths),
            "engine": duck.NAME,
            "materializations": [],
            "left_out": list(notes),
        }
