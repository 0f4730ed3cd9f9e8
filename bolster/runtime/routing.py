"""One query's way over the platforms: when costs are asked for, and what follows a failure."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bolster.algebra import nodes as n
from bolster.engines.duck import Engine
from bolster.errors import (
    BolsterError,
    EngineError,
    Exhausted,
    SourceError,
    Stopped,
    TimedOut,
    Unsupported,
)
from bolster.model.facts import Table
from bolster.results.answer import AUTO, DATABASE, DUCKDB, SPARK
from bolster.runtime import parts
from bolster.runtime.compiling import Compiled, Retry, Unfit
from bolster.runtime.deadline import Overdue, within
from bolster.runtime.engines import check_engine, falling_back, not_on_duckdb
from bolster.runtime.hooks import Hooks
from bolster.runtime.inputs import Inputs
from bolster.runtime.monitor import shape_id
from bolster.runtime.output import pages_blindly
from bolster.runtime.placing import MOST_KEYS, Case, Decision, Layout, Pushes

if TYPE_CHECKING:
    from bolster.runtime.live import Live

T = TypeVar("T")
Finish = Callable[[Compiled, Any], T]  # runs the last part, in a session of either engine
_QUICK = 0.05  # seconds, of which weighing a database's options would take too large a share


@dataclass
class Route:
    """For one attempt at a query."""

    asked: str
    shape: str
    inputs: Inputs
    engine: Engine
    hooks: Hooks
    may_try: bool = False
    explains: bool = False  # the costs are then wanted even where nothing depends on them
    reasons: list[str] = field(default_factory=list)
    pushed: Decision[Pushes] | None = None
    placed: Decision[Sequence[str] | None] | None = None
    ran: list[tuple[parts.Step, int, float]] = field(default_factory=list)  # rows, and seconds

    def __post_init__(self) -> None:
        check_engine(self.asked, self.inputs, self.hooks)
        self._memory, self._is_remote = self.hooks.routes, False
        self._learns = self.asked == AUTO and not self.explains
        self._pushes: Pushes | None = None
        self._may_overfetch = False  # whether another way might read fewer of the databases' rows
        self._layout: Layout | None = None
        self._start, self._before = time.perf_counter(), dict[str, float]()
        self._began = self._start  # when the engines did, as `_start` is when the databases did

    @contextmanager
    def _estimating(self, tables: Mapping[str, Table]) -> Iterator[Case]:
        """A query does without estimates that fail, as for a value in a sample that it skips."""
        may_try = self.may_try and not self._is_remote
        try:
            with self.engine.session(self.inputs.folders) as session:
                yield Case(
                    shape_id(self.shape), tables, session, may_try, self.engine.limits.timeout
                )
        except Stopped:
            raise
        except (EngineError, ArithmeticError) as error:
            self.reasons.append(f"No costs could be estimated: {error}")

    @contextmanager
    def pushing(self, live: "Live", plan: n.Plan) -> Iterator[Pushes]:
        """What the databases are to do within the block. It may raise Retry."""
        from bolster.runtime import pushing

        origins, snapshot = live.origins, live.snapshot
        fixed, reason = None, None
        fewest = Pushes(keys=dict.fromkeys(origins, MOST_KEYS))
        if self.asked == DATABASE:
            pushing.check_whole(plan, origins)
            fixed = Pushes()
        elif self.asked != AUTO:
            fixed = Pushes(only_fetches=True)
        elif self._memory.is_flawed(self.shape) and not pushing.settled(plan, origins):
            fixed, reason = fewest, "Another way met bad values, so that the fewest rows are read."
        elif not self.explains and (last := self._memory.last_pushes(self.shape)):
            fixed = last
        elif reason := pushing.settled(plan, origins):
            fixed = Pushes()
        if self.hooks.placer and origins and (fixed is None or self.explains):
            is_settled = bool(fixed and pushing.settled(plan, origins))
            options = pushing.options_of(plan, origins, snapshot, is_settled)
            with self._estimating(self.inputs.tables) as case:
                self.pushed = self.hooks.placer().pushes(case, options, fixed)
            reason = reason or (self.pushed.reason if self.pushed else None)
        self.reasons += filter(None, [reason])
        self._pushes = fixed or (self.pushed.choice if self.pushed else Pushes())
        self._start, self._before = time.perf_counter(), dict(snapshot.seconds)
        self._may_overfetch = self.asked == AUTO and self._pushes not in (Pushes(), fewest)
        with self._minding_pushes():
            yield self._pushes
        if live.notes:
            self._doubt_rows()
        if self.asked == DATABASE:
            pushing.check_grouped(plan, live.tables)

    def _doubt_rows(self) -> None:
        """Only fetched rows are checked. So that errors and notes do not come and go with the
        estimates, those count that the way with the fewest rows meets.
        """
        if self._may_overfetch:
            self._memory.met_flaw(self.shape)
            raise Retry from None

    @contextmanager
    def _minding_pushes(self) -> Iterator[None]:
        deadline = self.pushed.deadline if self.pushed else None
        left = None if deadline is None else self._start + deadline - time.perf_counter()
        try:
            with self._minding(self.pushed, DUCKDB, lambda: self._start), within(left):
                yield
        except (SourceError, EngineError) as error:
            self._memory.pushed(self.shape, None)
            if not isinstance(error, Stopped):
                self._doubt_rows()
            raise

    @contextmanager
    def _minding(
        self, decision: Decision[Any] | None, platform: str, start: Callable[[], float]
    ) -> Iterator[None]:
        """Learns of a way that is cut short. If it was a trial, the best one runs instead."""
        try:
            yield
        except (Overdue, TimedOut, Exhausted):
            if decision and self._learns:
                decision.learn({platform: time.perf_counter() - start()}, False)
            if decision and decision.deadline is not None:
                raise Retry from None
            raise

    def run(self, query: n.Query, compiled: Compiled, finish: Finish[T]) -> T:
        before = time.perf_counter()
        platforms = self.place(query, compiled)
        self._start += time.perf_counter() - before
        return self.run_on(platforms, compiled, finish)

    def run_on(self, platforms: Sequence[str], compiled: Compiled, finish: Finish[T]) -> T:
        """The answer is whole from one placement: what a failed one gave is dropped."""
        self._began, timeout = time.perf_counter(), self.engine.limits.timeout
        if SPARK not in platforms:
            with (
                self._minding_pushes(),
                self._minding(self.placed, DUCKDB, lambda: self._began),
                within(self.placed.deadline if self.placed else None),
            ):
                return self._on_duckdb(compiled, finish)
        with (
            self._minding(self.placed, SPARK, lambda: self._began),
            # For all parts together, and for DuckDB if it takes over.
            within(timeout, EngineError.timed_out(timeout)) if timeout else nullcontext(),
        ):
            return self._with_spark(platforms, compiled, finish)

    def _with_spark(self, platforms: Sequence[str], compiled: Compiled, finish: Finish[T]) -> T:
        if self.asked == SPARK or self._is_remote:
            return self._on_both(compiled, platforms, finish)
        assert self.engine.cluster is not None
        if self.hooks.small_query and not self.engine.cluster.is_started:
            # So that no wrong estimate starts Spark for little.
            with suppress(Overdue, Exhausted), within(self.hooks.small_query):
                return self._on_duckdb(compiled, finish, learns=False)
        with falling_back(self.reasons):
            return self._on_both(compiled, platforms, finish)
        return self._on_duckdb(compiled, finish, learns=False)

    def place(self, query: n.Query, compiled: Compiled) -> Sequence[str]:
        """The platform of each block; or one, of the whole plan."""
        cluster, placer = self.engine.cluster, self.hooks.placer
        if self.hooks.has_spark:
            remote = parts.remote_names(compiled.plan, compiled.tables, compiled.kept)
            if remote and self.asked == DUCKDB:
                raise Unfit if compiled.rewriting else not_on_duckdb(remote[0])
            self._is_remote = bool(remote)
        fixed = self._fixed(query)
        may_ask = cluster and (self.hooks.has_spark or fixed == SPARK) and compiled.tables
        unplaced = [fixed or (SPARK if self._is_remote else DUCKDB)]
        if not (cluster and placer and may_ask) or (fixed and not self.explains):
            return unplaced
        kept = compiled.kept
        layout = cache(partial(parts.layout, compiled.plan, compiled.tables, kept, cluster))
        with self._estimating(compiled.tables) as case:
            self.placed = placer().platforms(case, compiled.plan, kept, layout, fixed)
        self.reasons += filter(None, [self.placed.reason if self.placed else None])
        if fixed or self.placed is None or self.placed.choice is None:
            return unplaced
        self._layout = layout()
        return self.placed.choice

    def _fixed(self, query: n.Query) -> str | None:
        """The engine that runs the whole plan, if no costs are needed to tell."""
        cluster = self.engine.cluster
        if self.asked != AUTO:
            return SPARK if self.asked == SPARK else DUCKDB
        if self._is_remote:
            return None
        if not (cluster and self.hooks.has_spark):
            return DUCKDB
        if not self.explains and self._memory.is_small(self.shape, self.inputs):
            return DUCKDB
        if cluster.was_just_lost:
            self.reasons.append("The cluster was lost a moment ago.")
        elif pages_blindly(query.plan):
            self.reasons.append("Pages without ORDER BY fit together only on one engine.")
        elif not cluster.is_installed:
            self.reasons.append("Spark is not installed.")
        else:
            return None
        return DUCKDB

    def split(self, compiled: Compiled, platforms: Sequence[str], folder: Path) -> parts.Split:
        if len(set(platforms)) == 1:
            return parts.Split((), platforms[0], compiled.relation)
        assert self._layout is not None
        return parts.split(self._layout.blocks, platforms, compiled.tables, compiled.kept, folder)

    def check_on_spark(self, statement: str, compiled: Compiled) -> None:
        assert self.engine.cluster is not None
        try:
            self.engine.cluster.translated(statement)
        except Unsupported as error:
            raise self._named(error, compiled) from None

    def _named(self, error: BolsterError, compiled: Compiled) -> BolsterError:
        """Spark's refusal, with the operator that it is about."""
        from bolster.sql.spark import NotOnSpark

        if isinstance(error, NotOnSpark) and self.engine.cluster:
            known = compiled.tables, compiled.kept, self.engine.cluster.refusal
            for _, why in parts.refusals(compiled.plan, *known)[:1]:
                error.cause = f"Spark cannot run {why}"
                error.args = (error.cause,)
        return error

    def _on_duckdb(self, compiled: Compiled, finish: Finish[T], learns: bool = True) -> T:
        start, self.ran = time.perf_counter(), []
        timing = self.hooks.timing(self.shape, self.asked) if self._learns else nullcontext()
        with timing, self.engine.session(self.inputs.folders) as session:
            result = finish(compiled, session)
        end = time.perf_counter()
        if not self._learns:
            return result
        if self.placed and learns:
            self.placed.learn({DUCKDB: end - start}, True)
        if self._pushes and self.inputs.snapshot:
            self._memory.pushed(self.shape, self._pushes if end - self._start < _QUICK else None)
            if self.pushed and learns:
                spent = self.inputs.snapshot.seconds.items()
                there = {platform: s - self._before.get(platform, 0) for platform, s in spent}
                self.pushed.learn({**there, DUCKDB: end - self._start - sum(there.values())}, True)
        return result

    def _on_both(self, compiled: Compiled, platforms: Sequence[str], finish: Finish[T]) -> T:
        cluster, decision = self.engine.cluster, self.placed if self._learns else None
        assert cluster is not None
        seconds = {DUCKDB: 0.0, SPARK: 0.0}
        with ExitStack() as held:
            Path(self.engine.spools.folder).mkdir(parents=True, exist_ok=True)
            folder = held.enter_context(tempfile.TemporaryDirectory(dir=self.engine.spools.folder))
            sessions: dict[str, Any] = {
                DUCKDB: held.enter_context(self.engine.session(self.inputs.folders)),
                SPARK: held.enter_context(cluster.session()),
            }
            split = self.split(compiled, platforms, Path(folder))
            if decision and self.hooks.placer:
                self.hooks.placer().start(sessions[SPARK])
            self._began = start = time.perf_counter()
            try:
                with within(decision.deadline if decision else None):
                    for step in split.steps:
                        rows, took = parts.run_step(step, sessions[step.platform])
                        self.ran.append((step, rows, took))
                        seconds[step.platform] += took
                    last = replace(compiled, relation=split.relation)
                    result = finish(last, sessions[split.platform])
            except Unsupported as error:
                raise self._named(error, compiled) from None
            seconds[split.platform] += time.perf_counter() - start - sum(seconds.values())
        if decision:
            decision.learn(seconds, True)
        return result
