"""The Python API for wrappers and releases."""

import json
import os
import re
from pathlib import Path
from typing import Any

from bolster.errors import InvalidInput
from bolster.workspace.client import Client
from bolster.workspace.folder import read_text


class ReleaseCalls(Client):
    def wrappers(self) -> list[dict[str, Any]]:
        return self._call(lambda here: here.wrappers(), lambda there: there.wrappers())

    def register(self, file: str | os.PathLike[str], name: str | None = None) -> dict[str, Any]:
        """Checks a wrapper's file and copies it to wrappers/. If it is invalid, nothing changes."""
        from bolster.workspace.registering import write_wrapper

        path = Path(file)
        text = _rebased(read_text(path, str(path)), path, self.folder.root / "wrappers")
        name = name or path.stem
        try:
            created, problems = write_wrapper(self._workspace, name, text, sandboxed=False)
        except InvalidInput as error:
            if re.fullmatch(rf"wrappers/{re.escape(name)}\.\w+", error.file or ""):
                error.file = str(path)
            raise
        for problem in problems:
            self._warn(problem)
        return {
            "wrapper": name,
            "release": self.status()["release"],
            "created": created,
            "problems": problems,
        }

    def unregister(self, name: str) -> dict[str, Any]:
        from bolster.workspace.registering import remove_wrapper

        remove_wrapper(self._workspace, name)
        return {"wrapper": name, "release": self.status()["release"]}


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
