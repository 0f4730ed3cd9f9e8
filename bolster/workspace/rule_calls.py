"""The Python API for event rules."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from time import sleep
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from bolster.errors import InvalidInput
from bolster.workspace.folder import read_text
from bolster.workspace.release_calls import ReleaseCalls

if TYPE_CHECKING:
    from bolster.workspace.local import Workspace


class RuleCalls(ReleaseCalls):
    def rules(self) -> list[dict[str, Any]]:
        """Each rule's status. Without a server, the rules first take the events that have come."""
        return list(self._report_on(lambda reports, here: reports.list_rules(here), "/api/rules"))

    def rule(self, name: str) -> dict[str, Any]:
        """Its status, its text, and the last events that came too late for it."""
        return dict(
            self._report_on(lambda reports, here: reports.show_rule(here, name), _path(name))
        )

    def matches(
        self, name: str, *, after: int | None = None, limit: int = 100
    ) -> list[dict[str, Any]]:
        """Oldest first: those whose `number` is above `after`, or else the latest."""
        query = urlencode({"limit": limit} | ({} if after is None else {"after": after}))
        path, pause = f"{_path(name)}/matches?{query}", None

        def listed(reports: ModuleType, here: "Workspace") -> Any:
            return json.loads(reports.matches_json(here, name, after, limit))

        def listed_so_far(reports: ModuleType, here: "Workspace") -> Any:
            nonlocal pause
            found, pause = listed(reports, here), reports.time_to_matches(here, name)
            return found

        found = self._report_on(listed_so_far, path)
        if pause is not None:
            sleep(pause)  # with the project unlocked, so that others can push
            found = self._report_on(listed, path)
        return list(found)

    def test_rule(self, rule: str | os.PathLike[str], *, limit: int = 100) -> dict[str, Any]:
        """Runs a saved rule, or a draft in a file, over the kept events. It changes nothing."""
        given = os.fspath(rule)
        is_file = not isinstance(rule, str) or given.endswith((".yaml", ".yml")) or os.sep in given
        name, draft = (
            (Path(given).stem, read_text(Path(given), given)) if is_file else (given, None)
        )
        if draft is not None and not draft.strip():
            raise InvalidInput("It is empty", "Write a rule in it.", file=given)
        try:
            return dict(
                self._report_on(
                    lambda reports, here: reports.try_rule(here, name, draft, limit),
                    f"{_path(name)}/test?limit={limit}",
                    {"rule": draft or ""},
                )
            )
        except InvalidInput as error:
            error.file = given if is_file and error.file == f"rules/{name}.yaml" else error.file
            raise

    def save_rule(self, name: str, text: str, *, dry_run: bool = False) -> dict[str, Any]:
        """Checks the YAML and writes it to rules/, as a new release."""
        from bolster.workspace.declaring import write_declared
        from bolster.workspace.releases import Options

        options = Options(dry_run=dry_run)
        return write_declared(self._up_to_date(), "rules", name, text, options, self.status)

    def delete_rule(self, name: str, *, dry_run: bool = False) -> dict[str, Any]:
        from bolster.workspace.declaring import remove_declared
        from bolster.workspace.releases import Options

        options = Options(dry_run=dry_run)
        return remove_declared(self._up_to_date(), "rules", name, options, self.status)

    def placement(self) -> dict[str, Any]:
        """Which worker runs which rule, and why."""
        return self._call(
            lambda here: here.rules.placement(), lambda there: there.call("/api/placement")
        )

    def _report_on(
        self,
        work: Callable[[ModuleType, "Workspace"], Any],
        path: str,
        form: dict[str, str] | None = None,
    ) -> Any:
        def here(workspace: "Workspace") -> Any:
            from bolster.workspace import rule_reports

            done = work(rule_reports, workspace)
            for warning in workspace.evolution.undelivered() if form is None else ():
                self._warn(warning)
            return done

        self.status()  # it warns of an edit that was not applied
        return self._call(here, lambda there: there.call(path, form))


def _path(name: str) -> str:
    return "/api/rules/" + (quote(name, safe="", errors="replace") or "%20")
