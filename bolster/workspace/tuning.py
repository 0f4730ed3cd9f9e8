"""The tuning loop, wired to a project."""

from bolster.scheduler import Loop
from bolster.workspace.local import Workspace


class Tuning:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def loops(self) -> list[Loop]:
        return []
