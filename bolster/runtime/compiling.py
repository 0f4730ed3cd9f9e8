"""The stages that need the data: from a plan over the wrappers to SQL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bolster.algebra import nodes as n
from bolster.engines.duck import Engine, Session, Stopped
from bolster.errors import EngineError
from bolster.model.facts import Facts
from bolster.optimizer import optimize
from bolster.results.answer import Question
from bolster.runtime.inputs import Inputs
from bolster.runtime.kept import Kept, Rewriting
from bolster.runtime.monitor import shape_id
from bolster.runtime.planner import Planned, Planner
from bolster.sources.prove import Proofs
from bolster.sql.compiler import compile_plan
from bolster.sql.relation import Relation

Lap = Callable[[str], None]  # is told of each stage as it ends


class Unfit(Exception):
    """A short cut has failed, so that the query must run again without any."""


@contextmanager
def trusting(rewriting: Rewriting | None, kept: Kept | None) -> Iterator[None]:
    """Raises Unfit if a materialization may be to blame for the block's result, or its failure."""
    if rewriting is None or kept is None:
        yield
        return
    if rewriting.is_intact():
        try:
            yield
        except Stopped:
            raise
        except EngineError:
            pass
        else:
            if rewriting.is_intact():
                return
    kept.failed(rewriting)
    raise Unfit


@dataclass(frozen=True)
class Compiled:
    plan: n.Plan
    relation: Relation
    rewriting: Rewriting | None = None
    left_out: tuple[str, ...] = ()  # of the rows that live databases gave


@dataclass(frozen=True)
class Compiler:
    planner: Planner
    proofs: Proofs
    engine: Engine

    @contextmanager
    def facts(self, inputs: Inputs) -> Iterator[tuple[Facts, Session]]:
        with (
            self.engine.session(inputs.folders) as session,
            self.proofs.facts(inputs.tables, session) as facts,
        ):
            yield facts, session

    def compile(
        self,
        question: Question,
        shape: str,
        planned: Planned,
        inputs: Inputs,
        kept: Kept | None,
        lap: Lap = lambda _: None,
    ) -> Compiled:
        if inputs.origins:
            return self._live(planned, inputs, question.partial, lap)
        rewriting = (
            kept.rewrite(
                inputs.release,
                lambda query: self.planner.unfold(query).plan,
                planned.query,
                planned.plan,
                shape_id(shape),
                inputs.tables,
            )
            if kept
            else None
        )
        plan = rewriting.plan if rewriting else planned.plan
        if question.optimize:
            with self.facts(inputs) as (facts, _):
                plan = optimize(plan, facts)
        lap("optimize")
        relations = rewriting.relations if rewriting else None
        return Compiled(plan, compile_plan(plan, inputs.tables, relations), rewriting)

    def _live(self, planned: Planned, inputs: Inputs, partial: bool, lap: Lap) -> Compiled:
        from bolster.runtime.live import Live

        assert inputs.snapshot is not None
        with self.facts(inputs) as (facts, session):
            known = (inputs.release, inputs.origins, inputs.tables, inputs.snapshot)
            live = Live(*known, session, partial, lap)
            plan, relation = live.compile(planned.plan, planned.query.form, facts.holds)
        return Compiled(plan, relation, left_out=tuple(live.notes))
