"""The Python API for checks and alerts."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode

from bolster.workspace.client import Client
from bolster.workspace.permits import permit

if TYPE_CHECKING:
    from bolster.workspace.evolution import Evolution
    from bolster.workspace.local import Workspace

T = TypeVar("T")


class AlertCalls(Client):
    def check(self) -> list[dict[str, Any]]:
        """Checks every source once, and gives the open alerts."""
        found: list[dict[str, Any]] = self._call(
            self._delivering(lambda evolution: evolution.check()),
            lambda there: there.call("/api/check", {}),
        )
        self.status()  # it warns of an edit that was not applied, and so not checked
        return found

    def alerts(self, state: str = "open") -> list[dict[str, Any]]:
        """Newest first. `open` includes those that are acknowledged, and `all` the past ones."""
        return self._call(
            lambda here: here.evolution.alerts(state),
            lambda there: there.call(
                "/api/alerts?" + urlencode({"state": state}, errors="replace")
            ),
        )

    def alert(self, id: str | int) -> dict[str, Any]:
        return self._call(
            lambda here: here.evolution.ledger.get(str(id)).as_json(),
            lambda there: there.call(_path(id)),
        )

    def accept(
        self, id: str | int, *, fix: str | None = None, force: bool = False
    ) -> dict[str, Any]:
        """Writes the alert's fix as a new release. With `fix`, only if that is still its id."""

        def here(evolution: "Evolution") -> dict[str, Any]:
            from bolster.workspace.releases import Options

            return evolution.accept(str(id), Options(force=force), fix)

        with permit(self._state.path) as local:
            form = {"fix": fix or "", "force": force, "permit": local}
            return self._call(
                self._delivering(here), lambda there: there.call(f"{_path(id)}/accept", form)
            )

    def acknowledge(self, id: str | int) -> dict[str, Any]:
        """Says that somebody is on it. The alert stays open."""
        return self._mark(id, "acknowledge")

    def dismiss(self, id: str | int) -> dict[str, Any]:
        """Says that the data is right. The alert stays quiet for as long as its change holds."""
        return self._mark(id, "dismiss")

    def reopen(self, id: str | int) -> dict[str, Any]:
        return self._mark(id, "reopen")

    def _mark(self, id: str | int, verb: str) -> dict[str, Any]:
        return self._call(
            self._delivering(lambda evolution: evolution.mark(str(id), verb)),
            lambda there: there.call(f"{_path(id)}/{verb}", {}),
        )

    def _delivering(self, work: Callable[["Evolution"], T]) -> Callable[["Workspace"], T]:
        """Without a server, nobody else would call the webhooks."""

        def here(workspace: "Workspace") -> T:
            done = work(workspace.evolution)
            for warning in workspace.evolution.deliver():
                self._warn(warning)
            return done

        return here


def _path(id: str | int) -> str:
    return "/api/alerts/" + quote(str(id), safe="", errors="replace")
