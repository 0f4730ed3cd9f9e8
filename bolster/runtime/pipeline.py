"""SPARQL -> algebra -> LAV rewriting -> pin and prepare -> optimizer -> SQL -> engine -> bytes."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from bolster.algebra import nodes as n
from bolster.engines.duck import Engine, Session
from bolster.errors import BolsterError
from bolster.model.facts import Facts
from bolster.model.release import Release
from bolster.optimizer import optimize
from bolster.results.answer import Answer, Question
from bolster.results.formats import Format
from bolster.runtime import output
from bolster.runtime.compiling import Compiler, Unfit, trusting
from bolster.runtime.hooks import Hooks, Observation
from bolster.runtime.inputs import Inputs, Reader, is_live
from bolster.runtime.kept import Kept
from bolster.runtime.needs import needs_of
from bolster.runtime.planner import Planned, Planner
from bolster.runtime.plans import Plans, Request
from bolster.sources.prepare import Sources
from bolster.sources.prepared import Prepared
from bolster.sources.prove import Proofs
from bolster.sql.compiler import compile_plan
from bolster.sql.relation import Relation

T = TypeVar("T")
_Outcome = tuple[Answer, dict[str, Any]]  # with what an Observation says of a query that succeeded


class Runtime:
    """Answers queries on one release."""

    def __init__(
        self, release: Release, sources: Sources, proofs: Proofs, engine: Engine, hooks: Hooks
    ) -> None:
        self.release, self._sources, self._engine, self._hooks = release, sources, engine, hooks
        self._planner, self._reader = Planner(release), Reader(release, sources)
        self._compiler = Compiler(self._planner, proofs, engine)
        self._plans = Plans(self._planner, partial(is_live, release))

    def answer(
        self, question: Question, choose: Callable[[n.Form], Format], observed: bool = True
    ) -> Answer:
        start = time.perf_counter()
        kept, generation = self._kept(question)
        request = self._plans.request(question)  # parses and rewrites, unless the shape is known
        run = partial(self._run, question, choose(request.form))
        seen = partial(Observation, self.release, question, request.shape, request.constants)
        if observed:
            self._hooks.running.add(threading.get_ident())
        try:
            try:
                answer, outcome = run(request, kept, generation)
            except Unfit:
                answer, outcome = run(self._plans.plain(question), None, None)
        except BolsterError as error:
            if observed:
                self._hooks.tell(seen(request.needs, time.perf_counter() - start, error=error))
            raise
        finally:
            self._hooks.running.discard(threading.get_ident())
        if observed:
            self._hooks.tell(seen(request.needs, time.perf_counter() - start, **outcome))
        return answer

    def _kept(self, question: Question) -> tuple[Kept | None, object]:
        kept = self._hooks.kept if question.optimize and question.kept else None
        generation = kept.generation() if kept else None
        return None if generation is None else kept, generation

    def _run(
        self,
        question: Question,
        format: Format,
        request: Request,
        kept: Kept | None,
        generation: object,
    ) -> _Outcome:
        engine, prefixes = self._engine, self.release.ontology.prefixes

        def on(inputs: Inputs) -> _Outcome:
            def build(planned: Planned) -> output.Statement:
                compiled = self._compiler.compile(question, request.shape, planned, inputs, kept)
                return output.select(planned.query, compiled, format)

            notes = inputs.left_out(question.partial)
            data = object() if inputs.origins else (inputs.versions, self._reader.restagings)
            context = format.name, data, generation
            statement, warm = self._plans.statement(request, context, build)
            few = self._plans.gives_few(request, inputs.is_small)
            self._sources.progress("Running the query", 0, 1)
            with trusting(statement.rewriting, kept), engine.session(inputs.folders) as session:
                body, rows = output.write(statement, prefixes, session, engine.spool, few)
            self._plans.gave(request, rows)
            body.seek(0)
            notes = tuple(dict.fromkeys((*notes, *statement.left_out)))
            names = statement.rewriting.names if statement.rewriting else ()
            outcome = {"versions": inputs.versions, "rows": rows, "kept": names, "warm": warm}
            return Answer(body, format, self.release.number, notes), outcome

        return self._reader.with_inputs(request.needs, on, push_down=question.optimize)

    def explain(self, question: Question, analyze: bool = False) -> dict[str, Any]:
        from bolster.runtime.explain import explain

        kept, _ = self._kept(question)
        shape = self._plans.request(question).shape if kept else ""
        run = partial(explain, question, shape, analyze, self._reader, self._compiler)
        with suppress(Unfit):
            return run(kept)
        return run(None)

    def plan(self, question: Question) -> Planned:
        """It touches no data."""
        return self._planner.plan(question)

    def unfold(self, query: n.Query) -> n.Plan:
        return self._planner.unfold(query).plan

    def on_tables(
        self, plan: n.Plan, run: Callable[[Mapping[str, Prepared], Facts, Session], T]
    ) -> T:
        """On one version of each source that the plan needs. Their problems are left to `run`."""

        def on(inputs: Inputs) -> T:
            with self._compiler.facts(inputs) as (facts, session):
                return run(inputs.prepared, facts, session)

        return self._reader.with_inputs(needs_of(plan), on)

    def run_all(
        self,
        plans: Sequence[n.Plan],
        partial: bool,
        run: Callable[[Iterator[Relation], Session], T],
    ) -> tuple[T, tuple[str, ...]]:
        """Several plans on one version of each source. Each is compiled when `run` comes to it."""

        def on(inputs: Inputs) -> tuple[T, tuple[str, ...]]:
            notes, facts = inputs.left_out(partial), Facts(inputs.tables, lambda _: False)
            relations = (compile_plan(optimize(plan, facts), inputs.tables) for plan in plans)
            with self._engine.session(inputs.folders) as session:
                return run(relations, session), notes

        return self._reader.with_inputs(needs_of(n.Union(tuple(plans))), on)
