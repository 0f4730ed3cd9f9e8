"""Drafting wrappers for a project, and adding new files to it as one release."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bolster.catalog.declare import declare
from bolster.catalog.store import check_storable
from bolster.errors import InvalidInput
from bolster.interchange.suggest.run import Request, draft
from bolster.model.release import Release
from bolster.results.answer import Answer, Question
from bolster.results.formats import format_named
from bolster.workspace.local import Workspace
from bolster.workspace.sandbox import check_location, check_read, check_sandbox

if TYPE_CHECKING:
    from bolster.workspace.project import Project


def suggest(
    project: "Project", data: str, write: bool, encoding: str | None = None
) -> dict[str, Any]:
    def ask(question: Question) -> Answer:
        return project._call(
            lambda here: _answer(here, question),
            lambda there: there.answer(question, "parquet", catalog=False),
        )

    report = _suggest(project._workspace, Request(data, Path.cwd(), encoding), write, ask, False)
    return {**report, "release": project.status()["release"] if report["written"] else None}


def suggest_in_sandbox(
    workspace: Workspace, data: str, write: bool, encoding: str | None
) -> dict[str, Any]:
    """A relative path starts at the project's folder."""
    root, allowed = workspace.folder.root, workspace.settings.sandbox
    check_location(data, root, allowed)
    request = Request(data, root, encoding, lambda read: check_read(read, root, allowed))
    report = _suggest(workspace, request, write, lambda asked: _answer(workspace, asked), True)
    return {**report, "release": workspace.status()["release"] if report["written"] else None}


def _answer(workspace: Workspace, question: Question) -> Answer:
    return workspace.answer(question, lambda form: format_named("parquet", form))


def _suggest(
    workspace: Workspace,
    request: Request,
    write: bool,
    ask: Callable[[Question], Answer],
    sandboxed: bool,
) -> dict[str, Any]:
    def save(query: str, path: Path) -> None:
        with ask(Question(query, {}, None, partial=True)).body as body, path.open("wb") as out:
            shutil.copyfileobj(body, out)

    (parent := workspace.state.path / "tmp").mkdir(parents=True, exist_ok=True)
    release, root = _declared(workspace, {}), workspace.folder.root
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        where = (root, Path(scratch), workspace.settings, workspace.sources.progress)
        report = draft(request, release, save, *where)
    written = write and bool(report["files"])
    if written:
        found = add_files(workspace, report["files"], sandboxed)
        report["problems"] = list(dict.fromkeys([*report["problems"], *found]))
    return {**report, "written": written}


def _declared(workspace: Workspace, files: Mapping[str, str]) -> Release:
    """The project as its folder has it now, with these files too."""
    folder = workspace.folder
    documents = {path: folder.read(path) for path in folder.stamps()}
    documents |= {p: t for p, t in files.items() if p.startswith(("ontology/", "wrappers/"))}
    return declare(0, documents, None)


def add_files(workspace: Workspace, files: Mapping[str, str], sandboxed: bool = False) -> list[str]:
    """Checks new files against the project and the data, and only then writes them.

    Gives the problems in the data.
    """
    workspace.folder.refuse_existing(files)
    release, sources = _declared(workspace, files), workspace.sources
    added = [wrapper for wrapper in release.wrappers.values() if wrapper.file in files]
    for wrapper in added:
        check_storable(wrapper, release.ontology)
        if sandboxed:
            check_sandbox(wrapper, workspace.folder.root, workspace.settings.sandbox)
    problems = []
    try:
        pins = {each: sources.pin(release.sources[each]) for each in {w.source for w in added}}
        for wrapper in added:
            for problem in sources.try_out(wrapper, pins[wrapper.source]).problems:
                if problem.category in ("unfit", "unreadable", "unmatched"):
                    cause = f"Nothing was written, since {wrapper.name} would fail: {problem.cause}"
                    raise InvalidInput(cause, problem.remedy)
                problems.append(f"{problem.cause}. {problem.remedy}")
        workspace.folder.add(files)
    except BaseException:
        for wrapper in added:
            sources.discard(wrapper.name)
        raise
    return problems
