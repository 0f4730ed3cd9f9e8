"""The Python API for tokens and backups."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bolster.workspace.client import Client

if TYPE_CHECKING:
    from bolster.workspace.local import Workspace
    from bolster.workspace.tokens import Tokens


class AdminCalls(Client):
    def _tokens(self) -> "Tokens":
        from bolster.workspace.tokens import Tokens

        return Tokens(self._state.path)

    def tokens(self) -> list[dict[str, str]]:
        """The `name`, `role` and time `created` of each."""
        return [asdict(each) for each in self._tokens().by_hash().values()]

    def create_token(self, name: str, *, admin: bool = False) -> str:
        """Gives the secret, of which only a hash is kept."""
        return self._tokens().create(name, "admin" if admin else "read")

    def revoke_token(self, name: str) -> None:
        self._tokens().revoke(name)

    def backup(self, file: str | os.PathLike[str], *, data: bool = True) -> dict[str, Any]:
        """Writes a .tar.gz that `bolster restore` makes a project of."""
        from bolster.workspace.backups import back_up

        def dump() -> bytes:
            text = self._call(dump_catalog, lambda there: there.call("/api/catalog/dump", {}))
            return str(text["quads"]).encode()

        done = back_up(self.folder, dump, Path(file), data)
        self._report(None, [f"{name}, a link or a special file" for name in done["left_out"]])
        return done


def dump_catalog(workspace: "Workspace") -> dict[str, str]:
    workspace.current()
    with workspace.state.catalog() as catalog:
        return {"quads": catalog.dump().decode()}
