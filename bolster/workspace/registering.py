"""Adding, replacing and removing wrappers."""

import os
import re

from bolster.catalog.declare import declare
from bolster.catalog.store import check_storable
from bolster.catalog.wrapper import check_name
from bolster.errors import InvalidInput
from bolster.model.release import Release
from bolster.model.wrapper import Wrapper
from bolster.sources.cache import write_atomically
from bolster.sources.files import Stamp
from bolster.workspace.local import Workspace, no_such
from bolster.workspace.sandbox import check_sandbox

_LONGEST_NAME = 240  # bytes; file systems allow 255


def write_wrapper(
    workspace: Workspace, name: str, text: str, sandboxed: bool
) -> tuple[bool, list[str]]:
    """Checks the wrapper against the ontology and its data, and only then writes its file.

    Gives whether it is new, and the problems in its data.
    """
    check_name(name)
    if len(name.encode()) > _LONGEST_NAME:
        raise InvalidInput(f"'{name}' cannot name a wrapper's file", "Shorten it.")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    with workspace.lock:
        stamps = workspace.folder.stamps()
        files = _files_of(name, stamps)
        path = min(files, default=f"wrappers/{name}.yaml")
        others = workspace.documents({p: s for p, s in stamps.items() if p != path})
        known = workspace.release
    release = declare(0, {**others, path: text}, known)
    wrapper = release.wrappers[name]
    check_storable(wrapper, release.ontology)
    if sandboxed:
        check_sandbox(wrapper, workspace.folder.root, workspace.settings.sandbox)
    try:
        problems = _try_out(workspace, wrapper, release)
    except BaseException:
        if not files:
            workspace.sources.discard(name)
        raise
    with workspace.lock:
        (workspace.folder.root / "wrappers").mkdir(exist_ok=True)
        write_atomically(workspace.folder.root / path, text)
    return not files, problems


def _try_out(workspace: Workspace, wrapper: Wrapper, release: Release) -> list[str]:
    pin = workspace.sources.pin(release.sources[wrapper.source])
    problems = workspace.sources.try_out(wrapper, pin).problems
    # A file that fits no version may be waiting for the next wrapper; that is no refusal.
    for problem in (each for each in problems if each.category in ("unfit", "unreadable")):
        line = wrapper.lines.get(("read",))
        raise InvalidInput(problem.cause, problem.remedy, file=wrapper.file, line=line)
    return [f"{problem.cause}. {problem.remedy}" for problem in problems]


def remove_wrapper(workspace: Workspace, name: str) -> None:
    with workspace.lock:
        stamps = workspace.folder.stamps()
        files = _files_of(name, stamps)
        if not files:
            raise no_such(name, [_stem(path) for path in stamps if path.startswith("wrappers/")])
        # It is refused if no release could follow, for the wrapper would go on answering.
        rest = workspace.documents(
            {path: stamp for path, stamp in stamps.items() if path not in files}
        )
        declare(0, rest, workspace.release)
        for path in files:
            (workspace.folder.root / path).unlink()


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _files_of(name: str, stamps: dict[str, Stamp]) -> list[str]:
    return [path for path in stamps if path.startswith("wrappers/") and _stem(path) == name]
