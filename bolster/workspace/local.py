"""A project in this process: its parts put together, and the questions that they answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from bolster.algebra.nodes import Form
from bolster.algebra.synopses import NamesSynopsis
from bolster.engines.duck import Engine
from bolster.errors import EngineError, NotFound, SourceError, Stopped, Unsupported, did_you_mean
from bolster.model.release import Release
from bolster.model.wrapper import Wrapper
from bolster.results.answer import DATABASE, SPARK, Answer, Question
from bolster.results.formats import Format
from bolster.runtime import Runtime
from bolster.runtime.hooks import Hooks
from bolster.runtime.kept import OnDisk
from bolster.runtime.monitor import Monitor
from bolster.sources.files import Stamp
from bolster.sources.prepare import Sources
from bolster.sources.prepared import Progress
from bolster.sources.prove import Proofs
from bolster.workspace.folder import Folder
from bolster.workspace.follower import Follower, only_reading
from bolster.workspace.next_release import next_release
from bolster.workspace.state import State

if TYPE_CHECKING:
    from bolster.engines import spark
    from bolster.tuning.placement.placer import Placer
    from bolster.tuning.views.store import Store
    from bolster.workspace.evolution import Evolution
    from bolster.workspace.rules import Rules
    from bolster.workspace.synopses import Synopses
    from bolster.workspace.tuning import Tuning

__all__ = ["Choose", "Workspace", "no_such", "only_reading"]

Choose = Callable[[Form], Format]


class Workspace:
    def __init__(
        self, folder: Folder, state: State, progress: Progress, tuning: bool = True
    ) -> None:
        self.folder, self.state = folder, state
        self.settings = folder.settings()
        if not tuning:
            off = self.settings.tuning.model_copy(update={"enabled": False})
            self.settings = self.settings.model_copy(update={"tuning": off})
        has_spark = self.settings.spark.is_configured or bool(self.settings.spark.shared)
        self.engine = Engine(state.path, self.settings.engine, self._spark() if has_spark else None)
        hosts = self.settings.sandbox.hosts
        self.sources = Sources(
            folder.root,
            state.path,
            self.engine,
            progress,
            hosts,
            state.catalog,
            self.settings.streams,
        )
        making = partial(next_release, self)
        self._follower = Follower(folder, state, progress, making, self._runtime_of)
        self.lock = self._follower.lock
        self.monitor = Monitor(state.path, self.settings.tuning)
        self.kept = OnDisk(state.path, self._open_store)
        is_tuned = self.settings.tuning.enabled
        self.hooks = Hooks(
            [self.monitor.observe],
            kept=self.kept if is_tuned else None,
            engine=self.settings.placement.engine,
            has_spark=has_spark,
            small_query=self.settings.placement.small_query,
            placer=lambda: self.placer,
            cluster=lambda: self.cluster,
        )

    def _spark(self) -> "spark.Engine":
        from bolster.engines import spark

        own, limits = self.settings.spark, self.settings.engine
        return spark.Engine(self.folder.root, self.state.path, own, limits)

    @cached_property
    def cluster(self) -> "spark.Engine":
        """In local mode, for a project that names no cluster and yet is told to use Spark."""
        if self.engine.cluster is None:
            self.engine.cluster = self._spark()
            self.engine.cluster.spools = self.engine.spools
        return self.engine.cluster

    @cached_property
    def placer(self) -> "Placer":
        from bolster.tuning.placement.placer import Placer

        return Placer(self.state.path, self.settings.placement, lambda: self.cluster)

    def _open_store(self) -> "Store":
        from bolster.tuning.views.store import Store

        return Store(self.state.path, self.settings.engine, self.engine.cluster)

    @cached_property
    def evolution(self) -> "Evolution":
        from bolster.workspace.evolution import Evolution

        return Evolution(self)

    @cached_property
    def tuning(self) -> "Tuning":
        from bolster.workspace.tuning import Tuning

        return Tuning(self)

    @cached_property
    def rules(self) -> "Rules":
        from bolster.workspace.rules import Rules

        return Rules(self)

    @cached_property
    def synopses(self) -> "Synopses":
        from bolster.workspace.synopses import Synopses

        return Synopses(self)

    def _runtime_of(self, release: Release, proofs: Proofs) -> Runtime:
        return Runtime(release, self.sources, proofs, self.engine, self.hooks)

    def current(self) -> tuple[Runtime, str | None]:
        """The last good release after any edit to the folder, and why an edit was not applied."""
        return self._follower.current()

    @property
    def release(self) -> Release | None:
        return self._follower.release

    def documents(self, stamps: dict[str, Stamp]) -> dict[str, str]:
        return self._follower.documents(stamps)

    def status(self) -> dict[str, Any]:
        runtime, warning = self.current()
        return {"release": runtime.release.number, "warning": warning}

    def answer(self, question: Question, choose: Choose) -> Answer:
        while True:
            runtime, warning = self.current()
            try:
                return replace(runtime.answer(question, choose), warning=warning)
            except NamesSynopsis as named:
                answer = self.synopses.answer(runtime, question, named.query, choose)
                return replace(answer, warning=warning)
            except (SourceError, EngineError) as error:
                # A release discards what was staged for the wrappers that it removes.
                wrappers = runtime.release.wrappers.keys()
                if (
                    isinstance(error, Stopped)
                    or wrappers <= self.current()[0].release.wrappers.keys()
                ):
                    raise

    def explain(self, question: Question, analyze: bool = False) -> dict[str, Any]:
        runtime, warning = self.current()
        try:
            plan = runtime.explain(question, analyze)
        except NamesSynopsis as named:
            plan = self.synopses.explain(runtime, question, named.query, analyze)
        if plan["materializations"]:
            plan["materializations"] = self.tuning.explained(plan["materializations"])
        return {**plan, "warning": warning}

    def ask_catalog(self, question: Question, choose: Choose) -> Answer:
        from bolster.workspace.metadata import ask_catalog

        if question.engine in (SPARK, DATABASE):
            raise Unsupported("Only DuckDB answers over the catalogue", "Leave out the engine.")
        with self.lock:
            self._follower.look_again()  # at the store itself, in case it was deleted
            runtime, warning = self.current()
            with self.state.catalog() as catalog:
                quads = catalog.quads()
        answer = ask_catalog(quads, runtime.release, question, choose, self.engine)
        return replace(answer, warning=warning)

    def wrappers(self) -> list[dict[str, Any]]:
        return [_summary(wrapper) for wrapper in self.current()[0].release.wrappers.values()]

    def wrapper(self, name: str) -> Wrapper:
        known = self.current()[0].release.wrappers
        if name not in known:
            raise no_such(name, list(known))
        return known[name]


def _summary(wrapper: Wrapper) -> dict[str, Any]:
    declared = wrapper.declaration.model_dump(mode="json", exclude_unset=True)
    return {"name": wrapper.name, **declared, "source": wrapper.source}


def no_such(name: str, known: list[str]) -> NotFound:
    return NotFound(f"There is no wrapper '{name}'", did_you_mean(name, known, "Check its name."))
