"""The Python API for wrappers and releases."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bolster.errors import InvalidInput
from bolster.workspace.client import Client
from bolster.workspace.folder import read_text
from bolster.workspace.permits import permit

if TYPE_CHECKING:
    from bolster.workspace.local import Workspace


class ReleaseCalls(Client):
    def wrappers(self) -> list[dict[str, Any]]:
        return self._call(lambda here: here.wrappers(), lambda there: there.wrappers())

    def register(
        self,
        file: str | os.PathLike[str],
        name: str | None = None,
        *,
        dry_run: bool = False,
        force: bool = False,
    ) -> dict[str, Any]:
        """Checks a wrapper's file and copies it to wrappers/.

        Nothing changes if it is invalid or, without `force`, if it `breaks` a saved query.
        """
        from bolster.workspace.registering import write_wrapper
        from bolster.workspace.releases import Options

        path = Path(file)
        text = _rebased(read_text(path, str(path)), path, self.folder.root / "wrappers")
        name, options = name or path.stem, Options(force=force, dry_run=dry_run)
        try:
            done = write_wrapper(self._up_to_date(), name, text, options, self.status)
        except InvalidInput as error:
            if re.fullmatch(rf"wrappers/{re.escape(name)}\.\w+", error.file or ""):
                error.file = str(path)
            raise
        for problem in done["problems"]:
            self._warn(problem)
        return done

    def unregister(
        self, name: str, *, dry_run: bool = False, force: bool = False
    ) -> dict[str, Any]:
        from bolster.workspace.registering import remove_wrapper
        from bolster.workspace.releases import Options

        options = Options(force=force, dry_run=dry_run)
        return remove_wrapper(self._up_to_date(), name, options, self.status)

    def _up_to_date(self) -> "Workspace":
        """A change is judged against the last good release, with the types that it keeps."""
        with suppress(InvalidInput):  # there is none yet, and the change may be what mends that
            self._call(lambda here: here.status(), lambda there: there.status())
        return self._workspace

    def releases(self) -> list[dict[str, Any]]:
        """Newest first."""

        def here(workspace: "Workspace") -> list[dict[str, Any]]:
            from bolster.workspace.releases import list_releases

            return list_releases(workspace)

        return self._call(here, lambda there: there.call("/api/releases"))

    def release(self, number: int, against: int | None = None) -> dict[str, Any]:
        """With the `diff` that leads to it from `against`, or else from the release before."""

        def here(workspace: "Workspace") -> dict[str, Any]:
            from bolster.workspace.releases import show_release

            return show_release(workspace, number, against)

        query = "" if against is None else f"?against={against:d}"
        return self._call(here, lambda there: there.call(f"/api/releases/{number:d}{query}"))

    def rollback(
        self, number: int, *, dry_run: bool = False, force: bool = False
    ) -> dict[str, Any]:
        """Makes a new release with the files of an old one."""

        def here(workspace: "Workspace") -> dict[str, Any]:
            from bolster.workspace.releases import Options, roll_back

            return roll_back(workspace, number, Options(force=force, dry_run=dry_run))

        with permit(self._state.path) as local:
            form = {"dry_run": dry_run, "force": force, "permit": local}
            return self._call(
                here, lambda there: there.call(f"/api/releases/{number:d}/rollback", form)
            )


def _rebased(text: str, file: Path, folder: Path) -> str:
    """The wrapper with its relative path written from `folder`. The rest stays as it was typed."""
    from bolster.catalog.documents import YamlDocument

    node = YamlDocument.parse(text, str(file)).nodes.get(("read", "path"))
    origin = file.resolve().parent
    if (
        node is None
        or origin == folder.resolve()
        or not isinstance(node.value, str)
        or not node.value
    ):
        return text
    if os.path.isabs(node.value) or node.value.startswith(("${", "~")):
        return text
    moved = Path(os.path.relpath(origin / node.value, folder)).as_posix()
    return (
        text[: node.start_mark.index]
        + json.dumps(moved, ensure_ascii=False)
        + text[node.end_mark.index :]
    )
