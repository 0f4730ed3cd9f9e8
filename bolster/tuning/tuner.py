"""The MAPE-K loop of one project: it runs cycles, and tells what they did."""

import logging
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bolster import settings
from bolster.catalog.decisions import Decision
from bolster.errors import SourceError
from bolster.model.release import Release
from bolster.runtime import Runtime
from bolster.runtime.monitor import Monitor, Shape
from bolster.sources.cache import digest
from bolster.sources.files import Stamp, find_files
from bolster.sources.prepared import Progress
from bolster.tuning import attention, reports
from bolster.tuning.account import Account, instant
from bolster.tuning.cycle import Cycle, Setting
from bolster.tuning.due import is_due
from bolster.tuning.knowledge import Knowledge, Outcome
from bolster.tuning.pace import Pace
from bolster.tuning.reports import Json
from bolster.tuning.views.store import Entry, Store
from bolster.tuning.workload import worth_planning

log = logging.getLogger("bolster")
_RECURRING = 2  # the runs of a shape before the background plans for it
_FREE_SHARE = 0.5  # of the disk's free space, the most that is ever taken


@dataclass(frozen=True)
class Tuner:
    """Its caller sees to it that cycles do not overlap."""

    root: Path
    state: Path
    tuning: settings.Tuning
    monitor: Monitor
    store: Store
    record: Callable[[Sequence[Decision]], None]
    progress: Progress

    def knowledge(self) -> Knowledge:
        return Knowledge.load(self.state)

    def _save(self, knowledge: Knowledge) -> None:
        try:
            knowledge.save(self.state)
        except OSError as error:
            log.warning("What tuning learnt was not saved: %s", error.strerror)

    def tune(self, runtime: Runtime, dry_run: bool) -> Json:
        knowledge = self.knowledge()
        shapes = self._shapes(runtime.release, knowledge, least=1)
        return self._cycle(runtime, knowledge, shapes, Pace(), dry_run)

    def tune_if_due(self, runtime: Runtime, pace: Pace) -> Json | None:
        knowledge = self.knowledge()
        before = knowledge.attention, knowledge.statistics
        shapes = self._shapes(runtime.release, knowledge, _RECURRING)
        shares = attention.shares(shapes, knowledge.attention)
        kept = [entry.name for entry in self.store.entries()]
        if is_due(knowledge, self._basis(runtime.release, shapes), shapes, shares, kept):
            return self._cycle(runtime, knowledge, shapes, pace, dry_run=False)
        if (knowledge.attention, knowledge.statistics) != before:
            self._save(knowledge)
        return None

    def _shapes(self, release: Release, knowledge: Knowledge, least: int) -> list[Shape]:
        shapes = self.monitor.shapes()
        knowledge.attention = attention.looked(shapes, knowledge.attention)
        knowledge.times = {s.id: knowledge.times[s.id] for s in shapes if s.id in knowledge.times}
        known = knowledge.statistics.items()
        knowledge.statistics = {name: each for name, each in known if name in release.wrappers}
        planned = knowledge.outcome.shapes if knowledge.outcome else {}
        return worth_planning(shapes, release, least, {s for s, o in planned.items() if o.route})

    def _basis(self, release: Release, shapes: Sequence[Shape]) -> str:
        files = self._files(release, {name for shape in shapes for name in shape.needs})
        return digest(release.number, self.tuning.model_dump_json(), sorted(files.items()))

    def _files(self, release: Release, names: Collection[str]) -> dict[str, Stamp]:
        """Those on this machine, so that looking costs no request."""
        files: dict[str, Stamp] = {}
        for name, wrapper in release.wrappers.items():
            if name in names and wrapper.declaration.read.path:
                with suppress(SourceError):
                    files |= {file.path: file.stamp for file in find_files(wrapper, self.root)}
        return files

    def storage(self, release: Release) -> dict[str, int]:
        sources = sum(size for _, size, *_ in self._files(release, release.wrappers).values())
        used = sum(entry.bytes for entry in self.store.entries())
        on_disk = int(_FREE_SHARE * (shutil.disk_usage(self.state).free + used))
        budget = min(self.tuning.budget_bytes(sources), on_disk)
        return {"budget_bytes": budget, "used_bytes": used, "source_bytes": sources}

    def cycle(self, runtime: Runtime, knowledge: Knowledge, pace: Pace) -> Cycle:
        budget = self.storage(runtime.release)["budget_bytes"]
        setting = Setting(runtime, self.store, knowledge, self.tuning, budget, pace, self.progress)
        return Cycle(setting, self.monitor.changes())

    def _cycle(
        self, runtime: Runtime, knowledge: Knowledge, shapes: list[Shape], pace: Pace, dry_run: bool
    ) -> Json:
        start, basis = time.perf_counter(), self._basis(runtime.release, shapes)
        shares = attention.shares(shapes, knowledge.attention)
        cycle = self.cycle(runtime, knowledge, pace)
        cycle.analyze(shapes, shares)
        self.monitor.flush({name: table.version for name, table in cycle.examiner.tables.items()})
        account = Account(cycle, cycle.plan() if dry_run else cycle.execute(), shares)
        decisions, outlooks = account.decisions(now := time.time()), account.outlooks()
        if dry_run:
            kept = [reports.planned(cycle, name, why) for name, why in account.kept.items()]
        else:
            knowledge.outcome = Outcome(now, basis, account.kept, outlooks, account.graph())
            self._save(knowledge)
            if changes := [each for each in decisions if each.action != "keep"]:
                self.record(changes)
            kept = self.materializations(lambda _: True)
        return {
            "dry_run": dry_run,
            "queries": len(cycle.flow.demands),
            "candidates": len(cycle.flow.results),
            "budget_bytes": cycle.setting.budget,
            "used_bytes": sum(each["bytes"] for each in kept),
            "seconds": time.perf_counter() - start,
            "untuned_seconds": sum(each.untuned or 0 for each in outlooks.values()),
            "predicted_seconds": sum(each.seconds or 0 for each in outlooks.values()),
            "decisions": [reports.as_json(each) for each in decisions],
            "materializations": kept,
        }

    def materializations(self, is_fresh: Callable[[Entry], bool]) -> list[Json]:
        if not (entries := self.store.entries()):
            return []
        return reports.materializations(entries, is_fresh, self.knowledge(), self.monitor.shapes())

    def overview(self, release: Release, kept: list[Json]) -> Json:
        last, total = self.knowledge().outcome, sum(self.tuning.goals.values())
        return {
            "enabled": self.tuning.enabled,
            "goals": {name: weight / total for name, weight in self.tuning.goals.items()},
            **self.storage(release),
            "saved_seconds": sum(each["saved_seconds"] for each in kept),
            "last_cycle": last and instant(last.time),
            "materializations": kept,
            "workload": reports.workload(self.monitor.shapes(), last.shapes if last else {}),
            "graph": reports.graph(last.graph if last else (), {each["name"] for each in kept}),
        }
