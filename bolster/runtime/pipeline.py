"""SPARQL -> algebra -> LAV rewriting -> pin and prepare -> optimizer -> SQL -> engine -> bytes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, TYPE_CHECKING

from bolster.engines.duck import Session
from bolster.results.answer import AUTO, DUCKDB, Answer, Question
from bolster.results.formats import Format
from bolster.runtime import output
from bolster.runtime.compiling import Compiled, Compiler, trusting
from bolster.runtime.hooks import Hooks
from bolster.runtime.inputs import Inputs, Reader
from bolster.runtime.kept import Kept, is_remote
from bolster.runtime.planner import Planned
from bolster.runtime.plans import Plans, Request
from bolster.sources.prepared import Progress

if TYPE_CHECKING:
    from bolster.runtime.routing import Route


@dataclass(frozen=True, slots=True)
class Outcome:
    answer: Answer
    versions: Mapping[str, str]
    rows: int
    kept: tuple[str, ...]
    warm: bool


@dataclass(frozen=True)
class Pipeline:
    plans: Plans
    reader: Reader
    compiler: Compiler
    progress: Progress
    hooks: Hooks

    def run(
        self,
        question: Question,
        request: Request,
        format: Format,
        kept: Kept | None,
        era: object,
        may_try: bool = False,
    ) -> Outcome:
        """`request` has been parsed and rewritten, or has a shape that was. `era` is `kept`'s."""

        def on(inputs: Inputs) -> Outcome:  # pinned and prepared
            notes = inputs.left_out(question.partial)
            attempt = _Attempt(self, question, request, format, kept, inputs, notes)
            return attempt.on_duckdb(era) or attempt.placed(may_try)

        return self.reader.with_inputs(request.needs, on, push_down=question.optimize)


@dataclass(slots=True)
class _Attempt:
    """The stages from the optimizer on, for one version of the sources."""

    stages: Pipeline
    question: Question
    request: Request
    format: Format
    kept: Kept | None
    inputs: Inputs
    notes: tuple[str, ...]

    def on_duckdb(self, era: object) -> Outcome | None:
        """With a statement that its shape shares. None if there is something to place."""
        stages, inputs = self.stages, self.inputs
        if not self._is_for_duckdb():
            return None
        context = self.format.name, (inputs.versions, stages.reader.restagings), era
        statement, warm = stages.plans.statement(
            self.request,
            context,
            lambda it: output.select(it.query, self._compile(it), self.format),
        )
        if stages.hooks.has_spark and _needs_spark(statement, inputs):
            return None
        stages.progress("Running the query", 0, 1)
        session = partial(stages.compiler.engine.query_session, inputs.folders)
        timing = stages.hooks.timing(self.request.shape, self._engine)
        with trusting(statement.rewriting, self.kept), timing:
            written = statement.weight.run(session, partial(self._write, statement))
        return self._outcome(*written, statement, warm)

    def placed(self, may_try: bool) -> Outcome:
        from bolster.runtime.routing import Route

        stages, shape = self.stages, self.request.shape
        planned = stages.plans.unshared(self.request)
        engine = stages.compiler.engine
        route = Route(self._engine, shape, self.inputs, engine, stages.hooks, may_try)
        compiled = self._compile(planned, route)

        def finish(last: Compiled, session: Session) -> tuple[IO[bytes], int]:
            return self._write(output.select(planned.query, last, self.format), session)

        stages.progress("Running the query", 0, 1)
        with trusting(compiled.rewriting, self.kept):
            written = route.run(planned.query, compiled, finish)
        return self._outcome(*written, compiled, False)

    @property
    def _engine(self) -> str:
        return self.question.engine or self.stages.hooks.engine

    def _is_for_duckdb(self) -> bool:
        hooks, inputs = self.stages.hooks, self.inputs
        if inputs.origins or self._engine != AUTO:
            return self._engine == DUCKDB and not inputs.origins
        return not hooks.has_spark or hooks.routes.is_small(self.request.shape, inputs)

    def _compile(self, planned: Planned, route: "Route | None" = None) -> Compiled:
        known = self.question, self.request.shape, planned, self.inputs, self.kept
        return self.stages.compiler.compile(*known, route=route)

    def _write(self, statement: output.Statement, session: Session) -> tuple[IO[bytes], int]:
        stages, prefixes = self.stages, self.inputs.release.ontology.prefixes
        few = stages.plans.gives_few(self.request, self.inputs.is_small)
        return output.write(statement, prefixes, session, stages.compiler.engine.spool, few)

    def _outcome(
        self, body: IO[bytes], rows: int, of: Compiled | output.Statement, warm: bool
    ) -> Outcome:
        self.stages.plans.gave(self.request, rows)
        body.seek(0)
        notes = tuple(dict.fromkeys((*self.notes, *of.left_out)))
        answer = Answer(body, self.format, self.inputs.release.number, notes)
        names = of.rewriting.names if of.rewriting else ()
        return Outcome(answer, self.inputs.versions, rows, names, warm)


def _needs_spark(statement: output.Statement, inputs: Inputs) -> bool:
    """A materialization may be nearer than its sources, or further."""
    if statement.rewriting:
        return is_remote(statement.sql)
    return any(table.home == "cluster" for table in inputs.tables.values())
