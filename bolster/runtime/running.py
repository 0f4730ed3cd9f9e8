"""What the interfaces and the loops can ask of one release."""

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
from bolster.results.answer import AUTO, DATABASE, Answer, Question
from bolster.results.formats import Format
from bolster.runtime.compiling import Compiler, Unfit, retried
from bolster.runtime.engines import run_whole
from bolster.runtime.hooks import Hooks, Observation
from bolster.runtime.inputs import Inputs, Reader, is_live
from bolster.runtime.kept import Kept
from bolster.runtime.needs import needs_of
from bolster.runtime.pipeline import Outcome, Pipeline
from bolster.runtime.planner import Planned, Planner
from bolster.runtime.plans import Plans, Request
from bolster.sources.prepare import Sources
from bolster.sources.prepared import Prepared
from bolster.sources.prove import Proofs
from bolster.sql.compiler import compile_plan
from bolster.sql.relation import Relation

T = TypeVar("T")


class Runtime:
    def __init__(
        self, release: Release, sources: Sources, proofs: Proofs, engine: Engine, hooks: Hooks
    ) -> None:
        self.release, self._engine, self._hooks = release, engine, hooks
        self._planner, self.reader = Planner(release), Reader(release, sources)
        self.compiler = Compiler(self._planner, proofs, engine)
        self._plans = Plans(self._planner, partial(is_live, release))
        self._pipeline = Pipeline(
            self._plans, self.reader, self.compiler, lambda *step: sources.progress(*step), hooks
        )

    def answer(
        self, question: Question, choose: Callable[[n.Form], Format], observed: bool = True
    ) -> Answer:
        start, thread = time.perf_counter(), threading.get_ident()
        request = self._plans.request(question)

        def tell(**outcome: Any) -> None:
            asked = (self.release, question, request.shape, request.constants, request.needs)
            for listener in self._hooks.listeners if observed else ():
                listener(Observation(*asked, time.perf_counter() - start, **outcome))

        format = choose(request.form)
        if observed:
            self._hooks.running.add(thread)
        try:
            done = self._run(question, request, format, observed)
        except BolsterError as error:
            tell(error=error)
            raise
        finally:
            self._hooks.running.discard(thread)
        tell(versions=done.versions, rows=done.rows, kept=done.kept, warm=done.warm)
        return done.answer

    def _run(self, question: Question, request: Request, format: Format, may_try: bool) -> Outcome:
        run = partial(self._pipeline.run, question)
        with suppress(Unfit):
            return retried(partial(run, request, format, *self._kept(question)), may_try)
        return retried(partial(run, self._plans.plain(question), format, None, None))

    def _kept(self, question: Question) -> tuple[Kept | None, object]:
        kept = self._hooks.kept if question.optimize and question.kept else None
        generation = kept.generation() if kept else None
        return None if generation is None else kept, generation

    def explain(self, question: Question, analyze: bool = False) -> dict[str, Any]:
        from bolster.runtime.explain import explain

        kept, _ = self._kept(question)
        shape = self._plans.request(question).shape
        run = partial(explain, question, shape, analyze, self.reader, self.compiler, self._hooks)
        with suppress(Unfit):
            return retried(lambda _: run(kept))
        return retried(lambda _: run(None))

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
            with self.compiler.facts(inputs) as (facts, session):
                return run(inputs.prepared, facts, session)

        return self.reader.with_inputs(needs_of(plan), on)

    def run_all(
        self,
        plans: Sequence[n.Plan],
        partial: bool,
        run: Callable[[Iterator[Relation], Session], T],
        engine: str | None = None,
    ) -> tuple[T, tuple[str, ...]]:
        """Several plans on one version of each source. Each is compiled when `run` comes to it."""

        def on(inputs: Inputs) -> tuple[T, tuple[str, ...]]:
            notes, facts = inputs.left_out(partial), Facts(inputs.tables, lambda _: False)

            def work(session: Session) -> T:
                relations = (compile_plan(optimize(plan, facts), inputs.tables) for plan in plans)
                return run(relations, session)

            # A server's wish to keep its queries in a database says nothing of other work.
            asked = engine or (AUTO if self._hooks.engine == DATABASE else self._hooks.engine)
            return run_whole(asked, inputs, self._engine, self._hooks, work), notes

        return self.reader.with_inputs(needs_of(n.Union(tuple(plans))), on)
