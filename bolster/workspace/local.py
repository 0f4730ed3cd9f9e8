"""A project in this process: its releases, and the operations on them."""

import logging
import os
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bolster.algebra.nodes import Form
from bolster.catalog.declare import declare
from bolster.catalog.store import Catalog, Proof, check_storable
from bolster.catalog.wrapper import check_name
from bolster.engines.duck import Engine
from bolster.errors import BolsterError, InvalidInput, NotFound, StateError, did_you_mean, printable
from bolster.model.release import Release
from bolster.model.wrapper import Wrapper
from bolster.results.answer import Answer, Question
from bolster.results.formats import Format
from bolster.runtime import Runtime
from bolster.sources.cache import write_atomically
from bolster.sources.files import Stamp
from bolster.sources.prepare import Sources
from bolster.sources.prepared import Progress
from bolster.sources.prove import Proofs
from bolster.workspace.folder import Folder
from bolster.workspace.sandbox import check_sandbox
from bolster.workspace.state import State

log = logging.getLogger("bolster")
_LONGEST_NAME = 240  # bytes; file systems allow 255
Choose = Callable[[Form], Format]


class Workspace:
    def __init__(self, folder: Folder, state: State, progress: Progress) -> None:
        self.folder, self.state = folder, state
        self.settings = folder.settings()
        self.engine = Engine(state.path, self.settings.engine)
        hosts = self.settings.sandbox.hosts
        self.sources = Sources(folder.root, state.path, self.engine, progress, hosts)
        self._proofs = Proofs(self._record, progress)
        self._lock = threading.RLock()
        self._files: dict[str, tuple[Stamp, str]] = {}  # the text of each declaring file
        self._version: object = None  # of the folder, when it was last applied
        self._runtime: Runtime | None = None
        self._rejected: BolsterError | None = None

    def current(self) -> tuple[Runtime, str | None]:
        """The last good release after any edit to the folder, and why an edit was not applied."""
        with self._lock:
            if (version := self.folder.version()) != self._version:
                self._apply_edits()
                self._version = version
            if self._runtime is None:
                assert self._rejected is not None
                raise self._rejected.with_traceback(None)
            warning = f"{self._rejected} Release {self._runtime.release.number} is still in use."
            return self._runtime, warning if self._rejected else None

    @property
    def _release(self) -> Release | None:
        return self._runtime.release if self._runtime else None

    def _apply_edits(self) -> None:
        with self.state.catalog() as catalog:
            stamps = self.folder.stamps()  # now that no other process is making a release
            release = catalog.latest(self._release)
            if self._runtime is None:
                self._proofs.learn(catalog.proofs())
                self.state.sweep()
            try:
                release = self._released(self._documents(stamps), release, catalog)
                self._rejected = None
            except StateError:
                raise
            except BolsterError as error:
                if str(error) != str(self._rejected):
                    log.info("The edit was not applied. %s", printable(str(error)))
                self._rejected = error
        if release and release is not self._release:
            self._runtime = Runtime(release, self.sources, self._proofs, self.engine)

    def _documents(self, stamps: dict[str, Stamp]) -> dict[str, str]:
        known = {path: file for path, file in self._files.items() if file[0] == stamps.get(path)}
        self._files = {
            p: known.get(p) or (stamp, self.folder.read(p)) for p, stamp in stamps.items()
        }
        return {path: text for path, (_, text) in self._files.items()}

    def _released(
        self, documents: dict[str, str], previous: Release | None, catalog: Catalog
    ) -> Release:
        """A new release, unless the files are those of the last one."""
        if previous and documents == previous.documents:
            return previous
        number = previous.number + 1 if previous else catalog.next_number()
        release = self.sources.surveyed(declare(number, documents, previous), previous)
        catalog.commit(release, previous)
        for name in previous.wrappers.keys() - release.wrappers.keys() if previous else ():
            self.sources.discard(name)
        log.info("Release %d", release.number)
        return release

    def _record(self, proofs: list[Proof]) -> None:
        with self.state.catalog() as catalog:
            catalog.record(proofs)

    def status(self) -> dict[str, Any]:
        runtime, warning = self.current()
        return {"release": runtime.release.number, "warning": warning}

    def answer(self, question: Question, choose: Choose) -> Answer:
        runtime, warning = self.current()
        return replace(runtime.answer(question, choose), warning=warning)

    def explain(self, question: Question) -> dict[str, Any]:
        runtime, warning = self.current()
        return {**runtime.explain(question), "warning": warning}

    def ask_catalog(self, question: Question, choose: Choose) -> Answer:
        from bolster.workspace.metadata import ask_catalog

        with self._lock:
            self._version = None  # the store itself is looked at again, in case it was deleted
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
            raise _no_such(name, list(known))
        return known[name]

    def write_wrapper(self, name: str, text: str, sandboxed: bool) -> tuple[bool, list[str]]:
        """Checks the wrapper against the ontology and its data, and only then writes its file.

        Gives whether it is new, and the problems in its data.
        """
        check_name(name)
        if len(name.encode()) > _LONGEST_NAME:
            raise InvalidInput(f"'{name}' cannot name a wrapper's file", "Shorten it.")
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        with self._lock:
            stamps = self.folder.stamps()
            files = _files_of(name, stamps)
            path = min(files, default=f"wrappers/{name}.yaml")
            others = self._documents({p: s for p, s in stamps.items() if p != path})
            known = self._release
        release = declare(0, {**others, path: text}, known)
        wrapper = release.wrappers[name]
        check_storable(wrapper, release.ontology)
        if sandboxed:
            check_sandbox(wrapper, self.folder.root, self.settings.sandbox)
        try:
            problems = self._try_out(wrapper, release)
        except BaseException:
            if not files:
                self.sources.discard(name)
            raise
        with self._lock:
            (self.folder.root / "wrappers").mkdir(exist_ok=True)
            write_atomically(self.folder.root / path, text)
        return not files, problems

    def _try_out(self, wrapper: Wrapper, release: Release) -> list[str]:
        pin = self.sources.pin(release.sources[wrapper.source])
        problems = self.sources.try_out(wrapper, pin).problems
        # A file that fits no version may be waiting for the next wrapper; that is no refusal.
        for problem in (each for each in problems if each.category in ("unfit", "unreadable")):
            line = wrapper.lines.get(("read",))
            raise InvalidInput(problem.cause, problem.remedy, file=wrapper.file, line=line)
        return [f"{problem.cause}. {problem.remedy}" for problem in problems]

    def remove_wrapper(self, name: str) -> None:
        with self._lock:
            stamps = self.folder.stamps()
            files = _files_of(name, stamps)
            if not files:
                raise _no_such(
                    name, [_stem(path) for path in stamps if path.startswith("wrappers/")]
                )
            # It is refused if no release could follow, for the wrapper would go on answering.
            rest = self._documents(
                {path: stamp for path, stamp in stamps.items() if path not in files}
            )
            declare(0, rest, self._release)
            for path in files:
                (self.folder.root / path).unlink()


def _summary(wrapper: Wrapper) -> dict[str, Any]:
    declared = wrapper.declaration.model_dump(mode="json", exclude_unset=True)
    return {"name": wrapper.name, **declared, "source": wrapper.source}


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _files_of(name: str, stamps: dict[str, Stamp]) -> list[str]:
    return [path for path in stamps if path.startswith("wrappers/") and _stem(path) == name]


def _no_such(name: str, known: list[str]) -> NotFound:
    return NotFound(f"There is no wrapper '{name}'", did_you_mean(name, known, "Check its name."))
