"""The base of the Python API. Each call goes through the running server if there is one."""

import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar

from bolster.errors import BolsterWarning, StateError
from bolster.workspace.folder import Folder
from bolster.workspace.state import OwnedByServer, State

# The modules that answer queries are imported on first need: beside a server, never.
if TYPE_CHECKING:
    from bolster.sources.prepared import Progress
    from bolster.workspace.local import Workspace
    from bolster.workspace.remote import Remote

T = TypeVar("T")
_HANDOVER_TRIES = 50


def _warn(message: str) -> None:
    """The warning is given the place of the call in the user's code."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = takewhile(lambda f: f.f_globals.get("__name__", "").split(".")[0] == "bolster", frames)
    warnings.warn(message, BolsterWarning, stacklevel=1 + sum(1 for _ in ours))


class Client:
    def __init__(
        self,
        directory: str | os.PathLike[str],
        progress: "Progress" = lambda *_: None,
        warn: Callable[[str], None] = _warn,
    ) -> None:
        self.folder = Folder(directory)
        self._state = State(self.folder.root)
        self._progress, self._warn = progress, warn

    @cached_property
    def _workspace(self) -> "Workspace":
        from bolster.engines.duck import open_ahead

        open_ahead()
        from bolster.workspace.local import Workspace

        return Workspace(self.folder, self._state, self._progress)

    def _call(self, here: Callable[["Workspace"], T], there: Callable[["Remote"], T]) -> T:
        for _ in range(_HANDOVER_TRIES):
            try:
                if address := self._state.server():
                    from bolster.workspace.remote import Remote

                    return there(Remote(address))
                return here(self._workspace)
            except OwnedByServer:
                time.sleep(0.1)
        raise StateError("A server holds this project but does not answer", "Restart it.")

    def _report(self, warning: str | None, left_out: Sequence[str] = ()) -> None:
        for message in filter(None, [warning, *(f"Left out: {note}" for note in left_out)]):
            self._warn(message)

    def status(self) -> dict[str, Any]:
        """Applies any edits, and gives the `release` in use and a `warning` if one was invalid."""
        status = self._call(lambda here: here.status(), lambda there: there.status())
        self._report(status["warning"])
        return status
