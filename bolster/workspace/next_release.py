"""Making a release of the project's files, and bringing what is stored into line with it."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from bolster.catalog.declare import declare
from bolster.errors import BolsterError, DiskFull
from bolster.model.release import Release
from bolster.sources.cache import Cache

if TYPE_CHECKING:
    from bolster.catalog.store import Catalog
    from bolster.workspace.local import Workspace

log = logging.getLogger("bolster")


def next_release(
    workspace: "Workspace", documents: dict[str, str], previous: Release | None, catalog: "Catalog"
) -> Release:
    """A new release, unless the files are those of the last one."""
    if previous and documents == previous.documents:
        return previous
    number = previous.number + 1 if previous else catalog.next_number()
    release = declare(number, documents, previous)
    if release.declared:
        from bolster.workspace.rule_checks import check_declared

        check_declared(release, previous)
    release = workspace.sources.surveyed(release, previous)
    catalog.commit(release, previous)
    if release.declared or (previous and previous.declared):
        with suppress(BolsterError):  # the runner enrols them again, and reports a failure
            workspace.rules.enrol(release)
    if previous:
        with DiskFull.ignored():  # a materialization is used only while it holds
            workspace.kept.forget(previous, release)
    with DiskFull.ignored():  # the release stands, and a source's first query makes up for it
        workspace.sources.baseline(release, previous)
    for name in previous.wrappers.keys() - release.wrappers.keys() if previous else ():
        workspace.sources.discard(name)
    if previous and previous.documents.keys() - documents.keys():
        from bolster.model.synopses import HISTORY

        Cache(workspace.state.path / "staged").discard(
            HISTORY
        )  # it may hold values of what is gone
        if "placer" in vars(workspace):
            workspace.placer.samples.keep_only(release.wrappers)
    log.info("Release %d", release.number)
    return release
